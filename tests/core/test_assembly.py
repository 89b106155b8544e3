"""From spans to one conversation, whichever source they came from."""

from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from duet_machines.plugins import Fragment, Kind, ToolCall, Turn, Usage
from support.traffic import conversations_of, script, tokens

START = datetime(2026, 11, 3, tzinfo=UTC)


def call(second, *texts, trace=None, **fields):
    """Text in capitals is the agent's. The last is the answer."""
    turns = [Turn("assistant" if text.isupper() else "user", text) for text in texts]
    given = {
        "kind": Kind.MODEL,
        "conversation": "c",
        "usage": Usage(100, 10),
        "started_at": START + timedelta(seconds=second),
    }
    return Fragment(
        trace or f"t{second}", f"s{second}", input=turns[:-1], output=turns[-1:], **given | fields
    )


def said(*fragments):
    (record,) = conversations_of(fragments)
    return [text for _, text in script(record)]


def test_a_sliding_window_of_history():
    assert said(call(1, "a", "A"), call(2, "a", "A", "b", "B"), call(3, "b", "B", "c", "C")) == list("aAbBcC")


def test_a_customer_who_says_yes_twice_said_it_twice_with_history_or_without():
    assert said(call(1, "yes", "OK"), call(2, "yes", "OK", "yes", "OK")) == ["yes", "OK", "yes", "OK"]
    assert said(call(1, "yes", "OK"), call(2, "yes", "OK")) == ["yes", "OK", "yes", "OK"]


def test_a_lost_span_leaves_its_turns_in_the_next_ones_history():
    assert said(call(1, "a", "OK"), call(3, "a", "OK", "b", "OK", "c", "C")) == [
        "a",
        "OK",
        "b",
        "OK",
        "c",
        "C",
    ]


def test_two_steps_that_read_one_message_keep_it_once():
    assert said(call(1, "a", "BILLING", step="router"), call(2, "a", "A", step="answer")) == [
        "a",
        "BILLING",
        "A",
    ]


def test_a_failed_try_is_neither_a_call_nor_a_second_turn():
    failed = call(1, "a", "", usage=None, failed=True)
    failed.output = []
    (record,) = conversations_of([failed, call(2, "a", "A")])
    assert (len(record.calls), len(record.turns)) == (1, 2)


def test_an_agents_total_counts_only_until_its_calls_arrive():
    total = Fragment("t", "agent", kind=Kind.AGENT, usage=Usage(200, 20), started_at=START)
    calls = [call(second, "a", "A", trace="t", parent="agent") for second in (1, 2)]
    assert tokens(*conversations_of([total])) == tokens(*conversations_of([total, *calls])) == (200, 0, 20)


def test_a_trace_that_serves_two_conversations_is_split():
    records = conversations_of([call(1, "a", "A", trace="t"), call(2, "b", "B", trace="t", conversation="d")])
    assert {record.id: len(record.calls) for record in records} == {"c": 1, "d": 1}


def test_a_trace_without_a_model_is_no_conversation_and_a_loop_of_parents_ends():
    assert conversations_of([Fragment("t", "a", "b"), Fragment("t", "b", "a")]) == []


def tool_run():
    asked, result = (
        Turn("assistant", tool_calls=[ToolCall("1", "track")]),
        Turn("tool", "late", tool_call_id="1"),
    )
    first, second = call(1, "a", "", trace="t", parent="outer"), call(3, "a", "A", trace="t", parent="root")
    first.output, second.input = [asked], [*second.input, asked, result]
    return [
        first,
        second,
        Fragment("t", "tool", "root", Kind.TOOL, started_at=START + timedelta(seconds=2), output=[result]),
        Fragment("t", "outer", "root", Kind.MODEL, usage=Usage(100, 10), started_at=START),
        Fragment("t", "root", kind=Kind.AGENT, usage=Usage(200, 20), started_at=START),
    ]


@given(st.permutations([*range(5), *range(5)]))
def test_neither_order_nor_repeats_change_the_conversation(order):
    (record,) = conversations_of([tool_run()[index] for index in order])
    assert script(record) == [("user", "a"), ("assistant", ["track"]), ("tool", "late"), ("assistant", "A")]
    assert tokens(record) == (200, 0, 20)


def test_a_tools_result_alone_makes_no_conversation():
    result = Turn("tool", "late", tool_call_id="1")
    assert conversations_of([Fragment("t", "s", kind=Kind.TOOL, conversation="c", output=[result])]) == []
