"""Evidence about the mean of paired differences, which stays valid however often it is looked at.

A pair scores -1, 0 or 1. A gambler stakes a fixed part of their wealth on each score being above a floor. If the mean
score is at the floor or below, the game is fair at best, and by Ville's inequality their wealth ever reaches N times
its start with a chance of at most 1 in N. No one stake suits every spread, so the wealth is split over several.

Pairs from different tests have different means. That does no harm as long as every test has the same stake and the
same number of pairs whenever the wealth is read: numbers with a mean of at most 1 have a product of at most 1.
"""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from math import exp, log, log1p
from typing import NamedTuple

HALVINGS = 40
MOST_PAIRS = 10**7


class Scores(NamedTuple):
    """How many pairs scored -1, 0 and 1. A forecast has fractions."""

    losses: float = 0
    ties: float = 0
    wins: float = 0

    def plus(self, other: "Scores", times: float = 1) -> "Scores":
        return Scores(
            self.losses + times * other.losses, self.ties + times * other.ties, self.wins + times * other.wins
        )


@dataclass(frozen=True)
class Bet:
    floor: float
    stakes: Mapping[float, float]
    """The part of its wealth that a loss takes, with the share of the starting wealth that plays for it."""
    needed: float

    def is_won(self, scores: Scores) -> bool:
        return self._log_wealth(scores, self.floor) >= log(self.needed)

    def chance(self, scores: Scores) -> float:
        """A p-value: at most how likely so much wealth ever is, if the mean is not above the floor."""
        return exp(-max(0, self._log_wealth(scores, self.floor)))

    def lower_bound(self, scores: Scores) -> float:
        """The highest floor against which the bet would be won."""
        low, high = -1.0, 1.0
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            if self._log_wealth(scores, middle) >= log(self.needed):
                low = middle
            else:
                high = middle
        return low

    def pairs_to_win(self, scores: Scores, *, at_rates_of: Scores) -> int | None:
        """How many more it takes if they fall exactly in these proportions. None if no number would do."""
        seen = sum(at_rates_of)

        def suffice(pairs: int) -> bool:
            return self.is_won(scores.plus(at_rates_of, pairs / seen))

        if self.is_won(scores):
            return 0
        if not seen or not suffice(MOST_PAIRS):
            return None
        return bisect_left(range(MOST_PAIRS), True, key=suffice)

    def _log_wealth(self, scores: Scores, floor: float) -> float:
        each = [
            log(share)
            + scores.losses * log1p(-stake)
            + scores.ties * log1p(-stake * floor / (1 + floor))
            + scores.wins * log1p(stake * (1 - floor) / (1 + floor))
            for stake, share in self.stakes.items()
        ]
        most = max(each)
        return most + log(sum(exp(one - most) for one in each))
