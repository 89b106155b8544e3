import itertools
import json
import threading
from collections import defaultdict

import pytest

from support.product import case, eventually
from support.provider import after, calls, error, held_until, in_turn

FOUR = [case(name) for name in ("One", "Two", "Three", "Four")]
# A wide margin keeps the rounds few. The rule at its defaults is tried in tests/core/test_decisive.py.
WIDE = {"marginPoints": 20}


def start(team, candidate, terms=WIDE):
    return team.mutate("startCheck", "... on Check { uid }", agent="Desk", model=candidate, decisive=terms)[
        "uid"
    ]


def decide(team, candidate, terms=WIDE):
    return team.ended(start(team, candidate, terms))


def cycling(*answers):
    cycles = defaultdict(lambda: itertools.cycle(answers))
    return lambda call: next(cycles[call.question])


def test_an_equal_candidate_passes_early_and_the_rest_goes_back(team, model):
    team.apply(model("Yes."), FOUR)
    candidate = model("Yes.")
    preview = team.json("check", "--agent", "Desk", "--model", candidate, "--decisive", "--preview")
    assert (preview["reserves"], preview["margin_points"], preview["fewest_replays"]) == (4000, 5, 200)
    assert team.simulated()["reserved"] == 0

    check = team.json("check", "--agent", "Desk", "--model", candidate, "--decisive")
    assert (check["verdict"], check["replays"], check["decisive"]["ending"]) == ("pass", 200, "within_margin")
    assert check["reservation"] == {"reserved": 4000, "used": 200, "interrupted": 0, "given_back": 3800}
    assert -5 < check["decisive"]["interval"]["low"] < 0 == check["decisive"]["interval"]["difference"]
    assert {(test["outcome"], test["live"]["passed"]) for test in check["tests"]} == {("cleared", 25)}
    card = " ".join(team.command("checks", "show", check["uid"]).stdout.replace("│", "").split())
    assert "PASS (decisive, 5-point margin)" in card
    assert "does not rule out a fall of less than 5 points overall, or of less than 80 points" in card


def test_a_worse_candidate_regresses(team, model):
    team.apply(model("Yes."), FOUR)
    check = decide(team, model(cycling("No.", "No.", "Yes.")))
    assert (check["verdict"], check["replays"]) == ("regressed", 40)
    assert check["decisive"]["interval"]["high"] < 0
    assert check["offers_make_it_pass"]


def test_one_collapsed_test_is_not_hidden_by_the_average(team, model):
    team.apply(model("Yes."), [case(f"Test {number}") for number in range(20)])
    check = decide(team, model(lambda call: "No." if call.question == "Test 7" else "Yes."))
    assert check["verdict"] == "regressed"
    assert [test["name"] for test in check["tests"] if test["outcome"] == "regressed"] == ["Test 7"]


def test_failures_that_come_last_are_waited_for(team, model):
    team.apply(model("Yes."), FOUR)
    slow_failure = after(0.3, "No.")
    check = decide(team, model(lambda call: slow_failure(call) if call.question == "Four" else "Yes."))
    assert check["verdict"] == "regressed"
    assert check["replays"] == 40 * check["decisive"]["rounds"]


@pytest.mark.parametrize("broken", ["live", "candidate"])
def test_broken_replays_give_neither_a_pass_nor_a_regression(team, model, broken):
    breaking = cycling("Yes.", "Yes.", None)
    scripts = {"live": "Yes.", "candidate": "Yes.", broken: lambda call: breaking(call) or error(400, "odd")}
    team.apply(model(scripts["live"]), FOUR)
    check = decide(team, model(scripts["candidate"]), WIDE | {"budget": 200})
    assert (check["verdict"], check["decisive"]["ending"]) == ("inconclusive", "budget_spent")
    assert "32 pairs broke, and counted against a pass" in check["reasons"][-1]


def test_a_dead_provider_stops_it_after_one_round(team, model):
    team.apply(model("Yes."), FOUR)
    check = decide(team, model(lambda _: error(400, "odd")))
    assert (check["verdict"], check["replays"], check["decisive"]["ending"]) == (
        "inconclusive",
        40,
        "replays_broke",
    )


def test_missing_the_point_never_passes_and_uses_the_budget(team, model):
    team.apply(model("Yes."), [case(when={"calls": "track"})], tools=[{"name": "track"}])
    check = decide(team, model("Yes."))
    assert (check["verdict"], check["decisive"]["ending"]) == ("inconclusive", "point_not_reached")
    assert check["reservation"]["used"] == check["replays"] == 40
    assert check["decisive_offer"] is None


def test_a_candidate_that_avoids_the_point_regresses(team, model):
    live = model(lambda call: "Yes." if call.last["role"] == "tool" else calls(("track", {})))
    team.apply(live, [case(when={"calls": "track"}, tool_results={"track": 1})], tools=[{"name": "track"}])
    assert decide(team, model("Yes."))["verdict"] == "regressed"


@pytest.mark.parametrize(
    ("terms", "saying"),
    [
        ({"budget": 199}, "could never give a pass.*takes 200"),
        ({"budget": -1}, "could never give a pass"),
        ({"budget": 100_001}, "at most 100,000"),
        ({"marginPoints": 0.05}, "cannot be 0.05 points"),
        ({"marginPoints": 21}, "cannot be 21 points"),
    ],
)
def test_terms_that_make_no_sense_are_refused_for_free(team, model, provider, refused, terms, saying):
    team.apply(model("Yes."), FOUR)
    with refused("INVALID_INPUT", saying):
        start(team, model("Yes."), terms)
    assert not provider.calls


def test_the_whole_budget_must_be_left_in_the_plan(duet, model, refused):
    team = duet.new_workspace(simulated=3999)
    team.apply(model("Yes."), FOUR)
    with refused("ALLOWANCE_EXCEEDED") as raised:
        start(team, model("Yes."), {})
    assert raised.value.details["shortfall"] == {"needed": 4000, "left": 3999}
    assert "smaller --budget: a pass takes at least 200" in raised.value.remedy


def test_the_interval_narrows_while_it_runs(team, model):
    released = threading.Event()
    team.apply(model("Yes."), FOUR)
    uid = start(team, model(in_turn(*["Yes."] * 5, held_until(released, "Yes."))), {"marginPoints": 10})
    states = []
    with team.subscribe(
        f'subscription {{ checkProgress(uid: "{uid}") {{ verdict decisive {{ rounds interval {{ low }} }} }} }}'
    ) as payloads:
        for payload in payloads:
            states.append(state := payload["data"]["checkProgress"])
            if state["decisive"]["rounds"] == 1:
                released.set()
    first = next(state for state in states if state["decisive"]["rounds"] == 1)
    assert (first["verdict"], states[-1]["verdict"]) == (None, "PASS")
    assert first["decisive"]["interval"]["low"] < -10 < states[-1]["decisive"]["interval"]["low"]


def test_an_inconclusive_check_marks_flaky_tests_and_is_settled_on_fresh_replays(team, model, provider):
    def script(*answers):
        shaky = in_turn(*answers)
        return lambda call: shaky(call) if call.question == "Shaky" else "Yes."

    team.apply(model(script("No.", "Yes."), "2,1,8"), [case("Steady"), case("Shaky")])
    candidate = model(script("No.", "No.", "Yes."), "1,1,1")
    first = team.json("check", "--agent", "Desk", "--model", candidate, exits=4)
    assert [test["flaky_on_live"] for test in first["tests"]] == [False, True]
    assert "Live itself passes 1 of 2 tests only some of the time" in first["reasons"][1]
    offer = first["decisive_offer"]
    # A pair of replays costs $0.0028 on live and $0.0011 on the candidate.
    assert float(offer["likely_cost"]) == pytest.approx(0.0039 * offer["likely_replays"] / 2)
    assert offer["likely_replays"] > 200
    card = team.command("checks", "show", first["uid"]).stdout
    assert "flaky on live" in card
    assert f"duetmachines checks continue {first['uid']}" in card
    assert team.json("checks", "continue", first["uid"], "--preview")["reserves"] == offer["budget"]

    asked = len(provider.calls[candidate])
    second = team.json("checks", "continue", first["uid"], "--margin", "20")
    assert (second["verdict"], second["continues_uid"]) == ("pass", first["uid"])
    assert second["candidate"]["passed"] == len(provider.calls[candidate]) - asked == second["replays"] / 2
    assert team.ended(first["uid"])["verdict"] == "inconclusive"
    assert f"checks show {second['uid']}" in team.command("checks", "show", first["uid"]).stdout


def test_only_an_inconclusive_check_of_what_is_live_can_be_continued(team, model, refused):
    live = model("Yes.")
    team.apply(live)
    with refused("CONFLICT", "this one gave regressed"):
        team.mutate("continueCheck", uid=team.check(model("No."))["uid"])
    unsettled = team.check(model(in_turn("No.", "Yes.")))["uid"]
    team.apply(live, prompt="Be brief.")
    with refused("CONFLICT", "another live configuration"):
        team.mutate("continueCheck", uid=unsettled)


def test_its_alert_carries_the_margin_and_what_is_not_ruled_out(team, model):
    team.apply(model("Yes."), FOUR)
    decide(team, model("Yes."))
    (alert,) = team.ask("{ alerts { nodes { text facts { name value } } } }")["nodes"]
    assert "does not rule out a fall of less than 20 points" in alert["text"]
    assert {"name": "Margin", "value": "20 points, in a decisive check"} in alert["facts"]


def test_a_variant_is_checked_against_live(team, model):
    live = model(lambda call: "No." if "curt" in call.messages[0]["content"] else "Yes.")
    team.apply(live)
    variant = team.apply(live, prompt="Be curt.", variant=True)["configuration"]["uid"]
    done = team.command("check", "--agent", "Desk", "--variant", variant)
    assert done.returncode == 1
    assert f"{live} with configuration 2 in place of {live}" in done.stdout
    assert f"{live} with configuration 2" in team.command("checks", "list", "--agent", "Desk").stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ["--model=a", "--margin=3"],
        ["--model=a", "--decisive", "--margin=nan"],
        ["--model=a", "--model=b", "--variant=c"],
        ["--candidate", "--variant=c"],
        [],
    ],
)
def test_options_that_do_not_go_together_are_refused(team, arguments):
    assert team.json("check", "--agent", "Desk", *arguments, exits=3)["error"]["code"] == "INVALID_INPUT"


class TestShortlists:
    def test_candidates_are_ranked_by_verdict_and_then_by_measured_cost(self, team, model):
        team.apply(model("Yes.", "5,5,5"))
        ranked = [
            model("Yes.", "1,1,1"),
            model("Yes.", "2,2,2"),
            model("Yes."),
            model(in_turn("No.", "Yes."), "0.2,0.2,0.2"),
            model("No.", "0.1,0.1,0.1"),
        ]
        named = [f"--model={name}" for name in [*reversed(ranked), ranked[0]]]
        shortlist = team.json("check", "--agent", "Desk", *named)
        assert [check["candidate"]["model"]["name"] for check in shortlist["checks"]] == ranked
        assert [check["verdict"] for check in shortlist["checks"]] == [
            *["pass"] * 3,
            "inconclusive",
            "regressed",
        ]
        lines = team.command("checks", "show", shortlist["uid"]).stdout.splitlines()
        assert lines[2].split()[:6] == [ranked[0], "pass", "3/3", "3/3", "$0.00110", "-80%"]

    def test_it_exits_as_its_best_check_does(self, team, model):
        team.apply(model("Yes."))
        done = team.command(
            "check", "--agent=Desk", f"--model={model('No.')}", f"--model={model('No.')}", "--json"
        )
        assert (done.returncode, len(json.loads(done.stdout)["checks"])) == (1, 2)

    def test_all_start_or_none_does(self, duet, model, refused):
        team = duet.new_workspace(simulated=19)
        team.apply(model("Yes."))
        with refused("ALLOWANCE_EXCEEDED", "2 candidates"):
            team.mutate("startShortlist", agent="Desk", models=[model("Yes."), model("Yes.")])
        with refused("MODEL_NOT_IN_CATALOG"):
            team.mutate("startShortlist", agent="Desk", models=[model("Yes."), "unheard-of"])
        with refused("INVALID_INPUT", "9 candidates"):
            team.mutate("startShortlist", agent="Desk", models=["m"] * 9)
        assert team.simulated() == {"used": 0, "reserved": 0, "left": 19}

    def test_cancelling_keeps_the_verdicts_that_are_in(self, team, model):
        team.apply(model("Yes."))
        models = [model(held_until(threading.Event(), "Yes.")), model("No.")]
        uid = team.mutate("startShortlist", "... on Shortlist { uid }", agent="Desk", models=models)["uid"]
        eventually(
            lambda: team.ask(f'{{ shortlist(uid: "{uid}") {{ checks {{ verdict }} }} }}')["checks"][0][
                "verdict"
            ]
        )
        assert team.json("checks", "cancel", uid)["ended_at"]
        assert team.json("checks", "show", uid, "--wait", exits=3)["error"]["code"] == "CANCELLED"
        assert [check["status"] for check in team.json("checks", "show", uid)["checks"]] == [
            "finished",
            "cancelled",
        ]
        assert team.simulated()["reserved"] == 0
