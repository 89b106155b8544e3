"""95% intervals for rates, means and percentiles."""

from bisect import bisect_right
from dataclasses import dataclass
from math import hypot, sqrt

from scipy import special

TAIL = 0.025
Z = float(special.ndtri(1 - TAIL))


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None
    high: float | None
    """None where the sample is too small to bound it on that side."""


def wilson(rate: float, trials: float) -> Estimate:
    """`trials` need not be whole: it may be an effective sample size."""
    spread = Z * Z / trials
    centre = (rate + spread / 2) / (1 + spread)
    half = Z * sqrt(rate * (1 - rate) / trials + spread / (4 * trials)) / (1 + spread)
    # At either end the bound is the rate itself, which rounding must not move.
    return Estimate(rate, centre - half if rate > 0 else 0.0, centre + half if rate < 1 else 1.0)


def newcombe(one: Estimate, minus: Estimate) -> Estimate:
    """The difference of two rates, from their Wilson intervals."""
    assert one.low is not None and one.high is not None  # noqa: PT018
    assert minus.low is not None and minus.high is not None  # noqa: PT018
    difference = one.value - minus.value
    return Estimate(
        difference,
        difference - hypot(one.value - one.low, minus.high - minus.value),
        difference + hypot(one.high - one.value, minus.value - minus.low),
    )


def mean(count: int, total: int, squares: int) -> Estimate:
    """Student's, from exact sums."""
    if count < 2:
        return Estimate(total / count, None, None)
    return _around(total / count, _variance_of_mean(count, total, squares), count - 1)


def welch(one: tuple[int, int, int], minus: tuple[int, int, int]) -> Estimate:
    """The difference of two means. Each sample is given as for `mean`."""
    difference = one[1] / one[0] - minus[1] / minus[0]
    if min(one[0], minus[0]) < 2:
        return Estimate(difference, None, None)
    a, b = _variance_of_mean(*one), _variance_of_mean(*minus)
    freedom = (a + b) ** 2 / (a * a / (one[0] - 1) + b * b / (minus[0] - 1)) if a + b else 1
    return _around(difference, a + b, freedom)


def _variance_of_mean(count: int, total: int, squares: int) -> float:
    return (count * squares - total * total) / (count * count * (count - 1))


def _around(value: float, variance: float, freedom: float) -> Estimate:
    half = float(special.stdtrit(freedom, 1 - TAIL)) * sqrt(variance)
    return Estimate(value, value - half, value + half)


def percentile_ranks(count: int, fraction: float) -> tuple[int | None, int | None]:
    """Which of `count` independent values, from 1 for the smallest, have that percentile between them."""

    def first_to_reach(chance: float) -> int:
        """The least k for which at most k values lie below the percentile with more than this chance."""
        return bisect_right(range(count), chance, key=lambda k: float(special.bdtr(k, count, fraction)))

    upper = first_to_reach(1 - TAIL) + 1
    return first_to_reach(TAIL) or None, upper if upper <= count else None


def departs_from(share: float, hits: int, trials: int, chance: float) -> bool:
    """Whether so many hits, or so few, would come about less often than `chance`."""
    too_few = special.bdtr(hits, trials, share)
    too_many = special.bdtrc(hits - 1, trials, share) if hits else 1
    return bool(min(too_few, too_many) < chance / 2)
