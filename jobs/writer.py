"""The request-log writer: `python -m duet_machines.jobs.writer`. It moves gateways' records into PostgreSQL."""

import asyncio
import socket
import traceback
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from time import monotonic

import structlog

from ..core.billing.meter import meter
from ..core.conversations.detection import FindMemory
from ..core.kit.database import is_outage
from ..core.kit.heartbeats import Duty
from ..core.kit.reading import Unreadable
from ..core.kit.runtime import Runtime
from ..core.rollouts.backlog import Entry, Reader
from ..core.rollouts.records import Packer, RecordText, RequestRecord
from ..core.rollouts.request_log import Batch, alert_set_aside, store_records
from .process import run_until_stopped

ENTRIES_A_READ = 1_000
RECORDS_A_BATCH = 1_000
TEXT_BYTES_A_BATCH = 32 * 1024 * 1024
AGENTS_AT_ONCE = 4
WAIT_SECONDS = 1
# A transaction costs as much as thirty records, so a trickle is left to gather.
GATHER_SECONDS = 0.5
UNSTORABLE = "Its text could not be stored. The operator will find the cause in the writer's log."

log = structlog.get_logger()


class Writer:
    def __init__(self, runtime: Runtime, name: str) -> None:
        self._runtime, self._reader, self._packer = (
            runtime,
            Reader(runtime.redis, name),
            Packer(runtime.sealer),
        )
        self._memory = FindMemory()

    async def run(self) -> None:
        restored, failing, look_back_at = False, False, 0.0
        lease_seconds = self._runtime.settings.lease_seconds
        while True:
            try:
                if not restored:
                    await self._reader.restore()
                    restored = True
                entries: list[Entry] = []
                if monotonic() >= look_back_at:
                    entries = await self._reader.unfinished(ENTRIES_A_READ, lease_seconds)
                    look_back_at = 0 if entries else monotonic() + lease_seconds / 3
                is_behind = bool(entries)
                entries = entries or await self._reader.new(ENTRIES_A_READ, WAIT_SECONDS)
                began = monotonic()
                await self._write(entries)
                failing = False
                if 0 < len(entries) < ENTRIES_A_READ and not is_behind:
                    await asyncio.sleep(began + GATHER_SECONDS - monotonic())
            except Exception as error:
                # What was taken stays pending in Redis, and is read again.
                if not failing:
                    log.error("records are waiting", error=error)
                await asyncio.sleep(WAIT_SECONDS if failing else 0)
                failing, look_back_at = True, 0

    async def _write(self, entries: Sequence[Entry]) -> None:
        """Each batch is redacted while PostgreSQL is busy with the one before, and is stored after that one."""
        ends: list[asyncio.Event] = []
        async with asyncio.TaskGroup() as group:
            async for taken, batch in self._batches(entries):
                ends.append(end := asyncio.Event())
                group.create_task(self._write_batch(taken, batch, ends[-2] if ends[1:] else None, end))
                if ends[1:]:
                    await ends[-2].wait()

    async def _batches(self, entries: Sequence[Entry]) -> AsyncIterator[tuple[list[Entry], Batch]]:
        batch: list[tuple[RequestRecord, RecordText | None]] = []
        taken, size = [], 0
        for entry in entries:
            taken.append(entry)
            try:
                unpacked = self._packer.unpack(entry.figures, entry.text)
            except Unreadable as error:
                await self._set_aside(entry.figures, entry.text, str(error))
            else:
                batch += unpacked
                size += sum(len(text) for _, text in unpacked if text)
            if entry is entries[-1] or len(batch) >= RECORDS_A_BATCH or size >= TEXT_BYTES_A_BATCH:
                yield taken, batch
                batch, taken, size = [], [], 0

    async def _write_batch(
        self, taken: list[Entry], batch: Batch, after: asyncio.Event | None, end: asyncio.Event
    ) -> None:
        by_agent: defaultdict[str, list[tuple[RequestRecord, RecordText | None]]] = defaultdict(list)
        for record, text in batch:
            by_agent[record.agent_uid].append((record, text))
        room = asyncio.Semaphore(AGENTS_AT_ONCE)

        async def store(own: Batch) -> None:
            async with room:
                await self._store(own, after)

        async with asyncio.TaskGroup() as group:
            for own in by_agent.values():
                group.create_task(store(own))
        await self._reader.remove(taken)
        end.set()

    async def _store(self, batch: Batch, after: asyncio.Event | None) -> None:
        """A batch that fails is halved until the record to blame is alone. That one gives up its text first."""
        record, text = batch[0]
        try:
            # First, and on its own: an answer is billed whatever becomes of its text or its agent.
            await meter(self._runtime, [each for each, _ in batch], self._runtime.clock())
            await store_records(
                self._runtime, record.agent_uid, batch, self._memory, self._runtime.clock(), after
            )
        except Exception as error:
            if is_outage(error):
                raise
            # The error's own message may quote the text.
            cause = f"{type(error).__name__} in {traceback.extract_tb(error.__traceback__)[-1].name}"
            if len(batch) > 1:
                await self._store(batch[: len(batch) // 2], after)
                await self._store(batch[len(batch) // 2 :], after)
            elif text:
                log.error("a record's text could not be stored", request_id=record.uid, cause=cause)
                record.not_logged = UNSTORABLE
                await self._store([(record, None)], after)
            else:
                await self._set_aside(self._packer.pack([record]), b"", cause, record.agent_uid)

    async def _set_aside(self, figures: bytes, text: bytes, cause: str, agent_uid: str | None = None) -> None:
        await self._reader.set_aside(figures, text)
        log.error("records were set aside, and will be tried again when a writer starts", cause=cause)
        async with self._runtime.database.transaction() as session:
            await alert_set_aside(session, agent_uid, cause, self._runtime.clock())


if __name__ == "__main__":
    # Named after its machine, so that a writer that is started again takes up its own work at once.
    run_until_stopped(lambda runtime: Writer(runtime, socket.gethostname()).run(), Duty.WRITER)
