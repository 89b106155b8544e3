"""A check's verdict put into words: its grounds, and then what it does not cover."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..kit.text import count
from .budgets import replays_still_needed
from .decisive import COLLAPSE_POINTS, Ending, Evidence
from .reports import Report, TestResult
from .verdict import TestOutcome, Verdict


def reasons_for(verdict: Verdict, report: Report, left_out: int) -> list[str]:
    tests = report.tests
    reasons = list(
        _decisive_grounds(report.evidence, tests) if report.evidence else _ordinary_grounds(verdict, tests)
    )
    if failing := sum(
        test.outcome is not TestOutcome.NOT_COMPARED and not any(side.tally.passed for side in test.sides)
        for test in tests
    ):
        reasons.append(
            f"{_share(failing, tests)} failed every time on live too, and so could not show a regression."
        )
    if verdict is Verdict.PASS and report.is_hollow:
        reasons.append(
            "Do not switch on this pass: it proves nothing. Add tests of what works today with "
            "`duetmachines tests build`, and check again."
        )
    if left_out:
        reasons.append(
            f"{count(left_out, 'test')} stayed out of this check, having lately missed the point on live."
        )
    return reasons


def _ordinary_grounds(verdict: Verdict, tests: Sequence[TestResult]) -> Iterator[str]:
    outcomes = Counter(test.outcome for test in tests)
    broken = sum(test.has_broken for test in tests)
    if verdict is Verdict.PASS:
        yield "Every test was compared, and the candidate passed none less often than live."
    if regressed := outcomes[TestOutcome.REGRESSED]:
        yield f"The candidate passed {_share(regressed, tests)} significantly less often than live."
    if dropped := outcomes[TestOutcome.DROPPED]:
        yield f"The candidate passed {_share(dropped, tests)} less often, by too little to rule out chance."
    if broken:
        yield f"{_share(broken, tests)} could not be compared, because replays broke: {_cause_of_breaks(tests)}"
    if unreached := outcomes[TestOutcome.NOT_COMPARED] - broken:
        yield f"{_share(unreached, tests)} could not be compared, because too few replays reached the point."
    if verdict is not Verdict.PASS and (flaky := sum(test.flaky_on_live for test in tests)):
        yield (
            f"Live itself passes {_share(flaky, tests)} only some of the time. "
            "Five replays of a flaky test say little about either model."
        )


def _decisive_grounds(evidence: Evidence, tests: Sequence[TestResult]) -> Iterator[str]:
    outcomes, margin = Counter(test.outcome for test in tests), describe_margin(evidence)
    records = evidence.tests.values()
    match evidence.ending:
        case Ending.WITHIN_MARGIN:
            yield f"The candidate's pass rate is within {margin} of live's, and no test has collapsed."
            yield describe_limits(evidence)
        case Ending.WORSE_OVERALL:
            yield "Over all the tests, the candidate passes significantly less often than live."
        case Ending.REPLAYS_BROKE:
            yield "It stopped early, because half the pairs of a round or of a test broke."
        case Ending.POINT_NOT_REACHED:
            stuck = count(sum(record.is_stuck for record in records), "test")
            yield (
                f"It stopped early, because {stuck} seldom or never reached the point, which rules out a pass. "
                "See `duetmachines tests rebuild`."
            )
        case Ending.NOTHING_PASSED:
            yield "Neither side passed a single replay, so being level with live proves nothing."
        case Ending.BUDGET_SPENT:
            yield from _why_unsettled(evidence, tests)
    if regressed := outcomes[TestOutcome.REGRESSED]:
        yield f"The candidate passed {_share(regressed, tests)} significantly less often than live."
    if evidence.ending is not Ending.REPLAYS_BROKE:
        yield describe_interval(evidence)
    if broken := sum(record.broken for record in records):
        yield f"{count(broken, 'pair')} broke, and counted against a pass: {_cause_of_breaks(tests)}"


def _why_unsettled(evidence: Evidence, tests: Sequence[TestResult]) -> Iterator[str]:
    spent = f"The budget of {evidence.budget:,} replays ran out"
    if evidence.is_within_margin:
        doubtful = _share(sum(not record.cleared for record in evidence.tests.values()), tests)
        yield f"{spent}. The pass rate is within the margin, but {doubtful} may still have collapsed."
    else:
        yield f"{spent} before a fall of {describe_margin(evidence)} could be ruled out."
    if needed := replays_still_needed(evidence):
        yield f"At the rates seen, a pass would have taken about {needed:,} more."
    else:
        yield "At the rates seen, more replays would not bring a pass."


def describe_margin(evidence: Evidence) -> str:
    return f"{evidence.margin:g} point{'' if evidence.margin == 1 else 's'}"


def describe_limits(evidence: Evidence) -> str:
    return (
        f"That does not rule out a fall of less than {describe_margin(evidence)} overall, "
        f"or of less than {COLLAPSE_POINTS} points on a single test."
    )


def describe_interval(evidence: Evidence) -> str:
    margin = f"The margin is {describe_margin(evidence)}."
    if (interval := evidence.interval) is None:
        return f"No round is complete yet. {margin}"
    return (
        f"The candidate's pass rate minus live's is {interval.difference:+.1f} points over "
        f"{count(evidence.overall.pairs, 'pair')}, and may be from {interval.low:+.1f} "
        f"to {interval.high:+.1f}. {margin}"
    )


def _cause_of_breaks(tests: Sequence[TestResult]) -> str | None:
    causes = Counter(side.reason for test in tests for side in test.sides if side.tally.broke)
    return causes.most_common(1)[0][0]


def _share(number: int, tests: Sequence[TestResult]) -> str:
    return f"{number:,} of {count(len(tests), 'test')}"
