"""Serving an ASGI app until SIGTERM, and then draining."""

import re
import resource
import socket
from contextlib import AsyncExitStack
from typing import Any, Protocol

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from .heartbeats import Duty, on_duty
from .memory import collect_less_often
from .runtime import Runtime

# Longer than the clients and load balancers in front keep an idle connection, so that they are the ones to close it.
KEEP_ALIVE_SECONDS = 620
MAX_HEAD_BYTES = 128 * 1024
MAX_SOCKET_MESSAGE_BYTES = 16 * 1024 * 1024
BLANK_LINE = b"\r\n\r\n"
HEAD_TOO_LARGE = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
)
H2C_OFFER = re.compile(rb"\r\n(?i:upgrade): *h2c(?=\r\n)")


class Background(Protocol):
    async def start(self) -> None: ...
    async def close(self) -> None: ...


class _Http(HttpToolsProtocol):
    # The parser has no limit of its own on a request's line and headers. None while it is reading a body.
    _head_bytes: int | None = 0
    _tail = b""

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes, self._tail = 0, b""
        super().on_message_complete()

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            # The last read may have stopped inside the blank line.
            end = (self._tail + data[:MAX_HEAD_BYTES]).find(BLANK_LINE)
            self._tail = (self._tail + data[-3:])[-3:]
            self._head_bytes += len(data) if end < 0 else end
            if self._head_bytes > MAX_HEAD_BYTES:
                self.transport.write(HEAD_TOO_LARGE)
                self.transport.close()
                return
        # Java's client and `curl --http2` offer an upgrade to HTTP/2, on which the parser would drop the body.
        if data.startswith(b"POST ") and not (
            self.cycle and self.cycle.more_body and not self.cycle.response_complete
        ):
            offer = H2C_OFFER.search(data, 0, data.find(BLANK_LINE) % len(data) + 2)
            data = data[: offer.start()] + data[offer.end() :] if offer else data
        super().data_received(data)


def serve(app: Any, listener: socket.socket, runtime: Runtime, background: Background, duty: Duty) -> None:
    stack = AsyncExitStack()

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            stack.push_async_callback(runtime.aclose)
            await background.start()
            stack.push_async_callback(background.close)
            await stack.enter_async_context(on_duty(runtime, duty))
            await super().startup(sockets)

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            await super().shutdown(sockets)
            await stack.aclose()

    config = uvicorn.Config(
        app,
        loop="uvloop",
        http=_Http,
        ws="auto" if duty is Duty.API else "none",
        ws_max_size=MAX_SOCKET_MESSAGE_BYTES,
        lifespan="off",
        log_config=None,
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
