"""The production judge: where it stands for an agent, and asking it to judge history."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Self

import strawberry

from ..core.agents.agents import get_agent
from ..core.conversations import tables as conversation_tables
from ..core.findings import backlog, tables
from ..core.findings.backlog import Hold
from .catalog import Model, load_model
from .context import Info
from .limits import PREVIEW
from .refusals import Refusal, refusable
from .scalars import Count
from .usage import Balance

strawberry.enum(Hold, name="JudgingHold")


@strawberry.enum
class JudgingState(StrEnum):
    OPEN = "open"
    WAITING = "waiting"
    HISTORY = "history"
    JUDGED = "judged"
    NO_VERDICT = "no_verdict"
    NOTHING_TO_JUDGE = "nothing_to_judge"


def state_of(
    row: conversation_tables.Conversation, ended: bool, judgment: tables.Judgment | None
) -> JudgingState:
    if row.revision > row.judged_revision and not row.text_dropped:
        return (
            JudgingState.OPEN
            if not ended
            else JudgingState.HISTORY
            if row.is_history
            else JudgingState.WAITING
        )
    if judgment is None:
        return JudgingState.NOTHING_TO_JUDGE
    return JudgingState.NO_VERDICT if judgment.no_verdict else JudgingState.JUDGED


@strawberry.type(description="A conversation's latest.")
class Judgment:
    judged_at: datetime
    intent: str | None
    no_verdict: str | None = strawberry.field(description="Why the judge gave none.")
    parts: int = strawberry.field(description="More than 1 if it was too long to be read at once.")
    cost: Decimal | None = strawberry.field(
        description="With its graders' and signals' calls. Null is unknown."
    )
    model_uid: strawberry.Private[str]

    @classmethod
    def of(cls, row: tables.Judgment) -> Self:
        names = ("judged_at", "intent", "no_verdict", "parts", "cost", "model_uid")
        return cls(**{name: getattr(row, name) for name in names})

    @strawberry.field
    async def model(self, info: Info) -> Model | None:
        return await load_model(info, self.model_uid)


@strawberry.type(description="An agent's conversations, by where their judging stands.")
class Judging:
    judged: Count
    no_verdict: Count
    waiting: Count
    history: Count = strawberry.field(
        description="Imported, or ended while there was no judge. See `judgeHistory`."
    )
    open: Count
    cost: Decimal | None = strawberry.field(
        description="Of their latest judgments, at list price. Null is unknown."
    )
    judge: Model | None
    allowance: Balance
    hold: Hold | None = strawberry.field(description="Why nothing is being judged.")
    explanation: str | None
    last_failure: str | None = strawberry.field(
        description="Why the latest conversation with no verdict has none."
    )

    @classmethod
    def of(cls, found: backlog.Backlog) -> Self:
        return cls(
            **{
                name: Count(getattr(found, name))
                for name in ("judged", "no_verdict", "waiting", "history", "open")
            },
            cost=found.cost,
            judge=Model.of(found.judge) if found.judge else None,
            allowance=Balance.of(found.balance),
            hold=found.hold,
            explanation=found.explanation,
            last_failure=found.last_failure,
        )


@strawberry.type(
    description="What judging an agent's history would take. What the plan cannot pay for waits."
)
class HistoryPreview:
    conversations: int
    estimated_cost: Decimal | None = strawberry.field(
        description="At the judge's list price. Null is unknown."
    )
    judge: Model
    allowance: Balance

    @classmethod
    def of(cls, proposal: backlog.HistoryProposal) -> Self:
        return cls(
            conversations=proposal.estimate.conversations,
            estimated_cost=proposal.estimate.cost,
            judge=Model.of(proposal.judge),
            allowance=Balance.of(proposal.balance),
        )


JudgingResult = Annotated[Judging | Refusal, strawberry.union("JudgingResult")]
HistoryPreviewResult = Annotated[HistoryPreview | Refusal, strawberry.union("HistoryPreviewResult")]


async def _judging(info: Info, reference: str) -> Judging:
    context = info.context
    async with context.transaction() as session:
        agent = await get_agent(session, context.caller, reference)
        return Judging.of(await backlog.backlog_of(session, context.runtime, agent, context.now))


@strawberry.type
class Query:
    @strawberry.field(metadata=PREVIEW)
    async def judging(self, info: Info, agent: str) -> Judging:
        return await _judging(info, agent)

    @strawberry.field(description="`most` takes only the newest so many.", metadata=PREVIEW)
    @refusable
    async def history_preview(self, info: Info, agent: str, most: int | None = None) -> HistoryPreviewResult:
        context = info.context
        return HistoryPreview.of(
            await context.call(backlog.propose_history, context.runtime, agent, most, context.now)
        )


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="Queues the newest `most` of the history. Give the count that the preview showed."
    )
    @refusable
    async def judge_history(self, info: Info, agent: str, most: int) -> JudgingResult:
        await info.context.call(backlog.judge_history, info.context.runtime, agent, most, info.context.now)
        return await _judging(info, agent)

    @strawberry.mutation(
        description="Queues the conversations that lack some verdict. Each is counted again."
    )
    @refusable
    async def retry_judging(self, info: Info, agent: str) -> JudgingResult:
        await info.context.call(backlog.retry_judging, agent, info.context.now)
        return await _judging(info, agent)
