"""Production conversations: reading, importing and deleting them, and the workspace's privacy settings."""

from collections.abc import Sequence
from dataclasses import fields
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Annotated, Any, Self

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from ..core.agents.tables import Agent
from ..core.catalog.reported import reported_prices
from ..core.chat.pricing import total
from ..core.conversations import browsing, endings, privacy, spend, tables, uploads, values
from ..core.conversations.rows import facts_of
from ..core.conversations.state import Facts, StoredSnapshot
from ..core.findings import backlog, filters, findings
from ..core.graders import review
from ..core.kit.database import Session
from ..core.kit.text import clip
from ..core.workflows import deletion
from ..core.workspaces.callers import Caller, owned_by_uid
from .context import Info, Unscoped
from .findings import Issue
from .graders import Label, Ruling, load_rulings
from .judging import JudgingState, Judgment, state_of
from .limits import HEAVY
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable
from .replays import Tokens, ToolCall
from .scalars import zoned

OPENING_LENGTH = 200


@strawberry.type
class ConversationTurn:
    role: str
    text: str
    tool_calls: list[ToolCall]
    tool_call_id: str | None
    step: str

    @classmethod
    def of(cls, turn: values.Turn) -> Self:
        calls = [ToolCall(id=call.id, name=call.name, arguments=call.arguments) for call in turn.tool_calls]
        return cls(
            role=turn.role, text=turn.text, tool_calls=calls, tool_call_id=turn.tool_call_id, step=turn.step
        )


@strawberry.type
class ModelCall:
    step: str
    model: str | None
    at: datetime | None
    tokens: Tokens | None = strawberry.field(description="Null when the source reported no usage.")
    cost: Decimal | None = strawberry.field(description="At list price. Null is unknown.")


@strawberry.type(description="How a step was configured. What its source did not log is null.")
class Snapshot:
    step: str
    model: str | None
    prompt: str | None
    values: JSON
    tools: JSON | None
    parameters: JSON | None


@strawberry.type
class ReportedOutcome:
    name: str
    happened: bool
    amount: Decimal | None = strawberry.field(
        description="The dollars that the conversation itself reported."
    )


@strawberry.type(description="A production conversation, redacted.")
class Conversation:
    uid: ID
    id: str = strawberry.field(description="What its sources call it.")
    sources: list[str]
    models: list[str]
    steps: list[str]
    started_at: datetime
    last_at: datetime
    ending: str | None = strawberry.field(description="Why it ended, if its source said.")
    turn_count: int
    text_dropped: bool = strawberry.field(description="Its text was past the retention. Its figures remain.")
    outcomes: list[ReportedOutcome]
    metadata: JSON = strawberry.field(description="The fields that outcomes can be mapped from.")
    reported_cost: Decimal | None
    row: strawberry.Private[tables.Conversation]
    facts: strawberry.Private[Facts]

    @classmethod
    def of(cls, row: tables.Conversation) -> Self:
        facts = facts_of(row.facts)
        return cls(
            uid=ID(row.uid),
            id=row.id,
            sources=row.sources,
            models=row.models,
            steps=row.steps,
            started_at=row.started_at,
            last_at=row.last_at,
            ending=facts.ending,
            turn_count=row.turn_count,
            text_dropped=row.text_dropped,
            outcomes=[
                ReportedOutcome(
                    name=name,
                    happened=value is not False,
                    amount=Decimal(value) if isinstance(value, str) else None,
                )
                for name, value in sorted(row.outcomes.items())
            ],
            metadata=JSON(facts.metadata),
            reported_cost=facts.cost,
            row=row,
            facts=facts,
        )

    @strawberry.field(description="Its source said so, or it has been idle for the agent's `idleMinutes`.")
    async def ended(self, info: Info) -> bool:
        agent = await info.context.load(owned_by_uid, self.row.agent_uid, Agent)
        return endings.has_ended(self.row, agent, info.context.now)

    @strawberry.field(description="Without the system prompt, which is in `snapshots`.", metadata=HEAVY)
    async def turns(self, info: Info) -> list[ConversationTurn]:
        return [
            ConversationTurn.of(turn)
            for turn in await info.context.load(browsing.turns_by_conversation, self.uid)
        ]

    @strawberry.field(
        description=f"The customer's first words, cut to {OPENING_LENGTH} characters.", metadata=HEAVY
    )
    async def opening(self, info: Info) -> str | None:
        turns = await info.context.load(browsing.turns_by_conversation, self.uid)
        said = (turn.text for turn in turns if turn.role == "user" and turn.text.strip())
        return next((clip(text, OPENING_LENGTH) for text in said), None)

    @strawberry.field
    async def model_calls(self, info: Info) -> list[ModelCall]:
        return [
            ModelCall(
                step=call.step,
                model=self.facts.model_of(call),
                at=call.at,
                tokens=Tokens.of(call.usage),
                cost=cost,
            )
            for call, cost in zip(self.facts.calls, await self._costs(info), strict=True)
        ]

    @strawberry.field(description="Its tokens at list price. Null unless every call has usage and a price.")
    async def cost(self, info: Info) -> Decimal | None:
        return total(await self._costs(info)) if self.facts.calls else None

    @strawberry.field(metadata=HEAVY)
    async def snapshots(self, info: Info) -> list[Snapshot]:
        parts = await info.context.load_many(_parts, list(self.facts.parts), self.row.agent_uid)

        def shape(stored: StoredSnapshot) -> Snapshot:
            whole = browsing.snapshot_of(
                stored, parts.get(stored.prompt or ""), parts.get(stored.tools or "")
            )
            tools, parameters = (
                None if each is None else JSON(each) for each in (whole.tools, whole.parameters)
            )
            return Snapshot(
                step=whole.step,
                model=whole.model,
                prompt=whole.prompt,
                values=JSON(whole.values),
                tools=tools,
                parameters=parameters,
            )

        return [shape(stored) for stored in self.facts.snapshots]

    @strawberry.field
    async def judging(self, info: Info) -> JudgingState:
        agent = await info.context.load(owned_by_uid, self.row.agent_uid, Agent)
        judgment = await info.context.load(Unscoped(backlog.judgments_of), self.uid)
        return state_of(self.row, endings.has_ended(self.row, agent, info.context.now), judgment)

    @strawberry.field(description="It is of earlier turns while `judging` says that it waits.")
    async def judgment(self, info: Info) -> Judgment | None:
        judgment = await info.context.load(Unscoped(backlog.judgments_of), self.uid)
        return Judgment.of(judgment) if judgment else None

    @strawberry.field
    async def issues(self, info: Info) -> list[Issue]:
        return [
            Issue.of(row)
            for row in await info.context.load(Unscoped(findings.issues_by_conversation), self.uid)
        ]

    @strawberry.field(description="One for each published grader.")
    async def grades(self, info: Info) -> list[Ruling]:
        return await load_rulings(info, self.row.agent_uid, self.uid, of_signals=False)

    @strawberry.field
    async def signals(self, info: Info) -> list[Ruling]:
        return await load_rulings(info, self.row.agent_uid, self.uid, of_signals=True)

    @strawberry.field
    async def labels(self, info: Info) -> list[Label]:
        return [
            Label.of(row)
            for row in await info.context.load(Unscoped(review.labels_by_conversation), self.uid)
        ]

    async def _costs(self, info: Info) -> list[Decimal | None]:
        prices = await info.context.load_many(Unscoped(reported_prices), self.models)
        return list(spend.call_costs(self.facts, self.started_at, prices, info.context.now))


async def load_conversation(info: Info, uid: str) -> Conversation:
    return Conversation.of(await info.context.load(owned_by_uid, uid, tables.Conversation))


async def _parts(
    session: Session, _: Caller, digests: Sequence[str], agent_uid: str
) -> dict[str, str | None]:
    """A part is gone if its conversation's text was dropped after the conversation was read."""
    return dict.fromkeys(digests) | await browsing.snapshot_parts(session, digests, agent_uid)


@strawberry.input(description="A conversation has to meet all that is given.")
class ConversationFilter:
    search: str | None = strawberry.field(
        default=None, description="Text in a turn or a tool call, in any case, or an id."
    )
    since: datetime | None = None
    until: datetime | None = None
    source: str | None = None
    model: str | None = None
    step: str | None = None
    ended: bool | None = None
    outcome: str | None = strawberry.field(
        default=None, description="It reported this outcome, as `happened` says."
    )
    happened: bool | None = None
    has_issue: bool | None = strawberry.field(
        default=None, description="Of a finding that is not dismissed. False is judged, and without one."
    )
    intent: str | None = None
    failed_category: str | None = strawberry.field(
        default=None, description="Its published grader failed it."
    )
    signal: str | None = strawberry.field(default=None, description="This signal's answer is yes.")
    no_verdict: bool | None = strawberry.field(
        default=None, description="From the judge, a grader or a signal."
    )
    unlabelled_in: str | None = strawberry.field(
        default=None,
        description="Review's queue for a category. Empty text stands for the conversation as a whole.",
    )

    async def value(self, info: Info, agent: str) -> browsing.Filter:
        given: dict[str, Any] = vars(self) | {"since": zoned(self.since), "until": zoned(self.until)}
        ruled = filters.Filter(**{each.name: given.pop(each.name) for each in fields(filters.Filter)})
        return browsing.Filter(**given, also=await info.context.call(filters.conditions, agent, ruled))


@strawberry.type
class Rejection:
    position: str
    cause: str


@strawberry.type
class Imported:
    stored: int
    changed: int = strawberry.field(description="Conversations that are now different.")
    rejected: list[Rejection]


@strawberry.type
class Deleted:
    uid: ID


@strawberry.type
class Privacy:
    retention_days: int | None = strawberry.field(description="How long text is kept. Null is for ever.")
    redacted_patterns: list[str]
    redacted_keys: list[str]

    @classmethod
    def of(cls, row: tables.Privacy) -> Self:
        return cls(retention_days=row.retention_days, redacted_patterns=row.patterns, redacted_keys=row.keys)


@strawberry.input
class RetentionInput:
    days: int | None = strawberry.field(description="Null is for ever.")


ImportedResult = Annotated[Imported | Refusal, strawberry.union("ImportedResult")]
ConversationResult = Annotated[Conversation | Refusal, strawberry.union("ConversationResult")]
DeletedResult = Annotated[Deleted | Refusal, strawberry.union("DeletedResult")]
PrivacyResult = Annotated[Privacy | Refusal, strawberry.union("PrivacyResult")]


@strawberry.type
class Query:
    @strawberry.field(description="Newest first.")
    async def conversations(
        self,
        info: Info,
        agent: str,
        where: ConversationFilter | None = None,
        first: int = FIRST,
        after: str | None = None,
    ) -> Connection[Conversation]:
        context, wanted = info.context, await (where or ConversationFilter()).value(info, agent)
        page = await context.call(browsing.conversations, agent, wanted, first, after, context.now)
        return connection(
            page,
            Conversation.of,
            partial(context.call, browsing.count_conversations, agent, wanted, context.now),
        )

    @strawberry.field(description="`id` is its uid, or what its source calls it.")
    async def conversation(self, info: Info, agent: str, id: str) -> Conversation:  # noqa: A002
        return Conversation.of(
            await info.context.call(browsing.find_conversation, info.context.runtime, agent, id)
        )

    @strawberry.field
    async def privacy(self, info: Info) -> Privacy:
        async with info.context.transaction() as session:
            return Privacy.of(await privacy.privacy_of(session, info.context.caller.workspace_uid))


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="What `import` sends: JSON Lines of the records and fragments that a plugin read."
    )
    @refusable
    async def import_items(self, info: Info, agent: str, source: str, items: str) -> ImportedResult:
        context = info.context
        taken = await uploads.take_upload(context.runtime, context.caller, agent, source, items, context.now)
        rejected = [Rejection(position=each.position, cause=each.cause) for each in taken.rejected]
        return Imported(stored=taken.stored, changed=taken.changed, rejected=rejected)

    @strawberry.mutation(
        description="Without `category`, the label is on the whole. A null `passed` takes it back."
    )
    @refusable
    async def label_conversation(
        self,
        info: Info,
        uid: ID,
        passed: bool | None = None,
        category: str | None = None,
        note: str | None = None,
    ) -> ConversationResult:
        return Conversation.of(
            await info.context.call(review.set_label, uid, category, passed, note, info.context.now)
        )

    @strawberry.mutation(
        description="For owners and admins. Its text and its figures go, and so do tests made of it."
    )
    @refusable
    async def delete_conversation(self, info: Info, uid: ID) -> DeletedResult:
        return Deleted(uid=ID(await info.context.call(deletion.delete_conversation, uid, info.context.now)))

    @strawberry.mutation(description="For owners and admins. What is left out stays as it is.")
    @refusable
    async def set_privacy(
        self,
        info: Info,
        retention: RetentionInput | None = None,
        redacted_patterns: list[str] | None = None,
        redacted_keys: list[str] | None = None,
    ) -> PrivacyResult:
        days = retention.days if retention else privacy.Keep.AS_IT_IS
        return Privacy.of(
            await info.context.call(
                privacy.set_privacy, days, redacted_patterns, redacted_keys, info.context.now
            )
        )
