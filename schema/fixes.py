"""Fix proofs, and Make it pass."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Self

import strawberry
from strawberry import ID

from ..core.checks import tables as check_tables
from ..core.fixes import fresh_checks, proofs, reports, tables
from ..core.fixes.patcher import prompt_diff
from ..core.fixes.rule import Effect, ProofVerdict
from ..core.kit.paging import Window, page_of_list
from ..core.workspaces.callers import owned, owned_by_uid
from .checks import Check, CheckResult
from .configurations import Configuration, ConfigurationResult, load_configuration
from .context import Info, Unscoped
from .findings import Finding, load_finding
from .limits import HEAVY, PREVIEW
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable
from .runs import Preview, PreviewResult, Run, SideResult, run_fields, watch_run

strawberry.enum(ProofVerdict, description="`PROPOSED` is for an endpoint agent, where nothing can be proven.")
strawberry.enum(
    Effect,
    name="PatchEffect",
    description="A target is `IMPROVED` or `NOT_IMPROVED`. `DROPPED` is a fall too small to be significant. "
    "A patch is proven when every test is `IMPROVED`, `HELD` or `DROPPED`.",
)


@strawberry.type(
    description="One test without a patch and with it. It is provisional while its replays go on."
)
class PatchedTest:
    test_uid: ID
    name: str
    is_target: bool
    effect: Effect
    p: float | None = strawberry.field(
        description="One-sided Fisher exact: for a target passing more often, and for another test less often."
    )
    before: SideResult
    after: SideResult


@strawberry.type(description="Each builds on the one before.")
class Patch:
    number: int
    reason: str | None = strawberry.field(
        description="The patcher's. Null once the text of a conversation behind it is gone."
    )
    advice: str | None = strawberry.field(description="For an endpoint agent: what to add to its prompt.")
    report: strawberry.Private[reports.ProofReport]

    @strawberry.field(
        description="A unified diff from the unpatched prompt. Null with `advice`.", metadata=HEAVY
    )
    def diff(self) -> str | None:
        definitions = self.report.definitions
        return None if self.advice else prompt_diff(definitions[0], definitions[self.number])

    @strawberry.field(description="It is not among the agent's until it is applied. Null with `advice`.")
    async def configuration(self, info: Info) -> Configuration | None:
        if self.advice:
            return None
        return await load_configuration(info, self.report.sides[self.number].configuration_uid)

    @strawberry.field(description="The other tests are replayed only if every target improved.")
    def tests(self, first: int = FIRST, after: str | None = None) -> Connection[PatchedTest]:
        changes = {} if self.advice else self.report.results.changes(self.number)

        def of(uid: str) -> PatchedTest:
            change, test = changes[uid], self.report.tests[uid]
            return PatchedTest(
                test_uid=ID(uid),
                name=test.name,
                is_target=change.is_target,
                effect=change.effect,
                p=None if change.p is None else float(change.p),
                before=SideResult.of(test.sides[0]),
                after=SideResult.of(test.sides[self.number]),
            )

        return connection(page_of_list(list(changes), Window(first, after)), of)


@strawberry.type(
    description="Patches to a prompt, each replayed against the unpatched one, which is its first side."
)
class FixProof(Run):
    verdict: ProofVerdict | None = strawberry.field(description="Null unless it finished.")
    check_uid: ID | None = strawberry.field(description="In Make it pass, the check that did not pass.")
    fresh_check_refusal: str | None = strawberry.field(description="Why `freshCheck` could not start.")
    row: strawberry.Private[tables.FixProof]

    @classmethod
    def of(cls, row: tables.FixProof) -> Self:
        own = {name: getattr(row, name) for name in ("verdict", "check_uid", "fresh_check_refusal")}
        return cls(**run_fields(row), **own, row=row)

    @strawberry.field(description="Null in Make it pass.")
    async def finding(self, info: Info) -> Finding | None:
        return await load_finding(info, self.row.finding_uid) if self.row.finding_uid else None

    @strawberry.field(description="In Make it pass: the check of the proven patch against live.")
    async def fresh_check(self, info: Info) -> Check | None:
        if self.row.fresh_check_uid is None:
            return None
        return Check.of(await info.context.load(owned_by_uid, self.row.fresh_check_uid, check_tables.Check))

    @strawberry.field(description="The verdict's grounds and its gaps, in plain words.", metadata=HEAVY)
    async def reasons(self, info: Info) -> list[str]:
        return (await self.proof_report(info)).reasons

    @strawberry.field(description="If one is proven, it is the last.", metadata=HEAVY)
    async def patches(self, info: Info) -> list[Patch]:
        report = await self.proof_report(info)
        return [
            Patch(number=each.number, reason=each.reason, advice=each.advice, report=report)
            for each in report.patches
        ]

    async def proof_report(self, info: Info) -> reports.ProofReport:
        return await info.context.load(Unscoped(reports.proof_reports), self.uid)


FixProofResult = Annotated[FixProof | Refusal, strawberry.union("FixProofResult")]


@strawberry.type
class Query:
    @strawberry.field
    async def fix_proof(self, info: Info, uid: ID) -> FixProof:
        return FixProof.of(await info.context.call(owned, tables.FixProof, uid, "fix proof"))

    @strawberry.field(description="Of `startFixProof`.", metadata=PREVIEW)
    @refusable
    async def fix_proof_preview(self, info: Info, finding: ID) -> PreviewResult:
        context = info.context
        proposal = await context.call(proofs.propose_fix, context.runtime, finding, context.now)
        return Preview.of(proposal.run, proposal.notes)

    @strawberry.field(description="Of `startMakeItPass`.", metadata=PREVIEW)
    @refusable
    async def make_it_pass_preview(self, info: Info, check: ID) -> PreviewResult:
        context = info.context
        proposal = await context.call(proofs.propose_make_it_pass, context.runtime, check, context.now)
        return Preview.of(proposal.run, proposal.notes)

    @strawberry.field(description="Of `startFreshCheck`.", metadata=PREVIEW)
    @refusable
    async def fresh_check_preview(self, info: Info, uid: ID, budget: int | None = None) -> PreviewResult:
        context = info.context
        return Preview.of(
            await context.call(fresh_checks.propose_fresh_check, context.runtime, uid, budget, context.now)
        )


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="For a proof whose fresh check could not start, or ended without a verdict."
    )
    @refusable
    async def start_fresh_check(self, info: Info, uid: ID, budget: int | None = None) -> CheckResult:
        context = info.context
        return Check.of(
            await context.call(fresh_checks.start_fresh_check, context.runtime, uid, budget, context.now)
        )

    @strawberry.mutation(
        description="Reserves 40 for each of the finding's tests, and 20 for each other test."
    )
    @refusable
    async def start_fix_proof(self, info: Info, finding: ID) -> FixProofResult:
        context = info.context
        proposal = await context.call(proofs.propose_fix, context.runtime, finding, context.now)
        return FixProof.of(await proofs.start_proof(context.runtime, context.caller, proposal, context.now))

    @strawberry.mutation(
        description="A fix proof on a check's candidate, aimed at the tests that it fell on. "
        "A proven patch then faces a fresh check on the same terms."
    )
    @refusable
    async def start_make_it_pass(self, info: Info, check: ID) -> FixProofResult:
        context = info.context
        proposal = await context.call(proofs.propose_make_it_pass, context.runtime, check, context.now)
        return FixProof.of(await proofs.start_proof(context.runtime, context.caller, proposal, context.now))

    @strawberry.mutation(
        description="Its patches so far are kept, and the rest of its reservation is given back. "
        "Once it has a fresh check, that is cancelled instead."
    )
    @refusable
    async def cancel_fix_proof(self, info: Info, uid: ID) -> FixProofResult:
        return FixProof.of(await info.context.call(proofs.cancel_proof, uid, info.context.now))

    @strawberry.mutation(
        description="Adds the proven patch as a configuration of the agent. It does not go live."
    )
    @refusable
    async def apply_fix_proof_as_configuration(self, info: Info, uid: ID) -> ConfigurationResult:
        return Configuration.of(await info.context.call(proofs.apply_proof, uid, info.context.now))


@strawberry.type
class Subscription:
    @strawberry.subscription(description="The proof now, then as replays finish, and last as it ended.")
    async def fix_proof_progress(self, info: Info, uid: ID) -> AsyncGenerator[FixProof]:
        async with aclosing(watch_run(info, tables.FixProof, uid, every_step=True)) as states:
            async for proof in states:
                yield FixProof.of(proof)
