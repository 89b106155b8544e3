"""The mock upstream: `upstream.py FD`. It answers at once, and streams with a pause after each event."""

import asyncio
import json
import socket
import sys
from typing import Any

import httptools
import uvloop
from workload import ANSWER, TOKENS

# So that each event is a read of its own, as it is from a real model. A path with /slow/ keeps streams open.
PAUSE_SECONDS, SLOW_PAUSE_SECONDS = 0.02, 0.5
COMMON = {
    "id": "chatcmpl-0123456789abcdefghij",
    "created": 1798761600,
    "model": "mock",
    "system_fingerprint": "fp_0",
}
USAGE = {
    "prompt_tokens": 1400,
    "completion_tokens": 47,
    "total_tokens": 1447,
    "prompt_tokens_details": {"cached_tokens": 1024},
}


def chunk(data: str) -> bytes:
    event = f"data: {data}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(event), event)


def event(delta: dict[str, str] | None, finish: str | None = None, **more: Any) -> bytes:
    choices = (
        [] if delta is None else [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}]
    )
    return chunk(json.dumps(COMMON | {"object": "chat.completion.chunk", "choices": choices} | more))


CHOICE = {"index": 0, "message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
BODY = json.dumps(COMMON | {"object": "chat.completion", "choices": [CHOICE], "usage": USAGE}).encode()
WHOLE = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s" % (
    len(BODY),
    BODY,
)
STREAM = [
    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
    + event({"role": "assistant", "content": ""}),
    *(event({"content": token}) for token in TOKENS),
    event({}, "stop"),
    event(None, usage=USAGE) + chunk("[DONE]") + b"0\r\n\r\n",
]


class Upstream(asyncio.Protocol):
    def connection_made(self, transport: Any) -> None:
        self._transport, self._parser, self._body = transport, httptools.HttpRequestParser(self), b""

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, url: bytes) -> None:
        self._pause = SLOW_PAUSE_SECONDS if b"/slow/" in url else PAUSE_SECONDS

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        body, self._body = self._body, b""
        if b'"stream":true' in body or b'"stream": true' in body:
            self._stream(0)
        else:
            self._transport.write(WHOLE)

    def _stream(self, sent: int) -> None:
        if not self._transport.is_closing():
            self._transport.write(STREAM[sent])
            if sent + 1 < len(STREAM):
                asyncio.get_running_loop().call_later(self._pause, self._stream, sent + 1)


async def main() -> None:
    listener = socket.socket(fileno=int(sys.argv[1]))
    server = await asyncio.get_running_loop().create_server(Upstream, sock=listener, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main())
