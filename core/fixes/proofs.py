"""Starting a fix proof, for a finding or to make a check pass, and applying the patch that it proves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import select

from ..agents import agents
from ..agents.tables import Agent, AgentKind, Configuration
from ..catalog.models import get_model
from ..catalog.roles import usable_judge
from ..catalog.tables import Model
from ..checks.checks import propose_check_of
from ..checks.offers import tests_to_mend
from ..checks.preflight import require_ready
from ..checks.proposals import Proposal, ProposedSide, begin, propose, propose_side
from ..checks.reports import run_report
from ..checks.tables import Check
from ..findings.findings import members_of, require_unmerged, tests_by_finding
from ..findings.tables import Finding, FindingStatus, Issue
from ..kit.database import Session, new_uid
from ..kit.refusals import Refusal, RefusalCode
from ..kit.runtime import Runtime
from ..kit.text import clip, count
from ..replays.runs import RunStarted, cancel_run, sides_of
from ..replays.tables import Test
from ..rollouts.rechecks import sides_again
from ..workspaces.callers import Caller, owned
from .rule import MAX_PATCHES, TARGET_REPLAYS, ProofVerdict, most_replays
from .tables import FixProof

ISSUES_SHOWN = 3


class FixProofStarted(RunStarted, frozen=True):
    pass


@dataclass(frozen=True)
class ProofProposal:
    run: Proposal
    targeted: Sequence[Test]
    judge: Model
    notes: Sequence[str]
    issues: Sequence[Issue] = ()
    finding_uid: str | None = None
    check_uid: str | None = None


async def propose_fix(
    session: Session, caller: Caller, runtime: Runtime, uid: str, now: datetime
) -> ProofProposal:
    finding = await owned(session, caller, Finding, uid, "finding")
    require_unmerged(finding)
    if finding.status is FindingStatus.DISMISSED:
        raise Refusal(RefusalCode.CONFLICT, f"“{finding.title}” is dismissed.", "Reopen it first.")
    agent = await session.get_one(Agent, finding.agent_uid)
    live = await propose_side(session, runtime, await agents.live_configuration(session, agent), now)
    job = f"Proving a fix of “{clip(finding.title, 80)}” on {agent.name}"
    issues = await _latest_issues(session, uid)
    if agent.kind is AgentKind.ENDPOINT:
        run = await propose(session, runtime, job, agent, [live], [], most_repeats=0, now=now)
        notes = ["An endpoint agent gets a proposal only, which replays nothing."]
        return ProofProposal(run, [], await _patcher(session, runtime, now), notes, issues, uid)

    if not (own := (await tests_by_finding(session, [uid]))[uid]):
        raise Refusal(
            RefusalCode.NO_TESTS,
            f"“{finding.title}” has no test, so no fix of it could be proven.",
            f"Make one with `duetmachines findings reproduce {uid}`.",
        )
    like_a_check = await propose_check_of(session, caller, runtime, agent, live, live, now)
    proposal = await _targeting(session, runtime, like_a_check, job, live, [test.uid for test in own], now)
    return replace(proposal, issues=issues, finding_uid=uid)


async def propose_make_it_pass(
    session: Session, caller: Caller, runtime: Runtime, uid: str, now: datetime
) -> ProofProposal:
    """The check's own replays picked the targets, so they are no fair baseline, and the candidate is replayed anew."""
    check = await owned(session, caller, Check, uid, "check")
    if not (fallen := tests_to_mend(check.verdict, await run_report(session, uid))):
        raise Refusal(
            RefusalCode.CONFLICT,
            f"That check {check.state}, and leaves no test for a patch to mend.",
            "Make it pass is for a check that did not pass because the candidate fell on some test.",
        )
    agent = await session.get_one(Agent, check.agent_uid)
    live, candidate = await sides_again(session, caller, runtime, check, now)
    fresh = await propose_check_of(session, caller, runtime, agent, live, candidate, now, check.terms)
    job = f"Making {agent.name} pass on {candidate.subject.endpoint.name}"
    proposal = await _targeting(session, runtime, fresh, job, candidate, fallen, now)
    note = f"A proven patch then faces a fresh check, which reserves {fresh.reserves:,} of its own."
    if (left := fresh.balance.left) is not None and left < proposal.run.reserves + fresh.reserves:
        note += " Warning: the plan may not cover that too. The patch would then wait for `duetmachines fixes check`."
    return replace(proposal, notes=[*proposal.notes, note], check_uid=uid)


async def _targeting(
    session: Session,
    runtime: Runtime,
    check: Proposal,
    job: str,
    side: ProposedSide,
    test_uids: Sequence[str],
    now: datetime,
) -> ProofProposal:
    """A proof takes the tests that a check would."""
    if not (targeted := [test for test in check.tests if test.uid in test_uids]):
        if any(test.uid in test_uids for test in check.left_out):
            raise Refusal(
                RefusalCode.NO_TEST_REACHES_ITS_POINT,
                "No test to be mended got to the point it checks in its last replays on live.",
                "Rebuild them with `duetmachines tests rebuild`.",
            )
        raise Refusal(
            RefusalCode.CONFLICT,
            "The tests to be mended have since been changed or removed.",
            "Run a new check.",
        )
    others = len(check.tests) - len(targeted)
    run = replace(check, job=job, sides=[side], reserves=most_replays(len(targeted), others), margin=None)
    judge = await _patcher(session, runtime, now)
    note = f"{judge.name} will write up to {MAX_PATCHES} patches, aimed at {count(len(targeted), 'test')}."
    return ProofProposal(run, targeted, judge, [note])


async def _patcher(session: Session, runtime: Runtime, now: datetime) -> Model:
    judge, _ = await usable_judge(session, runtime, "Writing a patch", now)
    return judge


async def _latest_issues(session: Session, finding_uid: str) -> Sequence[Issue]:
    own = select(Issue).where(Issue.finding_uid.in_(members_of([finding_uid])), Issue.quote.is_not(None))
    return (await session.scalars(own.order_by(Issue.seq.desc()).limit(ISSUES_SHOWN))).all()


async def start_proof(runtime: Runtime, caller: Caller, proposal: ProofProposal, now: datetime) -> FixProof:
    await require_ready(runtime, proposal.run)
    quoted: list[Test | Issue] = [*proposal.run.tests, *proposal.issues]
    targeted = [test.uid for test in proposal.targeted]
    proof = FixProof(
        uid=new_uid("fix"),
        finding_uid=proposal.finding_uid,
        check_uid=proposal.check_uid,
        judge_model_uid=proposal.judge.uid,
        targeted_test_uids=targeted,
        other_test_uids=[test.uid for test in proposal.run.tests if test.uid not in targeted],
        issue_uids=[issue.uid for issue in proposal.issues],
        conversation_uids=list({row.conversation_uid for row in quoted if row.conversation_uid}),
        verdict=None,
        fresh_check_uid=None,
        fresh_check_refusal=None,
    )
    first = replace(proposal.run, tests=list(proposal.targeted))
    async with runtime.database.transaction() as session:
        await begin(session, caller, first, proof, FixProofStarted(proof.uid), TARGET_REPLAYS, now)
    return proof


async def cancel_proof(session: Session, caller: Caller, uid: str, now: datetime) -> FixProof:
    """If it has just ended and handed over to its fresh check, that is what is still spending."""
    proof = await owned(session, caller, FixProof, uid, "fix proof", for_update=True)
    if proof.fresh_check_uid is None:
        return await cancel_run(session, caller, FixProof, uid, now)
    await cancel_run(session, caller, Check, proof.fresh_check_uid, now)
    return proof


async def apply_proof(session: Session, caller: Caller, uid: str, now: datetime) -> Configuration:
    """Add the proven patch to the agent's configurations. It does not become live."""
    proof = await owned(session, caller, FixProof, uid, "fix proof")
    if proof.verdict is not ProofVerdict.PROVEN:
        raise Refusal(
            RefusalCode.CONFLICT,
            f"Only a proven patch can be applied, and this one is {(proof.verdict or proof.status).replace('_', ' ')}.",
            "To try it all the same, put it in the agent file and use `duetmachines apply --variant`.",
        )
    agent = await agents.get_agent(session, caller, proof.agent_uid, to_change=True)
    against = proof.check_uid or uid
    sides = await sides_of(session, list({uid, against}))
    was_live, side = sides[against][0], sides[uid][-1]
    if agent.live_configuration_uid not in (was_live.configuration_uid, side.configuration_uid):
        raise Refusal(
            RefusalCode.CONFLICT,
            f"{agent.name} has another live configuration since that proof. The patched one would undo its changes.",
            "Run a new proof, or copy the patch into the agent file.",
        )
    if side.own_model:
        raise Refusal(
            RefusalCode.MODEL_NOT_IN_CATALOG,
            "The patch was proven on the rollout's own model, and a configuration needs one from the catalog.",
            f"Try it on live's with `duetmachines check --agent {agent.uid} --variant {side.configuration_uid}`.",
        )
    definition = agents.definition_of(await session.get_one(Configuration, side.configuration_uid))
    if (await get_model(session, definition.model or "")).uid != side.model_uid:
        raise Refusal(
            RefusalCode.MODEL_NOT_IN_CATALOG,
            f"{definition.model} is no longer the model that the patch was proven on.",
            "Run a new proof.",
        )
    return await agents.add_configuration(session, caller, agent, definition, now)
