"""What a decisive check has beyond an ordinary one."""

from decimal import Decimal
from typing import Self

import strawberry

from ..core.checks import budgets, reasons
from ..core.checks.decisive import Ending, Evidence

strawberry.enum(Ending, name="DecisiveEnding")


@strawberry.input(description="Giving it, even empty, makes a check decisive.")
class DecisiveInput:
    margin_points: float | None = strawberry.field(
        default=None,
        description=f"The fall in pass rate that a pass rules out: {budgets.MIN_MARGIN} to {budgets.MAX_MARGIN}, "
        f"and by default {budgets.DEFAULT_MARGIN}.",
    )
    budget: int | None = strawberry.field(
        default=None,
        description=f"The most replays, of both sides together. By default {budgets.DEFAULT_BUDGET:,}, "
        f"or {budgets.DEFAULT_BUDGET_A_TEST} a test if that is more.",
    )


def terms_of(given: DecisiveInput | None) -> budgets.Terms | None:
    if given is None:
        return None
    margin = budgets.DEFAULT_MARGIN if given.margin_points is None else given.margin_points
    return budgets.Terms(margin, given.budget)


@strawberry.type(
    description="The candidate's pass rate minus live's, in points. It holds however often it is read."
)
class PassRateInterval:
    low: float = strawberry.field(description="A 95% bound, with broken pairs as losses.")
    difference: float
    high: float = strawberry.field(
        description="A 97.5% bound, with broken replays in the candidate's favour."
    )


@strawberry.type(description="Where a decisive check stands after its complete rounds.")
class Decisive:
    margin_points: float
    budget: int
    rounds: int
    interval: PassRateInterval | None = strawberry.field(
        description="Null until the first round is complete."
    )
    summary: str = strawberry.field(description="The interval and the margin, in plain words.")
    not_ruled_out: str = strawberry.field(description="What a pass leaves open, in plain words.")
    ending: Ending | None
    evidence: strawberry.Private[Evidence]

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        interval = evidence.interval
        return cls(
            margin_points=evidence.margin,
            budget=evidence.budget,
            rounds=evidence.rounds,
            interval=PassRateInterval(**vars(interval)) if interval else None,
            summary=reasons.describe_interval(evidence),
            not_ruled_out=reasons.describe_limits(evidence),
            ending=evidence.ending,
            evidence=evidence,
        )

    @strawberry.field(
        description="An estimate, for a pass at the rates seen. Null if those would not bring one."
    )
    def replays_still_needed(self) -> int | None:
        return budgets.replays_still_needed(self.evidence)


@strawberry.type
class DecisiveOffer:
    margin: float = strawberry.field(name="marginPoints")
    budget: int
    likely_replays: int = strawberry.field(
        description="For a pass, if the candidate is as good as live and the tests are as flaky as they were."
    )
    likely_cost: Decimal | None = strawberry.field(
        description="Of the agent's own calls in those, at the cost that the check measured. Null is unknown."
    )
