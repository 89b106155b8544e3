"""The API, its gateway and the writer on real sockets and stores, under a clock that the test sets."""

import asyncio
import socket
import threading
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime

import uvicorn

from duet_machines.api.app import create_app, with_gateway
from duet_machines.core.kit.runtime import Runtime
from duet_machines.core.kit.settings import Settings
from duet_machines.core.workflows.first_start import prepare_operator, prepare_server
from duet_machines.gateway.app import Gateway
from duet_machines.jobs.writer import Writer
from duet_machines.plugins.manager import load_importers

from .product import Workspace, eventually

FIRST_DAY = datetime(2026, 9, 20, tzinfo=UTC)


class Dated:
    """No worker runs, so a month closes only when the test says."""

    def __init__(self, settings, loop, now):
        self.now, self.url, self._loop = now, settings.public_url, loop
        self.database_url = settings.database_url.get_secret_value()
        self.runtime = Runtime(settings, lambda: self.now)
        self.operator = self._writing = None

    def new_workspace(self):
        return self.operator.new_workspace()

    def run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(120)

    async def start_writer(self):
        self._writing = asyncio.create_task(Writer(self.runtime, "writer").run())

    async def stop_writer(self):
        self._writing.cancel()
        await asyncio.wait([self._writing])

    @asynccontextmanager
    async def serving(self, listener, held_key):
        await self.runtime.redis.flushdb()
        async with self.runtime.database.transaction() as session:
            await prepare_server(session, self.runtime.sealer, self.now)
            self.operator = Workspace(self.url, (await prepare_operator(session, held_key, self.now)).api_key)
        gateway = Gateway(self.runtime, is_alone=False)
        app = with_gateway(create_app(self.runtime, load_importers(), []), gateway)
        server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None))
        await gateway.start()
        await self.start_writer()
        serving = asyncio.create_task(server.serve([listener]))
        yield server
        server.should_exit = True
        await serving
        await self.stop_writer()
        await gateway.close()
        await self.runtime.aclose()


@contextmanager
def dated_duet(database_url, redis_url, provider_host, now=FIRST_DAY, held_key=None, **more):
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            given = {
                "database_url": database_url,
                "redis_url": redis_url,
                "secret_key": "s" * 32,
                "public_url": f"http://127.0.0.1:{listener.getsockname()[1]}",
                "allow_hosts": provider_host.address,
                "statement_issuer": "Example Hosting Ltd\n1 High Street",
            }
            dated = Dated(Settings.model_validate(given | more), loop, now)
            serving = dated.serving(listener, held_key)
            server = dated.run(serving.__aenter__())
            try:
                eventually(lambda: server.started)
                yield dated
            finally:
                dated.run(serving.__aexit__(None, None, None))
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
