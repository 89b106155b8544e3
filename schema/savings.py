"""Savings by month, down to the counts and prices behind each figure."""

from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from typing import Self

import strawberry

from ..core.kit.money import rounded
from ..core.switches import costs, losses, savings
from ..core.switches.spreadsheet import DECIMALS_A_CONVERSATION, savings_csv
from ..core.switches.sums import UNITS_A_DOLLAR, Bucket
from .context import Info
from .limits import PREVIEW
from .scalars import Count
from .switches import RateChange, Switch

strawberry.enum(Bucket, name="TokenBucket")


def _exact(units: int) -> Decimal:
    return Decimal(f"{rounded(Fraction(units, UNITS_A_DOLLAR), 18):f}".rstrip("0").rstrip("."))


def _each(dollars: Fraction | None) -> Decimal | None:
    return None if dollars is None else _exact(int(rounded(dollars, DECIMALS_A_CONVERSATION).scaleb(18)))


@strawberry.type(description="Tokens that paid one rate.")
class TokenCharge:
    model: str
    bucket: Bucket
    tokens: Count
    rate: Decimal = strawberry.field(description="Dollars a million.")
    cost: Decimal


@strawberry.type(
    description="The conversations that began in a period. Its `total` is its `charges` and `reportedCost`."
)
class PeriodCost:
    since: datetime
    until: datetime
    conversations: int
    priced: int
    reporting: int = strawberry.field(description="The priced ones that go by the cost that they report.")
    reported_cost: Decimal
    charges: list[TokenCharge]
    total: Decimal | None
    per_conversation: Decimal | None = strawberry.field(description="Of the priced ones, to 12 decimals.")

    @classmethod
    def of(cls, cost: costs.Cost) -> Self:
        return cls(
            since=cost.period.since,
            until=cost.period.until,
            conversations=cost.period.conversations,
            priced=cost.priced.count,
            reporting=cost.reported.count,
            reported_cost=_exact(cost.reported.total),
            charges=[
                TokenCharge(
                    model=model,
                    bucket=bucket,
                    tokens=Count(tokens),
                    rate=_exact(rate * 10**6),
                    cost=_exact(rate * tokens),
                )
                for (model, bucket, rate), tokens in sorted(cost.tokens.items())
            ],
            total=_exact(cost.priced.total) if cost.priced.count else None,
            per_conversation=_each(cost.per_conversation),
        )


@strawberry.type
class OutcomeLoss:
    rate: RateChange
    value_before: Decimal | None = strawberry.field(description="Dollars a conversation, to 12 decimals.")
    value_after: Decimal | None
    loss: Decimal | None = strawberry.field(description="Null if it was not compared, or has no value.")
    is_subtracted: bool

    @classmethod
    def of(cls, change: losses.OutcomeChange) -> Self:
        return cls(
            rate=RateChange.of(change.rate, change.is_significant),
            value_before=_each(change.value_before),
            value_after=_each(change.value_after),
            loss=change.loss,
            is_subtracted=change.is_subtracted,
        )


@strawberry.type(description="One switch in one UTC month, rounded to the cent.")
class SavingsLine:
    switch: Switch
    gross: Decimal | None
    gross_low: Decimal | None = strawberry.field(description="With `grossHigh`, Welch's 95% interval.")
    gross_high: Decimal | None
    losses: Decimal = strawberry.field(description="Those that are subtracted.")
    net: Decimal | None
    why_not_measured: str | None
    notes: list[str]
    baseline: PeriodCost
    actual: PeriodCost
    outcomes: list[OutcomeLoss]

    @classmethod
    def of(cls, line: savings.Line) -> Self:
        low, high = line.interval or (None, None)
        return cls(
            **{name: getattr(line, name) for name in ("gross", "losses", "net", "why_not_measured", "notes")},
            switch=Switch.of(line.switch),
            gross_low=low,
            gross_high=high,
            baseline=PeriodCost.of(line.baseline),
            actual=PeriodCost.of(line.actual),
            outcomes=list(map(OutcomeLoss.of, line.outcomes)),
        )


@strawberry.type(description="The sum of its measured lines, or null if none is.")
class SavingsMonth:
    month: str = strawberry.field(description="As 2026-11.")
    gross: Decimal | None
    net: Decimal | None
    lines: list[SavingsLine]


@strawberry.type
class Savings:
    gross: Decimal | None
    net: Decimal | None
    months: list[SavingsMonth] = strawberry.field(description="Oldest first.")
    provisional_switches: list[Switch] = strawberry.field(description="They are not counted.")
    is_catching_up: bool = strawberry.field(
        description="Some stored conversations are not in the figures yet."
    )
    total: strawberry.Private[savings.Total]

    @strawberry.field
    def csv(self) -> str:
        return savings_csv(line for month in self.total.months for line in month.lines)


@strawberry.type
class Query:
    @strawberry.field(description="Of one agent, or of the whole workspace.", metadata=PREVIEW)
    async def savings(self, info: Info, agent: str | None = None) -> Savings:
        found = await savings.savings_of(info.context.runtime, info.context.caller, agent)
        months = [
            SavingsMonth(
                month=f"{each.lines[0].month:%Y-%m}",
                gross=each.gross,
                net=each.net,
                lines=list(map(SavingsLine.of, each.lines)),
            )
            for each in found.total.months
        ]
        return Savings(
            gross=found.total.gross,
            net=found.total.net,
            months=months,
            provisional_switches=list(map(Switch.of, found.provisional)),
            is_catching_up=found.is_catching_up,
            total=found.total,
        )
