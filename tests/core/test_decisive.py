"""The rule of a decisive check, on made-up results. `benchmarks/verdicts` measures its error rates."""

from collections import defaultdict
from math import exp

import msgspec
import pytest

from duet_machines.core.checks.budgets import Terms, default_budget, likely_replays, replays_still_needed
from duet_machines.core.checks.decisive import LOSS, TIE, WIN, WORSE_OVERALL, Ending, Evidence, within_margin
from duet_machines.core.checks.verdict import Pair, Tally
from duet_machines.core.stats.paired import Scores

PASSED, FAILED, MISSED, BROKE = Tally(passed=1), Tally(failed=1), Tally(not_reached=1), Tally(broke=1)


def play(pair_of, tests=20, margin=5, budget=4000):
    """`pair_of` is given a test's number and the repeat."""
    evidence = Evidence.opening(map(str, range(tests)), margin, budget)
    while not evidence.ending:
        coming = evidence.next_round()
        assert coming.replays >= 40
        evidence.add_round(
            [(uid, Pair(*pair_of(int(uid), n))) for n in coming.repeats for uid in coming.test_uids]
        )
        evidence = msgspec.json.decode(msgspec.json.encode(evidence), type=Evidence)
    assert evidence.replays <= budget
    return evidence


def chance_of_ever_winning(bet, rates, pairs):
    """Exact, and looking after every pair, which is more often than a check does."""
    alive, won = {Scores(): 1.0}, 0
    for _ in range(pairs):
        following = defaultdict(float)
        for scores, chance in alive.items():
            for score, rate in zip((LOSS, TIE, WIN), rates, strict=True):
                if chance * rate > exp(-25):
                    following[scores.plus(score)] += chance * rate
        alive = {scores: chance for scores, chance in following.items() if not bet.is_won(scores)}
        won += sum(following.values()) - sum(alive.values())
    return won


@pytest.mark.parametrize(
    ("bet", "rates", "most"),
    [
        (within_margin(5), (0.05, 0.95, 0), 0.05),
        (within_margin(20), (0.25, 0.7, 0.05), 0.05),
        (WORSE_OVERALL, (0.5, 0, 0.5), 0.025),
    ],
)
def test_a_bet_at_its_floor_is_seldom_won_however_often_it_is_looked_at(bet, rates, most):
    assert most / 5 < chance_of_ever_winning(bet, rates, 120) <= most


@pytest.mark.parametrize("tests", [1, 3, 20, 21, 100, 700])
@pytest.mark.parametrize("margin", [1, 5, 20])
def test_the_smallest_budget_allowed_is_what_a_faultless_candidate_takes(tests, margin):
    fewest = likely_replays(tests, margin, 0)
    assert fewest <= default_budget(tests)
    evidence = play(lambda *_: (PASSED, PASSED), tests, margin, Terms(margin, fewest).budget_for(tests))
    assert (evidence.ending, evidence.replays) == (Ending.WITHIN_MARGIN, fewest)


def test_gains_on_other_tests_do_not_buy_a_collapse():
    evidence = play(lambda test, _: (PASSED, FAILED) if test == 0 else (FAILED, PASSED))
    assert evidence.ending is Ending.WORSE_ON_A_TEST
    assert evidence.p_of("0") <= 0.05 < evidence.p_of("1")
    assert evidence.tests["1"].pairs < evidence.tests["0"].pairs


@pytest.mark.parametrize(
    ("pair", "ending"),
    [
        ((MISSED, MISSED), Ending.POINT_NOT_REACHED),
        ((MISSED, PASSED), Ending.POINT_NOT_REACHED),
        ((PASSED, MISSED), Ending.WORSE_OVERALL),
        ((PASSED, BROKE), Ending.REPLAYS_BROKE),
        ((BROKE, FAILED), Ending.REPLAYS_BROKE),
        ((BROKE, PASSED), Ending.REPLAYS_BROKE),
    ],
)
def test_what_did_not_reach_its_point_never_passes(pair, ending):
    assert play(lambda *_: pair).ending is ending
    assert play(lambda test, _: pair if test == 0 else (PASSED, PASSED)).ending.verdict != "pass"


def test_a_candidate_that_only_fails_as_live_does_has_not_passed():
    assert play(lambda *_: (FAILED, FAILED)).ending is Ending.NOTHING_PASSED
    assert play(lambda *_: (FAILED, PASSED)).ending is Ending.WITHIN_MARGIN


def test_the_estimate_of_what_is_still_needed_is_near_what_it_then_takes():
    def flaky(test, repeat):
        return {0: (PASSED, FAILED), 1: (FAILED, PASSED)}.get((test + repeat) % 10, (PASSED, PASSED))

    short, whole = play(flaky, budget=400), play(flaky)
    assert (short.ending, whole.ending) == (Ending.BUDGET_SPENT, Ending.WITHIN_MARGIN)
    assert short.interval.low < -5 < whole.interval.low
    assert short.replays + replays_still_needed(short) == whole.replays
