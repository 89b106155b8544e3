import gzip
import json
import subprocess
import sys
from decimal import Decimal

import pytest
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status

from support.product import environment
from support.provider import uses_tools
from support.traffic import SAMPLES, ago, needs_samples

PROTOBUF = {"content-type": "application/x-protobuf"}
TRACES = "otlp/v1/traces"
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
LATEST = {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"}
OWN_EXPORTERS = ("OTEL_EXPORTER_OTLP_TRACES_", "OTEL_EXPORTER_OTLP_LOGS_")

# It knows nothing of Duet but what the environment tells its exporters.
AGENT = """
from openai import OpenAI
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

spans, logs = TracerProvider(), LoggerProvider()
spans.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_export_batch_size=1))
logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
OpenAIInstrumentor().instrument(tracer_provider=spans, logger_provider=logs)

client, messages = OpenAI(), [{"role": "system", "content": "Be brief."}]
tools = [{"type": "function", "function": {"name": "lookup_order"}}]
for said in ("Where is A1042?", "Thanks"):
    with spans.get_tracer("shop").start_as_current_span("turn", attributes={"session.id": "ticket-7"}):
        messages.append({"role": "user", "content": said})
        while messages[-1]["role"] != "assistant":
            answer = client.chat.completions.create(model="gpt-4o", messages=messages, tools=tools)
            messages.append(answer.choices[0].message.model_dump(exclude_none=True))
            for call in messages[-1].get("tool_calls", []):
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": "shipped"})
"""


def span(number, attributes, parent=None):
    ids = {"traceId": "5c" * 16, "spanId": f"{number:016x}", "parentSpanId": parent and f"{parent:016x}"}
    return ids | {"startTimeUnixNano": ago(minutes=5), "attributes": attributes}


def request(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def counts(operation, tokens):
    usage = {"gen_ai.usage.input_tokens": tokens, "gen_ai.usage.output_tokens": tokens // 10}
    return {"gen_ai.operation.name": operation, "gen_ai.request.model": "gpt-4o"} | usage


def tokens(conversations):
    calls = [call for each in conversations for call in each["modelCalls"]]
    return tuple(sum(int(call["tokens"][side]) for call in calls) for side in ("input", "output"))


@pytest.mark.parametrize(
    "mode",
    [{CAPTURE: "true"}, LATEST | {CAPTURE: "span_only"}, LATEST | {CAPTURE: "event_only"}],
    ids=["message events", "span attributes", "details events"],
)
def test_a_real_instrumentation_yields_the_conversation_that_took_place(traffic, provider, mode):
    provider.scripts["gpt-4o"] = lambda call: "Welcome." if call.question == "Thanks" else uses_tools(call)
    variables = environment(
        OPENAI_BASE_URL=provider.url,
        OPENAI_API_KEY="unused",
        OTEL_EXPORTER_OTLP_ENDPOINT=f"{traffic.url}/otlp",
        OTEL_EXPORTER_OTLP_HEADERS=f"Authorization=Bearer%20{traffic.team.key}",
        OTEL_EXPORTER_OTLP_COMPRESSION="gzip",
        **mode,
    )
    # A developer's own setting for one signal would outrank these, and send the spans elsewhere.
    variables = {name: value for name, value in variables.items() if not name.startswith(OWN_EXPORTERS)}
    ran = subprocess.run(
        [sys.executable, "-c", AGENT], env=variables, capture_output=True, text=True, timeout=90
    )
    assert ran.returncode == 0, ran.stderr

    [conversation] = traffic.conversations()
    turns = conversation["turns"]
    assert [(turn["role"].lower(), turn["text"]) for turn in turns] == [
        ("user", "Where is A1042?"),
        ("assistant", ""),
        ("tool", "shipped"),
        ("assistant", "It has shipped."),
        ("user", "Thanks"),
        ("assistant", "Welcome."),
    ]
    [call] = turns[1]["toolCalls"]
    assert (call["id"], call["name"]) == (turns[2]["toolCallId"], "lookup_order")
    assert json.loads(call["arguments"]) == {"order_id": "A1042"}
    assert (conversation["id"], conversation["sources"]) == ("ticket-7", ["otel"])
    assert [(each["model"], each["prompt"]) for each in conversation["snapshots"]] == [
        ("gpt-4o", "Be brief.")
    ]
    assert (tokens([conversation]), Decimal(conversation["cost"])) == ((3000, 300), Decimal("0.0105"))


def test_late_spans_correct_what_was_counted_and_name_the_conversation(traffic):
    total = span(2, counts("invoke_agent", 3000), 1)
    calls = [span(3, counts("chat", 1000), 2), span(4, counts("chat", 2000), 2)]
    root = span(1, {"app.ticket": "ticket-7", "duet.outcomes.resolved": True})
    for each in (total, *calls, calls[0], root, total):
        response = traffic.post(f"{TRACES}?id_field=app.ticket", json=request(each))
        assert (response.status_code, response.json()) == (200, {})
    [conversation] = traffic.conversations()
    assert (conversation["id"], len(conversation["modelCalls"])) == ("ticket-7", 2)
    assert tokens([conversation]) == (3000, 300)
    assert [(each["name"], each["happened"]) for each in conversation["outcomes"]] == [("resolved", True)]


def test_a_bad_span_is_reported_and_the_rest_are_stored(traffic):
    response = traffic.post(TRACES, json=request(span(0, {}), span(1, counts("chat", 1000))))
    partial = {"rejectedSpans": "1", "errorMessage": "span 1: it has no span id"}
    assert (response.status_code, response.json()) == (200, {"partialSuccess": partial})
    assert tokens(traffic.conversations()) == (1000, 100)


def test_refusals_are_in_the_protocols_terms(traffic):
    many = gzip.compress(b"\x0a\x00" * 10_000_000)
    for headers, body, status, code in [
        ({}, b"\xff", 400, code_pb2.INVALID_ARGUMENT),
        ({"authorization": "Bearer wrong"}, b"", 401, code_pb2.UNAUTHENTICATED),
        ({"content-encoding": "gzip"}, many, 413, code_pb2.RESOURCE_EXHAUSTED),
    ]:
        response = traffic.post(TRACES, PROTOBUF | headers, content=body)
        assert response.headers["content-type"] == PROTOBUF["content-type"]
        assert (response.status_code, Status.FromString(response.content).code) == (status, code)
    assert traffic.post("otlp/v1/logs", {"content-type": "text/plain"}, content=b"{}").status_code == 415
    empty = traffic.post("otlp/v1/logs", PROTOBUF, content=b"")
    assert (empty.status_code, empty.content) == (200, b"")


@needs_samples
def test_a_file_imported_and_then_sent_counts_once(traffic):
    tempo = SAMPLES / "otlp" / "tempo-adk-openllmetry.json"
    traffic.team.json("import", tempo, "--agent", traffic.uid)
    imported = traffic.conversations()
    assert traffic.post(TRACES, json=json.loads(tempo.read_bytes())).json() == {}
    assert (traffic.conversations(), tokens(imported)) == (imported, (4648, 129))
