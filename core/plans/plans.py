"""Which plan a workspace is on. A change is a new plan, and the old ones stay to say what applied when."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

import msgspec
from sqlalchemy import select, update

from ..chat.pricing import Price
from ..kit.database import Session, lock, new_uid
from ..kit.paging import Page, Window, page
from ..kit.refusals import invalid, suggestion
from ..kit.text import checked_name
from ..workspaces import audit
from ..workspaces.callers import Caller
from ..workspaces.workspaces import get_workspace
from .tables import Allowance, Plan, PlanRequest

Limits = Mapping[Allowance, int | None]
"""Conversations a month. None is unlimited."""

STARTER: Limits = {Allowance.SIMULATED: 100, Allowance.JUDGED: 200}
UNLIMITED: Limits = dict.fromkeys(Allowance)
MAX_LIMIT = 10**9
MAX_MINIMUM = Decimal(10**9)
MAX_INVOICE_PRICES = 100
# Invoices often give the price of one token, which would bill a millionth of what was meant.
LEAST_INVOICE_PRICE = Decimal("0.001")


class InvoicePrice(msgspec.Struct, frozen=True):
    input: Decimal
    cached_input: Decimal | None
    output: Decimal
    entered_at: datetime


@dataclass(frozen=True)
class BillingChanges:
    """What is None stays as it is."""

    percentage: Decimal | None = None
    monthly_minimum: Decimal | None = None
    ends: bool = False
    invoice_prices: Mapping[str, Price | None] = field(default_factory=dict)
    """By model. None takes its price off the plan."""


NO_CHANGES = BillingChanges()


def invoice_prices_of(plan: Plan | None) -> dict[str, InvoicePrice]:
    return msgspec.convert(plan.invoice_prices if plan else {}, dict[str, InvoicePrice])


async def limits_at(session: Session, workspace_uids: Sequence[str], moment: datetime) -> dict[str, Limits]:
    plans = await session.scalars(
        select(Plan)
        .where(Plan.workspace_uid.in_(workspace_uids), Plan.created_at <= moment)
        .order_by(Plan.created_at, Plan.seq)
    )
    return dict.fromkeys(workspace_uids, STARTER) | {plan.workspace_uid: plan.limits for plan in plans}


async def plan_in_force(session: Session, workspace_uid: str) -> Plan | None:
    """None is the starter plan."""
    own = select(Plan).where(Plan.workspace_uid == workspace_uid)
    return await session.scalar(own.order_by(Plan.seq.desc()).limit(1))


async def get_plan(session: Session, caller: Caller, workspace_uid: str | None) -> Plan | None:
    return await plan_in_force(session, (await get_workspace(session, caller, workspace_uid)).uid)


async def plans(session: Session, caller: Caller, workspace_uid: str | None, window: Window) -> Page[Plan]:
    own = Plan.workspace_uid == (await get_workspace(session, caller, workspace_uid)).uid
    return await page(session, Plan, own, window=window, newest_first=True)


async def set_plan(
    session: Session,
    caller: Caller,
    workspace_uid: str | None,
    limits: Limits,
    now: datetime,
    billing: BillingChanges = NO_CHANGES,
) -> Plan:
    """Put a plan in force that differs from the present one by what is given, and so answer a waiting request.

    Its allowances cover the whole of this month, and its billing starts now.
    """
    caller.require_operator("change plans")
    if not limits and billing == NO_CHANGES:
        raise invalid("No allowance or term was given.", "See `duetmachines plans set --help`.")
    check_limits(limits)
    uid = (await get_workspace(session, caller, workspace_uid)).uid
    await lock_allowances(session, uid)
    old = await plan_in_force(session, uid)
    # `now` was read before the lock, so whoever held it may have set a plan that is dated later.
    now = max(now, old.created_at) if old else now
    limits = {**(old.limits if old else STARTER), **limits}
    percentage, minimum = _terms(old, billing)
    plan = Plan(
        uid=new_uid("pln"),
        created_at=now,
        workspace_uid=uid,
        simulated_limit=limits[Allowance.SIMULATED],
        judged_limit=limits[Allowance.JUDGED],
        percentage=percentage,
        monthly_minimum=minimum,
        invoice_prices=msgspec.to_builtins(_invoice_prices(old, billing.invoice_prices, now)),
    )
    session.add(plan)
    await session.flush()
    await session.execute(
        update(PlanRequest)
        .where(PlanRequest.workspace_uid == uid, PlanRequest.ended_at.is_(None))
        .values(ended_at=now, plan_uid=plan.uid)
    )
    terms = {"percentage": percentage, "monthly_minimum": minimum, "invoice_prices": plan.invoice_prices}
    details = msgspec.to_builtins({**limits, **(terms if billing != NO_CHANGES else {})}, str_keys=True)
    audit.record(session, caller, "plan.set", plan.uid, details, now, workspace_uid=uid)
    return plan


def check_limits(limits: Limits) -> None:
    for limit in limits.values():
        if limit is not None and not 0 <= limit <= MAX_LIMIT:
            raise invalid(f"An allowance cannot be {limit}.", f"Give 0 to {MAX_LIMIT:,}, or unlimited.")


def _terms(old: Plan | None, changes: BillingChanges) -> tuple[Decimal | None, Decimal]:
    percentage, minimum = changes.percentage, changes.monthly_minimum
    if changes.ends:
        if percentage is not None or minimum:
            raise invalid(
                "A plan without inference billing has no percentage and no minimum.", "Leave them out."
            )
        return None, Decimal(0)
    if percentage is not None and not (0 <= percentage <= 100 and percentage == round(percentage, 4)):
        raise invalid(f"{percentage} is not a percentage to bill.", "Give 0 to 100, with at most 4 decimals.")
    if minimum is not None and not (0 <= minimum <= MAX_MINIMUM and minimum == round(minimum, 2)):
        raise invalid(
            f"{minimum} is not a monthly minimum.", f"Give 0 to {MAX_MINIMUM:,} dollars, in whole cents."
        )
    if old:
        percentage = old.percentage if percentage is None else percentage
        minimum = old.monthly_minimum if minimum is None else minimum
    if minimum and percentage is None:
        raise invalid("Only a plan with inference billing has a monthly minimum.", "Give --percentage too.")
    return percentage, minimum or Decimal(0)


def _invoice_prices(
    old: Plan | None, changes: Mapping[str, Price | None], now: datetime
) -> dict[str, InvoicePrice]:
    prices = invoice_prices_of(old)
    for written, price in changes.items():
        model = checked_name(written, "a model")
        if price is not None:
            (rates,) = price.tiers
            if max(rates.input, rates.output) < LEAST_INVOICE_PRICE:
                raise invalid(
                    f"The invoice price for {model} is below ${LEAST_INVOICE_PRICE}.",
                    "Give it in dollars per million tokens.",
                )
            prices[model] = InvoicePrice(rates.input, rates.cached_input, rates.output, now)
        elif prices.pop(model, None) is None:
            raise invalid(
                f"The plan has no invoice price for {model}.{suggestion(model, prices)}",
                "See `duetmachines plans show`.",
            )
    if len(prices) > MAX_INVOICE_PRICES:
        raise invalid(
            f"A plan holds at most {MAX_INVOICE_PRICES} invoice prices.", "Take unused ones off it."
        )
    return prices


async def lock_allowances(session: Session, workspace_uid: str) -> None:
    await lock(session, f"allowances:{workspace_uid}")
