"""What a decisive check may spend, and forecasts of what it will."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from ..kit.refusals import invalid
from ..kit.text import count
from ..stats.paired import Scores
from .decisive import NOT_COLLAPSED, PAIRS_A_ROUND, TIE, Ending, Evidence, within_margin
from .verdict import FEWEST_TO_COMPARE, Pair

DEFAULT_MARGIN = 5
MIN_MARGIN, MAX_MARGIN = 1, 20
DEFAULT_BUDGET = 4_000
DEFAULT_BUDGET_A_TEST = 8
MAX_BUDGET = 100_000
# Half of checks take longer than a forecast says, and a few take several times as long.
HEADROOM = 3


@dataclass(frozen=True)
class Terms:
    margin: float = DEFAULT_MARGIN
    """In points."""
    budget: int | None = None
    """In replays, of both sides together."""

    def budget_for(self, tests: int) -> int:
        """Refuses terms that make no sense, or on which even a faultless candidate could not pass."""
        require_margin(self.margin)
        if self.budget is None:
            return default_budget(tests)
        if self.budget > MAX_BUDGET:
            raise invalid(f"A budget has at most {MAX_BUDGET:,} replays.", "Lower it.")
        if self.budget < (fewest := likely_replays(tests, self.margin, 0)):
            raise invalid(
                f"A budget of {count(self.budget, 'replay')} could never give a pass. On {count(tests, 'test')} and "
                f"a {self.margin:g}-point margin, a candidate that matches live in every replay takes {fewest:,}.",
                "Raise the budget or the margin. Flaky tests take several times as many.",
            )
        return self.budget


def require_margin(points: float) -> None:
    if not MIN_MARGIN <= points <= MAX_MARGIN:
        raise invalid(
            f"The margin cannot be {points:g} points.",
            f"Give {MIN_MARGIN} to {MAX_MARGIN} points of pass rate. From 95% to 90% is 5, not 0.05.",
        )


def default_budget(tests: int) -> int:
    return max(DEFAULT_BUDGET, DEFAULT_BUDGET_A_TEST * tests)


def disagreement(pairs: Sequence[Pair]) -> float:
    """How often two replays of one test on the same side end differently, averaged over tests and sides."""
    sides = [(side.passed, side.played_out) for pair in pairs for side in (pair.live, pair.candidate)]
    shares = [2 * passed * (of - passed) / (of * (of - 1)) for passed, of in sides if of > 1]
    return min(0.5, sum(shares) / len(shares)) if shares else 0


def likely_replays(tests: int, margin: float, disagreeing: float) -> int:
    """What a pass takes if the candidate is as good as live. It is exact if no pair disagrees."""
    rates = Scores(disagreeing / 2, 1 - disagreeing, disagreeing / 2)
    pairs = within_margin(margin).pairs_to_win(Scores(), at_rates_of=rates)
    assert pairs is not None
    return _in_whole_rounds(max(pairs, FEWEST_TO_COMPARE * tests), tests)


def replays_still_needed(evidence: Evidence) -> int | None:
    """For a pass, if later pairs fall as the earlier ones did. None if they would not bring one."""
    if evidence.ending not in (None, Ending.BUDGET_SPENT) or not evidence.rounds:
        return None
    scores = evidence.overall.for_passing
    overall = within_margin(evidence.margin).pairs_to_win(scores, at_rates_of=scores)
    # A test has too few pairs to be taken at its word, so each is credited with some ties.
    each = [
        NOT_COLLAPSED.pairs_to_win(test.for_passing, at_rates_of=test.for_passing.plus(TIE, 2))
        for test in evidence.tests.values()
        if not test.cleared
    ]
    if overall is None or None in each:
        return None
    if overall:
        return _in_whole_rounds(overall, len(evidence.tests))
    return _in_whole_rounds(sum(max(1, pairs or 0) for pairs in each), len(each))


def ample_budget(tests: int, likely: int) -> int:
    return min(MAX_BUDGET, max(default_budget(tests), ceil(HEADROOM * likely / 1000) * 1000))


def _in_whole_rounds(pairs: int, tests: int) -> int:
    a_round = tests * ceil(PAIRS_A_ROUND / tests)
    return 2 * a_round * ceil(pairs / a_round)
