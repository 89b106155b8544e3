"""The hot path's way to Redis: a connection of its own, a short deadline, and no waiting while Redis is away."""

import asyncio
from collections.abc import Sequence
from typing import Any

import structlog
from redis import RedisError
from redis.asyncio import ConnectionPool

DEADLINE_SECONDS = 0.5

log = structlog.get_logger()

Arguments = Sequence[bytes | str | int | float]


class RedisAway(Exception):
    """Down, hung or full. What was sent may or may not have been done."""


class RedisState:
    """Any line's failure marks Redis as away. Only the heartbeat marks it as back, so no request waits to find out."""

    def __init__(self) -> None:
        self.is_up = True

    def mark(self, is_up: bool, cause: str = "") -> None:
        if self.is_up and not is_up:
            log.error("Redis is away. The gateway goes on from memory", cause=cause)
        elif is_up and not self.is_up:
            log.info("Redis is back")
        self.is_up = is_up


class Line:
    """Runs one script, for one caller at a time. The pooled client would cost several times as much a call."""

    def __init__(self, url: str, state: RedisState, script: str) -> None:
        pool: Any = ConnectionPool.from_url(url, socket_timeout=None, protocol=2)
        self._connection = pool.make_connection()
        self._state, self._script = state, script
        self._sha = b""

    async def run(self, *calls: tuple[Sequence[str], Arguments]) -> list[Any]:
        """Each call is its keys and its arguments. They share one round trip."""
        connection = self._connection
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                if not connection.is_connected:
                    await connection.send_command("SCRIPT", "LOAD", self._script)
                    self._sha = await connection.read_response()
                commands = [("EVALSHA", self._sha, len(keys), *keys, *arguments) for keys, arguments in calls]
                await connection.send_packed_command(connection.pack_commands(commands), check_health=False)
                return [await connection.read_response() for _ in calls]
        except (RedisError, OSError) as error:
            self._state.mark(False, str(error) or "it did not answer in time")
            await self.close()
            raise RedisAway from None

    async def close(self) -> None:
        await self._connection.disconnect(nowait=True)
