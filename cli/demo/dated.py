"""The API, the gateway, the writer and the workers' jobs, in this process and under a clock that the story sets.

The usual services must not be running meanwhile: their workers would close a month that is still being told.
"""

import asyncio
import socket
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, redirect_stderr
from contextvars import ContextVar
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

import uvicorn
import uvloop

from ...api.app import create_app, with_gateway
from ...core.billing.closing import close_months
from ...core.findings.backlog import wake_due
from ...core.kit import outbox
from ...core.kit.clock import utc_now
from ...core.kit.logs import configure_logs
from ...core.kit.memory import collect_less_often
from ...core.kit.runtime import Runtime
from ...core.kit.settings import Settings
from ...core.rollouts.backlog import depth_of
from ...core.rollouts.recounting import recount_splits
from ...core.switches.following import follow_all
from ...core.switches.guard import look_at_switches
from ...core.workflows.first_start import prepare_operator
from ...gateway.app import Gateway
from ...jobs.performing import perform
from ...jobs.writer import Writer
from ...plugins.manager import load_channel_types, load_importers
from ..duetmachines import Failure
from .traffic import MOMENT_HEADER

POLL_SECONDS = 0.05
WRITER_SECONDS = 120

T = TypeVar("T")

# A request may say when it is made, so that a week's conversations can be had at once.
_moment: ContextVar[datetime | None] = ContextVar("moment", default=None)


class DatedServer:
    def __init__(self, settings: Settings, url: str, log: Path, loop: asyncio.AbstractEventLoop) -> None:
        self.url, self._log, self._loop = url, log, loop
        self._behind = timedelta(0)
        self._runtime = Runtime(settings, self.now)
        self._under_way: set[asyncio.Task[Any]] = set()

    def now(self) -> datetime:
        return _moment.get() or utc_now() - self._behind

    def go_to(self, moment: datetime) -> None:
        """The clock runs on from there. No job is running, so none loses its lease by the jump."""
        self._behind = utc_now() - moment

    def operator_key(self, held_key: str | None) -> str:
        return self._run(self._operator_key(held_key))

    def catch_up(self) -> None:
        """Store the requests and do the jobs that are waiting."""
        self._run(self._catch_up())

    def settle(self) -> None:
        """Do all that the writer and the workers would have done by now."""
        self._run(self._settle())

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        async def tracked() -> T:
            self._under_way.add(task := asyncio.create_task(work))
            task.add_done_callback(self._under_way.discard)
            return await task

        return asyncio.run_coroutine_threadsafe(tracked(), self._loop).result()

    async def _operator_key(self, held_key: str | None) -> str:
        async with self._runtime.database.transaction() as session:
            return (await prepare_operator(session, held_key, self.now())).api_key

    async def _catch_up(self) -> None:
        await self._wait_for_the_writer()
        await wake_due(self._runtime)
        await self._perform_due_jobs()

    async def _settle(self) -> None:
        await self._catch_up()
        for look in (recount_splits, follow_all, look_at_switches, close_months):
            await look(self._runtime)

    async def _wait_for_the_writer(self) -> None:
        for _ in range(round(WRITER_SECONDS / POLL_SECONDS)):
            if not (await depth_of(self._runtime.redis)).entries:
                return
            await asyncio.sleep(POLL_SECONDS)
        raise Failure("NOT_STARTED", "The demo's requests are not being logged.", f"Its log is {self._log}.")

    async def _perform_due_jobs(self) -> None:
        lease = timedelta(seconds=self._runtime.settings.lease_seconds)
        while True:
            async with self._runtime.database.transaction() as session:
                due = await outbox.lease_due(session, lease, self.now())
            if not due:
                return
            await asyncio.gather(*(perform(self._runtime, job_id) for job_id, _ in due))

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        gateway = Gateway(self._runtime, is_alone=False)
        product = with_gateway(create_app(self._runtime, load_importers(), load_channel_types()), gateway)

        async def app(scope: Any, receive: Any, send: Any) -> None:
            written = dict(scope["headers"]).get(MOMENT_HEADER.encode())
            _moment.set(datetime.fromisoformat(written.decode()) if written else None)
            await product(scope, receive, send)

        config = uvicorn.Config(
            app,
            lifespan="off",
            log_config=None,
            access_log=False,
            timeout_keep_alive=600,
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(config)
        await gateway.start()
        # Under the usual writer's name, so that either takes up at once what the other left.
        writing = asyncio.create_task(Writer(self._runtime, socket.gethostname()).run())
        answering = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.should_exit = True
            await answering
            await gateway.close()
            for task in (unfinished := [writing, *self._under_way]):
                task.cancel()
            await asyncio.wait(unfinished)
            await self._runtime.aclose()


@contextmanager
def dated_server(settings: Settings, log: Path) -> Iterator[DatedServer]:
    """On a port of its own, so that no browser meets the product while its clock is wrong."""
    with redirect_stderr(log.open("a")):
        configure_logs()
    collect_less_often()
    loop, stopping = uvloop.new_event_loop(), asyncio.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = DatedServer(settings, f"http://127.0.0.1:{listener.getsockname()[1]}", log, loop)

        async def serve() -> None:
            async with server.serving(listener):
                await stopping.wait()

        def run() -> None:
            with listener, asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(serve())

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            yield server
        finally:
            if not loop.is_closed():
                loop.call_soon_threadsafe(stopping.set)
            thread.join()
