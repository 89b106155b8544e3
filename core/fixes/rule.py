"""What a fix proof does next, and when a patch is proven, from counts alone. See docs/fixes.md."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from fractions import Fraction

from ..checks.verdict import FEWEST_TO_COMPARE, Tally
from ..stats.fisher import SIGNIFICANCE, p_lower

TARGET_REPLAYS = 10
OTHER_REPLAYS = 5
MAX_PATCHES = 3
# Five replays show only a collapse, so a test that has fallen this far gets five more a side, up to a limit.
DOUBTFUL_FALL = Fraction(1, 5)
MOST_IN_DOUBT = 20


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
    OUT_OF_REPLAYS = auto()


def most_replays(targeted: int, others: int) -> int:
    return (1 + MAX_PATCHES) * (TARGET_REPLAYS * targeted + OTHER_REPLAYS * others)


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
        before, after = self.before.passing, self.after.passing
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
        return Effect.DROPPED if self._fall > 0 else Effect.HELD

    @property
    def is_in_doubt(self) -> bool:
        return (
            self.effect is Effect.DROPPED
            and self._fall >= DOUBTFUL_FALL
            and self.after.played < MOST_IN_DOUBT
        )

    @property
    def _fall(self) -> Fraction:
        return self.before.passing.rate - self.after.passing.rate


@dataclass(frozen=True)
class Wanted:
    sides: tuple[int, ...]
    repeats: range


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
    def wanted(self) -> dict[Wanted, list[str]]:
        """What the latest patch still needs of the tests that are not its targets.

        A test that an earlier patch put in doubt starts at the number of replays that it came to then.
        """
        patch = len(self.sides) - 1
        changes, wanted = self.changes(patch), defaultdict(list)
        for uid in self.rest:
            before, after = (self.sides[side].get(uid, Tally()).played for side in (0, patch))
            if after < before:
                wanted[Wanted((patch,), range(after, before))].append(uid)
            elif not after or changes[uid].is_in_doubt:
                wanted[Wanted((0, patch), range(after, after + OTHER_REPLAYS))].append(uid)
        return wanted

    @property
    def step(self) -> Step:
        """For when no replay is waiting. The other tests are paid for only once a patch has mended its targets."""
        patches, tallies = len(self.sides) - 1, [tally for side in self.sides for tally in side.values()]
        left = most_replays(len(self.targeted), len(self.others)) - sum(tally.played for tally in tallies)
        if any(tally.broke for tally in tallies):
            return Step.REPLAYS_BROKE
        if not self.targets:
            return Step.FAILS_TOO_SELDOM
        if patches and not any(change.effect.stands_in_the_way for change in self.changes(patches).values()):
            needed = sum(
                len(each.sides) * len(each.repeats) * len(uids) for each, uids in self.wanted.items()
            )
            if not needed:
                return Step.PROVEN
            return Step.REPLAY_THE_REST if needed <= left else Step.OUT_OF_REPLAYS
        if patches == MAX_PATCHES:
            return Step.OUT_OF_PATCHES
        rest = sum(max(OTHER_REPLAYS, self.sides[0].get(uid, Tally()).played) for uid in self.rest)
        return Step.PATCH if TARGET_REPLAYS * len(self.targets) + rest <= left else Step.OUT_OF_REPLAYS
