"""Keeping agents' tallies and switches up to date: in the background, and before they are read."""

from collections.abc import Sequence
from time import monotonic

import structlog
from sqlalchemy import ColumnElement, func, select

from ..agents.tables import Agent
from ..kit.database import Session
from ..kit.runtime import Runtime
from ..rollouts.tables import RolloutChange
from .detection import detect
from .history import lock_switches
from .summing import has_conversations_to_sum, sum_batch
from .tables import Summing

SECONDS_A_TURN = 5
# What an agent's switches depend on, besides its traffic and its rollout.
SETTINGS = func.concat_ws(" ", Agent.live_configuration_uid, Agent.step)

UNSEEN = "?"

log = structlog.get_logger()


async def follow_all(runtime: Runtime) -> None:
    for agent_uid in await _behind(runtime):
        try:
            await _take_turn(runtime, agent_uid, monotonic() + SECONDS_A_TURN)
        except Exception:
            log.exception("an agent's conversations could not be summed", agent=agent_uid)


async def catch_up(runtime: Runtime, agent_uids: Sequence[str]) -> bool:
    """Whether it did, in one turn."""
    deadline = monotonic() + SECONDS_A_TURN
    behind = await _behind(runtime, Agent.uid.in_(agent_uids))
    return all([await _take_turn(runtime, uid, deadline) for uid in behind])


async def _behind(runtime: Runtime, *where: ColumnElement[bool]) -> Sequence[str]:
    last_move = (
        select(func.max(RolloutChange.seq)).where(RolloutChange.agent_uid == Agent.uid).scalar_subquery()
    )
    is_behind = (
        has_conversations_to_sum(func.coalesce(Summing.change_seen, 0))
        | (func.coalesce(last_move, 0) > func.coalesce(Summing.move_seen, 0))
        | (Summing.settings_seen != SETTINGS)
    )
    async with runtime.database.transaction() as session:
        agents = select(Agent.uid).outerjoin(Summing, Summing.agent_uid == Agent.uid)
        return (await session.scalars(agents.where(is_behind, *where))).all()


async def _take_turn(runtime: Runtime, agent_uid: str, deadline: float) -> bool:
    while monotonic() < deadline:
        async with runtime.database.transaction() as session:
            await lock_switches(session, agent_uid)
            # Held so that the agent cannot be deleted under the rows that are being added.
            held = (
                select(Agent, SETTINGS)
                .where(Agent.uid == agent_uid)
                .with_for_update(read=True, key_share=True)
            )
            if (row := (await session.execute(held)).first()) is None:
                return True
            summing = await summing_of(session, agent_uid)
            # Until it is through, it stays behind even if no conversation is left.
            summing.settings_seen = UNSEEN
            if await sum_batch(session, summing):
                await detect(session, row[0], summing, runtime.clock())
                summing.settings_seen = row[1]
                return True
    return False


async def summing_of(session: Session, agent_uid: str) -> Summing:
    """The caller holds the agent's lock on switches."""
    if (summing := await session.get(Summing, agent_uid)) is None:
        summing = Summing(agent_uid=agent_uid, change_seen=0, move_seen=0, settings_seen=UNSEEN, step=None)
        session.add(summing)
    return summing


async def detect_again(session: Session, agent_uid: str) -> None:
    """After a change to its switches. The caller holds the agent's lock on them."""
    (await summing_of(session, agent_uid)).settings_seen = UNSEEN
