"""Served answers as production conversations."""

import json
import secrets
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest

from duet_machines.core.conversations.detection import FindMemory, find_sensitive
from duet_machines.core.conversations.exchanges import add_exchange
from duet_machines.core.conversations.placeholders import Placeholders
from duet_machines.core.conversations.state import Merger, State
from duet_machines.core.conversations.values import ModelCall, Record, Snapshot, Turn
from support.gateway import has, replies
from support.product import eventually
from support.provider import calls, completion, error
from support.stored import everything_stored, said
from support.traffic import answer, chat

NOW = datetime.now(UTC)
SYSTEM = {"role": "system", "content": "Be brief."}
TOOL = {"name": "find", "description": "Find an order", "parameters": {"type": "object"}}
PICTURE = {
    "role": "user",
    "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}],
}


def user(text):
    return {"role": "user", "content": text}


def test_a_conversation_has_each_turn_once_with_its_snapshot_and_its_cost(gateway):
    asked = {"role": "assistant", **calls(("find", {"id": 7}))}
    result = {"role": "tool", "tool_call_id": asked["tool_calls"][0]["id"], "content": "Shipped"}
    settings = {"tools": [{"type": "function", "function": TOOL}], "temperature": 0.2, "user": "not kept"}
    gateway.answers(asked)
    gateway.ask(SYSTEM, user("Where is it?"), **settings)
    gateway.rows(1)
    gateway.answers("It has shipped.")
    gateway.ask(SYSTEM, user("Where is it?"), asked, result, **settings)

    conversation = gateway.conversation(2)
    assert said(conversation) == ["Where is it?", "", "Shipped", "It has shipped."]
    assert [call["name"] for call in conversation["turns"][1]["toolCalls"]] == ["find"]
    has(conversation, id="c-1", sources=["gateway"], reportedCost="0.007", ended=False)
    (snapshot,) = conversation["snapshots"]
    has(snapshot, model="current", prompt="Be brief.", tools=[TOOL], parameters={"temperature": 0.2})
    (spent,) = gateway.spend()["models"]
    has(spent, model="current", calls=2, input_tokens=2000, output_tokens=200)


def test_an_agent_can_adopt_what_its_gateway_saw(gateway, team):
    gateway.ask(SYSTEM, user("Hi"), tools=[{"type": "function", "function": TOOL}])
    gateway.rows(1)
    assert team.command("adopt", "--agent", gateway.uid).returncode == 0
    live = team.ask(f'{{ agent(agent: "{gateway.uid}") {{ liveConfiguration {{ model prompt }} }} }}')
    assert live["liveConfiguration"] == {"model": "current", "prompt": "Be brief."}


async def test_nothing_private_is_stored_in_either_store(gateway, team, duet_database_url, stores):
    team.mutate("setPrivacy", redactedKeys=["dob"])
    private = ["zoe.q@corp.test", "4155559876", "1984-07-29", "4111 1111 1111 1111"]
    asked = {"role": "assistant", **calls(("save", {"phone": private[1], "dob": private[2]}))}
    history = [{"role": "system", "content": f"Card {private[3]}"}, user(f"It is {private[1]}")]
    gateway.answers("Thanks")
    gateway.ask(*history, conversation=private[0])
    gateway.rows(1)
    gateway.answers(asked)
    gateway.ask(
        *history, {"role": "assistant", "content": "Thanks"}, user("Save it"), conversation=private[0]
    )
    gateway.answers(lambda _: error(400, f"Bad value {private[0]}"))
    gateway.ask(conversation=private[0])

    assert len(gateway.rows(3, conversationId=private[0])) == 3
    assert len(said(gateway.conversation(3))) == 4
    stored = await everything_stored(duet_database_url)
    journal = b"".join(path.read_bytes() for path in stores.folder.glob("valkey/**/*.aof"))
    assert b"figures" in journal
    assert [each for each in private if each in stored or each.encode() in journal] == []


def test_remembered_finds_are_those_of_a_fresh_search():
    texts, memory = ["Mail a@corp.test", "", "é then call 415-555-0100", "Mail a@corp.test"], FindMemory()
    for joined in ("\x00".join(texts), "\x00".join(reversed(texts))):
        assert memory.find(joined) == list(find_sensitive(joined)) != []


def test_a_part_that_is_not_text_passes_through_and_is_not_logged(gateway, provider):
    assert gateway.ask(PICTURE).status_code == 200
    assert provider.calls["current"][0].messages == [PICTURE]
    has(gateway.row(), cost="0.0035", notLogged="A message has a part that is not text.")
    assert gateway.conversations() == []

    gateway.ask({"role": "user", "content": [{"type": "text", "text": "In parts"}]}, conversation="c-2")
    gateway.ask("In parts", "Hello", PICTURE, conversation="c-2")
    conversation = gateway.conversation(3)
    assert (said(conversation), conversation["reportedCost"]) == (["In parts", "Hello"], "0.007")


def test_text_that_cannot_be_read_costs_no_other_record_and_not_its_own_figures(gateway):
    odd = [{"role": "narrator", "content": "Once"}, {"role": "tool", "tool_call_id": "\x00", "content": "x"}]
    for message in odd:
        gateway.ask(message, conversation="odd")
    gateway.ask(conversation="fine")
    first, second, fine = gateway.rows(3)
    assert ("narrator" in first["notLogged"], "NUL" in second["notLogged"], fine["notLogged"]) == (
        True,
        True,
        None,
    )
    assert {each["id"]: (each["turnCount"], each["reportedCost"]) for each in gateway.conversations()} == {
        "odd": (0, "0.007"),
        "fine": (2, "0.0035"),
    }


def test_one_call_without_usage_makes_the_conversations_cost_unknown(gateway):
    for script in ("A", lambda _: completion("B", None), "C"):
        gateway.answers(script)
        gateway.ask()
    assert gateway.conversation(3)["reportedCost"] is None


def test_a_request_keeps_the_price_of_its_moment(gateway):
    gateway.ask()
    gateway.set_upstream("INCUMBENT", "current", ("0.000000000001", "0", "1"))
    gateway.ask()
    assert [row["cost"] for row in gateway.rows(2)] == ["0.0035", "0.000100000000001"]


@pytest.mark.parametrize("gateway_first", [True, False])
def test_another_source_adds_its_outcome_and_the_gateways_usage_wins(gateway, gateway_first):
    steps = [
        lambda: (gateway.ask(), gateway.rows(1)),
        lambda: gateway.send(chat("c-1", "Hi", answer(prompt=9999), outcomes={"resolved": True})),
    ]
    for step in steps if gateway_first else reversed(steps):
        step()
    conversation = gateway.conversation()
    assert (said(conversation), conversation["outcomes"][0]["happened"]) == (["Hi", "Hello"], True)
    assert [call["tokens"]["input"] for call in conversation["modelCalls"]] == [1000]
    assert [each["input_tokens"] for each in gateway.spend()["models"]] == [1000]


async def test_storage_grows_with_a_conversations_length(gateway, duet_database_url):
    gateway.set_candidate("Hi", "shadow")
    connection, history, sizes = await asyncpg.connect(duet_database_url), [], []
    tables = await connection.fetch(
        "SELECT table_name FROM information_schema.columns WHERE column_name = 'agent_uid'"
    )
    for turns in (20, 40, 80):
        while len(history) < 2 * turns:
            history.append(secrets.token_urlsafe(300).replace("-", " ").replace("_", " "))
            gateway.ask(*history)
            history.append("Hello")
        eventually(lambda turns=turns: all(row["shadow"] for row in gateway.rows(turns)))
        query = "SELECT coalesce(sum(length(stored::text)), 0) FROM {} AS stored WHERE agent_uid = $1"
        sizes.append(
            sum([await connection.fetchval(query.format(table), gateway.uid) for (table,) in tables])
        )
    await connection.close()
    assert (sizes[2] - sizes[1]) / (sizes[1] - sizes[0]) == pytest.approx(2, rel=0.05)
    assert len(said(gateway.conversation(80))) == 160


def test_a_conversation_that_is_full_still_has_its_tokens_counted(gateway):
    gateway.ask(*["a", "b"] * 2499, "last")
    gateway.rows(1)
    gateway.ask("More")
    assert "Give each conversation an id of its own" in gateway.rows(2)[1]["notLogged"]
    assert gateway.spend()["models"][0]["input_tokens"] == 2000


@pytest.mark.parametrize("how", ["deleted", "past retention"])
async def test_the_logs_text_goes_with_its_conversations(gateway, team, duet_database_url, how):
    words = secrets.token_hex(3) + "words"
    gateway.set_candidate(f"Shadow {words}", "shadow")
    gateway.ask()
    gateway.answers(replies(json.dumps({"error": f"About {words}"}).encode(), 400))
    gateway.ask()
    eventually(lambda: all(row["shadow"] for row in gateway.rows(2)))
    assert (await everything_stored(duet_database_url)).count(words) == 3
    if how == "deleted":
        team.mutate("deleteConversation", uid=gateway.conversation(2)["uid"])
    else:
        connection = await asyncpg.connect(duet_database_url)
        for table in ("gateway_requests", "shadow_calls"):
            await connection.execute(
                f"UPDATE {table} SET started_at = $2 WHERE agent_uid = $1",
                gateway.uid,
                NOW - timedelta(days=9),
            )
        await connection.close()
        team.mutate("setPrivacy", retention={"days": 7})
    eventually(lambda: not any(row["error"] or row["shadow"]["answer"] for row in gateway.rows(2)))
    assert words not in await everything_stored(duet_database_url)
    assert [(row["outcome"], row["cost"]) for row in gateway.rows(2)] == [
        ("ANSWERED", "0.0035"),
        ("FAILED", None),
    ]


def threaded(*requests):
    """Each request is words, one a turn, that end with the answer. The agent's words are in capitals."""
    state, merger = State(), Merger(Placeholders(b"key"), NOW)
    for request in requests:
        turns = [Turn("assistant" if word.isupper() else "user", word) for word in request.split()]
        exchange = Record(
            "c", NOW, NOW, turns=turns, calls=[ModelCall("m", None, NOW)], snapshots=[Snapshot("m")]
        )
        add_exchange(state, exchange, True, merger)
    assert len(state.facts.calls) == len(requests)
    return " ".join(turn.text for turn in state.turns)


@pytest.mark.parametrize(
    ("requests", "whole"),
    [
        (["a A", "a A b B", "a A b B c C"], "a A b B c C"),
        (["a A b B c C", "a A", "a A b B"], "a A b B c C"),
        (["a A", "a A b B c C", "a A b B"], "a A b B c C"),
        (["a A", "a A b B", "a A b B"], "a A b B"),
        (["a A", "a A b B", "b B c C", "c C d D"], "a A b B c C d D"),
        (["a A", "b B", "c C", "b D"], "a A b B c C b D"),
        (["a A", "a A b B", "a A b X", "a A b X c C"], "a A b B X c C"),
        (["a A", "a A b B", "a A x X", "a A x X c C"], "a A b B x X c C"),
        (["context+a A", "a A context+b B", "a A b B c C"], "context+a A context+b B c C"),
        (["a THOUGHT+A", "a A b THOUGHT+B"], "a THOUGHT+A b THOUGHT+B"),
        (["yes OK", "yes OK yes OK", "yes OK yes OK yes OK"], "yes OK yes OK yes OK"),
        (["a A", "x X y Y"], "a A x X y Y"),
    ],
    ids=[
        *("in order", "latest first", "one late", "repeated", "sliding window", "no history", "regenerated"),
        *("edited", "retrieved context", "rewritten answers", "same words", "id used again"),
    ],
)
def test_each_turn_is_kept_once_however_the_history_is_sent(requests, whole):
    assert threaded(*requests) == whole
