"""The SDK, the real OpenAI client and the real server together."""

import asyncio
import re
import subprocess
import sys
from decimal import Decimal

import openai
import pytest

from duet_sdk import Stats, conversation, step
from support.product import ROOT, environment
from support.provider import error, uses_tools
from support.traffic import Traffic, answer

PROMPT = {"role": "system", "content": "Help with orders."}
TOOLS = [{"type": "function", "function": {"name": "lookup_order", "parameters": {"type": "object"}}}]


def user(text):
    return {"role": "user", "content": text}


def script(stored):
    return [[call["name"] for call in turn["toolCalls"]] or turn["text"] for turn in stored["turns"]]


def inputs(stored):
    return [call["tokens"] and call["tokens"]["input"] for call in stored["modelCalls"]]


@pytest.fixture
def connect_to(connect, team):
    return lambda agent, **settings: connect(agent, **{"url": team.url, "api_key": team.key} | settings)


@pytest.fixture
def sdk(connect_to, traffic):
    return connect_to(traffic.uid)


@pytest.fixture
def client_for(provider):
    return lambda sdk, kind=openai.OpenAI: sdk.wrap_openai(
        kind(base_url=provider.url, api_key="k", max_retries=0)
    )


def test_the_parts_of_a_conversation_add_up(sdk, connect_to, traffic):
    messages = [user("Hi"), answer(model=None)]
    sdk.send(
        "c", messages=messages, config={"model": "gpt-4o", "prompt": "Be kind"}, metadata={"plan": "pro"}
    )
    messages += [user("Bye"), answer("Goodbye", prompt=2000)]
    sdk.send("c", messages=messages)
    sdk.end("c", "hung up")
    assert sdk.close()
    with connect_to(traffic.name) as days_later:
        days_later.send_outcome("c", "sale", Decimal("19.90"))

    [stored] = traffic.conversations()
    assert (script(stored), inputs(stored)) == (["Hi", "Hello", "Bye", "Goodbye"], [1000, 2000])
    assert (stored["ended"], stored["ending"], Decimal(stored["cost"])) == (
        True,
        "hung up",
        Decimal("0.0095"),
    )
    assert stored["outcomes"] == [{"name": "sale", "happened": True, "amount": "19.90"}]
    assert stored["snapshots"][0]["prompt"] == "Be kind"


@pytest.mark.parametrize("name", ["Café desk?", "100% #1"])
def test_an_agent_is_found_by_its_name(connect_to, team, name):
    traffic, sdk = Traffic(team, name), connect_to(name)
    sdk.end("c")
    assert sdk.flush()
    assert len(traffic.conversations()) == 1


def test_bad_updates_cost_nothing_else(sdk, traffic, caplog):
    deep = []
    for _ in range(150):
        deep = [deep]
    sdk.send("c", messages=[user("Hi"), answer()])
    sdk.send_outcome("c", "resolved", "maybe")
    sdk.send("deep", metadata={"it": deep})
    sdk.send("long", messages=[user("word " * 2**21)])
    sdk.end("c")

    assert not sdk.flush()
    assert sdk.stats == Stats(stored=2, rejected=3)
    assert [(inputs(stored), stored["ended"]) for stored in traffic.conversations()] == [([1000], True)]
    assert "'c': the outcome 'resolved' is neither" in caplog.text


@pytest.mark.parametrize(("wrong", "status"), [({"api_key": "wrong"}, 401), ({"agent": "Nobody"}, 404)])
def test_a_refusal_is_logged_in_duets_words(connect_to, traffic, caplog, wrong, status):
    sdk = connect_to(**{"agent": traffic.uid} | wrong)
    sdk.end("c")
    assert not sdk.flush()
    assert f"HTTP {status}" in caplog.text
    assert "not Duet's" not in caplog.text


def test_a_tool_loop_is_stored_with_each_turn_and_call_once(sdk, client_for, provider, traffic):
    provider.scripts["gpt-4o"] = uses_tools
    create, messages = client_for(sdk).chat.completions.create, [PROMPT, user("Where is it?")]
    with conversation("c"):
        asked = create(model="gpt-4o", messages=messages, tools=TOOLS, temperature=0).choices[0].message
        messages += [asked, {"role": "tool", "tool_call_id": asked.tool_calls[0].id, "content": "shipped"}]
        create(model="gpt-4o", messages=messages, tools=TOOLS, temperature=0)
    sdk.end("c")

    assert sdk.flush()
    [stored] = traffic.conversations()
    assert script(stored) == ["Where is it?", ["lookup_order"], "shipped", "It has shipped."]
    assert (inputs(stored), Decimal(stored["cost"]), stored["ended"]) == ([1000] * 2, Decimal("0.007"), True)
    [snapshot] = stored["snapshots"]
    assert (snapshot["prompt"], snapshot["parameters"]) == (PROMPT["content"], {"temperature": 0})


def test_usage_survives_trimmed_history_and_senders_that_finish_out_of_order(
    connect_to, client_for, provider, traffic
):
    provider.scripts["gpt-4o"] = lambda call: f"Answer {call.question}"
    senders, history = [connect_to(traffic.uid) for _ in range(4)], []
    for number, sender in enumerate(senders):
        history = [*history[-2:], user(str(number))]
        with conversation("c"):
            answered = client_for(sender).chat.completions.create(model="gpt-4o", messages=[PROMPT, *history])
        history.append(answered.choices[0].message)

    assert all(sender.close() for sender in reversed(senders))
    [stored] = traffic.conversations()
    assert script(stored) == [text for number in "0123" for text in (number, f"Answer {number}")]
    assert inputs(stored) == [1000] * 4


async def test_concurrent_steps_are_each_counted(sdk, client_for, provider, traffic):
    provider.scripts |= {"gpt-4o": "Hello", "gpt-4o-mini": "greeting"}

    async def ask(name, model):
        with step(name):
            await client.chat.completions.create(model=model, messages=[user("Hi")])

    async with client_for(sdk, openai.AsyncOpenAI) as client:
        with conversation("c"):
            await asyncio.gather(
                ask("reply", "gpt-4o"), ask("route", "gpt-4o-mini"), ask("route", "gpt-4o-mini")
            )

    assert await sdk.aflush()
    [stored] = traffic.conversations()
    made = sorted((call["step"], call["model"]) for call in stored["modelCalls"])
    assert made == [("reply", "gpt-4o"), ("route", "gpt-4o-mini"), ("route", "gpt-4o-mini")]


def test_a_failed_call_leaves_the_cost_known(sdk, client_for, provider, traffic):
    answers = iter([error(500), "Hello"])
    provider.scripts["gpt-4o"] = lambda _: next(answers)
    create = client_for(sdk).chat.completions.create
    with conversation("c"):
        with pytest.raises(openai.InternalServerError):
            create(model="gpt-4o", messages=[user("Hi")])
        create(model="gpt-4o", messages=[user("Hi")])

    assert sdk.flush()
    [stored] = traffic.conversations()
    assert (script(stored), Decimal(stored["cost"])) == (["Hi", "Hello"], Decimal("0.0035"))


def test_missing_usage_stays_unknown(sdk, traffic):
    response = {"choices": [{"message": {"role": "assistant", "content": "Hello"}}]}
    sdk.send_exchange("c", request={"model": "gpt-4o", "messages": [user("Hi")]}, response=response)

    assert sdk.flush()
    [stored] = traffic.conversations()
    assert (script(stored), inputs(stored), stored["cost"]) == (["Hi", "Hello"], [None], None)


def test_the_manuals_first_example_runs(team, traffic, provider):
    provider.scripts["gpt-4o"] = "It has shipped."
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "sdk.md").read_text(), re.DOTALL)[1]
    variables = environment(
        DUET_URL=team.url,
        DUET_API_KEY=team.key,
        OPENAI_BASE_URL=provider.url,
        OPENAI_API_KEY="k",
        PYTHONPATH=str(ROOT / "sdk" / "src"),
    )
    subprocess.run([sys.executable, "-c", example], env=variables, check=True, timeout=120)

    [stored] = traffic.conversations()
    assert (inputs(stored), stored["ended"], stored["outcomes"][0]["happened"]) == ([1000], True, True)
