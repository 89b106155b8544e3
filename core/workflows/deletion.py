"""Deleting an agent or a conversation with all that it has. The ledger and the audit log keep their lines."""

from datetime import datetime

from sqlalchemy import delete, select

from ..agents.agents import get_agent
from ..agents.tables import Agent
from ..conversations import upkeep
from ..conversations.rows import lock_traffic
from ..kit.database import Session
from ..replays.runs import end_run
from ..replays.tables import Run, RunStatus
from ..rollouts.requests import drop_text_of
from ..workspaces import audit
from ..workspaces.callers import Caller
from ..workspaces.tables import Role


async def delete_agent(session: Session, caller: Caller, reference: str, now: datetime) -> str:
    caller.require(Role.ADMIN, "delete agents")
    agent = await get_agent(session, caller, reference, to_change=True)
    await lock_traffic(session, agent.uid)
    # The row's lock keeps a new run from starting, which would leave its reservation open for ever.
    await session.refresh(agent, with_for_update=True)
    going = select(Run).where(Run.agent_uid == agent.uid, Run.ended_at.is_(None)).with_for_update()
    for run in (await session.scalars(going)).all():
        await end_run(session, run, RunStatus.CANCELLED, now)
    await session.flush()
    await session.execute(delete(Agent).where(Agent.uid == agent.uid))
    audit.record(session, caller, "agent.deleted", agent.uid, {"name": agent.name}, now)
    return agent.uid


async def delete_conversation(session: Session, caller: Caller, uid: str, now: datetime) -> str:
    """Its gateway requests keep their figures."""
    conversation = await upkeep.delete_conversation(session, caller, uid, now)
    await drop_text_of(session, conversation.agent_uid, conversation.id)
    return uid
