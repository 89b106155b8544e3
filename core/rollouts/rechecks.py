"""Going on from a check, with the same two models. It is here because either may be a rollout's own."""

from datetime import datetime

from ..agents.tables import Agent, Configuration
from ..catalog.tables import Model
from ..checks.budgets import Terms
from ..checks.checks import begin_check, propose_check_of
from ..checks.offers import decisive_offer
from ..checks.preflight import require_ready
from ..checks.proposals import Proposal, ProposedSide, propose_own_side, propose_side
from ..checks.reports import run_report
from ..checks.tables import Check
from ..checks.verdict import Verdict
from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode
from ..kit.runtime import Runtime
from ..replays.own_models import own_model_of
from ..replays.runs import run_sides
from ..replays.servings import still_served
from ..replays.tables import Side
from ..workspaces.callers import Caller, owned
from ..workspaces.tables import Role
from .own_checks import as_own_model
from .tables import Arm
from .upstreams import upstreams_of


async def sides_again(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    check: Check,
    now: datetime,
    variant: Configuration | None = None,
) -> tuple[ProposedSide, ProposedSide]:
    """Live and the candidate, provided that both are still what they were. The candidate may be given a variant."""
    agent = await session.get_one(Agent, check.agent_uid)
    live, candidate = await run_sides(session, check.uid)
    if live.configuration_uid != agent.live_configuration_uid:
        raise _changed(f"{agent.name} has another live configuration since that check.")

    async def again(side: Side, arm: Arm, configuration: Configuration | None = None) -> ProposedSide:
        configuration = configuration or await session.get_one(Configuration, side.configuration_uid)
        if side.own_model:
            caller.require(Role.ADMIN, "spend the candidate's key")
            was = own_model_of(side.own_model)
            if trained := await still_served(session, was.uid):
                return propose_own_side(runtime, configuration, trained)
            upstream = (await upstreams_of(session, agent.uid)).get(arm)
            if upstream is None or (was.name, was.address) != (upstream.model, upstream.address):
                raise _changed(f"{was.name} is no longer the rollout's {arm}, or served as it was.")
            return propose_own_side(runtime, configuration, as_own_model(upstream))
        model = await session.get_one(Model, side.model_uid)
        if model.removed_at:
            raise _changed(f"{model.name} has since been removed from the catalog, or replaced.")
        return await propose_side(session, runtime, configuration, now, model.name)

    return await again(live, Arm.INCUMBENT), await again(candidate, Arm.CANDIDATE, variant)


def _changed(cause: str) -> Refusal:
    return Refusal(RefusalCode.CONFLICT, cause, "Run a new check.")


async def propose_continuation(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    uid: str,
    margin: float | None,
    budget: int | None,
    now: datetime,
) -> Proposal:
    """It counts none of the first check's replays: they were looked at before deciding to go on."""
    check = await owned(session, caller, Check, uid, "check")
    if check.verdict is not Verdict.INCONCLUSIVE:
        raise Refusal(
            RefusalCode.CONFLICT,
            f"Only an inconclusive check can be continued, and this one {check.state}.",
            "Start a new one with `duetmachines check --decisive`.",
        )
    agent = await session.get_one(Agent, check.agent_uid)
    live, candidate = await sides_again(session, caller, runtime, check, now)
    offer = decisive_offer(await run_report(session, uid), margin)
    terms = Terms(offer.margin, offer.budget if budget is None else budget)
    return await propose_check_of(session, caller, runtime, agent, live, candidate, now, terms)


async def continue_check(
    runtime: Runtime, caller: Caller, uid: str, margin: float | None, budget: int | None, now: datetime
) -> Check:
    async with runtime.database.transaction() as session:
        proposal = await propose_continuation(session, caller, runtime, uid, margin, budget, now)
    await require_ready(runtime, proposal)
    async with runtime.database.transaction() as session:
        check = await begin_check(session, caller, proposal, now)
        check.continues_uid = uid
    return check
