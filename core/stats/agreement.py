"""How well two raters agree on pass or fail."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Confusion:
    both_pass: int = 0
    both_fail: int = 0
    missed: int = 0
    """The label fails it, and the grader passes it."""
    false_alarms: int = 0

    @property
    def total(self) -> int:
        return self.both_pass + self.both_fail + self.missed + self.false_alarms

    @property
    def agreement(self) -> Fraction | None:
        return Fraction(self.both_pass + self.both_fail, self.total) if self.total else None

    @property
    def kappa(self) -> Fraction | None:
        """Cohen's. It has no value when both raters give one and the same answer throughout."""
        if self.agreement is None:
            return None
        labels = Fraction(self.both_pass + self.false_alarms, self.total)
        grades = Fraction(self.both_pass + self.missed, self.total)
        by_chance = labels * grades + (1 - labels) * (1 - grades)
        return None if by_chance == 1 else (self.agreement - by_chance) / (1 - by_chance)
