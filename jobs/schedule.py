"""Work that only time makes due, such as a conversation that ends by falling idle. Several workers may look at once."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog

from ..core.findings.backlog import wake_due
from ..core.kit.outbox import Queue
from ..core.kit.runtime import Runtime

log = structlog.get_logger()


@dataclass(frozen=True)
class Look:
    run: Callable[[Runtime], Awaitable[None]]
    every_seconds: float
    queue: Queue
    """The workers that take this queue are the ones that look."""


SCHEDULE = [Look(wake_due, 1, Queue.BULK)]


async def repeat(runtime: Runtime, look: Look) -> None:
    while True:
        try:
            await look.run(runtime)
        except Exception as error:
            log.warning("could not look for due work", look=look.run.__name__, error=repr(error))
        await asyncio.sleep(look.every_seconds)
