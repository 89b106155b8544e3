"""OTLP over HTTP. Every answer is in the encoding of its request."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from itertools import islice
from typing import Any

from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2  # type: ignore[import-untyped]
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from .. import Delivery, Read, Receipt, Reply, TooLarge, Unreadable, decode_json
from .documents import entries_in_request
from .fragments import read_entries
from .protobuf import records_in, spans_in
from .values import Entry

PROTOBUF, JSON = "application/x-protobuf", "application/json"
MAX_ENTRIES = 50_000
CAUSES_SHOWN = 5
CODES = {
    400: code_pb2.INVALID_ARGUMENT,
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    404: code_pb2.NOT_FOUND,
    413: code_pb2.RESOURCE_EXHAUSTED,
    415: code_pb2.INVALID_ARGUMENT,
    429: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}


@dataclass(frozen=True)
class Route:
    path: str
    read_protobuf: Callable[[bytes], Iterator[Entry]]
    response: Callable[..., Message]
    rejected_field: str

    def read(self, delivery: Delivery) -> Read:
        entries = list(islice(self._entries(delivery), MAX_ENTRIES + 1))
        if len(entries) > MAX_ENTRIES:
            raise TooLarge(f"it has more than {MAX_ENTRIES:,} spans or log records")
        id_field = delivery.query.get("id_field")
        return read_entries(entries, [id_field] if id_field else [])

    def _entries(self, delivery: Delivery) -> Iterator[Entry]:
        if delivery.content_type == PROTOBUF:
            return self.read_protobuf(delivery.body)
        if delivery.content_type != JSON:
            raise Unreadable(f"its Content-Type is neither {PROTOBUF} nor {JSON}")
        if not isinstance(request := decode_json(delivery.body), dict):
            raise Unreadable("it is not a JSON object")
        return entries_in_request(request)

    def acknowledge(self, delivery: Delivery, receipt: Receipt) -> Reply:
        partial: dict[str, Any] | None = None
        if receipt.rejected:
            causes = [f"{each.position}: {each.cause}" for each in receipt.rejected[:CAUSES_SHOWN]]
            if more := len(receipt.rejected) - len(causes):
                causes.append(f"and {more:,} more")
            partial = {self.rejected_field: len(receipt.rejected), "error_message": _utf8("; ".join(causes))}
        return _reply(delivery, HTTPStatus.OK, self.response(partial_success=partial))


TRACES = Route("otlp/v1/traces", spans_in, ExportTraceServiceResponse, "rejected_spans")
LOGS = Route("otlp/v1/logs", records_in, ExportLogsServiceResponse, "rejected_log_records")


def refuse(delivery: Delivery, status: int, message: str) -> Reply:
    if status == HTTPStatus.BAD_REQUEST and delivery.content_type not in {PROTOBUF, JSON}:
        status = HTTPStatus.UNSUPPORTED_MEDIA_TYPE
    body = status_pb2.Status(code=CODES.get(status, code_pb2.UNKNOWN), message=_utf8(message))
    return _reply(delivery, status, body)


def _reply(delivery: Delivery, status: int, body: Message) -> Reply:
    if delivery.content_type == PROTOBUF:
        return Reply(int(status), body.SerializeToString(), PROTOBUF)
    return Reply(int(status), MessageToJson(body, indent=None).encode(), JSON)


def _utf8(text: str) -> str:
    """A cause may quote the sender, and protobuf refuses a lone surrogate."""
    return text.encode(errors="replace").decode()
