"""The caller's values as JSON. It is written at once, so what the caller changes afterwards cannot matter."""

from __future__ import annotations

import dataclasses
import json
from collections import deque
from collections.abc import Hashable, Mapping
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID, uuid4

MEDIA = ("image_url", "input_audio", "file")


def encode(value: object) -> str:
    try:
        return _STRICT.encode(value)
    except ValueError:
        # A bare NaN is not JSON, and would spoil the whole batch.
        return _STRICT.encode(json.loads(_LENIENT.encode(value), parse_constant=str))


def encode_update(fields: dict[str, Any]) -> tuple[str, Hashable]:
    """The update and its shape. A later update of the same shape overwrites all that this one says.

    Updates of different shapes are never merged. Duet rejects an item whole, so one bad outcome would take
    the messages and their usage with it.
    """
    given = {name: value for name, value in fields.items() if value is not None}
    if "messages" in given:
        given["messages"] = _without_media(given["messages"])
    outcomes = frozenset(given.get("outcomes", ()))
    settings = encode([given.get(name) for name in ("id", "config", "metadata")])
    return encode(given), (hash(settings), str(given.get("id")), frozenset(given), outcomes)


class Exchange:
    """One model call. The request is written when the call starts, since a stream may end much later."""

    def __init__(self, conversation_id: object, request: Mapping[str, Any], step: object, at: object) -> None:
        # A call outside any conversation still costs money, so it is a conversation by itself.
        exchange_id = uuid4().hex
        self.conversation_id = f"call-{exchange_id}" if conversation_id is None else conversation_id
        request = {**request, "messages": _without_media(request.get("messages"))}
        known = {"id": exchange_id, "at": at, "step": step, "request": request}
        self._opening = encode({"id": self.conversation_id, "exchange": known}).removesuffix("}}")

    def answered(self, response: object, failed: bool) -> str:
        return (
            f'{self._opening},"response":{encode(_essentials(response))},"failed":{encode(bool(failed))}}}}}'
        )


def _essentials(response: Any) -> dict[str, Any] | None:
    """Log probabilities alone can be a hundred times the size of the answer."""
    if response is None:
        return None
    response = dict(response)
    choices = [{**dict(choice), "logprobs": None} for choice in response.get("choices") or ()]
    return {"model": response.get("model"), "choices": choices, "usage": response.get("usage")}


def _without_media(messages: Any) -> Any:
    """Duet keeps only that there was an image, and a few inline ones would fill the queue."""
    if not isinstance(messages, (list, tuple, deque)):
        return messages
    return [
        {**message, "content": [_bare(part) for part in message["content"]]}
        if isinstance(message, dict) and isinstance(message.get("content"), list)
        else message
        for message in messages
    ]


def _bare(part: object) -> object:
    return {"type": part["type"]} if isinstance(part, dict) and part.get("type") in MEDIA else part


def _plain(value: Any) -> object:
    if hasattr(type(value), "model_fields") or hasattr(type(value), "__fields__"):
        # Iterating works in both versions of pydantic, and never warns about a provider's odd values.
        return {name: field for name, field in value if field is not None}
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.astimezone()).isoformat()
    if isinstance(value, (date, Decimal, UUID)):
        return str(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (set, frozenset, deque)):
        return list(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "tolist"):  # NumPy's numbers and flags
        return value.tolist()
    # The text of an unknown object may hold a secret, and reading an iterator would empty it for the caller.
    return f"[{type(value).__name__}]"


_STRICT = json.JSONEncoder(default=_plain, skipkeys=True, separators=(",", ":"), allow_nan=False)
_LENIENT = json.JSONEncoder(default=_plain, skipkeys=True)
