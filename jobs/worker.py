"""A worker process: `python -m duet_machines.jobs.worker QUEUE...`."""

import asyncio
import sys
from collections.abc import Collection
from functools import partial

import dramatiq
import redis
from dramatiq.brokers.redis import RedisBroker

from ..core.kit.heartbeats import Duty
from ..core.kit.outbox import Queue
from ..core.kit.runtime import REDIS_SECONDS, Runtime
from .performing import perform
from .process import run_until_stopped
from .relay import relay

# A thread only hands a job to the event loop, so jobs that wait on a slow model keep no others from starting.
# The message is then acknowledged early, which is safe: the outbox sends it again if the job does not finish.
THREADS = 2
IDLE_POLL_MS = 150
STOP_SECONDS = 5
DUTIES = {Queue.INTERACTIVE: Duty.INTERACTIVE_WORKER, Queue.BULK: Duty.BULK_WORKER}


async def work(runtime: Runtime, queues: Collection[Queue]) -> None:
    loop, stopping = asyncio.get_running_loop(), False
    running: set[asyncio.Task[None]] = set()

    def start(job_id: int) -> None:
        if not stopping:
            task = asyncio.create_task(perform(runtime, job_id))
            running.add(task)
            task.add_done_callback(running.discard)

    def perform_job(job_id: int) -> None:
        loop.call_soon_threadsafe(start, job_id)

    client = redis.Redis.from_url(
        runtime.settings.redis_url.get_secret_value(),
        socket_timeout=REDIS_SECONDS,
        socket_connect_timeout=REDIS_SECONDS,
    )
    # No middleware: retries and time limits belong to the outbox, which outlives Redis.
    broker = RedisBroker(client=client, namespace="duet:dramatiq", middleware=[])  # type: ignore[no-untyped-call]
    actors = {
        queue: dramatiq.actor(
            actor_name=f"perform_{queue}", queue_name=queue.value, broker=broker, priority=rank
        )(perform_job)
        for rank, queue in enumerate(Queue)
    }
    worker = dramatiq.Worker(
        broker, queues={queue.value for queue in queues}, worker_threads=THREADS, worker_timeout=IDLE_POLL_MS
    )
    worker.start()
    try:
        await relay(runtime, lambda job_id, queue: actors[queue].send(job_id))
    finally:
        stopping = True
        for task in running:
            task.cancel()
        if running:
            await asyncio.wait(running, timeout=STOP_SECONDS)
        await asyncio.to_thread(worker.stop, STOP_SECONDS * 1000)


if __name__ == "__main__":
    taken = [Queue(name) for name in sys.argv[1:]] or list(Queue)
    run_until_stopped(partial(work, queues=taken), *(DUTIES[queue] for queue in taken))
