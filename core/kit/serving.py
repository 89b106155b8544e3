"""Serving an ASGI app until SIGTERM, and then draining."""

import re
import resource
import socket
from typing import Any, Protocol

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from .memory import collect_less_often
from .runtime import Runtime

# Longer than the clients and load balancers in front keep an idle connection, so that they are the ones to close it.
KEEP_ALIVE_SECONDS = 620
H2C_OFFER = re.compile(rb"\r\n(?i:upgrade): *h2c(?=\r\n)")


class Background(Protocol):
    async def start(self) -> None: ...
    async def close(self) -> None: ...


class _Http(HttpToolsProtocol):
    def data_received(self, data: bytes) -> None:
        """Java's client and `curl --http2` offer an upgrade to HTTP/2, on which the parser would drop the body."""
        if data.startswith(b"POST ") and not (
            self.cycle and self.cycle.more_body and not self.cycle.response_complete
        ):
            offer = H2C_OFFER.search(data, 0, data.find(b"\r\n\r\n") % len(data) + 2)
            data = data[: offer.start()] + data[offer.end() :] if offer else data
        super().data_received(data)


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
        http=_Http,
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
