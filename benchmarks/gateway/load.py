"""The load: each connection sends its next request as soon as the last is answered. Every answer is checked."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import httptools
import uvloop
from workload import TOKENS

LAST_TOKEN = TOKENS[-1].encode()


@dataclass
class Result:
    latencies: list[float] = field(default_factory=list)
    seconds: float = 0
    open: int = 0
    """Answers that have begun and not ended."""


class Connection(asyncio.Protocol):
    def __init__(self, requests: Iterator[bytes], until: float, result: Result) -> None:
        self._requests, self._until, self._result = requests, until, result
        self.finished = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: Any) -> None:
        self._transport, self._parser = transport, httptools.HttpResponseParser(self)
        self._send()

    def _send(self) -> None:
        request = next(self._requests)
        self._body, self._sent_at = b"", perf_counter()
        self._transport.write(request)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_headers_complete(self) -> None:
        self._result.open += 1

    def on_body(self, body: bytes) -> None:
        self._body = self._body[-2000:] + body

    def on_message_complete(self) -> None:
        now = perf_counter()
        self._result.open -= 1
        self._result.latencies.append(now - self._sent_at)
        if self._parser.get_status_code() != 200 or LAST_TOKEN not in self._body or b'"error"' in self._body:
            self.finished.set_exception(SystemExit(f"A request failed: {self._body[-300:]!r}"))
        elif now < self._until:
            self._send()
        else:
            self.finished.set_result(None)
            self._transport.close()

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.finished.done():
            self.finished.set_exception(SystemExit("The server closed a connection."))


def load(
    port: int,
    requests: Iterator[bytes],
    connections: int,
    seconds: float,
    watch: Callable[[Result], None] = lambda _: None,
) -> Result:
    """`watch` is called twice a second."""

    async def run() -> Result:
        loop, result, started, opened = asyncio.get_running_loop(), Result(), perf_counter(), []
        for _ in range(connections):
            _, connection = await loop.create_connection(
                lambda: Connection(requests, started + seconds, result), "127.0.0.1", port
            )
            opened.append(connection.finished)
        finished = asyncio.gather(*opened)
        while not (await asyncio.wait([finished], timeout=0.5))[0]:
            watch(result)
        finished.result()
        result.seconds = perf_counter() - started
        return result

    return uvloop.run(run())
