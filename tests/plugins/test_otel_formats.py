import contextlib
import io
import json

import pytest
from google.protobuf.json_format import ParseDict
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceResponse,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceResponse,
)
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import ConsoleLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from duet_machines.core.conversations.validation import checked
from duet_machines.plugins import Delivery, Fragment, Receipt, Rejected, TooLarge, Unreadable
from support.otlp import (
    CHAT,
    CURRENT,
    DETAILS,
    DIALECTS,
    EVENTS,
    HISTORY,
    JSON,
    LOGS,
    PROTOBUF,
    SCRIPT,
    TRACE,
    TRACES,
    log,
    logs,
    send,
    span,
    traces,
    with_base64_ids,
)
from support.traffic import conversations_of, items_in, script, tokens

FAILED = span(0xAB, CURRENT, 0xCD, status={"code": 2})
FLAT = {
    "trace_id": TRACE,
    "span_id": FAILED["spanId"],
    "parent_span_id": FAILED["parentSpanId"],
    "start_time": int(FAILED["startTimeUnixNano"]),
    "end_time": "2026-11-03T12:02:51.100Z",
    "status": {"code": "ERROR"},
    "attributes": CURRENT,
}
NAMED_ENUMS = FAILED | {"status": {"code": "STATUS_CODE_ERROR"}, "kind": "SPAN_KIND_CLIENT"}
SHAPES = {
    "a request": traces(FAILED),
    "a list of requests": [traces(), traces(FAILED)],
    "base64 ids": with_base64_ids(traces(NAMED_ENUMS)),
    "upper case": traces(FAILED | {"traceId": TRACE.upper(), "spanId": FAILED["spanId"].upper()}),
    "no leading zeros": traces(FAILED | {"traceId": TRACE.lstrip("0")}),
    "batches": {"batches": [{"instrumentationLibrarySpans": [{"spans": [NAMED_ENUMS]}]}]},
    "a query's answer": {"trace": traces(FAILED)},
    "snake case": {"resource_spans": [{"scope_spans": [{"spans": [FLAT]}]}]},
    "a list of spans": [FLAT],
    "spans under a key": {"spans": [FAILED]},
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("indent", [None, 4])
def test_a_span_is_the_same_in_every_shape_of_file(shape, indent):
    assert items_in(json.dumps(SHAPES[shape], indent=indent).encode()) == send(traces(FAILED))


def test_the_collectors_file_has_spans_and_logs_a_line_each():
    lines = [logs(*(log(1, *event) for event in EVENTS)), traces(span(1, CHAT))]
    file = b"\xef\xbb\xbf" + "\r\n\r\n".join(map(json.dumps, lines)).encode()
    assert script(*conversations_of(items_in(file))) == SCRIPT


def test_the_python_sdks_console_output_is_read():
    out = io.StringIO()
    spans, records = TracerProvider(), LoggerProvider()
    spans.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=out)))
    records.add_log_record_processor(SimpleLogRecordProcessor(ConsoleLogRecordExporter(out=out)))
    tracer, logger = spans.get_tracer("test"), records.get_logger("test")
    with tracer.start_as_current_span("request", attributes={"session.id": "s"}):
        out.write("Asking the model\n")
        with tracer.start_as_current_span("chat", attributes=CHAT):
            for name, body in EVENTS:
                logger.emit(event_name=name, body=body)
    *items, cut = items_in(out.getvalue().encode() + b'{\n    "name": "cut sho')
    [record] = conversations_of(items)
    assert (record.id, script(record), tokens(record)) == ("s", SCRIPT, (100, 0, 10))
    assert cut.position == "record 9"


def test_a_log_of_messages_with_trace_ids_is_not_taken_for_a_span():
    line = {"id": "c", "trace_id": TRACE, "span_id": "ab", "start_time": 1793707200, "messages": HISTORY}
    assert [item.id for item in items_in(json.dumps(line).encode())] == ["c"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"traceId": "00" * 16}, "no trace id"),
        ({"spanId": ""}, "no span id"),
        ({"spanId": "ab" * 9}, "not 8 bytes"),
        ({"traceId": "not an id"}, "not 16 bytes"),
        ({"startTimeUnixNano": "soon"}, "not a time"),
        ({"attributes": [1]}, "attributes"),
    ],
)
def test_a_bad_span_is_rejected_and_the_rest_are_read(fault, cause):
    body = json.dumps(traces(span(1, CHAT), span(2, CHAT) | fault, span(3, CHAT))).encode()
    before, bad, after = TRACES.read(Delivery(body, JSON))
    assert isinstance(before, Fragment)
    assert isinstance(after, Fragment)
    assert (bad.position, cause in bad.cause) == ("span 2", True)


def test_success_is_empty_and_partial_success_gives_the_causes():
    assert list(TRACES.read(Delivery(b"", PROTOBUF))) == list(TRACES.read(Delivery(b"{}", JSON))) == []
    for content_type, empty in ((PROTOBUF, b""), (JSON, b"{}")):
        reply = TRACES.acknowledge(Delivery(b"", content_type), Receipt(1, []))
        assert (reply.status, reply.body, reply.content_type) == (200, empty, content_type)
    receipt = Receipt(1, send(traces(span(1, {}, spanId="ab" * 9))) * 7)
    reply = TRACES.acknowledge(Delivery(b"", PROTOBUF), receipt)
    partial = ExportTraceServiceResponse.FromString(reply.body).partial_success
    assert (reply.status, partial.rejected_spans) == (200, 7)
    assert partial.error_message.startswith("span 1: its span id")
    assert partial.error_message.endswith("and 2 more")
    reply = LOGS.acknowledge(Delivery(b"", JSON), receipt)
    assert (
        ParseDict(json.loads(reply.body), ExportLogsServiceResponse()).partial_success.rejected_log_records
        == 7
    )


def test_a_refusal_is_a_status_in_the_requests_encoding():
    reply = TRACES.refuse(Delivery(b"", PROTOBUF), 503, "Busy")
    assert (reply.status, Status.FromString(reply.body)) == (
        503,
        Status(code=code_pb2.UNAVAILABLE, message="Busy"),
    )
    reply = LOGS.refuse(Delivery(b"", JSON), 400, "Bad")
    assert (reply.status, json.loads(reply.body)) == (
        400,
        {"code": code_pb2.INVALID_ARGUMENT, "message": "Bad"},
    )
    assert [TRACES.refuse(Delivery(b"", "text/plain"), status, "").status for status in (400, 401)] == [
        415,
        401,
    ]


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (b"{}", "text/plain"),
        (b"{}", PROTOBUF),
        (b"\xff" * 3_000_000, PROTOBUF),
        (b"[]", JSON),
        (b'{"resourceSpans": {}}', JSON),
        (b'{"resourceSpans": [1]}', JSON),
    ],
    ids=range(6),
)
def test_what_is_not_a_request_is_refused_whole(body, content_type):
    with pytest.raises(Unreadable):
        TRACES.read(Delivery(body, content_type))


def nested(content, *numbers):
    """The content inside fields of these numbers, outermost first."""
    for number in reversed(numbers):
        length = bytes(len(content) >> shift & 0x7F | 0x80 for shift in (0, 7, 14, 21)) + b"\x00"
        content = bytes([number << 3 | 2]) + length + content
    return content


@pytest.mark.parametrize(
    ("field", "times", "path", "limit"),
    [
        (b"\x0a\x00", 15_000_000, (), "1,000,000 fields"),
        (b"\x4a\x00", 15_000_000, (1, 2, 2), "1,000,000 fields"),
        (b"\x12\x00", 900_000, (1, 2), "50,000 spans"),
    ],
    ids=["resources", "attributes", "spans"],
)
def test_a_body_that_would_unfold_into_millions_of_objects_is_refused(field, times, path, limit):
    delivery = Delivery(nested(field * times, *path), PROTOBUF)
    with pytest.raises(TooLarge, match=limit):
        TRACES.read(delivery)


def test_a_large_batch_of_real_spans_is_within_the_limits():
    assert (
        len(send(traces(*(span(n, CURRENT | {"input.value": "x" * 20_000}) for n in range(1, 200))))) == 199
    )


KEYS = sorted(
    {key for dialect in DIALECTS.values() for key in dialect}
    | {
        "metadata",
        "duet.step",
        "duet.outcomes.x",
        "gen_ai.prompt",
        "gen_ai.prompt.0",
        "gen_ai.evaluation.name",
    }
)
WORDS = st.sampled_from(
    ["role", "content", "parts", "type", "text", "user", "tool", "tool_calls", "message", "id", ""]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2**63 - 1) | st.floats(-1, 1e300) | WORDS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3) | inner.map(json.dumps)
    ),
    max_leaves=8,
)


@settings(deadline=None, database=None, derandomize=True)
@given(st.sampled_from(list(DIALECTS.values())), st.dictionaries(st.sampled_from(KEYS), VALUES), VALUES)
def test_no_value_of_an_attribute_loses_the_batch(dialect, odd, body):
    items = send(traces(span(1, dialect | odd)))
    items += send(logs(*(log(1, name, body, odd) for name in (DETAILS, *dict(EVENTS)))))
    conversations_of(item for item in map(checked, items) if not isinstance(item, Rejected))


@settings(deadline=None, database=None, derandomize=True)
@given(st.dictionaries(st.sampled_from([*FAILED, *FLAT, "body", "context", "timeUnixNano"]), VALUES))
def test_no_value_of_a_field_is_a_fault(odd):
    for request in (traces(FAILED | odd), logs(log(1, *EVENTS[1]) | odd)):
        with contextlib.suppress(Unreadable):
            list(map(checked, TRACES.read(Delivery(json.dumps(request).encode(), JSON))))


def test_a_list_of_spans_is_recognised_though_its_first_is_damaged():
    rejected, kept = items_in(json.dumps({"spans": [None, FLAT]}).encode())
    assert (rejected.position, kept.id) == ("span 1", FAILED["spanId"])


@pytest.mark.parametrize("key", ["resourceSpans", "batches"])
@pytest.mark.parametrize("damaged", [None, {"scopeSpans": 7}, {"scopeSpans": [{"spans": {}}]}])
def test_a_damaged_group_of_spans_is_rejected_alone(key, damaged):
    body = json.dumps({key: [damaged, *traces(FAILED)["resourceSpans"]]}).encode()
    for kept, rejected in (items_in(body), TRACES.read(Delivery(body, JSON))):
        assert (kept.id, rejected.position) == (FAILED["spanId"], "resource 1")
