"""Building tests: coverage tests, reproductions, a finding's test, and rebuilds."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Annotated, Self

import strawberry
from strawberry import ID

from ..core.findings import builds, coverage_builds, rebuilds, reproductions, tables
from ..core.findings.coverage_builds import DEFAULT_TESTS
from ..core.findings.tables import BuildPurpose
from ..core.kit.database import Session
from ..core.kit.paging import Window, page_of_list
from ..core.replays.runs import cancel_run
from ..core.workspaces.callers import Caller, owned, owned_by_uid
from .context import Info
from .findings import Finding, load_finding
from .limits import HEAVY, PREVIEW
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable
from .replays import Test
from .runs import Preview, PreviewResult, Run, Tally, run_fields, watch_run

strawberry.enum(BuildPurpose)


@strawberry.type(description="How one draft fared on live.")
class Trial:
    test: Test
    kept: bool
    reproduction: Tally | None
    recurred: bool | None = strawberry.field(
        description="Null unless a reproduction's replay reached its point."
    )
    build: Tally
    reason: str | None = strawberry.field(description="Of a replay that did not pass.")


@strawberry.type(
    description="Drafts of tests, replayed on live. Those that hold up become the agent's tests."
)
class TestBuild(Run):
    purpose: BuildPurpose
    built: int
    notes: list[str]
    row: strawberry.Private[tables.TestBuild]

    @classmethod
    def of(cls, row: tables.TestBuild) -> Self:
        return cls(
            **run_fields(row), purpose=row.purpose, built=len(row.kept_test_uids), notes=row.notes, row=row
        )

    @strawberry.field
    async def finding(self, info: Info) -> Finding | None:
        return await load_finding(info, self.row.finding_uid) if self.row.finding_uid else None

    @strawberry.field(metadata=HEAVY)
    async def trials(self, info: Info, first: int = FIRST, after: str | None = None) -> Connection[Trial]:
        def shape(trial: builds.Trial) -> Trial:
            return Trial(
                test=Test.of(trial.test),
                kept=trial.test.uid in self.row.kept_test_uids,
                reproduction=Tally.of(trial.reproduction) if trial.reproduction else None,
                recurred=trial.recurred,
                build=Tally.of(trial.build),
                reason=trial.reason,
            )

        return connection(
            page_of_list(await info.context.load(_trials, self.uid), Window(first, after)), shape
        )


async def _trials(session: Session, caller: Caller, uids: Sequence[str]) -> dict[str, list[builds.Trial]]:
    return await builds.trials_of(
        session, list((await owned_by_uid(session, caller, uids, tables.TestBuild)).values())
    )


def _preview(proposal: builds.BuildProposal) -> Preview:
    return Preview.of(proposal.run, proposal.notes)


TestBuildResult = Annotated[TestBuild | Refusal, strawberry.union("TestBuildResult")]


@strawberry.type
class Query:
    @strawberry.field
    async def test_build(self, info: Info, uid: ID) -> TestBuild:
        return TestBuild.of(await info.context.call(owned, tables.TestBuild, uid, "test build"))

    @strawberry.field(metadata=PREVIEW)
    @refusable
    async def coverage_build_preview(
        self, info: Info, agent: str, count: int = DEFAULT_TESTS, code_only: bool = False
    ) -> PreviewResult:
        context = info.context
        return _preview(
            await context.call(
                coverage_builds.propose_coverage, context.runtime, agent, count, code_only, context.now
            )
        )

    @strawberry.field(metadata=PREVIEW)
    @refusable
    async def finding_build_preview(self, info: Info, finding: ID, reproduce: bool = True) -> PreviewResult:
        context = info.context
        return _preview(
            await context.call(
                reproductions.propose_finding_test, context.runtime, finding, reproduce, context.now
            )
        )

    @strawberry.field(metadata=PREVIEW)
    @refusable
    async def rebuild_preview(self, info: Info, agent: str, tests: list[str] | None = None) -> PreviewResult:
        context = info.context
        return _preview(
            await context.call(rebuilds.propose_rebuild, context.runtime, agent, tests, context.now)
        )


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="Brings the agent's coverage tests up to `count`, reserving 2 for each. `codeOnly` adds no rubric."
    )
    @refusable
    async def start_coverage_build(
        self, info: Info, agent: str, count: int = DEFAULT_TESTS, code_only: bool = False
    ) -> TestBuildResult:
        context = info.context
        return TestBuild.of(
            await coverage_builds.start_coverage(
                context.runtime, context.caller, agent, count, code_only, context.now
            )
        )

    @strawberry.mutation(
        description="Reserves 2 for a finding's test. `reproduce` adds 5, and builds it only if it recurs."
    )
    @refusable
    async def start_finding_build(self, info: Info, finding: ID, reproduce: bool = True) -> TestBuildResult:
        context = info.context
        return TestBuild.of(
            await reproductions.start_finding_test(
                context.runtime, context.caller, finding, reproduce, context.now
            )
        )

    @strawberry.mutation(
        description="Reserves 2 a test. `tests` has names or uids. By default, those that miss their point."
    )
    @refusable
    async def start_rebuild(self, info: Info, agent: str, tests: list[str] | None = None) -> TestBuildResult:
        context = info.context
        return TestBuild.of(
            await rebuilds.start_rebuild(context.runtime, context.caller, agent, tests, context.now)
        )

    @strawberry.mutation(description="No draft is kept.")
    @refusable
    async def cancel_test_build(self, info: Info, uid: ID) -> TestBuildResult:
        return TestBuild.of(await info.context.call(cancel_run, tables.TestBuild, uid, info.context.now))


@strawberry.type
class Subscription:
    @strawberry.subscription(description="The build now, then as replays finish, and last as it ended.")
    async def test_build_progress(self, info: Info, uid: ID) -> AsyncGenerator[TestBuild]:
        async with aclosing(watch_run(info, tables.TestBuild, uid, every_step=True)) as states:
            async for build in states:
                yield TestBuild.of(build)
