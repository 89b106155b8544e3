"""Model checks."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from decimal import Decimal
from typing import Annotated, Self

import strawberry
from strawberry import ID

from ..core.agents.tables import Agent
from ..core.checks import checks, measures, offers, opportunity, reasons, reports, tables
from ..core.checks.decisive import Evidence
from ..core.checks.verdict import TestOutcome, Verdict
from ..core.conversations.spend import Spend, spend_of
from ..core.kit.clock import Clock
from ..core.kit.database import Session
from ..core.kit.paging import Window, page_of_list
from ..core.replays.runs import cancel_run, sides_of
from ..core.rollouts import rechecks
from ..core.switches import switches
from ..core.training.exposure import exposures_of
from ..core.workspaces.callers import Caller, owned, owned_by_uid
from .catalog import Model
from .configurations import Configuration, ConfigurationResult
from .context import Info, Unscoped
from .coverage import Coverage, coverage_of_check
from .decisive import Decisive, DecisiveInput, DecisiveOffer, terms_of
from .limits import HEAVY, PREVIEW
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable
from .replays import Test, load_test
from .runs import Preview, PreviewResult, Run, Side, SideResult, model_of_side, run_fields, watch_run

strawberry.enum(Verdict)
strawberry.enum(
    TestOutcome,
    description="`DROPPED` is a fall too small to be significant. A decisive check has `CLEARED` for a test that is "
    "shown not to have collapsed, and `UNCLEARED` for one that is not, in place of `DROPPED`, `HELD` and `IMPROVED`.",
)


@strawberry.type(description="One test in a check. It is provisional until the check has its verdict.")
class CheckedTest:
    name: str
    outcome: TestOutcome
    p: float | None = strawberry.field(
        description="One-sided Fisher exact or, in a decisive check, anytime-valid and corrected for the number of "
        "tests. Null when the test was not compared."
    )
    live: SideResult
    candidate: SideResult
    flaky_on_live: bool = strawberry.field(
        description="Live passed some of its replays here, and not others."
    )
    explanation: str | None
    test_uid: strawberry.Private[str]

    @classmethod
    def of(cls, result: reports.TestResult) -> Self:
        live, candidate = result.sides
        return cls(
            name=result.name,
            outcome=result.outcome,
            p=result.p,
            flaky_on_live=result.flaky_on_live,
            live=SideResult.of(live),
            candidate=SideResult.of(candidate),
            explanation=result.explanation,
            test_uid=result.test_uid,
        )

    @strawberry.field
    async def test(self, info: Info) -> Test:
        return await load_test(info, self.test_uid)


@strawberry.type(
    description="A projection: 30 days of production's spend, times the cost ratio that a check measured."
)
class ProjectedSavings:
    spend: Decimal = strawberry.field(description="The priced spend of the step that the agent follows.")
    projected_spend: Decimal
    saving: Decimal = strawberry.field(description="Negative when the candidate costs more.")


@strawberry.type(description="Whether an agent can switch from its live model to a candidate.")
class Check(Run):
    verdict: Verdict | None = strawberry.field(description="Null unless the check finished.")
    continues_uid: ID | None = strawberry.field(
        description="The inconclusive check that it was started from."
    )
    shortlist_uid: ID | None
    left_out_uids: strawberry.Private[list[str]]
    evidence: strawberry.Private[Evidence | None]

    @classmethod
    def of(cls, row: tables.Check) -> Self:
        own = {name: getattr(row, name) for name in ("verdict", "continues_uid", "shortlist_uid", "evidence")}
        return cls(**run_fields(row), **own, left_out_uids=row.left_out_test_uids)

    @strawberry.field(description="It passed, but live passed no replay, so nothing could have regressed.")
    async def proves_nothing(self, info: Info) -> bool:
        return self.verdict is Verdict.PASS and await info.context.load(Unscoped(checks.are_hollow), self.uid)

    @strawberry.field(description="Null for an ordinary check. It changes as each round is completed.")
    def decisive(self) -> Decisive | None:
        return Decisive.of(self.evidence) if self.evidence else None

    @strawberry.field(
        description="An inconclusive check's next step, if more replays could settle it: see `continueCheck`.",
        metadata=HEAVY,
    )
    async def decisive_offer(self, info: Info) -> DecisiveOffer | None:
        report = await self.report(info)
        is_offered = offers.offers_decisive(self.verdict, report)
        return DecisiveOffer(**vars(offers.decisive_offer(report))) if is_offered else None

    @strawberry.field(description="The latest decisive check to be started from it.")
    async def continuation_uid(self, info: Info) -> ID | None:
        uid = await info.context.load(Unscoped(checks.continuations_of), self.uid)
        return ID(uid) if uid else None

    @strawberry.field(description="It did not pass, and the candidate fell on some test.", metadata=HEAVY)
    async def offers_make_it_pass(self, info: Info) -> bool:
        return bool(offers.tests_to_mend(self.verdict, await self.report(info)))

    @strawberry.field(description="Whether `switchLive` would take it now.", metadata=HEAVY)
    async def offers_switch_live(self, info: Info) -> bool:
        async with info.context.runtime.database.transaction() as session:
            return await switches.can_switch_live(session, self.uid, info.context.now)

    @strawberry.field(description="The verdict's grounds and its gaps, in plain words.", metadata=HEAVY)
    async def reasons(self, info: Info) -> list[str]:
        if self.verdict is None:
            return []
        grounds = reasons.reasons_for(self.verdict, await self.report(info), len(self.left_out_uids))
        exposure = await info.context.load(Unscoped(exposures_of), self.uid)
        return [*grounds, *(exposure.warnings if exposure else ())]

    @strawberry.field(description="If its candidate is a model that was trained here.", metadata=HEAVY)
    async def training_uid(self, info: Info) -> ID | None:
        exposure = await info.context.load(Unscoped(exposures_of), self.uid)
        return ID(exposure.training.uid) if exposure and not exposure.training.deleted_at else None

    @strawberry.field(description="`candidate.model`, without reading the replays. For lists.")
    async def candidate_model(self, info: Info) -> Model | None:
        _, candidate = await info.context.load(Unscoped(sides_of), self.uid)
        return await model_of_side(info, candidate)

    @strawberry.field(
        description="The candidate ran another configuration than live did, such as a patched prompt."
    )
    async def changes_configuration(self, info: Info) -> bool:
        live, candidate = await info.context.load(Unscoped(sides_of), self.uid)
        return live.configuration_uid != candidate.configuration_uid

    @strawberry.field(metadata=HEAVY)
    async def live(self, info: Info) -> Side:
        return Side.of((await self.report(info)).sides[0])

    @strawberry.field(metadata=HEAVY)
    async def candidate(self, info: Info) -> Side:
        return Side.of((await self.report(info)).sides[1])

    @strawberry.field(
        description="The candidate's measured cost over live's. Null is unknown.", metadata=HEAVY
    )
    async def cost_ratio(self, info: Info) -> float | None:
        ratio = measures.cost_ratio(*(await self.report(info)).sides)
        return None if ratio is None else float(ratio)

    @strawberry.field(description="Null without a verdict, a cost ratio or priced traffic.", metadata=HEAVY)
    async def projected_savings(self, info: Info) -> ProjectedSavings | None:
        if self.verdict is None:
            return None
        spent = await info.context.load(_spends, self.agent_uid, info.context.runtime.clock)
        line = opportunity.savings_line(spent, *(await self.report(info)).sides)
        if line is None:
            return None
        return ProjectedSavings(
            spend=line.spend, projected_spend=line.projected, saving=line.spend - line.projected
        )

    @strawberry.field(metadata=HEAVY)
    async def tests(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[CheckedTest]:
        return connection(page_of_list((await self.report(info)).tests, Window(first, after)), CheckedTest.of)

    @strawberry.field(
        description="Of its tests that were compared and that live passed. Null without a verdict.",
        metadata=PREVIEW,
    )
    async def coverage(self, info: Info) -> Coverage | None:
        return (
            await coverage_of_check(info, self.agent_uid, await self.report(info)) if self.verdict else None
        )

    @strawberry.field(description="Tests whose last replays on live had never reached their point.")
    async def left_out(self, info: Info) -> list[Test]:
        return await asyncio.gather(*(load_test(info, uid) for uid in self.left_out_uids))


async def _spends(
    session: Session, caller: Caller, agent_uids: Sequence[str], clock: Clock
) -> dict[str, Spend]:
    agents = await owned_by_uid(session, caller, agent_uids, Agent)
    return {uid: await spend_of(session, agent, clock()) for uid, agent in agents.items()}


CheckResult = Annotated[Check | Refusal, strawberry.union("CheckResult")]


@strawberry.type
class Query:
    @strawberry.field
    async def check(self, info: Info, uid: ID) -> Check:
        return Check.of(await info.context.call(owned, tables.Check, uid, "check"))

    @strawberry.field(description="Of the whole workspace, the latest started first.")
    async def checks(
        self, info: Info, with_verdict: bool = False, first: int = FIRST, after: str | None = None
    ) -> Connection[Check]:
        page = await info.context.call(checks.workspace_checks, with_verdict, Window(first, after))
        return connection(page, Check.of)

    @strawberry.field(description="Of `startCheck`.", metadata=PREVIEW)
    @refusable
    async def check_preview(
        self,
        info: Info,
        agent: str,
        model: str | None = None,
        configuration: ID | None = None,
        decisive: DecisiveInput | None = None,
    ) -> PreviewResult:
        context = info.context
        return Preview.of(
            await context.call(
                checks.propose_check,
                context.runtime,
                agent,
                model,
                context.now,
                terms_of(decisive),
                configuration,
            )
        )

    @strawberry.field(description="Of `continueCheck`.", metadata=PREVIEW)
    @refusable
    async def continuation_preview(
        self, info: Info, uid: ID, margin_points: float | None = None, budget: int | None = None
    ) -> PreviewResult:
        context = info.context
        return Preview.of(
            await context.call(
                rechecks.propose_continuation, context.runtime, uid, margin_points, budget, context.now
            )
        )


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="`agent` is a uid or a name, and `model` a name in the catalog. The candidate runs "
        "`configuration`, or else the live one. It reserves 10 simulated conversations a test, or the budget if it "
        "is `decisive`, and returns once it is queued."
    )
    @refusable
    async def start_check(
        self,
        info: Info,
        agent: str,
        model: str | None = None,
        configuration: ID | None = None,
        decisive: DecisiveInput | None = None,
    ) -> CheckResult:
        context, terms = info.context, terms_of(decisive)
        return Check.of(
            await checks.start_check(
                context.runtime, context.caller, agent, model, context.now, terms, configuration
            )
        )

    @strawberry.mutation(
        description="Starts a decisive check of an inconclusive one's candidate, on fresh replays. "
        "What is left out is as in its `decisiveOffer`."
    )
    @refusable
    async def continue_check(
        self, info: Info, uid: ID, margin_points: float | None = None, budget: int | None = None
    ) -> CheckResult:
        context = info.context
        return Check.of(
            await rechecks.continue_check(
                context.runtime, context.caller, uid, margin_points, budget, context.now
            )
        )

    @strawberry.mutation(description="Finished replays are kept and counted. The rest is given back.")
    @refusable
    async def cancel_check(self, info: Info, uid: ID) -> CheckResult:
        return Check.of(await info.context.call(cancel_run, tables.Check, uid, info.context.now))

    @strawberry.mutation(
        description="Adds the checked model as a configuration of the agent. It does not go live."
    )
    @refusable
    async def apply_check_as_configuration(self, info: Info, uid: ID) -> ConfigurationResult:
        return Configuration.of(await info.context.call(checks.apply_as_configuration, uid, info.context.now))


@strawberry.type
class Subscription:
    @strawberry.subscription(description="The check now, then as replays finish, and last as it ended.")
    async def check_progress(self, info: Info, uid: ID) -> AsyncGenerator[Check]:
        async with aclosing(watch_run(info, tables.Check, uid, every_step=True)) as states:
            async for check in states:
                yield Check.of(check)

    @strawberry.subscription(description="The check now and, if it is still going, once more when it ends.")
    async def check_verdict(self, info: Info, uid: ID) -> AsyncGenerator[Check]:
        async with aclosing(watch_run(info, tables.Check, uid, every_step=False)) as states:
            async for check in states:
                yield Check.of(check)
