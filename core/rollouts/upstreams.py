"""Upstreams: where an agent's current model and its candidate answer, and at which prices."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import select
from yarl import URL

from ..agents.agents import get_agent
from ..catalog import models
from ..chat.answers import Answer
from ..chat.client import ChatClient, Timed
from ..chat.endpoints import BEARER_HEADER, SECRET_NAME, Endpoint, base_url, completions_url, secrets_in_query
from ..chat.failures import CallFailed
from ..chat.pricing import Price, Rates
from ..kit.addresses import check_workspace_url
from ..kit.database import Session, new_uid
from ..kit.refusals import Refusal, RefusalCode, invalid
from ..kit.runtime import Runtime
from ..kit.sealing import Sealer, checked_key
from ..kit.text import checked_name
from ..workspaces import audit
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from .rollouts import changing_rollout, checked_reason, describe_place, put_in_stage, start_over
from .serving import served_model
from .tables import Arm, ChangeKind, Rollout, Stage, Upstream

NAMES = {Arm.INCUMBENT: "current model", Arm.CANDIDATE: "candidate"}
# The OpenAI clients give up after 600 s. The current model gets all of that, and a candidate leaves time to fail over.
DEFAULT_TIMEOUT_SECONDS = {Arm.INCUMBENT: 600, Arm.CANDIDATE: 120}
MAX_TIMEOUT_SECONDS = 3600
CHECK_SECONDS = 25
KEY_HEADER = re.compile(r"authorization|[a-z0-9-]{0,40}(key|token|auth|authorization|secret)[a-z0-9-]{0,20}")
AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")


@dataclass(frozen=True)
class UpstreamSettings:
    """What is None stays as it is, or takes its default."""

    price: Price | None = None
    api_key: str | None = field(default=None, repr=False)
    key_header: str | None = None
    timeout_seconds: int | None = None
    idle_seconds: int | None = None
    asks_for_usage: bool | None = None


@dataclass(frozen=True)
class NewUpstream:
    base_url: str = field(repr=False)
    model: str
    settings: UpstreamSettings
    """With a price."""


def price_of(upstream: Upstream) -> Price:
    return Price((Rates(upstream.input_rate, upstream.output_rate, upstream.cached_input_rate),))


async def endpoint_of(session: Session, upstream: Upstream, sealer: Sealer, now: datetime) -> Endpoint:
    name = f"The {NAMES[upstream.arm]}"
    if upstream.model_uid:
        model = await served_model(session, upstream.model_uid)
        endpoint = await models.endpoint_of(session, model.uid, sealer, now)
        return replace(
            endpoint, name=name, price=price_of(upstream), timeout_seconds=upstream.timeout_seconds
        )
    assert upstream.sealed_url, "a retired upstream is never called"
    return Endpoint(
        name=name,
        url=completions_url(sealer.unseal(upstream.sealed_url)),
        model=upstream.model,
        key=upstream.sealed_key and sealer.unseal(upstream.sealed_key),
        key_header=upstream.key_header,
        price=price_of(upstream),
        timeout_seconds=upstream.timeout_seconds,
    )


async def upstreams_by_agent(session: Session, agent_uids: Sequence[str]) -> dict[str, dict[Arm, Upstream]]:
    found: dict[str, dict[Arm, Upstream]] = {uid: {} for uid in agent_uids}
    current = select(Upstream).where(Upstream.agent_uid.in_(agent_uids), Upstream.retired_at.is_(None))
    for upstream in await session.scalars(current):
        found[upstream.agent_uid][upstream.arm] = upstream
    return found


async def upstreams_of(session: Session, agent_uid: str) -> dict[Arm, Upstream]:
    return (await upstreams_by_agent(session, [agent_uid]))[agent_uid]


async def set_upstream(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    reference: str,
    arm: Arm,
    wanted: NewUpstream,
    now: datetime,
) -> Upstream:
    """Of the one that it replaces, only the key is carried over, and only to the very same URL."""
    rollout = await changing_rollout(session, caller, reference, f"set the {NAMES[arm]}", now)
    new = upstream_at(runtime, arm, wanted)
    new.workspace_uid, new.agent_uid = caller.workspace_uid, rollout.agent_uid
    old = (await upstreams_of(session, rollout.agent_uid)).get(arm)
    if old is None or (old.address, old.model) != (new.address, new.model):
        reason = f"The {NAMES[arm]} is now {new.model} at {new.base_url}."
        start_over(session, caller, rollout, ChangeKind.UPSTREAM_CHANGED, reason, now)
    if old and old.base_url == new.base_url:
        new.sealed_key, new.key_header = old.sealed_key, old.key_header
    return await replace_upstream(
        session, caller, rollout, old, with_settings(new, wanted.settings, runtime.sealer), now
    )


def upstream_at(runtime: Runtime, arm: Arm, wanted: NewUpstream) -> Upstream:
    """Its URL checked and sealed, with default settings and no owner yet."""
    parsed = URL(base_url(check_workspace_url(wanted.base_url, runtime.settings.allow_hosts)), encoded=True)
    return Upstream(
        arm=arm,
        base_url=_hiding(parsed, secrets_in_query(parsed)),
        address=hashlib.sha256(
            _hiding(parsed, filter(SECRET_NAME.search, secrets_in_query(parsed))).encode()
        ).hexdigest(),
        model=checked_name(wanted.model, "a model"),
        sealed_url=runtime.sealer.seal(str(parsed)),
        sealed_key=None,
        key_header="api-key" if (parsed.host or "").endswith(AZURE_HOSTS) else BEARER_HEADER,
        timeout_seconds=DEFAULT_TIMEOUT_SECONDS[arm],
        idle_seconds=DEFAULT_TIMEOUT_SECONDS[arm],
        asks_for_usage=True,
    )


def _hiding(url: URL, names: Iterable[str]) -> str:
    return str(url.update_query(dict.fromkeys(names, "hidden")))


async def update_upstream(
    session: Session,
    caller: Caller,
    sealer: Sealer,
    reference: str,
    arm: Arm,
    settings: UpstreamSettings,
    now: datetime,
) -> Upstream:
    """It is still the same model, so the rollout stays where it is."""
    rollout = await changing_rollout(session, caller, reference, f"change the {NAMES[arm]}", now)
    old = await current_upstream(session, rollout.agent_uid, arm)
    return await replace_upstream(
        session, caller, rollout, old, with_settings(copy_of(old), settings, sealer), now
    )


async def promote_candidate(
    session: Session, caller: Caller, reference: str, reason: str, now: datetime
) -> Rollout:
    """It goes on answering every request, now as the current model, and with nothing to fail over to."""
    rollout = await changing_rollout(session, caller, reference, "promote the candidate", now)
    if rollout.stage is not Stage.FULL:
        place = describe_place(rollout.stage, rollout.share)
        raise Refusal(RefusalCode.CONFLICT, f"The rollout is in {place}.", "Advance it to full first.")
    old, candidate = [await current_upstream(session, rollout.agent_uid, arm) for arm in Arm]
    if candidate.model_uid:
        raise Refusal(
            RefusalCode.CONFLICT,
            f"The operator serves {candidate.model}, and it is billed against the current model's price.",
            "Leave the rollout in full, where it answers every request.",
        )
    new = copy_of(candidate)
    new.arm = Arm.INCUMBENT
    # A candidate's short default was to leave time for failing over.
    if (new.timeout_seconds, new.idle_seconds) == (DEFAULT_TIMEOUT_SECONDS[Arm.CANDIDATE],) * 2:
        new.timeout_seconds = new.idle_seconds = DEFAULT_TIMEOUT_SECONDS[Arm.INCUMBENT]
    _retire(candidate, now)
    start_over(session, caller, rollout, ChangeKind.PROMOTED, checked_reason(reason), now)
    await replace_upstream(session, caller, rollout, old, new, now)
    return rollout


def copy_of(old: Upstream) -> Upstream:
    return Upstream(
        **{column.key: getattr(old, column.key) for column in old.__table__.c if column.key != "seq"}
    )


async def remove_candidate(session: Session, caller: Caller, reference: str, now: datetime) -> Rollout:
    rollout = await changing_rollout(session, caller, reference, "remove the candidate", now)
    candidate = await current_upstream(session, rollout.agent_uid, Arm.CANDIDATE)
    _retire(candidate, now)
    start_over(
        session,
        caller,
        rollout,
        ChangeKind.UPSTREAM_CHANGED,
        f"The candidate {candidate.model} was removed.",
        now,
    )
    audit.record(session, caller, "upstream.removed", candidate.uid, {"model": candidate.model}, now)
    return rollout


async def check_upstream(
    runtime: Runtime, caller: Caller, reference: str, arm: Arm
) -> tuple[Upstream, Timed[Answer]]:
    """Have it answer one short request."""
    caller.require(Role.ADMIN, "check an upstream")
    async with runtime.database.transaction() as session:
        upstream = await current_upstream(session, (await get_agent(session, caller, reference)).uid, arm)
        endpoint = await endpoint_of(session, upstream, runtime.sealer, runtime.clock())
    endpoint = replace(endpoint, timeout_seconds=min(endpoint.timeout_seconds, CHECK_SECONDS))
    try:
        answered = await ChatClient(runtime, retry=False).complete(
            endpoint, [{"role": "user", "content": "Reply with the word OK."}]
        )
    except CallFailed as failure:
        raise Refusal(
            RefusalCode.CONNECTION_FAILED,
            f"{failure.reason.rstrip('.')}.",
            "Check its base URL, its model's name and its key.",
        ) from None
    return upstream, answered


async def current_upstream(session: Session, agent_uid: str, arm: Arm) -> Upstream:
    if upstream := (await upstreams_of(session, agent_uid)).get(arm):
        return upstream
    command = "gateway connect" if arm is Arm.INCUMBENT else "rollout candidate"
    raise Refusal(
        RefusalCode.CONFLICT, f"The agent has no {NAMES[arm]}.", f"Set one with `duetmachines {command}`."
    )


def set_rates(upstream: Upstream, rates: Rates) -> None:
    upstream.input_rate, upstream.output_rate = rates.input, rates.output
    upstream.cached_input_rate = rates.cached_input


def with_settings(upstream: Upstream, settings: UpstreamSettings, sealer: Sealer) -> Upstream:
    if (
        upstream.model_uid
        and replace(settings, timeout_seconds=None, idle_seconds=None) != UpstreamSettings()
    ):
        raise invalid(
            f"The operator serves {upstream.model}, so its price, key and usage are not yours to set.",
            "Only its timeouts can be changed.",
        )
    if settings.price:
        set_rates(upstream, *settings.price.tiers)
    if settings.api_key is not None:
        upstream.sealed_key = sealer.seal(checked_key(settings.api_key))
    if settings.key_header is not None:
        upstream.key_header = settings.key_header.strip().lower()
        if not KEY_HEADER.fullmatch(upstream.key_header):
            raise invalid(
                "That is not the name of a header that carries a key.",
                "Give a name such as authorization, api-key or x-api-key.",
            )
    for seconds in (settings.timeout_seconds, settings.idle_seconds):
        if seconds is not None and not 1 <= seconds <= MAX_TIMEOUT_SECONDS:
            raise invalid(f"A timeout cannot be {seconds} s.", f"Give 1 to {MAX_TIMEOUT_SECONDS:,}.")
    follows = settings.timeout_seconds if upstream.idle_seconds == upstream.timeout_seconds else None
    upstream.idle_seconds = settings.idle_seconds or follows or upstream.idle_seconds
    upstream.timeout_seconds = settings.timeout_seconds or upstream.timeout_seconds
    if settings.asks_for_usage is not None:
        upstream.asks_for_usage = settings.asks_for_usage
    return upstream


async def replace_upstream(
    session: Session, caller: Caller, rollout: Rollout, old: Upstream | None, new: Upstream, now: datetime
) -> Upstream:
    if old and price_of(old) != price_of(new) and rollout.stage in (Stage.SHADOW, Stage.SPLIT):
        # The cost gate must not mix two prices.
        reason = f"The {NAMES[new.arm]}'s price was changed."
        put_in_stage(
            session, caller, rollout, rollout.stage, rollout.share, ChangeKind.UPSTREAM_CHANGED, reason, now
        )
    if old:
        _retire(old, now)
        await session.flush()
    new.uid, new.created_at, new.retired_at = new_uid("ups"), now, None
    session.add(new)
    await session.flush()
    rates = (new.input_rate, new.cached_input_rate, new.output_rate)
    details = {"agent": new.agent_uid, "arm": new.arm, "base_url": new.base_url, "model": new.model}
    price = [None if rate is None else format(rate, "f") for rate in rates]
    audit.record(session, caller, "upstream.set", new.uid, details | {"price": price}, now)
    return new


def _retire(upstream: Upstream, now: datetime) -> None:
    upstream.retired_at, upstream.sealed_url, upstream.sealed_key = now, None, None
