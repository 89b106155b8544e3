"""Performing one outbox job: hold its lease, run its listener, and then delete it or put it back."""

import asyncio
from datetime import timedelta

import msgspec
import structlog

from ..core.kit import outbox
from ..core.kit.refusals import Refusal
from ..core.kit.runtime import Runtime
from .listeners import LISTENERS

MAX_ATTEMPTS = 6
GAVE_UP = "It was interrupted or failed too many times. The operator will find the cause in the workers' log."

log = structlog.get_logger()


async def perform(runtime: Runtime, job_id: int) -> None:
    lease = timedelta(seconds=runtime.settings.lease_seconds)
    try:
        async with runtime.database.transaction() as session:
            job = await outbox.take(session, job_id, lease, runtime.clock())
        if job:
            with structlog.contextvars.bound_contextvars(job=job.key, request_id=job.request_id):
                await _perform(runtime, job, lease)
    except Exception as error:
        log.warning("a job is left until its lease runs out", job_id=job_id, error=error)


async def _perform(runtime: Runtime, job: outbox.Job, lease: timedelta) -> None:
    log.info("job started", attempt=job.attempts)
    heartbeat = asyncio.create_task(_keep_lease(runtime, job, lease))
    try:
        await _run(runtime, job)
    except (asyncio.CancelledError, outbox.Superseded):
        # If the job is still ours, another worker can carry on at once instead of waiting out the lease.
        async with runtime.database.transaction() as session:
            await outbox.put_back(session, job, run_at=runtime.clock(), failed=False)
    except Exception:
        log.exception("job failed", attempt=job.attempts)
        pause = timedelta(seconds=min(2 ** (job.attempts - 1), 300))
        async with runtime.database.transaction() as session:
            await outbox.put_back(session, job, run_at=runtime.clock() + pause, failed=True)
    else:
        async with runtime.database.transaction() as session:
            await outbox.finish(session, job)
        log.info("job finished")
    finally:
        heartbeat.cancel()


async def _run(runtime: Runtime, job: outbox.Job) -> None:
    listener = LISTENERS[job.event]
    event = msgspec.convert(job.payload, listener.event)
    # Attempts are counted when taken, so a job that kills its worker is given up too.
    if job.attempts > MAX_ATTEMPTS:
        await listener.give_up(runtime, event, GAVE_UP)
        return
    try:
        await listener.run(runtime, event)
    except Refusal as refusal:
        await listener.give_up(runtime, event, str(refusal))


async def _keep_lease(runtime: Runtime, job: outbox.Job, lease: timedelta) -> None:
    """A lost lease does not stop the job. Its successor's first write does, which wastes less if none comes."""
    while True:
        await asyncio.sleep(lease.total_seconds() / 3)
        try:
            async with runtime.database.transaction() as session:
                if not await outbox.renew(session, job, lease, runtime.clock()):
                    return
        except Exception as error:
            log.warning("lease not renewed", error=error)
