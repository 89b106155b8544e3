"""Storing gateways' records: a row for each request, and what was served as redacted conversations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import msgspec
from sqlalchemy import select

from ..chat.pricing import Price
from ..conversations.dialects import read_message, read_parameters, read_tools, read_turns, split_prompt
from ..conversations.exchanges import add_exchange, is_full
from ..conversations.intake import redactor_of
from ..conversations.redaction import Redactor
from ..conversations.rows import Rows, among
from ..conversations.state import Merger, State
from ..conversations.validation import MAX_TURNS, checked
from ..conversations.values import ModelCall, Record, Rejected, Snapshot, Turn
from ..kit.database import Session, copy_rows
from ..kit.reading import Unreadable, decode_json
from ..kit.refusals import Refusal
from ..kit.runtime import Runtime
from ..kit.text import clip, name_problem
from .records import NOT_TEXT, SHED, Answers, RecordText, RequestRecord
from .tables import Logged, Request, ShadowCall, Upstream
from .upstreams import price_of

FULL = (
    f"Its conversation has reached {MAX_TURNS:,} turns or requests. Give each conversation an id of its own."
)

Batch = Sequence[tuple[RequestRecord, RecordText | None]]


@dataclass
class _Read:
    record: RequestRecord
    cost: Decimal | None = None
    failover_cost: Decimal | None = None
    exchange: Record | None = None
    """Masked. It is there for every record that has a conversation's id."""
    answered: bool = False
    served_too: bool = False


async def store_records(runtime: Runtime, agent_uid: str, batch: Batch, now: datetime) -> None:
    """One agent's records, in one transaction. Those that are already stored change nothing."""
    async with runtime.database.transaction() as session:
        try:
            rows = await Rows.open(session, agent_uid)
        except Refusal:
            return  # The agent has been deleted.
        redactor = await redactor_of(session, runtime, rows.agent)
        batch = await _not_yet_stored(session, agent_uid, batch)
        rows_of_upstreams = await session.scalars(select(Upstream).where(Upstream.agent_uid == agent_uid))
        upstreams = {each.uid: (each.model, price_of(each)) for each in rows_of_upstreams}

        reads = [_read(record, text, upstreams) for record, text in batch]
        redactor.mask_items([read.exchange for read in reads if read.exchange])
        merger = Merger(redactor.placeholders, now)
        requests = [read for read in reads if not read.record.is_shadow]
        await _add_to_conversations(rows, merger, [read for read in requests if read.record.was_served])
        await rows.save(now, merger.parts)
        await copy_rows(session, Request, [_request_row(read, redactor) for read in requests])
        shadows = [_shadow_row(read, redactor, merger) for read in reads if read.record.is_shadow]
        await copy_rows(session, ShadowCall, shadows)


async def _not_yet_stored(session: Session, agent_uid: str, batch: Batch) -> Batch:
    """The agent's traffic lock is held, so no other writer can store them between this look and the commit."""
    unseen = {(record.is_shadow, record.uid): (record, text) for record, text in reversed(batch)}
    tables: dict[bool, type[Logged]] = {False: Request, True: ShadowCall}
    for is_shadow, table in tables.items():
        if uids := [uid for shadow, uid in unseen if shadow is is_shadow]:
            stored = select(table.uid).where(table.agent_uid == agent_uid, among(table.uid, uids))
            for uid in await session.scalars(stored):
                del unseen[is_shadow, uid]
    return sorted(unseen.values(), key=lambda each: each[0].uid)


def _read(
    record: RequestRecord, text: RecordText | None, upstreams: Mapping[str, tuple[str, Price]]
) -> _Read:
    read = _Read(record)
    if record.conversation_id is None:
        return read
    exchange = read.exchange = Record(record.conversation_id)
    if record.failed_call:
        read.failover_cost = upstreams[record.failed_call[0]][1].cost(record.failed_call[1])
    if not (record.upstream_uid and record.was_served):
        return read
    model, price = upstreams[record.upstream_uid]
    read.cost = price.cost(record.usage) if record.usage else None
    if text is None:
        record.not_logged = record.not_logged or SHED
    else:
        try:
            _read_text(read, exchange, text, model)
        except Unreadable as error:
            record.not_logged = f"Its text could not be read: {error}."
            exchange.turns = exchange.snapshots = None
    named = record.answered_as and not name_problem(record.answered_as)
    exchange.calls = [ModelCall(record.answered_as if named else model, record.usage, record.started_at)]
    exchange.started_at, exchange.cost = record.started_at, read.cost
    exchange.last_at = record.started_at + timedelta(milliseconds=record.latency_ms or 0)
    return read


def _read_text(read: _Read, exchange: Record, text: RecordText, model: str) -> None:
    request = decode_json(text.request.decode(errors="replace"))
    prompt, sent = split_prompt(read_turns(request["messages"]))
    served, answer = _answer(text.served_answer), _answer(text.answer)
    read.answered, read.served_too = bool(answer), bool(served)
    exchange.turns = sent + served + answer
    tools = read_tools(request.get("tools") or request.get("functions") or [])
    exchange.snapshots = [Snapshot(model, prompt, {}, tools, read_parameters(request))]
    if isinstance(rejected := checked(exchange), Rejected):
        raise Unreadable(rejected.cause)


def _answer(message: bytes) -> list[Turn]:
    return read_message(msgspec.json.decode(message)) if message else []


async def _add_to_conversations(rows: Rows, merger: Merger, reads: Sequence[_Read]) -> None:
    await rows.load({read.exchange.id for read in reads if read.exchange})
    for read in reads:
        if not (exchange := read.exchange) or not exchange.calls:
            continue
        state = rows.states.get(exchange.id)
        if state is None and read.record.not_logged == NOT_TEXT:
            continue
        if state and (is_full(state) or rows.is_too_large(exchange.id)):
            # Its tokens were still spent, so they go into a conversation of their own.
            read.record.not_logged = FULL
            exchange = msgspec.structs.replace(exchange, id=read.record.uid, turns=None, snapshots=None)
            state = None
        if state is None:
            state = rows.states[exchange.id] = State()
        add_exchange(state, exchange, read.answered, merger)


def _row(read: _Read, redactor: Redactor) -> dict[str, Any]:
    record, usage = read.record, read.record.usage
    return {
        "agent_uid": record.agent_uid,
        "uid": record.uid,
        "started_at": record.started_at,
        "conversation_id": read.exchange.id if read.exchange else None,
        "window": record.window,
        "upstream_uid": record.upstream_uid,
        "outcome": record.outcome,
        "status": record.status,
        "input_tokens": usage and usage.input,
        "cached_tokens": usage.cached if usage and usage.caching_reported else None,
        "output_tokens": usage and usage.output,
        "cost": read.cost,
        "latency_ms": record.latency_ms,
        "error": record.error and _redacted(record.error, read, redactor),
    }


def _request_row(read: _Read, redactor: Redactor) -> dict[str, Any]:
    record = read.record
    return _row(read, redactor) | {
        "count": record.count,
        "stage": record.stage,
        "arm": record.arm,
        "streamed": record.streamed,
        "first_token_ms": record.first_token_ms,
        "failover_cause": record.failover_cause and _redacted(record.failover_cause, read, redactor),
        "failover_cost": read.failover_cost,
        "not_logged": record.not_logged and _redacted(record.not_logged, read, redactor),
    }


def _shadow_row(read: _Read, redactor: Redactor, merger: Merger) -> dict[str, Any]:
    answers = None
    if read.exchange and read.exchange.turns:
        last = merger.revealed(read.exchange.turns[-2:], read.exchange.id)
        candidate = last.pop() if read.answered else None
        answers = msgspec.json.encode(Answers(candidate, last.pop() if read.served_too else None)).decode()
    return _row(read, redactor) | {"answers": answers}


def _redacted(cause: str, read: _Read, redactor: Redactor) -> str:
    """An upstream's error often quotes the request. It is cut afterwards, or half an address could get through."""
    (masked,) = redactor.mask_texts([cause])
    return clip(redactor.placeholders.reveal(masked, read.exchange.id if read.exchange else ""))
