"""Whether training made the base model better on the agent's tests, from counts alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from ..checks.verdict import Pair, TestOutcome
from ..kit.text import count
from ..stats.fisher import SIGNIFICANCE, p_lower_overall

# A p that is exactly the threshold is not below it, whichever way it was rounded.
THRESHOLD = float(SIGNIFICANCE) - 1e-9


class Improvement(StrEnum):
    IMPROVED = "improved"
    NOT_IMPROVED = "not_improved"
    WORSE = "worse"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Conclusion:
    improvement: Improvement
    p: float | None
    """One-sided, in the direction of the difference seen."""
    reasons: list[str]


def conclude(pairs: Sequence[Pair]) -> Conclusion:
    """Each pair has the base model in live's place."""
    if broke := sum(pair.live.broke + pair.candidate.broke for pair in pairs):
        reason = f"{count(broke, 'replay')} broke, so the two models were not compared on equal terms."
        return Conclusion(Improvement.INCONCLUSIVE, None, [reason])
    if not any(pair.live.reached or pair.candidate.reached for pair in pairs):
        return Conclusion(Improvement.INCONCLUSIVE, None, ["Neither model reached the point of any test."])

    base, trained = [pair.live.passing for pair in pairs], [pair.candidate.passing for pair in pairs]
    before, after = (sum(each.successes for each in side) for side in (base, trained))
    p = p_lower_overall(base, than=trained) if after >= before else p_lower_overall(trained, than=base)
    improvement, reading = (
        (Improvement.NOT_IMPROVED, "Chance could explain that")
        if p >= THRESHOLD
        else (
            Improvement.IMPROVED if after > before else Improvement.WORSE,
            "Chance is unlikely to explain that",
        )
    )
    reasons = [
        f"The trained model passed {after:,} of {count(sum(each.trials for each in trained), 'replay')}, and its "
        f"base {before:,}. {reading} (p {'< 0.001' if p < 0.001 else f'= {p:.3f}'})."
    ]
    if fell := sum(pair.outcome is TestOutcome.REGRESSED for pair in pairs):
        reasons.append(f"On {count(fell, 'test')} it did significantly worse than its base.")
    reasons.append("This says nothing of live. A check against live does.")
    return Conclusion(improvement, p, reasons)
