"""What a program calls."""

from __future__ import annotations

import asyncio
import os
import weakref
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from decimal import Decimal
from typing import Any, TypeVar

from . import _openai
from ._encoding import Exchange, encode_update
from ._problems import Problems
from ._route import Misconfigured, Route
from ._scopes import ConversationId, current_step
from ._sender import Limits, Sender, Stats

Client = TypeVar("Client")

UNWRITABLE = "Dropped an update that could not be written as JSON (%s)."


class Duet:
    """Sends one agent's conversations in the background. Make one for the life of the process.

    Threads and tasks may share it. Only `flush` and `close` wait, and problems go to the `duet_sdk` logger
    instead of being raised.

    Args:
        agent: The agent's name or uid.
        url: Duet's address, or else `DUET_URL`.
        api_key: A workspace's key, or else `DUET_API_KEY`.
        batch_delay: Seconds that an update waits for others to share its request.
        max_queue_bytes: Memory for unsent updates. Beyond it, new ones are dropped.
        request_timeout: Seconds that Duet may stay silent during a request.
        retry_for: Seconds for which a batch is tried again before it is dropped.
        flush_timeout: Seconds that `flush`, `close` and the program's exit wait, unless told otherwise.
    """

    def __init__(
        self,
        agent: str,
        *,
        url: str | None = None,
        api_key: str | None = None,
        batch_delay: float = 1,
        max_queue_bytes: int = 64 * 1024 * 1024,
        request_timeout: float = 30,
        retry_for: float = 300,
        flush_timeout: float = 5,
    ) -> None:
        self._problems = Problems()
        route, limits = None, Limits(0, 0, 0, 0)
        try:
            limits = Limits(*map(_amount, (batch_delay, max_queue_bytes, retry_for, flush_timeout)))
            url = os.environ.get("DUET_URL") if url is None else str(url)
            api_key = os.environ.get("DUET_API_KEY") if api_key is None else api_key
            route = Route(agent, url, api_key, _amount(request_timeout))
        except Exception as error:
            cause = (
                error
                if isinstance(error, Misconfigured)
                else f"a setting is unusable ({type(error).__name__})"
            )
            self._problems.report("The Duet client will send nothing: %s.", cause)
        self._sender = Sender(route, limits, self._problems)
        # A client that is let go without being closed must not leave its thread behind.
        weakref.finalize(self, self._sender.retire).atexit = False

    def send(
        self,
        conversation_id: ConversationId,
        *,
        messages: Sequence[Any] | None = None,
        config: Mapping[str, Any] | None = None,
        started_at: datetime | str | None = None,
        outcomes: Mapping[str, bool | float | Decimal | str | None] | None = None,
        metadata: Mapping[str, Any] | None = None,
        cost: float | Decimal | str | None = None,
        ended: bool | None = None,
        ending: str | None = None,
    ) -> None:
        """Create a conversation, or replace the fields given. `messages` is the whole list each time."""
        fields = {
            "id": conversation_id,
            "messages": messages,
            "config": config,
            "started_at": started_at,
            "outcomes": outcomes,
            "metadata": metadata,
            "cost": cost,
            "ended": ended,
            "ending": ending,
        }
        try:
            self._sender.put(conversation_id, *encode_update(fields))
        except Exception as error:
            self._sender.drop(UNWRITABLE, type(error).__name__)

    def send_exchange(
        self,
        conversation_id: ConversationId,
        *,
        request: Mapping[str, Any],
        response: object = None,
        step: str | None = None,
        at: datetime | str | None = None,
        failed: bool = False,
    ) -> None:
        """Add one model call, as its Chat Completions request and response. Nothing sent later replaces it."""
        try:
            exchange = Exchange(
                conversation_id, request, step or current_step.get(), at or datetime.now(timezone.utc)
            )
            self._sender.put(exchange.conversation_id, exchange.answered(response, failed))
        except Exception as error:
            self._sender.drop(UNWRITABLE, type(error).__name__)

    def send_outcome(
        self, conversation_id: ConversationId, name: str, value: bool | float | Decimal | str | None = True
    ) -> None:
        """Say whether an outcome happened, or its amount in dollars. None takes it back."""
        self.send(conversation_id, outcomes={name: value})

    def end(self, conversation_id: ConversationId, ending: str | None = None) -> None:
        """Say that a conversation is over, and perhaps how."""
        self.send(conversation_id, ended=True, ending=ending)

    def wrap_openai(self, client: Client) -> Client:
        """Record the Chat Completions calls of this `OpenAI` or `AsyncOpenAI` client and its copies, and return it."""
        with self._problems.contained(
            "This is not an OpenAI client, so its calls will not be recorded (%s)."
        ):
            _openai.wrap(client, self)
        return client

    @property
    def stats(self) -> Stats:
        return self._sender.stats

    def flush(self, timeout: float | None = None) -> bool:
        """Wait for what has been sent so far.

        False if time ran out, or if an update was rejected or dropped since the last flush.
        """
        return self._sender.flush(self._sender.limits.flush_timeout if timeout is None else timeout)

    def close(self, timeout: float | None = None) -> bool:
        """Flush, and then drop whatever is left or comes later."""
        return self._sender.close(self._sender.limits.flush_timeout if timeout is None else timeout)

    async def aflush(self, timeout: float | None = None) -> bool:
        """`flush`, without holding up the event loop."""
        return await asyncio.to_thread(self.flush, timeout)

    async def aclose(self, timeout: float | None = None) -> bool:
        """`close`, without holding up the event loop."""
        return await asyncio.to_thread(self.close, timeout)

    def __enter__(self) -> Duet:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Duet:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _amount(setting: float) -> float:
    if not float(setting) >= 0:
        raise Misconfigured("its times and sizes cannot be negative")
    # Locks and sockets refuse to wait for infinity.
    return min(float(setting), 2**31)
