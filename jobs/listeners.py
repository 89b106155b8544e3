"""Which job each event starts."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

import structlog

from ..core.checks.checks import CHECK, CheckStarted
from ..core.checks.comparisons import COMPARISON, ComparisonStarted
from ..core.conversations.connections import SyncDue
from ..core.conversations.outcomes import MappingsChanged
from ..core.conversations.privacy import SweepDue
from ..core.conversations.syncing import end_sync, sync
from ..core.conversations.upkeep import follow_mappings, sweep
from ..core.kit.outbox import Event
from ..core.kit.runtime import Runtime
from ..core.replays.runner import play_run
from ..core.replays.runs import fail_run
from ..core.rollouts.requests import drop_old_text
from ..plugins.manager import load_importers

E = TypeVar("E", bound=Event)

log = structlog.get_logger()


@dataclass(frozen=True)
class Listener(Generic[E]):
    event: type[E]
    run: Callable[[Runtime, E], Awaitable[None]]
    give_up: Callable[[Runtime, E, str], Awaitable[None]]
    """Told why the job cannot be done, so that nobody is left waiting for it."""


async def _fail_run(runtime: Runtime, event: CheckStarted | ComparisonStarted, cause: str) -> None:
    async with runtime.database.transaction() as session:
        await fail_run(session, event.run_uid, cause, runtime.clock())


async def _sweep(runtime: Runtime, _: SweepDue) -> None:
    await sweep(runtime)
    await drop_old_text(runtime, runtime.clock())


async def _log(_: Runtime, event: Event, cause: str) -> None:
    log.error("job given up", job=type(event).__name__, cause=cause)


_importers = cache(load_importers)

_ALL: list[Listener[Any]] = [
    Listener(CheckStarted, lambda runtime, event: play_run(runtime, CHECK, event.run_uid), _fail_run),
    Listener(
        ComparisonStarted, lambda runtime, event: play_run(runtime, COMPARISON, event.run_uid), _fail_run
    ),
    Listener(SyncDue, lambda runtime, event: sync(runtime, _importers().connectors, event), end_sync),
    Listener(SweepDue, _sweep, _log),
    Listener(MappingsChanged, lambda runtime, event: follow_mappings(runtime, event.agent_uid), _log),
]
LISTENERS = {listener.event.__name__: listener for listener in _ALL}
