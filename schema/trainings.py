"""Trainings, and what can be done with a trained model."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Self

import msgspec
import strawberry
from strawberry import ID

from ..core.kit.paging import Window
from ..core.replays import tables as replay_tables
from ..core.replays.own_models import own_model_of
from ..core.replays.tables import RunStatus
from ..core.training import exposure, protocols, serving, tables, trainings, verification
from ..core.workspaces.callers import owned_by_uid
from .checks import Check, CheckResult
from .context import Info
from .conversations import Deleted, DeletedResult
from .datasets import Dataset
from .decisive import DecisiveInput, terms_of
from .limits import HEAVY, PREVIEW
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable
from .replays import Test
from .rollouts import Upstream, UpstreamInput, UpstreamPrice, UpstreamResult
from .runs import Preview, PreviewResult, Progress, watch_job
from .verifications import Verification

if TYPE_CHECKING:
    from .agents import Agent


@strawberry.input(description="What is left out is the trainer's to choose.")
class TrainingInput:
    dataset: ID
    trainer: str | None = None
    base_model: str | None = strawberry.field(default=None, description="Needed if several are enabled.")
    epochs: int | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    rank: int | None = None
    max_tokens: int | None = strawberry.field(
        default=None, description="For one example. None is ever cut short."
    )
    skip_long: bool = strawberry.field(
        default=False, description="Leave out longer examples, and do not fail."
    )

    def value(self) -> trainings.Request:
        options = {name: getattr(self, name) for name in protocols.TrainingOptions.__struct_fields__}
        return trainings.Request(
            self.dataset, self.trainer, self.base_model, protocols.TrainingOptions(**options)
        )


@strawberry.type(description="As `TrainingInput` gave them.")
class TrainingOptions:
    epochs: int | None
    learning_rate: float | None
    batch_size: int | None
    rank: int | None
    max_tokens: int | None
    skip_long: bool


@strawberry.type(description="What starting would do. A training uses no allowance.")
class TrainingPreview:
    trainer: str
    base_model: str
    dataset: Dataset
    notes: list[str]


@strawberry.type(description="It has one of the two.")
class Loss:
    step: int
    train: float | None
    validation: float | None


@strawberry.type(description="Where a trained model answers. Its key is write-only.")
class Serving:
    base_url: str
    model: str
    base_name: str | None = strawberry.field(description="What the same server calls the base model.")
    price: UpstreamPrice
    has_key: bool
    key_header: str
    timeout_seconds: int
    set_at: datetime

    @classmethod
    def of(cls, row: replay_tables.Serving) -> Self:
        own = own_model_of(row.own_model)
        return cls(
            base_url=row.base_url,
            model=own.name,
            base_name=row.base_name,
            price=UpstreamPrice(
                input=own.input_rate, cached_input=own.cached_input_rate, output=own.output_rate
            ),
            has_key=own.sealed_key is not None,
            key_header=own.key_header,
            timeout_seconds=own.timeout_seconds,
            set_at=row.created_at,
        )


@strawberry.type
class Training:
    uid: ID
    status: RunStatus
    error: str | None
    started_by: str
    created_at: datetime
    ended_at: datetime | None
    trainer: str
    base_model: str
    options: TrainingOptions
    progress: Progress = strawberry.field(description="In steps. `planned` is 0 until the trainer knows.")
    activity: str | None = strawberry.field(description="What it is doing. Null once it has ended.")
    losses: list[Loss] = strawberry.field(
        description="In order, thinned to 500 of each kind.", metadata=HEAVY
    )
    notes: list[str]
    model: str | None = strawberry.field(
        description="Once it has finished: a folder on the server, or a hosted service's name for the model."
    )
    row: strawberry.Private[tables.Training]

    @classmethod
    def of(cls, row: tables.Training) -> Self:
        names = ("uid", "status", "error", "started_by", "created_at", "ended_at", "trainer", "base_model")
        report = trainings.report_of(row)
        return cls(
            **{name: getattr(row, name) for name in names},
            options=TrainingOptions(**msgspec.structs.asdict(trainings.options_of(row))),
            progress=Progress(done=report.step, planned=report.steps),
            activity=None if row.has_ended else report.activity,
            losses=[Loss(**msgspec.structs.asdict(each)) for each in report.losses],
            notes=report.notes,
            model=report.model if row.status is RunStatus.FINISHED else None,
            row=row,
        )

    @strawberry.field
    async def agent(self, info: Info) -> Annotated["Agent", strawberry.lazy(".agents")]:
        from .agents import load_agent

        return await load_agent(info, self.row.agent_uid)

    @strawberry.field
    async def dataset(self, info: Info) -> Dataset:
        return Dataset.of(await info.context.load(owned_by_uid, self.row.dataset_uid, tables.Dataset))

    @strawberry.field
    async def serving(self, info: Info) -> Serving | None:
        uid = self.row.serving_uid
        return Serving.of(await info.context.load(owned_by_uid, uid, replay_tables.Serving)) if uid else None

    @strawberry.field(
        description="Tests added since its dataset, whose customers it was trained on.", metadata=HEAVY
    )
    async def seen_tests(self, info: Info) -> list[Test]:
        async with info.context.runtime.database.transaction() as session:
            return list(
                map(Test.of, await exposure.seen_tests(session, self.row.agent_uid, self.row.dataset_uid))
            )

    @strawberry.field(description="Newest first.", metadata=HEAVY)
    async def verifications(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[Verification]:
        async with info.context.runtime.database.transaction() as session:
            page = await verification.verifications_of(session, self.row, Window(first, after))
        return connection(page, Verification.of)

    @strawberry.field(description="Of its model where that is served now, newest first.", metadata=HEAVY)
    async def checks(self, info: Info, first: int = FIRST, after: str | None = None) -> Connection[Check]:
        async with info.context.runtime.database.transaction() as session:
            return connection(await serving.checks_of(session, self.row, Window(first, after)), Check.of)


TrainingResult = Annotated[Training | Refusal, strawberry.union("TrainingResult")]
TrainingPreviewResult = Annotated[TrainingPreview | Refusal, strawberry.union("TrainingPreviewResult")]


@strawberry.type
class Query:
    @strawberry.field
    async def training(self, info: Info, uid: ID) -> Training:
        return Training.of(await info.context.call(trainings.get_training, uid))

    @strawberry.field(metadata=PREVIEW)
    @refusable
    async def training_preview(self, info: Info, training: TrainingInput) -> TrainingPreviewResult:
        context = info.context
        plan = await context.call(
            trainings.plan_training, context.runtime.settings, context.trainers, training.value()
        )
        return TrainingPreview(
            trainer=plan.trainer,
            base_model=plan.base_model,
            dataset=Dataset.of(plan.dataset),
            notes=plan.notes,
        )

    @strawberry.field(metadata=PREVIEW)
    @refusable
    async def trained_check_preview(
        self, info: Info, training: ID, decisive: DecisiveInput | None = None
    ) -> PreviewResult:
        context = info.context
        return Preview.of(
            *await context.call(
                serving.propose_trained_check, context.runtime, training, terms_of(decisive), context.now
            )
        )


@strawberry.type
class Mutation:
    @strawberry.mutation(description="For owners and admins. It uses no allowance.")
    @refusable
    async def start_training(self, info: Info, training: TrainingInput) -> TrainingResult:
        context = info.context
        return Training.of(
            await context.call(
                trainings.start_training,
                context.runtime.settings,
                context.trainers,
                training.value(),
                context.now,
            )
        )

    @strawberry.mutation(description="For owners and admins.")
    @refusable
    async def cancel_training(self, info: Info, uid: ID) -> TrainingResult:
        return Training.of(await info.context.call(trainings.cancel_training, uid, info.context.now))

    @strawberry.mutation(description="For owners and admins. Its folder goes too, with the model in it.")
    @refusable
    async def delete_training(self, info: Info, uid: ID) -> DeletedResult:
        return Deleted(uid=ID(await info.context.call(trainings.delete_training, uid, info.context.now)))

    @strawberry.mutation(
        description="For owners and admins. Says where the trained model is served, in place of all that was said "
        "before. `baseName` is what that server calls the base model. Settings for streams do not apply."
    )
    @refusable
    async def serve_training(
        self, info: Info, uid: ID, upstream: UpstreamInput, base_name: str | None = None
    ) -> TrainingResult:
        context = info.context
        return Training.of(
            await context.call(
                serving.serve_training, context.runtime, uid, upstream.value(), base_name, context.now
            )
        )

    @strawberry.mutation(description="For owners and admins. Checks a served, trained model against live.")
    @refusable
    async def start_trained_check(
        self, info: Info, training: ID, decisive: DecisiveInput | None = None
    ) -> CheckResult:
        context = info.context
        return Check.of(
            await serving.start_trained_check(
                context.runtime, context.caller, training, terms_of(decisive), context.now
            )
        )

    @strawberry.mutation(
        description="For owners and admins. As `setUpstream`, with the trained model for the candidate."
    )
    @refusable
    async def set_trained_candidate(self, info: Info, training: ID) -> UpstreamResult:
        context = info.context
        return Upstream.of(await context.call(serving.make_candidate, context.runtime, training, context.now))


@strawberry.type
class Subscription:
    @strawberry.subscription(description="The training now, then as it goes on, and last as it ended.")
    async def training_progress(self, info: Info, uid: ID) -> AsyncGenerator[Training]:
        async def state(row: tables.Training) -> object:
            return row.status, row.report

        async with aclosing(watch_job(info, tables.Training, uid, state)) as states:
            async for row in states:
                yield Training.of(row)
