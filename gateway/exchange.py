"""Answering one admitted request: the call, the failover, the record, and only then the end of the answer."""

import asyncio
from contextlib import suppress
from time import monotonic

import structlog

from ..core.rollouts.records import MAX_TEXT_BYTES, NOT_TEXT, TOO_LARGE, RecordText, RequestRecord
from ..core.rollouts.tables import RequestOutcome
from .asgi import ClientLeft, Header, Receive, Refused, Send, respond, stopping
from .calls import Call
from .recorder import Recorder
from .requests import ChatRequest
from .upstreams import Upstream

# Without it, nginx would hold events back.
UNBUFFERED: Header = (b"x-accel-buffering", b"no")

log = structlog.get_logger()


class Exchange:
    def __init__(
        self, request: ChatRequest, headers: dict[bytes, bytes], record: RequestRecord, send: Send
    ) -> None:
        self.request, self.headers, self.record, self._send = request, headers, record, send
        self.answer = b""
        """The message that was served, as JSON."""
        self._call: Call
        self._calling: asyncio.Task[None] | None = None
        self._streaming = self._client_left = False

    async def serve(
        self, upstream: Upstream, fallback: Upstream | None, receive: Receive, recorder: Recorder
    ) -> None:
        record, started, refused = self.record, monotonic(), None
        self._calling = task = asyncio.current_task()
        watcher = asyncio.create_task(self._watch(receive))
        try:
            await self._ask(upstream)
            if fallback and self._call.error and not self._streaming:
                record.failover_cause = self._call.cause
                record.failed_call = (upstream.uid, usage) if (usage := self._call.answer.usage) else None
                await self._ask(fallback)
        except ClientLeft:
            self._client_left = True
        except asyncio.CancelledError:
            # The server cancels what is still open when its time to drain is up. That is recorded like any end.
            if task:
                task.uncancel()
            refused = stopping()
        except Exception:
            log.exception("request failed", request_id=record.uid)
            refused = Refused(500, "internal_error", f"The gateway went wrong on the request {record.uid}.")
        self._calling = None

        call = self._call
        record.outcome = RequestOutcome.CANCELLED if self._client_left else RequestOutcome.INTERRUPTED
        call.describe(record, started)
        if call.broke:
            refused = Refused(502, call.broke, call.error or "")
        if self._streaming or not self._client_left:
            record.status = refused.status if refused and not self._streaming else call.status
        self.answer = call.message()
        with suppress(asyncio.CancelledError):
            await recorder.record(record, text_to_record(record, self.request, call, self.answer))
        try:
            if not self._client_left:
                await self._finish(call, refused)
        finally:
            watcher.cancel()

    async def _ask(self, upstream: Upstream) -> None:
        request = self.request
        forward = self._forward if request.streamed else None
        hides_usage = upstream.asks_for_usage and request.options_with_usage is not None
        call = self._call = Call(upstream, hides_usage=hides_usage)
        await call.make(request.for_model(upstream.model, ask_for_usage=hides_usage), self.headers, forward)
        # The client did not send what was refused, and must not pay for our asking.
        if (
            hides_usage
            and call.status in (400, 422)
            and (b"stream_options" in call.last or b"include_usage" in call.last)
        ):
            self._call = Call(upstream)
            await self._call.make(request.for_model(upstream.model), self.headers, forward)

    async def _watch(self, receive: Receive) -> None:
        await receive()
        if self._calling:
            self._client_left = True
            self._calling.cancel()

    async def _forward(self, call: Call, events: bytes, more: bool = True) -> None:
        if not self._streaming:
            self._streaming = True
            headers = [*call.headers, self._uid_header(), UNBUFFERED]
            await self._send({"type": "http.response.start", "status": call.status, "headers": headers})
        await self._send({"type": "http.response.body", "body": events, "more_body": more})

    async def _finish(self, call: Call, refused: Refused | None) -> None:
        if refused is None and call.is_stream:
            await self._forward(call, call.last, more=False)
        elif refused is None:
            await respond(self._send, call.status, [*call.headers, self._uid_header()], call.last)
        elif self._streaming:
            await self._forward(call, b"%sdata: %s\n\n" % (call.last, refused.body), more=False)
        else:
            headers = [*refused.headers, call.upstream.arm_header, self._uid_header()]
            await respond(self._send, refused.status, headers, refused.body)

    def _uid_header(self) -> Header:
        return (b"duet-request-id", self.record.uid.encode())


def text_to_record(
    record: RequestRecord, request: ChatRequest, call: Call, answer: bytes, served_answer: bytes = b""
) -> RecordText | None:
    """None if there is nothing to keep, or the record says why it is not kept."""
    if not (record.was_served or record.error or record.failed_call):
        return None
    if not request.only_text:
        record.not_logged = NOT_TEXT
    elif len(request.body) + call.answer.size > MAX_TEXT_BYTES:
        record.not_logged = TOO_LARGE
    return None if record.not_logged else RecordText(request.body, answer, served_answer)
