"""Storing gateways' records: a row for each request, and what was served as redacted conversations."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import msgspec
from sqlalchemy import select

from ..agents.tables import Agent
from ..alerts.alerts import raise_alert
from ..alerts.tables import AlertKind
from ..conversations.detection import FindMemory
from ..conversations.exchanges import add_exchange, is_full
from ..conversations.hindsight import redact_again, redact_turns
from ..conversations.intake import redactor_of
from ..conversations.redaction import Labelled, Redactor
from ..conversations.rows import Rows
from ..conversations.state import Merger, State
from ..conversations.tombstones import deletions_of
from ..conversations.validation import MAX_TURNS
from ..kit.database import Session, among, copy_rows
from ..kit.refusals import Refusal
from ..kit.runtime import Runtime
from ..workspaces.tables import Member
from .counting import tally_requests
from .reading import Read, Reader
from .records import NOT_TEXT, RecordText, RequestRecord
from .requests import answers_of
from .tables import Logged, Request, ShadowCall, Upstream

FULL = (
    f"Its conversation has reached {MAX_TURNS:,} turns or requests. Give each conversation an id of its own."
)
DELETED = "Its conversation was deleted."
# Between turns, the batch before this one can talk to PostgreSQL.
RECORDS_A_TURN = 10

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
        redactor = await redactor_of(session, runtime, agent, memory)
        reader = Reader(
            redactor, (await session.scalars(select(Upstream).filter_by(agent_uid=agent_uid))).all()
        )
    requests: dict[str, Read] = {}
    shadows: dict[str, Read] = {}
    for number, (record, text) in enumerate(batch, 1):
        (shadows if record.is_shadow else requests).setdefault(record.uid, reader.read(record, text))
        if number % RECORDS_A_TURN == 0:
            await asyncio.sleep(0)
    if after:
        await after.wait()

    async with runtime.database.transaction() as session:
        try:
            rows = await Rows.open(session, agent_uid)
        except Refusal:
            return
        new_requests = await _not_yet_stored(session, Request, agent_uid, requests)
        new_shadows = await _not_yet_stored(session, ShadowCall, agent_uid, shadows)
        await _leave_out_deleted(session, agent_uid, new_requests + new_shadows)
        merger = Merger(redactor.placeholders, now)
        labelled = await _add_to_conversations(rows, merger, new_requests)
        await redact_again(rows, redactor, merger, labelled)
        await rows.save(now, merger.parts)
        await copy_rows(session, Request, request_rows := [_request_row(read) for read in new_requests])
        await copy_rows(
            session, ShadowCall, shadow_rows := [_shadow_row(read, merger) for read in new_shadows]
        )
        # Only the gates read this, so it has no column.
        for row, read in zip(request_rows, new_requests, strict=True):
            row["silent_ms"] = read.record.silent_ms
        await tally_requests(rows, request_rows, shadow_rows, now)
        await _redact_shadows_again(session, agent_uid, redactor, labelled)


async def alert_set_aside(session: Session, agent_uid: str | None, cause: str, now: datetime) -> None:
    """The operator is told, and so is the agent's workspace if the records say whose they are. Once an hour at most."""
    agent = await session.get(Agent, agent_uid) if agent_uid else None
    told = set(
        await session.scalars(
            select(Member.workspace_uid).where(Member.is_operator, Member.removed_at.is_(None))
        )
    )
    for workspace_uid in sorted(told | ({agent.workspace_uid} if agent else set())):
        is_theirs = agent is not None and agent.workspace_uid == workspace_uid
        await raise_alert(
            session,
            workspace_uid,
            AlertKind.REQUEST_LOG,
            key=f"{now:%Y-%m-%d %H}",
            title="Some of the gateway's requests could not be logged",
            text="They are in no gate or cost for now. Their records are kept, and tried again when a writer starts.",
            facts={"Cause": cause} | ({"Agent": agent.name} if agent and is_theirs else {}),
            agent_uid=agent_uid if is_theirs else None,
            now=now,
        )


async def _not_yet_stored(
    session: Session, table: type[Logged], agent_uid: str, reads: Mapping[str, Read]
) -> list[Read]:
    """The agent's traffic lock is held, so no other writer can store them between this look and the commit."""
    if not reads:
        return []
    # Uids rise with time, so this range is nearly empty, however little PostgreSQL knows of the agent.
    near = select(table.uid).where(table.agent_uid == agent_uid, table.uid.between(min(reads), max(reads)))
    stored = set(await session.scalars(near.where(among(table.uid, reads))))
    return [reads[uid] for uid in sorted(reads) if uid not in stored]


async def _leave_out_deleted(session: Session, agent_uid: str, reads: Sequence[Read]) -> None:
    """A request that was still on its way must not bring its conversation back. A later one starts it anew."""
    deleted_at = await deletions_of(session, agent_uid, {read.exchange.conversation_id for read in reads})
    for read in reads if deleted_at else ():
        if (deleted := deleted_at.get(read.exchange.conversation_id)) and read.record.started_at <= deleted:
            read.exchange.calls, read.answers, read.not_logged = [], None, DELETED
            read.error, read.failover_cause = (cause and "" for cause in (read.error, read.failover_cause))


async def _add_to_conversations(rows: Rows, merger: Merger, reads: Sequence[Read]) -> dict[str, Labelled]:
    """It gives the values that conversations' earlier text may still hold."""
    reads = [read for read in reads if read.exchange.calls]
    await rows.load({read.exchange.conversation_id for read in reads})
    states, labelled = rows.states, defaultdict[str, Labelled](dict)
    for read in reads:
        exchange, state = read.exchange, states.get(read.exchange.conversation_id)
        if state is None and read.record.not_logged == NOT_TEXT:
            continue
        if state and (is_full(state) or rows.is_too_large(exchange.conversation_id)):
            # Its tokens were still spent, so they go into a conversation of their own.
            exchange, state = replace(exchange, conversation_id=read.record.uid, turns=[]), None
            read.not_logged = FULL
        if state is None:
            state = states[exchange.conversation_id] = State()
        if add_exchange(state, exchange, merger):
            labelled[exchange.conversation_id] |= exchange.labelled
    return labelled


async def _redact_shadows_again(
    session: Session, agent_uid: str, redactor: Redactor, labelled: Mapping[str, Labelled]
) -> None:
    if not labelled:
        return
    # By the conversation alone, whose index is right for this whatever PostgreSQL knows of the agent.
    answered = select(ShadowCall).where(
        among(ShadowCall.conversation_id, labelled), ShadowCall.answers.is_not(None)
    )
    for shadow in await session.scalars(answered):
        if shadow.agent_uid == agent_uid and shadow.conversation_id:
            answers = answers_of(shadow)
            redact_turns(answers.turns, shadow.conversation_id, redactor, labelled[shadow.conversation_id])
            shadow.answers = msgspec.json.encode(answers).decode()


def _row(read: Read) -> dict[str, Any]:
    record, usage = read.record, read.record.usage
    return {
        "agent_uid": record.agent_uid,
        "uid": record.uid,
        "started_at": record.started_at,
        "conversation_id": read.exchange.conversation_id or None,
        "window": record.window,
        "upstream_uid": record.upstream_uid,
        "outcome": record.outcome,
        "status": record.status,
        "input_tokens": usage and usage.input,
        "cached_tokens": usage.cached if usage and usage.caching_reported else None,
        "output_tokens": usage and usage.output,
        "cost": read.cost,
        "latency_ms": record.latency_ms,
        "error": read.error,
    }


def _request_row(read: Read) -> dict[str, Any]:
    record = read.record
    return _row(read) | {
        "count": record.count,
        "stage": record.stage,
        "arm": record.arm,
        "streamed": record.streamed,
        "first_token_ms": record.first_token_ms,
        "failover_cause": read.failover_cause,
        "failover_cost": read.failover_cost,
        "not_logged": read.not_logged,
    }


def _shadow_row(read: Read, merger: Merger) -> dict[str, Any]:
    if read.answers:
        merger.revealed(read.answers.turns, read.exchange.conversation_id)
    return _row(read) | {"answers": read.answers and msgspec.json.encode(read.answers).decode()}
