"""The workspace's rate limit and a conversation's pin, decided in one round trip that waiting requests share."""

import asyncio
from collections import defaultdict, deque
from itertools import islice
from math import ceil
from time import monotonic
from typing import NamedTuple

from .redis_line import Line, RedisAway, RedisState

WINDOW_SECONDS = 60
MOST_AT_ONCE = 1_000
MOST_PINS_REMEMBERED = 50_000

# No 60 seconds ever hold more requests than the limit. The window is a hash with a field for each second, whose value
# is its requests times 1,000 plus the millisecond of the last one. A second leaves the window with that last one.
#
# Each request's argument is 0 for no pin, or the pin's lifetime: positive to set it, negative to renew it if it is set.
# Each result is 0, 1 for pinned, or minus the milliseconds to wait.
ADMIT = """
local limit, time = tonumber(ARGV[1]), redis.call('TIME')
local second, milli = tonumber(time[1]), math.floor(time[2] / 1000)
local now, used, current, seconds, lapsed = second * 1000 + milli, 0, 0, {}, {}
local stored = redis.call('HGETALL', KEYS[1])
for i = 1, #stored, 2 do
    local at, value = tonumber(stored[i]), tonumber(stored[i + 1])
    local count, leaves = math.floor(value / 1000), at * 1000 + value % 1000 + 60000
    if leaves <= now then
        lapsed[#lapsed + 1] = stored[i]
    else
        used, seconds[#seconds + 1] = used + count, {leaves, count}
        if at == second then current = count end
    end
end
local asked = #ARGV - 1
local granted, wait = math.max(0, math.min(asked, limit - used)), 60000
if granted > 0 then
    redis.call('HSET', KEYS[1], second, string.format('%d', (current + granted) * 1000 + milli))
    redis.call('EXPIRE', KEYS[1], 61)
    if #lapsed > 0 then redis.call('HDEL', KEYS[1], unpack(lapsed)) end
end
if granted < asked then
    table.sort(seconds, function(a, b) return a[1] < b[1] end)
    local over = used + granted - limit
    for _, each in ipairs(seconds) do
        over = over - each[2]
        if over < 0 then wait = math.min(wait, each[1] - now) break end
    end
end
local results, key = {}, 1
for i = 1, asked do
    local life = tonumber(ARGV[i + 1])
    if life ~= 0 then key = key + 1 end
    if i > granted then results[i] = -wait
    elseif life < 0 then results[i] = redis.call('EXPIRE', KEYS[key], -life)
    else
        if life > 0 then redis.call('SET', KEYS[key], 1, 'EX', life) end
        results[i] = 0
    end
end
return results
"""


class Pin(NamedTuple):
    """Marks a conversation as under way on the current model, where it stays when the share rises past it."""

    key: str
    seconds: int
    only_asks: bool
    """True for a conversation that the share gives to the candidate."""


class Throttled(Exception):
    def __init__(self, seconds: float) -> None:
        self.retry_after = max(1, ceil(seconds))


class _Waiting(NamedTuple):
    workspace_uid: str
    limit: int
    pin: Pin | None
    result: asyncio.Future[int]


class _OwnWindow:
    """The requests that this worker admitted in the last minute, which is all it knows while Redis is away."""

    def __init__(self) -> None:
        self._seconds: deque[list[float]] = deque()
        self._used = 0

    def used(self, now: float) -> int:
        while self._seconds and self._seconds[0][0] + WINDOW_SECONDS <= now:
            self._used -= int(self._seconds.popleft()[1])
        return self._used

    def add(self, now: float) -> None:
        if not (self._seconds and int(self._seconds[-1][0]) == int(now)):
            self.used(now)
            self._seconds.append([now, 0])
        self._seconds[-1][0] = now
        self._seconds[-1][1] += 1
        self._used += 1

    def wait(self, now: float) -> float:
        return self._seconds[0][0] + WINDOW_SECONDS - now


class Admission:
    def __init__(self, redis_url: str, redis: RedisState) -> None:
        self.other_workers = 0
        """Those that share the limits, as the heartbeat last heard."""
        self.last_asked = -float(WINDOW_SECONDS)
        self._redis, self._line = redis, Line(redis_url, redis, ADMIT)
        self._waiting: list[_Waiting] = []
        self._wanted = asyncio.Event()
        self._own: defaultdict[str, _OwnWindow] = defaultdict(_OwnWindow)
        self._pinned_until: dict[str, float] = {}

    async def admit(self, workspace_uid: str, limit: int, pin: Pin | None) -> bool:
        """Whether the conversation is pinned to the current model. It raises `Throttled` over the limit."""
        self.last_asked = now = monotonic()
        if pin and pin.only_asks and self._pinned_until.get(pin.key, 0) > now:
            # Set again, since Redis may be away now or may have been when it was first set.
            await self.admit(workspace_uid, limit, pin._replace(only_asks=False))
            return True
        waiting = _Waiting(workspace_uid, limit, pin, asyncio.get_running_loop().create_future())
        if self._redis.is_up:
            self._waiting.append(waiting)
            self._wanted.set()
        else:
            self._settle(waiting, None)
        if (result := await waiting.result) < 0:
            raise Throttled(-result / 1000)
        return bool(result)

    async def run(self) -> None:
        try:
            while True:
                await self._wanted.wait()
                batch, self._waiting = self._waiting[:MOST_AT_ONCE], self._waiting[MOST_AT_ONCE:]
                if not self._waiting:
                    self._wanted.clear()
                await self._decide(batch)
        finally:
            await self._line.close()

    async def _decide(self, batch: list[_Waiting]) -> None:
        groups: defaultdict[str, list[_Waiting]] = defaultdict(list)
        for waiting in batch:
            groups[waiting.workspace_uid].append(waiting)
        try:
            if not self._redis.is_up:
                raise RedisAway
            results = await self._line.run(*(_call(uid, group) for uid, group in groups.items()))
        except RedisAway:
            results = [[None] * len(group) for group in groups.values()]
        for group, decided in zip(groups.values(), results, strict=True):
            for waiting, result in zip(group, decided, strict=True):
                self._settle(waiting, result)

    def _settle(self, waiting: _Waiting, result: int | None) -> None:
        """Without a result from Redis, this worker keeps to its part of the limit."""
        own, pin, now = self._own[waiting.workspace_uid], waiting.pin, monotonic()
        if result is None and own.used(now) >= max(1, waiting.limit // (self.other_workers + 1)):
            result = -ceil(own.wait(now) * 1000)
        result = result or 0
        if result >= 0:
            own.add(now)
            if pin and (result or not pin.only_asks):
                self._remember(pin.key, now + pin.seconds)
        if not waiting.result.done():
            waiting.result.set_result(result)

    def _remember(self, key: str, until: float) -> None:
        self._pinned_until.pop(key, None)
        self._pinned_until[key] = until
        if len(self._pinned_until) > MOST_PINS_REMEMBERED:
            self._pinned_until = dict(islice(self._pinned_until.items(), MOST_PINS_REMEMBERED // 10, None))


def _call(workspace_uid: str, group: list[_Waiting]) -> tuple[list[str], list[int]]:
    pins = [waiting.pin for waiting in group]
    keys = [f"duet:gateway:{{{workspace_uid}}}:window", *(pin.key for pin in pins if pin)]
    lives = (0 if pin is None else -pin.seconds if pin.only_asks else pin.seconds for pin in pins)
    return keys, [group[-1].limit, *lives]
