"""Recording the calls of an OpenAI client, without importing openai.

It listens at `client.request`, which `create`, `parse`, `stream` and the raw responses all go through. There the
arguments are already plain data, and the client's own retries count as one call.
"""

from __future__ import annotations

import functools
import inspect
from datetime import datetime, timezone
from typing import Any, Protocol

from ._encoding import Exchange
from ._scopes import current_conversation, current_step
from ._sender import Sender
from ._streams import Tap

NOT_RECORDED = "A model call could not be recorded (%s)."


class Owner(Protocol):
    """A wrapped client holds the whole `Duet`, which would stop sending if nothing did."""

    _sender: Sender


def wrap(client: Any, owner: Owner) -> None:
    request, copy = _unwrapped(client.request), _unwrapped(client.copy)

    def recorded(cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        with Call(owner._sender, options) as call:
            return call.returned(request(cast_to, options, *args, **kwargs))

    async def recorded_async(cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        with Call(owner._sender, options) as call:
            return call.returned(await request(cast_to, options, *args, **kwargs))

    def wrapped_copy(*args: Any, **kwargs: Any) -> Any:
        made = copy(*args, **kwargs)
        wrap(made, owner)
        return made

    is_async = inspect.iscoroutinefunction(inspect.unwrap(request))
    client.request = _standing_for(request, recorded_async if is_async else recorded)
    client.copy = client.with_options = _standing_for(copy, wrapped_copy)


def _standing_for(method: Any, wrapper: Any) -> Any:
    functools.update_wrapper(wrapper, method)
    wrapper.duet_wrapper = wrapper
    return wrapper


def _unwrapped(method: Any) -> Any:
    """Wrapping twice must not record twice. Another library's wrapper may have copied our attributes."""
    is_ours = getattr(method, "duet_wrapper", None) is method
    return method.__wrapped__ if is_ours else method


class Call:
    def __init__(self, sender: Sender, options: Any) -> None:
        self._sender = sender
        self._exchange: Exchange | None = None
        try:
            if options.method.lower() == "post" and options.url == "/chat/completions":
                self._begin(options)
        except Exception as error:
            sender.drop(NOT_RECORDED, type(error).__name__)

    def _begin(self, options: Any) -> None:
        self._is_stream = options.json_data.get("stream") is True
        now = datetime.now(timezone.utc)
        self._exchange = Exchange(current_conversation.get(), options.json_data, current_step.get(), now)
        if callable(parse := options.post_parser):
            # `parse` raises for an answer that is cut short or misses the schema, which was still paid for.
            def record_then_parse(completion: object) -> Any:
                self._end(completion, False)
                return parse(completion)

            options.post_parser = record_then_parse

    def __enter__(self) -> Call:
        return self

    def __exit__(self, raised: object, *_: object) -> None:
        if raised:
            self._end(None, True)

    def returned(self, result: Any) -> Any:
        try:
            if self._exchange:
                self._follow(result)
        except Exception as error:
            self._sender.drop(NOT_RECORDED, type(error).__name__)
        return result

    def _follow(self, result: Any) -> None:
        http: Any = getattr(result, "http_response", None) or getattr(result, "response", None)
        if not hasattr(http, "iter_bytes"):
            self._end(result, False)
            return
        Tap(http, self._is_stream, self._end)
        if http.is_closed:
            # The body is already in memory, and the caller may never go through it.
            list(http.iter_bytes())

    def _end(self, response: object, failed: bool) -> None:
        exchange, self._exchange = self._exchange, None
        try:
            if exchange:
                self._sender.put(exchange.conversation_id, exchange.answered(response, failed))
        except Exception as error:
            self._sender.drop(NOT_RECORDED, type(error).__name__)
