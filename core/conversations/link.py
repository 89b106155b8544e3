"""The way out for a connector: guarded, within deadlines, and patient with rate limits."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from time import monotonic
from typing import Any

import aiohttp
import httpx
from yarl import URL

from ..chat.client import CONNECT_SECONDS
from ..chat.failures import CallFailed, from_status, from_transport
from ..kit.reading import MAX_VALUES, TooLarge, Unreadable, decode_json
from ..kit.refusals import Refusal
from ..kit.runtime import Runtime
from .protocols import SyncFailed

MAX_ANSWER_BYTES = 64 * 1024 * 1024
ANSWER_SECONDS = 120
FIRST_BACKOFF_SECONDS = 0.5
MAX_WAIT_SECONDS = 300


@dataclass
class HttpLink:
    runtime: Runtime
    url: str
    key: str = field(repr=False)
    settings: Mapping[str, str]
    since: datetime
    attempts: int = 6
    _last_started: float = float("-inf")

    def now(self) -> datetime:
        return self.runtime.clock()

    async def request(
        self,
        method: str,
        path: str,
        *,
        headers: Mapping[str, str],
        params: Mapping[str, Any] | None = None,
        json: Any = None,
        spacing: float = 0,
    ) -> Any:
        attempt = 0
        while True:
            attempt += 1
            await asyncio.sleep(max(0, self._last_started + spacing - monotonic()))
            self._last_started = monotonic()
            try:
                return await self._attempt(method, path, headers, params, json)
            except CallFailed as failure:
                pause = max(failure.retry_after or 0, FIRST_BACKOFF_SECONDS * 2 ** (attempt - 1))
                if not failure.transient or attempt >= self.attempts or pause > MAX_WAIT_SECONDS:
                    raise SyncFailed(f"{URL(self.url).host} {failure.reason}", failure.status) from None
                await asyncio.sleep(pause)

    async def _attempt(
        self, method: str, path: str, headers: Mapping[str, str], params: Mapping[str, Any] | None, json: Any
    ) -> Any:
        received = bytearray()
        try:
            client = self.runtime.outbound.client(self.url, trusted=False)
            # Uncompressed, so that the cap on bytes received is also a cap on memory.
            options: dict[str, Any] = {
                "headers": {**headers, "accept-encoding": "identity"},
                "params": params,
                "json": json,
            }
            options["timeout"] = httpx.Timeout(ANSWER_SECONDS, connect=CONNECT_SECONDS)
            async with (
                asyncio.timeout(ANSWER_SECONDS),
                client.stream(method, self.url.rstrip("/") + path, **options) as response,
            ):
                async for chunk in response.aiter_raw():
                    received += chunk
                    if len(received) > MAX_ANSWER_BYTES:
                        raise CallFailed(
                            f"sent more than {MAX_ANSWER_BYTES >> 20} MiB", transient=False, status=413
                        )
        except Refusal as refusal:
            raise CallFailed(f"may not be called. {refusal}", transient=False) from None
        except (TimeoutError, httpx.TimeoutException):
            raise CallFailed("did not answer in time") from None
        except (httpx.HTTPError, aiohttp.ClientError) as error:
            raise from_transport(error) from None
        if not response.is_success:
            body, retry_after = received.decode(errors="replace"), response.headers.get("retry-after")
            raise from_status(response.status_code, body, retry_after, self.now(), secrets=[self.key])
        try:
            return await asyncio.to_thread(decode_json, bytes(received), max_values=2 * MAX_VALUES)
        except Unreadable as error:
            status = 413 if isinstance(error, TooLarge) else None
            raise CallFailed(
                f"sent an unreadable answer: {error}", transient=not status, status=status
            ) from None
