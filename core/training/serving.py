"""A trained model with a serving URL: checking it against live, and making it a rollout's candidate."""

from datetime import datetime

from sqlalchemy import exists, select

from ..agents.tables import Agent
from ..chat.pricing import Price, Rates
from ..checks.budgets import Terms
from ..checks.checks import begin_check, configuration_to_check, propose_check_of
from ..checks.preflight import require_ready
from ..checks.proposals import Proposal, propose_own_side
from ..checks.tables import Check
from ..kit.database import Session, lock, new_uid
from ..kit.paging import Page, Window, page
from ..kit.refusals import Refusal, RefusalCode, invalid
from ..kit.runtime import Runtime
from ..kit.text import checked_name
from ..replays.own_models import own_model_of
from ..replays.servings import retire_serving
from ..replays.tables import RunStatus, Serving, Side
from ..rollouts.own_checks import as_own_model, propose_live_side
from ..rollouts.standing import ran_on
from ..rollouts.tables import Arm, Upstream
from ..rollouts.upstreams import NewUpstream, UpstreamSettings, set_upstream, upstream_at, with_settings
from ..workspaces import audit
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from .exposure import training_behind, vet
from .tables import Training
from .trainings import get_training


async def serve_training(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    uid: str,
    wanted: NewUpstream,
    base_name: str | None,
    now: datetime,
) -> Training:
    """`base_name` is what the same server calls the untrained base model, if it has that too."""
    caller.require(Role.ADMIN, "say where a trained model is served")
    training = await get_training(session, caller, uid, to_change=True)
    if training.status is not RunStatus.FINISHED:
        raise Refusal(
            RefusalCode.CONFLICT,
            f"The training has no model, since it is {training.status}.",
            "Use one that finished.",
        )
    upstream = with_settings(upstream_at(runtime, Arm.CANDIDATE, wanted), wanted.settings, runtime.sealer)
    upstream.uid = new_uid("srv")
    base_name = None if base_name is None else checked_name(base_name, "a model")
    if base_name == upstream.model:
        raise invalid("The base model and the trained one have the same name.", "Serve them under two.")
    await _require_own_name(session, training, upstream, now)
    if training.serving_uid:
        await retire_serving(session, training.serving_uid, now)
    session.add(
        Serving(
            uid=upstream.uid,
            created_at=now,
            workspace_uid=training.workspace_uid,
            agent_uid=training.agent_uid,
            owner_uid=training.uid,
            base_url=upstream.base_url,
            own_model=as_own_model(upstream).stored(),
            base_name=base_name,
            retired_at=None,
        )
    )
    training.serving_uid = upstream.uid
    details = {"base_url": upstream.base_url, "model": upstream.model}
    audit.record(session, caller, "training.served", uid, details, now)
    return training


async def _require_own_name(session: Session, training: Training, upstream: Upstream, now: datetime) -> None:
    """A rollout knows a model by its URL and name, so a pass of an earlier model there would count for this one."""
    await lock(session, f"servings:{training.agent_uid}")
    owner = await training_behind(session, training.agent_uid, upstream.model, upstream.address)
    checked_before = exists().where(
        Side.run_uid == Check.uid,
        Check.agent_uid == training.agent_uid,
        Check.created_at < (training.ended_at or now),
        ran_on(Side, upstream.model, upstream.address, upstream.base_url),
    )
    if (owner and owner.uid != training.uid) or await session.scalar(select(checked_before)):
        raise Refusal(
            RefusalCode.CONFLICT,
            f"Another model has been {upstream.model} at that URL, and its checks would be taken for this one's.",
            "Serve this one under a name of its own.",
        )


async def serving_of(session: Session, training: Training) -> Serving:
    if training.serving_uid is None:
        raise Refusal(
            RefusalCode.NOT_SERVED,
            "The trained model has no serving URL."
            if training.status is RunStatus.FINISHED
            else "The training has no model.",
            "Once its model is served, give the URL with `duetmachines training serve`.",
        )
    return await session.get_one(Serving, training.serving_uid)


async def propose_trained_check(
    session: Session, caller: Caller, runtime: Runtime, uid: str, terms: Terms | None, now: datetime
) -> tuple[Proposal, list[str]]:
    caller.require(Role.ADMIN, "spend a trained model's key on a check")
    training = await get_training(session, caller, uid)
    serving, agent = await serving_of(session, training), await session.get_one(Agent, training.agent_uid)
    configuration = await configuration_to_check(session, agent)
    live = await propose_live_side(session, runtime, configuration, now)
    trained = propose_own_side(runtime, configuration, own_model_of(serving.own_model))
    proposal = await propose_check_of(session, caller, runtime, agent, live, trained, now, terms)
    return proposal, await vet(session, proposal)


async def start_trained_check(
    runtime: Runtime, caller: Caller, uid: str, terms: Terms | None, now: datetime
) -> Check:
    async with runtime.database.transaction() as session:
        proposal, _ = await propose_trained_check(session, caller, runtime, uid, terms, now)
    await require_ready(runtime, proposal)
    async with runtime.database.transaction() as session:
        return await begin_check(session, caller, proposal, now)


async def checks_of(session: Session, training: Training, window: Window) -> Page[Check]:
    """Those of its model where it is served now, however they were started."""
    if training.serving_uid is None:
        return Page([], has_next=False, total=0)
    serving = await serving_of(session, training)
    own = own_model_of(serving.own_model)
    tried = select(Side.run_uid).where(
        Side.position == 1, ran_on(Side, own.name, own.address, serving.base_url)
    )
    mine = (Check.agent_uid == training.agent_uid, Check.uid.in_(tried))
    return await page(session, Check, *mine, window=window, newest_first=True)


async def make_candidate(
    session: Session, caller: Caller, runtime: Runtime, uid: str, now: datetime
) -> Upstream:
    """Like any other candidate, it needs a check that passed before it may serve customers."""
    caller.require(Role.ADMIN, "set a candidate")
    training = await get_training(session, caller, uid)
    own = own_model_of((await serving_of(session, training)).own_model)
    settings = UpstreamSettings(
        Price((Rates(own.input_rate, own.output_rate, own.cached_input_rate),)),
        own.sealed_key and runtime.sealer.unseal(own.sealed_key),
        own.key_header,
        own.timeout_seconds,
    )
    wanted = NewUpstream(runtime.sealer.unseal(own.sealed_url or ""), own.name, settings)
    return await set_upstream(session, caller, runtime, training.agent_uid, Arm.CANDIDATE, wanted, now)
