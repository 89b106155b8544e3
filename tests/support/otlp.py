"""OTLP requests, built by hand, with one small conversation in every dialect."""

import base64
import json

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)

from duet_machines.plugins import Delivery, otel
from support.traffic import conversations_of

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
