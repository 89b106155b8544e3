"""Storing gateways' records: a row for each request, and what was served as redacted conversations."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec
from sqlalchemy import select

from ..agents.tables import Agent
from ..conversations.detection import FindMemory
from ..conversations.exchanges import add_exchange, is_full
from ..conversations.intake import redactor_of
from ..conversations.redaction import Redactor
from ..conversations.rows import Rows, among
from ..conversations.state import Merger, State
from ..conversations.validation import MAX_TURNS
from ..conversations.values import ModelCall, Record
from ..kit.database import Session, copy_rows
from ..kit.reading import Unreadable
from ..kit.refusals import Refusal
from ..kit.runtime import Runtime
from ..kit.text import MAX_NAME_LENGTH, clip
from .records import NOT_TEXT, SHED, Answers, RecordText, RequestRecord
from .tables import Logged, Request, ShadowCall, Upstream
from .texts import TextReader
from .upstreams import price_of

FULL = (
    f"Its conversation has reached {MAX_TURNS:,} turns or requests. Give each conversation an id of its own."
)
# Between turns, the batch before this one can talk to PostgreSQL.
RECORDS_A_TURN = 10
MILLISECOND = timedelta(milliseconds=1)

Batch = Sequence[tuple[RequestRecord, RecordText | None]]


async def store_records(
    runtime: Runtime,
    agent_uid: str,
    batch: Batch,
    memory: FindMemory,
    now: datetime,
    after: asyncio.Event | None = None,
) -> None:
    """One agent's records, in one transaction. Those that are already stored change nothing.

    Their text is read and redacted at once, and they are stored only `after` that is set.
    """
    async with runtime.database.transaction() as session:
        if (agent := await session.get(Agent, agent_uid)) is None:
            return
        upstreams = await session.scalars(select(Upstream).where(Upstream.agent_uid == agent_uid))
        log = _Log(await redactor_of(session, runtime, agent, memory), upstreams.all(), now)
    exchanges = {}
    for number, (record, text) in enumerate(batch, 1):
        if (key := (record.is_shadow, record.uid)) not in exchanges:
            exchanges[key] = (record, text, log.exchange(record, text))
        if number % RECORDS_A_TURN == 0:
            await asyncio.sleep(0)
    if after:
        await after.wait()

    async with runtime.database.transaction() as session:
        try:
            rows = await Rows.open(session, agent_uid)
        except Refusal:
            return
        new = [exchanges[key] for key in sorted(await _not_yet_stored(session, agent_uid, set(exchanges)))]
        await rows.load(
            {exchange.id for record, _, exchange in new if exchange.calls and not record.is_shadow}
        )
        for record, text, exchange in new:
            log.add(record, text, exchange, rows)
        await rows.save(now, log.merger.parts)
        await copy_rows(session, Request, log.requests)
        await copy_rows(session, ShadowCall, log.shadow_calls)


async def _not_yet_stored(
    session: Session, agent_uid: str, unseen: set[tuple[bool, str]]
) -> set[tuple[bool, str]]:
    """The agent's traffic lock is held, so no other writer can store them between this look and the commit."""
    tables: dict[bool, type[Logged]] = {False: Request, True: ShadowCall}
    for is_shadow, table in tables.items():
        if uids := [uid for shadow, uid in unseen if shadow is is_shadow]:
            # Uids rise with time, so this range is nearly empty, however little PostgreSQL knows of the agent.
            near = select(table.uid).where(
                table.agent_uid == agent_uid, table.uid.between(min(uids), max(uids))
            )
            for uid in await session.scalars(near.where(among(table.uid, uids))):
                unseen.remove((is_shadow, uid))
    return unseen


class _Log:
    """One batch's rows, and its changes to the conversations that are loaded."""

    def __init__(self, redactor: Redactor, upstreams: Sequence[Upstream], now: datetime) -> None:
        self.requests: list[dict[str, Any]] = []
        self.shadow_calls: list[dict[str, Any]] = []
        self.merger = Merger(redactor.placeholders, now)
        self._redactor, self._reader = redactor, TextReader()
        self._upstreams = {each.uid: (each.model, price_of(each)) for each in upstreams}

    def add(self, record: RequestRecord, text: RecordText | None, exchange: Record, rows: Rows) -> None:
        usage = record.usage
        row = {
            "agent_uid": record.agent_uid,
            "uid": record.uid,
            "started_at": record.started_at,
            "conversation_id": exchange.id or None,
            "window": record.window,
            "upstream_uid": record.upstream_uid,
            "outcome": record.outcome,
            "status": record.status,
            "input_tokens": usage and usage.input,
            "cached_tokens": usage.cached if usage and usage.caching_reported else None,
            "output_tokens": usage and usage.output,
            "cost": exchange.cost,
            "latency_ms": record.latency_ms,
            "error": record.error and self._redacted(record.error, exchange.id),
        }
        if record.is_shadow:
            self.shadow_calls.append(row | {"answers": self._answers(exchange, text)})
            return
        if exchange.calls:
            self._add_to_conversation(rows, record, exchange, answered=bool(text and text.answer))
        failed = record.failed_call
        row |= {
            "count": record.count,
            "stage": record.stage,
            "arm": record.arm,
            "streamed": record.streamed,
            "first_token_ms": record.first_token_ms,
            "failover_cause": record.failover_cause and self._redacted(record.failover_cause, exchange.id),
            "failover_cost": failed and self._upstreams[failed[0]][1].cost(failed[1]),
            "not_logged": record.not_logged and self._redacted(record.not_logged, exchange.id),
        }
        self.requests.append(row)

    def exchange(self, record: RequestRecord, text: RecordText | None) -> Record:
        """Masked. If nothing was served, it has only its id."""
        exchange = Record(self._redactor.mask_id(record.conversation_id or ""))
        if not (record.upstream_uid and record.was_served):
            return exchange
        model, price = self._upstreams[record.upstream_uid]
        started, usage = record.started_at, record.usage
        exchange.started_at, exchange.last_at = started, started + MILLISECOND * (record.latency_ms or 0)
        exchange.cost = price.cost(usage) if usage else None
        is_named = (
            record.answered_as
            and record.answered_as.isprintable()
            and len(record.answered_as) <= MAX_NAME_LENGTH
        )
        exchange.calls = [ModelCall(record.answered_as if is_named else model, usage, started)]
        if text is None:
            record.not_logged = record.not_logged or SHED
        else:
            try:
                snapshot, exchange.turns = self._reader.read(text, model)
                exchange.snapshots = [snapshot]
                self._redactor.mask_exchange(exchange.turns, snapshot)
            except Unreadable as error:
                record.not_logged = f"Its text could not be read: {error}."
        return exchange

    def _add_to_conversation(
        self, rows: Rows, record: RequestRecord, exchange: Record, answered: bool
    ) -> None:
        states = rows.states
        if exchange.id not in states and record.not_logged == NOT_TEXT:
            return
        if exchange.id in states and (is_full(states[exchange.id]) or rows.is_too_large(exchange.id)):
            # Its tokens were still spent, so they go into a conversation of their own.
            record.not_logged = FULL
            exchange = msgspec.structs.replace(exchange, id=record.uid, turns=None, snapshots=None)
        if exchange.id not in states:
            states[exchange.id] = State()
        add_exchange(states[exchange.id], exchange, answered, self.merger)

    def _answers(self, exchange: Record, text: RecordText | None) -> str | None:
        if not (text and exchange.turns):
            return None
        last = self.merger.revealed(exchange.turns[-2:], exchange.id)
        candidate = last.pop() if text.answer else None
        return msgspec.json.encode(Answers(candidate, last.pop() if text.served_answer else None)).decode()

    def _redacted(self, cause: str, conversation_id: str) -> str:
        """An upstream's error often quotes the request. It is cut afterwards, or half an address could get through."""
        (masked,) = self._redactor.mask_texts([cause])
        return clip(self._redactor.placeholders.reveal(masked, conversation_id))
