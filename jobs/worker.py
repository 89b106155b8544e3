"""A worker process: `python -m duet_machines.jobs.worker QUEUE...`."""

import asyncio
import signal
import sys
from collections.abc import Collection

import dramatiq
import redis
import uvloop
from dramatiq.brokers.redis import RedisBroker

from ..core.kit.logs import configure_logs
from ..core.kit.memory import collect_less_often
from ..core.kit.outbox import Queue
from ..core.kit.runtime import REDIS_SECONDS, Runtime
from ..core.kit.settings import Settings
from .performing import perform
from .relay import relay
from .schedule import repeat, schedule

# A thread only hands a job to the event loop, so jobs that wait on a slow model keep no others from starting.
# The message is then acknowledged early, which is safe: the outbox sends it again if the job does not finish.
THREADS = 2
IDLE_POLL_MS = 150
STOP_SECONDS = 5


async def work(settings: Settings, queues: Collection[Queue]) -> None:
    runtime = Runtime(settings)
    loop = asyncio.get_running_loop()
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopping.set)
    running: set[asyncio.Task[None]] = set()

    def start(job_id: int) -> None:
        if not stopping.is_set():
            task = asyncio.create_task(perform(runtime, job_id))
            running.add(task)
            task.add_done_callback(running.discard)

    def perform_job(job_id: int) -> None:
        loop.call_soon_threadsafe(start, job_id)

    client = redis.Redis.from_url(
        settings.redis_url.get_secret_value(),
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
    relaying = asyncio.create_task(relay(runtime, lambda job_id, queue: actors[queue].send(job_id)))
    looks = [
        asyncio.create_task(repeat(runtime, each)) for each in schedule(settings) if each.queue in queues
    ]

    await stopping.wait()
    unfinished = [relaying, *looks, *running]
    for task in unfinished:
        task.cancel()
    await asyncio.wait(unfinished, timeout=STOP_SECONDS)
    await asyncio.to_thread(worker.stop, STOP_SECONDS * 1000)
    await runtime.close()


if __name__ == "__main__":
    configure_logs()
    collect_less_often()
    uvloop.run(work(Settings(), [Queue(name) for name in sys.argv[1:]] or list(Queue)))
