"""Connections to outside services: making, checking, changing and removing them."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ..agents.agents import get_agent
from ..kit import outbox
from ..kit.addresses import check_workspace_url
from ..kit.clock import zoned
from ..kit.database import Session, new_uid
from ..kit.paging import Page, Window, pages_by_parent
from ..kit.refusals import Refusal, RefusalCode, invalid, suggestion
from ..kit.runtime import Runtime
from ..kit.sealing import checked_key
from ..kit.text import checked_name, clip
from ..workspaces import audit
from ..workspaces.callers import Caller, owned
from ..workspaces.tables import Role
from .decoding import EARLIEST
from .link import HttpLink
from .protocols import Connector, SyncFailed
from .tables import Connection

DEFAULT_BACKFILL = timedelta(days=30)
DEFAULT_INTERVAL_SECONDS = 300
INTERVALS = range(60, 86_401)
CHECK_SECONDS = 60


class SyncDue(outbox.Event, frozen=True):
    connection_uid: str
    round: int


@dataclass(frozen=True)
class ConnectionRequest:
    connector: str
    key: str = field(repr=False)
    settings: Mapping[str, str]
    url: str | None = None
    since: datetime | None = None
    interval_seconds: int | None = None


def find_connector(connectors: Sequence[Connector], name: str) -> Connector:
    for connector in connectors:
        if connector.name == name:
            return connector
    names = [connector.name for connector in connectors]
    raise invalid(
        f"No plugin connects to {name[:80]!r}.{suggestion(name, names)}", f"Choose from {', '.join(names)}."
    )


def link_of(runtime: Runtime, connection: Connection) -> HttpLink:
    key = runtime.sealer.unseal(connection.sealed_key)
    return HttpLink(runtime, connection.url, key, connection.settings, connection.since)


async def create_connection(
    runtime: Runtime,
    caller: Caller,
    connectors: Sequence[Connector],
    agent_reference: str,
    request: ConnectionRequest,
    now: datetime,
) -> Connection:
    """Nothing is stored unless the connection check passes. The backfill then starts at once."""
    caller.require(Role.ADMIN, "add connections")
    async with runtime.database.transaction() as session:
        agent = await get_agent(session, caller, agent_reference)
    connector = find_connector(connectors, request.connector)
    since = zoned(request.since) if request.since else now - DEFAULT_BACKFILL
    if not EARLIEST <= since <= now:
        raise invalid("The backfill cannot start in the future, or before 2000.", "Give another date.")
    url = check_workspace_url(request.url or connector.default_url, runtime.settings.allow_hosts)
    connection = Connection(
        uid=new_uid("con"),
        created_at=now,
        workspace_uid=caller.workspace_uid,
        agent_uid=agent.uid,
        connector=connector.name,
        url=str(url.with_query(None)).rstrip("/"),
        sealed_key=runtime.sealer.seal(checked_key(request.key)),
        settings=_checked_settings(connector, request.settings),
        since=since,
        interval_seconds=_checked_interval(request.interval_seconds, DEFAULT_INTERVAL_SECONDS),
        cursor={},
        round=0,
        last_success_at=None,
        last_error=None,
        last_error_at=None,
        failures=0,
        stored=0,
        rejected=0,
        last_rejection=None,
    )
    await _check(runtime, connector, connection)
    async with runtime.database.transaction() as session:
        await get_agent(session, caller, agent.uid, to_change=True)
        await schedule_sync(session, connection, now)
        session.add(connection)
        details = {"agent": agent.name, "connector": connector.name, "url": connection.url}
        audit.record(session, caller, "connection.added", connection.uid, details, now)
    return connection


async def check_connection(
    runtime: Runtime, caller: Caller, connectors: Sequence[Connector], uid: str
) -> Connection:
    async with runtime.database.transaction() as session:
        connection = await owned(session, caller, Connection, uid, "connection")
    await _check(runtime, find_connector(connectors, connection.connector), connection)
    return connection


async def update_connection(
    runtime: Runtime,
    caller: Caller,
    connectors: Sequence[Connector],
    uid: str,
    key: str | None,
    interval_seconds: int | None,
    now: datetime,
) -> Connection:
    """The URL and settings are fixed: the key must not follow to another host, nor the cursor to another project."""
    caller.require(Role.ADMIN, "change connections")
    async with runtime.database.transaction() as session:
        trial = await owned(session, caller, Connection, uid, "connection")
    if key is not None:
        trial.sealed_key = runtime.sealer.seal(checked_key(key))
        await _check(runtime, find_connector(connectors, trial.connector), trial)
    async with runtime.database.transaction() as session:
        connection = await owned(session, caller, Connection, uid, "connection", for_update=True)
        connection.sealed_key = connection.sealed_key if key is None else trial.sealed_key
        connection.interval_seconds = _checked_interval(interval_seconds, connection.interval_seconds)
        await schedule_sync(session, connection, now)
        details = {"key_replaced": key is not None, "interval_seconds": connection.interval_seconds}
        audit.record(session, caller, "connection.updated", uid, details, now)
    return connection


async def sync_now(session: Session, caller: Caller, uid: str, now: datetime) -> Connection:
    connection = await owned(session, caller, Connection, uid, "connection", for_update=True)
    if connection.next_sync_at > now:
        await schedule_sync(session, connection, now)
    return connection


async def remove_connection(session: Session, caller: Caller, uid: str, now: datetime) -> str:
    """What it imported stays."""
    caller.require(Role.ADMIN, "remove connections")
    connection = await owned(session, caller, Connection, uid, "connection", for_update=True)
    await session.delete(connection)
    audit.record(session, caller, "connection.removed", uid, {"connector": connection.connector}, now)
    return uid


async def schedule_sync(session: Session, connection: Connection, run_at: datetime) -> None:
    connection.round += 1
    connection.next_sync_at = run_at
    due = SyncDue(connection.uid, connection.round)
    await outbox.emit(
        session, due, key=f"{connection.uid}:{connection.round}", queue=outbox.Queue.BULK, run_at=run_at
    )


async def connections_by_agent(
    session: Session, caller: Caller, agent_uids: Sequence[str], window: Window
) -> dict[str, Page[Connection]]:
    mine = Connection.workspace_uid == caller.workspace_uid
    return await pages_by_parent(session, Connection, Connection.agent_uid, agent_uids, mine, window=window)


async def _check(runtime: Runtime, connector: Connector, connection: Connection) -> None:
    link = link_of(runtime, connection)
    # Someone is waiting for the answer.
    link.attempts = 2
    try:
        async with asyncio.timeout(CHECK_SECONDS):
            await connector.check(link)
    except (SyncFailed, TimeoutError) as failure:
        raise Refusal(
            RefusalCode.CONNECTION_FAILED,
            f"The connection check failed: {clip(str(failure), 500) or 'it took too long'}",
            "Check the key, the URL and the settings.",
        ) from None


def _checked_settings(connector: Connector, given: Mapping[str, str]) -> dict[str, str]:
    known = {setting.name: setting for setting in connector.settings}
    listing = " ".join(f"{name}: {setting.description}" for name, setting in known.items()) or "It has none."
    for name in given:
        if name not in known:
            raise invalid(f"{connector.name} has no setting {name[:80]!r}.{suggestion(name, known)}", listing)
    for name, setting in known.items():
        if setting.required and not given.get(name):
            raise invalid(
                f"{connector.name} needs the setting {name}.",
                f"Add --set {name}=VALUE. {setting.description}",
            )
    return {name: checked_name(value, f"the {name}") for name, value in given.items()}


def _checked_interval(seconds: int | None, default: int) -> int:
    if seconds is not None and seconds not in INTERVALS:
        raise invalid(
            f"A connection cannot sync every {seconds} s.", f"Give {INTERVALS[0]} to {INTERVALS[-1]:,}."
        )
    return seconds or default
