"""Spans and events, the same whichever encoding they came in. Ids are lower-case hex and times are nanoseconds."""

from collections.abc import Iterable
from typing import Any

import msgspec

from .. import Rejected, Unreadable

TRACE_ID_BYTES, SPAN_ID_BYTES = 16, 8

Attributes = dict[str, Any]
"""The sender chose each value's type, so nothing may be assumed of it."""


class Event(msgspec.Struct):
    """A log record, or an event inside a span."""

    name: str
    attributes: Attributes
    body: Any = None
    time: int = 0
    trace: str | None = None
    span: str | None = None
    resource: Attributes = {}


class Span(msgspec.Struct):
    trace: str | None
    id: str | None
    parent: str | None
    name: str
    start: int
    end: int
    failed: bool
    attributes: Attributes
    events: list[Event]
    resource: Attributes


Entry = Span | Event | Rejected


def hex_id(raw: bytes, size: int) -> str | None:
    """An id of zeros stands for none."""
    if not any(raw):
        return None
    if len(raw) != size:
        raise bad_id(size)
    return raw.hex()


def bad_id(size: int) -> Unreadable:
    which = "its trace id" if size == TRACE_ID_BYTES else "its span id or its parent's"
    return Unreadable(f"{which} is not {size} bytes long ({size * 2} hex digits)")


def first(attributes: Attributes, keys: Iterable[str]) -> Any:
    for key in keys:
        if (value := attributes.get(key)) is not None:
            return value
    return None


def first_text(attributes: Attributes, keys: Iterable[str]) -> str | None:
    """Ids and names are sometimes numbers."""
    for key in keys:
        if type(value := attributes.get(key)) in (str, int) and (text := str(value).strip()):
            return text
    return None
