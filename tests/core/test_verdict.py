from fractions import Fraction
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from duet_machines.core.checks import verdict
from duet_machines.core.checks.verdict import Pair, Tally, Verdict, decide
from duet_machines.core.stats.fisher import Proportion, p_lower

Outcome = verdict.TestOutcome
SCORES = [f"{passed}/{reached}" for reached in range(2, 6) for passed in range(reached + 1)]
SIGNIFICANT = {
    "5/5": {"0/5": "1/252", "1/5": "1/42", "0/4": "1/126", "1/4": "1/21", "0/3": "1/56", "0/2": "1/21"},
    "4/5": {"0/5": "1/42", "0/4": "5/126"},
    "4/4": {"0/5": "1/126", "1/5": "5/126", "0/4": "1/70", "0/3": "1/35"},
    "3/4": {"0/5": "1/21"},
    "3/3": {"0/5": "1/56", "0/4": "1/35"},
    "2/2": {"0/5": "1/21"},
}


def tally(score, **others):
    passed, reached = map(int, score.split("/"))
    return Tally(passed, reached - passed, **others)


def pair(live, candidate):
    return Pair(tally(live), tally(candidate))


def scipy_p(live, candidate):
    table = [[side.passed, side.failed] for side in (candidate, live)]
    return fisher_exact(table, alternative="less").pvalue


def test_exactly_the_known_tables_regress():
    regressed = {}
    for live, candidate in product(SCORES, SCORES):
        if decide([pair(live, candidate)]) is Verdict.REGRESSED:
            regressed.setdefault(live, {})[candidate] = str(pair(live, candidate).p)
    assert regressed == SIGNIFICANT


def test_p_agrees_with_scipy_on_every_table_that_a_check_can_make():
    for live, candidate in product(SCORES, SCORES):
        assert float(pair(live, candidate).p) == pytest.approx(
            scipy_p(tally(live), tally(candidate)), rel=1e-12
        )


large_tallies = st.builds(Tally, st.integers(0, 300), st.integers(0, 300))


@settings(deadline=None)
@given(large_tallies, large_tallies)
def test_p_agrees_with_scipy_on_any_table(live, candidate):
    p = p_lower(candidate.proportion, than=live.proportion)
    assert float(p) == pytest.approx(scipy_p(live, candidate), rel=1e-8)


def test_three_against_none_sits_on_the_threshold_and_gets_more_replays():
    first_round = pair("3/3", "0/3")
    assert (first_round.p, first_round.outcome) == (Fraction(1, 20), Outcome.DROPPED)
    assert first_round.needs_more_replays


def test_five_against_two_is_inconclusive():
    assert pair("5/5", "2/5").p == Fraction(1, 12)
    assert decide([pair("5/5", "2/5"), pair("3/3", "3/3")]) is Verdict.INCONCLUSIVE


def test_a_test_that_both_sides_fail_did_not_drop():
    assert decide([pair("0/3", "0/3")]) is Verdict.PASS


def test_less_often_compares_rates_and_not_counts():
    assert decide([pair("5/5", "2/2")]) is Verdict.PASS
    assert decide([pair("2/2", "4/5")]) is Verdict.INCONCLUSIVE


@pytest.mark.parametrize(
    ("live", "candidate", "more"),
    [
        (tally("3/3"), tally("3/3"), False),
        (tally("1/3"), tally("1/3"), False),
        (tally("3/3"), tally("2/3"), True),
        (tally("0/3"), tally("3/3"), True),
        (tally("3/3"), tally("1/1", not_reached=2), True),
        (tally("2/2", broke=1), tally("3/3"), True),
        (tally("5/5"), tally("4/5"), False),
    ],
)
def test_which_tests_go_to_five_a_side(live, candidate, more):
    assert Pair(live, candidate).needs_more_replays is more


def test_one_broken_replay_keeps_a_test_from_being_compared():
    assert decide([Pair(tally("5/5"), tally("0/4", broke=1))]) is Verdict.INCONCLUSIVE


def test_no_tests_is_not_a_pass():
    assert decide([]) is Verdict.INCONCLUSIVE


small = st.integers(0, 5)
pairs = st.builds(Pair, *[st.builds(Tally, small, small, small, st.sampled_from([0, 0, 0, 1]))] * 2)


@given(st.lists(pairs, min_size=1, max_size=3))
def test_a_pass_means_all_compared_and_none_lower(tests):
    sound = all(
        min(t.live.reached, t.candidate.reached) >= 2
        and t.live.broke + t.candidate.broke == 0
        and t.candidate.passed * t.live.reached >= t.live.passed * t.candidate.reached
        for t in tests
    )
    assert (decide(tests) is Verdict.PASS) == sound


def test_an_impossible_proportion_is_a_fault():
    with pytest.raises(ValueError, match="4 successes in 3"):
        Proportion(4, 3)
