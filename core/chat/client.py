"""Calling models: under the provider's limit, within deadlines, and with bounded retries."""

import asyncio
import hashlib
import json
import random
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from time import monotonic
from typing import Any, Generic, TypeVar

import aiohttp
import httpx

from ..kit.reading import Unreadable, decode_json
from ..kit.refusals import Refusal
from ..kit.runtime import Runtime
from ..kit.text import clip
from .answers import Answer, Message, read_answer
from .endpoints import Endpoint
from .failures import CallFailed, GivenUp, explain, from_status, from_transport

CONNECT_SECONDS = 10
MAX_ANSWER_BYTES = 4 * 1024 * 1024

ATTEMPTS = 4
ATTEMPTS_AFTER_TIMEOUT = 2
FIRST_BACKOFF_SECONDS = 0.5
MAX_RETRY_AFTER_SECONDS = 60
SILENT_FAILURES_TO_GIVE_UP = 5

T = TypeVar("T")


@dataclass(frozen=True)
class Timed(Generic[T]):
    value: T
    seconds: float
    """Of the attempt that succeeded. Queueing and retries are ours, not the model's."""


@dataclass
class _Health:
    answers: int = 0
    silent_failures: int = 0
    """Calls in a row that ran out of retries while nothing else was answered either."""
    last_reason: str = ""


class ChatClient:
    """One job's calls. It gives up on an endpoint that answers nothing, so an outage ends the job quickly."""

    def __init__(self, runtime: Runtime, *, retry: bool = True, background: bool = False) -> None:
        self._runtime = runtime
        self._hold = runtime.slots.hold_when_spare if background else runtime.slots.hold
        self._retry = retry
        self._health: defaultdict[Endpoint, _Health] = defaultdict(_Health)

    async def complete(
        self,
        endpoint: Endpoint,
        messages: Sequence[Message],
        *,
        tools: Sequence[Mapping[str, Any]] = (),
        parameters: Mapping[str, Any] | None = None,
    ) -> Timed[Answer]:
        body = {**(parameters or {}), "messages": messages}
        if endpoint.model:
            body["model"] = endpoint.model
        if tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in tools]
        return await self.post(endpoint, body, read_answer, parameters=parameters or ())

    async def post(
        self, endpoint: Endpoint, body: object, read: Callable[[Any], T], *, parameters: Collection[str] = ()
    ) -> Timed[T]:
        """Send JSON and `read` the JSON that comes back. A failure's reason names the endpoint."""
        health = self._health[endpoint]
        answers_before = health.answers
        # The URL stands for the provider. It is hashed because its query may hold a secret.
        provider = hashlib.sha256(f"{endpoint.trusted} {endpoint.url}".encode()).hexdigest()[:16]
        content = json.dumps(body, separators=(",", ":")).encode()
        for attempt in count(1):
            try:
                async with self._hold(provider, endpoint.concurrency):
                    if self.has_given_up(endpoint):
                        break
                    started = monotonic()
                    value = await self._attempt(endpoint, content, read, parameters)
                    health.answers += 1
                    health.silent_failures = 0
                    return Timed(value, monotonic() - started)
            except CallFailed as failure:
                if (pause := self._pause_before_retry(failure, attempt)) is not None:
                    await asyncio.sleep(pause)
                    continue
                failure.reason = f"{endpoint.name} {failure.reason}"
                if failure.transient and health.answers == answers_before:
                    health.silent_failures += 1
                    health.last_reason = failure.reason
                raise
        raise GivenUp(health.last_reason)

    def has_given_up(self, endpoint: Endpoint) -> bool:
        return self._health[endpoint].silent_failures >= SILENT_FAILURES_TO_GIVE_UP

    def _pause_before_retry(self, failure: CallFailed, attempt: int) -> float | None:
        allowed = ATTEMPTS_AFTER_TIMEOUT if failure.timed_out else ATTEMPTS
        asked = failure.retry_after or 0
        if not (self._retry and failure.transient) or attempt >= allowed or asked > MAX_RETRY_AFTER_SECONDS:
            return None
        # Jitter keeps a burst of refused calls from coming back as the same burst.
        return asked + FIRST_BACKOFF_SECONDS * 2.0 ** (attempt - 1) * random.uniform(0.5, 1)

    async def _attempt(
        self, endpoint: Endpoint, content: bytes, read: Callable[[Any], T], parameters: Collection[str]
    ) -> T:
        try:
            async with asyncio.timeout(endpoint.timeout_seconds):
                response, received = await self._exchange(endpoint, content)
        except Refusal as refusal:
            raise CallFailed(f"may not be called. {refusal}", transient=False) from None
        except httpx.ConnectTimeout:
            raise CallFailed(f"accepted no connection in {CONNECT_SECONDS} s", timed_out=True) from None
        except (TimeoutError, httpx.TimeoutException):
            raise CallFailed(
                f"did not answer within {endpoint.timeout_seconds:g} s", timed_out=True
            ) from None
        except (httpx.HTTPError, aiohttp.ClientError) as error:
            raise from_transport(error) from None

        if not response.is_success:
            raise from_status(
                response.status_code,
                received.decode(errors="replace"),
                response.headers.get("retry-after"),
                self._runtime.clock(),
                secrets=endpoint.secrets,
                parameters=parameters,
            )
        try:
            return read(decode_json(received))
        except Unreadable as error:
            sample = clip(explain(received.decode(errors="replace"), endpoint.secrets)[0], 120)
            raise CallFailed(f"sent an unreadable answer ({error}): {sample or 'nothing'}") from None

    async def _exchange(self, endpoint: Endpoint, content: bytes) -> tuple[httpx.Response, bytes]:
        client = self._runtime.outbound.client(endpoint.url, trusted=endpoint.trusted)
        timeout = httpx.Timeout(endpoint.timeout_seconds, connect=CONNECT_SECONDS)
        received = bytearray()
        async with client.stream(
            "POST", endpoint.url, content=content, headers=endpoint.headers, timeout=timeout
        ) as response:
            async for chunk in response.aiter_raw():
                received += chunk
                if len(received) > MAX_ANSWER_BYTES:
                    raise CallFailed(f"sent more than {MAX_ANSWER_BYTES >> 20} MiB", transient=False)
        return response, bytes(received)
