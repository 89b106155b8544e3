"""A request's body, which has to arrive in time and is counted before it is kept."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..core.kit.refusals import Refusal, RefusalCode

BODY_SECONDS = 120


class Late(Refusal):
    def __init__(self) -> None:
        message = f"The body had not arrived after {BODY_SECONDS} s."
        super().__init__(RefusalCode.LIMIT_EXCEEDED, message, "Send it again, or send less at a time.")


class Body:
    def __init__(self, receive: Any, headers: Mapping[str, str], hold: Callable[[int], None]) -> None:
        self._receive, self._hold = receive, hold
        self._announced, self._held, self._arrived = int(headers.get("content-length", 0)), 0, 0
        self._deadline = asyncio.get_running_loop().time() + BODY_SECONDS
        self.is_arriving = bool(self._announced or "transfer-encoding" in headers)

    async def receive(self) -> Any:
        # All at once if its size is known, or several large ones could each be refused halfway.
        self._hold_up_to(self._announced)
        message = await self._next()
        self._arrived += len(message.get("body", b""))
        self._hold_up_to(self._arrived)
        return message

    async def discard(self) -> None:
        """Closing on a client that is still sending resets the connection, and it never sees why it was refused."""
        with suppress(Late):
            while self.is_arriving:
                await self._next()

    async def _next(self) -> Any:
        try:
            async with asyncio.timeout_at(self._deadline if self.is_arriving else None):
                message = await self._receive()
        except TimeoutError:
            raise Late from None
        self.is_arriving = bool(message.get("more_body"))
        return message

    def _hold_up_to(self, size: int) -> None:
        if size > self._held:
            self._hold(size - self._held)
            self._held = size
