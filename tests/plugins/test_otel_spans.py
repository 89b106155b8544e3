import json
import random
from decimal import Decimal

import pytest

from duet_machines.plugins import Usage
from support.otlp import (
    ANTHROPIC_USAGE,
    ARGUMENTS,
    CHAT,
    CURRENT,
    DETAILS,
    DIALECTS,
    EVENTS,
    HISTORY,
    LOOKUP,
    SCRIPT,
    SETTINGS,
    STRUCTURED,
    TRACE,
    conversation,
    log,
    logs,
    said,
    send,
    span,
    traces,
    under,
)
from support.traffic import conversations_of, items_in, script, tokens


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
