"""Starting a grading: a signal's preview, a backfill, or a draft's alignment."""

import shlex
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Boolean, ColumnElement, Select, cast, func, insert, literal, null, select

from ..agents.tables import Agent
from ..catalog.roles import usable_judge
from ..catalog.tables import Model
from ..conversations.endings import ended
from ..conversations.tables import Conversation
from ..kit import outbox
from ..kit.database import Session, new_uid
from ..kit.refusals import Refusal, RefusalCode, invalid
from ..kit.runtime import Runtime
from ..plans import ledger
from ..plans.tables import Allowance
from ..replays.tables import RunStatus
from ..workspaces import audit
from ..workspaces.callers import Caller
from .estimates import Estimate, estimate, newest
from .review import label_in
from .rules import GraderDefinition, SignalDefinition
from .rulings import has_ruling
from .tables import Grading, GradingItem, GradingPurpose, Ruling

MOST = {GradingPurpose.PREVIEW: 20, GradingPurpose.ALIGNMENT: 1_000, GradingPurpose.BACKFILL: 1_000_000}


class GradingStarted(outbox.Event, frozen=True):
    grading_uid: str


@dataclass(frozen=True)
class GradingProposal:
    purpose: GradingPurpose
    agent: Agent
    rule: GraderDefinition | SignalDefinition
    judge: Model | None
    estimate: Estimate
    balance: ledger.Balance

    @property
    def reserves(self) -> int:
        return self.estimate.conversations if is_charged(self.purpose, self.judge is not None) else 0

    @property
    def job(self) -> str:
        return f"The {self.purpose} of {name_of(self.rule)} on {self.agent.name}"

    def require_allowance(self) -> None:
        self.balance.require(self.reserves, self.job)


def is_charged(purpose: GradingPurpose, is_judged: bool) -> bool:
    return is_judged and purpose is not GradingPurpose.ALIGNMENT


def name_of(rule: GraderDefinition | SignalDefinition) -> str:
    return rule.name if isinstance(rule, SignalDefinition) else rule.category


async def propose_grading(
    session: Session,
    runtime: Runtime,
    purpose: GradingPurpose,
    agent: Agent,
    rule: GraderDefinition | SignalDefinition,
    most: int | None,
    now: datetime,
) -> GradingProposal:
    if most is not None and not 1 <= most <= MOST[purpose]:
        raise invalid(
            f"The {purpose} cannot take {most:,} conversations.", f"Ask for 1 to {MOST[purpose]:,}."
        )
    judge = price = None
    if rule.questions:
        judge, price = await usable_judge(session, runtime, f"{name_of(rule)} is judged, so it", now)
    chosen = _chosen(purpose, agent, rule, most or MOST[purpose], now)
    estimated = await estimate(session, agent, chosen, len(rule.questions), price)
    if not estimated.conversations and purpose is GradingPurpose.ALIGNMENT:
        raise Refusal(
            RefusalCode.CONFLICT,
            f"No conversation has a label in {name_of(rule)}, so there is nothing to align with.",
            f"Label some with `duetmachines review --category {shlex.quote(name_of(rule))}`.",
        )
    balance = await ledger.balance(session, agent.workspace_uid, Allowance.JUDGED, now)
    return GradingProposal(purpose, agent, rule, judge, estimated, balance)


async def begin_grading(
    session: Session, caller: Caller, proposal: GradingProposal, now: datetime
) -> Grading:
    agent, rule, purpose = proposal.agent, proposal.rule, proposal.purpose
    grading = await _add(session, caller, purpose, agent, rule, proposal.judge, now)
    if proposal.judge:
        await _refuse_a_twin(session, grading)
    await plan_items(session, agent, grading, rule, proposal.estimate.conversations, now)
    if proposal.reserves:
        await ledger.reserve(
            session,
            agent.workspace_uid,
            Allowance.JUDGED,
            proposal.reserves,
            job_uid=grading.uid,
            job=proposal.job,
            now=now,
        )
    details = {"agent": agent.name, "description": proposal.job, "reserved": proposal.reserves}
    audit.record(session, caller, f"{purpose}.started", grading.uid, details, now)
    return grading


async def backfill_in_code(
    session: Session, caller: Caller, agent: Agent, rule: GraderDefinition | SignalDefinition, now: datetime
) -> None:
    """A rule in code costs nothing, so it is run on the past without asking. The job finds its own conversations."""
    if not rule.questions and await session.scalar(newest(agent, 1)):
        await _add(session, caller, GradingPurpose.BACKFILL, agent, rule, None, now)


async def plan_items(
    session: Session,
    agent: Agent,
    grading: Grading,
    rule: GraderDefinition | SignalDefinition,
    most: int | None,
    now: datetime,
) -> None:
    label: ColumnElement[bool] = cast(null(), Boolean)
    if grading.purpose is GradingPurpose.ALIGNMENT:
        label = label_in(grading.name)
    # The lock leaves out a conversation that is being deleted, which would otherwise break the foreign key.
    chosen = _chosen(grading.purpose, agent, rule, most, now).with_for_update(read=True, key_share=True)
    listed = chosen.add_columns(Conversation.last_at, Conversation.seq, label.label("label")).subquery()
    position = func.row_number().over(order_by=(listed.c.last_at.desc(), listed.c.seq.desc()))
    rows = select(literal(grading.uid), listed.c.uid, position, listed.c.label)
    columns = ["grading_uid", "conversation_uid", "position", "label"]
    added = await (await session.connection()).execute(
        insert(GradingItem).from_select(columns, rows).execution_options(preserve_rowcount=True)
    )
    grading.planned = added.rowcount


def _chosen(
    purpose: GradingPurpose,
    agent: Agent,
    rule: GraderDefinition | SignalDefinition,
    most: int | None,
    now: datetime,
) -> Select[str]:
    match purpose:
        case GradingPurpose.ALIGNMENT:
            return newest(agent, most, label_in(name_of(rule)).is_not(None))
        case GradingPurpose.PREVIEW:
            return newest(agent, most, ended(agent, now))
    unruled = ~has_ruling([rule.digest], Ruling.holds.is_not(None))
    # One that waits for the judge will be ruled on then, in the unit that it pays for anyway.
    not_waiting = Conversation.is_history | (Conversation.judged_revision == Conversation.revision)
    return newest(agent, most, ended(agent, now), unruled, *([not_waiting] if rule.questions else []))


async def _refuse_a_twin(session: Session, grading: Grading) -> None:
    going = (Grading.agent_uid == grading.agent_uid, Grading.ended_at.is_(None), Grading.uid != grading.uid)
    for other in await session.scalars(select(Grading).where(*going, Grading.purpose == grading.purpose)):
        if other.rule == grading.rule:
            raise Refusal(
                RefusalCode.CONFLICT,
                f"The same {grading.purpose} is already running, as {other.uid}.",
                "Wait for it, or cancel it.",
            )


async def _add(
    session: Session,
    caller: Caller,
    purpose: GradingPurpose,
    agent: Agent,
    rule: GraderDefinition | SignalDefinition,
    judge: Model | None,
    now: datetime,
) -> Grading:
    grading = Grading(
        uid=new_uid("grg"),
        created_at=now,
        workspace_uid=agent.workspace_uid,
        agent_uid=agent.uid,
        purpose=purpose,
        name=name_of(rule),
        is_signal=isinstance(rule, SignalDefinition),
        rule=rule.stored(),
        status=RunStatus.QUEUED,
        started_by=caller.email,
        judge_model_uid=judge.uid if judge else None,
        planned=0,
        done=0,
        under_way=0,
        epoch=0,
        error=None,
        ended_at=None,
    )
    session.add(grading)
    await session.flush()
    queue = outbox.Queue.BULK if purpose is GradingPurpose.BACKFILL else outbox.Queue.INTERACTIVE
    await outbox.emit(session, GradingStarted(grading.uid), key=grading.uid, queue=queue, run_at=now)
    return grading
