"""Moving a rollout: advancing, rolling back, promoting its candidate, and its settings."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

from ..agents.declared import current
from ..agents.tables import Agent, Outcome
from ..kit.database import Session
from ..kit.refusals import Problem, Refusal, RefusalCode, invalid, suggestion
from ..kit.runtime import Runtime
from ..kit.text import tidy
from ..workspaces import audit
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from .recounting import BATCHES_A_TURN, recount
from .rollouts import changing_rollout, checked_reason, describe_place, put_in_stage
from .status import Obstacle, status_of
from .tables import ChangeKind, Rollout, Stage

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


async def move_rollout(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    reference: str,
    stage: Stage,
    share: Decimal | None,
    reason: str,
    now: datetime,
    *,
    override: bool = False,
    from_window: int | None = None,
) -> Rollout:
    """Moves take turns, and each is judged from where the last one left the rollout."""
    rollout = await changing_rollout(session, caller, reference, "move a rollout", now)
    reason, share = checked_reason(reason), _share_in(stage, share, rollout)
    place = describe_place(rollout.stage, rollout.share)
    if from_window not in (None, rollout.window):
        raise Refusal(
            RefusalCode.CONFLICT,
            f"The rollout has moved since you looked, and is now in {place}.",
            "Look again.",
        )
    here, there = (STAGES.index(rollout.stage), rollout.share), (STAGES.index(stage), share)
    if there == here:
        raise Refusal(
            RefusalCode.CONFLICT, f"The rollout is already in {place}.", "There is nothing to change."
        )
    if there < here:
        # Nothing is read first, so that no outage of anything else can stand in its way.
        put_in_stage(session, caller, rollout, stage, share, ChangeKind.ROLLED_BACK, reason, now)
        return rollout
    if there[0] > here[0] + 1:
        raise Refusal(
            RefusalCode.CONFLICT,
            f"The rollout is in {place}, and advances one stage at a time.",
            f"Move it to {STAGES[here[0] + 1]} first.",
        )

    if override:
        caller.require(Role.OWNER, "override a candidate's standing")
    for _ in range(BATCHES_A_TURN):
        if await recount(session, rollout.agent_uid, now):
            break
    status = await status_of(session, runtime, await session.get_one(Agent, rollout.agent_uid), rollout, now)
    standing = [each for each in status.obstacles if each.code is RefusalCode.NOT_QUALIFIED]
    if obstacles := [each for each in status.obstacles if not (override and each in standing)]:
        raise _refusal(describe_place(stage, share), obstacles)
    gates = [{"name": gate.name, "status": gate.status, "reason": gate.reason} for gate in status.gates]
    kind = ChangeKind.ADVANCED_WITHOUT_PROOF if standing else ChangeKind.ADVANCED
    put_in_stage(session, caller, rollout, stage, share, kind, reason, now, gates)
    return rollout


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
            "A share is a percentage from 0.01 to 99.99, with at most two decimals.", "For all, move to full."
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
            rollout.outcome = value if value is None else await _declared(session, caller, rollout, value)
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


async def _declared(session: Session, caller: Caller, rollout: Rollout, name: str) -> str:
    agent = await session.get_one(Agent, rollout.agent_uid)
    declared = [each.name for each in await current(session, caller, agent, Outcome)]
    if tidy(name) not in declared:
        raise invalid(
            f"{agent.name} declares no outcome {name[:200]!r}.{suggestion(name, declared)}",
            "Declare it with `duetmachines outcomes declare`.",
        )
    return tidy(name)
