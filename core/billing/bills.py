"""A month's arithmetic. There is no I/O here, and a statement's file holds these shapes.

A line is rounded once, and so is the minimum. Every total is a sum or a difference of those.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from typing import Annotated

import msgspec

from ..kit.clock import MICROSECOND
from ..kit.money import rounded
from ..plans.rates import BilledRates, percent_of

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Span(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The part of the month for which a plan with inference billing was in force."""

    plan_uid: str
    since: Moment
    until: Moment
    percentage: Decimal
    monthly_minimum: Decimal


class Line(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    agent_uid: str
    agent: str
    model: str
    current_model: str
    plan_uid: str
    percentage: Decimal
    price: BilledRates
    late_from: str | None
    answers: Count
    uncached_input_tokens: Count
    cached_input_tokens: Count
    output_tokens: Count
    current_model_cost: Decimal = Decimal(0)
    exact_amount: Decimal = Decimal(0)
    amount: Decimal = Decimal(0)


class Bill(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    month: str
    since: Moment
    until: Moment
    plans: list[Span]
    lines: list[Line]
    metered: Decimal
    minimum: Decimal
    due: Decimal
    current_models_cost: Decimal
    saved: Decimal | None
    """None if nothing was metered."""


def work_out(since: datetime, until: datetime, plans: Sequence[Span], lines: Iterable[Line]) -> Bill:
    """Whatever amounts the lines come with are replaced."""
    lines = [_priced(line) for line in lines]
    metered, would_have = _sum(each.amount for each in lines), _sum(each.current_model_cost for each in lines)
    minimum = rounded(
        sum((Fraction(e.monthly_minimum) * share_of(e, since, until) for e in plans), Fraction(0))
    )
    due = max(metered, minimum)
    saved = rounded(Fraction(would_have) - Fraction(due)) if lines else None
    return Bill(f"{since:%Y-%m}", since, until, list(plans), lines, metered, minimum, due, would_have, saved)


def share_of(span: Span, since: datetime, until: datetime) -> Fraction:
    return Fraction((span.until - span.since) // MICROSECOND, (until - since) // MICROSECOND)


def _priced(line: Line) -> Line:
    cost = line.price.cost(line.uncached_input_tokens, line.cached_input_tokens, line.output_tokens)
    exact = percent_of(cost, line.percentage)
    return msgspec.structs.replace(
        line, current_model_cost=rounded(Fraction(cost)), exact_amount=exact, amount=rounded(Fraction(exact))
    )


def _sum(amounts: Iterable[Decimal]) -> Decimal:
    return rounded(sum(map(Fraction, amounts), Fraction(0)))
