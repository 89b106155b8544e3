import gzip
import io
import json
import sys
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duet_machines.plugins import Fragment, Rejected, Unreadable, Usage
from support.traffic import SAMPLES, conversations_of, items_in, needs_samples, script, tokens

LOOKUP = {"type": "function", "function": {"name": "lookup", "parameters": {"type": "object"}}}
GREETING = [("user", "Hi"), ("assistant", "Hello")]


def used(input_, output, **details):
    return {"input_tokens": input_, "output_tokens": output, "input_token_details": details}


def message(kind, content="", **more):
    return {"lc": 1, "type": "constructor", "id": ["langchain", kind], "kwargs": {"content": content, **more}}


def generated(content="Hello", **more):
    return {"generations": [[{"text": content, "message": message("AIMessage", content, **more)}]]}


def run(id_="root", run_type="chain", *, second=0, metadata=None, extra=None, **fields):
    return {
        "id": id_,
        "trace_id": "root",
        "parent_run_id": None if id_ == "root" else "root",
        "session_id": "the-project",
        "run_type": run_type,
        "start_time": f"2026-03-01T10:00:{second:02}",
        "end_time": f"2026-03-01T10:00:{second:02}.5",
        "extra": {"metadata": metadata or {}, **(extra or {})},
    } | fields


def llm(id_="call", **fields):
    inputs = {"messages": [[message("HumanMessage", "Hi")]]}
    return run(id_, "llm", **{"inputs": inputs, "outputs": generated(usage_metadata=used(100, 10))} | fields)


def as_v2(v1):
    v2 = {key: value for key, value in v1.items() if key != "parent_run_id"}
    parents = [v1["parent_run_id"]] if v1["parent_run_id"] else []
    moved = {"metadata": v1["extra"]["metadata"], "extra": {}}
    return v2 | moved | {"run_type": v1["run_type"].upper(), "status": "SUCCESS", "parent_run_ids": parents}


def lines(*documents):
    return "\n".join(map(json.dumps, documents)).encode()


def only(*documents, **options):
    [record] = conversations_of(items_in(lines(*documents), **options))
    return record


def uploaded(whole):
    late = ("outputs", "end_time", "error")
    post = {key: value for key, value in whole.items() if key not in late}
    patch = {key: whole.get(key) for key in ("id", "trace_id", "parent_run_id", *late)}
    return post | {"operation": "post"}, patch | {"operation": "patch"}


def parquet(rows, **options):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file, **options)
    return file.getvalue()


ROOT = run(metadata={"thread_id": "t1"}, prompt_tokens=100, completion_tokens=10, total_cost=0.5)
CALL = llm(total_cost=0.5)


@pytest.mark.parametrize(
    "documents",
    [
        [ROOT, CALL],
        [CALL, ROOT, CALL],
        [[ROOT, CALL]],
        [{"runs": [ROOT, CALL], "cursors": {"next": None}}],
        [{"items": [as_v2(ROOT), as_v2(CALL)], "next_cursor": "more"}, {"items": [], "next_cursor": None}],
        [ROOT | {"child_runs": [CALL]}],
        [ROOT | {"child_runs": [CALL | {"trace_id": None, "parent_run_id": None}]}],
        [ROOT, CALL | {"trace_id": None, "parent_run_id": None, "dotted_order": "2026Zroot.2026Zcall"}],
        [*uploaded(ROOT), *uploaded(CALL)],
        [*reversed([*uploaded(ROOT), *uploaded(CALL)])],
        [{"post": [uploaded(ROOT)[0], uploaded(CALL)[0]]}, {"patch": [uploaded(CALL)[1]]}],
        [{"post": [ROOT, uploaded(CALL)[0]], "patch": [{"id": "call", "outputs": CALL["outputs"]}]}],
    ],
)
def test_every_wrapping_gives_the_same_conversation(documents):
    record = only(*documents)
    assert (record.id, script(record), tokens(record)) == ("t1", GREETING, (100, 0, 10))
    assert (len(record.calls), record.cost) == (1, Decimal("0.5"))
    assert record.started_at == datetime(2026, 3, 1, 10, tzinfo=UTC)


@pytest.mark.parametrize("run_type", ["chain", "tool", "embedding", "retriever"])
def test_only_llm_runs_count(run_type):
    other = llm("root", metadata={"thread_id": "t1"}, total_cost=1) | {"run_type": run_type}
    for documents in ([other], uploaded(other)):
        record = only(*documents)
        assert (record.calls, record.turns, record.cost) == ([], [], None)


def test_a_chain_keeps_none_of_its_payload():
    state = {"messages": [message("HumanMessage", "long " * 1000)]}
    chain = run(inputs=state, outputs=state)
    assert all(len(repr(item)) < 600 for item in items_in(lines(chain, *uploaded(chain))))


def test_a_model_around_a_wrapped_client_is_one_call():
    record = only(run(), llm("outer", total_cost=1), llm("inner", parent_run_id="outer", total_cost=1))
    assert (script(record), tokens(record), record.cost) == (GREETING, (100, 0, 10), 1)


def test_a_cost_summed_over_the_calls_below_is_not_taken():
    outer = llm("outer", prompt_tokens=200, completion_tokens=20, total_cost=2)
    record = only(outer, run("tool", "tool", parent_run_id="outer"), llm(parent_run_id="tool", total_cost=1))
    assert (tokens(record), record.cost) == ((200, 0, 20), None)


COLUMNS = {"prompt_tokens": 100, "completion_tokens": 10}
RAW_ANTHROPIC = {"input_tokens": 20, "output_tokens": 10, "cache_read_input_tokens": 80}
CHOICES = {"choices": [{"message": {"role": "assistant", "content": "Hello"}}]}


@pytest.mark.parametrize(
    ("fields", "usage"),
    [
        ({"outputs": {"usage_metadata": used(100, 10, flex_cache_read=80, flex=20)}}, (100, 10, 80, 0, 0, True)),
        ({"outputs": {}, "metadata": {"usage_metadata": used(100, 10)}}, (100, 10)),
        ({"outputs": generated() | {"llm_output": {"token_usage": COLUMNS}}}, (100, 10)),
        ({"outputs": {"llm_output": {"tokenUsage": {"promptTokens": 100, "completionTokens": 10}}}}, (100, 10)),
        (
            {"outputs": generated(usage_metadata=used(20, 10), response_metadata={"usage": RAW_ANTHROPIC})},
            (100, 10, 80, 0, 0, True),
        ),
        (
            {"outputs": {"usage_metadata": used(100, 10, ephemeral_1h_input_tokens=60)}},
            (100, 10, 0, 60, 60),
        ),
        (
            {"outputs": {"usage_metadata": used(300_000, 10, cache_read=200_000, cache_read_over_200k=50_000)}},
            (300_000, 10, 250_000, 0, 0, True),
        ),
        ({"outputs": {"usage_metadata": used(100, 10) | {"total_tokens": 150}}}, (100, 50)),
        ({"outputs": {"generations": [generated(usage_metadata=used(100, 10))["generations"][0] * 2]}}, (100, 10)),
        ({"outputs": None, **COLUMNS, "prompt_token_details": {"cache_read": 80}}, (100, 10, 80, 0, 0, True)),
        ({"outputs": None, **COLUMNS, "prompt_token_details": {"raw": {"cache_write": 30}}}, (100, 10, 0, 30)),
        ({"outputs": None, "prompt_tokens": 0, "completion_tokens": 0}, None),
        ({"outputs": CHOICES | {"usage_metadata": None}, **COLUMNS}, None),
        ({"outputs": None, "end_time": None, "prompt_tokens": 100, "completion_tokens": 0}, None),
    ],
)  # fmt: skip
def test_usage_is_found_wherever_it_is_logged(fields, usage):
    assert [call.usage for call in only(llm(**fields)).calls] == [usage and Usage(*usage)]


def test_reasoning_as_long_as_the_cache_is_still_output():
    usage = used(1000, 10, cache_read=500) | {
        "total_tokens": 1510,
        "output_token_details": {"reasoning": 500},
    }
    assert tokens(only(llm(outputs={"usage_metadata": usage}))) == (1000, 500, 510)


def test_an_answer_from_langchains_cache_is_free():
    record = only(llm(outputs=generated(usage_metadata=used(100, 10) | {"total_cost": 0}), **COLUMNS))
    assert (script(record), tokens(record), record.cost) == (GREETING, (0, 0, 0), 0)


@pytest.mark.parametrize(("logged", "cost"), [("0.00012", Decimal("0.00012")), (0, None), (None, None)])
def test_a_cost_of_zero_is_unknown(logged, cost):
    assert only(llm(total_cost=logged)).cost == cost


def test_a_failed_call_costs_nothing_and_says_nothing():
    failed = llm("failed", error="Timeout", outputs={"generations": [[]], "type": "LLMResult"})
    post, patch = uploaded(failed | {"prompt_tokens": 100, "completion_tokens": 0})
    record = only(patch, post, llm(second=1))
    assert (script(record), len(record.calls), tokens(record)) == (GREETING, 1, (100, 0, 10))


@pytest.mark.parametrize("logged", ["gpt-4o-2024-08-06", "gpt-4o-2024-08-06gpt-4o-2024-08-06"])
def test_the_answering_model_is_priced_and_the_requested_one_is_the_configuration(logged):
    invoked = {"tools": [LOOKUP], "temperature": 0, "api_key": "secret", "response_format": "<class 'Reply'>"}
    record = only(
        llm(
            metadata={"ls_model_name": "gpt-4o"},
            extra={"invocation_params": invoked},
            inputs={"messages": [[message("SystemMessage", "Be brief."), message("HumanMessage", "Hi")]]},
            outputs=generated(response_metadata={"model_name": logged}),
        )
    )
    [snapshot] = record.snapshots
    assert (record.calls[0].model, snapshot.model) == ("gpt-4o-2024-08-06", "gpt-4o")
    assert (snapshot.prompt, snapshot.tools) == ("Be brief.", [LOOKUP["function"]])
    assert snapshot.parameters == {"temperature": 0}


HI = [{"role": "user", "content": "Hi"}]
HELLO = {"role": "assistant", "content": [{"type": "text", "text": "Hello"}]}


@pytest.mark.parametrize(
    ("inputs", "outputs", "prompt"),
    [
        ({"messages": HI}, CHOICES, None),
        ({"messages": HI, "system": [{"type": "text", "text": "Be brief."}]}, HELLO, "Be brief."),
        (
            {"input": "Hi", "instructions": "Be brief."},
            {"output": [HELLO | {"type": "message"}]},
            "Be brief.",
        ),
        ({"prompts": ["Hi"]}, {"generations": [[{"text": "Hello"}]]}, None),
        ({"user": "u1", "history": HI}, {"output": "Hello"}, None),
        ({"messages": [{"type": "human", "data": {"content": "Hi"}}]}, {"messages": [HELLO]}, None),
    ],
)
def test_the_words_of_every_client_are_read(inputs, outputs, prompt):
    record = only(llm(inputs=inputs, outputs=outputs))
    assert (script(record), record.snapshots[0].prompt) == (GREETING, prompt)


def test_a_prompt_that_is_json_stays_text():
    assert script(only(llm(inputs={"prompts": ['{"order": 1}']})))[0] == ("user", '{"order": 1}')


def test_the_gemini_wrappers_tool_calls_are_read_from_history():
    part = {"type": "function_call", "function_call": {"id": None, "name": "lookup", "arguments": {}}}
    record = only(llm(inputs={"messages": [*HI, {"role": "assistant", "content": [part]}]}))
    assert script(record)[1] == ("assistant", ["lookup"])


@pytest.mark.parametrize(
    "tool",
    [
        {"outputs": {"output": {"type": "tool", "content": "Shipped", "tool_call_id": "c1"}}},
        {"outputs": {"output": "Shipped"}, "extra": {"tool_call_id": "c1"}},
    ],
)
def test_a_last_tool_result_comes_from_the_tools_run(tool):
    asks = llm(outputs=generated("", tool_calls=[{"id": "c1", "name": "lookup", "args": {"order": 1}}]))
    record = only(asks, run("tool", "tool", second=1, **tool))
    assert script(record) == [("user", "Hi"), ("assistant", ["lookup"]), ("tool", "Shipped")]


@pytest.mark.parametrize("key", ["thread_id", "session_id", "conversation_id"])
def test_the_traces_of_a_thread_are_one_conversation(key):
    history = [message("HumanMessage", "Hi"), message("AIMessage", "Hello"), message("HumanMessage", "Bye")]
    later = llm("later", trace_id="later", parent_run_id=None, second=9, inputs={"messages": [history]})
    later["extra"]["metadata"] = {key: "7"}
    record = only(later, run(metadata={key: 7}), llm())
    assert (record.id, tokens(record)) == ("7", (200, 0, 20))
    assert script(record) == [*GREETING, ("user", "Bye"), ("assistant", "Hello")]


def test_without_a_thread_a_trace_is_a_conversation():
    assert only(run(), llm()).id == "root"
    assert only(as_v2(llm()) | {"thread_id": "t2"}).id == "t2"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (["ticket"], "9"),
        (["extra.metadata.ticket"], "9"),
        (["shop.id", "ticket"], "s/9"),
        (["absent"], "root"),
    ],
)
def test_another_key_can_name_the_conversation(fields, expected):
    root = run(metadata={"thread_id": "t1", "ticket": 9, "shop": {"id": "s"}})
    assert only(root, llm(), id_fields=fields).id == expected


@pytest.mark.parametrize(
    ("metadata", "step"),
    [
        ({}, "main"),
        ({"langgraph_node": "triage"}, "triage"),
        ({"langgraph_node": "model", "lc_agent_name": "billing"}, "billing"),
        ({"langgraph_node": "summarise", "lc_agent_name": "billing"}, "summarise"),
    ],
)
def test_the_step_is_the_node_or_the_agent(metadata, step):
    assert only(run(metadata=metadata), llm()).calls[0].step == step


def test_own_metadata_and_feedback_are_kept():
    noise = {"ls_provider": "x", "LANGSMITH_PROJECT": "p", "langgraph_step": 1, "revision_id": "abc"}
    stats = {
        "resolved": {"n": 2, "avg": 0.0, "values": {}},
        "tone": {"n": 3, "avg": None, "values": {"curt": 1, "warm": 2}},
        "note": {"n": 1, "avg": None, "comments": ["Call me"]},
    }
    record = only(run(metadata=noise | {"plan": {"name": "pro"}}, feedback_stats=stats), llm())
    assert record.metadata == {"metadata.plan.name": "pro", "feedback.resolved": 0, "feedback.tone": "warm"}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"id": None}, "it has no `id`"),
        ({"trace_id": None}, "no `trace_id`"),
        ({"start_time": "soon"}, "is not a time"),
        ({"outputs": '{"generations": [['}, "`outputs` is not a JSON object"),
        ({"total_cost": "cheap"}, "not an amount in dollars"),
    ],
)
def test_a_bad_run_is_rejected_alone(fields, cause):
    first, rejected, last = items_in(lines({"runs": [llm("a"), llm("bad") | fields, llm("b")]}))
    assert (first.id, last.id) == ("a", "b")
    assert cause in rejected.cause
    assert rejected.position == ("run 2" if "id" in fields else "run 'bad'")


def test_unreadable_messages_do_not_lose_the_tokens():
    rejected, fragment = items_in(lines(llm(inputs={"messages": [{"role": "narrator", "content": "Hi"}]})))
    assert "tokens were kept" in rejected.cause
    assert fragment.usage == Usage(100, 10)


KEYS = st.sampled_from(
    ["generations", "message", "messages", "kwargs", "usage_metadata", "input_token_details", "output", "type",
     "metadata", "invocation_params", "tools", "role", "content", "values", "avg", "raw", "promptTokens", "model"]
)  # fmt: skip
JUNK = st.recursive(
    st.sampled_from([None, True, 0, 7, 1.5, "", "tool", "{"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
FIELDS = [
    *llm(),
    *COLUMNS,
    "metadata",
    "feedback_stats",
    "prompt_token_details",
    "parent_run_ids",
    "child_runs",
]


@settings(max_examples=300, deadline=None)
@given(st.dictionaries(st.sampled_from(FIELDS), JUNK, max_size=3))
def test_no_shape_crashes_the_reader(fields):
    items = items_in(lines({"runs": [llm(), llm() | fields]}))
    assert all(isinstance(item, Fragment | Rejected) for item in items)


def exported(number):
    call = llm(metadata={"thread_id": f"t{number}"})
    return {key: json.dumps(call[key]) for key in ("inputs", "outputs", "extra")} | {
        "id": UUID(int=number).bytes,
        "trace_id": str(UUID(int=number)),
        "parent_run_ids": [],
        "run_type": "llm",
        "start_time": datetime(2026, 3, 1, 10, tzinfo=UTC).replace(tzinfo=None),
        "feedback_stats": '{"resolved": {"avg": 1}}' if number else "null",
        "total_cost": Decimal("0.000021"),
    }


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_bulk_export_is_read(pack):
    records = conversations_of(items_in(pack(parquet([*map(exported, range(300))], row_group_size=200))))
    assert (len(records), tokens(*records)) == (300, (30_000, 0, 3_000))
    last = records[-1]
    assert (last.id, script(last), last.cost) == ("t299", GREETING, Decimal("0.000021"))
    assert (last.metadata["feedback.resolved"], last.started_at) == (1, datetime(2026, 3, 1, 10, tzinfo=UTC))


def test_an_export_that_cannot_be_read_says_why(monkeypatch):
    whole = parquet([exported(1)])
    for damaged in (whole[:-20], whole[:4] + b"\xff" * 200 + whole[204:]):
        with pytest.raises(Unreadable, match="damaged or cut short"):
            items_in(damaged)
    with pytest.raises(Unreadable, match="no column run_type"):
        items_in(parquet([{"id": "a", "dotted_order": "2026Za"}]))
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(Unreadable, match=r"Install duet-machines\[parquet\]"):
        items_in(whole)


@needs_samples
@pytest.mark.parametrize(
    ("name", "question", "expected"),
    [
        ("albums_tracks", "Which albums have the most tracks?", (6907, 3840, 406)),
        ("genres_revenue", "Which 3 genres generated the most revenue?", (3327, 1152, 302)),
    ],
)
def test_recorded_langgraph_agents(name, question, expected):
    file = SAMPLES / "langsmith" / f"langgraph-{name}.jsonl"
    [record] = conversations_of(items_in(file, file))
    assert tokens(record) == expected
    assert [turn.role for turn in record.turns] == ["user", *["assistant", "tool"] * 3, "assistant"]
    said = [words for _, words in script(record)]
    assert said[0] == question
    assert said[1:6:2] == [["execute_sql_query"], ["get_database_schema"], ["execute_sql_query"]]
    assert [(call.model, call.step) for call in record.calls] == [("gpt-4o-mini-2024-07-18", "model")] * 4
    [snapshot] = record.snapshots
    assert (snapshot.model, len(snapshot.tools), record.metadata) == ("gpt-4o-mini", 2, {})


@needs_samples
@pytest.mark.parametrize(
    ("name", "usage"),
    [
        ("", Usage(9, 9, caching_reported=True)),
        ("-stream", Usage(9, 9, caching_reported=True)),
        ("-stream-no-usage", None),
    ],
)
def test_recorded_wrapped_clients(name, usage):
    [record] = conversations_of(items_in(SAMPLES / "langsmith" / f"py-wrap-openai{name}.json"))
    assert script(record) == [("user", "howdy"), ("assistant", "Howdy! How can I assist you today?")]
    assert [(call.model, call.usage) for call in record.calls] == [("gpt-4o-mini-2024-07-18", usage)]


def test_a_page_is_recognised_though_its_first_run_is_damaged():
    rejected, *kept = items_in(json.dumps({"runs": [None, run(), llm()]}).encode())
    assert isinstance(rejected, Rejected)
    assert script(*conversations_of(kept)) == GREETING
