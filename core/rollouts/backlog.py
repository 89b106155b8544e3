"""The backlog: a Redis stream of sealed records, between the gateways and the writers.

An entry is one gateway's batch. It is deleted only once a writer has stored it, and the stream is capped in bytes.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from redis import ResponseError
from redis.asyncio import Redis

STREAM = "duet:gateway:{records}"
BYTES = f"{STREAM}:bytes"
ASIDE = f"{STREAM}:aside"
GROUP = "writers"


class Added(IntEnum):
    NOTHING = 0
    FIGURES = 1
    ALL = 2


# Text may fill three quarters of the cap. The rest is kept for figures, which are about fifty times smaller.
ADD = """
local figures, text, cap = ARGV[1], ARGV[2], tonumber(ARGV[3])
local held = tonumber(redis.call('GET', KEYS[2]) or 0)
if held + #figures > cap then return 0 end
local whole = text == '' or held + #figures + #text <= cap * 0.75
if not whole then text = '' end
redis.call('XADD', KEYS[1], '*', 'figures', figures, 'text', text)
redis.call('INCRBY', KEYS[2], #figures + #text)
return whole and 2 or 1
"""
# It deletes first: once a script has written, a full Redis lets it finish.
REMOVE = """
for i = 2, #ARGV, 2 do
    local deleted = redis.call('XDEL', KEYS[1], ARGV[i])
    redis.call('XACK', KEYS[1], ARGV[1], ARGV[i])
    if deleted == 1 then redis.call('DECRBY', KEYS[2], ARGV[i + 1]) end
end
if redis.call('XLEN', KEYS[1]) == 0 then redis.call('DEL', KEYS[2]) end
"""
# Entries that were set aside go back, in case a new release or the right secret key can store them.
RESTORE = """
local entry = redis.call('XRANGE', KEYS[3], '-', '+', 'COUNT', 1)[1]
if not entry then return 0 end
redis.call('XADD', KEYS[1], '*', unpack(entry[2]))
redis.call('INCRBY', KEYS[2], #entry[2][2] + #entry[2][4])
redis.call('XDEL', KEYS[3], entry[1])
return 1
"""
MOST_SET_ASIDE = 10_000


@dataclass(frozen=True)
class Entry:
    id: bytes
    figures: bytes
    text: bytes


@dataclass(frozen=True)
class Depth:
    entries: int
    bytes: int
    lag_seconds: float
    """How long the oldest entry has waited."""
    set_aside: int


async def depth_of(redis: Redis) -> Depth:
    asking: Any = redis.pipeline(transaction=False)
    asking.xlen(STREAM).get(BYTES).xrange(STREAM, count=1).xlen(ASIDE).time()
    entries, held, oldest, set_aside, (seconds, microseconds) = await asking.execute()
    waited = seconds + microseconds / 1e6 - int(oldest[0][0].partition(b"-")[0]) / 1000 if oldest else 0
    return Depth(entries, int(held or 0), waited, set_aside)


async def every_entry(redis: Redis) -> AsyncIterator[Entry]:
    """Those that are set aside too."""
    for stream in (STREAM, ASIDE):
        read: Any = await redis.xrange(stream, count=100)
        while read:
            for entry_id, fields in read:
                yield _entry(entry_id, fields)
            read = await redis.xrange(stream, b"(" + read[-1][0], count=100)


def _entry(entry_id: bytes, fields: dict[bytes, bytes]) -> Entry:
    return Entry(entry_id, fields.get(b"figures", b""), fields.get(b"text", b""))


class Reader:
    """One writer's end of the backlog."""

    def __init__(self, redis: Redis, name: str) -> None:
        self._redis, self._name = redis, name
        self._remove = redis.register_script(REMOVE)
        self._restore = redis.register_script(RESTORE)

    async def new(self, most: int, wait_seconds: float) -> list[Entry]:
        return await self._read(">", most, block=int(wait_seconds * 1000))

    async def unfinished(self, most: int, idle_seconds: float) -> list[Entry]:
        """What a writer of this name took and did not store, after taking over from any that has gone quiet."""
        await self._read("0", 1)
        await self._redis.xautoclaim(
            STREAM, GROUP, self._name, int(idle_seconds * 1000), count=most, justid=True
        )
        return await self._read("0", most)

    async def remove(self, entries: Sequence[Entry]) -> None:
        sized = (each for entry in entries for each in (entry.id, len(entry.figures) + len(entry.text)))
        await self._remove([STREAM, BYTES], [GROUP, *sized])

    async def set_aside(self, figures: bytes, text: bytes) -> None:
        await self._redis.xadd(ASIDE, {"figures": figures, "text": text}, maxlen=MOST_SET_ASIDE)

    async def restore(self) -> None:
        while await self._restore([STREAM, BYTES, ASIDE]):
            pass

    async def _read(self, after: str, most: int, block: int | None = None) -> list[Entry]:
        try:
            read: Any = await self._redis.xreadgroup(GROUP, self._name, {STREAM: after}, most, block)
        except ResponseError as error:
            if not str(error).startswith(("NOGROUP", "UNBLOCKED")):
                raise
            with suppress(ResponseError):
                await self._redis.xgroup_create(STREAM, GROUP, "0", mkstream=True)
            read = await self._redis.xreadgroup(GROUP, self._name, {STREAM: after}, most, block)
        return [_entry(*each) for _, entries in read for each in entries]
