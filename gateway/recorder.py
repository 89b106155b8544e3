"""Getting records into the backlog. They wait in memory, within bounds, for as long as Redis will not take them."""

import asyncio
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import structlog

from ..core.kit.runtime import Runtime
from ..core.rollouts import backlog
from ..core.rollouts.backlog import Added
from ..core.rollouts.records import Packer, RecordText, RequestRecord, new_request_uid
from ..core.rollouts.tables import RequestOutcome
from .metrics import Metrics
from .redis_line import Line, RedisAway, RedisState

MOST_RECORDS = 100_000
MOST_TEXT_BYTES = 64 * 1024 * 1024
RECORDS_AN_ENTRY = 200
TEXT_BYTES_AN_ENTRY = 1024 * 1024
RETRY_SECONDS = 0.25
# For each agent and worker. Any more in the same minute are only counted.
THROTTLED_ROWS_A_MINUTE = 100

log = structlog.get_logger()


@dataclass(slots=True)
class _Held:
    record: RequestRecord
    text: RecordText | None
    stored: asyncio.Future[None] | None = None


class Recorder:
    def __init__(self, runtime: Runtime, redis: RedisState, metrics: Metrics) -> None:
        self._redis, self._metrics = redis, metrics
        self._line = Line(runtime.settings.redis_url.get_secret_value(), redis, backlog.ADD)
        self._packer = Packer(runtime.sealer)
        self._cap = int(runtime.settings.gateway_backlog_mb * 1024 * 1024)
        self._held: deque[_Held] = deque()
        self._text_bytes = 0
        self._wanted = asyncio.Event()
        self._behind = False
        self._counts: dict[tuple[str, RequestOutcome], RequestRecord] = {}
        self._throttled, self._throttled_minute = Counter[str](), -1
        metrics.buffered.set_function(lambda: len(self._held))

    @property
    def is_keeping_up(self) -> bool:
        return self._redis.is_up and not self._behind

    async def record(self, record: RequestRecord, text: RecordText | None) -> None:
        """Returns once the record is in Redis, or at once if it will have to wait."""
        held = self.add(record, text)
        if held and self.is_keeping_up:
            held.stored = asyncio.get_running_loop().create_future()
            await held.stored

    async def throttled(self, record: RequestRecord) -> None:
        if (minute := int(record.started_at.timestamp()) // 60) != self._throttled_minute:
            self._throttled, self._throttled_minute = Counter(), minute
        self._throttled[record.agent_uid] += 1
        if self._throttled[record.agent_uid] <= THROTTLED_ROWS_A_MINUTE:
            await self.record(record, None)
        else:
            self._count(record, RequestOutcome.THROTTLED)

    def add(self, record: RequestRecord, text: RecordText | None) -> _Held | None:
        self._metrics.observe(record)
        if len(self._held) >= MOST_RECORDS:
            self._metrics.dropped.inc()
            if not record.is_shadow:
                self._count(record, RequestOutcome.LOST)
            return None
        if text and self._text_bytes + len(text) > MOST_TEXT_BYTES:
            self._metrics.shed.inc()
            text = None
        self._text_bytes += len(text or b"")
        self._held.append(held := _Held(record, text))
        self._wanted.set()
        return held

    def _count(self, record: RequestRecord, outcome: RequestOutcome) -> None:
        if counted := self._counts.get((record.agent_uid, outcome)):
            counted.count += 1
            return
        counted = RequestRecord(
            new_request_uid(), record.agent_uid, record.started_at, outcome, window=record.window
        )
        if outcome is RequestOutcome.LOST:
            log.error("records are being dropped, since there is no room for them", agent=record.agent_uid)
        else:
            counted.status = record.status
        self._counts[record.agent_uid, outcome] = counted

    def add_counts(self) -> None:
        """Called every second. While records are waiting the counts go on rising, so they take no more room."""
        if self._counts and not self._behind:
            self._held += (_Held(counted, None) for counted in self._counts.values())
            self._counts = {}
            self._wanted.set()

    async def run(self) -> None:
        try:
            while True:
                await self._wanted.wait()
                if not self._held:
                    self._wanted.clear()
                    self._behind = False
                elif not (self._redis.is_up and await self._send()):
                    if not self._behind:
                        self._behind = True
                        for held in self._held:
                            _release(held)
                    await asyncio.sleep(RETRY_SECONDS)
        finally:
            await self._line.close()

    async def _send(self) -> bool:
        """An entry whose answer was lost is sent again. Writers store each record once, however often it comes."""
        batch, size = [], 0
        for held in islice(self._held, RECORDS_AN_ENTRY):
            batch.append(held)
            if (size := size + len(held.text or b"")) >= TEXT_BYTES_AN_ENTRY:
                break
        figures = self._packer.pack([held.record for held in batch])
        text = self._packer.pack([held.text for held in batch]) if size else b""
        try:
            (added,) = await self._line.run(([backlog.STREAM, backlog.BYTES], [figures, text, self._cap]))
        except RedisAway:
            return False
        if added == Added.NOTHING:
            return False
        if added == Added.FIGURES:
            self._metrics.shed.inc(sum(held.text is not None for held in batch))
        self._text_bytes -= size
        for _ in batch:
            _release(self._held.popleft())
        return True

    async def flush(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._held or self._counts:
                    self.add_counts()
                    await asyncio.sleep(0.01)
        if lost := sum(
            each.count for each in [*(held.record for held in self._held), *self._counts.values()]
        ):
            log.error(
                "records were lost, since Redis would not take them before the gateway stopped", records=lost
            )


def _release(held: _Held) -> None:
    if held.stored and not held.stored.done():
        held.stored.set_result(None)
    held.stored = None
