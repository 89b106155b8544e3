"""The verdict of a model check, from counts alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction

from ..stats.fisher import SIGNIFICANCE, Proportion, p_lower

FIRST_REPLAYS = 3
MOST_REPLAYS = 5
FEWEST_TO_COMPARE = 2


class Verdict(StrEnum):
    PASS = "pass"
    REGRESSED = "regressed"
    INCONCLUSIVE = "inconclusive"


class TestOutcome(StrEnum):
    REGRESSED = "regressed"
    DROPPED = "dropped"
    NOT_COMPARED = "not_compared"
    HELD = "held"
    IMPROVED = "improved"
    CLEARED = "cleared"
    UNCLEARED = "uncleared"


@dataclass(frozen=True)
class Tally:
    """How one side's replays ended."""

    passed: int = 0
    failed: int = 0
    not_reached: int = 0
    broke: int = 0

    @property
    def reached(self) -> int:
        return self.passed + self.failed

    @property
    def played_out(self) -> int:
        return self.reached + self.not_reached

    @property
    def played(self) -> int:
        return self.played_out + self.broke

    @property
    def proportion(self) -> Proportion:
        return Proportion(self.passed, self.reached)

    @property
    def passing(self) -> Proportion:
        """Here missing the point is not passing, or a patch or a training could improve by steering round it."""
        return Proportion(self.passed, self.played_out)


@dataclass(frozen=True)
class Pair:
    """One test's tallies on both sides."""

    live: Tally
    candidate: Tally

    @property
    def both_reached(self) -> bool:
        return min(self.live.reached, self.candidate.reached) >= FEWEST_TO_COMPARE

    @property
    def compared(self) -> bool:
        return self.both_reached and not (self.live.broke or self.candidate.broke)

    @property
    def p(self) -> Fraction | None:
        """Fisher's one-sided p for the candidate passing less often."""
        return p_lower(self.candidate.proportion, than=self.live.proportion) if self.compared else None

    @property
    def outcome(self) -> TestOutcome:
        if self.p is None:
            return TestOutcome.NOT_COMPARED
        if self.p < SIGNIFICANCE:
            return TestOutcome.REGRESSED
        change = self.candidate.proportion.rate - self.live.proportion.rate
        if change == 0:
            return TestOutcome.HELD
        return TestOutcome.IMPROVED if change > 0 else TestOutcome.DROPPED

    @property
    def needs_more_replays(self) -> bool:
        # Three a side can make no change significant, in either direction, so every change gets five.
        return self.outcome is not TestOutcome.HELD and self.live.played < MOST_REPLAYS


def decide(pairs: Iterable[Pair]) -> Verdict:
    outcomes = {pair.outcome for pair in pairs}
    if TestOutcome.REGRESSED in outcomes:
        return Verdict.REGRESSED
    if outcomes and outcomes <= {TestOutcome.HELD, TestOutcome.IMPROVED}:
        return Verdict.PASS
    return Verdict.INCONCLUSIVE
