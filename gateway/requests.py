"""Reading a client's request, and changing its model without touching another byte."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from msgspec import Raw

from ..core.conversations.validation import MAX_ID_LENGTH
from ..core.kit.reading import (
    BYTE_ORDER_MARK,
    TooLarge,
    Unreadable,
    decode_fields,
    decompress,
    without_lone_surrogates,
)
from .asgi import ClientLeft, Receive, Refused, stopping

MAX_BODY_BYTES = 64 * 1024 * 1024
BODY_SECONDS = 120
# From this size on, a body is read in a thread, so that open streams keep moving.
LARGE_BYTES = 512 * 1024
CONVERSATION_HEADER = "Duet-Conversation-Id"
TEXT_PARTS = {"text", "refusal"}

# From the end of one value to the start of the next.
BEFORE_VALUE = re.compile(rb'\s*[{,]\s*"(?:[^"\\]++|\\.)*+"\s*:\s*')
END = re.compile(rb"\s*}\s*\Z")


class _Message(msgspec.Struct, gc=False):
    role: str
    content: Raw = Raw(b"null")


class _Part(msgspec.Struct, gc=False):
    type: str = "text"


_MESSAGES = msgspec.json.Decoder(list[_Message])
_PARTS = msgspec.json.Decoder(list[_Part | str])
_OPTIONS = msgspec.json.Decoder(dict[str, Raw] | None)
_FLAG = msgspec.json.Decoder(bool | None)
# Large bodies take turns, since a few kilobytes can unfold into all that is allowed before they are refused.
_UNFOLDING = ThreadPoolExecutor(1)


@dataclass(slots=True)
class ChatRequest:
    body: bytes
    places: dict[str, tuple[int, int, int]]
    """For each field, where the comma or the brace before it is, and where its value starts and ends."""
    streamed: bool
    only_text: bool
    options_with_usage: bytes | None
    """Its `stream_options` with usage asked for, if it is a stream that did not ask."""

    def for_model(self, model: bytes, *, ask_for_usage: bool = False) -> bytes:
        if ask_for_usage:
            return self._with({"model": model, "stream_options": self.options_with_usage})
        return self._with({"model": model})

    def unstreamed(self, model: bytes) -> bytes:
        unstreaming = {"stream": b"false", "stream_options": None} if self.streamed else {}
        return self._with({"model": model, **unstreaming})

    def _with(self, values: dict[str, bytes | None]) -> bytes:
        """None removes a field."""
        body, pieces, kept_from = memoryview(self.body), [], 0
        for name, (before, start, end) in self.places.items():
            if name not in values:
                continue
            if (value := values.pop(name)) is not None:
                pieces += [body[kept_from:start], memoryview(value)]
            elif before:
                pieces.append(body[kept_from:before])
            else:
                pieces.append(memoryview(b"{"))
                end = self.body.index(b",", end) + 1
            kept_from = end
        added = b"".join(b',"%s":%s' % (name.encode(), value) for name, value in values.items() if value)
        # `end` is now the end of the last value.
        return b"".join([*pieces, body[kept_from:end], added, body[end:]])


def conversation_id_of(header: bytes | None) -> str:
    try:
        given = (header or b"").decode().strip()
    except UnicodeDecodeError:
        given = "\x00"
    if not given:
        raise Refused(
            400,
            "conversation_id_missing",
            f"Send your own id of the conversation in the header {CONVERSATION_HEADER}, on every request.",
        )
    if len(given) > MAX_ID_LENGTH or not given.isprintable():
        raise Refused(
            400,
            "conversation_id_invalid",
            f"{CONVERSATION_HEADER} must be at most {MAX_ID_LENGTH} printable characters, in ASCII or UTF-8.",
        )
    return given


async def receive_request(receive: Receive, headers: dict[bytes, bytes]) -> ChatRequest:
    try:
        if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            raise _too_large()
        async with asyncio.timeout(BODY_SECONDS):
            body = await _receive_body(receive)
        if encoding := headers.get(b"content-encoding"):
            body = await _unfolded(body, encoding.decode("latin-1"))
        return read_request(body) if len(body) < LARGE_BYTES else await asyncio.to_thread(read_request, body)
    except TimeoutError:
        raise Refused(408, "request_timeout", f"The body did not arrive within {BODY_SECONDS} s.") from None
    except asyncio.CancelledError:
        raise stopping() from None
    except TooLarge as error:
        raise Refused(413, "request_too_large", f"The body was refused: {error}.") from None
    except Unreadable as error:
        raise _invalid(str(error)) from None


async def _receive_body(receive: Receive) -> bytes:
    pieces, size = [], 0
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise ClientLeft
        pieces.append(message["body"])
        if (size := size + len(pieces[-1])) > MAX_BODY_BYTES:
            raise _too_large()
        if not message.get("more_body"):
            return b"".join(pieces)


async def _unfolded(body: bytes, encoding: str) -> bytes:
    with suppress(TooLarge):
        return decompress(body, encoding, LARGE_BYTES)
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_UNFOLDING, decompress, body, encoding, MAX_BODY_BYTES)


def read_request(body: bytes) -> ChatRequest:
    """Values are skipped and not parsed, so whatever the upstream would accept gets there as it was written."""
    body = body.removeprefix(BYTE_ORDER_MARK)
    fields = decode_fields(body)
    try:
        messages = _MESSAGES.decode(fields.get(name := "messages", b"[]"))
        only_text = all(_is_text(message.content) for message in messages)
        streamed = bool(_FLAG.decode(fields.get(name := "stream", b"null")))
        options = _OPTIONS.decode(fields.get(name := "stream_options", b"null")) if streamed else None
    except (ValueError, RecursionError) as error:
        raise _invalid(f"`{name}` is wrong ({error})", name) from None
    if not messages:
        raise _invalid("it has no `messages`", "messages")

    with_usage, options = None, options or {}
    if streamed and bytes(options.get("include_usage", b"")) != b"true":
        with_usage = msgspec.json.encode(options | {"include_usage": Raw(b"true")})
    return ChatRequest(body, _places(body, fields), streamed, only_text, with_usage)


def _is_text(content: Raw) -> bool:
    if memoryview(content)[0] != ord("["):
        return True
    return all(isinstance(part, str) or part.type in TEXT_PARTS for part in _PARTS.decode(content))


def _places(body: bytes, fields: dict[str, Raw]) -> dict[str, tuple[int, int, int]]:
    places, position = {}, 0
    for name, value in fields.items():
        before = BEFORE_VALUE.match(body, position)
        if not (before and body.startswith(value, before.end())):
            break
        places[name] = (position, before.end(), position := before.end() + len(value))
    if len(places) == len(fields) and END.match(body, position):
        return places
    if (as_decoded := without_lone_surrogates(body)) != body:
        return _places(as_decoded, fields)
    # Servers differ on which of two `model` fields counts, so one could be slipped past the gateway.
    raise _invalid("it has a field twice")


def _invalid(cause: str, param: str | None = None) -> Refused:
    return Refused(
        400, "invalid_request", f"The body is not a Chat Completions request: {cause}.", param=param
    )


def _too_large() -> TooLarge:
    return TooLarge(f"it is larger than {MAX_BODY_BYTES >> 20} MiB")
