"""A conversation, and how each source would write it down. Nothing here uses the importers' code."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256

from hypothesis import strategies as st

from support import otlp

PROMPT, MODEL, NOON = "Be brief.", "gpt-4o", 1_793_707_200


@dataclass(frozen=True)
class Said:
    role: str
    text: str = ""
    calls: tuple = ()
    """Each is an id, a name and arguments."""
    answers: str | None = None
    tokens: tuple | None = None
    """Input, cached and output."""


@dataclass(frozen=True)
class Talk:
    id: str
    turns: tuple

    def exchanges(self):
        """Each model call's number, what it was sent, and its answer."""
        for number, turn in enumerate(self.turns):
            if turn.tokens:
                yield number, (Said("system", PROMPT), *self.turns[:number]), turn

    def hex(self, *what, digits=32):
        return sha256(repr((self.id, what)).encode()).hexdigest()[:digits]


# People repeat themselves, and what they say may look like JSON.
texts = st.sampled_from(
    ["yes", "yes", "[]", "{}", "null", "0", '{"a": 1}', '["a", "b"]', "[1] See"]
) | st.text(min_size=1, max_size=8).filter(str.strip)
tokens = st.tuples(st.integers(1, 10**6), st.integers(0, 10**6), st.integers(0, 10**5)).map(
    lambda drawn: (drawn[0] + drawn[1], *drawn[1:])
)
tools = st.tuples(st.sampled_from(["find", "refund"]), st.dictionaries(texts, texts, max_size=1), texts)
rounds = st.tuples(texts, st.lists(st.lists(tools, min_size=1, max_size=2), max_size=2), texts)


@st.composite
def talks(draw):
    turns = []
    for asked, steps, answered in draw(st.lists(rounds, min_size=1, max_size=3)):
        turns.append(Said("user", asked))
        for step in steps:
            ids = [f"call_{len(turns)}_{number}" for number in range(len(step))]
            calls = tuple((id_, name, given) for id_, (name, given, _) in zip(ids, step, strict=True))
            turns.append(Said("assistant", calls=calls, tokens=draw(tokens)))
            turns += [Said("tool", each[2], answers=id_) for id_, each in zip(ids, step, strict=True)]
        turns.append(Said("assistant", answered, tokens=draw(tokens)))
    return Talk("talk", tuple(turns))


def short_talk(id_):
    asks = Said("assistant", calls=(("call_1", "find", {"order": "A1"}),), tokens=(100, 60, 10))
    answer = Said("assistant", "Sent.", tokens=(120, 0, 5))
    return Talk(id_, (Said("user", "Where is A1?"), asks, Said("tool", "shipped", answers="call_1"), answer))


def at(number):
    return datetime.fromtimestamp(NOON + number, UTC).isoformat()


def message(said):
    calls = [
        {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for id_, name, given in said.calls
    ]
    more = {"tool_calls": calls, "tool_call_id": said.answers}
    return {"role": said.role, "content": said.text or None} | {k: v for k, v in more.items() if v}


def usage(said):
    prompt, cached, completion = said.tokens
    counts = {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
    return counts | {"prompt_tokens_details": {"cached_tokens": cached}}


def request(sent):
    tools = [{"type": "function", "function": otlp.LOOKUP}]
    return {"model": MODEL, "messages": list(map(message, sent)), "temperature": 0.5, "tools": tools}


def response(said):
    return {"model": MODEL, "choices": [{"index": 0, "message": message(said)}], "usage": usage(said)}


def chat(talk):
    messages = [
        message(said) | ({"model": MODEL, "usage": usage(said), "at": at(number)} if said.tokens else {})
        for number, said in enumerate(talk.turns)
    ]
    config = {"prompt": PROMPT, "values": {"plan": "gold"}, "tools": [otlp.LOOKUP], "parameters": {"seed": 1}}
    news = {"outcomes": {"paid": "9.50"}, "metadata": {"plan": "gold"}, "cost": 0.01, "ending": "solved"}
    return [{"id": talk.id, "started_at": at(0), "messages": messages, "config": config, **news}]


def chat_calls(talk):
    return [
        {"thread_id": talk.id, "timestamp": at(n), "request": request(sent), "response": response(said)}
        for n, sent, said in talk.exchanges()
    ]


def chat_exchanges(talk):
    return [
        {
            "id": talk.id,
            "exchange": {"id": n, "at": at(n), "request": request(sent), "response": response(said)},
        }
        for n, sent, said in talk.exchanges()
    ]


def langchain(said):
    kind = {"user": "Human", "assistant": "AI"}.get(said.role, said.role.title())
    fields = {"content": said.text, "tool_call_id": said.answers}
    fields["tool_calls"] = [{"id": id_, "name": name, "args": given} for id_, name, given in said.calls]
    return {"lc": 1, "type": "constructor", "id": ["langchain", f"{kind}Message"], "kwargs": fields}


def langsmith(talk, *, wrapped_client):
    """The chain around each call repeats its tokens."""
    runs = []
    for number, sent, said in talk.exchanges():
        root, (prompt, cached, completion) = talk.hex(number), said.tokens
        shared = {"trace_id": root, "start_time": at(number), "end_time": at(number + 0.5)}
        shared |= {"prompt_tokens": prompt, "completion_tokens": completion, "total_cost": 0.01}
        answer = langchain(said)
        answer["kwargs"]["usage_metadata"] = {
            "input_tokens": prompt,
            "output_tokens": completion,
            "input_token_details": {"cache_read": cached, "cache_read_over_200k": 0.0},
        }
        words = {
            "inputs": {"messages": [list(map(langchain, sent))]},
            "outputs": {"generations": [[{"text": said.text, "message": answer}]]},
            "extra": {"metadata": {"ls_model_name": MODEL}},
        }
        words = {"inputs": request(sent), "outputs": response(said)} if wrapped_client else words
        thread = {"extra": {"metadata": {"thread_id": talk.id}}, "feedback_stats": {"good": {"avg": 1}}}
        runs.append(shared | thread | {"id": root, "run_type": "chain"})
        runs.append(shared | words | {"id": f"{root}-llm", "run_type": "llm", "parent_run_id": root})
    return runs


def braintrust(talk):
    rows = []
    for number, sent, said in talk.exchanges():
        root, (prompt, cached, completion) = talk.hex(number), said.tokens
        metrics = {"start": NOON + number, "end": NOON + number + 0.5, "estimated_cost": 0.01}
        metrics |= {"prompt_tokens": prompt, "prompt_cached_tokens": cached, "completion_tokens": completion}
        metrics |= {"prompt_cache_creation_5m_tokens": 0.0, "prompt_cache_creation_1h_tokens": 0}
        shared = {"root_span_id": root, "_xact_id": "1000197156529054261", "metrics": metrics}
        task = {
            "span_attributes": {"type": "task"},
            "metadata": {"thread_id": talk.id},
            "scores": {"good": 1},
        }
        call = {"span_attributes": {"type": "llm", "name": "Chat"}, "metadata": {"model": MODEL}}
        call |= {"input": list(map(message, sent)), "output": response(said)["choices"]}
        rows += [
            shared | task | {"span_id": root},
            shared | call | {"span_id": "call", "span_parents": [root]},
        ]
    return rows


def vapi_call(talk):
    def spoken(said):
        if said.calls:
            return {"role": "tool_calls", "message": "", "toolCalls": message(said)["tool_calls"]}
        if said.answers:
            return {"role": "tool_call_result", "toolCallId": said.answers, "result": said.text}
        return {"role": said.role.replace("assistant", "bot"), "message": said.text, "time": NOON * 1000}

    totals = map(sum, zip(*(said.tokens for said in talk.turns if said.tokens), strict=True))
    used = dict(zip(("promptTokens", "cachedPromptTokens", "completionTokens"), totals, strict=True))
    call = {"id": talk.id, "orgId": "org", "startedAt": at(0), "endedReason": "customer-ended-call"}
    call["assistant"] = {"model": {"model": MODEL, "maxTokens": 250, "tools": [{"function": otlp.LOOKUP}]}}
    call["artifact"] = {"messages": list(map(spoken, (Said("system", PROMPT), *talk.turns)))}
    call["costs"] = [{"type": "model", "model": {"model": MODEL}, "cost": 0.01, **used}]
    return [call | {"customer": {"number": "+14155550100"}, "analysis": {"successEvaluation": "true"}}]


def vapi_report(talk):
    [call] = vapi_call(talk)
    begun = {"id": call.pop("id"), "orgId": call.pop("orgId"), "status": "ringing"}
    return [{"message": {"type": "end-of-call-report", "call": begun, **call}}]


def flat(prefix, value):
    if not isinstance(value, dict | list):
        return {} if value is None else {prefix: value}
    inner = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, each in inner for key, leaf in flat(f"{prefix}.{name}", each).items()}


def counts(prefix, names, said):
    return otlp.under(prefix, dict(zip(names.split(), said.tokens, strict=True)))


def conventions(_, said):
    own = {"gen_ai.operation.name": "chat", "gen_ai.request.model": MODEL, "gen_ai.request.temperature": 0.5}
    return own | counts("gen_ai.usage.", "input_tokens cache_read.input_tokens output_tokens", said)


def current(sent, said, write=json.dumps):
    def parts(each):
        if each.answers:
            return [{"type": "tool_call_response", "id": each.answers, "response": each.text}]
        calls = [{"type": "tool_call", "id": i, "name": n, "arguments": given} for i, n, given in each.calls]
        return calls or [{"type": "text", "content": each.text}]

    return conventions(sent, said) | {
        "gen_ai.system_instructions": write(parts(sent[0])),
        "gen_ai.input.messages": write([{"role": each.role, "parts": parts(each)} for each in sent[1:]]),
        "gen_ai.output.messages": write([{"role": "assistant", "parts": parts(said)}]),
    }


def openllmetry(sent, said):
    def written(each):
        calls = [{"id": i, "name": name, "arguments": json.dumps(given)} for i, name, given in each.calls]
        return message(each) | {"tool_calls": calls}

    return (
        {"llm.request.type": "chat", "gen_ai.request.model": MODEL}
        | counts("gen_ai.usage.", "prompt_tokens cache_read_input_tokens completion_tokens", said)
        | flat("gen_ai", {"prompt": list(map(written, sent)), "completion": [written(said)]})
    )


def openinference(sent, said):
    def written(each):
        calls = [{"tool_call": call} for call in message(each).get("tool_calls", ())]
        return {"message": message(each) | {"tool_calls": calls}}

    return (
        {"openinference.span.kind": "LLM", "llm.model_name": MODEL, "llm.cost.total": 0.01}
        | counts("llm.token_count.", "prompt prompt_details.cache_read completion", said)
        | flat("llm", {"input_messages": list(map(written, sent)), "output_messages": [written(said)]})
    )


def vercel(sent, said):
    def content(each):
        if each.answers:
            output = {"type": "text", "value": each.text}
            return [{"type": "tool-result", "toolCallId": each.answers, "output": output}]
        calls = [{"type": "tool-call", "toolCallId": i, "toolName": n, "input": a} for i, n, a in each.calls]
        return calls or [{"type": "text", "text": each.text}]

    answer = {"toolCalls": json.dumps(content(said))} if said.calls else {"text": said.text}
    return (
        {"ai.operationId": "ai.generateText.doGenerate", "ai.model.id": MODEL}
        | counts("ai.usage.", "inputTokens cachedInputTokens outputTokens", said)
        | {"ai.prompt.messages": json.dumps([{"role": each.role, "content": content(each)} for each in sent])}
        | otlp.under("ai.response.", answer)
    )


def adk(sent, said):
    def content(each):
        parts = [{"function_call": {"id": i, "name": name, "args": given}} for i, name, given in each.calls]
        if each.answers:
            parts = [{"function_response": {"id": each.answers, "response": each.text}}]
        return {"role": "model" if each.tokens else "user", "parts": parts or [{"text": each.text}]}

    asked = {"config": {"system_instruction": PROMPT}, "contents": list(map(content, sent[1:]))}
    used = counts("", "prompt_token_count cached_content_token_count candidates_token_count", said)
    return {
        "gen_ai.request.model": MODEL,
        "gcp.vertex.agent.llm_request": json.dumps(asked),
        "gcp.vertex.agent.llm_response": json.dumps({"content": content(said), "usage_metadata": used}),
    }


def spans(talk, dialect):
    """The agent's span around each call repeats its tokens."""
    written = []
    for number, sent, said in talk.exchanges():
        agent = {"gen_ai.operation.name": "invoke_agent", "session.id": talk.id, "duet.outcomes.paid": True}
        outer, trace = 2 * number + 1, talk.hex(number)
        written.append(otlp.span(outer, conventions(sent, said) | agent, traceId=trace))
        written.append(otlp.span(outer + 1, dialect(sent, said), outer, traceId=trace))
    return written


def spans_and_events(talk):
    """The words come as log records, one to a message."""
    written = spans(talk, conventions)
    for number, sent, said in talk.exchanges():
        events = [(f"gen_ai.{each.role}.message", message(each) | {"id": each.answers}) for each in sent]
        events.append(("gen_ai.choice", {"index": 0, "message": message(said)}))
        written += [
            otlp.log(2 * number + 2, name, body, at=place, traceId=talk.hex(number))
            for place, (name, body) in enumerate(events)
        ]
    return written


def otlp_requests(entries):
    records = [entry for entry in entries if "eventName" in entry]
    own = [entry for entry in entries if "eventName" not in entry]
    return [otlp.traces(*own)] * bool(own) + [otlp.logs(*records)] * bool(records)


DIALECTS = {
    "current": current,
    "structured": partial(current, write=list),
    "openllmetry": openllmetry,
    "openinference": openinference,
    "vercel": vercel,
    "adk": adk,
}
FORMATS = {
    "chat": (chat, list),
    "chat calls": (chat_calls, list),
    "chat exchanges": (chat_exchanges, list),
    "langsmith chains": (partial(langsmith, wrapped_client=False), lambda runs: [{"runs": runs}]),
    "langsmith client": (partial(langsmith, wrapped_client=True), list),
    "braintrust": (braintrust, lambda rows: [{"events": rows}]),
    "vapi call": (vapi_call, list),
    "vapi report": (vapi_report, list),
    "otel events": (spans_and_events, otlp_requests),
    "otel flat": (partial(spans, dialect=current), lambda listed: [{"spans": listed}]),
    **{f"otel {name}": (partial(spans, dialect=each), otlp_requests) for name, each in DIALECTS.items()},
}
"""For each, what writes a conversation's entries, and what makes documents of a batch of entries."""
