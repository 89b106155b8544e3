"""What a check that did not pass offers next: a decisive check, or tests for Make it pass to mend."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from .budgets import (
    DEFAULT_MARGIN,
    ample_budget,
    disagreement,
    likely_replays,
    replays_still_needed,
    require_margin,
)
from .decisive import Ending
from .reports import Report
from .verdict import Pair, TestOutcome, Verdict

CLEAR_FALL = Fraction(3, 10)


@dataclass(frozen=True)
class DecisiveOffer:
    margin: float
    budget: int
    likely_replays: int
    """For a pass, if the candidate is as good as live."""
    likely_cost: Decimal | None
    """Of the agent's own calls in those."""


def offers_decisive(verdict: Verdict | None, report: Report) -> bool:
    """Not where a provider or a test has to be mended first, since more replays would end the same way."""
    if report.evidence:
        return report.evidence.ending is Ending.BUDGET_SPENT
    return verdict is Verdict.INCONCLUSIVE and any(test.pair.both_reached for test in report.tests)


def decisive_offer(report: Report, margin: float | None = None) -> DecisiveOffer:
    """Without a margin, it keeps the check's own if it had one."""
    evidence, tests = report.evidence, len(report.tests)
    if margin is None:
        margin = evidence.margin if evidence else DEFAULT_MARGIN
    require_margin(margin)
    likely = likely_replays(tests, margin, disagreement([test.pair for test in report.tests]))
    budget = ample_budget(tests, likely)
    if evidence and replays_still_needed(evidence) is not None:
        budget = max(budget, ample_budget(tests, evidence.replays))
    live, candidate = (side.cost_per_conversation for side in report.sides)
    cost = None if live is None or candidate is None else round((live + candidate) * likely / 2, 12)
    return DecisiveOffer(margin, budget, likely, cost)


def tests_to_mend(verdict: Verdict | None, report: Report) -> list[str]:
    """The uids of the tests on which the candidate clearly fell or, if there are none, fell at all.

    Each must improve significantly for a proof, so one that only dipped by chance would stand in its way.
    """
    if verdict not in (Verdict.REGRESSED, Verdict.INCONCLUSIVE):
        return []
    fallen = [test for test in report.tests if _fall(test.pair) > 0]
    clearly = [
        test for test in fallen if test.outcome is TestOutcome.REGRESSED or _fall(test.pair) >= CLEAR_FALL
    ]
    return [test.test_uid for test in clearly or fallen]


def _fall(pair: Pair) -> Fraction:
    live, candidate = pair.live, pair.candidate
    if not (live.played_out and candidate.played_out):
        return Fraction(0)
    return Fraction(live.passed, live.played_out) - Fraction(candidate.passed, candidate.played_out)
