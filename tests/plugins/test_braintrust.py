import itertools
import json
from decimal import Decimal

import pytest

from duet_machines.plugins import Rejected, Usage
from support.traffic import SAMPLES, conversations_of, items_in, needs_samples, script, tokens

START = 1_790_000_000
ticks = itertools.count()

ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where is A1042?"}]
SHIPPED = [("user", "Where is A1042?"), ("assistant", "Shipped.")]


def span(id_, type_="task", parent=None, trace="t1", name="work", purpose=None, metrics=None, **fields):
    start = START + next(ticks)
    return {
        "id": f"row-{id_}",
        "span_id": id_,
        "root_span_id": trace,
        "span_parents": parent and [parent],
        "_xact_id": "1000197156529054261",
        "span_attributes": {"name": name, "type": type_, "purpose": purpose},
        "metrics": {"start": start, "end": start + 0.5, **(metrics or {})},
        **fields,
    }


def choices(text):
    return [{"index": 0, "message": {"role": "assistant", "content": text}}]


def llm(id_="call", parent="root", **fields):
    usual = {
        "input": ASKED,
        "output": choices("Shipped."),
        "metadata": {"model": "gpt-4o"},
        "metrics": {"prompt_tokens": 100, "completion_tokens": 10, "tokens": 110},
    }
    return span(id_, "llm", parent, **usual | fields)


def read(*spans, **options):
    return conversations_of(items_in(json.dumps(spans).encode(), **options))


def only(*spans, **options):
    [conversation] = read(*spans, **options)
    return conversation


@pytest.mark.parametrize(
    "written",
    [
        lambda rows: json.dumps(rows[1]),
        lambda rows: json.dumps(rows, indent=2),
        lambda rows: "\r\n\r\n".join(map(json.dumps, rows)),
        lambda rows: json.dumps({"events": rows, "cursor": "next"}) + '\n{"events": []}',
        lambda rows: '{"data": [], "schema": {}}\n' + json.dumps({"data": rows, "schema": {}}),
        lambda rows: json.dumps(
            [{k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()} for row in rows]
        ),
    ],
    ids=["alone", "list", "lines", "fetch", "query", "columns as text"],
)
def test_every_way_of_saving_spans_reads_alike(written):
    [conversation] = conversations_of(items_in(written([span("root"), llm()]).encode()))
    assert (conversation.id, script(conversation), tokens(conversation)) == ("t1", SHIPPED, (100, 0, 10))


def test_the_highest_transaction_wins_in_any_order():
    early = llm(_xact_id="999", output=None, metrics={})
    late = llm(_xact_id="1000")
    for rows in ([early, late], [late, early, late]):
        assert (script(only(*rows)), tokens(only(*rows))) == (SHIPPED, (100, 0, 10))


def test_only_leaf_model_spans_count():
    totals = {"prompt_tokens": 200, "completion_tokens": 20}
    conversation = only(
        span("root", metrics=totals),
        span("summary", parent="root", metrics=totals),
        llm("wrapper", metrics=totals),
        llm("first", "wrapper"),
        llm("second", "wrapper"),
    )
    assert (len(conversation.calls), tokens(conversation)) == (2, (200, 0, 20))


def test_scorers_cost_nothing_and_their_scores_are_kept():
    conversation = only(
        span("root", scores={"thumbs": 1, "pending": None}),
        llm(),
        span("rule", "automation", "root"),
        span("scorer", "score", "rule", scores={"Resolved": 0.75}),
        llm("judge", "scorer", output=choices("A")),
        llm("orphaned-judge", "not-exported", purpose="scorer"),
    )
    assert (script(conversation), tokens(conversation)) == (SHIPPED, (100, 0, 10))
    assert conversation.metadata == {"scores.thumbs": 1, "scores.Resolved": 0.75}


def test_a_score_alone_is_no_conversation():
    assert read(span("scorer", "score", "root", scores={"Resolved": 1}), llm("judge", "scorer")) == []


@pytest.mark.parametrize(
    ("metrics", "usage"),
    [
        ({"prompt_cached_tokens": 600, "tokens": 1050}, Usage(1000, 50, 600, caching_reported=True)),
        ({"prompt_cached_tokens": 4000, "tokens": 1050}, Usage(5000, 50, 4000, caching_reported=True)),
        ({"prompt_cached_tokens": 600, "tokens": 1650}, Usage(1600, 50, 600, caching_reported=True)),
        ({"prompt_cache_creation_tokens": 300}, Usage(1000, 50, cache_write=300)),
        (
            {"prompt_cache_creation_5m_tokens": 200.0, "prompt_cache_creation_1h_tokens": 100.0},
            Usage(1000, 50, cache_write=300, cache_write_1h=100),
        ),
        (
            {"prompt_cache_creation_tokens": 300, "prompt_cache_creation_5m_tokens": 300},
            Usage(1000, 50, cache_write=300),
        ),
        ({"completion_reasoning_tokens": 30, "tokens": 1050}, Usage(1000, 50)),
        ({"completion_reasoning_tokens": 30, "tokens": 1080}, Usage(1000, 80)),
        ({"completion_reasoning_tokens": 300}, Usage(1000, 350)),
        ({"cached": 1}, Usage(0, 0)),
        ({"cached": 0}, Usage(1000, 50)),
        ({"completion_tokens": None}, None),
        ({"prompt_tokens": -1}, None),
    ],
)
def test_metrics_are_normalised(metrics, usage):
    [call] = only(llm(metrics={"prompt_tokens": 1000, "completion_tokens": 50} | metrics)).calls
    assert call.usage == usage


@pytest.mark.parametrize(
    ("prompt_tokens", "streamed_output", "expected"),
    [(2000, 50, (3200, 1200, 50)), (3200, 50, (3200, 1200, 50)), (3200, 1, (3200, 1200, 50))],
    ids=["cache on top", "cache inside", "early counts"],
)
def test_the_response_shows_where_a_small_cache_was_counted(prompt_tokens, streamed_output, expected):
    usage = {"input_tokens": 2000, "cache_read_input_tokens": 1200, "output_tokens": streamed_output}
    metrics = {"prompt_tokens": prompt_tokens, "prompt_cached_tokens": 1200, "completion_tokens": 50}
    output = {"role": "assistant", "content": "Shipped.", "usage": usage}
    assert tokens(only(llm(metrics=metrics | {"tokens": prompt_tokens + 50}, output=output))) == expected


def test_the_estimated_cost_is_reported_only_when_every_call_has_one():
    priced = {"prompt_tokens": 100, "completion_tokens": 10, "estimated_cost": 0.00035000000000000005}
    assert only(llm("a", metrics=priced), llm("b", metrics=priced)).cost == Decimal("0.0007")
    assert only(llm("a", metrics=priced), llm("b")).cost is None


TEXT = [{"type": "text", "text": "Shipped."}]
QUESTION = ASKED[1]
SHAPES = {
    "openai": (ASKED, choices("Shipped."), {}),
    "responses": (
        "Where is A1042?",
        [
            {"type": "reasoning", "summary": []},
            {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": "Shipped."}],
            },
        ],
        {"instructions": "Be brief."},
    ),
    "anthropic": (ASKED[::-1], {"role": "assistant", "content": TEXT}, {"provider": "anthropic"}),
    "anthropic blocks": ([QUESTION], TEXT, {"system": [{"type": "text", "text": "Be brief."}]}),
    "gemini": (
        {
            "contents": [{"role": "user", "parts": [{"text": "Where is A1042?"}]}],
            "config": {"systemInstruction": {"parts": [{"text": "Be brief."}]}},
        },
        {"candidates": [{"content": {"role": "model", "parts": [{"text": "Shipped."}]}}]},
        {},
    ),
    "gemini parts": (
        {"contents": [{"text": "Where is A1042?"}], "config": {"system_instruction": "Be brief."}},
        {"candidates": [{"content": {"role": "model", "parts": [{"text": "Shipped."}]}}]},
        {},
    ),
    "bedrock": (ASKED, [{"role": "assistant", "content": [{"text": "Shipped."}]}], {}),
    "langchain": (
        [[{"type": "system", "content": "Be brief."}, {"type": "human", "content": "Where is A1042?"}]],
        {"generations": [[{"message": {"type": "ai", "content": "Shipped."}}]]},
        {},
    ),
    "vercel": ({"system": "Be brief.", "prompt": "Where is A1042?"}, {"content": TEXT}, {}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_providers_content_is_read(shape):
    sent, output, metadata = SHAPES[shape]
    conversation = only(llm(input=sent, output=output, metadata=metadata))
    assert (conversation.snapshots[0].prompt, script(conversation)) == ("Be brief.", SHIPPED)


def test_responses_that_begin_with_a_hosted_tool_are_read():
    output = [{"type": "web_search_call", "status": "completed"}, SHAPES["responses"][1][1]]
    assert script(only(llm(output=output))) == SHIPPED


@pytest.mark.parametrize(
    "result",
    [
        {"output": {"type": "tool", "tool_call_id": "c1", "content": "in transit"}},
        {"output": "in transit", "metadata": {"tool_call_id": "c1"}},
    ],
)
def test_a_tools_span_gives_the_last_result(result):
    output = [{"type": "function_call", "call_id": "c1", "name": "lookup", "arguments": "{}"}]
    conversation = only(llm(output=output), span("tool", "tool", "root", **result))
    assert script(conversation)[1:] == [("assistant", ["lookup"]), ("tool", "in transit")]


def test_the_snapshot_is_the_request_and_the_call_is_the_response():
    request = {
        "model": "gpt-4o",
        "temperature": 0.2,
        "tools": [{"function": {"name": "lookup"}}],
        "api_key": "k",
    }
    conversation = only(llm(metadata={"model": "gpt-4o-2024-05-13", "invocation_params": request}))
    [snapshot], [call] = conversation.snapshots, conversation.calls
    assert (snapshot.model, call.model) == ("gpt-4o", "gpt-4o-2024-05-13")
    assert (snapshot.tools, snapshot.parameters) == ([{"name": "lookup"}], {"temperature": 0.2})

    conversation = only(llm(output={"model": "gpt-4o-2024-05-13", "choices": choices("Shipped.")}))
    assert (conversation.snapshots[0].model, conversation.calls[0].model) == ("gpt-4o", "gpt-4o-2024-05-13")


@pytest.mark.parametrize(
    ("around", "step"),
    [
        ({"metadata": {"metadata": {"langgraph_node": "triage"}}}, "triage"),
        ({"metadata": {"agent_name": "triage"}}, "triage"),
        ({"name": "triage", "metadata": {"handoffs": [], "tools": ["lookup"]}}, "triage"),
        ({"name": "handle_request"}, "main"),
    ],
)
def test_a_node_or_an_agent_is_a_step(around, step):
    assert [call.step for call in only(span("root", **around), llm()).calls] == [step]


@pytest.mark.parametrize(
    ("field", "metadata"),
    [
        ("chat", {"chat": 7}),
        ("metadata.chat", {"chat": "7"}),
        ("chat", {"metadata": {"chat": "7"}}),
        ("chat.id", {"chat": {"id": "7"}}),
        ("chat.id", {"chat.id": "7"}),
    ],
)
def test_traces_with_one_id_are_one_conversation(field, metadata):
    history = [*ASKED, {"role": "assistant", "content": "Shipped."}, {"role": "user", "content": "Thanks."}]
    spans = [
        span("root", metadata=metadata),
        llm(),
        span("root", trace="t2", metadata=metadata),
        llm(trace="t2", input=history, output=choices("Welcome.")),
        llm(trace="t3"),
    ]
    joined, unnamed = read(*spans, id_fields=[field])
    assert (joined.id, unnamed.id, tokens(joined)) == ("7", "t3", (200, 0, 20))
    assert script(joined) == [*SHIPPED, ("user", "Thanks."), ("assistant", "Welcome.")]
    assert len(read(*spans)) == 3


def test_only_the_applications_metadata_is_kept():
    own = {"status": "solved", "customer": {"tier": "gold"}, "braintrust.parent": "project_name:shop"}
    call = {
        "model": "gpt-4o",
        "status": "completed",
        "stream": True,
        "metadata": {"ls_provider": "x", "ab": "b"},
    }
    assert only(span("root", metadata=own), llm(metadata=call)).metadata == {
        "metadata.status": "solved",
        "metadata.customer.tier": "gold",
        "metadata.ab": "b",
    }


def test_words_on_the_root_serve_when_the_calls_have_none():
    root = span("root", input="Where is A1042?", output="Shipped.")
    assert script(only(root, llm(input=None, output=None))) == SHIPPED
    assert read(span("root", input={"job": 3}, output={"ok": True})) == []


def test_embeddings_are_paid_for_but_are_not_turns():
    embedding = {"input": "A1042", "output": {"embedding_length": 3}, "metadata": {"model": "embedder"}}
    conversation = only(
        llm("moderation", name="Moderation", input="Where is A1042?", output={}, metrics={}),
        llm("embedding", name="look up", metrics={"prompt_tokens": 4, "tokens": 4}, **embedding),
        llm(name="rerank answers"),
    )
    assert script(conversation) == SHIPPED
    assert [(c.step, c.usage) for c in conversation.calls] == [
        ("embedding", Usage(4, 0)),
        ("main", Usage(100, 10)),
    ]


def test_a_type_set_by_the_application_may_be_in_capitals():
    assert tokens(only(llm() | {"span_attributes": {"type": "LLM"}})) == (100, 0, 10)


def test_a_failed_call_without_usage_is_not_counted():
    assert len(only(llm("failed", error="429", output=None, metrics={}), llm()).calls) == 1


def test_a_bad_row_is_rejected_and_its_neighbours_are_kept():
    rows = [7, llm("a", _xact_id="new"), llm("b") | {"metrics": [1]}, llm("c", trace=None), llm()]
    items = items_in(json.dumps({"events": rows}).encode())
    assert [(item.position, item.cause) for item in items[:-1]] == [
        ("row 1", "it is not a JSON object"),
        ("span 'a'", "its `_xact_id` is not a transaction number"),
        ("span 'b'", "its `metrics` is not an object"),
        ("span 'c'", "it has no `root_span_id`"),
    ]
    assert tokens(*conversations_of(items[-1:])) == (100, 0, 10)


def test_a_count_too_large_for_a_float_is_left_out():
    odd = {"prompt_cache_creation_5m_tokens": 0.0, "prompt_cache_creation_1h_tokens": 10**400}
    assert tokens(only(llm(metrics={"prompt_tokens": 100, "completion_tokens": 10, **odd}))) == (100, 0, 10)


def test_unreadable_words_do_not_lose_the_tokens():
    notice, kept = items_in(json.dumps(llm(input=[{"role": "narrator", "content": "Once"}])).encode())
    assert isinstance(notice, Rejected)
    assert "unknown role 'narrator'" in notice.cause
    assert tokens(*conversations_of([kept])) == (100, 0, 10)


@needs_samples
@pytest.mark.parametrize(
    ("name", "model", "usage", "question", "answer"),
    [
        ("btql-openai-tool-call", "gpt-4o", Usage(85, 16), "What is the weather", ["get_weather"]),
        (
            "btql-anthropic",
            "claude-sonnet-4-5-20250929",
            Usage(12 + 1365, 5, cache_write=1365, caching_reported=True),
            "What is the capital",
            "Paris.",
        ),
        ("btql-bedrock", "us.amazon.nova-lite-v1:0", Usage(6, 81), "count to 10", "Sure, here we go:"),
        (
            "span-langchain-tools",
            "claude-sonnet-4-20250514",
            Usage(444, 101, caching_reported=True),
            "What is 127",
            ["calculate"],
        ),
    ],
)
def test_recordings(name, model, usage, question, answer):
    file = SAMPLES / "braintrust" / f"{name}.json"
    [conversation] = conversations_of(items_in(file, file))
    assert [(call.model, call.usage) for call in conversation.calls] == [(model, usage)]
    (asker, asked), (answerer, answered) = script(conversation)
    assert (asker, answerer) == ("user", "assistant")
    assert (asked[: len(question)], answered[: len(answer)]) == (question, answer)
    assert conversation.metadata.keys() <= {"metadata.client"}
