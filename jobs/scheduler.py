"""The scheduler does work that only time makes due, such as ending idle conversations. Several may look at once."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import monotonic

import structlog

from ..core.billing.closing import close_months
from ..core.catalog.discovery import read_due_lists
from ..core.catalog.repricing import refresh_prices
from ..core.findings.backlog import wake_due
from ..core.kit.heartbeats import Duty
from ..core.kit.runtime import Runtime
from ..core.kit.settings import Settings
from ..core.releases.alerts import announce_shutdowns
from ..core.rollouts.limits import look_at_limits, look_for_stale_data
from ..core.rollouts.recounting import recount_splits
from ..core.rollouts.served_candidates import follow_terms
from ..core.switches.following import follow_all
from ..core.switches.guard import look_at_switches
from .process import run_until_stopped

log = structlog.get_logger()


@dataclass(frozen=True)
class Look:
    run: Callable[[Runtime], Awaitable[object]]
    every_seconds: float
    waits_first: bool = False


def schedule(settings: Settings) -> list[Look]:
    return [
        Look(wake_due, 1),
        Look(recount_splits, 0.5),
        Look(look_at_limits, settings.limit_seconds),
        # After any stop the counts are stale, for the moment that it takes other processes to catch up.
        Look(look_for_stale_data, settings.limit_seconds, waits_first=True),
        Look(follow_terms, settings.limit_seconds),
        Look(close_months, 60),
        Look(follow_all, 5),
        Look(look_at_switches, settings.limit_seconds),
        Look(read_due_lists, 30),
        Look(refresh_prices, 3600),
        # For an agent that takes up a model whose shutdown is already known.
        Look(announce_shutdowns, 300),
    ]


async def repeat(runtime: Runtime, look: Look) -> None:
    if look.waits_first:
        await asyncio.sleep(look.every_seconds)
    while True:
        began = monotonic()
        try:
            await look.run(runtime)
        except Exception as error:
            log.warning("could not look for due work", look=look.run.__name__, error=error)
        await asyncio.sleep(began + look.every_seconds - monotonic())


async def keep_schedule(runtime: Runtime) -> None:
    async with asyncio.TaskGroup() as group:
        for look in schedule(runtime.settings):
            group.create_task(repeat(runtime, look))


if __name__ == "__main__":
    run_until_stopped(keep_schedule, Duty.SCHEDULER)
