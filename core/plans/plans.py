"""Which plan a workspace is on."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import func, select

from ..kit.database import Session, lock, new_uid
from ..kit.refusals import invalid
from ..workspaces import audit
from ..workspaces.callers import Caller
from ..workspaces.workspaces import get_workspace
from .tables import Allowance, Plan

Limits = Mapping[Allowance, int | None]
"""Conversations a month. None is unlimited."""

STARTER: Limits = {Allowance.SIMULATED: 100, Allowance.JUDGED: 200}
UNLIMITED: Limits = dict.fromkeys(Allowance)
MAX_LIMIT = 10**9


async def limits_at(session: Session, workspace_uids: Sequence[str], moment: datetime) -> dict[str, Limits]:
    plans = await session.scalars(
        select(Plan)
        .where(Plan.workspace_uid.in_(workspace_uids), Plan.created_at <= moment)
        .order_by(Plan.created_at, Plan.seq)
    )
    return dict.fromkeys(workspace_uids, STARTER) | {
        plan.workspace_uid: {Allowance.SIMULATED: plan.simulated_limit, Allowance.JUDGED: plan.judged_limit}
        for plan in plans
    }


async def set_plan(
    session: Session, caller: Caller, workspace_uid: str | None, changes: Limits, now: datetime
) -> Limits:
    """Put a plan in force that differs from the present one by `changes`. It covers the whole of this month."""
    caller.require_operator("change plans")
    if not changes:
        raise invalid("No allowance was given.", "Give --simulated or --judged.")
    for limit in changes.values():
        if limit is not None and not 0 <= limit <= MAX_LIMIT:
            raise invalid(f"An allowance cannot be {limit}.", f"Give 0 to {MAX_LIMIT:,}, or unlimited.")
    uid = (await get_workspace(session, caller, workspace_uid)).uid
    await lock_allowances(session, uid)
    # `now` was read before the lock, so whoever held it may have set a plan that is dated later.
    latest = await session.scalar(select(func.max(Plan.created_at)).where(Plan.workspace_uid == uid))
    now = max(now, latest or now)
    limits = {**(await limits_at(session, [uid], now))[uid], **changes}
    plan = Plan(
        uid=new_uid("pln"),
        created_at=now,
        workspace_uid=uid,
        simulated_limit=limits[Allowance.SIMULATED],
        judged_limit=limits[Allowance.JUDGED],
    )
    session.add(plan)
    details = {allowance.value: limit for allowance, limit in limits.items()}
    audit.record(session, caller, "plan.set", plan.uid, details, now, workspace_uid=uid)
    return limits


async def lock_allowances(session: Session, workspace_uid: str) -> None:
    await lock(session, f"allowances:{workspace_uid}")
