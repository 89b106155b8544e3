"""Gradings: signals' previews, backfills, and the alignment of a grader with Review's labels."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import asdict
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Self

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from ..core.graders import backfills, grading_requests, gradings, tables
from ..core.graders.tables import GradingPurpose
from ..core.kit.paging import Window
from ..core.plans import ledger
from ..core.replays.tables import RunStatus
from ..core.workspaces.callers import owned
from .context import Info, Unscoped
from .conversations import Conversation, load_conversation
from .graders import RulingCounts
from .limits import HEAVY, PREVIEW
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable, refusal_of
from .runs import Progress, watch_job
from .usage import Balance, Reservation

strawberry.enum(GradingPurpose)


@strawberry.type(
    description="A grader against Review's labels. Conversations with no verdict are in no cell."
)
class Alignment:
    both_pass: int
    both_fail: int
    missed: int = strawberry.field(description="The label fails it, and the grader passes it.")
    false_alarms: int
    agreement: float | None
    kappa: float | None = strawberry.field(description="Cohen's. Null when both give one answer throughout.")


@strawberry.type
class GradingItem:
    label: bool | None = strawberry.field(description="In an alignment, whether Review passed it.")
    holds: bool | None = strawberry.field(description="A pass or a yes. Null is no verdict.")
    reason: str | None
    conversation_uid: strawberry.Private[str]

    @classmethod
    def of(cls, row: tables.GradingItem) -> Self:
        return cls(label=row.label, holds=row.holds, reason=row.reason, conversation_uid=row.conversation_uid)

    @strawberry.field
    async def conversation(self, info: Info) -> Conversation:
        return await load_conversation(info, self.conversation_uid)


@strawberry.type(description="A job that runs one grader or signal on conversations that have already ended.")
class Grading:
    uid: ID
    purpose: GradingPurpose
    name: str = strawberry.field(description="The category, or the signal.")
    is_signal: bool
    rule: JSON
    status: RunStatus
    error: str | None
    started_by: str
    created_at: datetime
    ended_at: datetime | None
    progress: Progress
    is_charged: strawberry.Private[bool]

    @classmethod
    def of(cls, row: tables.Grading) -> Self:
        names = (
            "uid",
            "purpose",
            "name",
            "is_signal",
            "rule",
            "status",
            "error",
            "started_by",
            "created_at",
            "ended_at",
        )
        return cls(
            **{name: getattr(row, name) for name in names},
            progress=Progress(done=row.done, planned=row.planned),
            is_charged=backfills.is_charged(row.purpose, row.judge_model_uid is not None) and row.planned > 0,
        )

    @strawberry.field(description="Null for one that is free.")
    async def reservation(self, info: Info) -> Reservation | None:
        return (
            Reservation.of(await info.context.load(ledger.reservations_by_job, self.uid))
            if self.is_charged
            else None
        )

    @strawberry.field(
        description="Null for a backfill, whose rulings are in its grader's or signal's counts."
    )
    async def counts(self, info: Info) -> RulingCounts | None:
        if self.purpose is GradingPurpose.BACKFILL:
            return None
        return RulingCounts.of((await info.context.load(Unscoped(gradings.summaries_of), self.uid)).counts)

    @strawberry.field(description="Null unless it is an alignment.")
    async def alignment(self, info: Info) -> Alignment | None:
        if self.purpose is not GradingPurpose.ALIGNMENT:
            return None
        table = (await info.context.load(Unscoped(gradings.summaries_of), self.uid)).confusion
        agreement, kappa = (None if each is None else float(each) for each in (table.agreement, table.kappa))
        return Alignment(**asdict(table), agreement=agreement, kappa=kappa)

    @strawberry.field(
        description="Newest first. A backfill keeps only those that got no verdict.", metadata=HEAVY
    )
    async def items(
        self, info: Info, only_disagreements: bool = False, first: int = FIRST, after: str | None = None
    ) -> Connection[GradingItem]:
        async with info.context.runtime.database.transaction() as session:
            page = await gradings.items_of(session, self.uid, only_disagreements, Window(first, after))
        return connection(page, GradingItem.of)


@strawberry.input(
    description="An alignment takes a category, a preview a signal, and a backfill one or the other."
)
class GradingInput:
    purpose: GradingPurpose
    category: str | None = None
    signal: str | None = None
    unsaved_signal: JSON | None = strawberry.field(
        default=None, description="To preview one before saving it."
    )
    most: int | None = strawberry.field(
        default=None, description="Take only the newest so many conversations."
    )

    def value(self) -> grading_requests.GradingRequest:
        return grading_requests.GradingRequest(**vars(self))


@strawberry.type(description="What starting would do. Asking reserves nothing and calls no model.")
class GradingPreview:
    conversations: int
    reserves: int = strawberry.field(description="Judged conversations. What is not used is given back.")
    estimated_cost: Decimal | None = strawberry.field(
        description="At the judge's list price. Null is unknown."
    )
    allowance: Balance
    refusal: Refusal | None = strawberry.field(description="Set when the allowance cannot pay for it.")


GradingResult = Annotated[Grading | Refusal, strawberry.union("GradingResult")]
GradingPreviewResult = Annotated[GradingPreview | Refusal, strawberry.union("GradingPreviewResult")]


@strawberry.type
class Query:
    @strawberry.field
    async def grading(self, info: Info, uid: ID) -> Grading:
        return Grading.of(await info.context.call(owned, tables.Grading, uid, "grading"))

    @strawberry.field(metadata=PREVIEW)
    @refusable
    async def grading_preview(self, info: Info, agent: str, grading: GradingInput) -> GradingPreviewResult:
        context = info.context
        proposal = await context.call(
            grading_requests.propose_requested, context.runtime, agent, grading.value(), context.now
        )
        return GradingPreview(
            conversations=proposal.estimate.conversations,
            reserves=proposal.reserves,
            estimated_cost=proposal.estimate.cost,
            allowance=Balance.of(proposal.balance),
            refusal=refusal_of(proposal.require_allowance),
        )


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="A judged preview or backfill reserves one judged conversation for each."
    )
    @refusable
    async def start_grading(self, info: Info, agent: str, grading: GradingInput) -> GradingResult:
        context = info.context
        return Grading.of(
            await context.call(
                grading_requests.start_grading, context.runtime, agent, grading.value(), context.now
            )
        )

    @strawberry.mutation(description="What it has ruled on is kept and counted. The rest is given back.")
    @refusable
    async def cancel_grading(self, info: Info, uid: ID) -> GradingResult:
        return Grading.of(await info.context.call(gradings.cancel_grading, uid, info.context.now))


@strawberry.type
class Subscription:
    @strawberry.subscription(description="The grading now, then as it goes on, and last as it ended.")
    async def grading_progress(self, info: Info, uid: ID) -> AsyncGenerator[Grading]:
        async def state(row: tables.Grading) -> object:
            return row.status, row.done, row.planned

        async with aclosing(watch_job(info, tables.Grading, uid, state)) as states:
            async for row in states:
                yield Grading.of(row)
