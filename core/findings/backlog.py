"""Where an agent's judging stands: what is judged, what waits and why, and its history, which waits to be asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import StrEnum

from sqlalchemy import ColumnElement, exists, func, or_, select, update

from ..agents.agents import get_agent
from ..agents.tables import Agent
from ..catalog.roles import usable_judge
from ..catalog.tables import Model
from ..conversations.endings import UNGRADED, UNJUDGED, ended, has_any_ended
from ..conversations.rows import lock_traffic
from ..conversations.tables import Conversation
from ..graders.estimates import Estimate, estimate, newest
from ..graders.in_code import ConversationsEnded
from ..graders.published import in_force
from ..graders.rulings import has_ruling
from ..graders.tables import Ruling
from ..kit import outbox
from ..kit.clock import month_of
from ..kit.database import Session
from ..kit.refusals import Refusal, invalid
from ..kit.runtime import Runtime
from ..plans import ledger
from ..plans.tables import Allowance
from ..workspaces import audit
from ..workspaces.callers import Caller
from .judging import WAITING, JudgingDue
from .tables import Judging, Judgment

HISTORY = (UNJUDGED, Conversation.is_history.is_(True))


class Hold(StrEnum):
    NO_JUDGE = "no_judge"
    ALLOWANCE = "allowance"
    JUDGE_FAILING = "judge_failing"


@dataclass(frozen=True)
class Backlog:
    judged: int
    no_verdict: int
    waiting: int
    history: int
    open: int
    cost: Decimal | None
    judge: Model | None
    balance: ledger.Balance
    hold: Hold | None
    explanation: str | None
    rests: int
    last_failure: str | None
    """Why the latest conversation with no verdict has none."""


@dataclass(frozen=True)
class HistoryProposal:
    agent: Agent
    judge: Model
    estimate: Estimate
    balance: ledger.Balance


async def wake_due(runtime: Runtime) -> None:
    """Ask for a job for each agent that has conversations to grade or judge. One that is running is left to it."""
    now = runtime.clock()
    async with runtime.database.transaction() as session:
        due: list[ConversationsEnded | JudgingDue] = [
            ConversationsEnded(uid)
            for uid in await session.scalars(select(Agent.uid).where(has_any_ended(now, UNGRADED)))
        ]
        if not isinstance(await _judge(session, runtime, now), Refusal):
            resting = exists().where(Judging.agent_uid == Agent.uid, Judging.rests_until > now)
            agents = (
                await session.scalars(select(Agent).where(~resting, has_any_ended(now, *WAITING)))
            ).all()
            workspaces = list({agent.workspace_uid for agent in agents})
            balances = await ledger.balances_by_workspace(session, workspaces, month_of(now), now)
            due += [
                JudgingDue(a.uid) for a in agents if balances[a.workspace_uid][Allowance.JUDGED].left != 0
            ]
        # In one order, since every worker does this and two may insert the same keys at once.
        for event in sorted(due, key=repr):
            await outbox.emit(session, event, key=event.agent_uid, queue=outbox.Queue.BULK, run_at=now)


async def _judge(session: Session, runtime: Runtime, now: datetime) -> Model | Refusal:
    try:
        model, _ = await usable_judge(session, runtime, "Judging", now)
    except Refusal as refusal:
        return refusal
    return model


async def backlog_of(
    session: Session, runtime: Runtime, agent: Agent, now: datetime, *among: ColumnElement[bool]
) -> Backlog:
    """`among` narrows the conversations that are counted as waiting, history or open."""
    over, is_history, number = ended(agent, now), Conversation.is_history, func.count()
    unjudged = select(
        number.filter(over & ~is_history), number.filter(over & is_history), number.filter(~over)
    )
    waiting, history, still_open = (
        await session.execute(unjudged.where(Conversation.agent_uid == agent.uid, UNJUDGED, *among))
    ).one()
    judgments, no_verdict, priced, cost = (
        await session.execute(
            select(
                func.count(),
                func.count(Judgment.no_verdict),
                func.count(Judgment.cost),
                func.sum(Judgment.cost),
            ).where(Judgment.agent_uid == agent.uid)
        )
    ).one()
    judge, state = await _judge(session, runtime, now), await session.get(Judging, agent.uid)
    balance = await ledger.balance(session, agent.workspace_uid, Allowance.JUDGED, now)

    failures = select(Judgment.no_verdict).where(
        Judgment.agent_uid == agent.uid, Judgment.no_verdict.is_not(None)
    )
    hold = explanation = None
    if isinstance(judge, Refusal):
        hold, explanation = Hold.NO_JUDGE, str(judge)
    elif balance.limit is not None and balance.used >= balance.limit:
        hold = Hold.ALLOWANCE
        explanation = (
            f"This month's {balance.limit:,} judged conversations are used. Ended conversations wait until the 1st, "
            "UTC, or until the operator raises the plan (`duetmachines plans request --judged N`). None is skipped."
        )
    elif waiting and state and state.rests_until:
        hold = Hold.JUDGE_FAILING
        explanation = f"{state.error}. Judging tries again from {state.rests_until:%H:%M:%S} UTC."
    return Backlog(
        judgments - no_verdict,
        no_verdict,
        waiting,
        history,
        still_open,
        (cost or Decimal(0)) if priced == judgments else None,
        None if isinstance(judge, Refusal) else judge,
        balance,
        hold,
        explanation,
        state.rests if state else 0,
        await session.scalar(failures.order_by(Judgment.judged_at.desc()).limit(1)) if no_verdict else None,
    )


async def propose_history(
    session: Session, caller: Caller, runtime: Runtime, reference: str, most: int | None, now: datetime
) -> HistoryProposal:
    if most is not None and most < 0:
        raise invalid(f"{most} is not a number of conversations.", "Give 0 or more.")
    agent = await get_agent(session, caller, reference)
    judge, price = await usable_judge(session, runtime, "Judging", now)
    calls = 1 + sum(len(rule.questions) for rule in (await in_force(session, agent.uid)).rules)
    estimated = await estimate(session, agent, newest(agent, most, *HISTORY, ended(agent, now)), calls, price)
    balance = await ledger.balance(session, agent.workspace_uid, Allowance.JUDGED, now)
    return HistoryProposal(agent, judge, estimated, balance)


async def judge_history(
    session: Session, caller: Caller, runtime: Runtime, reference: str, most: int, now: datetime
) -> Agent:
    """Queue the newest `most` of it. Asking for a number means that no more is judged than was seen in the preview."""
    # Proposing none meets the same refusals, and spares estimating the cost again.
    agent = (await propose_history(session, caller, runtime, reference, min(most, 0), now)).agent
    # A row that is locked is being rewritten, which decides afresh whether it is history.
    chosen = newest(agent, most, *HISTORY, ended(agent, now)).with_for_update(
        key_share=True, skip_locked=True
    )
    queued = await _change(session, Conversation.uid.in_(chosen), is_history=False)
    audit.record(
        session, caller, "history.queued", agent.uid, {"agent": agent.name, "conversations": queued}, now
    )
    return agent


async def retry_judging(session: Session, caller: Caller, reference: str, now: datetime) -> Agent:
    """Queue the conversations that the judge, a grader or a signal has no verdict on, and end any rest."""
    agent = await get_agent(session, caller, reference)
    await lock_traffic(session, agent.uid)
    digests = [rule.digest for rule in (await in_force(session, agent.uid)).rules]
    lacking = or_(has_judgment(Judgment.no_verdict.is_not(None)), has_ruling(digests, Ruling.holds.is_(None)))
    judged = (Conversation.agent_uid == agent.uid, Conversation.judged_revision == Conversation.revision)
    queued = await _change(session, *judged, lacking, judged_revision=0, is_history=False)
    await session.execute(
        update(Judging).where(Judging.agent_uid == agent.uid).values(rests_until=None, rests=0)
    )
    audit.record(
        session, caller, "judging.retried", agent.uid, {"agent": agent.name, "conversations": queued}, now
    )
    return agent


async def _change(session: Session, *where: ColumnElement[bool], **values: object) -> int:
    return (
        await (await session.connection()).execute(update(Conversation).where(*where).values(values))
    ).rowcount


def has_judgment(*where: ColumnElement[bool]) -> ColumnElement[bool]:
    """A condition on `Conversation`, for its present turns."""
    return exists().where(
        Judgment.conversation_uid == Conversation.uid, Judgment.revision == Conversation.revision, *where
    )


async def judgments_of(session: Session, uids: Sequence[str]) -> dict[str, Judgment | None]:
    judgments = await session.scalars(select(Judgment).where(Judgment.conversation_uid.in_(uids)))
    return dict.fromkeys(uids) | {each.conversation_uid: each for each in judgments}
