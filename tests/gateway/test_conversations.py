"""Served answers as production conversations."""

import secrets
from datetime import UTC, datetime
from decimal import Decimal

import asyncpg
import pytest

from support.gateway import has, user
from support.product import eventually
from support.provider import calls, completion
from support.stored import model_span, said
from support.traffic import answer, chat

NOW = datetime.now(UTC)
SYSTEM = {"role": "system", "content": "Be brief."}
TOOL = {"name": "find", "description": "Find an order", "parameters": {"type": "object"}}
PICTURE = {
    "role": "user",
    "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}],
}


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
        lambda: (gateway.ask(SYSTEM, user("Hi")), gateway.rows(1)),
        lambda: gateway.send(chat("c-1", "Hi", answer(prompt=9999), outcomes={"resolved": True})),
    ]
    for step in steps if gateway_first else reversed(steps):
        step()
    conversation = gateway.conversation()
    assert (said(conversation), conversation["outcomes"][0]["happened"]) == (["Hi", "Hello"], True)
    assert [call["tokens"]["input"] for call in conversation["modelCalls"]] == [1000]
    assert [each["input_tokens"] for each in gateway.spend()["models"]] == [1000]
    assert [(each["model"], each["prompt"]) for each in conversation["snapshots"]] == [
        ("current", "Be brief.")
    ]


def test_the_gateway_adds_to_what_another_source_saw_more_of(gateway):
    gateway.send(chat("c-1", answer("Welcome"), "I am ann@corp.test", answer("Hello")))
    gateway.ask("I am ann@corp.test")
    gateway.answers("Sure")
    gateway.ask("I am ann@corp.test", "Hello", "Help")
    gateway.ask("Help", "Sure", "More")
    turns = said(gateway.conversation(3))
    assert (turns[0], turns[2:]) == ("Welcome", ["Hello", "Help", "Sure", "More", "Sure"])


def test_a_source_that_tells_it_differently_is_not_mixed_in(gateway):
    gateway.send(chat("c-1", "hi there", answer("hello"), "bye", answer("bye now")))
    gateway.ask("Hi there.")
    assert said(gateway.conversation()) == ["hi there", "hello", "bye", "bye now"]


def test_the_gateways_cost_outranks_a_traces_that_came_first(gateway):
    gateway.upload(model_span("s", conversation="c-1", cost=Decimal("0.5")))
    gateway.ask()
    assert gateway.conversation()["reportedCost"] == "0.0035"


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
