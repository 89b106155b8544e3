"""What the worker, the writer and the scheduler have in common as processes."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress

import uvloop

from ..core.kit.heartbeats import Duty, on_duty
from ..core.kit.logs import configure_logs, log_crashes
from ..core.kit.memory import collect_less_often
from ..core.kit.runtime import Runtime
from ..core.kit.settings import Settings

# Longer than any role's clean-up.
CANCEL_AGAIN_SECONDS = 15


def run_until_stopped(work: Callable[[Runtime], Awaitable[object]], *duties: Duty) -> None:
    async def run() -> None:
        async with aclosing(Runtime(Settings())) as runtime, on_duty(runtime, *duties):
            await until_signalled(work(runtime))

    configure_logs()
    log_crashes()
    collect_less_often()
    uvloop.run(run())


async def until_signalled(work: Awaitable[object]) -> None:
    """SIGINT or SIGTERM cancels `work`. A second signal does not cut its clean-up short."""
    loop, working, is_stopping = asyncio.get_running_loop(), asyncio.ensure_future(work), False

    def cancel() -> None:
        # A task group that fails at that moment raises its own error instead, and the work would go on.
        if working.cancel():
            loop.call_later(CANCEL_AGAIN_SECONDS, cancel)

    def stop() -> None:
        # Not `working.cancelling()`, which Python 3.11 can leave raised once a task group has failed.
        nonlocal is_stopping
        if not is_stopping:
            is_stopping = True
            cancel()

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        await working
