"""A fix proof's patches, what each did to the tests, and its verdict in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import select

from ..agents.agents import definition_of
from ..agents.definitions import ConfigurationDefinition
from ..agents.tables import Configuration
from ..checks.reports import TestResult, reports_of
from ..kit.database import Session
from ..kit.text import clip, count
from ..replays.tables import Side
from .rule import MAX_PATCHES, TARGET_REPLAYS, Effect, ProofVerdict, Results, Step
from .tables import FixProof, Patch

MOST_NAMED = 3
OBSTACLES = {
    Effect.NOT_IMPROVED: "did not significantly improve",
    Effect.REGRESSED: "harmed",
    Effect.NOT_REACHED: "kept the agent from the point of",
    Effect.BROKE: "could not be compared on",
}


@dataclass(frozen=True)
class ProofReport:
    proof: FixProof
    patches: list[Patch]
    sides: list[Side]
    definitions: list[ConfigurationDefinition]
    """Each side's."""
    tests: dict[str, TestResult]
    results: Results

    def having(self, effect: Effect, patch: int) -> list[str]:
        return [uid for uid, change in self.results.changes(patch).items() if change.effect is effect]

    def obstacles(self, patch: int, *, named: bool = True) -> str:
        """What stands between a patch and its proof. A test's name may tell what it expects."""
        found = {effect: uids for effect in OBSTACLES if (uids := self.having(effect, patch))}
        return ", and ".join(
            f"{OBSTACLES[effect]} {self._names(uids) if named else count(len(uids), 'test')}"
            for effect, uids in found.items()
        )

    @property
    def reasons(self) -> list[str]:
        if self.proof.verdict is ProofVerdict.PROPOSED:
            return [
                "An endpoint keeps its prompt to itself, so this is a proposal and nothing was replayed. "
                "To try it, serve the changed agent at a second URL and use `duetmachines compare`."
            ]
        return list(self._grounds()) if self.proof.verdict else []

    def _grounds(self) -> Iterator[str]:
        results, last = self.results, len(self.patches)
        seldom = [uid for uid in results.targeted if uid not in results.targets]
        match results.step:
            case Step.REPLAYS_BROKE:
                sides = (side for test in self.tests.values() for side in test.sides)
                cause = next(side.reason for side in sides if side.tally.broke)
                yield f"It stopped, because replays broke, and those prove nothing: {cause}"
                return
            case Step.OUT_OF_PATCHES | Step.OUT_OF_REPLAYS:
                yield (
                    f"None of {MAX_PATCHES} patches was proven."
                    if results.step is Step.OUT_OF_PATCHES
                    else "What it had reserved ran out before a patch was proven."
                )
                for number in range(1, last + 1):
                    yield f"Patch {number} {self.obstacles(number) or 'left other tests in doubt'}."
            case Step.PROVEN:
                others = "and no other test regressed" if results.rest else "and there is no other test"
                yield f"Patch {last} significantly improved {self._names(results.targets)}, {others}."
                if dropped := self.having(Effect.DROPPED, last):
                    yield f"It passed {self._names(dropped)} less often, by too little to rule out chance."
                if failing := [uid for uid in results.rest if not results.sides[0][uid].passed]:
                    yield f"No harm could have shown in {self._names(failing)}, which never passed unpatched."
        if seldom:
            yield (
                f"Unpatched, the agent failed {self._names(seldom)} too seldom in {TARGET_REPLAYS} replays "
                "for any patch to show an improvement there."
            )

    def _names(self, uids: Sequence[str]) -> str:
        if len(uids) > MOST_NAMED:
            return count(len(uids), "test")
        return ", ".join(f"“{clip(self.tests[uid].name, 80)}”" for uid in uids)


async def proof_reports(session: Session, uids: Sequence[str]) -> dict[str, ProofReport]:
    proofs = (await session.scalars(select(FixProof).where(FixProof.uid.in_(uids)))).all()
    reports = await reports_of(session, uids)
    patches = defaultdict(list)
    for patch in await session.scalars(select(Patch).where(Patch.proof_uid.in_(uids)).order_by(Patch.number)):
        patches[patch.proof_uid].append(patch)
    used = select(Configuration).join(Side, Side.configuration_uid == Configuration.uid)
    definitions = {
        row.uid: definition_of(row) for row in await session.scalars(used.where(Side.run_uid.in_(uids)))
    }

    def report_of(proof: FixProof) -> ProofReport:
        sides, tests = [each.side for each in reports[proof.uid].sides], reports[proof.uid].tests
        tallies = [
            {
                test.test_uid: test.sides[side.position].tally
                for test in tests
                if test.sides[side.position].tally.played
            }
            for side in sides
        ]
        return ProofReport(
            proof,
            # A patch and its side are stored together, which may have been between the two reads.
            [patch for patch in patches[proof.uid] if patch.advice or patch.number < len(sides)],
            sides,
            [definitions[side.configuration_uid] for side in sides],
            {test.test_uid: test for test in tests},
            Results(proof.targeted_test_uids, proof.other_test_uids, tallies),
        )

    return {proof.uid: report_of(proof) for proof in proofs}
