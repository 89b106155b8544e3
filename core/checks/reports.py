"""A run's results, test by test."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import select

from ..kit.database import Session
from ..kit.text import count
from ..replays.runs import replays_of, sides_of
from ..replays.tables import Replay, ReplayStatus, Side, Test
from .decisive import Evidence
from .measures import Measures, by_test, measure, tally
from .tables import Check
from .verdict import FEWEST_TO_COMPARE, Pair, Tally, TestOutcome


@dataclass(frozen=True)
class SideResult:
    side_uid: str
    tally: Tally
    reason: str | None
    """Why its replays did not pass, if any did not."""
    replay_uid: str | None
    """A replay that shows that reason."""


@dataclass(frozen=True)
class TestResult:
    test_uid: str
    name: str
    sides: list[SideResult]
    evidence: Evidence | None
    """If the run is a decisive check."""

    @cached_property
    def pair(self) -> Pair:
        live, candidate = self.sides
        return Pair(live.tally, candidate.tally)

    @property
    def outcome(self) -> TestOutcome:
        return self.evidence.outcome_of(self.test_uid) if self.evidence else self.pair.outcome

    @property
    def p(self) -> float | None:
        if self.evidence:
            return self.evidence.p_of(self.test_uid)
        return None if self.pair.p is None else float(self.pair.p)

    @property
    def has_broken(self) -> bool:
        return any(side.tally.broke for side in self.sides)

    @property
    def flaky_on_live(self) -> bool:
        return 0 < self.pair.live.passed < self.pair.live.played_out

    @property
    def explanation(self) -> str | None:
        """For a check: what a reader needs to know about this test beyond its counts."""
        live, candidate = self.sides
        named = (("live", live), ("the candidate", candidate))
        for name, side in named:
            if side.tally.broke:
                return f"{count(side.tally.broke, 'replay')} broke on {name}. {side.reason}"
        for name, side in named:
            if side.tally.reached < FEWEST_TO_COMPARE and side.tally.not_reached:
                return f"{_reached(side.tally, name)} {side.reason}"
        notes = []
        if candidate.tally.failed:
            if live.tally.failed and not live.tally.passed:
                notes.append("Live fails it too.")
            notes.append(candidate.reason or "")
        if candidate.tally.reached < live.tally.reached and candidate.tally.not_reached:
            notes.append(_reached(candidate.tally, "the candidate"))
        return " ".join(notes) or None


@dataclass(frozen=True)
class Report:
    sides: list[Measures]
    tests: list[TestResult]
    evidence: Evidence | None

    @property
    def is_hollow(self) -> bool:
        """For a check: live passed nothing, so nothing could have regressed."""
        return not self.sides[0].tally.passed

    @property
    def not_passed(self) -> list[TestResult]:
        """Those that would stop a deploy come before those that only missed their point."""
        return sorted(
            (test for test in self.tests if any(side.replay_uid for side in test.sides)),
            key=lambda test: not any(side.tally.failed or side.tally.broke for side in test.sides),
        )


async def reports_of(session: Session, run_uids: Sequence[str]) -> dict[str, Report]:
    sides = await sides_of(session, run_uids)
    replays = await replays_of(session, run_uids)
    replayed = select(Replay.test_uid).where(Replay.run_uid.in_(run_uids))
    rows = await session.execute(select(Test.uid, Test.name).where(Test.uid.in_(replayed)))
    names = {row.uid: row.name for row in rows}
    decisive = select(Check).where(Check.uid.in_(run_uids), Check.stored_evidence.is_not(None))
    evidence = {check.uid: check.evidence for check in await session.scalars(decisive)}
    return {
        uid: Report(
            measure(replays[uid], sides[uid]),
            [
                TestResult(
                    test_uid,
                    names[test_uid],
                    list(map(_side_result, sides[uid], per_side)),
                    evidence.get(uid),
                )
                for test_uid, per_side in by_test(replays[uid], sides[uid]).items()
            ],
            evidence.get(uid),
        )
        for uid in run_uids
    }


async def run_report(session: Session, run_uid: str) -> Report:
    return (await reports_of(session, [run_uid]))[run_uid]


def _side_result(side: Side, replays: Sequence[Replay]) -> SideResult:
    counts = tally(replays)
    # The ending that decided the test's outcome is the one to explain.
    if counts.broke:
        telling = ReplayStatus.BROKE
    elif counts.not_reached and (counts.reached < FEWEST_TO_COMPARE or not counts.failed):
        telling = ReplayStatus.NOT_REACHED
    else:
        telling = ReplayStatus.FAILED
    shown = [replay for replay in replays if replay.status is telling]
    reasons = Counter(replay.reason for replay in shown)
    if not shown:
        return SideResult(side.uid, counts, None, None)
    typical = max(shown, key=lambda replay: reasons[replay.reason])
    return SideResult(side.uid, counts, typical.reason, typical.uid)


def _reached(counts: Tally, side: str) -> str:
    return f"{counts.reached or 'None'} of {counts.played} replays on {side} reached the point."
