"""Checking a release on each agent that watches.

One row for an agent and a model decides it. The check is started in the transaction that takes the row out of
`WAITING`, so a job that runs twice, or dies part-way, starts one check at most.
"""

from datetime import datetime

from sqlalchemy import select, update
from sqlalchemy.dialects.postgresql import insert

from ..agents.agents import lock_agent
from ..agents.tables import Agent
from ..catalog.tables import Model
from ..checks.checks import begin_check, propose_check
from ..checks.preflight import require_ready
from ..checks.proposals import Proposal
from ..kit import outbox
from ..kit.clock import month_of
from ..kit.database import Session, new_uid
from ..kit.refusals import Refusal, RefusalCode
from ..kit.runtime import Runtime
from ..kit.text import count
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from .tables import ReleaseCheck, ReleaseCheckStatus, ReleaseWatch
from .watches import checks_in_month, find_watch

ACTOR = "Release watch"


class ReleaseCheckDue(outbox.Event, frozen=True):
    uid: str


class _NotToBeChecked(Exception):
    """Its message is the reason."""


async def queue_release_checks(runtime: Runtime, model_uid: str) -> None:
    """Each agent gets a job of its own, so that one whose model is slow holds up no other."""
    now = runtime.clock()
    async with runtime.database.transaction() as session:
        model = await session.get_one(Model, model_uid)
        watching = (
            select(Agent)
            .join(ReleaseWatch, ReleaseWatch.agent_uid == Agent.uid)
            .where(ReleaseWatch.started_at.is_not(None), ReleaseWatch.after_model_seq < model.seq)
            # An agent that is being deleted drops out here, and does not fail the others' rows with its own.
            .with_for_update(read=True, key_share=True, of=Agent)
        )
        for agent in await session.scalars(watching):
            row = insert(ReleaseCheck).values(
                uid=new_uid("rel"),
                created_at=now,
                workspace_uid=agent.workspace_uid,
                agent_uid=agent.uid,
                model_uid=model.uid,
                status=ReleaseCheckStatus.WAITING,
            )
            if uid := await session.scalar(row.on_conflict_do_nothing().returning(ReleaseCheck.uid)):
                await outbox.emit(session, ReleaseCheckDue(uid), key=uid, queue=outbox.Queue.BULK, run_at=now)


async def check_release(runtime: Runtime, uid: str) -> None:
    try:
        await _start(runtime, uid)
    except _NotToBeChecked as reason:
        await pass_over(runtime, uid, str(reason))
    except Refusal as refusal:
        # That remedy is to wait for next month, which will not bring this release back.
        is_the_plan = refusal.code is RefusalCode.ALLOWANCE_EXCEEDED
        await pass_over(runtime, uid, refusal.message if is_the_plan else str(refusal))


async def pass_over(runtime: Runtime, uid: str, reason: str) -> None:
    async with runtime.database.transaction() as session:
        await session.execute(
            update(ReleaseCheck)
            .where(ReleaseCheck.uid == uid, ReleaseCheck.status == ReleaseCheckStatus.WAITING)
            .values(status=ReleaseCheckStatus.NOT_CHECKED, reason=reason)
        )


async def _start(runtime: Runtime, uid: str) -> None:
    async with runtime.database.transaction() as session:
        if (release := await _waiting(session, uid)) is None:
            return
        caller = Caller(release.workspace_uid, "", ACTOR, Role.MEMBER, is_operator=False)
        proposal = await _propose(session, caller, runtime, release, runtime.clock())
    await require_ready(runtime, proposal)

    async with runtime.database.transaction() as session:
        # Releases take turns at the agent's budget under this lock, which editing and deleting the agent take too.
        await lock_agent(session, caller, proposal.agent.name)
        if (release := await _waiting(session, uid, to_change=True)) is None:
            return
        now = runtime.clock()
        # The budget, the tests or the live configuration may have changed while the models were being asked.
        proposal = await _propose(session, caller, runtime, release, now)
        check = await begin_check(session, caller, proposal, now)
        release.status, release.check_uid, release.month = (
            ReleaseCheckStatus.STARTED,
            check.uid,
            month_of(now),
        )


async def _waiting(session: Session, uid: str, *, to_change: bool = False) -> ReleaseCheck | None:
    release = await session.get(ReleaseCheck, uid, with_for_update=to_change or None)
    return release if release and release.status is ReleaseCheckStatus.WAITING else None


async def _propose(
    session: Session, caller: Caller, runtime: Runtime, release: ReleaseCheck, now: datetime
) -> Proposal:
    watch = await find_watch(session, release.agent_uid)
    if watch is None or watch.started_at is None:
        raise _NotToBeChecked("The watch was turned off before the check could start.")
    if await checks_in_month(session, release.agent_uid, now) >= watch.monthly_checks:
        raise _NotToBeChecked(
            f"The watch had used its budget of {count(watch.monthly_checks, 'check')} for {month_of(now):%Y-%m}."
        )
    model = await session.get_one(Model, release.model_uid)
    if model.removed_at is None:
        proposal = await propose_check(session, caller, runtime, release.agent_uid, model.name, now)
        live, candidate = (side.model and side.model.uid for side in proposal.sides)
        if live == model.uid:
            raise _NotToBeChecked("The agent already runs on it.")
        # The proposal goes by name, which another model may have taken this moment.
        if candidate == model.uid:
            return proposal
    raise _NotToBeChecked(
        "The model was removed from the catalog, or replaced, before the check could start."
    )
