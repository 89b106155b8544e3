"""Taking a fix proof from step to step. Each step is worked out from what is stored, so a restart loses nothing."""

from datetime import datetime
from functools import partial

from sqlalchemy import select

from ..agents.agents import add_configuration, lock_agent
from ..agents.definitions import ConfigurationDefinition
from ..agents.jobs import lock_job
from ..agents.tables import Agent
from ..chat.client import ChatClient
from ..chat.failures import CallFailed
from ..checks.proposals import cast_of, side_name
from ..graders.judge import judge_on
from ..kit.database import Session, new_uid
from ..kit.outbox import Superseded
from ..kit.refusals import Refusal
from ..kit.runtime import Runtime
from ..replays.runner import RunKind, play_run
from ..replays.runs import end_run, plan_replays
from ..replays.tables import PLAYED, RunStatus, Side
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from .briefs import brief_of
from .fresh_checks import start_fresh_check
from .patcher import write_advice, write_patch
from .reports import ProofReport, proof_reports
from .rule import TARGET_REPLAYS, ProofVerdict, Step
from .tables import FixProof, Patch

PROOF = RunKind(FixProof, cast_of, charged=PLAYED, conclude=None)


async def play_proof(runtime: Runtime, uid: str) -> None:
    while (epoch := await play_run(runtime, PROOF, uid)) is not None:
        try:
            await _take_step(runtime, uid, epoch)
        except CallFailed as failure:
            async with runtime.database.transaction() as session:
                if report := await _locked(session, uid, epoch):
                    cause = f"No patch could be written. {failure.reason}"
                    await end_run(session, report.proof, RunStatus.FAILED, runtime.clock(), cause)


async def _take_step(runtime: Runtime, uid: str, epoch: int) -> None:
    async with runtime.database.transaction() as session:
        if (report := await _locked(session, uid, epoch)) is None:
            return
        proof, now = report.proof, runtime.clock()
        step = report.results.step if proof.targeted_test_uids else Step.PATCH
        if step is Step.REPLAY_THE_REST:
            await _replay_the_rest(session, report, now)
            return
        if step is not Step.PATCH:
            await _conclude(session, runtime, report, step is Step.PROVEN, now)
            return
        judge = await judge_on(session, runtime, ChatClient(runtime), proof.judge_model_uid, proof.created_at)
        brief = await brief_of(session, report, judge.context_tokens)

    if proof.targeted_test_uids:
        store = partial(_try_patch, *await write_patch(judge, brief))
    else:
        store = partial(_propose, *await write_advice(judge, brief))
    async with runtime.database.transaction() as session:
        if report := await _locked(session, uid, epoch):
            await store(session, report, runtime.clock())


async def _locked(session: Session, uid: str, epoch: int) -> ProofReport | None:
    """None if it has ended or is gone. The agent's lock comes first, as it does when the agent is deleted."""
    of_proof = select(FixProof.agent_uid).where(FixProof.uid == uid)
    if (agent := await session.scalar(select(Agent).where(Agent.uid.in_(of_proof)))) is None:
        return None
    await lock_agent(session, _caller(agent.workspace_uid, ""), agent.name)
    if (proof := await lock_job(session, FixProof, uid)) is None:
        return None
    if proof.epoch != epoch:
        raise Superseded
    await session.refresh(agent)
    return (await proof_reports(session, [uid]))[uid]


def _caller(workspace_uid: str, email: str) -> Caller:
    """What the role of whoever started the proof allows was settled then."""
    return Caller(workspace_uid, "", email, Role.ADMIN, is_operator=False)


def _new_patch(report: ProofReport, reason: str, advice: str | None, now: datetime) -> Patch:
    return Patch(
        uid=new_uid("pat"),
        created_at=now,
        workspace_uid=report.proof.workspace_uid,
        proof_uid=report.proof.uid,
        number=len(report.patches) + 1,
        reason=reason,
        advice=advice,
    )


async def _propose(advice: str, reason: str, session: Session, report: ProofReport, now: datetime) -> None:
    session.add(_new_patch(report, reason, advice, now))
    report.proof.verdict = ProofVerdict.PROPOSED
    await end_run(session, report.proof, RunStatus.FINISHED, now)


async def _try_patch(
    patched: ConfigurationDefinition, reason: str, session: Session, report: ProofReport, now: datetime
) -> None:
    proof, unpatched = report.proof, report.sides[0]
    if unpatched.model_uid:
        patched = patched.model_copy(update={"model": await side_name(session, unpatched)})
    agent, caller = (
        await session.get_one(Agent, proof.agent_uid),
        _caller(proof.workspace_uid, proof.started_by),
    )
    draft = await add_configuration(session, caller, agent, patched, now, as_draft=True)
    side = Side(
        uid=new_uid("sid"),
        created_at=now,
        workspace_uid=proof.workspace_uid,
        run_uid=proof.uid,
        position=len(report.sides),
        configuration_uid=draft.uid,
        model_uid=unpatched.model_uid,
        own_model=unpatched.own_model,
    )
    session.add_all([side, _new_patch(report, reason, None, now)])
    await plan_replays(session, proof, [side], report.results.targets, range(TARGET_REPLAYS), now)


async def _replay_the_rest(session: Session, report: ProofReport, now: datetime) -> None:
    for wanted, uids in report.results.wanted.items():
        sides = [report.sides[position] for position in wanted.sides]
        await plan_replays(session, report.proof, sides, uids, wanted.repeats, now)


async def _conclude(
    session: Session, runtime: Runtime, report: ProofReport, is_proven: bool, now: datetime
) -> None:
    """The fresh check starts in the transaction that ends the proof, so there is exactly one."""
    proof = report.proof
    proof.verdict = ProofVerdict.PROVEN if is_proven else ProofVerdict.NOT_PROVEN
    await end_run(session, proof, RunStatus.FINISHED, now)
    if is_proven and proof.check_uid:
        caller = _caller(proof.workspace_uid, proof.started_by)
        try:
            await start_fresh_check(session, caller, runtime, proof.uid, None, now)
        except Refusal as refusal:
            proof.fresh_check_refusal = refusal.message
