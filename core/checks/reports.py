"""A run's results, test by test, and a check's verdict put into words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import select

from ..kit.database import Session
from ..kit.text import count
from ..replays.runs import replays_of, sides_of
from ..replays.tables import Replay, ReplayStatus, Test
from .measures import Measures, by_test, measure, tally
from .verdict import FEWEST_TO_COMPARE, Pair, Tally, TestOutcome, Verdict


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

    @cached_property
    def pair(self) -> Pair:
        live, candidate = self.sides
        return Pair(live.tally, candidate.tally)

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


async def reports_of(session: Session, run_uids: Sequence[str]) -> dict[str, Report]:
    sides = await sides_of(session, run_uids)
    replays = await replays_of(session, run_uids)
    replayed = select(Replay.test_uid).where(Replay.run_uid.in_(run_uids))
    rows = await session.execute(select(Test.uid, Test.name).where(Test.uid.in_(replayed)))
    names = {row.uid: row.name for row in rows}
    return {
        uid: Report(
            measure(replays[uid], sides[uid]),
            [
                TestResult(test_uid, names[test_uid], [_side_result(own) for own in per_side])
                for test_uid, per_side in by_test(replays[uid], sides[uid]).items()
            ],
        )
        for uid in run_uids
    }


def _side_result(replays: Sequence[Replay]) -> SideResult:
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
        return SideResult(replays[0].side_uid, counts, None, None)
    typical = max(shown, key=lambda replay: reasons[replay.reason])
    return SideResult(typical.side_uid, counts, typical.reason, typical.uid)


def _reached(counts: Tally, side: str) -> str:
    return f"{counts.reached or 'None'} of {counts.played} replays on {side} reached the point."


def reasons_for(verdict: Verdict, tests: Sequence[TestResult], left_out: int) -> list[str]:
    """Why the verdict is what it is, and then what it does not cover."""
    outcomes = Counter(test.pair.outcome for test in tests)
    broken = [side.reason for test in tests for side in test.sides if side.tally.broke]
    unreached = sum(
        not test.pair.compared and not any(side.tally.broke for side in test.sides) for test in tests
    )
    failing = sum(test.pair.compared and not any(side.tally.passed for side in test.sides) for test in tests)

    def share(number: int) -> str:
        return f"{number:,} of {count(len(tests), 'test')}"

    reasons = []
    if verdict is Verdict.PASS:
        reasons.append("Every test was compared, and the candidate passed none less often than live.")
    if regressed := outcomes[TestOutcome.REGRESSED]:
        reasons.append(f"The candidate passed {share(regressed)} significantly less often than live.")
    if dropped := outcomes[TestOutcome.DROPPED]:
        reasons.append(f"The candidate passed {share(dropped)} less often, by too little to rule out chance.")
    if broken:
        number = outcomes[TestOutcome.NOT_COMPARED] - unreached
        cause = Counter(broken).most_common(1)[0][0]
        reasons.append(f"{share(number)} could not be compared, because replays broke: {cause}")
    if unreached:
        reasons.append(
            f"{share(unreached)} could not be compared, because too few replays reached the point."
        )
    if failing:
        reasons.append(f"{share(failing)} failed every time on live too, and so could not show a regression.")
    if verdict is Verdict.PASS and not any(test.pair.live.passed for test in tests):
        reasons.append(
            "Do not switch on this pass: it proves nothing. Add tests of what works today with "
            "`duetmachines tests build`, and check again."
        )
    if left_out:
        reasons.append(
            f"{count(left_out, 'test')} stayed out of this check, having lately missed the point on live."
        )
    return reasons
