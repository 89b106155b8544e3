"""Training verifications."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Self

import strawberry
from strawberry import ID

from ..core.checks import reports
from ..core.checks.verdict import TestOutcome
from ..core.kit.paging import Window, page_of_list
from ..core.replays.runs import cancel_run
from ..core.training import tables, verification
from ..core.training.improvement import Conclusion, Improvement, conclude
from ..core.workspaces.callers import owned
from .context import Info
from .limits import HEAVY, PREVIEW
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable
from .replays import Test, load_test
from .runs import Preview, PreviewResult, Run, SideResult, run_fields, watch_run

strawberry.enum(
    Improvement, description="`INCONCLUSIVE` is for replays that broke, or never reached a point."
)


@strawberry.type
class VerifiedTest:
    name: str
    outcome: TestOutcome = strawberry.field(description="As in a check, with the base model in live's place.")
    base: SideResult
    trained: SideResult
    test_uid: strawberry.Private[str]

    @classmethod
    def of(cls, result: reports.TestResult) -> Self:
        base, trained = map(SideResult.of, result.sides)
        return cls(
            name=result.name, outcome=result.outcome, base=base, trained=trained, test_uid=result.test_uid
        )

    @strawberry.field
    async def test(self, info: Info) -> Test:
        return await load_test(info, self.test_uid)


@strawberry.type(
    description="An agent's tests on a base model and on the one trained from it. The base is its first side."
)
class Verification(Run):
    training_uid: ID
    improvement: Improvement | None = strawberry.field(description="Null unless it finished.")
    seen_test_uids: strawberry.Private[list[str]]

    @classmethod
    def of(cls, row: tables.Verification) -> Self:
        own = {name: getattr(row, name) for name in ("training_uid", "improvement", "seen_test_uids")}
        return cls(**run_fields(row), **own)

    async def _conclusion(self, info: Info) -> Conclusion | None:
        if self.improvement is None:
            return None
        return conclude([test.pair for test in (await self.report(info)).tests])

    @strawberry.field(
        description="Fisher's exact test over all the tests together, one-sided in the direction seen.",
        metadata=HEAVY,
    )
    async def p(self, info: Info) -> float | None:
        return conclusion.p if (conclusion := await self._conclusion(info)) else None

    @strawberry.field(metadata=HEAVY)
    async def reasons(self, info: Info) -> list[str]:
        return conclusion.reasons if (conclusion := await self._conclusion(info)) else []

    @strawberry.field(description="The model was trained on the customers of these.")
    async def left_out(self, info: Info) -> list[Test]:
        return [await load_test(info, uid) for uid in self.seen_test_uids]

    @strawberry.field(metadata=HEAVY)
    async def tests(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[VerifiedTest]:
        return connection(
            page_of_list((await self.report(info)).tests, Window(first, after)), VerifiedTest.of
        )


VerificationResult = Annotated[Verification | Refusal, strawberry.union("VerificationResult")]


@strawberry.type
class Query:
    @strawberry.field
    async def verification(self, info: Info, uid: ID) -> Verification:
        return Verification.of(await info.context.call(owned, tables.Verification, uid, "verification"))

    @strawberry.field(metadata=PREVIEW)
    @refusable
    async def verification_preview(
        self, info: Info, training: ID, base_model: str | None = None
    ) -> PreviewResult:
        context = info.context
        proposed = await context.call(
            verification.propose_verification, context.runtime, training, base_model, context.now
        )
        return Preview.of(proposed.run, proposed.notes)


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="For owners and admins. Reserves 10 per test. `baseModel` is from the catalog. Without it, the "
        "base is the one served beside the trained model."
    )
    @refusable
    async def start_verification(
        self, info: Info, training: ID, base_model: str | None = None
    ) -> VerificationResult:
        context = info.context
        return Verification.of(
            await verification.start_verification(
                context.runtime, context.caller, training, base_model, context.now
            )
        )

    @strawberry.mutation
    @refusable
    async def cancel_verification(self, info: Info, uid: ID) -> VerificationResult:
        return Verification.of(
            await info.context.call(cancel_run, tables.Verification, uid, info.context.now)
        )


@strawberry.type
class Subscription:
    @strawberry.subscription(
        description="The verification now, then as replays finish, and last as it ended."
    )
    async def verification_progress(self, info: Info, uid: ID) -> AsyncGenerator[Verification]:
        async with aclosing(watch_run(info, tables.Verification, uid, every_step=True)) as states:
            async for run in states:
                yield Verification.of(run)
