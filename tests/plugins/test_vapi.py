import json
from datetime import UTC, datetime
from decimal import Decimal

import msgspec
import pytest

from duet_machines.plugins import Delivery, Receipt, Rejected, Reply, Unreadable, Usage
from duet_machines.plugins.vapi import duet_receivers
from support.traffic import SAMPLES, conversations_of, items_in, needs_samples, script, tokens

[RECEIVER] = duet_receivers()
LOOKUP = {"name": "lookup", "parameters": {"type": "object"}}
ASSISTANT = {
    "name": "Riley",
    "model": {"model": "gpt-4o", "temperature": 0.3, "maxTokens": 250, "tools": [{"function": LOOKUP}]},
}


def said(role, text, **more):
    return {"role": role, "message": text, **more}


def calling(id_, name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return said("tool_calls", "", toolCalls=[{"id": id_, "type": "function", "function": function}])


def result(id_, text):
    return {"role": "tool_call_result", "toolCallId": id_, "result": text}


def used(model="gpt-4o", prompt=1000, completion=100, cost=0.0035, provider="openai", **more):
    entry = {"type": "model", "model": {"model": model, "provider": provider}, "cost": cost}
    return entry | {"promptTokens": prompt, "completionTokens": completion, **more}


MESSAGES = [
    said("system", "Be brief."),
    said("bot", "Hello."),
    said("user", "A1042?"),
    said("bot", "Shipped."),
]
SPOKEN = [("assistant", "Hello."), ("user", "A1042?"), ("assistant", "Shipped.")]
BEGUN = {"id": "call-1", "orgId": "org", "status": "ringing", "createdAt": "2026-11-03T09:59:58Z", "cost": 0}


def ending(messages=MESSAGES, **fields):
    return {
        "assistant": ASSISTANT,
        "artifact": {"messages": messages},
        "startedAt": "2026-11-03T10:00:00Z",
        "endedAt": "2026-11-03T10:01:00Z",
        "endedReason": "customer-ended-call",
        "cost": 0.21,
        "costs": [{"type": "voice", "cost": 0.2}, used(), used("gemini", 700, 9) | {"type": "analysis"}],
        **fields,
    }


def report(call=None, **fields):
    return {"message": {"type": "end-of-call-report", "call": BEGUN | (call or {}), **ending(**fields)}}


def only(document):
    [record] = conversations_of(items_in(json.dumps(document).encode()))
    return record


def test_a_report_is_a_conversation_with_the_models_share_of_the_cost():
    record = only(report())
    assert (record.id, record.ended, record.ending) == ("call-1", True, "customer-ended-call")
    assert (record.started_at, record.last_at) == tuple(
        datetime(2026, 11, 3, 10, m, tzinfo=UTC) for m in (0, 1)
    )
    assert (script(record), record.cost) == (SPOKEN, Decimal("0.0035"))
    assert [(c.model, c.usage, c.step, c.summed) for c in record.calls] == [
        ("gpt-4o", Usage(1000, 100), "main", True)
    ]
    [snapshot] = record.snapshots
    assert (snapshot.model, snapshot.prompt, snapshot.tools) == ("gpt-4o", "Be brief.", [LOOKUP])
    assert snapshot.parameters == {"temperature": 0.3, "max_tokens": 250}


def test_every_way_of_saving_a_call_reads_alike():
    listed = BEGUN | ending(status="ended")
    update = {"message": {"type": "status-update", "call": BEGUN}}
    assert (
        only(report())
        == only(report()["message"])
        == only(listed)
        == only([listed])
        == only([update, report()])
    )


def test_a_live_call_has_not_ended_and_has_no_figures_yet():
    record = only(BEGUN | {"status": "in-progress", "assistantId": "a", "messages": MESSAGES, "costs": []})
    assert (record.ended, record.calls, record.cost, script(record)) == (False, None, None, SPOKEN)


@pytest.mark.parametrize(
    "fields",
    [
        {"artifact": {"messages": [m | {"role": m["role"].replace("bot", "assistant")} for m in MESSAGES]}},
        {"artifact": {"messagesOpenAIFormatted": [{"role": role, "content": text} for role, text in SPOKEN]}},
        {
            "artifact": {
                "messages": [message | {"time": 1_790_000_000_000 - n} for n, message in enumerate(MESSAGES)]
            }
        },
    ],
)
def test_messages_are_read_in_the_order_listed_in_either_form(fields):
    assert script(only(report(**fields))) == SPOKEN


def test_a_result_follows_its_call_whatever_was_said_meanwhile():
    waiting = [
        calling("c1", "lookup"),
        said("bot", "One moment."),
        said("user", "Sure."),
        result("c1", "sent"),
    ]
    record = only(report(messages=[*MESSAGES[:3], *waiting, said("system", "Wrap up."), MESSAGES[3]]))
    assert script(record)[2:] == [
        ("assistant", ["lookup"]),
        ("tool", "sent"),
        ("user", "Sure."),
        ("system", "Wrap up."),
        ("assistant", "Shipped."),
    ]
    assert (record.turns[2].text, record.turns[3].tool_call_id) == ("One moment.", "c1")


ZEROS = used(prompt=0, completion=0, cost=0)
BREAKDOWN = {"llm": 0.0036, "total": 0.21, "llmPromptTokens": 1000, "llmCompletionTokens": 100}


@pytest.mark.parametrize(
    ("fields", "usages", "cost"),
    [
        ({"costBreakdown": BREAKDOWN}, [Usage(1000, 100)], "0.0035"),
        ({"costs": None, "costBreakdown": BREAKDOWN}, [Usage(1000, 100)], "0.0036"),
        ({"costs": [used(cachedPromptTokens=600)]}, [Usage(1000, 100, 600, caching_reported=True)], "0.0035"),
        (
            {"costs": [used(cachedPromptTokens=4000)]},
            [Usage(5000, 100, 4000, caching_reported=True)],
            "0.0035",
        ),
        ({"costs": [used(reasoningTokens=60)]}, [Usage(1000, 100)], "0.0035"),
        ({"costs": [used(), used(), ZEROS]}, [Usage(1000, 100)] * 2, "0.007"),
        ({"costs": [used(cost=0)]}, [Usage(1000, 100)], None),
        ({"costs": [used(usageComplete=False)]}, [None], None),
        ({"costs": [used(prompt=0, completion=0, cost=0.05, seconds=60)]}, [None], "0.05"),
        ({"costs": [ZEROS]}, [None], None),
        ({"costs": [used(), used("own", 0, 0, 0, "custom-llm")]}, [Usage(1000, 100), None], None),
        ({"costs": [ZEROS], "messages": MESSAGES[:3]}, [], "0"),
        ({"costs": None}, [None], None),
    ],
    ids=[
        "entries before the breakdown",
        "the breakdown",
        "cache inside",
        "cache on top",
        "reasoning inside",
        "several entries",
        "the customer's own key",
        "incomplete",
        "billed by the second",
        "answered without counting",
        "one member does not count",
        "hung up after the greeting",
        "only the whole call's cost",
    ],
)
def test_tokens_and_cost(fields, usages, cost):
    record = only(report(**fields))
    assert [call.usage for call in record.calls] == usages
    assert record.cost == (cost and Decimal(cost))


def test_a_call_that_never_connected_says_nothing_of_models():
    record = only(report(messages=[], costs=None, endedReason="customer-did-not-answer"))
    assert (record.ended, record.turns, record.calls, record.cost) == (True, None, None, None)


def test_the_billed_model_outranks_the_overrides_which_outrank_the_assistant():
    request = {
        "type": "apiRequest",
        "name": "book",
        "url": "https://tools.example/book",
        "body": {"type": "object"},
    }
    call = {"assistantOverrides": {"model": {"model": "gpt-4.1"}, "tools:append": [request]}}
    record = only(report(call, costs=None, costBreakdown=BREAKDOWN))
    assert (record.calls[0].model, record.snapshots[0].model) == ("gpt-4.1", "gpt-4.1")
    assert record.snapshots[0].tools == [LOOKUP, {"name": "book", "parameters": {"type": "object"}}]
    record = only(report(call))
    assert (record.calls[0].model, record.snapshots[0].model) == ("gpt-4o", "gpt-4o")


def squad(**models):
    return {
        "squad": {"members": [{"assistant": {"name": n, "model": {"model": m}}} for n, m in models.items()]}
    }


HANDED_OVER = [
    *MESSAGES[:3],
    calling("c1", "transferCall", destination="billing"),
    result("c1", "Success."),
    said("system", "Refund."),
    said("bot", "Refunded."),
]


def test_each_member_of_a_squad_is_a_step():
    call = squad(front="small", unused="small", billing="large")
    record = only(report(call, messages=HANDED_OVER, costs=[used("large"), used("small")]))
    assert [(s.step, s.model, s.prompt) for s in record.snapshots] == [
        ("front", "small", "Be brief."),
        ("billing", "large", "Refund."),
    ]
    assert [(turn.step, turn.snapshot) for turn in record.turns] == [("front", None)] * 4 + [("billing", 1)]
    assert [(call.step, call.model) for call in record.calls] == [("billing", "large"), ("front", "small")]


def test_tokens_that_could_be_either_members_go_to_neither():
    record = only(
        report(squad(front="small", billing="small"), messages=HANDED_OVER, costs=[used("small")] * 2)
    )
    assert [(call.step, call.model) for call in record.calls] == [("squad", "small")] * 2
    mixed = squad(front="small", billing="large")
    record = only(report(mixed, messages=HANDED_OVER, costs=None, costBreakdown=BREAKDOWN))
    assert [(call.step, call.model) for call in record.calls] == [("squad", None)]


def test_a_saved_squads_members_are_known_by_their_speech():
    messages = [
        said("system", "Greet."),
        said("bot", "Hello.", assistantName="front"),
        said("system", "Refund."),
        said("bot", "Refunded.", assistantName="billing"),
    ]
    record = only(report({"squadId": "s1"}, messages=messages))
    assert [(s.step, s.prompt) for s in record.snapshots] == [("front", "Greet."), ("billing", "Refund.")]


def test_analysis_and_metadata_are_kept_for_outcomes():
    analysis = {
        "summary": "Asked.",
        "successEvaluation": "true",
        "structuredData": {"refund": 12.5, "sold": False},
    }
    artifact = {"structuredOutputs": {"f3a1": {"name": "Booked", "result": True}}}
    call = {
        "metadata": {"order": "A1042", "at": "2026-11-03 10:00:00"},
        "assistantOverrides": {"metadata": {"ab": 2}},
    }
    assert only(report(call, analysis=analysis, artifact=artifact)).metadata == {
        "analysis.successEvaluation": "true",
        "analysis.structuredData.refund": 12.5,
        "analysis.structuredData.sold": False,
        "structuredOutputs.Booked": True,
        "metadata.order": "A1042",
        "metadata.at": "2026-11-03 10:00:00",
        "metadata.ab": 2,
        "endedReason": "customer-ended-call",
    }


def test_numbers_links_and_secrets_stay_out_unless_they_were_said():
    customer, desk, server = "+12025550100", "+12025550199", "https://tools.example/hook"
    transfer = {"name": "transferCall", "parameters": {"properties": {"destination": {"enum": [desk]}}}}
    headers = {
        "type": "object",
        "properties": {"Authorization": {"type": "string", "value": "Bearer hunter22"}},
    }
    tools = [
        {
            "function": LOOKUP,
            "server": {"url": server, "secret": "hunter11", "headers": {"X-Source": "website"}},
        },
        {"type": "transferCall", "function": transfer, "destinations": [{"number": desk}]},
        {"type": "apiRequest", "name": "book", "url": server, "headers": headers},
    ]
    messages = [
        said("system", f"The caller is {customer}. Mention the website."),
        said("user", f"Ring {customer}."),
        calling("c1", "transferCall", destination=desk),
        result("c1", f"{server} refused hunter11 and hunter22"),
    ]
    metadata = {
        "to": "(202) 555-0142",
        "from": 2025550143,
        "crmToken": "hunter33",
        "tape": "https://tapes.example/1",
    }
    record = only(
        report(
            {"customer": {"number": customer}, "metadata": metadata | {"phoneVerified": True}},
            assistant={"model": {"tools": tools}},
            artifact={"messages": messages, "recordingUrl": "https://tapes.example/2"},
            analysis={"structuredData": {"callback": f"on {desk} after six"}},
        )
    )
    assert record.turns.pop(0).text == f"Ring {customer}."
    assert record.snapshots[0].prompt == "The caller is [phone]. Mention the website."
    assert record.metadata.keys() == {"endedReason", "metadata.phoneVerified"}
    stored = msgspec.json.encode(record).decode()
    assert [private for private in ("555", ".example", "hunter") if private in stored] == []


def test_a_bad_call_is_rejected_and_its_neighbours_are_kept():
    documents = [
        report({"id": None}),
        report(messages=[said("narrator", "Once")]),
        report(costs=[used(cost=-1)]),
    ]
    *rejected, kept = items_in("\n".join(map(json.dumps, [*documents, report()])).encode())
    assert [(item.position, item.cause.partition(".")[0]) for item in rejected] == [
        ("line 1", "the call has no `id`"),
        ("line 2", "message 1 has the unknown role 'narrator'"),
        ("line 3", "'-1' is not an amount in dollars"),
    ]
    assert kept == only(report())


def delivery(document):
    return Delivery(json.dumps(document).encode(), "application/json")


@pytest.mark.parametrize("type_", ["status-update", "tool-calls", "assistant-request", "not-invented-yet"])
def test_other_messages_get_an_empty_answer(type_):
    sent = delivery({"message": {"type": type_, "call": BEGUN}})
    assert list(RECEIVER.read(sent)) == []
    assert RECEIVER.acknowledge(sent, Receipt(0, [])) == Reply(200, b"{}")


@pytest.mark.parametrize("body", [[], {}, {"message": "hello"}, {"message": {"type": "end-of-call-report"}}])
def test_what_vapi_would_not_send_is_refused(body):
    with pytest.raises(Unreadable):
        list(RECEIVER.read(delivery(body)))


def test_a_report_that_was_not_stored_is_not_acknowledged():
    assert RECEIVER.acknowledge(delivery(report()), Receipt(0, [Rejected("too large")])).status == 400


@needs_samples
def test_the_recording():
    [record] = conversations_of(items_in(SAMPLES / "vapi" / "end-of-call-report-squad-2024.json"))
    exchange = ["user", "assistant", "tool", "assistant"]
    assert [turn.role for turn in record.turns] == ["assistant", *exchange * 3, "user"]
    assert [turn.step for turn in record.turns] == ["assistant1"] * 8 + ["assistant2"] * 6
    called = [call.name for turn in record.turns for call in turn.tool_calls]
    assert called == ["getWeatherByCity_001", "transferCall", "getWeatherByCity_002"]
    assert [(call.model, call.usage) for call in record.calls] == [("llama3-70b-8192", None)]
    assert (record.ended, record.cost, tokens(record)) == (True, None, (0, 0, 0))
    assert record.metadata["analysis.successEvaluation"] == "true"
    stored = msgspec.json.encode(record).decode()
    assert [private for private in ("+1202", "example.invalid", "REDACTED") if private in stored] == []
