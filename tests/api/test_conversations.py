import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest

from duet_machines.plugins import Fragment, Kind, Usage
from support.product import eventually
from support.provider import calls
from support.stored import NOW, ids, model_span, said
from support.traffic import Traffic, ago, answer, chat


def test_a_conversation_is_stored_whole(traffic):
    tools = [{"type": "function", "function": {"name": "track"}}]
    asked = answer(None, prompt=900, completion=20, cached=400) | calls(("track", {"code": "P1"}))
    result = {"role": "tool", "tool_call_id": asked["tool_calls"][0]["id"], "content": "late"}
    config = {"model": "gpt-4o", "prompt": "Be kind.", "tools": tools}
    fields = {"started_at": "2026-11-03T10:00:00Z", "ended": True, "config": config, "cost": "0.25"}
    traffic.send(
        chat(
            "c-1",
            "Where is P1?",
            asked,
            result,
            answer("Late."),
            outcomes={"resolved": True, "sale": 49.5},
            **fields,
        )
    )

    (stored,) = traffic.conversations()
    assert (stored["id"], stored["sources"], stored["ended"]) == ("c-1", ["chat"], True)
    assert (stored["startedAt"], stored["reportedCost"], stored["cost"]) == (
        "2026-11-03T10:00:00+00:00",
        "0.25",
        "0.00545",
    )
    assert said(stored) == ["Where is P1?", "", "late", "Late."]
    assert stored["turns"][1]["toolCalls"][0]["arguments"] == '{"code": "P1"}'
    assert stored["modelCalls"][0]["tokens"] == {"input": 900, "cached": 400, "cacheWrite": 0, "output": 20}
    assert (stored["snapshots"][0]["prompt"], stored["snapshots"][0]["tools"]) == (
        "Be kind.",
        [{"name": "track"}],
    )
    assert stored["outcomes"] == [
        {"name": "resolved", "happened": True, "amount": None},
        {"name": "sale", "happened": True, "amount": "49.50"},
    ]


def test_an_outcome_an_ending_and_a_model_may_come_alone_before_or_after_the_turns(traffic):
    traffic.send({"id": "c", "outcomes": {"resolved": False}})
    assert traffic.spend()["conversations"] == 0
    traffic.send(chat("c", {"role": "system", "content": "Be kind."}, "Hi", answer(model=None)))
    traffic.send(
        {"id": "c", "ended": True}, {"id": "c", "config": {"model": "gpt-4o"}, "outcomes": {"escalated": 1}}
    )
    (stored,) = traffic.conversations()
    assert (said(stored), stored["ended"], stored["snapshots"][0]["prompt"]) == (
        ["Hi", "Hello"],
        True,
        "Be kind.",
    )
    assert [(each["name"], each["happened"]) for each in stored["outcomes"]] == [
        ("escalated", True),
        ("resolved", False),
    ]
    assert [(line["model"], line["cost"]) for line in traffic.spend()["models"]] == [("gpt-4o", "0.0035")]


def test_sending_a_longer_history_replaces_the_shorter_and_counts_each_call_once(traffic):
    traffic.send(chat("c"))
    for _ in range(2):
        traffic.send(chat("c", "Hi", answer(), "More", answer()))
    assert (traffic.spend()["total"], traffic.spend()["conversations"]) == ("0.007", 1)


def test_a_conversation_ends_when_it_has_been_idle_for_the_agents_time(traffic):
    traffic.upload(model_span("s", second=-600))
    assert (ids(traffic, ended=False), traffic.conversations()[0]["ended"]) == (["t"], False)
    traffic.team.mutate("updateAgent", agent=traffic.uid, idleMinutes=5)
    assert (ids(traffic, ended=True), traffic.conversations()[0]["ended"]) == (["t"], True)


def test_late_spans_move_a_trace_into_its_conversation_and_undo_a_double_count(traffic):
    traffic.upload(
        Fragment("t", "outer", "root", Kind.MODEL, model="gpt-4o", usage=Usage(1000, 100), started_at=NOW)
    )
    traffic.upload(model_span("inner", parent="middle"))
    assert (ids(traffic), traffic.spend()["all_calls"]["calls"]) == (["t"], 2)
    late = [Fragment("t", "middle", "outer"), Fragment("t", "root", conversation="c-9")]
    traffic.upload(
        *late, model_span("next", "Hi", "Hello", "More", "Sure", trace="t2", second=5, conversation="c-9")
    )
    (stored,) = traffic.conversations()
    assert (stored["id"], said(stored)) == ("c-9", ["Hi", "Hello", "More", "Sure"])
    assert (traffic.spend()["total"], traffic.spend()["conversations"]) == ("0.007", 1)
    assert traffic.upload(*late, model_span("inner", parent="middle")) == 0


@pytest.mark.parametrize("spans_first", [True, False])
def test_two_sources_of_one_id_are_one_conversation_whose_calls_are_not_added(traffic, spans_first):
    def by_route():
        traffic.send(
            chat("c", "Hi", {"role": "assistant", "content": "Hello"}, "Bye", outcomes={"resolved": True})
        )

    def by_spans():
        traffic.upload(model_span("s", conversation="c"), source="otel")

    for report in (by_spans, by_route) if spans_first else (by_route, by_spans):
        report()
    (stored,) = traffic.conversations()
    assert (stored["sources"], said(stored), stored["cost"]) == (
        ["chat", "otel"],
        ["Hi", "Hello", "Bye"],
        "0.0035",
    )
    assert traffic.spend()["all_calls"]["calls"] == 1


def test_exchanges_from_a_sender_without_state_are_joined_and_kept_once(traffic):
    def exchange(number, *texts):
        messages = [
            {"role": "assistant" if n % 2 else "user", "content": text} for n, text in enumerate(texts)
        ]
        response = {"model": "gpt-4o", "choices": [{"message": messages.pop()}], "usage": answer()["usage"]}
        given = {
            "id": number,
            "at": ago(seconds=100 - number),
            "request": {"messages": messages},
            "response": response,
        }
        return {"id": "c", "exchange": given}

    first, second = exchange(1, "Hi", "Hello"), exchange(2, "Hi", "Hello", "Yes", "Done")
    for sent in (second, first, second, {"id": "c", "ended": True}):
        traffic.send(sent)
    (stored,) = traffic.conversations()
    assert (said(stored), stored["cost"], stored["ended"]) == (["Hi", "Hello", "Yes", "Done"], "0.007", True)


def test_senders_at_once_lose_and_double_nothing(traffic):
    def send(number):
        traffic.upload(model_span(f"s{number}", trace=f"t{number % 3}", conversation="shared"))
        traffic.send(chat(f"c{number % 4}"))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(send, range(24)))
    assert (traffic.spend()["conversations"], traffic.spend()["all_calls"]["calls"]) == (5, 28)


def test_bad_records_are_rejected_by_position_and_the_rest_stored(traffic):
    bad = [
        {"messages": []},
        chat("x", {"role": "robot"}),
        chat("y", started_at="03/04/2026"),
        7,
        chat("z" * 300),
    ]
    response = traffic.post(
        "conversations",
        json=[
            chat("a"),
            *bad,
            chat(
                "b", "NUL \x00 and half \ud83d".encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            ),
        ],
    )
    rejected = response.json()["rejected"]
    assert (response.status_code, [each["position"][:12] for each in rejected]) == (
        200,
        ["item 2", "item 3", "item 4", "item 5", "conversation"],
    )
    assert "more than one date" in rejected[2]["cause"]
    assert sorted(ids(traffic)) == ["a", "b"]
    assert traffic.post("conversations", json={"id": "slip", "mesages": []}).status_code == 400


def test_half_an_emoji_does_not_lose_a_conversation(traffic):
    body = b'\xef\xbb\xbf{"id": "c", "messages": [{"role": "user", "content": "cut \\ud83d \\\\ud83d \\ud83d\\ude00"}]}'
    assert traffic.post(
        "conversations", content=gzip.compress(body), headers={"content-encoding": "gzip"}
    ).is_success
    assert said(traffic.conversations()[0]) == ["cut \ufffd \\ud83d 😀"]


@pytest.mark.parametrize(
    ("body", "headers", "status", "saying"),
    [
        (b"{", {}, 400, "not JSON"),
        (b"[" * 101 + b"]" * 101, {}, 413, "100 levels"),
        (b"[" + b"{}," * 1_100_000 + b"{}]", {}, 413, "2,000,000 values"),
        (gzip.compress(b" " * (200 << 20), 1), {"content-encoding": "gzip"}, 413, "once decompressed"),
        (b" " * (33 << 20), {}, 413, "32 MiB"),
        (b"{}", {"content-encoding": "gzip"}, 400, "not gzip"),
        (b"{}", {"authorization": "Bearer wrong"}, 401, "not known"),
    ],
    ids=["garbage", "deep", "wide", "explosive", "large", "mislabelled", "wrong key"],
)
def test_a_body_that_cannot_be_taken_is_refused_with_its_cause(traffic, body, headers, status, saying):
    response = traffic.post("conversations", headers, content=body)
    assert (response.status_code, saying in response.json()["error"]["message"]) == (status, True)


def test_another_workspaces_key_cannot_send(duet, traffic):
    headers = Traffic(duet.new_workspace()).headers
    assert traffic.post("conversations", headers, json=chat("c")).status_code == 404


def test_search_filters_and_paging(traffic):
    traffic.send(
        chat("old", 'Où est le "CAFÉ"? 100%', answer(), started_at=ago(days=3), outcomes={"resolved": True}),
        chat(
            "tool",
            "Hi",
            answer(None, "gpt-4o-mini") | calls(("track", {"code": "P77"})),
            started_at=ago(days=2),
            outcomes={"resolved": False},
        ),
        chat("new", "Hi", answer(step="router"), started_at=ago(days=1)),
    )
    assert ids(traffic) == ["new", "tool", "old"]
    for where, expected in [
        ({"search": '"café"'}, ["old"]),
        ({"search": "%"}, ["old"]),
        ({"search": "p77"}, ["tool"]),
        ({"search": "assistant"}, []),
        ({"search": "new"}, ["new"]),
        ({"model": "gpt-4o-mini"}, ["tool"]),
        ({"step": "router"}, ["new"]),
        ({"source": "otel"}, []),
        ({"outcome": "resolved"}, ["tool", "old"]),
        ({"outcome": "resolved", "happened": False}, ["tool"]),
        ({"since": ago(hours=60), "until": ago(hours=30)}, ["tool"]),
    ]:
        assert ids(traffic, **where) == expected, where

    same_moment = ago(hours=1)
    traffic.send(*(chat(f"same-{number}", started_at=same_moment) for number in range(60)))
    assert len(set(ids(traffic))) == 63
    assert traffic.team.ask(f'{{ conversations(agent: "{traffic.uid}", first: 1) {{ totalCount }} }}') == {
        "totalCount": 63
    }


def test_a_mapping_reads_outcomes_from_stored_conversations_and_new_ones(traffic):
    def outcomes():
        return {c["id"]: [each["happened"] for each in c["outcomes"]] for c in traffic.conversations()}

    traffic.send(chat("high", metadata={"stars": 5}), chat("vague", metadata={"stars": "n/a"}))
    traffic.send(chat("told", metadata={"stars": 1}, outcomes={"happy": True}))
    traffic.declare("happy", field="metadata.stars", atLeast="4")
    traffic.send(chat("low", metadata={"stars": "2"}))
    eventually(lambda: outcomes() == {"high": [True], "vague": [], "told": [True], "low": [False]})
    traffic.team.mutate("mapOutcome", agent=traffic.uid, outcome="happy", rule=None)
    eventually(lambda: outcomes() == {"high": [], "vague": [], "told": [True], "low": []})


def test_only_a_declared_outcome_can_be_mapped(traffic, refused):
    with refused("INVALID_INPUT", "declares no outcome"):
        traffic.team.mutate("mapOutcome", agent=traffic.uid, outcome="happy", rule={"field": "x"})


def test_a_conversations_opening_is_the_customers_first_words_on_one_short_line(traffic):
    traffic.send(
        chat("greeted", answer("Welcome."), " ", "Where is\nmy order?", answer(), "Thanks"),
        chat("long", "word " * 100, answer()),
        {"id": "bare", "outcomes": {"resolved": True}},
    )
    found = traffic.team.ask(f'{{ conversations(agent: "{traffic.uid}") {{ nodes {{ id opening }} }} }}')
    openings = {each["id"]: each["opening"] for each in found["nodes"]}
    assert openings == {"greeted": "Where is my order?", "long": "word " * 39 + "word…", "bare": None}
