"""Word that something changed, carried between processes by PostgreSQL's NOTIFY.

A notice is sent by the transaction that made the change, so it never arrives before the change can be read.
It holds only a topic. Watchers read the state again, and also do so on a timer, so a lost notice costs time
and nothing else.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import suppress

import structlog
from sqlalchemy import func, select

from .database import Database, Session

CHANNEL = "duet_changes"
RECONNECT_SECONDS = 1

log = structlog.get_logger()


async def announce(session: Session, topic: str) -> None:
    await session.execute(select(func.pg_notify(CHANNEL, topic)))


class Changes:
    """One listening connection for a process, shared by all its watchers."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._watchers: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self._listener: asyncio.Task[None] | None = None

    async def watch(self, topic: str, *, at_least_every: float) -> AsyncGenerator[None]:
        """Yield at once, and then whenever the topic may have changed. Bursts collapse into one."""
        self._listener = self._listener or asyncio.create_task(self._listen())
        changed = asyncio.Event()
        self._watchers[topic].add(changed)
        try:
            while True:
                changed.clear()
                yield
                with suppress(TimeoutError):
                    async with asyncio.timeout(at_least_every):
                        await changed.wait()
        finally:
            self._watchers[topic].discard(changed)
            if not self._watchers[topic]:
                del self._watchers[topic]

    async def close(self) -> None:
        if self._listener:
            self._listener.cancel()
            await asyncio.wait([self._listener])

    async def _listen(self) -> None:
        while True:
            try:
                await self._listen_until_lost()
            except Exception as error:
                log.warning("not listening for changes", error=error)
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _listen_until_lost(self) -> None:
        connection = await self._database.connect()
        try:
            lost = asyncio.Event()
            connection.add_termination_listener(lambda _: lost.set())
            await connection.add_listener(
                CHANNEL, lambda _connection, _pid, _channel, topic: self._wake(topic)
            )
            for topic in self._watchers:
                self._wake(topic)
            await lost.wait()
        finally:
            connection.terminate()

    def _wake(self, topic: str) -> None:
        for changed in self._watchers.get(topic, ()):
            changed.set()
