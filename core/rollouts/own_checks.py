"""Checking a rollout's own candidate, at its own URL and with its own key, as one would a catalog model."""

from datetime import datetime

from ..agents.agents import definition_of, get_agent
from ..agents.tables import Configuration
from ..catalog.models import find_model
from ..checks.budgets import Terms
from ..checks.checks import configuration_to_check, propose_check_of
from ..checks.proposals import Proposal, ProposedSide, propose_own_side, propose_side
from ..kit.database import Session
from ..kit.runtime import Runtime
from ..replays.own_models import OwnModel
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from .serving import served_model
from .tables import Arm, Upstream
from .upstreams import current_upstream, upstreams_of


async def propose_own_check(
    session: Session, caller: Caller, runtime: Runtime, reference: str, terms: Terms | None, now: datetime
) -> Proposal:
    caller.require(Role.ADMIN, "spend the candidate's key on a check")
    agent = await get_agent(session, caller, reference)
    candidate = await current_upstream(session, agent.uid, Arm.CANDIDATE)
    configuration = await configuration_to_check(session, agent)
    live = await propose_live_side(session, runtime, configuration, now)
    if candidate.model_uid:
        served = await served_model(session, candidate.model_uid)
        tried = await propose_side(session, runtime, configuration, now, served.name)
    else:
        tried = propose_own_side(runtime, configuration, as_own_model(candidate))
    return await propose_check_of(session, caller, runtime, agent, live, tried, now, terms)


async def propose_live_side(
    session: Session, runtime: Runtime, configuration: Configuration, now: datetime
) -> ProposedSide:
    """If the catalog lacks the live configuration's model, the gateway's current model stands for it."""
    agent_uid = configuration.agent_uid
    current = (await upstreams_of(session, agent_uid)).get(Arm.INCUMBENT)
    if current is None or await find_model(session, definition_of(configuration).model or ""):
        return await propose_side(session, runtime, configuration, now)
    return propose_own_side(runtime, configuration, as_own_model(current))


def as_own_model(upstream: Upstream) -> OwnModel:
    return OwnModel(
        upstream.uid,
        upstream.model,
        upstream.address,
        upstream.key_header,
        upstream.timeout_seconds,
        upstream.input_rate,
        upstream.cached_input_rate,
        upstream.output_rate,
        upstream.sealed_url,
        upstream.sealed_key,
    )
