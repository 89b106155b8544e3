"""Carrying a grading out, in a way that survives being killed, and reading what it found."""

import asyncio
from collections import Counter
from collections.abc import Coroutine, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, bindparam, delete, func, select, update

from ..agents.jobs import already_ended, lock_job
from ..agents.tables import Agent
from ..chat.client import ChatClient
from ..chat.failures import CallFailed, GivenUp
from ..conversations.rows import lock_traffic
from ..kit.changes import announce
from ..kit.database import Session, among
from ..kit.fan_out import fan_out
from ..kit.outbox import Superseded
from ..kit.paging import Page, Window
from ..kit.runtime import Runtime
from ..plans import ledger
from ..replays.tables import RunStatus
from ..stats.agreement import Confusion
from ..workspaces import audit
from ..workspaces.callers import Caller, owned
from .backfills import is_charged, plan_items
from .evidence import Production, load_productions, still_current
from .judge import Judge, judge_on
from .published import in_force
from .rules import GraderDefinition, Ruled, SignalDefinition
from .rulings import Counts, rule_on, store_rulings
from .tables import Grading, GradingItem, GradingPurpose

BATCH_IN_CODE = 200
UNDONE = GradingItem.parts.is_(None)


@dataclass(frozen=True)
class _Result:
    read: Production
    ruled: Ruled
    answered: bool = False


def rule_of(grading: Grading) -> GraderDefinition | SignalDefinition:
    return (SignalDefinition if grading.is_signal else GraderDefinition).model_validate(grading.rule)


async def run_grading(runtime: Runtime, uid: str) -> None:
    async with runtime.database.transaction() as session:
        if (grading := await lock_job(session, Grading, uid)) is None:
            return
        is_unplanned = not (grading.epoch or grading.planned or grading.judge_model_uid)
        if is_unplanned and grading.purpose is GradingPurpose.BACKFILL:
            agent = await session.get_one(Agent, grading.agent_uid)
            await plan_items(session, agent, grading, rule_of(grading), None, runtime.clock())
        await ledger.charge(session, uid, interrupted=grading.under_way)
        grading.epoch, grading.status, grading.under_way = grading.epoch + 1, RunStatus.RUNNING, 0
        judge = None
        if grading.judge_model_uid:
            client = ChatClient(runtime, background=grading.purpose is GradingPurpose.BACKFILL)
            judge = await judge_on(session, runtime, client, grading.judge_model_uid, grading.created_at)
    await fan_out(_Grader(runtime, grading, judge).record_and_claim)


class _Grader:
    def __init__(self, runtime: Runtime, grading: Grading, judge: Judge | None) -> None:
        self._runtime, self._judge, self._rule = runtime, judge, rule_of(grading)
        self._uid, self._agent_uid, self._epoch = grading.uid, grading.agent_uid, grading.epoch
        self._position = 0
        self._given_up: CallFailed | None = None

    async def record_and_claim(
        self, finished: list[list[_Result]]
    ) -> list[Coroutine[Any, Any, list[_Result]]] | None:
        results, now = [result for batch in finished for result in batch], self._runtime.clock()
        async with self._runtime.database.transaction() as session:
            if results:
                await lock_traffic(session, self._agent_uid)
            if (grading := await lock_job(session, Grading, self._uid)) is None:
                return None
            if grading.epoch != self._epoch:
                raise Superseded
            await self._record(session, grading, results)
            if self._given_up:
                cause = f"{self._given_up.reason.rstrip('.')}."
                if grading.purpose is GradingPurpose.BACKFILL:
                    cause += " Its verdicts so far are kept, so another takes only the rest."
                await end_grading(session, grading, RunStatus.FAILED, now, cause)
                return None
            claimed = await self._claim(session, grading)
            if not grading.under_way:
                await end_grading(session, grading, RunStatus.FINISHED, now)
        if self._judge:
            return [self._judged(self._judge.fresh(), read) for read in claimed]
        return [asyncio.to_thread(self._in_code, claimed)] if claimed else []

    def _in_code(self, batch: list[Production]) -> list[_Result]:
        return [_Result(read, ruled) for read in batch if (ruled := self._rule.in_code(read.evidence))]

    async def _judged(self, judge: Judge, read: Production) -> list[_Result]:
        try:
            ruled = await rule_on(judge, self._rule, read.evidence)
        except GivenUp as error:
            self._given_up = error
            return []
        self._given_up = self._given_up or judge.shut_out
        return [_Result(read, ruled, judge.answers > 0)]

    async def _record(self, session: Session, grading: Grading, results: list[_Result]) -> None:
        if not results:
            return
        present = await still_current(session, [each.read for each in results])
        kept = [each for each in results if each.read.uid in present]
        # An alignment only measures. It is free, and could otherwise be repeated until a failure came out a pass.
        if grading.purpose is not GradingPurpose.ALIGNMENT:
            await store_rulings(
                session, self._agent_uid, [(e.read, self._rule.digest, e.ruled) for e in kept]
            )
        if grading.purpose is GradingPurpose.BACKFILL:
            kept = [each for each in kept if each.ruled.holds is None]
        await self._drop(session, {each.read.uid for each in results} - {each.read.uid for each in kept})
        if kept:
            own = (GradingItem.grading_uid == self._uid, GradingItem.conversation_uid == bindparam("read"))
            rows = [{"read": each.read.uid} | asdict(each.ruled) for each in kept]
            await (await session.connection()).execute(update(GradingItem).where(*own), rows)
        grading.done, grading.under_way = grading.done + len(results), grading.under_way - len(results)
        if is_charged(grading.purpose, self._judge is not None):
            await ledger.charge(session, self._uid, used=sum(each.answered for each in results))
        await announce(session, self._uid)

    async def _claim(self, session: Session, grading: Grading) -> list[Production]:
        width = self._judge.endpoint.concurrency if self._judge else BATCH_IN_CODE
        claimed: list[Production] = []
        while not claimed and width > grading.under_way:
            rows = await session.execute(
                select(GradingItem.conversation_uid, GradingItem.position)
                .where(GradingItem.grading_uid == self._uid, UNDONE, GradingItem.position > self._position)
                .order_by(GradingItem.position)
                .limit(width - grading.under_way)
            )
            if not (positions := {uid: position for uid, position in rows}):  # noqa: C416
                break
            self._position = max(positions.values())
            claimed = await load_productions(session, self._agent_uid, list(positions))
        grading.under_way += len(claimed)
        return claimed

    async def _drop(self, session: Session, uids: set[str]) -> None:
        own = (GradingItem.grading_uid == self._uid, among(GradingItem.conversation_uid, uids))
        await session.execute(delete(GradingItem).where(*own))


async def end_grading(
    session: Session, grading: Grading, status: RunStatus, now: datetime, error: str | None = None
) -> None:
    grading.status, grading.ended_at, grading.error, grading.under_way = status, now, error, 0
    await session.execute(delete(GradingItem).where(GradingItem.grading_uid == grading.uid, UNDONE))
    await ledger.give_back(session, grading.uid, now)
    await announce(session, grading.uid)


async def fail_grading(session: Session, uid: str, error: str, now: datetime) -> None:
    if grading := await lock_job(session, Grading, uid):
        await end_grading(session, grading, RunStatus.FAILED, now, error)


async def cancel_outdated_backfills(session: Session, agent: Agent, now: datetime) -> None:
    """A backfill of a rule that is no longer in force would spend on rulings that nothing shows."""
    digests = {rule.digest for rule in (await in_force(session, agent.uid)).rules}
    going = select(Grading).filter_by(agent_uid=agent.uid, purpose=GradingPurpose.BACKFILL, ended_at=None)
    for grading in (await session.scalars(going.order_by(Grading.seq).with_for_update(key_share=True))).all():
        if rule_of(grading).digest not in digests:
            cause = f"{grading.name} was changed or removed."
            await end_grading(session, grading, RunStatus.CANCELLED, now, cause)


async def cancel_grading(session: Session, caller: Caller, uid: str, now: datetime) -> Grading:
    grading = await owned(session, caller, Grading, uid, "grading", for_update=True)
    if not grading.has_ended:
        await end_grading(session, grading, RunStatus.CANCELLED, now)
        audit.record(session, caller, f"{grading.purpose}.cancelled", uid, {}, now)
    elif grading.status is not RunStatus.CANCELLED:
        raise already_ended(f"The {grading.purpose}")
    return grading


@dataclass(frozen=True)
class Summary:
    counts: Counts
    confusion: Confusion


async def summaries_of(session: Session, uids: Sequence[str]) -> dict[str, Summary]:
    """Of previews and alignments. A conversation with no verdict is in no cell of the confusion table."""
    key = (GradingItem.grading_uid, GradingItem.label, GradingItem.holds)
    cells = {uid: Counter[tuple[bool | None, bool | None]]() for uid in uids}
    for uid, label, holds, number in await session.execute(
        select(*key, func.count()).where(GradingItem.grading_uid.in_(uids), ~UNDONE).group_by(*key)
    ):
        cells[uid][label, holds] = number
    return {
        uid: Summary(
            Counts(
                *(sum(n for (_, holds), n in own.items() if holds is each) for each in (True, False, None))
            ),
            Confusion(
                own[True, True], own[False, False], missed=own[False, True], false_alarms=own[True, False]
            ),
        )
        for uid, own in cells.items()
    }


async def items_of(session: Session, uid: str, only_disagreements: bool, window: Window) -> Page[GradingItem]:
    where: list[ColumnElement[bool]] = [GradingItem.grading_uid == uid, ~UNDONE]
    if only_disagreements:
        where.append(GradingItem.label != GradingItem.holds)
    total = await session.scalar(select(func.count()).where(*where))
    later = select(GradingItem).where(*where, GradingItem.position > int(window.after or 0))
    rows = (await session.scalars(later.order_by(GradingItem.position).limit(window.first + 1))).all()
    return Page(
        [(str(row.position), row) for row in rows[: window.first]], len(rows) > window.first, total or 0
    )
