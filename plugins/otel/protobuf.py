"""Reading OTLP's binary encoding."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from .. import Rejected, TooLarge, Unreadable
from .values import SPAN_ID_BYTES, TRACE_ID_BYTES, Attributes, Entry, Event, Span, hex_id

MAX_FIELDS = 1_000_000
SMALLEST_FIELD_BYTES = 2
VARINT, LENGTH_PREFIXED = 0, 2
FIXED_WIDTHS = {1: 8, 5: 4}

Request = TypeVar("Request", bound=Message)


def spans_in(body: bytes) -> Iterator[Entry]:
    for source in _parse(ExportTraceServiceRequest, body).resource_spans:
        resource = _attributes(source.resource.attributes)
        for span in (span for scope in source.scope_spans for span in scope.spans):
            try:
                yield Span(
                    hex_id(span.trace_id, TRACE_ID_BYTES),
                    hex_id(span.span_id, SPAN_ID_BYTES),
                    hex_id(span.parent_span_id, SPAN_ID_BYTES),
                    span.name,
                    span.start_time_unix_nano,
                    span.end_time_unix_nano,
                    span.status.code == Status.STATUS_CODE_ERROR,
                    _attributes(span.attributes),
                    [Event(event.name, _attributes(event.attributes)) for event in span.events],
                    resource,
                )
            except Unreadable as error:
                yield Rejected(str(error), "span")


def records_in(body: bytes) -> Iterator[Entry]:
    for source in _parse(ExportLogsServiceRequest, body).resource_logs:
        resource = _attributes(source.resource.attributes)
        for record in (record for scope in source.scope_logs for record in scope.log_records):
            try:
                yield Event(
                    record.event_name,
                    _attributes(record.attributes),
                    _value(record.body),
                    record.time_unix_nano or record.observed_time_unix_nano,
                    hex_id(record.trace_id, TRACE_ID_BYTES),
                    hex_id(record.span_id, SPAN_ID_BYTES),
                    resource,
                )
            except Unreadable as error:
                yield Rejected(str(error), "log record")


def _attributes(pairs: Iterable[KeyValue]) -> Attributes:
    # Most values are text, and asking for it is quicker than asking which kind a value is.
    return {pair.key: (value := pair.value).string_value or _value(value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match kind := value.WhichOneof("value"):
        case "string_value" | "int_value" | "double_value" | "bool_value":
            return getattr(value, kind)
        case "array_value":
            return [_value(each) for each in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return b64encode(value.bytes_value).decode()
    return None


def _parse(request: type[Request], body: bytes) -> Request:
    try:
        if len(body) > MAX_FIELDS * SMALLEST_FIELD_BYTES:
            _check_fields(body, request.DESCRIPTOR)
        return request.FromString(body)
    except (DecodeError, LookupError):
        raise Unreadable(f"it is not an {request.__name__} in protobuf") from None


def _check_fields(body: bytes, root: Any) -> None:
    """Count before parsing. The parser has no limit of its own, and makes an object of every two bytes if told to."""
    at, end, inner = 0, len(body), _inner_messages(root)
    around: list[tuple[int, dict[int, Any]]] = []
    for _ in range(MAX_FIELDS + 1):
        while at >= end:
            if not around:
                return
            end, inner = around.pop()
        tag, at = _varint(body, at)
        if tag & 7 == VARINT:
            at = _varint(body, at)[1]
        elif tag & 7 != LENGTH_PREFIXED:
            at += FIXED_WIDTHS[tag & 7]
        else:
            length, at = _varint(body, at)
            if length and (message := inner.get(tag >> 3)):
                around.append((end, inner))
                end, inner = at + length, _inner_messages(message)
            else:
                at += length
    raise TooLarge(f"it has more than {MAX_FIELDS:,} fields")


@cache
def _inner_messages(message: Any) -> dict[int, Any]:
    return {field.number: field.message_type for field in message.fields if field.message_type}


def _varint(body: bytes, at: int) -> tuple[int, int]:
    if body[at] < 0x80:
        return body[at], at + 1
    value = 0
    for place, byte in enumerate(body[at : at + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    raise DecodeError
