"""A candidate that the operator serves: setting one, and keeping its rollout in step with its terms."""

from datetime import datetime

import structlog
from sqlalchemy import select

from ..agents.tables import Agent
from ..catalog.models import get_model
from ..chat.endpoints import BEARER_HEADER
from ..kit.database import Session
from ..kit.refusals import Refusal
from ..kit.runtime import Runtime
from ..kit.sealing import Sealer
from ..workspaces.callers import Caller
from .moves import roll_back
from .rollouts import changing_rollout, duet_in, lock_rollout, start_over
from .serving import IS_SERVED, require_servable
from .tables import Arm, ChangeKind, Rollout, Stage, Upstream
from .upstreams import (
    DEFAULT_TIMEOUT_SECONDS,
    UpstreamSettings,
    copy_of,
    price_of,
    replace_upstream,
    set_rates,
    upstreams_of,
    with_settings,
)

log = structlog.get_logger()


async def set_served_candidate(
    session: Session,
    caller: Caller,
    sealer: Sealer,
    reference: str,
    name: str,
    settings: UpstreamSettings,
    now: datetime,
) -> Upstream:
    rollout = await changing_rollout(session, caller, reference, "set the candidate", now)
    agent, model = await session.get_one(Agent, rollout.agent_uid), await get_model(session, name)
    upstreams = await upstreams_of(session, agent.uid)
    terms = await require_servable(session, sealer, agent, model.uid, upstreams.get(Arm.INCUMBENT), now)
    new = Upstream(
        workspace_uid=agent.workspace_uid,
        agent_uid=agent.uid,
        arm=Arm.CANDIDATE,
        # Its real URL is for the operator's eyes.
        base_url=f"catalog:{model.uid}",
        address=model.uid,
        model=model.name,
        model_uid=model.uid,
        sealed_url=None,
        sealed_key=None,
        key_header=BEARER_HEADER,
        timeout_seconds=DEFAULT_TIMEOUT_SECONDS[Arm.CANDIDATE],
        idle_seconds=DEFAULT_TIMEOUT_SECONDS[Arm.CANDIDATE],
        asks_for_usage=True,
    )
    set_rates(new, terms.rates)
    old = upstreams.get(Arm.CANDIDATE)
    if old is None or old.model_uid != model.uid:
        reason = f"The candidate is now {model.name}, served by the operator."
        start_over(session, caller, rollout, ChangeKind.UPSTREAM_CHANGED, reason, now)
    return await replace_upstream(session, caller, rollout, old, with_settings(new, settings, sealer), now)


async def follow_terms(runtime: Runtime) -> None:
    """Gateways follow a change of plan or price by themselves. This puts it in the rollout and its history."""
    async with runtime.database.transaction() as session:
        agent_uids = (await session.scalars(select(Upstream.agent_uid).where(*IS_SERVED))).all()
    for agent_uid in agent_uids:
        try:
            async with runtime.database.transaction() as session:
                await lock_rollout(session, agent_uid)
                await _follow(session, runtime.sealer, agent_uid, runtime.clock())
        except Exception:
            log.exception("a candidate's terms could not be followed", agent=agent_uid)


async def _follow(session: Session, sealer: Sealer, agent_uid: str, now: datetime) -> None:
    upstreams = await upstreams_of(session, agent_uid)
    if not ((old := upstreams.get(Arm.CANDIDATE)) and old.model_uid):
        return
    agent, duet = await session.get_one(Agent, agent_uid), duet_in(old.workspace_uid)
    try:
        terms = await require_servable(
            session, sealer, agent, old.model_uid, upstreams.get(Arm.INCUMBENT), now
        )
    except Refusal as refusal:
        if (await session.get_one(Rollout, agent_uid)).stage is not Stage.PASSTHROUGH:
            rollout = await changing_rollout(session, duet, agent_uid, "roll back", now)
            await roll_back(
                session, duet, rollout, Stage.PASSTHROUGH, None, ChangeKind.MAY_NOT_SERVE, str(refusal), now
            )
        return
    if price_of(old).tiers != (terms.rates,):
        set_rates(new := copy_of(old), terms.rates)
        rollout = await changing_rollout(session, duet, agent_uid, "change the candidate", now)
        await replace_upstream(session, duet, rollout, old, new, now)
