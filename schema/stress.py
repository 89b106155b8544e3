"""Stress tests."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Self

import strawberry
from strawberry import ID

from ..core.findings import stress, tables
from ..core.findings.stress import DEFAULT_SCENARIOS
from ..core.replays.runs import cancel_run
from ..core.workspaces.callers import owned
from .context import Info
from .findings import Finding
from .limits import HEAVY, PREVIEW
from .refusals import Refusal, refusable
from .runs import Preview, PreviewResult, Run, run_fields, watch_run


@strawberry.type(
    description="Scenarios, played and judged. A replay's `test` is its scenario, and an issue fails it."
)
class StressTest(Run):
    scenarios: int = strawberry.field(description="How many were asked for.")
    focus: str | None

    @classmethod
    def of(cls, row: tables.StressTest) -> Self:
        return cls(**run_fields(row), scenarios=row.scenarios, focus=row.focus)

    @strawberry.field(metadata=HEAVY)
    async def findings(self, info: Info) -> list[Finding]:
        async with info.context.runtime.database.transaction() as session:
            return [Finding.of(row) for row in await stress.findings_of_stress(session, self.uid)]


StressTestResult = Annotated[StressTest | Refusal, strawberry.union("StressTestResult")]


@strawberry.type
class Query:
    @strawberry.field
    async def stress_test(self, info: Info, uid: ID) -> StressTest:
        return StressTest.of(await info.context.call(owned, tables.StressTest, uid, "stress test"))

    @strawberry.field(description="Its `testCount` is the number of scenarios.", metadata=PREVIEW)
    @refusable
    async def stress_test_preview(
        self,
        info: Info,
        agent: str,
        configuration: ID | None = None,
        scenarios: int = DEFAULT_SCENARIOS,
        focus: str | None = None,
    ) -> PreviewResult:
        context = info.context
        proposal = await context.call(
            stress.propose_stress, context.runtime, agent, configuration, scenarios, focus, context.now
        )
        preview = Preview.of(proposal.run)
        preview.test_count = scenarios
        return preview


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="Reserves twice its scenarios. Without `configuration`, it tests the live one."
    )
    @refusable
    async def start_stress_test(
        self,
        info: Info,
        agent: str,
        configuration: ID | None = None,
        scenarios: int = DEFAULT_SCENARIOS,
        focus: str | None = None,
    ) -> StressTestResult:
        context = info.context
        return StressTest.of(
            await stress.start_stress(
                context.runtime, context.caller, agent, configuration, scenarios, focus, context.now
            )
        )

    @strawberry.mutation(description="What it has found is kept. The rest of its reservation is given back.")
    @refusable
    async def cancel_stress_test(self, info: Info, uid: ID) -> StressTestResult:
        return StressTest.of(await info.context.call(cancel_run, tables.StressTest, uid, info.context.now))


@strawberry.type
class Subscription:
    @strawberry.subscription(description="The stress test now, then as replays finish, and last as it ended.")
    async def stress_test_progress(self, info: Info, uid: ID) -> AsyncGenerator[StressTest]:
        async with aclosing(watch_run(info, tables.StressTest, uid, every_step=True)) as states:
            async for run in states:
                yield StressTest.of(run)
