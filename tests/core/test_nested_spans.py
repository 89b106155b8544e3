from decimal import Decimal

from duet_machines.plugins import Fragment, Kind, ToolCall, Turn, Usage
from support.traffic import conversations_of, script, tokens


def span(name, parent=None, kind=None, **more):
    return Fragment("trace", name, parent, kind, **more)


def test_a_call_keeps_the_caching_and_cost_that_only_its_wrapper_reports():
    detailed = Usage(1000, 50, cached=800, caching_reported=True)
    [record] = conversations_of(
        [
            span("framework", None, Kind.MODEL, usage=detailed, cost=Decimal("0.002")),
            span("client", "framework", Kind.MODEL, usage=Usage(1000, 50)),
        ]
    )
    assert [call.usage for call in record.calls] == [detailed]
    assert record.cost == Decimal("0.002")


def test_a_call_keeps_the_reasoning_that_only_its_wrapper_counts():
    records = conversations_of(
        [
            span("framework", None, Kind.MODEL, usage=Usage(1000, 450)),
            span("client", "framework", Kind.MODEL, usage=Usage(1000, 50)),
        ]
    )
    assert tokens(*records) == (1000, 0, 450)


def test_a_wrapper_of_two_attempts_lends_its_figures_to_neither():
    [record] = conversations_of(
        [
            span("framework", None, Kind.MODEL, usage=Usage(1000, 50, 800), cost=Decimal("0.002")),
            span("first", "framework", Kind.MODEL, usage=Usage(1000, 5)),
            span("second", "framework", Kind.MODEL, usage=Usage(1000, 50)),
        ]
    )
    assert (tokens(record), record.cost) == ((2000, 0, 55), None)


def test_a_call_that_hands_over_to_another_agent_is_still_counted():
    [record] = conversations_of(
        [
            span("triage", None, Kind.MODEL, usage=Usage(300, 10)),
            span("refunds", "triage", Kind.AGENT, step="refunds"),
            span("answer", "refunds", Kind.MODEL, usage=Usage(1000, 50)),
        ]
    )
    assert tokens(record) == (1300, 0, 60)


def test_declared_names_outrank_those_that_a_framework_gives():
    [record] = conversations_of(
        [
            span("request", conversation="browser-session", step="billing", step_declared=True),
            span(
                "run",
                "request",
                Kind.AGENT,
                conversation="ticket-7",
                conversation_declared=True,
                step="agent",
            ),
            span("call", "run", Kind.MODEL, usage=Usage(10, 1), conversation="run-1", step="agent"),
        ]
    )
    assert (record.id, [call.step for call in record.calls]) == ("ticket-7", ["billing"])


def test_an_unanswered_call_that_comes_back_under_another_id_is_one_turn():
    question, result = Turn("user", "Where is A1?"), Turn("tool", "shipped", tool_call_id="call_1")
    answer, history = (
        Turn("assistant", tool_calls=[ToolCall(each, "lookup")]) for each in ("fc_1", "call_1")
    )
    [record] = conversations_of(
        [
            span("first", None, Kind.MODEL, input=[question], output=[answer]),
            span("second", None, Kind.MODEL, input=[question, history, result]),
        ]
    )
    assert script(record) == [("user", "Where is A1?"), ("assistant", ["lookup"]), ("tool", "shipped")]
    assert record.turns[1].tool_calls[0].id == "call_1"
