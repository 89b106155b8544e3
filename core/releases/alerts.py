"""The alert that tells a workspace that a model one of its agents runs is to be shut down."""

import shlex
from datetime import datetime

from sqlalchemy import exists, select

from ..agents.tables import Agent, AgentKind
from ..alerts.alerts import raise_alert
from ..alerts.tables import Alert, AlertKind
from ..checks.alerts import NAME_LENGTH
from ..kit.database import Session
from ..kit.runtime import Runtime
from ..kit.text import clip
from .shutdowns import Shutdown, announced_shutdowns, candidates_for, shutdowns_of

AGENTS_AT_ONCE = 200


async def announce_shutdowns(runtime: Runtime) -> None:
    """It may run at any time and in any number of workers, since an alert's key keeps it to one."""
    async with runtime.database.transaction() as session:
        if not await announced_shutdowns(session):
            return
    after, now = 0, runtime.clock()
    while True:
        async with runtime.database.transaction() as session:
            following = select(Agent).where(Agent.seq > after).order_by(Agent.seq).limit(AGENTS_AT_ONCE)
            if not (agents := (await session.scalars(following)).all()):
                return
            found = await shutdowns_of(session, agents, now)
        for shutdown in found:
            async with runtime.database.transaction() as session:
                await _announce(session, shutdown, now)
        after = agents[-1].seq


async def _announce(session: Session, shutdown: Shutdown, now: datetime) -> None:
    agent = shutdown.agent
    raised = exists().where(
        Alert.workspace_uid == agent.workspace_uid,
        Alert.kind == AlertKind.SHUTDOWN,
        Alert.key == shutdown.key,
    )
    # Only to save ranking the candidates each time.
    if await session.scalar(select(raised)):
        return
    names = [model.name for model in await candidates_for(session, shutdown, now)]
    facts = {"Agent": agent.name, "Model": shutdown.model, "Shutdown": str(shutdown.day)}
    if names:
        advice = f"Candidates to check: {', '.join(names)}."
    else:
        advice = (
            "The catalog has no candidate to check. The operator adds one with `duetmachines models add`."
        )
    # An endpoint chooses its own model, so that command would be refused.
    if names and agent.kind is not AgentKind.ENDPOINT:
        facts["Next"] = f"duetmachines check --agent {agent.uid} --model {shlex.quote(names[0])}"
    await raise_alert(
        session,
        agent.workspace_uid,
        AlertKind.SHUTDOWN,
        key=shutdown.key,
        title=f"{clip(agent.name, NAME_LENGTH)} has to leave {clip(shutdown.model, NAME_LENGTH)} by {shutdown.day}",
        text=f"{shutdown.describe(now)}\n{advice}",
        facts=facts,
        agent_uid=agent.uid,
        subject_uid=agent.uid,
        now=now,
    )
