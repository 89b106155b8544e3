"""The relay sends due outbox rows to Dramatiq. Every worker runs one, and they never send the same row."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from datetime import timedelta

import structlog

from ..core.kit import outbox
from ..core.kit.runtime import Runtime

POLL_SECONDS = 1

log = structlog.get_logger()


async def relay(runtime: Runtime, send: Callable[[int, outbox.Queue], object]) -> None:
    lease = timedelta(seconds=runtime.settings.lease_seconds)
    async with aclosing(runtime.changes.watch(outbox.TOPIC, at_least_every=POLL_SECONDS)) as wakings:
        async for _ in wakings:
            try:
                async with runtime.database.transaction() as session:
                    due = await outbox.lease_due(session, lease, runtime.clock())
                for job_id, queue in due:
                    await asyncio.to_thread(send, job_id, queue)
            except Exception as error:
                # What was leased and not sent comes round again when its lease runs out.
                log.warning("relay could not send", error=error)
