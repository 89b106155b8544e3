"""One sync of a connection. Each batch is stored with its cursor, so a killed sync resumes and loses nothing."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial

import structlog

from ..agents.tables import Agent
from ..kit.database import Session
from ..kit.reading import Unreadable
from ..kit.refusals import Refusal
from ..kit.runtime import Runtime
from ..kit.text import clip
from .connections import SyncDue, find_connector, link_of, schedule_sync
from .intake import Taken, take_in
from .protocols import Batch, Connector, SyncFailed
from .tables import Connection

LONGEST_BACKOFF_SECONDS = 3600
FAULT = "The sync went wrong. The operator will find the cause in the workers' log."

log = structlog.get_logger()


class _Replaced(Exception):
    """The connection is gone, or a later sync has been asked for."""


async def sync(runtime: Runtime, connectors: Sequence[Connector], due: SyncDue) -> None:
    """It always ends by scheduling the next, whatever the service or the plugin does."""
    error = None
    try:
        async with runtime.database.transaction() as session:
            connection = await _held(session, due)
            agent = await session.get_one(Agent, connection.agent_uid)
        connector = find_connector(connectors, connection.connector)
        async for batch in connector.sync(link_of(runtime, connection), connection.cursor):
            advance = partial(_advance, due, batch)
            await take_in(
                runtime,
                agent,
                connector.name,
                batch.items,
                runtime.clock(),
                revives=False,
                history_until=connection.created_at,
                finally_=advance,
            )
    except _Replaced:
        return
    except (SyncFailed, Refusal, Unreadable) as failure:
        error = clip(str(failure), 500)
    except Exception:
        log.exception("sync failed", connection=due.connection_uid)
        error = FAULT
    await end_sync(runtime, due, error)


async def end_sync(runtime: Runtime, due: SyncDue, error: str | None) -> None:
    now = runtime.clock()
    async with runtime.database.transaction() as session:
        try:
            connection = await _held(session, due)
        except _Replaced:
            return
        seconds = connection.interval_seconds
        if error:
            connection.last_error, connection.last_error_at = error, now
            seconds = max(seconds, min(seconds * 2 ** min(connection.failures, 6), LONGEST_BACKOFF_SECONDS))
            connection.failures += 1
        else:
            connection.last_success_at, connection.failures = now, 0
        await schedule_sync(session, connection, now + timedelta(seconds=seconds))


async def _advance(due: SyncDue, batch: Batch, session: Session, taken: Taken) -> None:
    connection = await _held(session, due)
    connection.cursor = batch.cursor
    connection.stored += taken.stored
    connection.rejected += len(taken.rejected)
    if taken.rejected:
        last = taken.rejected[-1]
        connection.last_rejection = clip(": ".join(filter(None, (last.position, last.cause))))


async def _held(session: Session, due: SyncDue) -> Connection:
    connection = await session.get(Connection, due.connection_uid, with_for_update=True)
    if connection is None or connection.round != due.round:
        raise _Replaced
    return connection
