"""Datasets."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Self

import msgspec
import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from ..core.kit.paging import Window
from ..core.replays.tables import RunStatus
from ..core.training import datasets, selection, tables
from ..core.training.cautions import cautions_of
from ..core.training.tables import Omission, Split
from .context import Info
from .conversations import Deleted, DeletedResult
from .limits import HEAVY
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable
from .runs import Progress, watch_job
from .scalars import zoned

if TYPE_CHECKING:
    from .agents import Agent

strawberry.enum(Split, name="DatasetSplit")
strawberry.enum(Omission, description="Why a conversation gave no example. It has the first that applies.")


@strawberry.input(description="An outcome that was never reported did not happen.")
class OutcomeConditionInput:
    name: str
    happened: bool = True


@strawberry.type
class OutcomeCondition:
    name: str
    happened: bool


@strawberry.input(description="A conversation must meet all that is given.")
class DatasetSelectionInput:
    since: datetime | None = None
    until: datetime | None = None
    model: str | None = strawberry.field(
        default=None, description="It alone answered. Dated snapshots of it count."
    )
    passed_graders: list[str] | None = strawberry.field(default=None, description="By category.")
    outcomes: list[OutcomeConditionInput] | None = None
    labelled_good: bool = strawberry.field(default=False, description="As a whole, in Review.")
    passed_labels: list[str] | None = strawberry.field(
        default=None, description="Categories that Review passed."
    )
    keep_bad: bool = strawberry.field(
        default=False,
        description="Also take those that a label, a grader, the judge or an outcome found bad.",
    )
    most: int | None = strawberry.field(default=None, description="Stop at so many examples, newest first.")
    max_tokens: int = strawberry.field(
        default=selection.DEFAULT_MAX_TOKENS, description="Estimated at four bytes each."
    )
    validation_percent: int = selection.DEFAULT_VALIDATION_PERCENT

    def value(self) -> selection.Selection:
        given: dict[str, Any] = vars(self) | {"since": zoned(self.since), "until": zoned(self.until)}
        given["outcomes"] = {each.name: each.happened for each in self.outcomes or ()}
        return selection.Selection(**{name: value for name, value in given.items() if value is not None})


@strawberry.type(description="As `DatasetSelectionInput` gave it.")
class DatasetSelection:
    since: datetime | None
    until: datetime | None
    model: str | None
    passed_graders: list[str]
    outcomes: list[OutcomeCondition]
    labelled_good: bool
    passed_labels: list[str]
    keep_bad: bool
    most: int | None
    max_tokens: int
    validation_percent: int

    @classmethod
    def of(cls, wanted: selection.Selection) -> Self:
        outcomes = [
            OutcomeCondition(name=name, happened=happened) for name, happened in wanted.outcomes.items()
        ]
        given: dict[str, Any] = msgspec.structs.asdict(wanted) | {"outcomes": outcomes}
        return cls(**given)


@strawberry.type
class OmissionCount:
    omission: Omission
    explanation: str
    conversations: int


@strawberry.type(description="What became of one conversation. It has a split or an omission.")
class DatasetEntry:
    conversation_uid: ID
    conversation_id: str | None = strawberry.field(description="Null once the conversation has been deleted.")
    split: Split | None
    omission: Omission | None
    explanation: str | None
    tokens: int | None = strawberry.field(description="An estimate.")
    line: strawberry.Private[bytes | None]

    @classmethod
    def of(cls, shown: datasets.Shown) -> Self:
        entry = shown.entry
        return cls(
            conversation_uid=ID(entry.conversation_uid),
            conversation_id=shown.conversation_id,
            split=entry.split,
            omission=entry.omission,
            explanation=entry.omission and (entry.detail or datasets.OMISSIONS[entry.omission]),
            tokens=entry.tokens,
            line=shown.line,
        )

    @strawberry.field(description="Its line of the export. Null if it was left out, or has been erased.")
    def example(self) -> JSON | None:
        return None if self.line is None else JSON(json.loads(self.line))


@strawberry.type(description="One version of an agent's training examples. It is never edited.")
class Dataset:
    uid: ID
    number: int
    status: RunStatus
    error: str | None
    started_by: str
    created_at: datetime
    ended_at: datetime | None
    progress: Progress = strawberry.field(description="In conversations.")
    selection: DatasetSelection
    step: str
    examples: int
    train_examples: int
    validation_examples: int
    erased_examples: int = strawberry.field(
        description="No longer among the examples, since their conversations were deleted or passed the retention."
    )
    longest_tokens: int = strawberry.field(description="An estimate.")
    left_out: list[OmissionCount]
    row: strawberry.Private[tables.Dataset]

    @classmethod
    def of(cls, row: tables.Dataset) -> Self:
        names = (
            "uid",
            "number",
            "status",
            "error",
            "started_by",
            "created_at",
            "ended_at",
            "step",
            "longest_tokens",
        )
        return cls(
            **{name: getattr(row, name) for name in names},
            progress=Progress(done=row.read, planned=max(row.read, row.planned)),
            selection=DatasetSelection.of(datasets.selection_of(row)),
            examples=row.examples(),
            train_examples=row.examples(Split.TRAIN),
            validation_examples=row.examples(Split.VALIDATION),
            erased_examples=sum(row.erased.values()),
            left_out=[
                OmissionCount(omission=each, explanation=explanation, conversations=row.counts[each])
                for each, explanation in datasets.OMISSIONS.items()
                if each in row.counts
            ],
            row=row,
        )

    @strawberry.field
    async def agent(self, info: Info) -> Annotated["Agent", strawberry.lazy(".agents")]:
        from .agents import load_agent

        return await load_agent(info, self.row.agent_uid)

    @strawberry.field(
        description="Chat JSON Lines, of one split or both. It takes the same key or cookie as this."
    )
    def export_url(self, info: Info, split: Split | None = None) -> str:
        query = f"?split={split.value}" if split else ""
        return f"{info.context.runtime.settings.public_url}/api/datasets/{self.uid}.jsonl{query}"

    @strawberry.field(description="What to know before training on it or exporting it.", metadata=HEAVY)
    async def cautions(self, info: Info) -> list[str]:
        async with info.context.runtime.database.transaction() as session:
            return await cautions_of(session, self.row)

    @strawberry.field(description="Newest first.", metadata=HEAVY)
    async def entries(
        self,
        info: Info,
        split: Split | None = None,
        omission: Omission | None = None,
        first: int = FIRST,
        after: str | None = None,
    ) -> Connection[DatasetEntry]:
        async with info.context.runtime.database.transaction() as session:
            page = await datasets.entries_of(session, self.row, split, omission, Window(first, after))
        return connection(page, DatasetEntry.of)


DatasetResult = Annotated[Dataset | Refusal, strawberry.union("DatasetResult")]


@strawberry.type
class Query:
    @strawberry.field
    async def dataset(self, info: Info, uid: ID) -> Dataset:
        return Dataset.of(await info.context.call(datasets.get_dataset, uid))


@strawberry.type
class Mutation:
    @strawberry.mutation(description="Builds the agent's next version. It uses no allowance.")
    @refusable
    async def start_dataset(
        self, info: Info, agent: str, selection: DatasetSelectionInput | None = None
    ) -> DatasetResult:
        wanted = (selection or DatasetSelectionInput()).value()
        return Dataset.of(await info.context.call(datasets.start_dataset, agent, wanted, info.context.now))

    @strawberry.mutation
    @refusable
    async def cancel_dataset(self, info: Info, uid: ID) -> DatasetResult:
        return Dataset.of(await info.context.call(datasets.cancel_dataset, uid, info.context.now))

    @strawberry.mutation(description="For owners and admins. Its trainings must be deleted first.")
    @refusable
    async def delete_dataset(self, info: Info, uid: ID) -> DeletedResult:
        return Deleted(uid=ID(await info.context.call(datasets.delete_dataset, uid, info.context.now)))


@strawberry.type
class Subscription:
    @strawberry.subscription(description="The dataset now, then as it is built, and last as it ended.")
    async def dataset_progress(self, info: Info, uid: ID) -> AsyncGenerator[Dataset]:
        async def state(row: tables.Dataset) -> object:
            return row.status, row.read

        async with aclosing(watch_job(info, tables.Dataset, uid, state)) as states:
            async for row in states:
                yield Dataset.of(row)
