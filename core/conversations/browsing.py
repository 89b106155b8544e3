"""Finding and reading conversations."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
from sqlalchemy import JSON, ColumnElement, Select, Text, cast, exists, func, not_, or_, select, text, tuple_
from sqlalchemy.exc import DBAPIError

from ..agents.agents import get_agent
from ..agents.tables import Agent
from ..agents.templates import render
from ..kit.clock import EPOCH, MICROSECOND
from ..kit.database import Session, among, sqlstate_of
from ..kit.paging import Page, Window, not_a_cursor
from ..kit.refusals import Refusal, RefusalCode, not_found
from ..kit.runtime import Runtime
from ..kit.text import require_length, storable
from ..workspaces.callers import Caller
from .endings import ended
from .intake import redactor_of
from .rows import turns_of
from .state import REDACTED_PREFIX, StoredSnapshot
from .tables import Conversation, SnapshotPart
from .values import Snapshot, Turn

SEARCH_SECONDS = 15
MAX_SEARCH_LENGTH = 200
QUERY_CANCELED = "57014"


@dataclass(frozen=True)
class Filter:
    search: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    source: str | None = None
    model: str | None = None
    step: str | None = None
    ended: bool | None = None
    outcome: str | None = None
    happened: bool | None = None
    also: Sequence[ColumnElement[bool]] = ()
    """Conditions of higher features."""


async def conversations(
    session: Session,
    caller: Caller,
    reference: str,
    wanted: Filter,
    first: int,
    after: str | None,
    now: datetime,
) -> Page[Conversation]:
    """Newest first. The page's total is not counted, since that can cost far more than the page."""
    query = select(Conversation).where(*_conditions(await get_agent(session, caller, reference), wanted, now))
    if after is not None:
        if not (cursor := re.fullmatch(r"([0-9]{1,17})-([0-9]{1,18})", after)):
            raise not_a_cursor()
        query = query.where(
            tuple_(Conversation.started_at, Conversation.seq)
            < (EPOCH + int(cursor[1]) * MICROSECOND, int(cursor[2]))
        )
    query = query.order_by(Conversation.started_at.desc(), Conversation.seq.desc()).limit(
        Window(first).first + 1
    )
    rows = await within_time(session, query)
    entries = [(f"{(row.started_at - EPOCH) // MICROSECOND}-{row.seq}", row) for row in rows[:first]]
    return Page(entries, has_next=len(rows) > first, total=len(rows))


async def count_conversations(
    session: Session, caller: Caller, reference: str, wanted: Filter, now: datetime
) -> int:
    conditions = _conditions(await get_agent(session, caller, reference), wanted, now)
    return int(
        (await within_time(session, select(func.count()).select_from(Conversation).where(*conditions)))[0]
    )


async def find_conversation(
    session: Session, caller: Caller, runtime: Runtime, reference: str, named: str
) -> Conversation:
    """By its uid, or by the id that its source gave it."""
    agent = await get_agent(session, caller, reference)
    as_stored = (await redactor_of(session, runtime, agent)).mask_id(storable(named))
    either = or_(Conversation.id.in_([named, as_stored]), Conversation.uid == named)
    found = await session.scalar(
        select(Conversation).where(Conversation.agent_uid == agent.uid, either).limit(1)
    )
    if found is None:
        raise not_found(f"conversation of {agent.name} with the id", named)
    return found


async def turns_by_conversation(
    session: Session, caller: Caller, uids: Sequence[str]
) -> dict[str, list[Turn]]:
    mine = Conversation.workspace_uid == caller.workspace_uid
    rows = await session.execute(
        select(Conversation.uid, Conversation.turns).where(mine, Conversation.uid.in_(uids))
    )
    # One that has been deleted since it was listed has none.
    return {uid: [] for uid in uids} | {uid: turns_of(stored) for uid, stored in rows}


async def snapshot_parts(session: Session, digests: Sequence[str], agent_uid: str) -> dict[str, str]:
    parts = select(SnapshotPart).where(
        SnapshotPart.agent_uid == agent_uid, among(SnapshotPart.digest, digests)
    )
    return {part.digest: part.content for part in await session.scalars(parts)}


def snapshot_of(stored: StoredSnapshot, prompt: str | None, tools: str | None) -> Snapshot:
    """With the look-alikes back in its prompt. Placeholders that its sender declared stay placeholders."""
    redacted = {name: value for name, value in stored.values.items() if name.startswith(REDACTED_PREFIX)}
    return Snapshot(
        model=stored.model,
        prompt=prompt and render(prompt, redacted),
        values={name: value for name, value in stored.values.items() if name not in redacted},
        tools=msgspec.json.decode(tools) if tools else None,
        parameters=stored.parameters,
        step=stored.step,
    )


def _conditions(agent: Agent, wanted: Filter, now: datetime) -> list[ColumnElement[bool]]:
    where: list[ColumnElement[bool]] = [Conversation.agent_uid == agent.uid, *wanted.also]
    if wanted.since:
        where.append(Conversation.started_at >= wanted.since)
    if wanted.until:
        where.append(Conversation.started_at < wanted.until)
    for column, value in (
        (Conversation.sources, wanted.source),
        (Conversation.models, wanted.model),
        (Conversation.steps, wanted.step),
    ):
        if value is not None:
            where.append(func.array_position(column, cast(storable(value), Text)).is_not(None))
    if wanted.ended is not None:
        where.append(ended(agent, now) if wanted.ended else not_(ended(agent, now)))
    if wanted.outcome is not None:
        reported = Conversation.outcomes[storable(wanted.outcome)].astext
        where.append(
            {None: reported.is_not(None), True: reported != "false", False: reported == "false"}[
                wanted.happened
            ]
        )
    if wanted.search:
        where.append(_mentions(storable(wanted.search)))
    return where


def _mentions(words: str) -> ColumnElement[bool]:
    require_length(words, MAX_SEARCH_LENGTH, "A search")

    def has(haystack: Any, needle: str) -> ColumnElement[bool]:
        return func.strpos(func.lower(haystack), func.lower(cast(needle, Text))) > 0

    # The stored text is scanned first, which is quick. Only what it lets through is parsed, to rule out its keys.
    turn = (
        func.json_array_elements(cast(Conversation.turns, JSON)).table_valued("value").render_derived("turn")
    )
    call = (
        func.json_array_elements(turn.c.value.op("->")("tool_calls"))
        .table_valued("value")
        .render_derived("call")
    )
    in_calls = (
        exists()
        .select_from(call)
        .where(or_(*(has(call.c.value.op("->>")(key), words) for key in ("name", "arguments"))))
    )
    in_turns = (
        exists()
        .select_from(turn)
        .where(or_(has(turn.c.value.op("->>")("text"), words), in_calls.correlate(turn)))
    )
    return or_(
        Conversation.id == words,
        has(Conversation.turns, msgspec.json.encode(words).decode()[1:-1]) & in_turns,
    )


async def within_time(session: Session, query: Select[Any]) -> Sequence[Any]:
    await session.execute(text(f"SET LOCAL statement_timeout = '{SEARCH_SECONDS}s'"))
    try:
        return (await session.scalars(query)).all()
    except DBAPIError as error:
        if sqlstate_of(error) != QUERY_CANCELED:
            raise
        message = f"Looking through all of these takes more than {SEARCH_SECONDS} s."
        raise Refusal(RefusalCode.LIMIT_EXCEEDED, message, "Narrow it with `since` and `until`.") from None
