"""Moving a rollout: advancing, rolling back, promoting its candidate, and its settings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from ..agents.agents import get_agent
from ..agents.declared import declared_name
from ..agents.tables import Agent
from ..alerts.alerts import raise_alert
from ..alerts.tables import AlertKind
from ..kit.database import Session
from ..kit.refusals import Problem, Refusal, RefusalCode, invalid
from ..kit.runtime import Runtime
from ..kit.text import clip
from ..workspaces import audit
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from .recounting import catch_up
from .rollouts import changing_rollout, checked_reason, describe_place, put_in_stage
from .status import Obstacle, get_rollout, status_of
from .tables import Arm, ChangeKind, Rollout, Stage
from .upstreams import current_upstream

STAGES = list(Stage)
FIRST_SHARE = Decimal(10)
# What each setting may be, and whether it can be turned off.
SETTINGS: dict[str, tuple[str, Decimal | int, Decimal | int, bool]] = {
    "min_sample": ("The minimum sample", 2, 10_000_000, False),
    "latency_margin_ms": ("The latency margin", 0, 3_600_000, False),
    "max_p95_ms": ("The limit on p95", 1, 3_600_000, True),
    "max_error_rate": ("The limit on the error rate", Decimal("0.0001"), Decimal("0.9"), True),
    "error_margin": ("A rate's margin", Decimal("0.0001"), Decimal("0.9"), True),
    "compliance_margin": ("A rate's margin", Decimal("0.0001"), Decimal("0.9"), True),
    "business_margin": ("A rate's margin", Decimal("0.0001"), Decimal("0.9"), True),
}


@dataclass(frozen=True)
class Move:
    stage: Stage
    share: Decimal | None
    reason: str
    override: bool = False
    from_window: int | None = None


async def move_rollout(
    runtime: Runtime, caller: Caller, reference: str, move: Move, now: datetime
) -> Rollout:
    """Moves take turns, and each is judged from where the last one left the rollout."""
    caller.require(Role.ADMIN, "move a rollout")
    async with runtime.database.transaction() as session:
        seen = await get_rollout(session, await get_agent(session, caller, reference))
    advances = _place(move, seen) > _place_of(seen)
    if advances and move.override:
        caller.require(Role.OWNER, "override a candidate's standing")
    # Before the rollout is locked, so that a rollback need not wait for it.
    leaves_a_split = advances and seen.stage is Stage.SPLIT
    is_counted = not leaves_a_split or await catch_up(runtime, seen.agent_uid)

    async with runtime.database.transaction() as session:
        rollout = await changing_rollout(session, caller, seen.agent_uid, "move a rollout", now)
        reason, here, there = checked_reason(move.reason), _place_of(rollout), _place(move, rollout)
        place = describe_place(rollout.stage, rollout.share)
        if move.from_window not in (None, rollout.window) or (there > here and rollout.window != seen.window):
            raise Refusal(
                RefusalCode.CONFLICT,
                f"The rollout has moved since you looked, and is now in {place}.",
                "Look again.",
            )
        if there == here:
            raise Refusal(
                RefusalCode.CONFLICT, f"The rollout is already in {place}.", "There is nothing to change."
            )
        if there[0] > here[0] + 1:
            raise Refusal(
                RefusalCode.CONFLICT,
                f"The rollout is in {place}, and advances one stage at a time.",
                f"Move it to {STAGES[here[0] + 1]} first.",
            )
        if there < here:
            await roll_back(
                session, caller, rollout, move.stage, there[1], ChangeKind.ROLLED_BACK, reason, now
            )
        elif is_counted:
            await _advance(
                session, caller, runtime, rollout, replace(move, share=there[1], reason=reason), now
            )
        else:
            raise Refusal(
                RefusalCode.STALE_DATA,
                "Its ended conversations are not all counted yet.",
                "Try again in a moment.",
            )
        return rollout


async def roll_back(
    session: Session,
    caller: Caller,
    rollout: Rollout,
    stage: Stage,
    share: Decimal | None,
    kind: ChangeKind,
    reason: str,
    now: datetime,
) -> None:
    """No gate is read, so that no outage of anything else can stand in its way. It alerts if customers are moved."""
    was_serving, was_in = (
        rollout.stage in (Stage.SPLIT, Stage.FULL),
        describe_place(rollout.stage, rollout.share),
    )
    change = put_in_stage(session, caller, rollout, stage, share, kind, reason, now)
    if not was_serving:
        return
    agent = await session.get_one(Agent, rollout.agent_uid)
    model = (await current_upstream(session, agent.uid, Arm.CANDIDATE)).model
    places = {"Was in": was_in, "Now in": describe_place(rollout.stage, rollout.share)}
    await raise_alert(
        session,
        agent.workspace_uid,
        AlertKind.ROLLBACK,
        key=change.uid,
        title=f"{clip(agent.name, 50)}: {clip(model, 50)} was rolled back",
        text=reason,
        facts={"Agent": agent.name, "Candidate": model, **places, "By": caller.email},
        agent_uid=agent.uid,
        subject_uid=change.uid,
        now=now,
    )


async def _advance(
    session: Session, caller: Caller, runtime: Runtime, rollout: Rollout, move: Move, now: datetime
) -> None:
    status = await status_of(session, runtime, await session.get_one(Agent, rollout.agent_uid), rollout, now)
    standing = [each for each in status.obstacles if each.code is RefusalCode.NOT_QUALIFIED]
    if obstacles := [each for each in status.obstacles if not (move.override and each in standing)]:
        raise _refusal(describe_place(move.stage, move.share or Decimal(0)), obstacles)
    gates = [{"name": gate.name, "status": gate.status, "reason": gate.reason} for gate in status.gates]
    kind = ChangeKind.ADVANCED_WITHOUT_PROOF if standing else ChangeKind.ADVANCED
    put_in_stage(session, caller, rollout, move.stage, move.share, kind, move.reason, now, gates)


def _place_of(rollout: Rollout) -> tuple[int, Decimal]:
    return STAGES.index(rollout.stage), rollout.share


def _place(move: Move, rollout: Rollout) -> tuple[int, Decimal]:
    return STAGES.index(move.stage), _share_in(move.stage, move.share, rollout)


def _share_in(stage: Stage, share: Decimal | None, rollout: Rollout) -> Decimal:
    fixed = Decimal(100 if stage is Stage.FULL else 0)
    if stage is not Stage.SPLIT:
        if share not in (None, fixed):
            raise invalid(f"Only split has a share to set, and {stage} does not.", "Leave the share out.")
        return fixed
    if share is None:
        return rollout.share if rollout.stage is Stage.SPLIT else FIRST_SHARE
    if not (share.is_finite() and 0 < share < 100 and share == round(share, 2)):
        raise invalid(
            "A share is a percentage from 0.01 to 99.99, with at most two decimals.",
            "For none, move to passthrough, and for all, to full.",
        )
    return round(share, 2)


def _refusal(target: str, obstacles: list[Obstacle]) -> Refusal:
    codes = {each.code for each in obstacles}
    remedy = "Nothing was changed. `duetmachines rollout watch` shows the gates as they fill."
    if RefusalCode.NOT_QUALIFIED in codes:
        remedy = "Nothing was changed. An owner may waive the standing, and nothing else, with --override."
    return Refusal(
        obstacles[0].code,
        f"The rollout cannot advance to {target}, because of: {', '.join(each.subject for each in obstacles)}.",
        remedy,
        problems=[Problem(each.subject, f"{each.message} {each.remedy}".strip()) for each in obstacles],
    )


async def set_rollout(
    session: Session, caller: Caller, reference: str, changes: Mapping[str, Any], now: datetime
) -> Rollout:
    """None turns a limit or a margin off, and gives the outcome back to the agent's primary one. The window goes on."""
    rollout = await changing_rollout(session, caller, reference, "change a rollout's settings", now)
    for name, value in changes.items():
        if name == "outcome":
            agent = await session.get_one(Agent, rollout.agent_uid)
            rollout.outcome = None if value is None else await declared_name(session, agent, value)
            continue
        what, least, most, optional = SETTINGS[name]
        if not (optional if value is None else Decimal(value).is_finite() and least <= value <= most):
            as_a_share = ", as a fraction: 0.02 is 2%" if isinstance(least, Decimal) else ""
            raise invalid(
                f"{what} cannot be {'turned off' if value is None else value}.",
                f"Give {least:,} to {most:,}{as_a_share}.",
            )
        setattr(rollout, name, round(value, 6).normalize() if isinstance(value, Decimal) else value)
    if changes:
        details = {
            name: None if (value := getattr(rollout, name)) is None else str(value) for name in changes
        }
        audit.record(session, caller, "rollout.set", rollout.agent_uid, details, now)
    return rollout
