"""A limit on concurrent calls that holds across processes, first come first served."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from time import monotonic

from redis import RedisError
from redis.asyncio import Redis
from redis.commands.core import AsyncScript

POLL_SECONDS = 0.05
TICKET_SECONDS = 10
REDIS_REST_SECONDS = 5
GIVE_WAY_SECONDS = 5

# Tickets stand in a line, and the first `limit` of them may call. Asking for one's place also renews the
# ticket, so those of a dead process lapse and the line moves up.
PLACE_IN_LINE = """
local line, expiries, ticket, seconds = KEYS[1], KEYS[2], ARGV[1], tonumber(ARGV[2])
local now = tonumber(redis.call('TIME')[1])
for _, lapsed in ipairs(redis.call('ZRANGEBYSCORE', expiries, '-inf', now)) do
    redis.call('ZREM', line, lapsed)
    redis.call('ZREM', expiries, lapsed)
end
local last = redis.call('ZRANGE', line, -1, -1, 'WITHSCORES')[2] or 0
redis.call('ZADD', line, 'NX', last + 1, ticket)
redis.call('ZADD', expiries, now + seconds, ticket)
redis.call('EXPIRE', line, seconds)
redis.call('EXPIRE', expiries, seconds)
return redis.call('ZRANK', line, ticket)
"""
LINE_LENGTH = "return redis.call('ZCOUNT', KEYS[2], '(' .. redis.call('TIME')[1], '+inf')"
LEAVE_LINE = "redis.call('ZREM', KEYS[1], ARGV[1]) redis.call('ZREM', KEYS[2], ARGV[1])"


class Slots:
    """While Redis is away each process keeps to the limit by itself, and the work goes on."""

    def __init__(self, redis: Redis) -> None:
        self._place_in_line = redis.register_script(PLACE_IN_LINE)
        self._line_length = redis.register_script(LINE_LENGTH)
        self._leave_line = redis.register_script(LEAVE_LINE)
        self._local: dict[tuple[str, int], asyncio.Semaphore] = {}
        self._doors: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._redis_back_at = 0.0

    @asynccontextmanager
    async def hold_when_spare(self, name: str, limit: int) -> AsyncIterator[None]:
        """For background work, which gives way to every other call.

        It joins the line only when nobody is waiting. So that it never stops altogether, one call at a time that
        has given way for long enough joins anyway.
        """
        async with AsyncExitStack() as held:
            async with self._doors[name]:
                deadline = monotonic() + GIVE_WAY_SECONDS
                while (full := await self._is_full(name, limit)) and monotonic() < deadline:  # noqa: ASYNC110
                    await asyncio.sleep(POLL_SECONDS / 5)
                await held.enter_async_context(self._semaphore(name, limit))
                if full:
                    await held.enter_async_context(self._turn(name, limit))
            # Outside the door, where a second round trip for each call would cap the rate and leave slots idle.
            if not full:
                await held.enter_async_context(self._turn(name, limit))
            yield

    @asynccontextmanager
    async def hold(self, name: str, limit: int) -> AsyncIterator[None]:
        async with self._semaphore(name, limit), self._turn(name, limit):
            yield

    @asynccontextmanager
    async def _turn(self, name: str, limit: int) -> AsyncIterator[None]:
        keys, ticket = _keys(name), secrets.token_hex(8)
        renewal = asyncio.create_task(self._keep_renewing(keys, ticket))
        try:
            while (ahead := await self._place(keys, ticket) - limit) >= 0:  # noqa: ASYNC110 (the line is in Redis)
                await asyncio.sleep(POLL_SECONDS * min(1 + ahead, 5))
            yield
        finally:
            renewal.cancel()
            if monotonic() >= self._redis_back_at:
                with suppress(RedisError):
                    await self._leave_line(keys, [ticket])

    def _semaphore(self, name: str, limit: int) -> asyncio.Semaphore:
        return self._local.setdefault((name, limit), asyncio.Semaphore(limit))

    async def _is_full(self, name: str, limit: int) -> bool:
        return (
            self._semaphore(name, limit).locked() or await self._ask(self._line_length, _keys(name)) >= limit
        )

    async def _keep_renewing(self, keys: list[str], ticket: str) -> None:
        while True:
            await asyncio.sleep(TICKET_SECONDS / 3)
            await self._place(keys, ticket)

    async def _place(self, keys: list[str], ticket: str) -> int:
        return await self._ask(self._place_in_line, keys, ticket, TICKET_SECONDS)

    async def _ask(self, script: AsyncScript, keys: list[str], *arguments: str | int) -> int:
        if monotonic() >= self._redis_back_at:
            try:
                return int(await script(keys, arguments))
            except RedisError:
                self._redis_back_at = monotonic() + REDIS_REST_SECONDS
        return 0


def _keys(name: str) -> list[str]:
    return [f"duet:slots:{{{name}}}:line", f"duet:slots:{{{name}}}:expiries"]
