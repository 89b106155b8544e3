"""Taking a check on a candidate through its stages.

Each step reads where it stands, works out the next move, and stores that together with the job that it starts. So a
worker that takes it up after a restart goes on from there, and starts nothing twice.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from sqlalchemy import select

from ..agents.jobs import lock_job
from ..agents.tables import Agent
from ..checks.checks import begin_check, propose_check
from ..checks.tables import Check
from ..conversations.tables import Conversation
from ..findings.backlog import Backlog, Hold, backlog_of
from ..findings.builds import BuildProposal, Trial, begin_build, trials_of
from ..findings.coverage_builds import begin_coverage, prepare_coverage
from ..findings.findings import frequencies_of, ranked_findings
from ..findings.reproductions import propose_finding_test
from ..findings.tables import FindingStatus, TestBuild
from ..kit.changes import announce
from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode
from ..kit.runtime import Runtime
from ..kit.text import count
from ..plans import ledger
from ..plans.tables import Allowance
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from .candidate_checks import affordable, has_tests
from .tables import CandidateCheck
from .tables import CandidateCheckStage as Stage

LOOK_SECONDS = 0.5
MOST_FINDINGS_TRIED = 20
RESTS_TO_STOP = 2


@dataclass(frozen=True)
class _Move:
    stage: Stage
    message: str
    offers_coverage: bool = False
    builds: list[Callable[[Session], Awaitable[TestBuild]]] = field(default_factory=list)
    check: Callable[[Session], Awaitable[Check]] | None = None


async def advance_candidate_check(runtime: Runtime, uid: str) -> None:
    while True:
        async with runtime.database.transaction() as session:
            going = await session.get(CandidateCheck, uid)
        if going is None or going.has_ended:
            return
        move = await _Step(runtime, going).next_move()
        if move.builds or move.check or (move.stage, move.message) != (going.stage, going.message):
            await _make(runtime, going, move)
        else:
            await asyncio.sleep(LOOK_SECONDS)


async def stop_candidate_check(runtime: Runtime, uid: str, cause: str) -> None:
    async with runtime.database.transaction() as session:
        going = await session.get(CandidateCheck, uid)
    if going:
        await _make(runtime, going, _Move(Stage.STOPPED, cause))


async def _make(runtime: Runtime, seen: CandidateCheck, move: _Move) -> None:
    async with runtime.database.transaction() as session:
        going = await lock_job(session, CandidateCheck, seen.uid)
        if going is None or (going.build_uids, going.check_uid) != (seen.build_uids, seen.check_uid):
            return
        going.build_uids = [*going.build_uids, *[(await begin(session)).uid for begin in move.builds]]
        if move.check:
            going.check_uid = (await move.check(session)).uid
        going.stage, going.message, going.offers_coverage = move.stage, move.message, move.offers_coverage
        if move.stage in (Stage.FINISHED, Stage.STOPPED):
            going.ended_at = runtime.clock()
        await announce(session, going.uid)


class _Step:
    def __init__(self, runtime: Runtime, going: CandidateCheck) -> None:
        self._runtime, self._going = runtime, going
        self._now: datetime = runtime.clock()
        self._caller = Caller(
            going.workspace_uid, going.member_uid, going.started_by, Role.MEMBER, is_operator=False
        )

    async def next_move(self) -> _Move:
        going = self._going
        async with self._runtime.database.transaction() as session:
            if going.check_uid:
                return self._after(await session.get(Check, going.check_uid))
            # Read first: a build keeps its tests as it ends, so one that has ended has no more to give.
            builds = (
                await session.scalars(select(TestBuild).where(TestBuild.uid.in_(going.build_uids)))
            ).all()
            if going.stage is Stage.CHECKING or await has_tests(session, going.agent_uid):
                check = await propose_check(
                    session, self._caller, self._runtime, going.agent_uid, going.model, self._now
                )
                begin = partial(begin_check, caller=self._caller, proposal=check, now=self._now)
                return _Move(
                    Stage.CHECKING,
                    f"Checking {going.model} on {count(len(check.tests), 'test')}.",
                    check=begin,
                )
            if not all(build.has_ended for build in builds):
                return _Move(going.stage, going.message)
            if builds:
                return self._without_tests(
                    builds, [t for own in (await trials_of(session, builds)).values() for t in own]
                )
            if going.stage is Stage.JUDGING:
                return await self._after_judging(session)
        build = await prepare_coverage(
            self._runtime, self._caller, going.agent_uid, going.most_tests, going.code_only, self._now
        )
        begin_it = partial(begin_coverage, caller=self._caller, proposal=build, now=self._now)
        return _Move(
            Stage.BUILDING,
            f"Trying {count(len(build.run.tests), 'coverage test')} on live.",
            builds=[begin_it],
        )

    def _after(self, check: Check | None) -> _Move:
        if check and not check.has_ended:
            return _Move(self._going.stage, self._going.message)
        if check and check.verdict:
            return _Move(Stage.FINISHED, f"The verdict on {self._going.model}: {check.verdict}.")
        return _Move(
            Stage.STOPPED, f"The check gave no verdict. {(check and check.error) or 'It was cancelled.'}"
        )

    async def _after_judging(self, session: Session) -> _Move:
        going = self._going
        if (agent := await session.get(Agent, going.agent_uid)) is None:
            return _Move(Stage.STOPPED, "The agent has been deleted.")
        # Later traffic is not waited for, or a busy agent would never be checked.
        backlog = await backlog_of(
            session, self._runtime, agent, self._now, Conversation.last_at <= going.created_at
        )
        if backlog.hold is Hold.NO_JUDGE:
            return _Move(Stage.STOPPED, backlog.explanation or "", offers_coverage=True)
        is_broken = (
            backlog.rests >= RESTS_TO_STOP if backlog.waiting else backlog.no_verdict and not backlog.judged
        )
        if is_broken and backlog.hold is not Hold.ALLOWANCE:
            cause = f"The judge is giving no verdicts. {(backlog.last_failure or '').rstrip('.')}."
            return _Move(
                Stage.STOPPED,
                f"{cause} Once that is mended, run `duetmachines judging retry`, and check again.",
            )
        can_judge = backlog.hold is not Hold.ALLOWANCE
        if backlog.waiting and can_judge:
            waiting = f"Waiting for {count(backlog.waiting, 'conversation')} to be judged."
            return _Move(Stage.JUDGING, f"{waiting} {backlog.explanation or ''}".strip())

        reproductions, obstacle = await self._reproductions(session, agent)
        if reproductions:
            builds = [
                partial(begin_build, caller=self._caller, proposal=each, now=self._now)
                for each in reproductions
            ]
            return _Move(
                Stage.REPRODUCING, f"Reproducing its {_commonest(len(builds))}.", builds=list(builds)
            )
        if backlog.open and can_judge:
            return _Move(
                Stage.JUDGING,
                f"No issue so far. Waiting for {count(backlog.open, 'open conversation')} to end, "
                f"which takes {count(agent.idle_minutes, 'idle minute')}.",
            )
        return _Move(Stage.STOPPED, obstacle or _no_issue(backlog), offers_coverage=True)

    async def _reproductions(self, session: Session, agent: Agent) -> tuple[list[BuildProposal], str | None]:
        """Also why the commonest finding could not be reproduced, if it could not."""
        balance = await ledger.balance(session, agent.workspace_uid, Allowance.SIMULATED, self._now)
        most = affordable(balance, self._going.source, self._going.most_tests)
        findings = (await ranked_findings(session, agent.uid, FindingStatus.OPEN))[:MOST_FINDINGS_TRIED]
        seen = await frequencies_of(session, [each.uid for each in findings])
        proposals: list[BuildProposal] = []
        obstacle = None
        for finding in findings:
            if len(proposals) == most or not seen[finding.uid].conversations:
                break
            try:
                proposals.append(
                    await propose_finding_test(
                        session, self._caller, self._runtime, finding.uid, True, self._now
                    )
                )
            except Refusal as refusal:
                if refusal.code is not RefusalCode.NOTHING_TO_BUILD:
                    raise
                obstacle = obstacle or refusal.message
        return proposals, obstacle

    def _without_tests(self, builds: Sequence[TestBuild], trials: list[Trial]) -> _Move:
        reason = next(
            (f" {each}" for each in (*(b.error for b in builds), *(t.reason for t in trials)) if each), ""
        )
        if self._going.stage is Stage.BUILDING:
            return _Move(
                Stage.STOPPED, f"No coverage test was kept, of {len(trials):,} tried on live.{reason}"
            )
        if all(trial.recurred is False for trial in trials):
            outcome = (
                f"Nothing recurred in replays of its {_commonest(len(trials))}, so there is no test to check."
            )
            return _Move(Stage.STOPPED, outcome, offers_coverage=True)
        return _Move(Stage.STOPPED, f"No reproduction became a test.{reason}", offers_coverage=True)


def _commonest(number: int) -> str:
    return "most frequent open issue" if number == 1 else f"{number} most frequent open issues"


def _no_issue(backlog: Backlog) -> str:
    sentences = [f"The judge found no open issue in {count(backlog.judged, 'conversation')}."]
    if unjudged := backlog.waiting + backlog.open:
        sentences.append(f"{unjudged:,} stayed unjudged, since this month's judged conversations ran out.")
    if backlog.history:
        sentences.append(f"{backlog.history:,} in its history stayed unjudged, not having been asked for.")
    if backlog.no_verdict:
        sentences.append(f"It gave no verdict on {backlog.no_verdict:,}.")
    return " ".join(sentences)
