import gzip
import json
import threading
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duet_machines.core.chat.streams import Gathered
from duet_machines.gateway.events import Framer, read_event
from support.gateway import BREAK, DONE, HELLO, ROLE, STOP, USAGE_EVENT, event, has, last_error, streams
from support.product import eventually
from support.provider import USAGE, after, error
from support.stored import said
from support.traffic import SAMPLES, needs_samples

WITH_USAGE = {"stream": True, "stream_options": {"include_usage": True}}


def used(prompt, completion):
    return {"prompt_tokens": prompt, "completion_tokens": completion}


def in_pieces(data, size):
    return [step for start in range(0, len(data), size) for step in (data[start : start + size], 0.001)]


def test_each_event_arrives_before_the_next_is_sent(gateway):
    events = [b": keep-alive\n\n", ROLE, event("Hel"), event("lo"), STOP, DONE]
    gates = [threading.Event() for _ in events]
    gateway.answers(streams(*(step for pair in zip(events, gates, strict=True) for step in pair)))
    with gateway.open() as response:
        assert (response.headers["duet-arm"], response.headers["content-type"]) == (
            "incumbent",
            "text/event-stream",
        )
        received = response.iter_raw()
        for sent, gate in zip(events, gates, strict=True):
            assert next(received) == sent
            gate.set()
    assert said(gateway.conversation()) == ["Hi", "Hello"]


def test_a_compressed_stream_is_not_held_back(gateway):
    packer, gate = zlib.compressobj(wbits=31), threading.Event()
    first = packer.compress(event("Hel")) + packer.flush(zlib.Z_SYNC_FLUSH)
    rest = packer.compress(STOP + DONE) + packer.flush()
    assert gzip.decompress(first + rest).endswith(DONE)
    gateway.answers(streams(first, gate, rest, headers={"content-encoding": "gzip"}))
    with gateway.open() as response:
        received = response.iter_raw()
        assert (next(received), response.headers.get("content-encoding")) == (event("Hel"), None)
        gate.set()
        assert b"".join(received) == STOP + DONE


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_reads_may_end_anywhere_and_only_cr_and_lf_end_a_line(gateway, line_end):
    text = "é😀\u2028\u2029\x85"
    stream, hidden = (part.replace(b"\n", line_end) for part in (event(text) + STOP, USAGE_EVENT))
    done = DONE.replace(b"\n", line_end)
    gateway.answers(streams(*in_pieces(stream + hidden + done, 1)))
    assert gateway.ask(stream=True).content == stream + done
    assert said(gateway.conversation())[1] == text
    has(gateway.row(), outcome="ANSWERED", inputTokens=1000)


@settings(deadline=None, database=None, derandomize=True)
@given(
    st.lists(st.sampled_from([b"data: 1", b"data:2", b": note", b"event: e$data: 3$data: \xe2\x80\xa8"])),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.lists(st.integers(1, 30), min_size=1),
)
def test_framing_does_not_depend_on_where_reads_end(blocks, line_end, sizes):
    events = [block.replace(b"$", line_end) + line_end * 2 for block in blocks]
    stream, framer, framed = b"".join(events), Framer(), []
    while stream:
        sizes.append(size := sizes.pop(0))
        framed += framer.feed(stream[:size])
        stream = stream[size:]
    assert (framed, framer.rest) == (events, b"")


def test_a_crlf_that_is_cut_in_two_stays_with_its_event(gateway):
    stop, hidden = (each.removesuffix(b"\n\n") + b"\r\r" for each in (STOP, USAGE_EVENT))
    gateway.answers(streams(event("Hi") + stop, 0.05, b"\n" + hidden + b"\n" + DONE))
    assert gateway.ask(stream=True).content == event("Hi") + stop + b"\n" + DONE
    gateway.answers(streams(event("Hi") + STOP + hidden, 0.05, b"\n" + DONE))
    assert gateway.ask(stream=True).content == event("Hi") + STOP + DONE


def test_a_byte_order_mark_does_not_hide_the_first_event(gateway):
    gateway.answers(streams(b"\xef\xbb\xbf", *HELLO[1:]))
    assert gateway.ask(stream=True).content == b"\xef\xbb\xbf" + b"".join(HELLO[1:])
    assert said(gateway.conversation()) == ["Hi", "Hello"]


def test_an_events_lines_of_data_are_joined():
    assert read_event(b': note\r\nevent: error\r\ndata:{"a":\r\ndata: 1}\r\n\r\n') == (
        b"error",
        b'{"a":\n 1}',
    )


def test_usage_is_asked_for_and_its_event_hidden(gateway, provider):
    gateway.answers(streams(*HELLO[:-1], USAGE_EVENT, DONE))
    assert gateway.ask(stream=True).content == b"".join(HELLO)
    assert gateway.ask(**WITH_USAGE).content == b"".join([*HELLO[:-1], USAGE_EVENT, DONE])
    assert [call.body["stream_options"] for call in provider.calls["current"]] == [
        {"include_usage": True}
    ] * 2
    assert [(row["cost"], row["streamed"]) for row in gateway.rows(2)] == [("0.0035", True)] * 2


def test_asking_for_usage_can_be_turned_off_and_nothing_is_estimated(gateway, provider):
    gateway.set_upstream("INCUMBENT", "current", asksForUsage=False)
    gateway.answers(streams(*HELLO))
    gateway.ask(stream=True)
    assert "stream_options" not in provider.calls["current"][0].body
    has(gateway.row(), outcome="ANSWERED", inputTokens=None, outputTokens=None, cost=None)


def test_an_upstream_that_refuses_our_asking_gets_the_body_as_it_was_sent(gateway):
    def picky(call):
        return (
            error(422, "stream_options: extra input")
            if "stream_options" in call.body
            else streams(*HELLO)(call)
        )

    gateway.answers(picky)
    assert gateway.ask(stream=True).content == b"".join(HELLO)
    assert gateway.ask(**WITH_USAGE).status_code == 422


@pytest.mark.parametrize(
    "events",
    [
        [event("A"), STOP, event(usage=used(30, 7)), event(moderation={}, usage=None)],
        [event("A"), event({}, "stop", usage=used(30, 7))],
        [event("A", usage=used(30, 1)), event("B", usage=used(30, 2)), event({}, "stop", usage=used(30, 7))],
        [event("A", x_groq={"id": "r"}), event({}, "stop", x_groq={"usage": used(30, 7)})],
        [event("A"), event({}, "stop", usage=used(30, 7)), event({}, usage=used(0, 0)), event({}, usage={})],
    ],
    ids=["after the finish", "with choices", "running total", "vendor key", "then blanks"],
)
def test_the_latest_usage_is_kept_and_never_added(gateway, events):
    gateway.answers(streams(*events, DONE))
    assert gateway.ask(**WITH_USAGE).content == b"".join([*events, DONE])
    has(gateway.row(), inputTokens=30, outputTokens=7, cost="0.000145")


def test_blanks_are_forwarded_and_are_no_first_token(gateway):
    blanks = [b": processing\n\n", event(id="", model="", prompt_filter_results=[]), ROLE]
    rest = [event("A", model="current-2026"), event({}, "stop", model=""), DONE]
    gateway.answers(streams(*blanks, 0.3, *rest))
    assert gateway.ask(stream=True).content == b"".join(blanks + rest)
    row = gateway.row()
    assert 300 <= row["firstTokenMs"] <= row["latencyMs"]
    assert gateway.conversation()["modelCalls"][0]["model"] == "current-2026"


def call_delta(arguments="", name=None, **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


TWO_CALLS = {
    "interleaved": [
        call_delta("", "a", index=0, id="1"),
        call_delta('{"y"', "b", index=1, id="2"),
        call_delta('{"x":', index=0),
        call_delta(":2}", index=1),
        call_delta("{}}", index=0),
    ],
    "no index": [call_delta('{"x":', "a", id="1"), call_delta("{}}"), call_delta('{"y":2}', "b", id="2")],
    "one index": [
        call_delta('{"x":{}}', "a", index=0, id="1"),
        call_delta('{"y"', "b", index=0, id="2"),
        call_delta(":2}", index=0),
    ],
    "ids by themselves": [
        {"index": 0, "id": "1", "type": "function"},
        call_delta('{"x":{}}', "a", index=0),
        {"index": 0, "id": "2", "function": {}},
        call_delta('{"y":2}', "b", index=0),
    ],
    "repeated names": [
        call_delta("", "a", index=0, id="1"),
        call_delta('{"x":', "a", index=0, id="1"),
        call_delta("{}}", "a", index=0, id="1"),
        call_delta('{"y":2}', "b", index=1, id="2"),
        call_delta('{"y":2}', "b", index=1, id="2"),
    ],
}


@pytest.mark.parametrize("deltas", TWO_CALLS.values(), ids=TWO_CALLS)
def test_tool_calls_are_forwarded_untouched_and_logged_once_and_whole(gateway, deltas):
    events = [*(event({"tool_calls": [delta]}) for delta in deltas), DONE]
    gateway.answers(streams(*events))
    assert gateway.ask(stream=True).content == b"".join(events)
    assert gateway.conversation()["turns"][1]["toolCalls"] == [
        {"id": "1", "name": "a", "arguments": '{"x":{}}'},
        {"id": "2", "name": "b", "arguments": '{"y":2}'},
    ]


def test_calls_with_neither_index_nor_id_are_told_apart_by_their_arguments():
    answer = Gathered()
    for delta in (call_delta('{"n":1}', "a"), call_delta('{"n":1}', "a"), call_delta({"n": 2}, "a")):
        answer.add({"choices": [{"delta": {"tool_calls": [delta]}}]})
    assert [call["function"]["arguments"] for call in answer.message()["tool_calls"]] == [
        '{"n":1}',
        '{"n":1}',
        '{"n":2}',
    ]


@pytest.mark.parametrize(
    "ending",
    [[BREAK], [event("lo")[:20], BREAK], [event("lo")[:20]], [], [30]],
    ids=["broken", "broken in an event", "ended in an event", "ended", "silent"],
)
def test_a_stream_that_dies_ends_in_an_error_event_and_never_in_a_finish(gateway, ending):
    gateway.set_upstream("INCUMBENT", "current", idleSeconds=1)
    whole = ROLE + event("Hel", usage=used(30, 1))
    gateway.answers(streams(whole, *ending))
    content = gateway.ask(stream=True).content
    assert (content[: len(whole)], content.count(b"data:"), last_error(content)["type"]) == (
        whole,
        3,
        "server_error",
    )
    has(gateway.row(), status=200, outcome="FAILED", cost=None, error=last_error(content)["message"])
    assert said(gateway.conversation()) == ["Hi", "Hel"]


def test_what_arrived_before_a_break_reaches_a_slow_client(gateway, provider):
    large = event("x" * 100_000)
    gateway.answers(streams(*[large] * 150, event("last"), BREAK))
    with gateway.open() as response:
        content = b"".join(response.iter_raw(1000))
    assert content.startswith(large * 150 + event("last"))
    has(gateway.row(), outcome="FAILED", notLogged="Its text is larger than 8 MiB.")


@pytest.mark.parametrize(
    "ending", [b"", b"data: [DONE]", b"data: [DONE]\n", DONE + b"\n: bye\n\n", USAGE_EVENT[:-1]]
)
def test_a_finished_stream_ends_as_its_upstream_ended_it(gateway, ending):
    gateway.answers(streams(event("A"), STOP, ending))
    assert gateway.ask(**WITH_USAGE).content == event("A") + STOP + ending
    has(gateway.row(), outcome="ANSWERED")


def test_done_ends_a_stream_whose_connection_stays_open(gateway):
    gateway.answers(streams(*HELLO, 120))
    assert gateway.ask(stream=True).content == b"".join(HELLO)
    has(gateway.row(), outcome="ANSWERED")


@pytest.mark.parametrize("failure", [event(error={"message": "Full"}), b"event: error\ndata: Full\n\n"])
@pytest.mark.parametrize("before", [b"", event("A")])
def test_an_upstreams_error_event_is_forwarded_and_logged_as_a_failure(gateway, before, failure):
    gateway.answers(streams(before, 0.02, failure, BREAK))
    assert gateway.ask(stream=True).content == before + failure
    has(gateway.row(), status=200, outcome="FAILED", error="The current model sent an error: Full")


def test_a_client_that_leaves_closes_the_upstream_and_is_no_error_of_the_candidates(gateway, provider):
    gateway.set_candidate(streams(event("Hel", usage=USAGE), 120), "full")
    with gateway.open() as response:
        next(response.iter_raw())
    eventually(lambda: provider.open_calls == 0, 10)
    has(
        gateway.row(),
        arm="CANDIDATE",
        outcome="CANCELLED",
        error=None,
        failedOver=False,
        inputTokens=None,
        cost=None,
    )
    assert not provider.calls["current"]


def test_a_client_that_leaves_before_any_answer_is_recorded_too(gateway, provider):
    gateway.answers(after(120, "Late"))
    gateway.http.timeout = 0.5
    with pytest.raises(Exception, match="timed out"):
        gateway.ask()
    eventually(lambda: provider.open_calls == 0, 10)
    has(gateway.row(), outcome="CANCELLED", status=None)


RECORDINGS = {
    "azure.chunks.jsonl": (15, 0, 78, "ANSWERED"),
    "deepseek-reasoning.sse": (6, 0, 212, "ANSWERED"),
    "groq-error-midstream.sse": (None, None, None, "FAILED"),
    "groq-x-groq-usage.sse": (21, None, 988, "ANSWERED"),
    "openai-chunk-after-usage.sse": (13, 0, 11, "ANSWERED"),
    "openai-tool-call.sse": (53, 0, 15, "ANSWERED"),
    "openrouter-error-midstream.sse": (43, 0, 10, "FAILED"),
    "openrouter-repeated-tool-name.sse": (57, 0, 17, "ANSWERED"),
    "together-via-hf-router.sse": (10, 0, 955, "ANSWERED"),
    "vllm-crusoe.sse": (46, 0, 14, "ANSWERED"),
    "xai-tool-call.chunks.jsonl": (307, 306, 253, "ANSWERED"),
}
RECORDED_CALLS = {
    "openai-tool-call.sse": [("get_capital", {"country": "UK"})],
    "openrouter-repeated-tool-name.sse": [("llm_version", {})],
    "xai-tool-call.chunks.jsonl": [("weather", {"location": "San Francisco"})],
}


@needs_samples
def test_every_recording_is_listed_here():
    assert {path.name for path in (SAMPLES / "sse").glob("*.*") if path.suffix != ".md"} == set(RECORDINGS)


@needs_samples
@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_comes_out_as_it_went_in_and_is_logged_with_its_usage(gateway, name):
    recorded = (SAMPLES / "sse" / name).read_bytes()
    if name.endswith(".jsonl"):
        recorded = b"".join(b"data: %s\n\n" % line for line in recorded.splitlines()) + DONE
    gateway.answers(streams(*in_pieces(recorded, 997)))
    assert gateway.ask(**WITH_USAGE).content == recorded
    row = gateway.row()
    assert (row["inputTokens"], row["cachedTokens"], row["outputTokens"], row["outcome"]) == RECORDINGS[name]
    calls = [call for turn in gateway.conversation()["turns"] for call in turn["toolCalls"]]
    assert [(call["name"], json.loads(call["arguments"])) for call in calls] == RECORDED_CALLS.get(name, [])
