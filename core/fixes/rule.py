"""What a fix proof does next, and when a patch is proven, from counts alone. See docs/fixes.md."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from fractions import Fraction

from ..checks.verdict import FEWEST_TO_COMPARE, Tally
from ..stats.fisher import SIGNIFICANCE, Proportion, p_lower

TARGET_REPLAYS = 10
OTHER_REPLAYS = 5
MAX_PATCHES = 3


class ProofVerdict(StrEnum):
    PROVEN = "proven"
    NOT_PROVEN = "not_proven"
    PROPOSED = "proposed"


class Effect(StrEnum):
    IMPROVED = "improved"
    NOT_IMPROVED = "not_improved"
    HELD = "held"
    DROPPED = "dropped"
    REGRESSED = "regressed"
    NOT_REACHED = "not_reached"
    BROKE = "broke"

    @property
    def stands_in_the_way(self) -> bool:
        return self not in (Effect.IMPROVED, Effect.HELD, Effect.DROPPED)


class Step(Enum):
    PATCH = auto()
    REPLAY_THE_REST = auto()
    PROVEN = auto()
    FAILS_TOO_SELDOM = auto()
    REPLAYS_BROKE = auto()
    OUT_OF_PATCHES = auto()


def most_replays(targeted: int, others: int) -> int:
    return (1 + MAX_PATCHES) * (TARGET_REPLAYS * targeted + OTHER_REPLAYS * others)


def _passing(tally: Tally) -> Proportion:
    """Missing the point is not passing. Otherwise a patch could mend a test by steering round it."""
    return Proportion(tally.passed, tally.played_out)


@dataclass(frozen=True)
class Change:
    """One test without a patch and with it."""

    is_target: bool
    before: Tally
    after: Tally

    @property
    def p(self) -> Fraction | None:
        """Fisher's one-sided p: for a target passing more often, and for any other test passing less often."""
        if self.before.broke or self.after.broke:
            return None
        before, after = _passing(self.before), _passing(self.after)
        return p_lower(before, than=after) if self.is_target else p_lower(after, than=before)

    @property
    def effect(self) -> Effect:
        if (p := self.p) is None:
            return Effect.BROKE
        if self.is_target:
            return Effect.IMPROVED if p < SIGNIFICANCE else Effect.NOT_IMPROVED
        if p < SIGNIFICANCE:
            return Effect.REGRESSED
        if self.after.reached < FEWEST_TO_COMPARE <= self.before.reached:
            return Effect.NOT_REACHED
        return Effect.DROPPED if _passing(self.after).rate < _passing(self.before).rate else Effect.HELD


@dataclass(frozen=True)
class Results:
    targeted: Sequence[str]
    others: Sequence[str]
    sides: Sequence[Mapping[str, Tally]]
    """The unpatched side and then each patch's, by the uids of the tests that it has replayed."""

    @property
    def targets(self) -> list[str]:
        """The targeted tests that fail often enough for a perfect patch to show. The rest count as others."""
        perfect = Tally(passed=TARGET_REPLAYS)
        return [
            uid
            for uid in self.targeted
            if Change(True, self.sides[0].get(uid, Tally()), perfect).effect is Effect.IMPROVED
        ]

    @property
    def rest(self) -> list[str]:
        targets = set(self.targets)
        return [uid for uid in (*self.targeted, *self.others) if uid not in targets]

    def changes(self, patch: int) -> dict[str, Change]:
        targets, before = set(self.targets), self.sides[0]
        return {
            uid: Change(uid in targets, before[uid], after)
            for uid, after in self.sides[patch].items()
            if uid in before
        }

    @property
    def step(self) -> Step:
        """For when no replay is waiting. The other tests are paid for only once a patch has mended its targets."""
        patches = len(self.sides) - 1
        if any(tally.broke for side in self.sides for tally in side.values()):
            return Step.REPLAYS_BROKE
        if not self.targets:
            return Step.FAILS_TOO_SELDOM
        if patches and not any(change.effect.stands_in_the_way for change in self.changes(patches).values()):
            return Step.PROVEN if self.sides[-1].keys() >= set(self.rest) else Step.REPLAY_THE_REST
        return Step.PATCH if patches < MAX_PATCHES else Step.OUT_OF_PATCHES
