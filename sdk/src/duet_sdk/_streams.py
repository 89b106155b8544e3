"""Following a streamed answer as the caller reads it, and putting the whole of it together."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Any

# What a provider's malformed event can raise. It costs that event, and the usage may still follow.
MALFORMED = (ValueError, TypeError, AttributeError, KeyError, RecursionError)


class StreamedAnswer:
    """Server-sent events, read into the response that the same call would have had without streaming."""

    def __init__(self) -> None:
        self.failed = False
        self._partial_line = b""
        self._model = self._usage = self._finish_reason = None
        self._texts: dict[str, list[str]] = {"content": [], "refusal": []}
        self._calls: list[dict[str, Any]] = []
        self._calls_by_index: dict[object, dict[str, Any]] = {}

    def feed(self, data: bytes) -> None:
        *lines, self._partial_line = (self._partial_line + data).replace(b"\r", b"\n").split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                with suppress(*MALFORMED):
                    self._add_event(json.loads(line[5:]))

    def response(self) -> object:
        self.feed(b"\n")
        message: dict[str, Any] = {name: "".join(parts) or None for name, parts in self._texts.items()}
        if named := [call for call in self._calls if call["function"]["name"]]:
            message["tool_calls"] = named
        choice = {"message": {"role": "assistant", **message}, "finish_reason": self._finish_reason}
        return {"model": self._model, "choices": [choice], "usage": self._usage}

    def _add_event(self, event: dict[str, Any]) -> None:
        self.failed = self.failed or bool(event.get("error"))
        self._model = event.get("model") or self._model
        # Providers that report usage more than once report running totals.
        self._usage = event.get("usage") or (event.get("x_groq") or {}).get("usage") or self._usage
        for choice in event.get("choices") or ():
            # Duet keeps the first choice. The usage covers them all.
            if not choice.get("index"):
                self._finish_reason = choice.get("finish_reason") or self._finish_reason
                delta = choice.get("delta") or {}
                for name, parts in self._texts.items():
                    if isinstance(delta.get(name), str):
                        parts.append(delta[name])
                for piece in delta.get("tool_calls") or ():
                    self._add_to_call(piece)

    def _add_to_call(self, piece: dict[str, Any]) -> None:
        index, function = piece.get("index"), piece.get("function") or {}
        call = self._calls_by_index.get(index)
        # Gemini sends no index, and each call whole. Others repeat the id and the name in every piece.
        if call is None or (index is None and function.get("name") and (piece.get("id") or "") != call["id"]):
            call = {"id": None, "type": "function", "function": {"name": None, "arguments": ""}}
            self._calls_by_index[index] = call
            self._calls.append(call)
        call["id"] = piece.get("id") or call["id"]
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += function.get("arguments") or ""


class PlainAnswer:
    """One JSON document, which the caller has chosen to read piece by piece."""

    failed = False

    def __init__(self) -> None:
        self._body = bytearray()

    def feed(self, data: bytes) -> None:
        self._body += data

    def response(self) -> object:
        try:
            return json.loads(self._body)
        except MALFORMED:
            return None


class Tap:
    """Sees the bytes of an unread httpx response go by. The caller keeps the client's own stream object."""

    def __init__(self, http: Any, is_stream: bool, ended: Callable[[object, bool], None]) -> None:
        self._http, self._ended = http, ended
        self._answer = StreamedAnswer() if is_stream else PlainAnswer()
        self._is_reading = self._has_ended = False
        taps = {
            "iter_bytes": self._iter,
            "aiter_bytes": self._aiter,
            "close": self._close,
            "aclose": self._aclose,
        }
        self._own = {name: getattr(http, name) for name in taps}
        vars(http).update(taps)

    def _iter(self, *args: Any, **kwargs: Any) -> Iterator[bytes]:
        pieces = self._own["iter_bytes"](*args, **kwargs)
        try:
            self._is_reading = True
            for data in pieces:
                self._saw(data)
                yield data
                self._is_reading = True
            self._is_reading = False
        finally:
            self._end()
            pieces.close()

    async def _aiter(self, *args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
        pieces = self._own["aiter_bytes"](*args, **kwargs)
        try:
            self._is_reading = True
            async for data in pieces:
                self._saw(data)
                yield data
                self._is_reading = True
            self._is_reading = False
        finally:
            self._end()
            await pieces.aclose()

    def _close(self) -> None:
        self._end_unless_reading()
        self._own["close"]()

    async def _aclose(self) -> None:
        self._end_unless_reading()
        await self._own["aclose"]()

    def _saw(self, data: bytes) -> None:
        self._is_reading = False
        self._answer.feed(data)

    def _end_unless_reading(self) -> None:
        # httpx closes a response from inside its last read, before it hands over the last bytes.
        if not self._is_reading:
            self._end()

    def _end(self) -> None:
        if not self._has_ended:
            self._has_ended = True
            for name in self._own:
                vars(self._http).pop(name, None)
            # Only an error ends it in the middle of a read.
            self._ended(self._answer.response(), self._is_reading or self._answer.failed)
