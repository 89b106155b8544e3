"""Serving an ASGI app until SIGTERM, and then draining."""

import asyncio
import re
import resource
import socket
from contextlib import AsyncExitStack
from typing import Any, Protocol

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from .heartbeats import Duty, on_duty
from .memory import collect_less_often
from .runtime import Runtime

# Longer than the clients and load balancers in front keep an idle connection, so that they are the ones to close it.
KEEP_ALIVE_SECONDS = 620
MAX_HEAD_BYTES = 128 * 1024
MOST_PIPELINED = 100
MAX_SOCKET_MESSAGE_BYTES = 1024 * 1024
BLANK_LINE = b"\r\n\r\n"
HEAD_TOO_LARGE = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
)
H2C_OFFER = re.compile(rb"\r\n(?i:upgrade): *h2c(?=\r\n)")


class Background(Protocol):
    async def start(self) -> None: ...
    async def close(self) -> None: ...


class Http(HttpToolsProtocol):
    """The server has no limits of its own on a head, on a body's trailers, or on requests sent ahead."""

    _head_bytes = 0
    """Read since the parser last came to the end of a head, or to any of a body."""
    _closing: asyncio.TimerHandle | None = None
    _answering: RequestResponseCycle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_unless_asked()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stay_open()
        # The server tells only the last request that it read, and one ahead of it would write to a closed socket.
        if self._answering and not self._answering.response_complete:
            self._answering.disconnected = True
            self._answering.message_event.set()
        super().connection_lost(exc)

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        self._stay_open()
        super().on_headers_complete()
        if not self.pipeline:
            self._answering = self.cycle

    def on_response_complete(self) -> None:
        self._answering = self.pipeline[-1][0] if self.pipeline else None
        super().on_response_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def data_received(self, data: bytes) -> None:
        data = self._without_h2c(data)
        # A connection that has become a WebSocket leaves `connections`.
        while data and self in self.connections and not self.transport.is_closing():
            room = MAX_HEAD_BYTES - self._head_bytes
            piece, data = data[:room], data[room:]
            self._head_bytes += len(piece)
            super().data_received(piece)
            if self._head_bytes >= MAX_HEAD_BYTES:
                self.transport.write(HEAD_TOO_LARGE)
                self.transport.close()
            elif len(self.pipeline) > MOST_PIPELINED:
                self.transport.close()
        if self in self.connections and (self.cycle is None or self.cycle.response_complete):
            self._close_unless_asked()

    def _close_unless_asked(self) -> None:
        """The server's own timer starts only after an answer, and any one byte stops it for good."""
        self._closing = self._closing or self.loop.call_later(self.timeout_keep_alive, self.transport.close)

    def _stay_open(self) -> None:
        if self._closing:
            self._closing.cancel()
            self._closing = None

    def _without_h2c(self, data: bytes) -> bytes:
        # Java's client and `curl --http2` offer an upgrade to HTTP/2, on which the parser would drop the body.
        if data.startswith(b"POST ") and not (
            self.cycle and self.cycle.more_body and not self.cycle.response_complete
        ):
            offer = H2C_OFFER.search(data, 0, data.find(BLANK_LINE) % len(data) + 2)
            data = data[: offer.start()] + data[offer.end() :] if offer else data
        return data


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
        http=Http,
        ws="auto" if duty is Duty.API else "none",
        ws_max_size=MAX_SOCKET_MESSAGE_BYTES,
        # One read of compressed messages would unfold into hundreds of MiB before any of them was looked at.
        ws_per_message_deflate=False,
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
