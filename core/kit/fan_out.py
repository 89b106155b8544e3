"""Many calls at once, with one place that stores what they bring and starts the next."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar

# How long a cancelled job's calls may go on, and how long finished ones wait to share a transaction.
LOOK_SECONDS = 0.5
GATHER_SECONDS = 0.02

T = TypeVar("T")


async def fan_out(turn: Callable[[list[T]], Awaitable[Iterable[Coroutine[Any, Any, T]] | None]]) -> None:
    """`turn` is given the results since its last turn, and returns work to start, or None to stop.

    It also stops when there is no work left. Whatever is still running then is cancelled.
    """
    running: set[asyncio.Task[T]] = set()
    try:
        while True:
            finished = [task for task in running if task.done()]
            running.difference_update(finished)
            starting = await turn([task.result() for task in finished])
            running.update(map(asyncio.create_task, starting or ()))
            if starting is None or not running:
                return
            await asyncio.wait(running, timeout=LOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.sleep(GATHER_SECONDS)
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
