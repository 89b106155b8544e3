"""Telling the gates of the candidate's calls that have been open a while, since one that hangs has no record yet."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic

from redis import RedisError

from ..core.kit.heartbeats import process_name
from ..core.kit.runtime import Runtime
from ..core.rollouts.open_calls import REPORT_SECONDS, report_open_calls
from ..core.rollouts.records import RequestRecord
from .redis_line import RedisState

YOUNGEST_SECONDS = 1


class OpenCalls:
    def __init__(self, runtime: Runtime, redis: RedisState) -> None:
        self._runtime, self._redis = runtime, redis
        self._open: dict[str, tuple[RequestRecord, float]] = {}

    @contextmanager
    def of_the_candidate(self, record: RequestRecord) -> Iterator[None]:
        self._open[record.uid] = (record, monotonic())
        try:
            yield
        finally:
            del self._open[record.uid]

    async def run(self) -> None:
        name = process_name()
        while True:
            await asyncio.sleep(REPORT_SECONDS)
            ages: dict[str, tuple[int, list[float]]] = {}
            now = monotonic()
            # Oldest first, so each agent ends up with its latest window.
            for record, began in self._open.values():
                if now - began < YOUNGEST_SECONDS:
                    break
                if ages.get(record.agent_uid, (None,))[0] != record.window:
                    ages[record.agent_uid] = (record.window or 0, [])
                ages[record.agent_uid][1].append((now - began) * 1000)
            if ages and self._redis.is_up:
                with suppress(RedisError):
                    await report_open_calls(self._runtime.redis, name, ages)
