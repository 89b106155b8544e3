"""Fisher's exact test, in fractions.

Small tables land exactly on the threshold: 3/3 against 0/3 is 1/20, which floating point may put on either
side of 0.05.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import comb

import numpy as np

SIGNIFICANCE = Fraction(1, 20)


@dataclass(frozen=True)
class Proportion:
    successes: int
    trials: int

    def __post_init__(self) -> None:
        if not 0 <= self.successes <= self.trials:
            raise ValueError(f"{self.successes} successes in {self.trials} trials")

    @property
    def rate(self) -> Fraction:
        return Fraction(self.successes, self.trials)


def p_lower(sample: Proportion, *, than: Proportion) -> Fraction:
    """The one-sided p: the chance that `sample` gets so few of the successes if both have one rate."""
    successes = sample.successes + than.successes
    as_few = sum(
        comb(sample.trials, own) * comb(than.trials, successes - own) for own in range(sample.successes + 1)
    )
    return Fraction(as_few, comb(sample.trials + than.trials, successes))


def p_lower_overall(samples: Sequence[Proportion], *, than: Sequence[Proportion]) -> float:
    """`p_lower` for the sum over several tables, each of which may have a rate of its own."""
    chances = np.ones(1)
    for one, other in zip(samples, than, strict=True):
        successes = one.successes + other.successes
        ways = [
            comb(one.trials, own) * comb(other.trials, successes - own)
            for own in range(min(one.trials, successes) + 1)
        ]
        chances = np.convolve(chances, np.array(ways) / sum(ways))
    return min(1.0, float(chances[: sum(each.successes for each in samples) + 1].sum()))


def p_different(one: Proportion, other: Proportion) -> float:
    """The two-sided p, for samples too large for fractions."""
    # It takes a second and 40 MB to import, and most processes never need it.
    from scipy.stats import fisher_exact

    table = np.array([[each.successes, each.trials - each.successes] for each in (one, other)])
    return float(fisher_exact(table).pvalue)
