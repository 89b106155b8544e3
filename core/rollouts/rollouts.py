"""A rollout's stored state: its stage and share, and which arm a conversation falls to."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from sqlalchemy import select

from ..agents.agents import get_agent
from ..kit.changes import announce
from ..kit.database import Session
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from .tables import Rollout, Stage

ROUTING_TOPIC = "routing"
POSITIONS = 2**64


def position_of(salt: str, conversation_id: str) -> int:
    """Where a conversation stands in a rollout. Changing this would move conversations between arms in mid-turn."""
    return int.from_bytes(hashlib.sha256(f"{salt}:{conversation_id}".encode()).digest()[:8])


def threshold_of(share: Decimal) -> int:
    """The candidate serves the positions below it, so a higher share keeps all that a lower one had."""
    numerator, denominator = share.as_integer_ratio()
    return POSITIONS * numerator // (100 * denominator)


async def rollouts_by_agent(session: Session, agent_uids: Sequence[str]) -> dict[str, Rollout]:
    rows = await session.scalars(select(Rollout).where(Rollout.agent_uid.in_(agent_uids)))
    return {rollout.agent_uid: rollout for rollout in rows}


async def changing_rollout(
    session: Session, caller: Caller, reference: str, to: str, now: datetime
) -> Rollout:
    """The agent's rollout, locked. Gateways read its routing again once the transaction commits."""
    caller.require(Role.ADMIN, to)
    agent = await get_agent(session, caller, reference, to_change=True)
    rollout = await session.get(Rollout, agent.uid)
    if rollout is None:
        rollout = Rollout(agent_uid=agent.uid, window=0, revision=0)
        start_over(rollout, now)
        session.add(rollout)
    rollout.revision += 1
    await announce(session, ROUTING_TOPIC)
    return rollout


def put_in_stage(rollout: Rollout, stage: Stage, share: Decimal | None, now: datetime) -> None:
    """Whether the move is allowed is for the caller to decide. `share` counts in split alone."""
    rollout.stage = stage
    rollout.share = {Stage.SPLIT: share, Stage.FULL: Decimal(100)}.get(stage) or Decimal(0)
    rollout.window += 1
    rollout.window_started_at = now


def start_over(rollout: Rollout, now: datetime) -> None:
    """With another model on either side, what was seen so far says nothing. A new salt has others go first."""
    rollout.salt = secrets.token_hex(16)
    put_in_stage(rollout, Stage.PASSTHROUGH, None, now)
