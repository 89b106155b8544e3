"""A month's bill as it stands: live until it closes, and its statement's from then on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import msgspec
from sqlalchemy import select

from ..kit.clock import month_after, month_of, start_of
from ..kit.database import Session
from ..plans.tables import Plan
from ..rollouts.tariffs import Tariff
from ..workspaces.callers import Caller
from ..workspaces.workspaces import get_workspace
from .bills import Bill, Line, Span, work_out
from .files import decode
from .tables import MeterLine, Statement

CLOSES_AFTER = timedelta(hours=1)


@dataclass(frozen=True)
class BillingMonth:
    month: date
    bill: Bill | None
    why_no_bill: str | None
    statement: Statement | None


def closes_at(month: date) -> datetime:
    return start_of(month_after(month)) + CLOSES_AFTER


async def billing_month(
    session: Session, caller: Caller, workspace_uid: str | None, month: date, now: datetime
) -> BillingMonth:
    uid = (await get_workspace(session, caller, workspace_uid)).uid
    if statement := await statement_of(session, uid, month):
        return BillingMonth(month, decode(statement.content).bill, None, statement)
    bill = await live_bill(session, uid, month)
    if bill.lines or (bill.plans and month <= month_of(now)):
        return BillingMonth(month, bill, None, None)
    why = (
        "has not begun"
        if month > month_of(now)
        else "has no bill: no plan with inference billing was in force"
    )
    return BillingMonth(month, None, f"{month:%Y-%m} {why}.", None)


async def statement_of(session: Session, workspace_uid: str, month: date) -> Statement | None:
    return await session.scalar(select(Statement).filter_by(workspace_uid=workspace_uid, month=month))


async def live_bill(session: Session, workspace_uid: str, month: date) -> Bill:
    """The plan in force is taken to stay until the month's end."""
    plans = await session.scalars(select(Plan).filter_by(workspace_uid=workspace_uid).order_by(Plan.seq))
    spans = list(spans_in(plans.all(), month))
    rows = await session.scalars(
        select(MeterLine).filter_by(workspace_uid=workspace_uid, month=month).order_by(MeterLine.id)
    )
    lines = sorted(
        map(_line, rows), key=lambda line: (line.late_from or "", line.agent.casefold(), line.agent_uid)
    )
    return work_out(start_of(month), start_of(month_after(month)), spans, lines)


def spans_in(plans: Sequence[Plan], month: date) -> Iterator[Span]:
    """Of one workspace's plans, oldest first."""
    start, end = start_of(month), start_of(month_after(month))
    for plan, replaced_at in zip(plans, [*(each.created_at for each in plans[1:]), end], strict=False):
        since, until = max(start, plan.created_at), min(end, replaced_at)
        if plan.percentage is not None and since < until:
            yield Span(plan.uid, since, until, plan.percentage, plan.monthly_minimum)


def _line(row: MeterLine) -> Line:
    tariff = msgspec.convert(row.tariff, Tariff)
    return Line(
        row.agent_uid,
        tariff.agent,
        tariff.model,
        tariff.current_model,
        tariff.plan_uid,
        tariff.percentage,
        tariff.price,
        f"{row.late_from:%Y-%m}" if row.late_from else None,
        row.answers,
        row.uncached_input_tokens,
        row.cached_input_tokens,
        row.output_tokens,
    )
