"""Which job each event starts."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ..core.checks.checks import CHECK, CheckStarted
from ..core.checks.comparisons import COMPARISON, ComparisonStarted
from ..core.kit.outbox import Event
from ..core.kit.runtime import Runtime
from ..core.replays.runner import play_run
from ..core.replays.runs import fail_run

E = TypeVar("E", bound=Event)


@dataclass(frozen=True)
class Listener(Generic[E]):
    event: type[E]
    run: Callable[[Runtime, E], Awaitable[None]]
    give_up: Callable[[Runtime, E, str], Awaitable[None]]
    """Told why the job cannot be done, so that nobody is left waiting for it."""


async def _fail_run(runtime: Runtime, event: CheckStarted | ComparisonStarted, cause: str) -> None:
    async with runtime.database.transaction() as session:
        await fail_run(session, event.run_uid, cause, runtime.clock())


_ALL: list[Listener[Any]] = [
    Listener(CheckStarted, lambda runtime, event: play_run(runtime, CHECK, event.run_uid), _fail_run),
    Listener(
        ComparisonStarted, lambda runtime, event: play_run(runtime, COMPARISON, event.run_uid), _fail_run
    ),
]
LISTENERS = {listener.event.__name__: listener for listener in _ALL}
