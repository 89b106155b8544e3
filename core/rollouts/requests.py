"""Reading the request log."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec
from sqlalchemy import ColumnElement, exists, func, select

from ..agents.agents import get_agent
from ..agents.tables import Agent
from ..conversations.browsing import within_time
from ..conversations.intake import redactor_of
from ..conversations.tables import Conversation
from ..kit.database import Session, among
from ..kit.paging import Page, Window, not_a_cursor
from ..kit.runtime import Runtime
from ..kit.text import storable
from ..workspaces.callers import Caller
from .records import Answers, request_uid_before
from .tables import Arm, Request, RequestOutcome, ShadowCall


@dataclass(frozen=True)
class Filter:
    conversation_id: str | None = None
    arm: Arm | None = None
    outcome: RequestOutcome | None = None
    failed_over: bool | None = None
    shadowed: bool | None = None
    since: datetime | None = None
    until: datetime | None = None


async def requests(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    reference: str,
    wanted: Filter,
    first: int,
    after: str | None,
) -> Page[Request]:
    """Newest first. The page's total is not counted, since that can cost far more than the page."""
    query = select(Request).where(*await _conditions(session, caller, runtime, reference, wanted))
    if after is not None:
        if not re.fullmatch(r"req_[0-9a-f]{26}", after):
            raise not_a_cursor()
        query = query.where(Request.uid < after)
    rows = await within_time(session, query.order_by(Request.uid.desc()).limit(Window(first).first + 1))
    return Page([(row.uid, row) for row in rows[:first]], has_next=len(rows) > first, total=len(rows))


async def count_requests(
    session: Session, caller: Caller, runtime: Runtime, reference: str, wanted: Filter
) -> int:
    """Requests, not rows: one row can stand for many."""
    conditions = await _conditions(session, caller, runtime, reference, wanted)
    return int((await within_time(session, select(func.sum(Request.count)).where(*conditions)))[0] or 0)


async def shadows_by_request(
    session: Session, caller: Caller, uids: Sequence[str], agent_uid: str
) -> dict[str, ShadowCall | None]:
    mine = (Agent.workspace_uid == caller.workspace_uid, ShadowCall.agent_uid == agent_uid)
    found = await session.scalars(select(ShadowCall).join(Agent).where(*mine, ShadowCall.uid.in_(uids)))
    return dict.fromkeys(uids) | {shadow.uid: shadow for shadow in found}


async def conversation_uids(
    session: Session, caller: Caller, ids: Sequence[str], agent_uid: str
) -> dict[str, str | None]:
    mine = (Agent.workspace_uid == caller.workspace_uid, Conversation.agent_uid == agent_uid)
    found = await session.execute(
        select(Conversation.id, Conversation.uid).join(Agent).where(*mine, among(Conversation.id, ids))
    )
    return dict.fromkeys(ids) | {row.id: row.uid for row in found}


def answers_of(shadow: ShadowCall) -> Answers:
    return msgspec.json.decode(shadow.answers, type=Answers) if shadow.answers else Answers(None, None)


async def _conditions(
    session: Session, caller: Caller, runtime: Runtime, reference: str, wanted: Filter
) -> list[ColumnElement[bool]]:
    agent = await get_agent(session, caller, reference)
    where = [Request.agent_uid == agent.uid]
    if wanted.conversation_id is not None:
        as_stored = (await redactor_of(session, runtime, agent)).mask_id(storable(wanted.conversation_id))
        where.append(Request.conversation_id.in_([wanted.conversation_id, as_stored]))
    if wanted.arm:
        where.append(Request.arm == wanted.arm)
    if wanted.outcome:
        where.append(Request.outcome == wanted.outcome)
    if wanted.failed_over is not None:
        where.append(Request.failover_cause.is_not(None) == wanted.failed_over)
    if wanted.shadowed is not None:
        where.append(
            exists().where(ShadowCall.agent_uid == agent.uid, ShadowCall.uid == Request.uid)
            == wanted.shadowed
        )
    if wanted.since:
        # The time has no index. The uid has, and keeps a count of recent requests from reading the whole log.
        where += [Request.started_at >= wanted.since, Request.uid > request_uid_before(wanted.since)]
    if wanted.until:
        where.append(Request.started_at < wanted.until)
    return where
