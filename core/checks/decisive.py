"""The rule of a decisive check: what to replay next, and when the rounds so far settle it. See docs/decisive.md."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from math import ceil

import msgspec

from ..stats.paired import Bet, Scores
from .verdict import FEWEST_TO_COMPARE, Pair, TestOutcome, Verdict

PAIRS_A_ROUND = 20
COLLAPSE_POINTS = 80
PAIRS_TO_GIVE_UP = 20

# A pass needs every one of its bets won, so each may have the whole 5%. Either kind of bet makes a regression, so
# they share it: half for all the tests together, and half divided among them.
TO_PASS = 20
TO_REGRESS = 40
BOLDEST_STAKE = 0.9
NOT_COLLAPSED = Bet(-COLLAPSE_POINTS / 100, {BOLDEST_STAKE: 1}, TO_PASS)
WORSE_OVERALL = Bet(0, dict.fromkeys((0.2, 0.45, 0.7), 1 / 3), TO_REGRESS)
WORSE_ON_A_TEST = dict.fromkeys((0.5, BOLDEST_STAKE), 1 / 2)

LOSS, TIE, WIN = Scores(losses=1), Scores(ties=1), Scores(wins=1)
SCORES = {-1: LOSS, 0: TIE, 1: WIN}


@cache
def within_margin(points: float) -> Bet:
    """The best stake is about the margin over the scores' variance, which is 1/2 at its very worst.

    That is rare, so the most timid stake has a smaller share. It is there so that any agent can pass in the end.
    """
    scale = min(1, points / 5)
    stakes = dict.fromkeys((0.18 * scale, 0.36 * scale, 0.6 * scale, BOLDEST_STAKE), 0.24)
    return Bet(-points / 100, {0.1 * scale: 0.04, **stakes}, TO_PASS)


class Ending(StrEnum):
    WITHIN_MARGIN = "within_margin"
    WORSE_OVERALL = "worse_overall"
    WORSE_ON_A_TEST = "worse_on_a_test"
    REPLAYS_BROKE = "replays_broke"
    POINT_NOT_REACHED = "point_not_reached"
    NOTHING_PASSED = "nothing_passed"
    BUDGET_SPENT = "budget_spent"

    @property
    def verdict(self) -> Verdict:
        if self is Ending.WITHIN_MARGIN:
            return Verdict.PASS
        worse = self in (Ending.WORSE_OVERALL, Ending.WORSE_ON_A_TEST)
        return Verdict.REGRESSED if worse else Verdict.INCONCLUSIVE


class Record(msgspec.Struct):
    """What some pairs showed. A broken one is scored twice, each time as suits its bet least."""

    pairs: int = 0
    broken: int = 0
    for_passing: Scores = Scores()
    for_regressing: Scores = Scores()
    live_passed: int = 0
    candidate_passed: int = 0
    live_reached: int = 0
    candidate_reached: int = 0

    def add(self, pair: Pair) -> None:
        live, candidate = pair.live, pair.candidate
        is_broken = bool(live.broke or candidate.broke)
        self.pairs += 1
        self.broken += is_broken
        self.for_passing = self.for_passing.plus(
            LOSS if is_broken else SCORES[candidate.passed - live.passed]
        )
        self.for_regressing = self.for_regressing.plus(
            SCORES[live.passed - candidate.passed - candidate.broke]
        )
        self.live_passed += live.passed
        self.candidate_passed += candidate.passed
        self.live_reached += live.reached
        self.candidate_reached += candidate.reached

    @property
    def compared(self) -> bool:
        return min(self.live_reached, self.candidate_reached) >= FEWEST_TO_COMPARE

    @property
    def cleared(self) -> bool:
        return self.compared and NOT_COLLAPSED.is_won(self.for_passing)

    @property
    def mostly_broke(self) -> bool:
        return self.pairs >= PAIRS_TO_GIVE_UP and 2 * self.broken >= self.pairs

    @property
    def is_stuck(self) -> bool:
        """A test that live passes and the candidate never reaches is not: it is on its way to regressing."""
        return not self.compared and self.pairs >= PAIRS_TO_GIVE_UP and self.live_passed < FEWEST_TO_COMPARE


@dataclass(frozen=True)
class Round:
    test_uids: list[str]
    repeats: range

    @property
    def replays(self) -> int:
        return 2 * len(self.test_uids) * len(self.repeats)


@dataclass(frozen=True)
class Interval:
    """Of the candidate's pass rate minus live's, in points."""

    low: float
    difference: float
    high: float


class Evidence(msgspec.Struct):
    """Everything that the rule knows. It takes whole rounds only: a round's first replays are its quickest."""

    margin: float
    """In points."""
    budget: int
    tests: dict[str, Record]
    overall: Record
    """Of the rounds that replayed every test."""
    rounds: int = 0
    ending: Ending | None = None

    @classmethod
    def opening(cls, test_uids: Iterable[str], margin: float, budget: int) -> "Evidence":
        return cls(margin, budget, {uid: Record() for uid in test_uids}, Record())

    @property
    def replays(self) -> int:
        return 2 * sum(test.pairs for test in self.tests.values())

    @property
    def is_within_margin(self) -> bool:
        return within_margin(self.margin).is_won(self.overall.for_passing)

    def next_round(self) -> Round:
        """Once the overall rate is settled, only the tests that are still in doubt are replayed."""
        settled = self.is_within_margin
        uids = [uid for uid, test in self.tests.items() if not (settled and test.cleared)]
        first = self.tests[uids[0]].pairs
        return Round(uids, range(first, first + ceil(PAIRS_A_ROUND / len(uids))))

    def add_round(self, pairs: list[tuple[str, Pair]]) -> None:
        """Each pair is one replay a side, with the uid of its test."""
        had_every_test = not self.is_within_margin
        latest = Record()
        for uid, pair in pairs:
            latest.add(pair)
            self.tests[uid].add(pair)
            if had_every_test:
                self.overall.add(pair)
        self.rounds += 1
        self.ending = self._ending(latest)

    def _ending(self, latest: Record) -> Ending | None:
        tests = self.tests.values()
        if WORSE_OVERALL.is_won(self.overall.for_regressing):
            return Ending.WORSE_OVERALL
        if any(map(self._regressed, tests)):
            return Ending.WORSE_ON_A_TEST
        if self.is_within_margin and all(test.cleared for test in tests):
            is_empty = not any(test.live_passed or test.candidate_passed for test in tests)
            return Ending.NOTHING_PASSED if is_empty else Ending.WITHIN_MARGIN
        if any(each.mostly_broke for each in (latest, *tests)):
            return Ending.REPLAYS_BROKE
        if any(test.is_stuck for test in tests):
            return Ending.POINT_NOT_REACHED
        return Ending.BUDGET_SPENT if self.replays + self.next_round().replays > self.budget else None

    @property
    def _worse_on_a_test(self) -> Bet:
        return Bet(0, WORSE_ON_A_TEST, TO_REGRESS * len(self.tests))

    def _regressed(self, test: Record) -> bool:
        scores = test.for_regressing
        return scores.wins > scores.losses and self._worse_on_a_test.is_won(scores)

    def outcome_of(self, test_uid: str) -> TestOutcome:
        test = self.tests[test_uid]
        if self._regressed(test):
            return TestOutcome.REGRESSED
        if not test.compared:
            return TestOutcome.NOT_COMPARED
        return TestOutcome.CLEARED if test.cleared else TestOutcome.UNCLEARED

    def p_of(self, test_uid: str) -> float | None:
        """For the candidate passing it less often, corrected so that 0.05 is where it regresses."""
        if self.outcome_of(test_uid) is TestOutcome.NOT_COMPARED:
            return None
        bet = self._worse_on_a_test
        return min(1, bet.chance(self.tests[test_uid].for_regressing) * bet.needed / TO_PASS)

    @property
    def interval(self) -> Interval | None:
        """It lies above minus the margin exactly when that bet is won, and below zero exactly when the other is."""
        overall = self.overall
        if not overall.pairs:
            return None
        return Interval(
            100 * within_margin(self.margin).lower_bound(overall.for_passing),
            100 * (overall.candidate_passed - overall.live_passed) / overall.pairs,
            -100 * WORSE_OVERALL.lower_bound(overall.for_regressing),
        )
