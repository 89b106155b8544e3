"""An agent's watch on new releases: turning it on and off, its budget, and what it has done."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select

from ..agents.agents import definition_of, get_agent
from ..agents.tables import Agent
from ..catalog.tables import Model
from ..checks.checks import configuration_to_check, propose_check
from ..kit.clock import month_of
from ..kit.database import Session, lock, new_uid
from ..kit.paging import Page, Window, page
from ..kit.refusals import Refusal, invalid
from ..kit.runtime import Runtime
from ..workspaces import audit
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from .tables import ReleaseCheck, ReleaseWatch

DEFAULT_MONTHLY_CHECKS = 5
MAX_MONTHLY_CHECKS = 1000


@dataclass(frozen=True)
class WatchState:
    agent: Agent
    started_at: datetime | None
    monthly_checks: int
    checks_this_month: int


@dataclass(frozen=True)
class Outlook:
    """What a release would meet today, the watch's own budget aside."""

    reserves: int | None
    refusal: Refusal | None


async def find_watch(session: Session, agent_uid: str) -> ReleaseWatch | None:
    return await session.scalar(select(ReleaseWatch).where(ReleaseWatch.agent_uid == agent_uid))


async def checks_in_month(session: Session, agent_uid: str, now: datetime) -> int:
    paid = (ReleaseCheck.agent_uid == agent_uid, ReleaseCheck.month == month_of(now))
    return await session.scalar(select(func.count()).select_from(ReleaseCheck).where(*paid)) or 0


async def watch_state(session: Session, caller: Caller, reference: str, now: datetime) -> WatchState:
    agent = await get_agent(session, caller, reference)
    watch = await find_watch(session, agent.uid)
    return WatchState(
        agent,
        watch.started_at if watch else None,
        watch.monthly_checks if watch else DEFAULT_MONTHLY_CHECKS,
        await checks_in_month(session, agent.uid, now),
    )


async def set_watch(
    session: Session, caller: Caller, reference: str, is_on: bool, monthly_checks: int | None, now: datetime
) -> WatchState:
    """None leaves the budget as it is. A watch that is already on keeps its start."""
    caller.require(Role.ADMIN, "change the watch on new releases")
    agent = await get_agent(session, caller, reference, to_change=True)
    if monthly_checks is not None and not 1 <= monthly_checks <= MAX_MONTHLY_CHECKS:
        raise invalid(
            f"A watch cannot have a budget of {monthly_checks} checks a month.",
            f"Give 1 to {MAX_MONTHLY_CHECKS:,}, or turn it off.",
        )
    if is_on:
        await configuration_to_check(session, agent)
    watch = await find_watch(session, agent.uid) or ReleaseWatch(
        uid=new_uid("wch"),
        created_at=now,
        workspace_uid=agent.workspace_uid,
        agent_uid=agent.uid,
        monthly_checks=DEFAULT_MONTHLY_CHECKS,
        started_at=None,
        after_model_seq=0,
    )
    watch.monthly_checks = monthly_checks or watch.monthly_checks
    if not is_on:
        watch.started_at = None
    elif watch.started_at is None:
        # Admission holds this lock too, so every model is plainly before the start or after it.
        await lock(session, "catalog")
        watch.started_at, watch.after_model_seq = now, await session.scalar(select(func.max(Model.seq))) or 0
    session.add(watch)
    details = {"agent": agent.name, "on": is_on, "monthly_checks": watch.monthly_checks}
    audit.record(session, caller, "release_watch.set", agent.uid, details, now)
    return await watch_state(session, caller, agent.uid, now)


async def outlook_of(
    session: Session, caller: Caller, runtime: Runtime, reference: str, now: datetime
) -> Outlook:
    agent, reserves = await get_agent(session, caller, reference), None
    try:
        # The live model stands in for the release, since a check reserves the same whatever its candidate.
        model = definition_of(await configuration_to_check(session, agent)).model
        assert model is not None
        proposal = await propose_check(session, caller, runtime, agent.uid, model, now)
        reserves = proposal.reserves
        proposal.balance.require(reserves, "A check")
    except Refusal as refusal:
        return Outlook(reserves, refusal)
    return Outlook(reserves, None)


async def release_checks(
    session: Session, caller: Caller, reference: str | None, window: Window
) -> Page[ReleaseCheck]:
    where = [ReleaseCheck.workspace_uid == caller.workspace_uid]
    if reference is not None:
        where.append(ReleaseCheck.agent_uid == (await get_agent(session, caller, reference)).uid)
    return await page(session, ReleaseCheck, *where, window=window, newest_first=True)
