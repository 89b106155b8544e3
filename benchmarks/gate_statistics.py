"""A seeded simulation of the gates' intervals and the hard limits, on the product's own statistics."""

import argparse
from collections import Counter
from collections.abc import Callable
from functools import partial
from math import exp, sqrt
from statistics import mean, median

import numpy as np
from scipy import special

from duet_machines.core.stats import betting, clusters, intervals
from duet_machines.core.stats.sums import Clustered, Moments, Timings, bucket_of

SEED = 20261226
LENGTH = 10
CORRELATIONS = (0.0, 0.3)
REQUESTS_A_LOOK, LOOKS_A_DAY = 15, 2880
ERROR_LIMIT, SLOW_SHARE = 0.02, 0.05
TRUE_P95_MS = 800 * exp(0.5 * special.ndtri(0.95))

Random = np.random.Generator


def hits(random: Random, rate: float, correlation: float, conversations: int) -> np.ndarray:
    """A row for each conversation, which has a rate of its own, such that any two of its requests correlate so."""
    weight = 1 / correlation - 1 if correlation else 0
    own = random.beta(rate * weight, (1 - rate) * weight, (conversations, 1)) if correlation else rate
    return random.random((conversations, LENGTH)) < own


def covers(estimate: intervals.Estimate, truth: float) -> bool:
    return (estimate.low is None or estimate.low <= truth) and (
        estimate.high is None or truth <= estimate.high
    )


def error_rate(random: Random, rate: float, correlation: float, lengths: np.ndarray) -> intervals.Estimate:
    sample = Clustered()
    for row, length in zip(hits(random, rate, correlation, len(lengths)), lengths.tolist(), strict=True):
        sample.add(length, int(row[:length].sum()))
    return clusters.rate_of(sample)


def p95(random: Random, correlation: float, lengths: np.ndarray) -> intervals.Estimate:
    """Log-normal times. Within a conversation they correlate twice as much, so that being slow correlates about so."""
    shared, timings = 2 * correlation, Timings()
    for length in lengths.tolist():
        scores = sqrt(shared) * random.normal() + sqrt(1 - shared) * random.normal(size=length)
        timings.add(Counter(map(bucket_of, (800 * np.exp(0.5 * scores)).tolist())))
    return clusters.p95_of(timings)


def costs(random: Random, scale: float, conversations: int) -> tuple[int, int, int]:
    moments = Moments()
    for cost in (scale * 1e9 * random.lognormal(-0.32, 0.8, conversations)).tolist():
        moments.add(round(cost))
    return moments.sums()


def coverages(random: Random, correlation: float, runs: int) -> dict[str, list[float]]:
    """For each interval, its coverage in each setting."""
    found: dict[str, list[float]] = {}
    for conversations in (20, 100, 400):
        for rate in (0.02, 0.05, 0.2):
            seen = Counter[str]()
            for _ in range(runs):
                lengths = random.integers(1, LENGTH + 1, conversations)
                one, other = (error_rate(random, rate, correlation, lengths) for _ in range(2))
                failing = (
                    intervals.wilson(random.binomial(conversations, rate) / conversations, conversations)
                    for _ in range(2)
                )
                seen.update(
                    {
                        "error rate": covers(one, rate),
                        "difference of error rates": covers(intervals.newcombe(one, other), 0),
                        "p95": covers(p95(random, correlation, lengths), TRUE_P95_MS),
                        "difference of conversations' rates": covers(intervals.newcombe(*failing), 0),
                        "difference of costs": covers(
                            intervals.welch(costs(random, 1, conversations), costs(random, 4, conversations)),
                            -3e9,
                        ),
                    }
                )
            for name, covered in seen.items():
                found.setdefault(name, []).append(covered / runs)
    return found


def caught_after(every: np.ndarray, limit: float, at_once: int, lengths: np.ndarray | None = None) -> float:
    """The requests until a look finds a breach.

    Conversations come in groups of `at_once`, whose requests take turns, so that most looks catch some half done.
    To save time, the product is asked only at the looks where a quick upper bound on its wealth is enough.
    """
    lengths = np.full(len(every), LENGTH) if lengths is None else lengths
    so_far = np.concatenate([np.zeros((len(every), 1), int), every.cumsum(axis=1)], axis=1)
    totals, shares = so_far[np.arange(len(every)), lengths], betting.shares_of(np.arange(1, len(every) + 1))
    grown = np.cumsum(betting.log_growth(lengths, totals, limit), axis=1)
    before = np.concatenate([np.zeros((len(grown), 1)), grown[:, :-1]], axis=1)
    ended = np.exp(np.minimum(50, grown + np.logaddexp.accumulate(np.log(shares) - before, axis=1)))

    conversations, turns = np.nonzero(np.arange(LENGTH) < lengths[:, None])
    order = conversations[np.lexsort((conversations, turns, conversations // at_once))]
    starts = np.concatenate([[0], lengths.cumsum()])
    for requests in range(
        REQUESTS_A_LOOK, min(len(order), REQUESTS_A_LOOK * LOOKS_A_DAY) + 1, REQUESTS_A_LOOK
    ):
        done = order[requests - 1] // at_once * at_once
        sizes = np.bincount(order[starts[done] : requests] - done)
        begun = np.arange(done, done + len(sizes))
        found = so_far[begun, sizes]
        best = np.exp(np.maximum(0, betting.log_growth(sizes, found, limit)).sum(axis=1))
        if (
            ((ended[:, done - 1] if done else 0) + shares[begun].sum()) * best
        ).mean() >= betting.WEALTH_NEEDED / 2:
            first = max(0, done + len(sizes) - betting.HORIZON)
            sizes, found = np.append(lengths[first:done], sizes), np.append(totals[first:done], found)
            if betting.wealth(sizes, found, limit, first + 1) >= betting.WEALTH_NEEDED:
                return requests
    return float("inf")


def is_a_false_day(random: Random, correlation: float, at_once: int) -> bool:
    conversations = LOOKS_A_DAY * REQUESTS_A_LOOK // LENGTH
    return any(
        caught_after(hits(random, limit, correlation, conversations), limit, at_once) < float("inf")
        for limit in (ERROR_LIMIT, SLOW_SHARE)
    )


def is_a_false_day_by_length(random: Random, at_once: int) -> bool:
    """Customers leave after an error, and only a conversation's first answer is ever slow."""
    conversations = LOOKS_A_DAY * REQUESTS_A_LOOK // 5
    errors = hits(random, ERROR_LIMIT, 0, conversations)
    until_one = np.where(errors.any(axis=1), errors.argmax(axis=1) + 1, LENGTH)
    slow = hits(random, 5 * SLOW_SHARE, 0, conversations) & (np.arange(LENGTH) == 0)
    five_on_average = random.integers(1, 10, conversations)
    caught = (
        caught_after(errors, ERROR_LIMIT, at_once, until_one),
        caught_after(slow, SLOW_SHARE, at_once, five_on_average),
    )
    return min(caught) < float("inf")


def median_to_catch(random: Random, rate: float, limit: float, correlation: float, runs: int) -> float:
    return median(caught_after(hits(random, rate, correlation, 300), limit, 1) for _ in range(runs))


def print_false_days(is_false: Callable[[int], bool], days: int) -> None:
    for at_once in (1, 20):
        false = sum(is_false(at_once) for _ in range(days))
        print(f"  false rollbacks, {at_once} open at once: {false} of {days} days (target 5%)", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=500, help="for each row of false rollbacks")
    parser.add_argument("--runs", type=int, default=1000, help="for each other setting")
    given, random = parser.parse_args(), np.random.default_rng(SEED)
    for correlation in CORRELATIONS:
        print(f"Correlation {correlation}")
        for name, covered in coverages(random, correlation, given.runs).items():
            print(
                f"  {name}: covers {mean(covered):.1%} on average, {min(covered):.1%} at worst (target 93%)"
            )
        print_false_days(partial(is_a_false_day, random, correlation), given.days)
        errors = median_to_catch(random, 0.1, ERROR_LIMIT, correlation, given.runs)
        slow = median_to_catch(random, 0.25, SLOW_SHARE, correlation, given.runs)
        print(
            f"  10% errors against 2%: a median of {errors:.0f} requests (target {200 if correlation else 100})"
        )
        print(
            f"  a quarter over the p95 limit: a median of {slow:.0f} requests"
            + ("" if correlation else " (target 60)")
        )
    print("Hits that go with a conversation's length")
    print_false_days(partial(is_a_false_day_by_length, random), given.days)


if __name__ == "__main__":
    main()
