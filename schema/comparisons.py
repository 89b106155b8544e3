"""Comparisons of configurations."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Self

import strawberry
from strawberry import ID

from ..core.checks import comparisons, reports, tables
from ..core.kit.paging import Window, page_of_list
from ..core.replays.runs import cancel_run
from ..core.workspaces.callers import owned
from .context import Info
from .limits import HEAVY, PREVIEW
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable
from .replays import Test, load_test
from .runs import Preview, PreviewResult, Run, SideResult, run_fields, watch_run


@strawberry.type
class ComparedTest:
    name: str
    sides: list[SideResult] = strawberry.field(description="In the order of the comparison's `sides`.")
    test_uid: strawberry.Private[str]

    @classmethod
    def of(cls, result: reports.TestResult) -> Self:
        return cls(
            name=result.name, sides=[SideResult.of(side) for side in result.sides], test_uid=result.test_uid
        )

    @strawberry.field
    async def test(self, info: Info) -> Test:
        return await load_test(info, self.test_uid)


@strawberry.type(description="Every test of an agent, replayed on each of one or more configurations.")
class Comparison(Run):
    repeats: int

    @classmethod
    def of(cls, row: tables.Comparison) -> Self:
        return cls(**run_fields(row), repeats=row.repeats)

    @strawberry.field
    def results_url(self, info: Info) -> str:
        return f"{info.context.runtime.settings.public_url}/comparisons/{self.uid}"

    @strawberry.field(
        description="`onlyNotPassed` gives those with a replay that failed or broke, "
        "and then those with one that missed its point.",
        metadata=HEAVY,
    )
    async def tests(
        self, info: Info, first: int = FIRST, after: str | None = None, only_not_passed: bool = False
    ) -> Connection[ComparedTest]:
        report = await self.report(info)
        tests = report.not_passed if only_not_passed else report.tests
        return connection(page_of_list(tests, Window(first, after)), ComparedTest.of)


ComparisonResult = Annotated[Comparison | Refusal, strawberry.union("ComparisonResult")]


@strawberry.type
class Query:
    @strawberry.field
    async def comparison(self, info: Info, uid: ID) -> Comparison:
        return Comparison.of(await info.context.call(owned, tables.Comparison, uid, "comparison"))

    @strawberry.field(metadata=PREVIEW)
    @refusable
    async def comparison_preview(
        self, info: Info, agent: str, configurations: list[ID] | None = None, repeats: int = 1
    ) -> PreviewResult:
        context = info.context
        proposal = await context.call(
            comparisons.propose_comparison, context.runtime, agent, configurations, repeats, context.now
        )
        return Preview.of(proposal)


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="Uses one simulated conversation per test, configuration and repeat. "
        "Without `configurations`, it replays the live one."
    )
    @refusable
    async def start_comparison(
        self, info: Info, agent: str, configurations: list[ID] | None = None, repeats: int = 1
    ) -> ComparisonResult:
        context = info.context
        started = await comparisons.start_comparison(
            context.runtime, context.caller, agent, configurations, repeats, context.now
        )
        return Comparison.of(started)

    @strawberry.mutation
    @refusable
    async def cancel_comparison(self, info: Info, uid: ID) -> ComparisonResult:
        return Comparison.of(await info.context.call(cancel_run, tables.Comparison, uid, info.context.now))


@strawberry.type
class Subscription:
    @strawberry.subscription(description="The comparison now, then as replays finish, and last as it ended.")
    async def comparison_progress(self, info: Info, uid: ID) -> AsyncGenerator[Comparison]:
        async with aclosing(watch_run(info, tables.Comparison, uid, every_step=True)) as states:
            async for comparison in states:
                yield Comparison.of(comparison)
