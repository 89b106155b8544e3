import base64
import contextlib
import io
import json
import random
import time
from decimal import Decimal

import pytest
from google.protobuf.json_format import ParseDict
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import ConsoleLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from duet_machines.core.conversations.validation import checked
from duet_machines.plugins import Delivery, Fragment, Receipt, Rejected, TooLarge, Unreadable, Usage, otel
from support.traffic import conversations_of, items_in, script, tokens

PROTOBUF, JSON = "application/x-protobuf", "application/json"
TRACES, LOGS = otel.duet_receivers()
TRACE = "0af3" + "5c" * 14
NOON = 1_793_707_200 * 10**9

LOOKUP = {"name": "lookup_order", "description": "Find an order.", "parameters": {"type": "object"}}
ARGUMENTS = '{"order":"A1"}'
CALL = {"id": "call_1", "type": "function", "function": {"name": "lookup_order", "arguments": ARGUMENTS}}
SCRIPT = [
    ("user", "Where is A1?"),
    ("assistant", ["lookup_order"]),
    ("tool", "shipped"),
    ("assistant", "Sent."),
]
CHAT = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "gpt-4o",
    "gen_ai.response.model": "gpt-4o-2024-08-06",
    "gen_ai.usage.input_tokens": 100,
    "gen_ai.usage.output_tokens": 10,
}


def typed(value):
    match value:
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list():
            return {"arrayValue": {"values": [typed(each) for each in value]}}
        case dict():
            return {"kvlistValue": {"values": pairs(value)}}
    return {} if value is None else {"stringValue": value}


def pairs(attributes):
    return [{"key": key, "value": typed(value)} for key, value in attributes.items()]


def span(number, attributes, parent=None, events=(), **more):
    return {
        "traceId": TRACE,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": "work",
        "startTimeUnixNano": str(NOON + number * 10**9),
        "endTimeUnixNano": str(NOON + number * 10**9 + 10**8),
        "attributes": pairs(attributes),
        "events": [{"name": name, "attributes": pairs(own)} for name, own in events],
    } | more


def log(number, name, body=None, attributes=None, at=0, **more):
    ids = {"traceId": TRACE, "spanId": f"{number:016x}"} if number else {}
    own = {"eventName": name, "body": typed(body), "attributes": pairs(attributes or {})}
    return ids | own | {"timeUnixNano": str(NOON + at)} | more


def traces(*spans, resource=None):
    return {
        "resourceSpans": [
            {"resource": {"attributes": pairs(resource or {})}, "scopeSpans": [{"spans": list(spans)}]}
        ]
    }


def logs(*records):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": list(records)}]}]}


def with_base64_ids(value):
    if isinstance(value, list):
        return [with_base64_ids(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: base64.b64encode(bytes.fromhex(each)).decode() if key.endswith("Id") else with_base64_ids(each)
        for key, each in value.items()
    }


def send(request, **query):
    """By both encodings, which must agree."""
    is_logs = "resourceLogs" in request
    receiver, message = (
        (LOGS, ExportLogsServiceRequest()) if is_logs else (TRACES, ExportTraceServiceRequest())
    )
    binary = ParseDict(with_base64_ids(request), message).SerializeToString()
    items = list(receiver.read(Delivery(binary, PROTOBUF, query)))
    assert list(receiver.read(Delivery(json.dumps(request).encode(), JSON, query))) == items
    return items


def conversation(*spans, **query):
    [record] = conversations_of(send(traces(*spans), **query))
    return record


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def under(prefix, attributes):
    return {prefix + key: value for key, value in attributes.items()}


HISTORY = [
    said("user", "Where is A1?"),
    {
        "role": "assistant",
        "parts": [
            {"type": "tool_call", "id": "call_1", "name": "lookup_order", "arguments": {"order": "A1"}}
        ],
    },
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "call_1", "response": "shipped"}]},
]
STRUCTURED = {
    "gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}],
    "gen_ai.input.messages": HISTORY,
    "gen_ai.output.messages": [said("assistant", "Sent.")],
    "gen_ai.tool.definitions": [{"type": "function", **LOOKUP}],
}
SETTINGS = {"gen_ai.request.temperature": 0.5, "gen_ai.usage.cache_read.input_tokens": 60}
CURRENT = CHAT | SETTINGS | {key: json.dumps(value) for key, value in STRUCTURED.items()}
DIALECTS = {
    "current": CURRENT,
    "structured": CHAT | SETTINGS | STRUCTURED,
    "openllmetry": {
        "llm.request.type": "chat",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.response.model": "gpt-4o-2024-08-06",
        "gen_ai.request.temperature": 0.5,
        "llm.request.reasoning_effort": "[]",
        **under(
            "gen_ai.usage.", {"prompt_tokens": 100, "completion_tokens": 10, "cache_read_input_tokens": 60}
        ),
        **under("gen_ai.prompt.0.", {"role": "system", "content": "Be brief."}),
        **under(
            "gen_ai.prompt.1.", {"role": "user", "content": '[{"type": "text", "text": "Where is A1?"}]'}
        ),
        "gen_ai.prompt.2.role": "assistant",
        **under("gen_ai.prompt.2.tool_calls.0.", {"id": "call_1", **CALL["function"]}),
        **under("gen_ai.prompt.3.", {"role": "tool", "content": "shipped", "tool_call_id": "call_1"}),
        **under("gen_ai.completion.0.", {"content": "Sent.", "finish_reason": "stop"}),
        **under("gen_ai.completion.1.", {"content": "Another choice.", "finish_reason": "stop"}),
        **under("llm.request.functions.0.", LOOKUP | {"parameters": '{"type": "object"}'}),
    },
    "openinference": {
        "openinference.span.kind": "LLM",
        "llm.model_name": "gpt-4o-2024-08-06",
        "llm.invocation_parameters": '{"model": "gpt-4o", "temperature": 0.5, "api_key": "sk-1"}',
        **under("llm.token_count.", {"prompt": 100, "completion": 10, "prompt_details.cache_read": 60}),
        **under("llm.input_messages.0.message.", {"role": "system", "content": "Be brief."}),
        **under(
            "llm.input_messages.1.message.",
            {"role": "user", "contents.0.message_content.text": "Where is A1?"},
        ),
        "llm.input_messages.2.message.role": "assistant",
        **under(
            "llm.input_messages.2.message.tool_calls.0.tool_call.",
            {"id": "call_1", **under("function.", CALL["function"])},
        ),
        **under(
            "llm.input_messages.3.message.", {"role": "tool", "content": "shipped", "tool_call_id": "call_1"}
        ),
        **under("llm.output_messages.0.message.", {"role": "assistant", "content": "Sent."}),
        "llm.tools.0.tool.json_schema": json.dumps({"type": "function", "function": LOOKUP}),
    },
    "vercel": {
        "ai.operationId": "ai.streamText.doStream",
        "ai.model.id": "gpt-4o",
        "ai.response.model": "gpt-4o-2024-08-06",
        "gen_ai.request.temperature": 0.5,
        **under("ai.usage.", {"inputTokens": 100, "outputTokens": 10, "cachedInputTokens": 60}),
        **under("gen_ai.usage.", {"input_tokens": 100, "output_tokens": 10}),
        "ai.prompt.messages": json.dumps(
            [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": [{"type": "text", "text": "Where is A1?"}]},
                {
                    "role": "assistant",
                    "content": [
                        {
                            "type": "tool-call",
                            "toolCallId": "call_1",
                            "toolName": "lookup_order",
                            "input": {"order": "A1"},
                        }
                    ],
                },
                {
                    "role": "tool",
                    "content": [
                        {
                            "type": "tool-result",
                            "toolCallId": "call_1",
                            "output": {"type": "text", "value": "shipped"},
                        }
                    ],
                },
            ]
        ),
        "ai.prompt.tools": [json.dumps(LOOKUP)],
        "ai.response.text": "Sent.",
    },
    "adk": {
        **under(
            "gen_ai.",
            {"request.model": "gpt-4o", "response.model": "gpt-4o-2024-08-06", "request.temperature": 0.5},
        ),
        **under("gen_ai.usage.", {"input_tokens": 100, "output_tokens": 4}),
        "gcp.vertex.agent.llm_request": json.dumps(
            {
                "config": {"system_instruction": "Be brief.", "tools": [{"function_declarations": [LOOKUP]}]},
                "contents": [
                    {"role": "user", "parts": [{"text": "Where is A1?"}]},
                    {
                        "role": "model",
                        "parts": [
                            {
                                "function_call": {
                                    "id": "call_1",
                                    "name": "lookup_order",
                                    "args": {"order": "A1"},
                                }
                            }
                        ],
                    },
                    {
                        "role": "user",
                        "parts": [{"function_response": {"id": "call_1", "response": "shipped"}}],
                    },
                ],
            }
        ),
        "gcp.vertex.agent.llm_response": json.dumps(
            {
                "content": {"role": "model", "parts": [{"text": "Sent."}]},
                "usage_metadata": {
                    "prompt_token_count": 100,
                    "cached_content_token_count": 60,
                    "candidates_token_count": 4,
                    "total_token_count": 110,
                },
            }
        ),
    },
}
EVENTS = [
    ("gen_ai.system.message", {"content": "Be brief."}),
    ("gen_ai.user.message", {"content": "Where is A1?"}),
    ("gen_ai.assistant.message", {"tool_calls": [CALL]}),
    ("gen_ai.tool.message", {"id": "call_1", "content": "shipped"}),
    ("gen_ai.choice", {"index": 0, "message": {"content": "Sent."}}),
    ("gen_ai.choice", {"index": 1, "message": {"content": "Another choice."}}),
]
ANTHROPIC_USAGE = {"input_tokens": 100, "output_tokens": 10, "cache_read_input_tokens": 40}
DETAILS = "gen_ai.client.inference.operation.details"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_conversation(dialect):
    record = conversation(span(1, DIALECTS[dialect]))
    assert script(record) == SCRIPT
    assert (record.turns[1].tool_calls[0].arguments, record.turns[2].tool_call_id) == (ARGUMENTS, "call_1")
    [call], [snapshot] = record.calls, record.snapshots
    assert (call.model, call.summed) == ("gpt-4o-2024-08-06", False)
    assert call.usage == Usage(100, 10, cached=60, caching_reported=True)
    assert (snapshot.model, snapshot.prompt, snapshot.tools) == ("gpt-4o", "Be brief.", [LOOKUP])
    assert (snapshot.parameters, record.metadata) == ({"temperature": 0.5}, {})


def test_a_span_in_two_dialects_is_read_in_one():
    record = conversation(span(1, CURRENT | DIALECTS["openinference"], events=EVENTS))
    assert (script(record), tokens(record)) == (SCRIPT, (100, 60, 10))


def test_indexes_are_in_numerical_order():
    attributes = {}
    for number in sorted(range(12), key=str):
        attributes |= under(f"gen_ai.prompt.{number}.", {"role": "user", "content": str(number)})
    assert [turn.text for turn in conversation(span(1, CHAT | attributes)).turns] == list(map(str, range(12)))


def test_a_call_that_comes_back_under_its_items_id_is_the_same_call():
    first = CHAT | {"gen_ai.input.messages": HISTORY[:1], "gen_ai.output.messages": HISTORY[1:2]}
    second = CURRENT | {"gen_ai.input.messages": json.dumps(HISTORY).replace("call_1", "fc_9", 1)}
    assert script(conversation(span(1, first), span(2, second))) == SCRIPT


@pytest.mark.parametrize(
    "events",
    [
        EVENTS,
        [(name, {"gen_ai.event.content": json.dumps(body)}) for name, body in EVENTS],
        [(DETAILS, STRUCTURED)],
        [
            ("gen_ai.content.prompt", {"gen_ai.prompt": json.dumps([said("system", "Be brief."), *HISTORY])}),
            ("gen_ai.content.completion", {"gen_ai.completion": "Sent."}),
        ],
    ],
)
def test_messages_come_from_events_inside_a_span(events):
    record = conversation(span(1, CHAT, events=events))
    assert (script(record), record.snapshots[0].prompt) == (SCRIPT, "Be brief.")


@pytest.mark.parametrize("tick", [1, 0], ids=["a fine clock", "a coarse clock"])
def test_log_records_join_their_span_in_order_however_often_they_come(tick):
    request = logs(*(log(1, name, body, at=number * tick) for number, (name, body) in enumerate(EVENTS)))
    items = send(request) + send(traces(span(1, CHAT))) + send(request)
    random.Random(1).shuffle(items)
    [record] = conversations_of(items)
    assert (script(record), tokens(record)) == (SCRIPT, (100, 0, 10))


def test_log_records_of_one_moment_survive_being_split_between_requests():
    items = [item for name, body in EVENTS for item in send(logs(log(1, name, body)))]
    assert len({item.part for item in items}) == 5


def test_an_older_log_record_has_its_name_in_an_attribute():
    [item] = send(logs(log(1, "", {"content": "Hi"}, {"event.name": "gen_ai.user.message"})))
    assert item.input[0].text == "Hi"


def test_ordinary_logs_and_messages_without_content_are_dropped():
    assert send(logs(log(1, "", "Listening", {"port": 80}), log(1, "gen_ai.user.message"))) == []


def test_a_message_without_its_span_is_rejected():
    [item] = send(logs(log(None, "gen_ai.user.message", {"content": "Hi"})))
    assert (item.position, "span ids" in item.cause) == ("log record 1", True)


def test_a_details_record_and_its_span_are_one_call():
    details = send(logs(log(1, DETAILS, attributes=CHAT | STRUCTURED)))
    [record] = conversations_of(details + send(traces(span(1, CHAT | SETTINGS))) + details)
    assert (script(record), tokens(record), len(record.calls)) == (SCRIPT, (100, 60, 10), 1)


@pytest.mark.parametrize("within", [1, None], ids=["in the application's span", "outside any span"])
def test_details_records_without_spans_of_their_own_are_a_call_each(within):
    request = logs(*(log(within, DETAILS, attributes=CHAT | {"session.id": "s"}, at=at) for at in (1, 2)))
    assert tokens(*conversations_of(send(request) + send(request))) == (200, 0, 20)


def test_spans_may_be_late_repeated_and_out_of_order():
    total = under("gen_ai.usage.", {"input_tokens": 200, "output_tokens": 20})
    spans = [
        span(1, {"gen_ai.conversation.id": "ticket-7"}),
        span(2, {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "orders"} | total, 1),
        span(3, {"http.request.method": "POST"}, 2),
        span(4, CHAT | {"gen_ai.input.messages": HISTORY[:1], "gen_ai.output.messages": HISTORY[1:2]}, 3),
        span(5, CHAT, 2),
        span(6, DIALECTS["openllmetry"], 5),
    ]
    expected = conversation(*spans)
    assert (expected.id, script(expected), tokens(expected)) == ("ticket-7", SCRIPT, (200, 60, 20))
    assert {call.step for call in expected.calls} == {"orders"}
    items = [item for each in spans * 2 for item in send(traces(each))]
    for seed in range(20):
        random.Random(seed).shuffle(items)
        assert conversations_of(items) == [expected]


def test_an_agents_total_counts_when_its_calls_report_nothing():
    total = under("gen_ai.aggregated_usage.", {"input_tokens": 200, "output_tokens": 20})
    record = conversation(span(1, {"gen_ai.operation.name": "invoke_agent"} | total))
    assert (tokens(record), record.calls[0].summed) == ((200, 0, 20), True)


@pytest.mark.parametrize(
    "tool",
    [
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.call.id": "call_1",
            "gen_ai.tool.call.result": "shipped",
        },
        {"ai.operationId": "ai.toolCall", "ai.toolCall.id": "call_1", "ai.toolCall.result": "shipped"},
        {"openinference.span.kind": "TOOL", "tool.id": "call_1", "output.value": "shipped"},
    ],
)
def test_a_last_result_comes_from_the_tools_span(tool):
    asks = CHAT | {"gen_ai.input.messages": HISTORY[:1], "gen_ai.output.messages": HISTORY[1:2]}
    assert script(conversation(span(1, asks), span(2, tool))) == SCRIPT[:3]


@pytest.mark.parametrize(
    "naming",
    [
        {"gen_ai.operation.name": "embeddings"},
        {"openinference.span.kind": "EMBEDDING"},
        {"llm.request.type": "embedding"},
        {"ai.operationId": "ai.embedMany.doEmbed"},
        {"gen_ai.request.model": "text-embedding-3-small"},
        {"openinference.span.kind": "EVALUATOR"},
    ],
)
def test_embeddings_and_evaluators_are_not_counted(naming):
    usage = under("gen_ai.usage.", {"input_tokens": 5000, "output_tokens": 0})
    assert tokens(conversation(span(1, CHAT), span(2, naming | usage))) == (100, 0, 10)


@pytest.mark.parametrize(
    ("attributes", "usage"),
    [
        ({"gen_ai.usage.output_tokens": None}, None),
        ({"gen_ai.usage.input_tokens": -1}, None),
        ({"gen_ai.usage.input_tokens": "100", "gen_ai.usage.output_tokens": 10.0}, Usage(100, 10)),
        ({"gen_ai.usage.reasoning.output_tokens": 6}, Usage(100, 10)),
        ({"llm.usage.total_tokens": 150}, Usage(100, 50)),
        ({"gen_ai.usage.cache_creation.input_tokens": 30}, Usage(100, 10, cache_write=30)),
        ({"gen_ai.usage.cache_write.input_tokens": 30}, Usage(100, 10, cache_write=30)),
        ({"gen_ai.usage.cache_read_input_tokens": 900}, Usage(1000, 10, 900, caching_reported=True)),
        (
            {"ai.response.providerMetadata": json.dumps({"anthropic": {"usage": ANTHROPIC_USAGE}})},
            Usage(140, 10, 40, caching_reported=True),
        ),
    ],
)
def test_usage_is_normalised_or_unknown(attributes, usage):
    assert [call.usage for call in conversation(span(1, CHAT | attributes)).calls] == [usage]


@pytest.mark.parametrize(
    ("reported", "cost"), [(0.0035475000000000003, Decimal("0.0035475")), (0, None), ("?", None)]
)
def test_a_reported_cost_is_kept_if_it_is_one(reported, cost):
    assert conversation(span(1, CHAT | {"gen_ai.usage.cost": reported})).cost == cost


def test_a_failed_call_without_usage_is_not_a_call_of_unknown_cost():
    failed = span(1, {"gen_ai.operation.name": "chat"}, status={"code": 2})
    assert len(conversation(failed, span(2, CHAT)).calls) == 1


def test_words_that_were_cut_short_are_left_out_and_the_tokens_kept():
    record = conversation(span(1, CURRENT | {key: CURRENT[key][:30] for key in STRUCTURED}))
    assert (script(record), tokens(record), record.snapshots[0].prompt) == ([], (100, 60, 10), None)


@pytest.mark.parametrize(
    ("attributes", "name"),
    [
        ({}, TRACE),
        ({"session.id": 42}, "42"),
        ({"metadata": '{"thread_id": "t"}'}, "t"),
        ({"ai.telemetry.metadata.sessionId": "s"}, "s"),
        ({"traceloop.association.properties.conversation_id": "c"}, "c"),
    ],
)
def test_a_conversation_is_named_by_an_ancestor(attributes, name):
    assert conversation(span(1, attributes), span(2, CHAT, 1)).id == name


def test_the_users_names_outrank_a_frameworks():
    root = {"session.id": "browser", "duet.step": "billing"}
    call = CHAT | {"gen_ai.agent.name": "agent", "app.ticket": 7}
    assert conversation(span(1, root), span(2, call, 1), id_field="app.ticket").id == "7"
    assert conversation(span(1, root), span(2, call, 1), id_field="absent").id == "browser"
    record = conversation(span(1, root), span(2, call | {"duet.conversation.id": "mine"}, 1))
    assert (record.id, record.calls[0].step) == ("mine", "billing")
    [record] = conversations_of(send(traces(span(2, call), resource={"duet.conversation.id": "process"})))
    assert record.id == "process"
    file = json.dumps(traces(span(2, call | {"metadata": '{"user_id": "u"}'}))).encode()
    assert conversations_of(items_in(file, id_fields=["metadata.user_id", "app.ticket"]))[0].id == "u/7"


@pytest.mark.parametrize(
    ("attributes", "step"),
    [
        ({"gen_ai.agent.name": "graph", "metadata": '{"langgraph_node": "plan"}'}, "plan"),
        ({"traceloop.association.properties.langgraph_node": "plan"}, "plan"),
        ({"traceloop.span.kind": "agent", "traceloop.entity.name": "plan"}, "plan"),
        ({"openinference.span.kind": "AGENT"}, "work"),
        ({"gen_ai.agent.name": "two\nlines\x00" + " " * 300}, "two lines"),
    ],
)
def test_a_step_is_the_graph_node_or_the_agent(attributes, step):
    assert conversation(span(1, attributes), span(2, CHAT, 1)).calls[0].step == step


def test_metadata_has_what_outcomes_come_from_and_nothing_private():
    kept = {"app.resolved": True, "refund": 12.5, "user_rating": 4, "email_sent": True, "app.plan": "pro"}
    left_out = {
        "user.id": "u1",
        "app.userId": "u1",
        "customer_id": 7,
        "app.customer": "Ann",
        "app.first_name": "Ann",
        "http.request.header.x": "1",
        "app.headers.x": "1",
        "app.api_key": "k",
        "app.owner": "ann@example.com",
        "app.page": "https://example.com",
        "app.note": "x" * 201,
        "app.prompt": "Hi",
        "app.state": '{"a": 1}',
        "ai.telemetry.metadata.userId": "u1",
    }
    custom = {
        "metadata": '{"order": {"late": false}, "ls_provider": "openai", "user_id": "u1"}',
        "ai.telemetry.metadata.tier": "gold",
        "traceloop.association.properties.region": "eu",
        "duet.outcomes.resolved": True,
    }
    assert conversation(span(1, CHAT | kept | left_out | custom)).metadata == under("metadata.", kept) | {
        "metadata.order.late": False,
        "metadata.tier": "gold",
        "metadata.region": "eu",
        "outcomes.resolved": True,
    }


def evaluation(name, **score):
    return {"gen_ai.evaluation.name": name} | under("gen_ai.evaluation.score.", score)


def test_evaluations_become_scores_and_the_latest_holds():
    inside = under("evaluations.0.evaluation.", {"name": "tone", "score": 0.5})
    call = span(1, CHAT | inside, events=[("gen_ai.evaluation.result", evaluation("safe", label="pass"))])
    later = [
        log(1, "gen_ai.evaluation.result", None, evaluation("helpful", value=n), n * 10**12) for n in (2, 1)
    ]
    [record] = conversations_of(send(logs(*later)) + send(traces(call)))
    assert record.metadata == {"scores.tone": 0.5, "scores.safe": "pass", "scores.helpful": 2}
    assert len(record.calls) == 1


def test_an_outcome_may_come_days_later_by_itself():
    news = {"duet.conversation.id": "c", "duet.outcomes.refund": "12.50"}
    first = send(traces(span(1, CHAT | {"session.id": "c"})))
    for later in (
        logs(log(None, "", "Refunded", news, 10**15)),
        traces(span(10**6, news, traceId="ab" * 16)),
    ):
        [record] = conversations_of(first + send(later))
        assert record.metadata == {"outcomes.refund": "12.50"}
        assert record.last_at == first[0].ended_at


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
def test_a_body_that_would_unfold_into_millions_of_objects_is_refused_quickly(field, times, path, limit):
    delivery, started = Delivery(nested(field * times, *path), PROTOBUF), time.process_time()
    with pytest.raises(TooLarge, match=limit):
        TRACES.read(delivery)
    assert time.process_time() - started < 2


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
