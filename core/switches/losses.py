"""A rate before a switch and after it, and what the difference is worth. There is no I/O here."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

from ..agents.tables import Outcome, Polarity
from ..kit.money import rounded
from ..stats.fisher import SIGNIFICANCE, Proportion, p_different
from .periods import Period
from .sums import UNITS_A_DOLLAR

ISSUES = "conversations with an issue"


@dataclass(frozen=True)
class RateChange:
    name: str
    polarity: Polarity
    before: Proportion
    after: Proportion
    why_not_compared: str | None = None

    @cached_property
    def p(self) -> float | None:
        return None if self.why_not_compared else p_different(self.before, self.after)

    @property
    def is_worse(self) -> bool:
        if self.why_not_compared or self.after.rate == self.before.rate:
            return False
        return (self.after.rate < self.before.rate) is (self.polarity is Polarity.GOOD)

    def is_a_loss_at(self, threshold: float) -> bool:
        return self.is_worse and self.p is not None and self.p < threshold


@dataclass(frozen=True)
class OutcomeChange:
    rate: RateChange
    value_before: Fraction | None
    value_after: Fraction | None
    """Dollars a conversation. Unknown if it happened without an amount and has no declared value."""
    conversations: int

    @property
    def loss(self) -> Decimal | None:
        """Over the month. A gain is no loss, and is never added."""
        if self.rate.why_not_compared or self.value_before is None or self.value_after is None:
            return None
        sign = 1 if self.rate.polarity is Polarity.GOOD else -1
        return rounded(max(Fraction(0), sign * (self.value_before - self.value_after) * self.conversations))

    @property
    def is_significant(self) -> bool:
        return self.rate.is_a_loss_at(float(SIGNIFICANCE))

    @property
    def is_subtracted(self) -> bool:
        return self.is_significant and bool(self.loss)


def compare_rates(outcome: Outcome, before: Period, after: Period) -> RateChange:
    """A conversation that does not report an outcome did not have it.

    Where none at all does, the reporting may not have begun, or have stopped, and nothing is concluded. But with an
    outcome that is sent only when it happens, a bad one that appears or a good one that vanishes is what to look for.
    """
    periods = {"before": before, "after": after}
    sums = {when: period.outcome(outcome.name) for when, period in periods.items()}
    reported, happened = (
        sum(getattr(each, name) for each in sums.values()) for name in ("reported", "happened")
    )
    silence_is_no = 0 < happened == reported and (outcome.polarity is Polarity.BAD or sums["before"].reported)
    causes = [
        f"No conversation {when} the switch {'reports it' if period.conversations else 'has had time to end'}."
        for when, period in periods.items()
        if not (period.conversations and (sums[when].reported or silence_is_no))
    ]
    was, now = (Proportion(sums[when].happened, period.conversations) for when, period in periods.items())
    return RateChange(outcome.name, outcome.polarity, was, now, next(iter(causes), None))


def compare_values(outcome: Outcome, before: Period, after: Period, conversations: int) -> OutcomeChange:
    def value(period: Period) -> Fraction | None:
        sums = period.outcome(outcome.name)
        without_amount = sums.happened - sums.with_amount
        if not period.conversations or (without_amount and outcome.value is None):
            return None
        total = Fraction(sums.amount, UNITS_A_DOLLAR) + without_amount * Fraction(outcome.value or 0)
        return total / period.conversations

    return OutcomeChange(compare_rates(outcome, before, after), value(before), value(after), conversations)
