"""Reading OTLP's JSON, and the shapes that tracing back ends and SDKs export."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from typing import Any

from .. import ReadOptions, Rejected, Unreadable, dig, read_time
from .values import SPAN_ID_BYTES, TRACE_ID_BYTES, Attributes, Entry, Event, Span, bad_id, first, hex_id

WRAPPERS = ("trace", "result", "data")
SPAN_SOURCES = ("resourceSpans", "resource_spans", "batches")
SPAN_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
LOG_SOURCES = ("resourceLogs", "resource_logs")
LOG_SCOPES = ("scopeLogs", "scope_logs", "instrumentationLibraryLogs")
TRACE_ID, SPAN_ID = ("traceId", "trace_id"), ("spanId", "span_id")
PARENT_ID = ("parentSpanId", "parent_span_id", "parent_id")
START = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")
END = ("endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime")
TIME = ("timeUnixNano", "time_unix_nano", "timestamp")
OBSERVED = ("observedTimeUnixNano", "observed_time_unix_nano", "observed_timestamp")
ERROR_CODES = (2, "2", "STATUS_CODE_ERROR", "ERROR")
HEX = re.compile(r"(?:0x)?([0-9a-fA-F]+)")
INTEGER = re.compile(r"-?[0-9]{1,20}")
NANOSECONDS = range(10**17, 2**64)

Reader = Callable[[dict[str, Any], Attributes], Entry]


def recognises(document: dict[str, Any], options: ReadOptions) -> bool:
    document = _unwrapped(document)
    return _is_request(document) or _is_flat(document) or any(map(_is_flat, _items(document, "spans")))


def entries_in(document: dict[str, Any]) -> Iterator[Entry]:
    document = _unwrapped(document)
    if _is_request(document):
        return entries_in_request(document)
    listed = document["spans"] if isinstance(document.get("spans"), list) else [document]
    return (_entry(_record if _is_record(each) else _span, each, _resource(each)) for each in listed)


def entries_in_request(request: dict[str, Any]) -> Iterator[Entry]:
    """A collector batches many services, so a damaged group is rejected alone, unless there is nothing else."""
    damaged: list[Rejected] = []
    has_entries = False

    def inside(holder: Any, keys: tuple[str, ...], position: str) -> list[Any]:
        try:
            return _listed(holder, keys)
        except Unreadable as error:
            damaged.append(Rejected(str(error), position))
            return []

    for read, sources, scopes, entries in (
        (_span, SPAN_SOURCES, SPAN_SCOPES, ("spans",)),
        (_record, LOG_SOURCES, LOG_SCOPES, ("logRecords", "log_records", "logs")),
    ):
        for number, source in enumerate(_listed(request, sources), 1):
            resource, position = _resource(source), f"resource {number}"
            for scope in inside(source, scopes, position):
                for entry in inside(scope, entries, position):
                    has_entries = True
                    yield _entry(read, entry, resource)
    if damaged and not has_entries:
        raise Unreadable(damaged[0].cause)
    yield from damaged


def _unwrapped(document: dict[str, Any]) -> dict[str, Any]:
    """Query APIs put the request under a key of their own."""
    return next((document[key] for key in WRAPPERS if _is_request(document.get(key))), document)


def _is_request(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    # Other things are called batches too.
    if any(
        isinstance(each, dict) and first(each, SPAN_SCOPES) is not None for each in _items(value, "batches")
    ):
        return True
    return any(key in value for key in (*SPAN_SOURCES, *LOG_SOURCES) if key != "batches")


def _is_flat(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    ids = _ids_of(value)
    has_ids = any(key in ids for key in TRACE_ID) and any(key in ids for key in SPAN_ID)
    # A log of messages may carry the ids of its trace as well.
    return has_ids and "messages" not in value and ("attributes" in value or first(value, START) is not None)


def _is_record(value: Any) -> bool:
    return isinstance(value, dict) and "name" not in value and first(value, START) is None


def _ids_of(span: dict[str, Any]) -> dict[str, Any]:
    return context if isinstance(context := span.get("context"), dict) and "span_id" in context else span


def _items(holder: dict[str, Any], key: str) -> list[Any]:
    return listed if isinstance(listed := holder.get(key), list) else []


def _listed(holder: Any, keys: tuple[str, ...]) -> list[Any]:
    if not isinstance(holder, dict):
        raise Unreadable(f"what should hold `{keys[0]}` is not an object")
    listed = first(holder, keys)
    if not (listed is None or isinstance(listed, list)):
        raise Unreadable(f"`{keys[0]}` is not a list")
    return listed or []


def _resource(holder: Any) -> Attributes:
    try:
        return _attributes(dig(holder, "resource", "attributes"))
    except Unreadable:
        return {}


def _entry(read: Reader, entry: Any, resource: Attributes) -> Entry:
    try:
        if not isinstance(entry, dict):
            raise Unreadable("it is not a JSON object")
        return read(entry, resource)
    except Unreadable as error:
        return Rejected(str(error), "span" if read is _span else "log record")


def _span(span: dict[str, Any], resource: Attributes) -> Span:
    ids, status = _ids_of(span), span.get("status")
    return Span(
        _id(first(ids, TRACE_ID), TRACE_ID_BYTES),
        _id(first(ids, SPAN_ID), SPAN_ID_BYTES),
        _id(first(span, PARENT_ID), SPAN_ID_BYTES),
        str(span.get("name") or ""),
        _nanoseconds(first(span, START)),
        _nanoseconds(first(span, END)),
        (first(status, ("code", "status_code")) if isinstance(status, dict) else status) in ERROR_CODES,
        _attributes(span.get("attributes")),
        [
            Event(str(first(event, ("name", "event_name"))), _attributes(event.get("attributes")))
            for event in _listed(span, ("events", "span_events"))
            if isinstance(event, dict)
        ],
        resource,
    )


def _record(record: dict[str, Any], resource: Attributes) -> Event:
    body = record.get("body")
    is_typed = isinstance(body, dict) and len(body) == 1 and next(iter(body)).endswith(("Value", "_value"))
    return Event(
        str(first(record, ("eventName", "event_name")) or ""),
        _attributes(record.get("attributes")),
        _value(body) if is_typed else body,
        _nanoseconds(first(record, TIME)) or _nanoseconds(first(record, OBSERVED)),
        _id(first(record, TRACE_ID), TRACE_ID_BYTES),
        _id(first(record, SPAN_ID), SPAN_ID_BYTES),
        resource,
    )


def _id(written: Any, size: int) -> str | None:
    if written is None or written == "":
        return None
    if not isinstance(written, str):
        raise bad_id(size)
    # Padding keeps base64 from looking like hex, and some back ends drop an id's leading zeros.
    if digits := HEX.fullmatch(written):
        if len(digits[1]) > size * 2:
            raise bad_id(size)
        return digits[1].lower().zfill(size * 2) if digits[1].strip("0") else None
    try:
        return hex_id(b64decode(written, "-_", validate=True), size)
    except ValueError:
        raise bad_id(size) from None


def _nanoseconds(written: Any) -> int:
    number = _integer(written)
    if type(number) is int and (number == 0 or number in NANOSECONDS):
        return number
    moment = read_time(written)
    return (int(moment.timestamp()) * 10**6 + moment.microsecond) * 1000 if moment else 0


def _attributes(attributes: Any) -> Attributes:
    if attributes is None or isinstance(attributes, dict):
        return attributes or {}
    try:
        return {str(pair.get("key", "")): _value(pair.get("value")) for pair in attributes}
    except (AttributeError, TypeError):
        raise Unreadable("its attributes are not a list of keys and values") from None


def _value(typed: Any) -> Any:
    if not isinstance(typed, dict):
        return typed
    if (text := typed.get("stringValue")) is not None:
        return text
    for kind, value in typed.items():
        match kind if value is not None else None:
            case "string_value" | "boolValue" | "bool_value" | "bytesValue" | "bytes_value":
                return value
            case "intValue" | "int_value":
                return _integer(value)
            case "doubleValue" | "double_value":
                return _double(value)
            case "arrayValue" | "array_value":
                return [_value(each) for each in _listed(value, ("values",))]
            case "kvlistValue" | "kvlist_value":
                return _attributes(_listed(value, ("values",)))
    return None


def _integer(value: Any) -> Any:
    return int(value) if isinstance(value, str) and INTEGER.fullmatch(value) else value


def _double(value: Any) -> float | None:
    try:
        return float(value)
    except (ValueError, TypeError, OverflowError):
        return None
