"""The production judge: each ended conversation once for each version of its turns, the newest first.

One job works for an agent at a time. It draws on the allowance as it claims conversations, and stores what has
finished and counts it in one transaction. A conversation stays in the queue until then, so none is lost.
"""

from collections.abc import Coroutine
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import structlog
from sqlalchemy import delete, update
from sqlalchemy.dialects.postgresql import insert

from ..agents.tables import Agent
from ..catalog.roles import model_for
from ..catalog.tables import ModelRole
from ..chat.client import ChatClient
from ..chat.failures import CallFailed, GivenUp
from ..conversations.endings import UNJUDGED, newest_ended
from ..conversations.rows import lock_traffic
from ..conversations.tables import Conversation
from ..graders.evidence import Production, load_productions, still_current
from ..graders.judge import Judge, judge_on
from ..graders.published import in_force
from ..graders.rules import Rule, Ruled
from ..graders.rulings import rule_on, store_rulings
from ..kit import outbox
from ..kit.clock import month_of
from ..kit.database import Session, among
from ..kit.fan_out import fan_out
from ..kit.runtime import Runtime
from ..plans import ledger
from ..plans.tables import Allowance
from .findings import Sighting, names_of, store_issues
from .issues import Judged, Names, judge_conversation
from .tables import Issue, Judging, Judgment

# A job hands over after this long, so that a change of judge, price or provider limit takes effect.
SHIFT = timedelta(minutes=5)
FIRST_REST = timedelta(seconds=30)
LONGEST_REST = timedelta(minutes=30)
UNANSWERED_TO_REST = 5
WAITING = (UNJUDGED, ~Conversation.is_history)

log = structlog.get_logger()


class JudgingDue(outbox.Event, frozen=True):
    agent_uid: str


@dataclass
class _Result:
    read: Production
    judge: Judge
    judged: Judged | None = None
    no_verdict: str | None = None
    rulings: dict[str, Ruled] = field(default_factory=dict)
    tried: bool = True


async def judge_production(runtime: Runtime, agent_uid: str) -> None:
    now = runtime.clock()
    async with runtime.database.transaction() as session:
        if (state := await _take_over(session, agent_uid, now)) is None:
            return
    async with runtime.database.transaction() as session:
        model = await model_for(session, runtime.settings, ModelRole.JUDGE, "Judging")
        judge = await judge_on(session, runtime, ChatClient(runtime, background=True), model.uid, now)
        names = await names_of(session, agent_uid)
    await fan_out(_Shift(runtime, state, model.uid, judge, names, now).record_and_claim)


async def rest_judging(session: Session, agent_uid: str, cause: str, now: datetime) -> None:
    if state := await _take_over(session, agent_uid, now):
        _rest(state, cause, now)


async def _take_over(session: Session, agent_uid: str, now: datetime) -> Judging | None:
    await lock_traffic(session, agent_uid)
    if await session.get(Agent, agent_uid) is None:
        return None
    state = await session.get(Judging, agent_uid) or Judging(agent_uid=agent_uid, epoch=0, rests=0)
    if state.ledger_line:
        await ledger.interrupt_drawn(session, state.ledger_line, now)
    state.epoch, state.ledger_line = state.epoch + 1, f"judging:{agent_uid}:{now:%Y-%m}"
    session.add(state)
    return state


def _rest(state: Judging, cause: str, now: datetime) -> None:
    state.rests_until = now + min(FIRST_REST * 2 ** min(state.rests, 10), LONGEST_REST)
    state.rests, state.error = state.rests + 1, cause


class _Shift:
    def __init__(
        self, runtime: Runtime, state: Judging, model_uid: str, judge: Judge, names: Names, began_at: datetime
    ) -> None:
        assert state.ledger_line is not None
        self._runtime, self._model_uid, self._judge, self._names = runtime, model_uid, judge, names
        self._agent_uid, self._epoch, self._line = state.agent_uid, state.epoch, state.ledger_line
        self._began_at = began_at
        self._under_way: set[str] = set()
        self._unanswered = 0
        self._resting = False

    async def record_and_claim(self, results: list[_Result]) -> list[Coroutine[Any, Any, _Result]] | None:
        now = self._runtime.clock()
        if results:
            async with self._runtime.database.transaction() as session:
                await lock_traffic(session, self._agent_uid)
                if (held := await self._held(session)) is None:
                    return None
                await self._record(session, *held, results, now)
        if self._resting or now - self._began_at > SHIFT or month_of(now) != month_of(self._began_at):
            return []
        # Apart from the above, so that the agent's senders do not wait while the next conversations are read.
        async with self._runtime.database.transaction() as session:
            if (held := await self._held(session)) is None:
                return None
            claimed = await self._claim(session, *held, now)
            rules = (await in_force(session, self._agent_uid)).rules if claimed else []
        self._under_way.update(read.uid for read in claimed)
        return [self._judged(read, rules) for read in claimed]

    async def _held(self, session: Session) -> tuple[Agent, Judging] | None:
        state = await session.get(Judging, self._agent_uid, with_for_update=True)
        if state is None:
            return None
        if state.epoch != self._epoch:
            raise outbox.Superseded
        return await session.get_one(Agent, self._agent_uid), state

    async def _claim(self, session: Session, agent: Agent, state: Judging, now: datetime) -> list[Production]:
        # A quarter more than the provider takes, to fill its slots while results are stored. After an outage, one
        # conversation tries the judge, so that a long outage costs few their verdict.
        width = 1 if state.rests else self._judge.endpoint.concurrency * 5 // 4
        if (room := width - len(self._under_way)) <= 0:
            return []
        uids = await newest_ended(
            session, agent, now, room, *WAITING, ~among(Conversation.uid, self._under_way)
        )
        if not uids:
            return []
        job = f"Judging the conversations of {agent.name}"
        drawn = await ledger.draw(
            session, agent.workspace_uid, Allowance.JUDGED, len(uids), job_uid=self._line, job=job, now=now
        )
        claimed = await load_productions(session, agent.uid, uids[:drawn])
        if len(claimed) < drawn:
            await self._settle(session, 0, drawn - len(claimed), None if claimed or self._under_way else now)
        return claimed

    async def _judged(self, read: Production, rules: list[Rule]) -> _Result:
        result = _Result(read, self._judge.fresh())
        if not read.evidence.has_answer:
            return result
        try:
            try:
                result.judged = await judge_conversation(result.judge, read.evidence, self._names)
            except GivenUp:
                raise
            except CallFailed as failure:
                result.no_verdict = failure.reason
            for rule in rules:
                result.rulings[rule.digest] = await rule_on(result.judge, rule, read.evidence)
        except GivenUp as failure:
            result.no_verdict, result.tried = failure.reason, False
        except Exception:
            # Failing the job would judge every open conversation again, and this one would fail it again.
            log.exception("judging went wrong", conversation=read.uid)
            result.judged, result.no_verdict = (
                None,
                "Judging went wrong. The operator will find why in the workers' log.",
            )
        return result

    async def _record(
        self, session: Session, agent: Agent, state: Judging, results: list[_Result], now: datetime
    ) -> None:
        present = await still_current(session, [each.read for each in results])
        await self._store(
            session, agent, [each for each in results if each.tried and each.read.uid in present], now
        )
        self._under_way.difference_update(each.read.uid for each in results)
        # One that the judge never answered about was not judged.
        used = sum(each.tried and each.judge.answers > 0 for each in results)
        await self._settle(session, used, len(results) - used, None if self._under_way else now)

        for each in results:
            if each.judge.answers and not self._resting:
                self._unanswered, state.rests, state.rests_until, state.error = 0, 0, None, None
            elif each.no_verdict and not self._resting:
                self._unanswered += 1
                if state.rests or not each.tried or self._unanswered >= UNANSWERED_TO_REST:
                    self._resting = True
                    _rest(state, each.no_verdict, now)

    async def _settle(self, session: Session, used: int, unused: int, ended_at: datetime | None) -> None:
        await ledger.settle_drawn(session, self._line, used=used, unused=unused, ended_at=ended_at)

    async def _store(self, session: Session, agent: Agent, results: list[_Result], now: datetime) -> None:
        uids = [each.read.uid for each in results]
        await session.execute(delete(Issue).where(among(Issue.conversation_uid, uids)))
        await session.execute(delete(Judgment).where(among(Judgment.conversation_uid, uids)))
        rows = [
            {
                "conversation_uid": each.read.uid,
                "agent_uid": agent.uid,
                "revision": each.read.revision,
                "judged_at": now,
                "model_uid": self._model_uid,
                "intent": each.judged and each.judged.intent,
                "no_verdict": each.no_verdict,
                "parts": each.judged.parts if each.judged else 0,
                "cost": each.judge.cost,
            }
            for each in results
            if each.judged or each.no_verdict
        ]
        if rows:
            await (await session.connection()).execute(insert(Judgment), rows)
        sightings = [
            Sighting(found, each.read.started_at, each.read.uid, each.read.revision)
            for each in results
            for found in (each.judged.issues if each.judged else ())
        ]
        await store_issues(session, agent, sightings, now)
        await store_rulings(
            session, agent.uid, [(e.read, *ruled) for e in results for ruled in e.rulings.items()]
        )
        judged = update(Conversation).where(among(Conversation.uid, uids))
        await session.execute(
            judged.values(judged_revision=Conversation.revision).execution_options(synchronize_session=False)
        )
