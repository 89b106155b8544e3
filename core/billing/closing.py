"""Closing months into statements. Each look closes all that are due, so one that was missed is caught up."""

from datetime import date, datetime
from itertools import groupby

import structlog
from sqlalchemy import select

from ..kit.clock import month_after, month_of
from ..kit.database import Session, new_uid
from ..kit.runtime import Runtime
from ..kit.settings import Settings
from ..plans.tables import Plan
from ..rollouts.backlog import depth_of
from ..workspaces.tables import Workspace
from .files import StatementFile, encode, sha256_of
from .meter import lock_billing
from .months import closes_at, live_bill, spans_in, statement_of
from .tables import MeterLine, Statement

log = structlog.get_logger()


async def close_months(runtime: Runtime) -> None:
    now = runtime.clock()
    async with runtime.database.transaction() as session:
        due = await _due(session, now)
    # While Redis cannot be asked, this raises and nothing closes.
    waited = (await depth_of(runtime.redis)).lag_seconds if due else 0
    for month, workspace_uid in due:
        if waited > (now - closes_at(month)).total_seconds():
            log.warning("a month waits for records that may be its own", month=f"{month:%Y-%m}")
            return
        try:
            async with runtime.database.transaction() as session:
                await _close(session, runtime.settings, workspace_uid, month, now)
        except Exception:
            log.exception("a month could not be closed", workspace=workspace_uid, month=f"{month:%Y-%m}")


async def _due(session: Session, now: datetime) -> list[tuple[date, str]]:
    """Oldest first. A month has a statement if it had a plan with inference billing, or anything metered."""
    billed = select(Plan.workspace_uid).where(Plan.percentage.is_not(None))
    plans = await session.scalars(
        select(Plan).where(Plan.workspace_uid.in_(billed)).order_by(Plan.workspace_uid, Plan.seq)
    )
    months, closed = await _months_in(session, MeterLine), await _months_in(session, Statement)
    for workspace_uid, group in groupby(plans, lambda plan: plan.workspace_uid):
        own = list(group)
        month = month_of(own[0].created_at)
        while closes_at(month) <= now:
            if (month, workspace_uid) not in closed and any(spans_in(own, month)):
                months.add((month, workspace_uid))
            month = month_after(month)
    return sorted(each for each in months - closed if closes_at(each[0]) <= now)


async def _months_in(session: Session, table: type[MeterLine | Statement]) -> set[tuple[date, str]]:
    rows = await session.execute(select(table.month, table.workspace_uid).distinct())
    return {(month, workspace_uid) for month, workspace_uid in rows}


async def _close(
    session: Session, settings: Settings, workspace_uid: str, month: date, now: datetime
) -> None:
    await lock_billing(session, workspace_uid)
    if await statement_of(session, workspace_uid, month):
        return
    file = StatementFile(
        uid=new_uid("stm"),
        issuer=settings.statement_issuer or settings.public_url,
        workspace_uid=workspace_uid,
        workspace=(await session.get_one(Workspace, workspace_uid)).name,
        closed_at=now,
        bill=await live_bill(session, workspace_uid, month),
    )
    content = encode(file)
    session.add(
        Statement(
            uid=file.uid,
            created_at=now,
            workspace_uid=workspace_uid,
            month=month,
            content=content,
            sha256=sha256_of(content),
        )
    )
