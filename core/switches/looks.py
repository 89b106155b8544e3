"""When the outcome guard looks, and how small a p it takes. See docs/savings.md.

Its 5% is divided evenly over both rates and every look that it could ever take.
"""

from dataclasses import dataclass

FALSE_ALERTS = 0.05
RATES = 2
EARLY_LOOKS = 12
SMALLEST_SIZE = 10


@dataclass(frozen=True)
class Looks:
    """Those taken so far."""

    daily: int = 0
    early: int = 0
    size: int = 0

    def next(self, day: int, size: int) -> "Looks | None":
        """None if no look is due. Between daily ones it looks whenever the evidence has doubled."""
        if day > self.daily:
            return Looks(day, self.early, size)
        if self.early < EARLY_LOOKS and size >= max(SMALLEST_SIZE, 2 * self.size):
            return Looks(self.daily, self.early + 1, size)
        return None


def last_look(days: int) -> int:
    """A day after the window, for outcomes that come late."""
    return days + 1


def threshold(days: int) -> float:
    return FALSE_ALERTS / (RATES * (last_look(days) + EARLY_LOOKS))


def evidence_size(before: int, after: int) -> int:
    """The sample that one rate alone would need to be as precise as the difference of the two."""
    return before * after // (before + after) if before and after else 0
