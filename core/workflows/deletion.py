"""Deleting an agent or a conversation with all that it has. The ledger and the audit log keep their lines."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import delete, select

from ..agents.agents import get_agent
from ..agents.jobs import J
from ..agents.tables import Agent
from ..conversations import upkeep
from ..conversations.rows import lock_traffic
from ..findings.forgetting import forget_tests_of
from ..findings.tables import Judging
from ..fixes.forgetting import forget_patches_of
from ..graders.gradings import end_grading
from ..graders.tables import Grading
from ..kit.database import Session
from ..plans import ledger
from ..replays.runs import end_run
from ..replays.tables import Run, RunStatus
from ..rollouts.forgetting import drop_text_of
from ..rollouts.recounting import recount_soon
from ..rollouts.rollouts import lock_rollout
from ..training.datasets import lock_datasets
from ..training.forgetting import forget_examples_of
from ..training.trainings import discard_trainings_of
from ..workspaces import audit
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from .tables import CandidateCheck


async def delete_agent(session: Session, caller: Caller, reference: str, now: datetime) -> str:
    caller.require(Role.ADMIN, "delete agents")
    agent = await get_agent(session, caller, reference, to_change=True)
    await lock_traffic(session, agent.uid)
    await lock_rollout(session, agent.uid)
    await lock_datasets(session, agent.uid)
    await discard_trainings_of(session, agent.uid, now)
    # A running job locks its own row and then the agent's, so jobs come first. The agent's lock then keeps a new one
    # from starting, which would leave its reservation open for ever, and the second round catches any that just did.
    await _cancel_jobs(session, agent.uid, now)
    await session.refresh(agent, with_for_update=True)
    await _cancel_jobs(session, agent.uid, now)
    await session.flush()
    await session.execute(delete(Agent).where(Agent.uid == agent.uid))
    audit.record(session, caller, "agent.deleted", agent.uid, {"name": agent.name}, now)
    return agent.uid


async def _cancel_jobs(session: Session, agent_uid: str, now: datetime) -> None:
    async def going(table: type[J]) -> Sequence[J]:
        own = select(table).where(table.agent_uid == agent_uid, table.ended_at.is_(None))
        return (await session.scalars(own.with_for_update())).all()

    await going(CandidateCheck)
    for run in await going(Run):
        await end_run(session, run, RunStatus.CANCELLED, now)
    for grading in await going(Grading):
        await end_grading(session, grading, RunStatus.CANCELLED, now)
    if (judging := await session.get(Judging, agent_uid, with_for_update=True)) and judging.ledger_line:
        await ledger.give_back(session, judging.ledger_line, now)


async def delete_conversation(session: Session, caller: Caller, uid: str, now: datetime) -> str:
    """Its gateway requests keep their figures, and so do the runs of its tests."""
    conversation = await upkeep.delete_conversation(session, caller, uid, now)
    await drop_text_of(session, conversation.agent_uid, conversation.id)
    await recount_soon(session, conversation.agent_uid, conversation.id, now)
    await forget_examples_of(session, conversation)
    await forget_patches_of(session, uid, now)
    await forget_tests_of(session, uid, now)
    return uid
