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


def run_until_stopped(work: Callable[[Runtime], Awaitable[object]], *duties: Duty) -> None:
    """SIGINT or SIGTERM cancels `work`, once, so that a second signal cannot cut its clean-up short."""

    async def run() -> None:
        async with aclosing(Runtime(Settings())) as runtime, on_duty(runtime, *duties):
            working = asyncio.ensure_future(work(runtime))
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(
                    number, lambda: working.cancelling() or working.cancel()
                )
            with suppress(asyncio.CancelledError):
                await working

    configure_logs()
    log_crashes()
    collect_less_often()
    uvloop.run(run())
