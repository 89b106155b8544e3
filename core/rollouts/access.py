"""Who may use a gateway, and how much: an agent's gateway keys, and the workspace's rate limit."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert

from ..kit.changes import announce
from ..kit.database import Session, new_uid
from ..kit.paging import Page, Window, pages_by_parent
from ..kit.refusals import Refusal, RefusalCode, invalid
from ..kit.runtime import Runtime
from ..kit.text import checked_name
from ..workspaces import audit
from ..workspaces.callers import Caller, owned
from ..workspaces.credentials import digest_of
from ..workspaces.tables import Role
from .rollouts import ROUTING_TOPIC, changing_rollout
from .tables import Arm, GatewayKey, RateLimit
from .upstreams import NewUpstream, set_upstream

KEY_PREFIX = "duet_gw_"
MAX_KEYS = 100
MAX_REQUESTS_PER_MINUTE = 1_000_000_000


@dataclass(frozen=True)
class IssuedKey:
    key: GatewayKey
    secret: str = field(repr=False)


async def connect(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    reference: str,
    current_model: NewUpstream,
    requests_per_minute: int | None,
    now: datetime,
) -> IssuedKey:
    """All that it takes for the agent's next request to be served."""
    await set_upstream(session, caller, runtime, reference, Arm.INCUMBENT, current_model, now)
    if requests_per_minute is not None:
        await set_rate_limit(session, caller, requests_per_minute, now)
    elif await rate_limit_of(session, caller) is None:
        raise invalid("The workspace has no rate limit yet.", "Give its requests a minute, with --rpm.")
    return await create_key(session, caller, reference, "Gateway key", now)


async def create_key(session: Session, caller: Caller, reference: str, name: str, now: datetime) -> IssuedKey:
    rollout = await changing_rollout(session, caller, reference, "create gateway keys", now)
    valid = (GatewayKey.agent_uid == rollout.agent_uid, GatewayKey.revoked_at.is_(None))
    if (await session.scalar(select(func.count()).where(*valid)) or 0) >= MAX_KEYS:
        raise Refusal(
            RefusalCode.LIMIT_EXCEEDED,
            f"The agent already has {MAX_KEYS} gateway keys.",
            "Revoke one with `duetmachines gateway keys revoke`.",
        )
    secret = KEY_PREFIX + secrets.token_hex(24)
    key = GatewayKey(
        uid=new_uid("gwk"),
        created_at=now,
        workspace_uid=caller.workspace_uid,
        agent_uid=rollout.agent_uid,
        name=checked_name(name, "a key"),
        digest=digest_of(secret),
        hint=secret[-4:],
        revoked_at=None,
    )
    session.add(key)
    audit.record(
        session, caller, "gateway_key.created", key.uid, {"agent": key.agent_uid, "name": key.name}, now
    )
    return IssuedKey(key, secret)


async def revoke_key(session: Session, caller: Caller, uid: str, now: datetime) -> GatewayKey:
    caller.require(Role.ADMIN, "revoke gateway keys")
    key = await owned(session, caller, GatewayKey, uid, "gateway key")
    await changing_rollout(session, caller, key.agent_uid, "revoke gateway keys", now)
    await session.refresh(key)
    if key.revoked_at is None:
        key.revoked_at = now
        details = {"agent": key.agent_uid, "name": key.name}
        audit.record(session, caller, "gateway_key.revoked", key.uid, details, now)
    return key


async def keys_by_agent(
    session: Session, caller: Caller, agent_uids: Sequence[str], window: Window
) -> dict[str, Page[GatewayKey]]:
    caller.require(Role.ADMIN, "list gateway keys")
    mine = GatewayKey.workspace_uid == caller.workspace_uid
    return await pages_by_parent(session, GatewayKey, GatewayKey.agent_uid, agent_uids, mine, window=window)


async def rate_limit_of(session: Session, caller: Caller) -> int | None:
    limit = await session.get(RateLimit, caller.workspace_uid)
    return limit.requests_per_minute if limit else None


async def set_rate_limit(session: Session, caller: Caller, requests_per_minute: int, now: datetime) -> int:
    caller.require(Role.ADMIN, "set the gateway's rate limit")
    if not 1 <= requests_per_minute <= MAX_REQUESTS_PER_MINUTE:
        raise invalid(
            f"A rate limit cannot be {requests_per_minute} requests a minute.",
            f"Give 1 to {MAX_REQUESTS_PER_MINUTE:,}.",
        )
    limit = {"requests_per_minute": requests_per_minute}
    new = insert(RateLimit).values(workspace_uid=caller.workspace_uid, **limit)
    await session.execute(new.on_conflict_do_update(index_elements=["workspace_uid"], set_=limit))
    await announce(session, ROUTING_TOPIC)
    audit.record(session, caller, "rate_limit.set", caller.workspace_uid, limit, now)
    return requests_per_minute
