"""All that a gateway needs to answer an agent's requests, as plain values that it can keep in memory."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import structlog
from sqlalchemy import select

from ..agents.tables import Agent
from ..chat.endpoints import Endpoint
from ..kit.database import Session, among
from ..kit.refusals import Refusal
from ..kit.sealing import Sealer
from ..kit.settings import Settings
from .rollouts import rollouts_by_agent, threshold_of
from .serving import serving_version, terms_of
from .tables import Arm, GatewayKey, RateLimit, Rollout, Stage, Upstream
from .tariffs import Terms
from .upstreams import endpoint_of, upstreams_by_agent

BASE_PATH = "/api/gateway/v1"

log = structlog.get_logger()


@dataclass(frozen=True)
class Target:
    upstream_uid: str
    arm: Arm
    endpoint: Endpoint
    idle_seconds: int
    asks_for_usage: bool
    terms: Terms | None
    """Set for a model that the operator serves."""


class Version(NamedTuple):
    """A route has changed if any of this has."""

    workspace_uid: str
    revision: int
    requests_per_minute: int | None
    idle_minutes: int
    serving: str | None


@dataclass(frozen=True)
class Route:
    agent_uid: str
    version: Version
    key_digests: list[str]
    stage: Stage
    window: int
    salt: str
    threshold: int
    targets: dict[Arm, Target]


def gateway_url(settings: Settings) -> str:
    return (settings.gateway_url or settings.public_url).removesuffix(BASE_PATH) + BASE_PATH


async def current_routes(
    session: Session, sealer: Sealer, known: Mapping[str, Route], now: datetime
) -> dict[str, Route]:
    """Every agent's route. Those in `known` that have not changed are not read again.

    The session must be a snapshot, or a new candidate could be seen beside the stage that its predecessor earned.
    """
    listing = (
        select(
            Agent.uid,
            Agent.workspace_uid,
            Rollout.revision,
            RateLimit.requests_per_minute,
            Agent.idle_minutes,
            serving_version(),
        )
        .join_from(Rollout, Agent)
        .outerjoin(RateLimit, RateLimit.workspace_uid == Agent.workspace_uid)
    )
    versions = {row.uid: Version(*row[1:]) for row in await session.execute(listing)}
    routes = {uid: route for uid, route in known.items() if route.version == versions.get(uid)}
    if not (changed := [uid for uid in versions if uid not in routes]):
        return routes

    digests = defaultdict(list)
    valid = (among(GatewayKey.agent_uid, changed), GatewayKey.revoked_at.is_(None))
    for uid, digest in await session.execute(select(GatewayKey.agent_uid, GatewayKey.digest).where(*valid)):
        digests[uid].append(digest)
    upstreams = await upstreams_by_agent(session, changed)
    for uid, rollout in (await rollouts_by_agent(session, changed)).items():
        own = upstreams[uid]
        targets = {arm: target for arm in own if (target := await _target(session, own, arm, sealer, now))}
        stage = rollout.stage if Arm.CANDIDATE in targets else Stage.PASSTHROUGH
        threshold = threshold_of(rollout.share)
        routes[uid] = Route(
            uid, versions[uid], digests[uid], stage, rollout.window, rollout.salt, threshold, targets
        )
    return routes


async def _target(
    session: Session, upstreams: Mapping[Arm, Upstream], arm: Arm, sealer: Sealer, now: datetime
) -> Target | None:
    upstream, terms = upstreams[arm], None
    try:
        endpoint = await endpoint_of(session, upstream, sealer, now)
        if upstream.model_uid:
            agent = await session.get_one(Agent, upstream.agent_uid)
            terms = await terms_of(session, agent, upstream.model, upstreams.get(Arm.INCUMBENT), now)
    except Refusal as refusal:
        log.error("an upstream cannot be used", upstream=upstream.uid, cause=str(refusal))
        return None
    return Target(upstream.uid, upstream.arm, endpoint, upstream.idle_seconds, upstream.asks_for_usage, terms)
