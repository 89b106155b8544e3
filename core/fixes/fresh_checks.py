"""The check that a patch faces once Make it pass has proven it."""

from dataclasses import replace
from datetime import datetime

from ..agents.tables import Agent, Configuration
from ..checks.checks import begin_check, propose_check_of
from ..checks.proposals import Proposal
from ..checks.tables import Check
from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode, invalid
from ..kit.runtime import Runtime
from ..replays.runs import run_sides
from ..rollouts.rechecks import sides_again
from ..workspaces.callers import Caller, owned
from .rule import ProofVerdict
from .tables import FixProof


async def propose_fresh_check(
    session: Session, caller: Caller, runtime: Runtime, uid: str, budget: int | None, now: datetime
) -> Proposal:
    """Of the first check's candidate, on its terms. A proof has one verdict, so that a bad one cannot be rerolled."""
    proof = await owned(session, caller, FixProof, uid, "fix proof")
    if proof.verdict is not ProofVerdict.PROVEN or proof.check_uid is None:
        raise Refusal(
            RefusalCode.CONFLICT,
            "Only a patch that Make it pass has proven has a fresh check.",
            "Any configuration can be checked with `duetmachines check --variant`.",
        )
    earlier = await session.get(Check, proof.fresh_check_uid) if proof.fresh_check_uid else None
    if earlier and (earlier.verdict or not earlier.has_ended):
        raise Refusal(
            RefusalCode.CONFLICT,
            "It already has its fresh check.",
            f"See `duetmachines checks show {earlier.uid}`.",
        )
    first, agent = (
        await session.get_one(Check, proof.check_uid),
        await session.get_one(Agent, proof.agent_uid),
    )
    terms = first.terms
    if budget is not None:
        if terms is None:
            raise invalid("Its fresh check is not decisive, and so has no budget.", "Leave that out.")
        terms = replace(terms, budget=budget)
    patched = await session.get_one(Configuration, (await run_sides(session, uid))[-1].configuration_uid)
    live, candidate = await sides_again(session, caller, runtime, first, now, patched)
    return await propose_check_of(session, caller, runtime, agent, live, candidate, now, terms)


async def start_fresh_check(
    session: Session, caller: Caller, runtime: Runtime, uid: str, budget: int | None, now: datetime
) -> Check:
    proof = await owned(session, caller, FixProof, uid, "fix proof", for_update=True)
    proposal = await propose_fresh_check(session, caller, runtime, uid, budget, now)
    proposal.require_allowance()
    check = await begin_check(session, caller, proposal, now)
    proof.fresh_check_uid, proof.fresh_check_refusal = check.uid, None
    return check
