"""Which conversation and step the running thread or task is working on."""

from __future__ import annotations

from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from typing import Union
from uuid import UUID

ConversationId = Union[str, int, UUID]

current_conversation: ContextVar[object] = ContextVar("duet_conversation", default=None)
current_step: ContextVar[object] = ContextVar("duet_step", default=None)


def conversation(conversation_id: ConversationId) -> AbstractContextManager[None]:
    """Calls that a wrapped client starts inside the block belong to this conversation."""
    return _Scope(current_conversation, conversation_id)


def step(name: str) -> AbstractContextManager[None]:
    """Calls that a wrapped client starts inside the block belong to this step of the application."""
    return _Scope(current_step, name)


class _Scope:
    """Not a `contextmanager`, which would pass for a decorator and do nothing on an async function."""

    def __init__(self, variable: ContextVar[object], value: object) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> None:
        self._token = self._variable.set(self._value)

    def __exit__(self, *_: object) -> None:
        # Web frameworks finish a streaming generator in another context than the one that started it.
        with suppress(ValueError, RuntimeError):
            self._variable.reset(self._token)
