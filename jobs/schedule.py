"""Work that only time makes due, such as a conversation that ends by falling idle. Several workers may look at once."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import monotonic

import structlog

from ..core.billing.closing import close_months
from ..core.catalog.discovery import read_due_lists
from ..core.catalog.repricing import refresh_prices
from ..core.findings.backlog import wake_due
from ..core.kit.outbox import Queue
from ..core.kit.runtime import Runtime
from ..core.kit.settings import Settings
from ..core.releases.alerts import announce_shutdowns
from ..core.rollouts.limits import look_at_limits, look_for_stale_data
from ..core.rollouts.recounting import recount_splits
from ..core.rollouts.served_candidates import follow_terms
from ..core.switches.following import follow_all
from ..core.switches.guard import look_at_switches

log = structlog.get_logger()


@dataclass(frozen=True)
class Look:
    run: Callable[[Runtime], Awaitable[object]]
    every_seconds: float
    queue: Queue
    """The workers that take this queue are the ones that look."""
    waits_first: bool = False


def schedule(settings: Settings) -> list[Look]:
    return [
        Look(wake_due, 1, Queue.BULK),
        Look(recount_splits, 0.5, Queue.BULK),
        Look(look_at_limits, settings.limit_seconds, Queue.INTERACTIVE),
        # After any stop the counts are stale, for the moment that it takes other processes to catch up.
        Look(look_for_stale_data, settings.limit_seconds, Queue.INTERACTIVE, waits_first=True),
        Look(follow_terms, settings.limit_seconds, Queue.INTERACTIVE),
        Look(close_months, 60, Queue.BULK),
        Look(follow_all, 5, Queue.BULK),
        Look(look_at_switches, settings.limit_seconds, Queue.BULK),
        Look(read_due_lists, 30, Queue.BULK),
        Look(refresh_prices, 3600, Queue.BULK),
        # For an agent that takes up a model whose shutdown is already known.
        Look(announce_shutdowns, 300, Queue.BULK),
    ]


async def repeat(runtime: Runtime, look: Look) -> None:
    if look.waits_first:
        await asyncio.sleep(look.every_seconds)
    while True:
        began = monotonic()
        try:
            await look.run(runtime)
        except Exception as error:
            log.warning("could not look for due work", look=look.run.__name__, error=repr(error))
        await asyncio.sleep(began + look.every_seconds - monotonic())
