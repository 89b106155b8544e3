"""Test builds: drafts are replayed on live, and those that hold up become the agent's tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count

from sqlalchemy import select

from ..agents.tables import Agent
from ..checks.measures import tally
from ..checks.proposals import Proposal, begin, cast_of, propose, propose_side
from ..checks.verdict import Tally
from ..kit.database import Session, new_uid
from ..kit.runtime import Runtime
from ..replays.definitions import MAX_TESTS, TestDefinition
from ..replays.runner import RunKind
from ..replays.runs import RunStarted, end_run, plan_replays, replays_of, run_sides
from ..replays.tables import PLAYED, Replay, ReplayStatus, RunStatus, Test, TestOrigin
from ..replays.tests import definition_of
from ..workspaces.callers import Caller
from .findings import align_tests, lock_findings
from .recordings import Live
from .tables import BuildPurpose, Finding, TestBuild

BUILD_REPLAYS = 2
REPRODUCTION_REPLAYS = 5


class BuildStarted(RunStarted, frozen=True):
    pass


@dataclass(frozen=True)
class BuildProposal:
    purpose: BuildPurpose
    run: Proposal
    notes: list[str] = field(default_factory=list)
    finding_uid: str | None = None
    replaced_test_uids: list[str] = field(default_factory=list)


def new_draft(
    agent: Agent, definition: TestDefinition, origin: TestOrigin, now: datetime, **source: object
) -> Test:
    owners = {"workspace_uid": agent.workspace_uid, "agent_uid": agent.uid}
    return Test(
        uid=new_uid("tst"),
        created_at=now,
        retired_at=now,
        name=definition.name,
        origin=origin,
        definition=definition.stored(),
        **owners,
        **source,
    )


async def propose_build(
    session: Session,
    runtime: Runtime,
    purpose: BuildPurpose,
    job: str,
    live: Live,
    drafts: list[Test],
    now: datetime,
) -> BuildProposal:
    repeats = BUILD_REPLAYS + (REPRODUCTION_REPLAYS if purpose is BuildPurpose.REPRODUCTION else 0)
    side = await propose_side(session, runtime, live.configuration, now)
    return BuildProposal(
        purpose,
        await propose(session, runtime, job, live.agent, [side], drafts, most_repeats=repeats, now=now),
    )


async def begin_build(session: Session, caller: Caller, proposal: BuildProposal, now: datetime) -> TestBuild:
    build = TestBuild(
        uid=new_uid("bld"),
        purpose=proposal.purpose,
        finding_uid=proposal.finding_uid,
        replaced_test_uids=proposal.replaced_test_uids,
        kept_test_uids=[],
        notes=proposal.notes,
    )
    repeats = REPRODUCTION_REPLAYS if proposal.purpose is BuildPurpose.REPRODUCTION else BUILD_REPLAYS
    await begin(session, caller, proposal.run, build, BuildStarted(build.uid), repeats, now)
    return build


async def running_builds(session: Session, agent_uid: str, purpose: BuildPurpose) -> Sequence[TestBuild]:
    going = (TestBuild.agent_uid == agent_uid, TestBuild.ended_at.is_(None), TestBuild.purpose == purpose)
    return (await session.scalars(select(TestBuild).where(*going))).all()


@dataclass(frozen=True)
class Trial:
    """How one draft fared."""

    test: Test
    reproduction: Tally | None
    build: Tally
    reason: str | None
    """Of a replay that did not pass."""

    @property
    def recurred(self) -> bool | None:
        """None while there is no telling: not one replay of the reproduction has reached its point."""
        return self.reproduction.failed > 0 if self.reproduction and self.reproduction.reached else None

    @property
    def holds_up(self) -> bool:
        """A coverage test is kept if live passes it, and any other if live gets to its point."""
        return (self.build.passed if self.test.basis else self.build.reached) == BUILD_REPLAYS


async def trials_of(session: Session, builds: Sequence[TestBuild]) -> dict[str, list[Trial]]:
    uids = [build.uid for build in builds]
    replays = await replays_of(session, uids)
    drafted = select(Replay.test_uid).where(Replay.run_uid.in_(uids))
    tests = {test.uid: test for test in await session.scalars(select(Test).where(Test.uid.in_(drafted)))}
    return {build.uid: _trials(build, replays[build.uid], tests) for build in builds}


def _trials(build: TestBuild, replays: Sequence[Replay], tests: Mapping[str, Test]) -> list[Trial]:
    before = REPRODUCTION_REPLAYS if build.purpose is BuildPurpose.REPRODUCTION else 0
    by_test: dict[str, list[Replay]] = {}
    for replay in replays:
        by_test.setdefault(replay.test_uid, []).append(replay)
    trials = []
    for uid, own in by_test.items():
        telling = [each for each in own if each.status in PLAYED and each.status is not ReplayStatus.PASSED]
        # What stopped the build says most, and after that a failure.
        telling.sort(
            key=lambda each: 1 if each.status is ReplayStatus.FAILED else 0 if each.repeat >= before else 2
        )
        trials.append(
            Trial(
                tests[uid],
                tally(each for each in own if each.repeat < before) if before else None,
                tally(each for each in own if each.repeat >= before),
                telling[0].reason if telling else None,
            )
        )
    return trials


async def _conclude(session: Session, build: TestBuild, now: datetime) -> None:
    trials = (await trials_of(session, [build]))[build.uid]
    if any(trial.recurred and not trial.build.played for trial in trials):
        sides = await run_sides(session, build.uid)
        repeats = range(REPRODUCTION_REPLAYS, REPRODUCTION_REPLAYS + BUILD_REPLAYS)
        await plan_replays(session, build, sides, [trial.test.uid for trial in trials], repeats, now)
        return
    await _keep(session, build, [trial.test for trial in trials if trial.holds_up], now)
    await end_run(session, build, RunStatus.FINISHED, now)


async def _keep(session: Session, build: TestBuild, drafts: list[Test], now: datetime) -> None:
    await lock_findings(session, build.agent_uid)
    current = select(Test).where(Test.agent_uid == build.agent_uid, Test.retired_at.is_(None))
    present = {test.name: test for test in await session.scalars(current)}
    standing = [test for test in (*drafts, *present.values()) if not test.set_aside]
    if (
        drafts
        and build.purpose is BuildPurpose.COVERAGE
        and all(definition_of(each).only_forbids for each in standing)
    ):
        build.notes = [
            *build.notes,
            "None is kept: a model that refuses everything would pass all those that held up.",
        ]
        return
    kept = []
    for draft in drafts:
        if build.purpose is BuildPurpose.REBUILD:
            old = present.get(draft.name)
            if old is None or old.uid not in build.replaced_test_uids:
                build.notes = [
                    *build.notes,
                    f"“{draft.name}” was edited or removed meanwhile, and is left as it is.",
                ]
                continue
        else:
            old = next(
                (
                    test
                    for test in present.values()
                    if draft.finding_uid and test.finding_uid == draft.finding_uid
                ),
                None,
            )
        if old:
            old.retired_at, draft.name, draft.in_file = now, old.name, old.in_file
            await session.flush()
        elif len(present) >= MAX_TESTS:
            build.notes = [
                *build.notes,
                f"“{draft.name}” is not kept, since an agent has at most {MAX_TESTS:,} tests.",
            ]
            continue
        elif draft.name in present:
            draft.name = next(name for n in count(2) if (name := f"{draft.name} {n}") not in present)
        draft.retired_at, draft.definition = None, draft.definition | {"name": draft.name}
        present[draft.name] = draft
        kept.append(draft)
    build.kept_test_uids = [draft.uid for draft in kept]
    for uid in {draft.finding_uid for draft in kept if draft.finding_uid}:
        await align_tests(
            session, await session.get_one(Finding, (await session.get_one(Finding, uid)).head_uid)
        )


BUILD = RunKind(TestBuild, cast_of, charged=PLAYED, conclude=_conclude)
