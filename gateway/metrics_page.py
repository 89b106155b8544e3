"""`/metrics`, which is for the operator alone."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from prometheus_client import CONTENT_TYPE_LATEST
from redis import RedisError

from ..core.kit.database import Session
from ..core.kit.heartbeats import Running, running
from ..core.kit.outbox import Queue, QueueDepth, depths
from ..core.kit.refusals import Refusal
from ..core.kit.runtime import Runtime
from ..core.workspaces.credentials import authenticate, digest_of
from ..core.workspaces.tables import CredentialKind
from .asgi import Refused, Send, respond
from .metrics import server_exposition
from .presence import Presence

ASK_SECONDS = 2
# A wrong key is looked up no more often than this allows.
PAUSE_SECONDS = 0.05


class MetricsPage:
    def __init__(self, runtime: Runtime, presence: Presence) -> None:
        self._runtime, self._presence = runtime, presence
        self._accepted: set[str] = set()
        # These share a pool with the routes. Strangers queue apart, so that they cannot hold a scrape up.
        self._operators_turn, self._strangers_turn = asyncio.Lock(), asyncio.Lock()

    async def serve(self, key: str, send: Send) -> None:
        await self._require_operator(key)
        jobs, processes, gateways = await asyncio.gather(
            self._jobs(), self._running(), self._presence.all_metrics()
        )
        page = server_exposition(jobs, processes) + gateways
        await respond(send, 200, [(b"content-type", CONTENT_TYPE_LATEST.encode())], page)

    async def _jobs(self) -> dict[Queue, QueueDepth] | None:
        with suppress(Exception):
            async with self._asking(self._operators_turn) as session:
                return await depths(session, self._runtime.clock())
        return None

    async def _running(self) -> list[Running] | None:
        with suppress(RedisError):
            return await running(self._runtime.redis)
        return None

    async def _require_operator(self, key: str) -> None:
        digest = digest_of(key)
        try:
            async with self._asking(
                self._operators_turn if digest in self._accepted else self._strangers_turn
            ) as session:
                caller = await authenticate(session, CredentialKind.API_KEY, key, self._runtime.clock())
            caller.require_operator("read the metrics")
        except Refusal as refusal:
            self._accepted.discard(digest)
            status = 403 if refusal.code == "FORBIDDEN" else 401
            raise Refused(status, refusal.code.lower(), str(refusal)) from None
        except Exception:
            # An outage is when metrics matter most, so a key that was good at the last scrape stays good through it.
            if digest not in self._accepted:
                raise Refused(503, "database_away", "The key cannot be checked just now.") from None
        self._accepted.add(digest)

    @asynccontextmanager
    async def _asking(self, turn: asyncio.Lock) -> AsyncIterator[Session]:
        async with asyncio.timeout(ASK_SECONDS), turn:
            if turn is self._strangers_turn:
                await asyncio.sleep(PAUSE_SECONDS)
            async with self._runtime.database.transaction() as session:
                yield session
