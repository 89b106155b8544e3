"""One call to one upstream: sending it, reading the answer as it comes, and saying what became of it."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any

import aiohttp
import msgspec
from aiohttp.http import HttpProcessingError

from ..core.chat.client import CONNECT_SECONDS
from ..core.chat.failures import explain, from_transport
from ..core.chat.streams import Gathered
from ..core.kit.reading import TooLarge, Unreadable, decode_json, without_lone_surrogates
from ..core.kit.refusals import Refusal
from ..core.rollouts.records import MAX_TEXT_BYTES, RequestRecord
from ..core.rollouts.tables import Arm, RequestOutcome
from .asgi import ClientLeft, Header
from .events import Framer, read_event
from .upstreams import CONNECTING, Upstream

MAX_ANSWER_BYTES = 64 * 1024 * 1024
MAX_HEADER_BYTES = 64 * 1024
DECODED = {"", "identity", "gzip", "deflate"}
MAX_CAUSE_LENGTH = 1_000
# How long [DONE] waits for the end of its response, without which the connection cannot be used again.
AFTER_DONE_SECONDS = 0.25
IDLE_SLACK_SECONDS = 0.5
DONE = b"[DONE]"
METERED = (RequestOutcome.ANSWERED, RequestOutcome.CANCELLED)

Forward = Callable[["Call", bytes], Awaitable[None]]


class _Broke(Exception):
    def __init__(self, cause: str, code: str = "upstream_failed") -> None:
        self.cause, self.code = cause, code


class Call:
    """After `make`, `last` is what the client has yet to be sent: a whole answer, or the end of a stream."""

    def __init__(self, upstream: Upstream, *, hides_usage: bool = False) -> None:
        self.upstream, self.hides_usage = upstream, hides_usage
        self.answer = Gathered()
        self.status = 0
        self.headers: list[Header] = []
        self.is_stream = False
        self.last = b""
        self.error: str | None = None
        self.broke: str | None = None
        """A code, if the upstream gave no answer of its own that could be passed on."""
        self.first_token_at: float | None = None
        self.ended_at: float | None = None
        self._done = self._has_data = self._forwarding = self._hides_lf = False
        self._heard_at = monotonic()

    async def make(self, body: bytes, headers: dict[bytes, bytes], forward: Forward | None = None) -> None:
        """With `forward` a stream is expected, and it is given each run of whole events."""
        try:
            try:
                async with asyncio.timeout(self.upstream.timeout_seconds) as deadline:
                    await self._exchange(body, headers, forward, deadline)
            except aiohttp.ConnectionTimeoutError:
                raise _Broke(
                    f"accepted no connection in {CONNECT_SECONDS} s", "upstream_unreachable"
                ) from None
            except TimeoutError:
                if self._forwarding:
                    raise ClientLeft from None
                if self._has_data:
                    raise _Broke(
                        f"sent nothing for {self.upstream.idle_seconds} s", "upstream_timeout"
                    ) from None
                raise _Broke(
                    f"did not answer within {self.upstream.timeout_seconds} s", "upstream_timeout"
                ) from None
            except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
                unreachable = isinstance(error, aiohttp.ClientConnectorError)
                code = "upstream_unreachable" if unreachable else "upstream_failed"
                raise _Broke(from_transport(error).reason, code) from None
        except _Broke as broke:
            # After its own error event, the client has been told all there is to tell.
            if not (self._done or self.answer.error):
                self.broke, self.error = broke.code, f"{self.upstream.name} {broke.cause}."
        finally:
            self.ended_at = self.ended_at or monotonic()

    @property
    def cause(self) -> str:
        """`error` for the record. It is far longer than what is stored, which is cut only once it is redacted."""
        return " ".join((self.error or "").split(maxsplit=MAX_CAUSE_LENGTH))[:MAX_CAUSE_LENGTH]

    def describe(self, record: RequestRecord, started: float) -> None:
        answer = self.answer
        record.arm, record.upstream_uid, record.answered_as = (
            self.upstream.arm,
            self.upstream.uid,
            answer.model,
        )
        # A running total from a stream that was cut short is not what the call used.
        if answer.finished or answer.error or self._done or not self.is_stream:
            record.usage = answer.usage
        record.latency_ms = round(((self.ended_at or monotonic()) - started) * 1000, 3)
        if self.first_token_at:
            record.first_token_ms = round((self.first_token_at - started) * 1000, 3)
        if self.error:
            record.outcome, record.error = RequestOutcome.FAILED, self.cause
        elif self._done:
            record.outcome = RequestOutcome.ANSWERED
        elif record.outcome is RequestOutcome.CANCELLED and not (self._forwarding or answer.finished):
            record.silent_ms = round(((self.ended_at or monotonic()) - self._heard_at) * 1000)
        # Usage is only known once the answer is whole, so a client that left after that has had it.
        if self.upstream.meter and record.usage and record.outcome in METERED:
            self.upstream.meter(record, record.usage)

    def message(self) -> bytes:
        """The answer as JSON, or nothing if it said nothing."""
        message = self.answer.message()
        return msgspec.json.encode(message) if message["content"] or message["tool_calls"] else b""

    async def _exchange(
        self, body: bytes, headers: dict[bytes, bytes], forward: Forward | None, deadline: asyncio.Timeout
    ) -> None:
        upstream = self.upstream
        if isinstance(upstream.session, Refusal):
            raise _Broke(f"may not be called. {upstream.session}".rstrip("."), "upstream_unreachable")
        response = await upstream.session.post(
            upstream.url,
            data=body,
            headers=upstream.request_headers(headers),
            allow_redirects=False,
            timeout=CONNECTING,
            max_field_size=MAX_HEADER_BYTES,
        )
        try:
            self.status, self.headers = response.status, upstream.answer_headers(response.raw_headers)
            if not (self.status in (200, 201) or 400 <= self.status <= 599):
                raise _Broke(
                    f"answered HTTP {self.status}{'. Redirects are not followed' * (self.status >= 300)}"
                )
            if response.headers.get("content-encoding", "").lower() not in DECODED:
                raise _Broke("compressed its answer with something other than gzip or deflate")
            if forward and self.status < 300 and "json" not in response.headers.get("content-type", ""):
                self.is_stream = True
                await self._read_stream(response.content, forward, deadline)
            else:
                self._read_whole(await _whole(response.content), wanted_stream=forward is not None)
        finally:
            # Unless the answer was read to its end this closes the connection, which is what stops a model.
            response.release()

    def _read_whole(self, body: bytes, wanted_stream: bool) -> None:
        name, answer = self.upstream.name, self.answer
        body = self.upstream.without_secrets(body)
        if self.status >= 400:
            body = self.upstream.without_secrets(body, is_error=True)
            said = explain(body[:100_000].decode(errors="replace"), ())[0].strip()
            self.error = f"{name} answered HTTP {self.status}{f': {said}' if said else '.'}"
        elif (parsed := _parsed(body)) is None:
            self.error = f"{name} sent something other than a JSON object."
        else:
            answer.add(parsed)
            if answer.error:
                body = self._note_error(body)
            elif not (answer.has_token or answer.finished):
                self.error = f"{name} sent an answer with no message in it."
            elif wanted_stream and self.upstream.arm is Arm.CANDIDATE:
                self.error = f"{name} did not stream its answer."
        self.last, self._done = body, True

    async def _read_stream(
        self, content: aiohttp.StreamReader, forward: Forward, deadline: asyncio.Timeout
    ) -> None:
        framer, idle_seconds, loop = Framer(), self.upstream.idle_seconds, asyncio.get_running_loop()
        # Until a candidate has sent an event that is no error, the current model can still answer instead.
        held = self.upstream.arm is Arm.CANDIDATE
        moved_at = -IDLE_SLACK_SECONDS
        while received := await _read(content):
            self.last += b"".join(map(self._take, framer.feed(received)))
            if len(framer.rest) + len(self.last) > MAX_ANSWER_BYTES:
                raise _Broke(f"sent an event larger than {MAX_ANSWER_BYTES >> 20} MiB")
            if self._done:
                break
            if held and self.error and not self.answer.has_token:
                return
            held = held and not self._has_data
            if not held:
                # Moving a deadline costs as much as reading an event, so it is moved twice a second at most.
                if self._has_data and (now := loop.time()) >= moved_at + IDLE_SLACK_SECONDS:
                    deadline.reschedule((moved_at := now) + idle_seconds + IDLE_SLACK_SECONDS)
                if self.last:
                    events, self.last, self._forwarding = self.last, b"", True
                    await forward(self, events)
                    self._forwarding = False
                    if b"data:" in events:
                        self._heard_at = monotonic()
        if self._done:
            self.last += self.upstream.without_secrets(bytes(framer.rest))
            deadline.reschedule(loop.time() + AFTER_DONE_SECONDS)
            while len(self.last) < MAX_ANSWER_BYTES and (received := await _read(content)):
                self.last += self.upstream.without_secrets(received)
            return
        # Some servers leave out the last blank line, or [DONE] too. Half an event is never passed on.
        _, data = read_event(rest := bytes(framer.rest))
        if data == DONE or not data or ((self.answer.finished or self.error) and _parsed(data) is not None):
            self.last += self._take(rest) if data or not rest.strip() else b""
        elif not self.error:
            raise _Broke("ended its stream in the middle of an event")
        if not (self._done or self.answer.finished or self.error):
            raise _Broke("ended its stream before the answer was finished")
        self._done = True

    def _take(self, event: bytes) -> bytes:
        """Note what an event says, and give what the client is to get for it."""
        if self._hides_lf:
            self._hides_lf = False
            if event == b"\n":
                return b""
        event = self.upstream.without_secrets(event)
        name, data = read_event(event)
        if not data or self._done:
            return event
        answer, self._has_data = self.answer, True
        if data == DONE:
            self._done, self.ended_at = True, monotonic()
            if not (answer.has_token or answer.finished or self.error):
                self.error = f"{self.upstream.name} sent a stream with no answer in it."
            return event
        chunk = _parsed(data)
        if chunk is not None:
            answer.add(chunk)
        if name == b"error" and not answer.error:
            answer.error = explain(data.decode(errors="replace"), ())[0] or "no cause was given"
        if answer.has_token and not self.first_token_at:
            self.first_token_at = monotonic()
        if answer.size > MAX_TEXT_BYTES:
            answer.forget_text()
        if answer.error:
            return self._note_error(event)
        if chunk is None and not answer.has_token and self.upstream.arm is Arm.CANDIDATE:
            self.error = f"{self.upstream.name} sent an event that is not a JSON object."
        is_only_usage = chunk and chunk.get("usage") and not chunk.get("choices")
        if self.hides_usage and is_only_usage:
            # Its last line may end in a CRLF, of which the LF is still to come.
            self._hides_lf = event.endswith(b"\r\r")
            return b""
        return event

    def _note_error(self, sent: bytes) -> bytes:
        said = self.upstream.without_secrets((self.answer.error or "").encode(), is_error=True).decode()
        self.error = self.error or f"{self.upstream.name} sent an error: {said}"
        return self.upstream.without_secrets(sent, is_error=True)


def _parsed(data: bytes) -> dict[str, Any] | None:
    data = data if data.isascii() else data.decode(errors="replace").encode()
    try:
        try:
            parsed = decode_json(data)
        except TooLarge:
            return None
        except Unreadable:
            # A log probability of -Infinity is no reason to call an answer broken. Clients read it.
            parsed = json.loads(without_lone_surrogates(data).decode("utf-8-sig"), parse_int=_number)
    except ValueError:
        return None
    return parsed if type(parsed) is dict else None


def _number(digits: str) -> int | float:
    return int(digits) if len(digits) < 20 else float(digits)


async def _read(content: aiohttp.StreamReader) -> bytes:
    # Once a connection has broken, aiohttp's public reads withhold what arrived before the break.
    if content.exception() and (arrived := content._read_nowait(-1)):
        return arrived
    return await content.readany()


async def _whole(content: aiohttp.StreamReader) -> bytes:
    pieces, size = [], 0
    while not content.at_eof():
        pieces.append(await content.readany())
        if (size := size + len(pieces[-1])) > MAX_ANSWER_BYTES:
            raise _Broke(f"sent more than {MAX_ANSWER_BYTES >> 20} MiB")
    return b"".join(pieces)
