"""A rollout's stored state: its stage and share, and which arm a conversation falls to."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from sqlalchemy import select

from ..agents.agents import get_agent
from ..kit.changes import announce
from ..kit.database import Json, Session, lock, new_uid
from ..kit.paging import Page, Window, pages_by_parent
from ..kit.refusals import invalid
from ..workspaces import audit
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from .tables import ChangeKind, Rollout, RolloutChange, Stage

ROUTING_TOPIC = "routing"
POSITIONS = 2**64
MAX_REASON_LENGTH = 1_000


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
    agent = await get_agent(session, caller, reference)
    await lock_rollout(session, agent.uid)
    # It may have been deleted while the lock was waited for.
    await get_agent(session, caller, agent.uid)
    rollout = await session.get(Rollout, agent.uid, populate_existing=True)
    if rollout is None:
        rollout = Rollout(
            agent_uid=agent.uid,
            stage=Stage.PASSTHROUGH,
            share=Decimal(0),
            salt=_new_salt(),
            window=1,
            window_started_at=now,
            revision=0,
        )
        session.add(rollout)
    rollout.revision += 1
    await announce(session, ROUTING_TOPIC)
    await announce(session, topic_of(agent.uid))
    await announce(session, moves_topic_of(agent.uid))
    return rollout


def duet_in(workspace_uid: str) -> Caller:
    """The actor of a change that nobody asked for."""
    return Caller(workspace_uid, "", "Duet", Role.ADMIN, is_operator=False)


async def lock_rollout(session: Session, agent_uid: str) -> None:
    """A lock of its own, under which nothing slow is waited for, so that a rollback is never held up."""
    await lock(session, f"rollout:{agent_uid}")


def topic_of(agent_uid: str) -> str:
    return f"rollout:{agent_uid}"


def moves_topic_of(agent_uid: str) -> str:
    """Quieter than `topic_of`, which every batch of requests stirs."""
    return f"moves:{agent_uid}"


def put_in_stage(
    session: Session,
    caller: Caller,
    rollout: Rollout,
    stage: Stage,
    share: Decimal | None,
    kind: ChangeKind,
    reason: str,
    now: datetime,
    gates: Sequence[Json] = (),
) -> RolloutChange:
    """Start a new window, and record why. Whether the move is allowed is for the caller to decide."""
    change = RolloutChange(
        uid=new_uid("chg"),
        created_at=now,
        workspace_uid=caller.workspace_uid,
        agent_uid=rollout.agent_uid,
        kind=kind,
        actor=caller.email,
        reason=reason,
        from_stage=rollout.stage,
        from_share=rollout.share,
        stage=stage,
        share={Stage.SPLIT: share, Stage.FULL: Decimal(100)}.get(stage) or Decimal(0),
        gates=list(gates),
    )
    session.add(change)
    places = {"from": describe_place(rollout.stage, rollout.share), "to": describe_place(stage, change.share)}
    audit.record(
        session,
        caller,
        f"rollout.{kind}",
        change.uid,
        {"agent": rollout.agent_uid, **places, "reason": reason},
        now,
    )
    rollout.stage, rollout.share, rollout.window_started_at = stage, change.share, now
    rollout.window += 1
    return change


def start_over(
    session: Session, caller: Caller, rollout: Rollout, kind: ChangeKind, reason: str, now: datetime
) -> None:
    """With another model on either side, what was seen so far says nothing. A new salt has others go first."""
    rollout.salt = _new_salt()
    put_in_stage(session, caller, rollout, Stage.PASSTHROUGH, None, kind, reason, now)


def _new_salt() -> str:
    return secrets.token_hex(16)


def describe_place(stage: Stage, share: Decimal) -> str:
    return f"split at {share.normalize():f}%" if stage is Stage.SPLIT else stage.value


def checked_reason(reason: str) -> str:
    if not 0 < len(reason.strip()) <= MAX_REASON_LENGTH:
        raise invalid(
            f"A change needs a reason, of at most {MAX_REASON_LENGTH:,} characters.",
            "Say why, for the history.",
        )
    return reason.strip()


async def changes_by_agent(
    session: Session, caller: Caller, agent_uids: Sequence[str], window: Window
) -> dict[str, Page[RolloutChange]]:
    mine = RolloutChange.workspace_uid == caller.workspace_uid
    return await pages_by_parent(
        session, RolloutChange, RolloutChange.agent_uid, agent_uids, mine, window=window, newest_first=True
    )


async def changes_after(session: Session, agent_uid: str, seq: int | None) -> Sequence[RolloutChange]:
    """Oldest first. Without `seq`, only the latest."""
    own = select(RolloutChange).where(RolloutChange.agent_uid == agent_uid)
    if seq is None:
        return (await session.scalars(own.order_by(RolloutChange.seq.desc()).limit(1))).all()
    return (await session.scalars(own.where(RolloutChange.seq > seq).order_by(RolloutChange.seq))).all()
