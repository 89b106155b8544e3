"""The catalog is shared, so these tests run on a server of their own, whose catalog they know."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from genai_prices import data_snapshot, types

from duet_machines.core.agents.agents import create_agent
from duet_machines.core.agents.tables import AgentKind
from duet_machines.core.catalog.admission import ModelRequest, admit_model
from duet_machines.core.catalog.prices import flat_price
from duet_machines.core.conversations.intake import take_in
from duet_machines.core.conversations.spend import spend_of
from duet_machines.core.conversations.tallies import BANDS
from duet_machines.core.workspaces.workspaces import found_workspace
from duet_machines.plugins import ModelCall, Record, Usage
from support import product
from support.product import case
from support.traffic import ago, answer, chat


@pytest.fixture(scope="module")
def duet(tmp_path_factory):
    with product.up(tmp_path_factory.mktemp("spend")) as running:
        yield running


@pytest.fixture
def add(duet, provider):
    added = []

    def add_model(name, price=None, script="Yes.", **more):
        provider.scripts[more.get("servedAs", name)] = script
        if price:
            more["price"] = dict(zip(("input", "cachedInput", "output"), price.split(","), strict=True))
        duet.operator.mutate(
            "addModel", model={"name": name, "baseUrl": provider.url, "skipToolProbe": True, **more}
        )
        added.append(name)

    yield add_model
    for name in set(added):
        duet.operator.mutate("removeModel", name=name)


def costs(spend):
    return {line["model"]: line["cost"] for line in spend["models"]}


def test_spend_by_model_with_all_that_it_leaves_out(traffic):
    traffic.send(
        chat("cached", "Hi", answer(prompt=1_400_000, cached=400_000, completion=251_250)),
        chat("mixed", "Hi", answer(model="gpt-4o-mini"), "More", answer(model="our-own")),
        chat("silent", "Hi", {"role": "assistant", "content": "Hello", "model": "gpt-4o"}),
        chat("reports", "Hi", answer(model="our-own"), cost="0.40"),
        chat("old", started_at=ago(days=30, hours=2)),
    )
    spend = traffic.spend()
    assert list(costs(spend).items()) == [("gpt-4o", "5.5125"), ("gpt-4o-mini", "0.00021"), ("our-own", None)]
    assert (spend["total"], spend["reported_cost"]) == ("5.51271", "0.40")
    assert (spend["conversations"], spend["conversations_with_known_cost"]) == (4, 2)
    gaps = ("unpriced_calls", "calls_without_usage", "calls_not_reporting_caching")
    assert [spend["all_calls"][gap] for gap in gaps] == [2, 1, 3]
    assert traffic.spend(days=31)["total"] == "5.51621"


def test_with_nothing_priced_the_total_is_unknown_and_the_reason_is_given(traffic):
    assert (traffic.spend()["total"], "no model calls" in traffic.spend()["why_no_next_step"]) == (None, True)
    traffic.send(chat("c", "Hi", answer(model="our-own")))
    assert (traffic.spend()["total"], "no list price" in traffic.spend()["why_no_next_step"]) == (None, True)


def test_only_an_exact_name_or_a_listed_alias_has_a_price(traffic):
    names = ["gpt-4o-2024-08-06", "gpt-4o-2024-05-13", "gpt-4o-ours", "openai/gpt-4o"]
    traffic.send(*(chat(name, "Hi", answer(model=name)) for name in names))
    assert costs(traffic.spend()) == dict(zip(names, ["0.0035", "0.0065", None, None], strict=True))


def test_each_call_pays_its_own_tier(traffic):
    sizes = [150_000, 150_000, 200_000, 200_001]
    traffic.send(chat("c", *(answer(model="claude-sonnet-4-5", prompt=size, completion=0) for size in sizes)))
    assert traffic.spend()["total"] == traffic.conversations()[0]["cost"] == "2.700006"


def test_the_bands_have_every_published_threshold():
    listed = [
        model.prices for provider in data_snapshot.get_snapshot().providers for model in provider.models
    ]
    prices = [each.prices for entry in listed if isinstance(entry, list) for each in entry]
    prices += [entry for entry in listed if isinstance(entry, types.ModelPrice)]
    thresholds = {
        tier.start for price in prices for unit in vars(price).values() for tier in getattr(unit, "tiers", ())
    }
    assert 200_000 in thresholds <= set(BANDS)


def test_a_cache_without_a_rate_pays_the_input_rate_and_is_counted(traffic):
    traffic.send(chat("c", "Hi", answer(model="gpt-4", cached=600, completion=0)))
    assert (traffic.spend()["total"], traffic.spend()["all_calls"]["cache_tokens_at_input_rate"]) == (
        "0.03",
        600,
    )


def test_a_price_given_after_the_import_prices_it_and_its_aliases(traffic, add):
    traffic.send(
        chat("c", "Hi", answer(model="our-own"), answer(model="gpt-4o-2024-08-06"), started_at=ago(days=3))
    )
    add("our-own", "1,1,1")
    add("negotiated", "2,1,5", servedAs="gpt-4o")
    assert costs(traffic.spend()) == {"gpt-4o-2024-08-06": "0.0025", "our-own": "0.0011"}
    assert traffic.spend()["conversations_with_known_cost"] == 1


async def test_calls_pay_the_price_of_their_day(runtime):
    cut, now = datetime(2025, 6, 10, tzinfo=UTC), datetime(2025, 6, 20, tzinfo=UTC)
    async with runtime.database.transaction() as session:
        owner = (await found_workspace(session, "Team", "owner@example.com", now, for_operator=True)).owner
        agent = await create_agent(session, owner, "Dated", AgentKind.EXTERNAL, now)
    for rate, at in ((4, cut - timedelta(days=1)), (3, cut)):
        price = flat_price(Decimal(rate), None, Decimal(0))
        await admit_model(
            runtime,
            owner,
            ModelRequest("dated", "http://dated.example", price=price, skip_tool_probe=True),
            at,
        )
    times = [cut - timedelta(days=5), cut - timedelta(seconds=1), cut]
    calls = [ModelCall(model, Usage(1_000_000, 0), at) for model in ("o3", "dated") for at in times]
    await take_in(runtime, agent, "test", [Record("c", calls=calls)], now)
    async with runtime.database.transaction() as session:
        by_model = (await spend_of(session, agent, now)).figures.by(lambda line: line.model)
    assert {model: own.cost for model, own in by_model.items()} == {"o3": 10 + 10 + 2, "dated": 4 + 4 + 3}


def test_from_projections_through_checks_to_the_one_next_step(traffic, add):
    def standing():
        spend = traffic.spend()
        listed = [
            (each["model"]["name"], each["cost"], each["check"] and each["check"]["verdict"])
            for each in spend["candidates"]
        ]
        step = spend["next_step"]
        return listed, step and (step["action"], step["candidate"]["model"]["name"])

    for name, price, script in [
        ("big", "10,10,10", "Yes."),
        ("dear", "20,20,20", "Yes."),
        ("middle", "5,5,5", "Yes."),
        ("tiny", "1,1,1", "No."),
        ("free", None, "Yes."),
    ]:
        add(name, price, script)
    config = {"model": "big", "prompt": "Be helpful."}
    traffic.send(
        chat(
            "c",
            "Hi",
            answer(model="big", prompt=900_000, completion=100_000),
            answer(model="our-own"),
            config=config,
        )
    )
    assert standing() == ([("tiny", "1.00", None), ("middle", "5.00", None)], ("check", "tiny"))

    team = traffic.team
    team.mutate("adoptSnapshots", agent=traffic.uid)
    team.mutate("saveTest", agent=traffic.uid, test=case())
    team.check("tiny", traffic.uid)
    assert standing() == ([("tiny", "1.00", "regressed"), ("middle", "5.00", None)], ("check", "middle"))
    passed = team.check("middle", traffic.uid)
    assert passed["projected_savings"] == {"spend": "10.00", "projected_spend": "5.00", "saving": "5.00"}
    assert standing()[1] == ("switch", "middle")
    assert "Projection: production spent $10.00" in team.command("checks", "show", passed["uid"]).stdout
    assert "Next: switch to middle" in team.command("spend", "--agent", traffic.name).stdout
    team.json("check", "--agent", traffic.name, "--model", "middle", "--decisive", "--margin", "20")
    shown = " ".join(team.command("spend", "--agent", traffic.name).stdout.split())
    assert "pass, 20-point margin" in shown
    assert "passed a check. That does not rule out a fall of less than 20 points" in shown

    traffic.send(
        chat(
            "moved", "Hi", answer(model="middle", prompt=900_000, completion=100_000), started_at=ago(days=1)
        )
    )
    assert team.ended(passed["uid"])["projected_savings"] == {
        "spend": "15.00",
        "projected_spend": "10.00",
        "saving": "5.00",
    }

    traffic.send(
        chat("d", "Hi", answer(model="our-own"), config=config | {"prompt": "Something else entirely, now."})
    )
    team.mutate("adoptSnapshots", agent=traffic.uid)
    assert standing()[1] == ("check", "tiny")

    team.mutate("adoptSnapshots", agent=traffic.uid, choices={"model": "tiny"})
    spend = traffic.spend()
    assert (spend["next_step"], spend["why_no_next_step"][:20]) == (None, "tiny is live already")


def test_projections_follow_the_costliest_step_until_the_agent_names_one(traffic, add):
    add("tiny", "0.1,0.1,0.1")
    traffic.send(
        chat("c", "Hi", answer(step="router", model="gpt-4o-mini"), answer(step="answer", prompt=2000))
    )
    spend = traffic.spend()
    assert [(step["step"], step["cost"]) for step in spend["steps"]] == [
        ("answer", "0.006"),
        ("router", "0.00021"),
    ]
    assert (spend["followed_step"], spend["candidates"][0]["cost"]) == ("answer", "0.00021")
    traffic.team.json("agents", "set", "--agent", traffic.uid, "--step", "router")
    assert (traffic.spend()["followed_cost"], traffic.spend()["candidates"][0]["cost"]) == (
        "0.00021",
        "0.00011",
    )
