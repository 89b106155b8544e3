from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from duet_machines.core.stats import betting, clusters, intervals
from duet_machines.core.stats.sums import Clustered, Moments, Timings, bucket_of, floor_of


def rate(*conversations):
    sample = Clustered()
    for requests, errors in conversations:
        sample.add(requests, errors)
    return clusters.rate_of(sample)


def singles(errors, of):
    return rate(*[(1, 1)] * errors, *[(1, 0)] * (of - errors))


def bounds(estimate):
    return round(estimate.low, 5), round(estimate.high, 5)


def timings(*conversations):
    made = Timings()
    for times in conversations:
        made.add(Counter(map(bucket_of, times)))
    return made


def test_wilson_and_newcombe_give_the_worked_numbers():
    assert bounds(singles(3, 100)) == (0.01025, 0.08452)
    assert bounds(intervals.newcombe(singles(20, 200), singles(8, 200))) == (0.00958, 0.11315)
    assert bounds(intervals.newcombe(singles(14, 200), singles(8, 200))) == (-0.01625, 0.07822)


def test_p95_of_200_lies_between_the_184th_and_the_197th_and_has_no_upper_bound_under_72():
    assert intervals.percentile_ranks(200, 0.95) == (184, 197)
    assert [intervals.percentile_ranks(size, 0.95)[1] for size in (71, 72)] == [None, 72]
    assert clusters.p95_of(timings(*([n - 0.5] for n in range(1, 201)))) == intervals.Estimate(190, 183, 197)


def test_welch_and_the_paired_interval_agree_with_scipy():
    one, other = np.random.default_rng(1).integers(0, 10**12, (2, 30)).tolist()

    def sums(values):
        moments = Moments()
        for value in values:
            moments.add(value)
        return moments.sums()

    for ours, theirs in (
        (intervals.welch(sums(one), sums(other[:9])), stats.ttest_ind(one, other[:9], equal_var=False)),
        (intervals.mean(*sums(a - b for a, b in zip(one, other, strict=True))), stats.ttest_rel(one, other)),
    ):
        assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval()))


def test_errors_that_come_together_count_as_one_conversations_worth():
    together, apart = rate(*[(10, 10)] * 3, *[(10, 0)] * 97), rate(*[(10, 1)] * 30, *[(10, 0)] * 70)
    assert bounds(together) == bounds(singles(3, 100))
    assert apart.high - apart.low < (together.high - together.low) / 2


def test_slow_answers_that_come_together_widen_the_interval():
    together = clusters.p95_of(timings(*(range(n, n + 10) for n in range(1, 2000, 10))))
    apart = clusters.p95_of(timings(*(range(n, 2001, 200) for n in range(1, 201))))
    assert together.value == apart.value
    assert together.low < apart.low < apart.high < together.high


@given(st.floats(0.001, 4e6))
def test_a_time_is_in_its_bucket_which_is_under_one_percent_wide(time):
    bucket = bucket_of(time)
    assert floor_of(bucket) < time <= bucket <= floor_of(bucket) + max(1, 0.008 * time)


@given(
    st.lists(st.lists(st.integers(1, 9), min_size=1, max_size=6), min_size=1, max_size=6), st.integers(0, 9)
)
def test_a_histogram_knows_how_those_above_any_time_cluster_and_forgets_what_is_taken_out(
    conversations, time
):
    made, direct = timings(*conversations, [3, 4, 4]), Clustered()
    made.add({3: 1, 4: 2}, -1)
    for times in conversations:
        direct.add(len(times), sum(each > time for each in times))
    assert (made, made.above(time)) == (timings(*conversations), direct)


def is_breach(*conversations, first=1):
    return betting.wealth(*zip(*conversations, strict=True), 0.02, first) >= betting.WEALTH_NEEDED


def test_one_bad_conversation_is_no_breach_however_long_and_a_few_are():
    assert not is_breach((500, 500))
    assert is_breach(*[(5, 5)] * 3)
    assert not is_breach(*[(10, 0)] * 50, (10, 1))


def test_a_model_that_fails_after_a_million_good_conversations_is_caught_within_ten():
    assert is_breach(*[(5, 0)] * 9000, *[(5, 5)] * 10, first=10**6)


def test_the_limit_is_on_requests_whether_short_or_long_conversations_fail():
    assert not is_breach(*[(1, 1), *[(20, 0)] * 4] * 200)
    assert is_breach(*[(100, 6), *[(1, 0)] * 49] * 40)
    # Customers who leave after an error: a tenth of conversations fail at once, and 1.1% of requests.
    assert not is_breach(*[(1, 1), *[(10, 0)] * 9] * 400)


def test_no_bet_is_in_the_gamblers_favour_at_the_limit_and_the_shares_add_up_to_at_most_one():
    hits = np.arange(11.0)
    for chances in (stats.binom.pmf(hits, 10, 0.02), np.array([0.98, *[0] * 9, 0.02])):
        assert np.exp(betting.log_growth(np.full(11, 10.0), hits, 0.02)) @ chances == pytest.approx(1)
    assert 0.98 < betting.shares_of(np.arange(1, 10**6)).sum() <= 1
