import csv
import statistics
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from scipy import stats

from support.savings import LAST_MONTH, RESOLVED, THIS_MONTH, Switching
from support.traffic import answer

BEFORE, SWITCHED = LAST_MONTH - timedelta(days=9), LAST_MONTH + timedelta(days=2, minutes=17)


@pytest.fixture
def agent(team, model):
    return Switching(team, model)


def test_a_significant_loss_is_subtracted_and_an_inconclusive_one_only_shown(agent):
    agent.talk(agent.dear, 2000, BEFORE, resolved=1200)
    ids = agent.talk(agent.cheap, 5000, SWITCHED, resolved=2850)
    month, empty = agent.json("savings")["months"]
    (line,) = month["lines"]
    assert (month["month"], month["gross"], month["net"]) == (f"{LAST_MONTH:%Y-%m}", "150.00", "-150.00")
    assert (line["baseline"]["per_conversation"], line["actual"]["per_conversation"]) == ("0.04", "0.01")
    assert (line["outcomes"][0]["loss"], round(line["outcomes"][0]["rate"]["p"], 4)) == ("300.00", 0.0228)
    assert (empty["gross"], empty["net"]) == (None, None)
    assert "No conversation began" in empty["lines"][0]["why_not_measured"]

    agent.send(*({"id": each, "outcomes": {"resolved": True}} for each in ids[-100:]))
    savings = agent.json("savings")
    (outcome,) = savings["months"][0]["lines"][0]["outcomes"]
    assert (savings["gross"], savings["net"]) == ("150.00", "150.00")
    assert (outcome["loss"], round(outcome["rate"]["p"], 3), outcome["is_subtracted"]) == (
        "100.00",
        0.451,
        False,
    )
    shown = agent.team.command("savings", "--month", month["month"]).stdout
    assert "A loss of $100.00 on resolved (p = 0.451) is inconclusive" in shown
    assert [agent.cheap, "uncached", "input", "5,000,000", "$8.00", "$40.00"] in map(
        str.split, shown.splitlines()
    )


def test_the_interval_is_welchs_on_each_conversations_whole_cost(agent):
    def talk(model, rates, since, sizes):
        for size in sizes:
            calls = [
                answer(model=model, prompt=1000 * size, completion=size**2, cached=500),
                answer(model=agent.cheap, step="route", prompt=7000 - 900 * size),
            ]
            agent.talk(model, 1, since + timedelta(hours=7 * size), messages=calls)
        own = ((1000 * size - 500) * rates[0] + 500 * rates[1] + size**2 * rates[2] for size in sizes)
        return [(cost + (7000 - 900 * size) * 8 + 2000) / 1e6 for cost, size in zip(own, sizes, strict=True)]

    before = talk(agent.dear, (30, 15, 100), BEFORE, [1, 2, 6, 7])
    after = talk(agent.cheap, (8, 4, 20), SWITCHED, [1, 3, 3, 4, 7])
    agent.talk(agent.cheap, 995, SWITCHED + timedelta(days=4), messages=[{"role": "user", "content": "Hi"}])
    line = agent.lines()[0]
    expected = stats.ttest_ind(before, after, equal_var=False).confidence_interval()
    assert float(line["gross"]) == pytest.approx(
        1000 * (statistics.mean(before) - statistics.mean(after)), abs=0.005
    )
    assert (float(line["gross_low"]), float(line["gross_high"])) == pytest.approx(
        [1000 * each for each in expected], abs=0.01
    )
    assert "5 of the month's 1,000 conversations are priced" in line["notes"][-1]
    assert sum(Decimal(each["cost"]) for each in line["actual"]["charges"]) == Decimal(
        line["actual"]["total"]
    )


def test_the_baseline_falls_with_the_list_price_and_never_rises(duet, agent, provider):
    def reprice(rates):
        price = dict(zip(("input", "cachedInput", "output"), rates.split(","), strict=True))
        duet.operator.mutate(
            "addModel",
            model={"name": agent.dear, "baseUrl": provider.url, "skipToolProbe": True, "price": price},
        )
        return [line["baseline"]["per_conversation"] for line in agent.lines()]

    agent.talk(agent.dear, 3, BEFORE)
    agent.talk(agent.cheap, 3, SWITCHED)
    assert reprice("60,30,200") == ["0.04", "0.04"]
    fallen = reprice("15,5,50")
    assert fallen[-1] == "0.02"
    assert reprice("20,5,50") == fallen


def test_a_month_counts_from_the_switch_and_the_next_switch_ends_it(agent, model):
    cheapest = model("Yes.", "1,1,10")
    agent.talk(agent.dear, 100, SWITCHED - timedelta(minutes=100))
    agent.talk(agent.cheap, 30, SWITCHED)
    agent.talk(cheapest, 50, SWITCHED + timedelta(minutes=30))
    agent.talk(cheapest, 2, THIS_MONTH - timedelta(minutes=1))
    lines = agent.lines()
    assert [(line["baseline"]["conversations"], line["actual"]["conversations"]) for line in lines] == [
        (100, 30),
        (30, 51),
        (30, 1),
    ]
    assert [line["gross"] for line in lines] == ["0.90", "0.41", "0.01"]
    assert agent.json("savings")["gross"] == "1.32"


def test_what_cannot_be_measured_has_a_reason_and_no_zero(agent):
    agent.talk("unlisted-old", 2, BEFORE - timedelta(days=30))
    agent.talk("unlisted-new", 2, SWITCHED)
    assert "no conversation began on the earlier model" in agent.lines()[0]["why_not_measured"]
    agent.talk("unlisted-old", 2, BEFORE)
    assert (
        "no conversation in the 30 days before the switch has tokens" in agent.lines()[0]["why_not_measured"]
    )
    agent.talk("unlisted-old", 1, BEFORE, cost="0.505")
    assert "None of the month's" in agent.lines()[0]["why_not_measured"]
    assert agent.json("savings")["gross"] is None
    agent.talk("unlisted-new", 1, SWITCHED, cost="0.50")
    line = agent.lines()[0]
    assert (line["gross"], line["gross_low"], line["actual"]["reporting"]) == ("0.02", None, 1)


def test_outcomes_are_worth_their_amounts_and_a_gain_is_never_added(agent):
    declared = [
        RESOLVED,
        {"name": "refund", "polarity": "bad", "value": 10},
        {"name": "angry", "polarity": "bad"},
    ]
    agent.apply(outcomes=declared)
    agent.talk(agent.dear, 100, BEFORE, resolved=10)
    agent.talk(agent.cheap, 80, SWITCHED, resolved=80)
    agent.talk(agent.cheap, 15, SWITCHED, outcomes={"refund": "1.25", "angry": True})
    agent.talk(agent.cheap, 5, SWITCHED, outcomes={"refund": True})
    line = agent.lines()[0]
    assert {each["rate"]["name"]: each["loss"] for each in line["outcomes"]} == {
        "resolved": "0.00",
        "refund": "68.75",
        "angry": None,
    }
    assert (line["gross"], line["net"]) == ("3.00", "-65.75")
    assert "angry got significantly worse, but has no amount" in line["notes"][0]


def test_an_outcome_that_is_dropped_keeps_its_losses_in_months_gone_by(agent):
    agent.talk(agent.dear, 100, BEFORE, resolved=60)
    agent.talk(agent.cheap, 100, SWITCHED, resolved=30)
    agent.apply(outcomes=[{"name": "rated", "polarity": "good"}])
    past, present = agent.lines()
    assert past["net"] == "-57.00"
    assert [each["rate"]["name"] for each in present["outcomes"]] == ["rated"]


def test_conversations_that_are_still_open_cost_but_have_lost_nothing_yet(agent):
    now = datetime.now(UTC)
    agent.talk(agent.dear, 50, now - timedelta(days=1), resolved=50)
    agent.talk(agent.cheap, 2, now - timedelta(minutes=26), resolved=2)
    agent.talk(agent.cheap, 20, now - timedelta(minutes=22), ended=False)
    lines = agent.lines()
    assert sum(line["actual"]["conversations"] for line in lines) == 22
    assert sum(line["outcomes"][0]["rate"]["after"]["of"] for line in lines) == 2


def test_sending_again_changes_nothing_and_deleting_takes_its_share_out(agent):
    agent.talk(agent.dear, 2, BEFORE)
    ids = agent.talk(agent.cheap, 3, SWITCHED)
    assert agent.lines()[0]["gross"] == "0.09"
    agent.send(*({"id": each, "ended": True, "metadata": {"again": 1}} for each in ids))
    assert agent.lines()[0]["gross"] == "0.09"
    agent.json("conversations", "delete", ids[0], "--yes")
    assert agent.lines()[0]["gross"] == "0.06"
    assert datetime.fromisoformat(agent.switches()[0]["switched_at"]) == SWITCHED + timedelta(minutes=1)


def test_the_workspaces_total_is_the_sum_of_its_csv_in_which_no_name_is_a_formula(team, model, tmp_path):
    names = ["=SUM(A1:A9)", "客服;@x"]
    for name in names:
        agent = Switching(team, model, name)
        agent.talk("old", 1, BEFORE, cost="0.105")
        agent.talk("-new", 1, SWITCHED, cost="0.21")
    savings = team.json("savings", "--csv", tmp_path / "savings.csv")
    with (tmp_path / "savings.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["net"]]
    assert [(row["agent"], row["to_model"], row["net"]) for row in rows] == [
        ("'=SUM(A1:A9)", "'-new", "-0.11"),
        ("客服;@x", "'-new", "-0.11"),
    ]
    assert savings["net"] == "-0.22"
