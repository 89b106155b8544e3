"""Serving an ASGI app until SIGTERM, and then draining."""

import resource
import socket
from typing import Any, Protocol

import uvicorn

from .memory import collect_less_often
from .runtime import Runtime

# Longer than the clients and load balancers in front keep an idle connection, so that they are the ones to close it.
KEEP_ALIVE_SECONDS = 620


class Background(Protocol):
    async def start(self) -> None: ...
    async def close(self) -> None: ...


def serve(
    app: Any, listener: socket.socket, runtime: Runtime, background: Background, *, websockets: bool
) -> None:
    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await background.start()
            await super().startup(sockets)

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            await super().shutdown(sockets)
            await background.close()
            await runtime.close()

    config = uvicorn.Config(
        app,
        loop="uvloop",
        http="httptools",
        ws="auto" if websockets else "none",
        lifespan="off",
        log_config=None,
        # A sign-in link's token is in its URL.
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=runtime.settings.drain_seconds,
    )
    # An open stream holds two sockets, and the usual soft limit is 1,024.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    collect_less_often()
    Server(config).run(sockets=[listener])
