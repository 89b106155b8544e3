"""Intervals over requests, which are not independent: errors and slow answers cluster within conversations.

The sample is shrunk to the size at which independent requests would vary as much, and the usual interval is taken.
"""

from .intervals import Estimate, percentile_ranks, wilson
from .sums import Clustered, Timings, floor_of

# A few hits say little about whether hits cluster, so the estimate starts from this many that clustered wholly.
PRIOR_HITS = 1


def effective_size(sample: Clustered) -> float:
    clusters, trials, squares = sample.trials.sums()
    most_inflation, rate = squares / trials, sample.hits / trials
    seen = min(sample.hits, trials - sample.hits)
    if not seen or clusters < 2:
        return trials / most_inflation
    scatter = sample.hit_squares - 2 * rate * sample.products + rate * rate * squares
    inflation = min(
        max(1.0, scatter * clusters / (clusters - 1) / (trials * rate * (1 - rate))), most_inflation
    )
    # No more evidence than there are clusters, however many hits each has.
    seen = min(seen, clusters)
    return trials * (seen + PRIOR_HITS) / (seen * inflation + PRIOR_HITS * most_inflation)


def rate_of(sample: Clustered) -> Estimate:
    return wilson(sample.hits / sample.trials.total, effective_size(sample))


def p95_of(timings: Timings) -> Estimate:
    """Order statistics. The value and the upper bound are their buckets' tops, and the lower bound its floor."""
    count = timings.sizes.total
    value = timings.at_rank(-(-count * 95 // 100))
    # Rounded, since a size of 200 may come out a hair under it.
    size = max(1, int(round(effective_size(timings.above(value)), 6)))
    low, high = percentile_ranks(size, 0.95)
    return Estimate(
        value,
        None if low is None else floor_of(timings.at_rank(max(1, low * count // size))),
        None if high is None else timings.at_rank(-(-high * count // size)),
    )
