import random
from decimal import Decimal

import pytest

from support.traffic import SAMPLES, conversations_of, items_in, needs_samples, script, tokens

pytestmark = needs_samples


def files(pattern):
    return sorted((SAMPLES / "otlp").glob(pattern))


def read(pattern):
    return conversations_of(items_in(*files(pattern)))


def outline(record):
    return [said if isinstance(said, list) else role for role, said in script(record)]


def test_tempos_three_nested_spans_are_one_call():
    [record] = read("tempo-*")
    assert (record.id, tokens(record)) == ("ctx-eff35888-55ab-4eb0-b90d-7b21f711f91f", (4648, 0, 129))
    assert outline(record) == ["user", ["helm_list_releases"], "tool", "assistant"]
    assert [(call.model, call.step) for call in record.calls] == [
        ("gpt-4.1-mini-2025-04-14", "helm_agent")
    ] * 2
    assert [(each.model, each.parameters) for each in record.snapshots] == [("gpt-4.1-mini", None)]
    assert record.metadata == {}


def test_vercels_traces_straddle_batches():
    records = read("vercel-*")
    # The first call of the first trace is in a batch that is not among the samples.
    assert [tokens(record) for record in records] == [
        (2180, 0, 193),
        (1866 + 2230, 0, 126 + 307),
        (1865 + 2275, 0, 174 + 263),
    ]
    turns = ["user", ["temperature_forecast", "precipitation_forecast"], "tool", "tool", "assistant"]
    assert [outline(record) for record in records] == [turns] * 3


def test_openinference_has_one_call_among_its_chains():
    [record] = read("openinference-*")
    assert (record.id, tokens(record)) == ("b47d761fe79be88aee41342cdd527268", (629, 0, 19))
    assert outline(record) == ["user", "assistant"]
    assert record.metadata["metadata.app.environment"] == "development"


def test_pydantic_ais_totals_are_not_added_to_its_calls():
    [record] = read("spans-pydantic-*")
    assert (tokens(record), record.cost) == ((588 + 663, 0, 53 + 25), Decimal("0.0054153"))
    assert outline(record) == ["user", ["get_weather"], "tool", "assistant"]


def test_openais_sub_agents_are_steps():
    [record] = read("spans-openai-*")
    assert tokens(record) == (
        225 + 141 + 174 + 275 + 187 + 217 + 246 + 405,
        0,
        23 + 17 + 18 + 24 + 20 + 20 + 98 + 33,
    )
    steps = {}
    for turn, line in zip(record.turns, outline(record), strict=True):
        steps.setdefault(turn.step, []).append(line)
    assert steps == {
        "coordinator": [
            "user",
            ["ask_research_specialist"],
            "tool",
            ["ask_math_specialist"],
            "tool",
            "assistant",
        ],
        "research_specialist": ["user", ["lookup_stock_price"], "tool", "assistant"],
        "math_specialist": ["user", ["multiply_numbers"], "tool", ["multiply_numbers"], "tool", "assistant"],
    }


@pytest.mark.parametrize("seed", range(3))
def test_order_and_repetition_change_nothing(seed):
    items = items_in(*files("*.json")) * 2
    random.Random(seed).shuffle(items)
    assert {each.id: each for each in conversations_of(items)} == {each.id: each for each in read("*.json")}
