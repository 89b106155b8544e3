"""Check on a candidate: what it would take, starting it and cancelling it. An agent without tests gets them first."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import exists, select

from ..agents.agents import get_agent
from ..agents.jobs import already_ended, lock_job
from ..agents.tables import Agent
from ..catalog.roles import model_for
from ..catalog.tables import ModelRole
from ..checks.checks import configuration_to_check, propose_check
from ..checks.preflight import require_accepted_parameters
from ..checks.proposals import ProposedSide, propose_side
from ..checks.verdict import MOST_REPLAYS
from ..conversations.tables import Conversation
from ..findings.backlog import HistoryProposal, backlog_of, judge_history, propose_history
from ..findings.builds import BUILD_REPLAYS, REPRODUCTION_REPLAYS
from ..findings.coverage_builds import DEFAULT_TESTS, propose_coverage
from ..kit import outbox
from ..kit.changes import announce
from ..kit.database import Session, new_uid
from ..kit.refusals import Refusal, RefusalCode
from ..kit.runtime import Runtime
from ..plans import ledger
from ..plans.tables import Allowance
from ..replays.runs import end_run
from ..replays.tables import Run, RunStatus, Test
from ..workspaces import audit
from ..workspaces.callers import Caller, owned
from .tables import CandidateCheck, CandidateCheckStage, TestSource

MOST_REPRODUCTIONS = 3
# What one test takes from the first replay to the verdict.
MOST_A_TEST = {
    TestSource.FINDINGS: REPRODUCTION_REPLAYS + BUILD_REPLAYS + 2 * MOST_REPLAYS,
    TestSource.COVERAGE: BUILD_REPLAYS + 2 * MOST_REPLAYS,
}


class CandidateCheckStarted(outbox.Event, frozen=True):
    uid: str


@dataclass(frozen=True)
class Choices:
    source: TestSource = TestSource.FINDINGS
    tests: int = DEFAULT_TESTS
    """For coverage tests, as is `code_only`."""
    code_only: bool = False
    history: int | None = 0
    """How much of the history to judge. A preview takes None for all of it."""


@dataclass(frozen=True)
class CandidateProposal:
    agent: Agent
    sides: list[ProposedSide]
    source: TestSource | None
    """None if the agent has tests."""
    most_tests: int
    reserves: int
    balance: ledger.Balance
    notes: list[str]
    waiting: int = 0
    history: HistoryProposal | None = None

    @property
    def model(self) -> str:
        assert self.sides[1].model is not None
        return self.sides[1].model.name

    def require_allowance(self) -> None:
        job = f"Checking {self.agent.name} on {self.model}{', with one test built first,' if self.source else ''}"
        self.balance.require(self.reserves, job)


async def has_tests(session: Session, agent_uid: str) -> bool:
    usable = exists().where(Test.agent_uid == agent_uid, Test.retired_at.is_(None), ~Test.set_aside)
    return bool(await session.scalar(select(usable)))


def affordable(balance: ledger.Balance, source: TestSource, most: int) -> int:
    """How many tests the plan can see through to a verdict. It is at least 1, which the plan may then refuse."""
    return most if balance.left is None else min(most, max(1, balance.left // MOST_A_TEST[source]))


async def propose_candidate_check(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    reference: str,
    model: str,
    choices: Choices,
    now: datetime,
) -> CandidateProposal:
    agent = await get_agent(session, caller, reference)
    if await has_tests(session, agent.uid):
        check = await propose_check(session, caller, runtime, agent.uid, model, now)
        return CandidateProposal(
            agent, check.sides, None, len(check.tests), check.reserves, check.balance, []
        )
    configuration = await configuration_to_check(session, agent)
    sides = [await propose_side(session, runtime, configuration, now, name) for name in (None, model)]
    readable = (Conversation.agent_uid == agent.uid, Conversation.turn_count > 0, ~Conversation.text_dropped)
    if not await session.scalar(select(exists().where(*readable))):
        raise Refusal(
            RefusalCode.NO_TESTS,
            f"{agent.name} has no tests, and no conversations to make any from.",
            "Import or send some, run `duetmachines stress`, or add `tests` to its agent file.",
        )
    balance = await ledger.balance(session, agent.workspace_uid, Allowance.SIMULATED, now)
    source = choices.source
    if source is TestSource.COVERAGE:
        wanted = affordable(balance, source, choices.tests)
        build = await propose_coverage(session, caller, runtime, agent.uid, wanted, choices.code_only, now)
        most, notes = len(build.run.tests), build.notes
        if most == wanted < choices.tests:
            notes = [f"The plan has enough left for {most:,} of the {choices.tests:,} tests.", *notes]
        return CandidateProposal(agent, sides, source, most, most * MOST_A_TEST[source], balance, notes)

    try:
        await model_for(
            session, runtime.settings, ModelRole.JUDGE, f"{agent.name} has no tests, and finding its issues"
        )
    except Refusal as refusal:
        raise Refusal(refusal.code, refusal.message, f"{refusal.remedy} Coverage tests need none.") from None
    history = await propose_history(session, caller, runtime, agent.uid, choices.history, now)
    waiting = (await backlog_of(session, runtime, agent, now)).waiting
    most = affordable(balance, source, MOST_REPRODUCTIONS)
    return CandidateProposal(
        agent, sides, source, most, most * MOST_A_TEST[source], balance, [], waiting, history
    )


async def start_candidate_check(
    runtime: Runtime, caller: Caller, reference: str, model: str, choices: Choices, now: datetime
) -> CandidateCheck:
    """It reserves nothing itself. Each job that it starts reserves its own share of what the proposal says."""
    async with runtime.database.transaction() as session:
        proposal = await propose_candidate_check(session, caller, runtime, reference, model, choices, now)
    proposal.require_allowance()
    await require_accepted_parameters(runtime, proposal.sides)
    stage, message = {
        None: (CandidateCheckStage.CHECKING, "Starting the check."),
        TestSource.FINDINGS: (CandidateCheckStage.JUDGING, "Waiting for its conversations to be judged."),
        TestSource.COVERAGE: (CandidateCheckStage.BUILDING, "Choosing conversations for coverage tests."),
    }[proposal.source]
    async with runtime.database.transaction() as session:
        agent = await get_agent(session, caller, proposal.agent.uid, to_change=True)
        going = select(CandidateCheck).where(
            CandidateCheck.agent_uid == agent.uid, CandidateCheck.ended_at.is_(None)
        )
        if other := await session.scalar(going):
            raise Refusal(
                RefusalCode.CONFLICT,
                f"{agent.name} is already being checked on {other.model}, by {other.uid}.",
                f"Wait for that with `duetmachines jobs show {other.uid} --wait`, or cancel it.",
            )
        if proposal.history and (most := proposal.history.estimate.conversations):
            await judge_history(session, caller, runtime, agent.uid, most, now)
        started = CandidateCheck(
            uid=new_uid("cnd"),
            created_at=now,
            workspace_uid=agent.workspace_uid,
            agent_uid=agent.uid,
            model=proposal.model,
            member_uid=caller.member_uid,
            started_by=caller.email,
            source=choices.source,
            most_tests=proposal.most_tests,
            code_only=choices.code_only,
            stage=stage,
            message=message,
            offers_coverage=False,
            build_uids=[],
            check_uid=None,
            ended_at=None,
        )
        session.add(started)
        event = CandidateCheckStarted(started.uid)
        await outbox.emit(session, event, key=started.uid, queue=outbox.Queue.INTERACTIVE, run_at=now)
        details = {"agent": agent.name, "model": proposal.model, "most_reserved": proposal.reserves}
        audit.record(session, caller, "candidate_check.started", started.uid, details, now)
    return started


async def cancel_candidate_check(session: Session, caller: Caller, uid: str, now: datetime) -> CandidateCheck:
    """Its builds and its check are cancelled with it. Tests that it has made stay."""
    going = await owned(session, caller, CandidateCheck, uid, "check on a candidate", for_update=True)
    if going.stage is CandidateCheckStage.CANCELLED:
        return going
    if going.has_ended:
        raise already_ended("It")
    for run_uid in filter(None, [*going.build_uids, going.check_uid]):
        if run := await lock_job(session, Run, run_uid):
            await end_run(session, run, RunStatus.CANCELLED, now)
    going.stage, going.message, going.ended_at = (
        CandidateCheckStage.CANCELLED,
        f"Cancelled by {caller.email}.",
        now,
    )
    await announce(session, uid)
    audit.record(session, caller, "candidate_check.cancelled", uid, {}, now)
    return going
