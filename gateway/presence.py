"""Each worker's heartbeat. It tells the others that it shares the rate limit, and leaves its metrics in Redis."""

from contextlib import suppress
from typing import Any

from redis import RedisError

from ..core.kit.heartbeats import process_name
from ..core.kit.runtime import Runtime
from ..core.rollouts.backlog import depth_of
from .metrics import Metrics, exposition
from .redis_line import Line, RedisAway, RedisState

METRICS, SEEN, SERVING = KEYS = [
    f"duet:gateway:{{workers}}:{name}" for name in ("metrics", "seen", "serving")
]
GONE_SECONDS = 10

# It starts with a write, because a full Redis refuses those while it still answers PING.
BEAT = """
local name, now = ARGV[1], tonumber(redis.call('TIME')[1])
redis.call('HSET', KEYS[1], name, ARGV[2])
redis.call('ZADD', KEYS[2], now, name)
redis.call('ZREM', KEYS[3], name)
for _, gone in ipairs(redis.call('ZRANGEBYSCORE', KEYS[2], '-inf', now - ARGV[4])) do
    redis.call('HDEL', KEYS[1], gone)
    redis.call('ZREM', KEYS[2], gone)
    redis.call('ZREM', KEYS[3], gone)
end
local others = redis.call('ZCARD', KEYS[3])
if ARGV[3] == '1' then redis.call('ZADD', KEYS[3], now, name) end
return others
"""


class Presence:
    def __init__(self, runtime: Runtime, redis: RedisState, metrics: Metrics) -> None:
        self._name = process_name()
        self._runtime, self._redis, self._metrics = runtime, redis, metrics
        self._line = Line(runtime.settings.redis_url.get_secret_value(), redis, BEAT)

    async def beat(self, is_serving: bool) -> int | None:
        """How many other workers are serving, or None if Redis is away."""
        try:
            (others,) = await self._line.run(
                (KEYS, [self._name, self._metrics.snapshot(), int(is_serving), GONE_SECONDS])
            )
        except RedisAway:
            return None
        self._redis.mark(True)
        return int(others)

    async def all_metrics(self) -> bytes:
        """Without Redis, only this worker's."""
        snapshots: dict[str, bytes] = {}
        depth = None
        with suppress(RedisError):
            depth = await depth_of(self._runtime.redis)
            stored: Any = await self._runtime.redis.hgetall(METRICS)
            snapshots = {name.decode(): snapshot for name, snapshot in stored.items()}
        return exposition(snapshots | {self._name: self._metrics.snapshot()}, depth)

    async def close(self) -> None:
        await self._line.close()
        if self._redis.is_up:
            leaving: Any = self._runtime.redis.pipeline(transaction=False)
            with suppress(RedisError):
                await (
                    leaving.hdel(METRICS, self._name)
                    .zrem(SEEN, self._name)
                    .zrem(SERVING, self._name)
                    .execute()
                )
