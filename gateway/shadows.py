"""Shadow calls. One starts only after the real answer has ended, so it has no way to delay or fail it."""

import asyncio
from collections import Counter
from time import monotonic

import structlog

from ..core.rollouts.records import RequestRecord
from ..core.rollouts.tables import RequestOutcome
from .calls import Call
from .exchange import Exchange, text_to_record
from .open_calls import OpenCalls
from .recorder import Recorder
from .upstreams import Upstream

# For each worker. An agent's own bound keeps its hung candidate from using up the others' room.
MOST_OPEN_AN_AGENT = 100
MOST_OPEN = 1_000
MOST_BYTES = 128 * 1024 * 1024

log = structlog.get_logger()


class Shadows:
    def __init__(self, recorder: Recorder, open_calls: OpenCalls) -> None:
        self._recorder, self._open_calls = recorder, open_calls
        self._open: set[asyncio.Task[None]] = set()
        self._open_by_agent = Counter[str]()
        self._bytes = 0

    def start(self, served: Exchange, candidate: Upstream) -> None:
        of, size = served.record, len(served.request.body)
        record = RequestRecord(
            of.uid, of.agent_uid, of.started_at, RequestOutcome.SKIPPED, of.conversation_id, window=of.window
        )
        record.is_shadow, record.upstream_uid = True, candidate.uid
        if (
            self._open_by_agent[of.agent_uid] >= MOST_OPEN_AN_AGENT
            or len(self._open) >= MOST_OPEN
            or self._bytes + size > MOST_BYTES
        ):
            self._recorder.add(record, None)
            return

        def ended(task: asyncio.Task[None]) -> None:
            self._open.discard(task)
            self._open_by_agent[of.agent_uid] -= 1
            self._bytes -= size

        task = asyncio.create_task(self._repeat(served, candidate, record))
        self._open.add(task)
        self._open_by_agent[of.agent_uid] += 1
        self._bytes += size
        task.add_done_callback(ended)

    async def _repeat(self, served: Exchange, candidate: Upstream, record: RequestRecord) -> None:
        call, started = Call(candidate), monotonic()
        try:
            with self._open_calls.of_the_candidate(record):
                await call.make(served.request.unstreamed(candidate.model), served.headers)
        except Exception:
            log.exception("shadow call failed", request_id=record.uid)
        finally:
            record.outcome, record.status = RequestOutcome.INTERRUPTED, call.status or None
            call.describe(record, started)
            self._recorder.add(
                record, text_to_record(record, served.request, call, call.message(), served.answer)
            )

    async def close(self, seconds: float) -> None:
        if self._open:
            _, unfinished = await asyncio.wait(self._open, timeout=seconds)
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
