"""Categories and their graders, signals, and Review's labels."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Self

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from ..core.agents.agents import get_agent
from ..core.graders import graders, published, review, rulings, signals, tables
from ..core.kit.database import Session
from ..core.kit.paging import Window
from ..core.workspaces.callers import Caller
from .context import Info, Unscoped
from .limits import HEAVY
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable
from .scalars import Count


@strawberry.type(description="Conversations, by what a grader or a signal ruled.")
class RulingCounts:
    holds: Count = strawberry.field(description="Passes of a grader, and yeses of a signal.")
    does_not_hold: Count
    no_verdict: Count

    @classmethod
    def of(cls, counts: rulings.Counts) -> Self:
        return cls(
            holds=Count(counts.holds),
            does_not_hold=Count(counts.does_not_hold),
            no_verdict=Count(counts.no_verdict),
        )


async def _counts(
    session: Session, _: Caller, digests: Sequence[str], agent_uid: str
) -> dict[str, rulings.Counts]:
    return await rulings.counts_by_digest(session, agent_uid, digests)


@strawberry.type(description="One version of a category's grader.")
class Grader:
    uid: ID
    category: str
    critical: bool
    version: int = strawberry.field(description="For a draft, the number that publishing it would give.")
    when: JSON | None
    expectations: JSON = strawberry.field(description="In the shape of an agent file's `expect`.")
    is_judged: bool
    published_at: datetime | None = strawberry.field(description="Null for a draft.")
    digest: strawberry.Private[str]
    agent_uid: strawberry.Private[str]

    @classmethod
    def of(cls, row: tables.Grader, category: tables.Category) -> Self:
        definition = published.grader_definition(row)
        return cls(
            uid=ID(row.uid),
            category=row.name,
            critical=category.critical,
            version=row.version,
            when=None if row.point is None else JSON(row.point),
            expectations=JSON(row.expectations),
            is_judged=bool(definition.questions),
            published_at=row.published_at,
            digest=definition.digest,
            agent_uid=row.agent_uid,
        )

    @strawberry.field(metadata=HEAVY)
    async def counts(self, info: Info) -> RulingCounts:
        return RulingCounts.of(await info.context.load(_counts, self.digest, self.agent_uid))


@strawberry.type
class LabelCounts:
    passed: int
    failed: int


async def _label_counts(
    session: Session, _: Caller, categories: Sequence[str], agent_uid: str
) -> dict[str, tuple[int, int]]:
    return await review.label_counts(session, agent_uid, categories)


@strawberry.type(description="One thing that an agent's conversations are held to.")
class Category:
    name: str
    critical: bool
    published: Grader | None
    draft: Grader | None
    row: strawberry.Private[tables.Category]

    @classmethod
    def of(cls, standard: graders.Standard) -> Self:
        row = standard.category
        return cls(
            name=row.name,
            critical=row.critical,
            published=Grader.of(standard.published, row) if standard.published else None,
            draft=Grader.of(standard.draft, row) if standard.draft else None,
            row=row,
        )

    @strawberry.field(description="Those ever published, newest first.", metadata=HEAVY)
    async def versions(self, info: Info, first: int = FIRST, after: str | None = None) -> Connection[Grader]:
        async with info.context.runtime.database.transaction() as session:
            page = await graders.versions(session, self.row, Window(first, after))
        return connection(page, lambda grader: Grader.of(grader, self.row))

    @strawberry.field
    async def labels(self, info: Info) -> LabelCounts:
        passed, failed = await info.context.load(_label_counts, self.name, self.row.agent_uid)
        return LabelCounts(passed=passed, failed=failed)


@strawberry.type(description="A yes-or-no question that is asked of every ended conversation.")
class Signal:
    name: str
    definition: JSON = strawberry.field(description="In the shape of one of an agent file's `signals`.")
    is_judged: bool
    digest: strawberry.Private[str]
    agent_uid: strawberry.Private[str]

    @classmethod
    def of(cls, row: tables.Signal) -> Self:
        definition = published.signal_definition(row)
        return cls(
            name=row.name,
            definition=JSON(row.definition),
            is_judged=bool(definition.questions),
            digest=definition.digest,
            agent_uid=row.agent_uid,
        )

    @strawberry.field(metadata=HEAVY)
    async def counts(self, info: Info) -> RulingCounts:
        return RulingCounts.of(await info.context.load(_counts, self.digest, self.agent_uid))


@strawberry.type(description="What a published grader or a signal ruled on a conversation's present turns.")
class Ruling:
    name: str = strawberry.field(description="The category, or the signal.")
    is_ruled: bool = strawberry.field(description="False while it has not been run on them.")
    holds: bool | None = strawberry.field(
        description="A pass or a yes. Once it is ruled, null is no verdict."
    )
    reason: str | None
    parts: int = strawberry.field(description="How many the judge read it in. 0 when code decided.")

    @classmethod
    def of(cls, name: str, row: tables.Ruling | None) -> Self:
        if row is None:
            return cls(name=name, is_ruled=False, holds=None, reason=None, parts=0)
        return cls(name=name, is_ruled=True, holds=row.holds, reason=row.reason, parts=row.parts)


async def load_rulings(
    info: Info, agent_uid: str, conversation_uid: str, *, of_signals: bool
) -> list[Ruling]:
    rules = await info.context.load(Unscoped(published.in_force_by_agent), agent_uid)
    ruled = await info.context.load(Unscoped(rulings.rulings_by_conversation), conversation_uid)
    named = rules.signals if of_signals else rules.graders
    return [Ruling.of(name, ruled.get(rule.digest)) for name, rule in named.items()]


@strawberry.type(description="What a person said of a conversation's present turns in Review.")
class Label:
    category: str | None = strawberry.field(description="Null for the conversation as a whole.")
    passed: bool
    note: str | None
    labelled_by: str
    labelled_at: datetime

    @classmethod
    def of(cls, row: tables.Label) -> Self:
        return cls(
            category=row.category or None,
            passed=row.passed,
            note=row.note,
            labelled_by=row.labelled_by,
            labelled_at=row.labelled_at,
        )


@strawberry.type
class Removed:
    name: str


CategoryResult = Annotated[Category | Refusal, strawberry.union("CategoryResult")]
SignalResult = Annotated[Signal | Refusal, strawberry.union("SignalResult")]
RemovedResult = Annotated[Removed | Refusal, strawberry.union("RemovedResult")]


@strawberry.type
class Query:
    @strawberry.field
    async def category(self, info: Info, agent: str, name: str) -> Category:
        async with info.context.transaction() as session:
            caller = info.context.caller
            return Category.of(
                await graders.get_standard(session, caller, await get_agent(session, caller, agent), name)
            )


@strawberry.type
class Mutation:
    @strawberry.mutation(description="Adds a category, or changes whether it is critical.")
    @refusable
    async def set_category(
        self, info: Info, agent: str, name: str, critical: bool | None = None
    ) -> CategoryResult:
        return Category.of(
            await info.context.call(graders.set_category, agent, name, critical, info.context.now)
        )

    @strawberry.mutation(description="Its published grader and its draft go with it. Its labels stay.")
    @refusable
    async def remove_category(self, info: Info, agent: str, name: str) -> RemovedResult:
        await info.context.call(graders.remove_category, agent, name, info.context.now)
        return Removed(name=name)

    @strawberry.mutation(
        description="`grader` has the shape of one of an agent file's `graders`. It replaces its category's draft."
    )
    @refusable
    async def save_grader_draft(self, info: Info, agent: str, grader: JSON) -> CategoryResult:
        return Category.of(await info.context.call(graders.save_draft, agent, grader, info.context.now))

    @strawberry.mutation(description="A grader in code is then run on past conversations too.")
    @refusable
    async def publish_grader(self, info: Info, agent: str, category: str) -> CategoryResult:
        return Category.of(await info.context.call(graders.publish_draft, agent, category, info.context.now))

    @strawberry.mutation
    @refusable
    async def discard_grader_draft(self, info: Info, agent: str, category: str) -> CategoryResult:
        return Category.of(await info.context.call(graders.discard_draft, agent, category, info.context.now))

    @strawberry.mutation(
        description="Adds a signal, or replaces the one of its name. One in code is then run on past conversations too."
    )
    @refusable
    async def save_signal(self, info: Info, agent: str, signal: JSON) -> SignalResult:
        return Signal.of(await info.context.call(signals.save_signal, agent, signal, info.context.now))

    @strawberry.mutation
    @refusable
    async def remove_signal(self, info: Info, agent: str, name: str) -> RemovedResult:
        await info.context.call(signals.remove_signal, agent, name, info.context.now)
        return Removed(name=name)
