"""Check on a candidate: a check, and the tests for it if the agent has none."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Self

import strawberry
from strawberry import ID

from ..core.checks import tables as check_tables
from ..core.findings import tables as finding_tables
from ..core.findings.coverage_builds import DEFAULT_TESTS
from ..core.workflows import candidate_checks, tables
from ..core.workflows.tables import CandidateCheckStage, TestSource
from ..core.workspaces.callers import owned, owned_by_uid
from .builds import TestBuild
from .checks import Check
from .context import Info
from .judging import HistoryPreview
from .limits import PREVIEW
from .refusals import Refusal, refusable, refusal_of
from .runs import Progress, load_progress, watch_job
from .usage import Balance

if TYPE_CHECKING:
    from .agents import Agent

strawberry.enum(CandidateCheckStage)
strawberry.enum(TestSource)


@strawberry.type
class CandidateCheck:
    uid: ID
    model: str
    source: TestSource
    stage: CandidateCheckStage
    message: str = strawberry.field(description="Where it is, or why it stopped, in plain words.")
    offers_coverage: bool = strawberry.field(
        description="It stopped for want of an issue. Start again with `COVERAGE`."
    )
    started_by: str
    created_at: datetime
    ended_at: datetime | None
    agent_uid: strawberry.Private[str]
    build_uids: strawberry.Private[list[str]]
    check_uid: strawberry.Private[str | None]

    @classmethod
    def of(cls, row: tables.CandidateCheck) -> Self:
        names = (
            "uid",
            "model",
            "source",
            "stage",
            "message",
            "offers_coverage",
            "started_by",
            "created_at",
            "ended_at",
            "agent_uid",
            "build_uids",
            "check_uid",
        )
        return cls(**{name: getattr(row, name) for name in names})

    @strawberry.field
    async def agent(self, info: Info) -> Annotated["Agent", strawberry.lazy(".agents")]:
        from .agents import load_agent

        return await load_agent(info, self.agent_uid)

    @strawberry.field(description="Its reproductions, or its build of coverage tests.")
    async def builds(self, info: Info) -> list[TestBuild]:
        rows = await info.context.load_many(owned_by_uid, self.build_uids, finding_tables.TestBuild)
        return [TestBuild.of(row) for row in rows.values()]

    @strawberry.field
    async def check(self, info: Info) -> Check | None:
        return (
            Check.of(await info.context.load(owned_by_uid, self.check_uid, check_tables.Check))
            if self.check_uid
            else None
        )

    @strawberry.field(description="Of the replays of its present stage.")
    async def progress(self, info: Info) -> Progress:
        return await self.replayed(info)

    async def replayed(self, info: Info) -> Progress:
        return await load_progress(info, [self.check_uid] if self.check_uid else self.build_uids)


@strawberry.input(description="How an agent without tests is to get them.")
class CandidateCheckInput:
    source: TestSource = TestSource.FINDINGS
    tests: int = strawberry.field(default=DEFAULT_TESTS, description="For coverage tests, as is `codeOnly`.")
    code_only: bool = False
    history: int | None = strawberry.field(
        default=None,
        description="How much imported history to judge. Left out, a preview counts all of it and a start judges none.",
    )


def _choices(given: CandidateCheckInput | None, history: int | None) -> candidate_checks.Choices:
    given = given or CandidateCheckInput()
    return candidate_checks.Choices(
        given.source, given.tests, given.code_only, history if given.history is None else given.history
    )


@strawberry.type(description="What starting would do. Asking reserves nothing and calls no model.")
class CandidateCheckPreview:
    source: TestSource | None = strawberry.field(
        description="Null if the agent has tests, and is checked at once."
    )
    most_tests: int
    reserves: int = strawberry.field(
        description="The most simulated conversations that its jobs reserve in all."
    )
    allowance: Balance
    waiting: int = strawberry.field(description="Conversations that are yet to be judged, history aside.")
    history: HistoryPreview | None
    notes: list[str]
    refusal: Refusal | None = strawberry.field(description="Set when the allowance cannot pay for it.")


CandidateCheckResult = Annotated[CandidateCheck | Refusal, strawberry.union("CandidateCheckResult")]
CandidateCheckPreviewResult = Annotated[
    CandidateCheckPreview | Refusal, strawberry.union("CandidateCheckPreviewResult")
]


@strawberry.type
class Query:
    @strawberry.field
    async def candidate_check(self, info: Info, uid: ID) -> CandidateCheck:
        return CandidateCheck.of(
            await info.context.call(owned, tables.CandidateCheck, uid, "check on a candidate")
        )

    @strawberry.field(metadata=PREVIEW)
    @refusable
    async def candidate_check_preview(
        self, info: Info, agent: str, model: str, choices: CandidateCheckInput | None = None
    ) -> CandidateCheckPreviewResult:
        context = info.context
        proposal = await context.call(
            candidate_checks.propose_candidate_check,
            context.runtime,
            agent,
            model,
            _choices(choices, None),
            context.now,
        )
        return CandidateCheckPreview(
            source=proposal.source,
            most_tests=proposal.most_tests,
            reserves=proposal.reserves,
            allowance=Balance.of(proposal.balance),
            waiting=proposal.waiting,
            history=HistoryPreview.of(proposal.history) if proposal.history else None,
            notes=proposal.notes,
            refusal=refusal_of(proposal.require_allowance),
        )


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="Checks the model. An agent without tests first gets some from its traffic."
    )
    @refusable
    async def start_candidate_check(
        self, info: Info, agent: str, model: str, choices: CandidateCheckInput | None = None
    ) -> CandidateCheckResult:
        context = info.context
        return CandidateCheck.of(
            await candidate_checks.start_candidate_check(
                context.runtime, context.caller, agent, model, _choices(choices, 0), context.now
            )
        )

    @strawberry.mutation(
        description="Its builds and its check are cancelled too. Tests that it has made stay."
    )
    @refusable
    async def cancel_candidate_check(self, info: Info, uid: ID) -> CandidateCheckResult:
        return CandidateCheck.of(
            await info.context.call(candidate_checks.cancel_candidate_check, uid, info.context.now)
        )


@strawberry.type
class Subscription:
    @strawberry.subscription(description="Where it is now, then at each step, and last as it ended.")
    async def candidate_check_progress(self, info: Info, uid: ID) -> AsyncGenerator[CandidateCheck]:
        async def state(row: tables.CandidateCheck) -> object:
            return row.stage, row.message, await CandidateCheck.of(row).replayed(info)

        async with aclosing(watch_job(info, tables.CandidateCheck, uid, state)) as states:
            async for row in states:
                yield CandidateCheck.of(row)
