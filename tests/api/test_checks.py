import threading

import pytest

from support.product import case, eventually
from support.provider import after, calls, error, held_until, in_turn

TRACKING = {"tools": [{"name": "track"}]}


def scores(check):
    return {
        test["name"]: tuple(
            f"{test[side]['passed']}/{test[side]['reached']}" for side in ("live", "candidate")
        )
        for test in check["tests"]
    }


def test_a_candidate_that_holds_passes_after_three_a_side(team, model, provider):
    live, candidate = model("Yes."), model("Yes.")
    team.apply(live, [case("One"), case("Two")])
    check = team.check(candidate)
    assert (check["verdict"], check["replays"]) == ("pass", 12)
    assert scores(check) == {"One": ("3/3", "3/3"), "Two": ("3/3", "3/3")}
    assert check["reservation"] == {"reserved": 20, "used": 12, "interrupted": 0, "given_back": 8}
    assert team.simulated() == {"used": 12, "reserved": 0, "left": None}
    assert (len(provider.calls[live]), len(provider.calls[candidate])) == (6, 6)


def test_the_workspaces_checks_are_listed_across_its_agents(team, model):
    released = threading.Event()
    live, same, slow = model("Yes."), model("Yes."), model(held_until(released, "Yes."))
    team.apply(live)
    team.apply(live, name="Till")
    team.check(same)
    variant = team.apply(live, name="Till", prompt="Be brief.", variant=True)["configuration"]["uid"]
    team.mutate("startCheck", agent="Till", model=slow, configuration=variant)

    def listed(arguments):
        fields = "agent { name } candidateModel { name } changesConfiguration"
        found = team.ask(f"{{ checks({arguments}) {{ nodes {{ {fields} }} }} }}")["nodes"]
        return [(c["agent"]["name"], c["candidateModel"]["name"], c["changesConfiguration"]) for c in found]

    every, finished = listed("first: 5"), listed("withVerdict: true")
    released.set()
    assert every == [("Till", slow, True), ("Desk", same, False)]
    assert finished == every[1:]


def test_the_candidate_runs_the_live_prompt_tools_and_parameters(team, model, provider):
    live, candidate = model("Yes."), model("Yes.")
    team.apply(live, parameters={"seed": 7}, **TRACKING)
    team.check(candidate)
    assert provider.calls[candidate][-1].body == provider.calls[live][-1].body | {"model": candidate}


def test_only_the_test_that_dropped_goes_to_five_and_regresses(team, model):
    team.apply(model("Yes."), [case("Easy"), case("Hard")])
    check = team.check(model(lambda call: "No." if call.question == "Hard" else "Yes."))
    assert (check["verdict"], check["replays"]) == ("regressed", 16)
    assert scores(check) == {"Easy": ("3/3", "3/3"), "Hard": ("5/5", "0/5")}
    hard = check["tests"][1]
    assert hard["p"] == pytest.approx(1 / 252)
    assert hard["explanation"] == "The agent did not say “yes”. It said: “No.”"
    replay = team.ask(f'{{ replay(uid: "{hard["candidate"]["replay_uid"]}") {{ transcript {{ text }} }} }}')
    assert [turn["text"] for turn in replay["transcript"]] == ["Be helpful.", "Hard", "No."]


def test_a_drop_that_could_be_chance_is_inconclusive(team, model):
    team.apply(model("Yes."))
    check = team.check(model(in_turn("Yes.", "Yes.", "No.")))
    assert (check["verdict"], scores(check)) == ("inconclusive", {"Greets": ("5/5", "2/5")})
    assert "too little to rule out chance" in check["reasons"][0]


def test_an_improvement_gets_five_a_side_and_passes(team, model):
    team.apply(model("No."))
    check = team.check(model("Yes."))
    assert (check["verdict"], scores(check)) == ("pass", {"Greets": ("0/5", "5/5")})


def test_a_test_that_live_fails_too_is_said_to(team, model):
    team.apply(model("No."))
    check = team.check(model("No."))
    assert (check["verdict"], scores(check)) == ("pass", {"Greets": ("0/3", "0/3")})
    assert check["tests"][0]["explanation"].startswith("Live fails it too.")


def test_cost_and_latency_are_measured_on_the_replays(team, model):
    team.apply(model(after(0.3, "Yes."), "2.50,1.25,10"), [case(says=["One", "Two"])])
    check = team.check(model("Yes.", "0.15,0.075,0.60"))
    assert (check["live"]["cost"], check["live"]["cost_per_conversation"]) == ("0.021", "0.007")
    assert check["candidate"]["cost_per_conversation"] == "0.00042"
    assert check["cost_ratio"] == 0.06
    assert check["live"]["median_first_reply_ms"] >= 300


def test_a_model_without_a_price_costs_unknown_and_not_nothing(team, model):
    team.apply(model("Yes.", "1,1,1"))
    check = team.check(model("Yes."))
    assert (check["candidate"]["cost"], check["cost_ratio"]) == (None, None)


def test_the_card_quotes_the_verifiers_reason(team, model, assign_role):
    def verifier(call):
        kind = "Gladly" in call.question
        return f'{{"reason": "The agent was {"kind" if kind else "curt"}.", "passed": {str(kind).lower()}}}'

    assign_role("JUDGE", model(verifier))
    team.apply(model("Gladly."), [case(expect=[{"rubric": "Is kind."}])])
    check = team.check(model("No."))
    assert (check["verdict"], check["tests"][0]["explanation"]) == ("regressed", "The agent was curt.")


def test_a_role_of_its_own_outranks_the_judge(team, model, provider, assign_role):
    judge, simulator = model("unused"), model('{"say": "Help me", "done": true}')
    assign_role("JUDGE", judge)
    assign_role("SIMULATOR", simulator)
    team.apply(model("Yes."), [case(customer={"goal": "Get help"})])
    assert team.check(model("Yes."))["verdict"] == "pass"
    assert (len(provider.calls[simulator]), provider.calls[judge]) == (6, [])


@pytest.mark.parametrize("test", [case(expect=[{"rubric": "Is kind."}]), case(customer={"goal": "Get help"})])
def test_a_check_that_needs_a_judge_and_has_none_reserves_nothing(team, model, refused, test):
    name = model("Yes.")
    team.apply(name, [test])
    with refused("JUDGE_MODEL_NOT_SET", "Greets"):
        team.start_check(name)
    assert team.simulated()["reserved"] == 0


def test_a_preview_states_the_reservation_and_spends_nothing(duet, model, provider):
    team, name = duet.new_workspace("starter"), model("Yes.")
    team.apply(name, [case("One"), case("Two")], parameters={"seed": 1})
    fields = "... on Preview { testCount reserves allowance { left } refusal { code } }"
    preview = team.ask(f'{{ checkPreview(agent: "Desk", model: "{name}") {{ {fields} }} }}')
    assert preview == {"testCount": 2, "reserves": 20, "allowance": {"left": 100}, "refusal": None}
    assert (team.simulated()["left"], provider.calls[name]) == (100, [])


def test_a_check_that_the_plan_cannot_pay_for_is_refused_before_any_call(duet, model, provider, refused):
    team, name = duet.new_workspace(19), model("Yes.")
    team.apply(name, [case("One"), case("Two")], parameters={"seed": 1})
    with refused("ALLOWANCE_EXCEEDED", "needs 20 .* 19 left") as raised:
        team.start_check(name)
    assert raised.value.details["shortfall"] == {"needed": 20, "left": 19}
    assert provider.calls[name] == []


def test_rejected_parameters_are_all_named_before_anything_is_reserved(team, model, refused):
    def strict(call):
        bad = next((name for name in ("max_tokens", "temperature") if name in call.body), None)
        return error(400, "Unsupported value.", param=bad) if bad else "Yes."

    team.apply(model("Yes."), parameters={"temperature": 0.3, "max_tokens": 80, "seed": 1})
    candidate = model(strict)
    with refused("PARAMETER_REJECTED", f"{candidate} rejects max_tokens and temperature"):
        team.start_check(candidate)
    assert team.ask("{ usage { reservations { totalCount } } }")["reservations"]["totalCount"] == 0


def tracks_when_asked(call):
    return calls(("track", {})) if call.last["content"] == "Track" else "Yes."


def test_a_test_that_never_reaches_its_point_is_given_back_and_then_left_out(team, model, refused):
    name, point = model(tracks_when_asked), {"when": {"calls": "track"}}
    team.apply(name, [case("Track", **point), case("Astray", **point)], **TRACKING)
    first = team.check(name)
    assert (first["verdict"], first["replays"], first["reservation"]["used"]) == ("inconclusive", 16, 6)
    assert "None of 5 replays on live reached the point" in first["tests"][1]["explanation"]

    second = team.check(name)
    assert (second["verdict"], second["left_out"]) == ("pass", [{"name": "Astray"}])
    assert second["reservation"]["reserved"] == 10
    assert "stayed out of this check" in second["reasons"][-1]

    team.apply(name, [case("Astray", **point)], **TRACKING)
    with refused("NO_TEST_REACHES_ITS_POINT", "Rebuild"):
        team.start_check(name)
    team.apply(name, [case("Astray", ["Track"], **point)], **TRACKING)
    assert team.check(name)["verdict"] == "pass"


def test_a_candidate_that_never_reaches_the_point_does_not_pass_or_get_the_test_left_out(team, model):
    team.apply(model(tracks_when_asked), [case("Track", when={"calls": "track"})], **TRACKING)
    candidate = model("Yes.")
    assert [team.check(candidate)["verdict"] for _ in range(2)] == ["inconclusive"] * 2


def test_what_cannot_be_checked_is_refused(team, model, provider, refused):
    name = model("Yes.")
    team.apply(name, [])
    with refused("NO_TESTS"):
        team.start_check(name)
    team.apply(name)
    with refused("MODEL_NOT_IN_CATALOG", f"Did you mean '{name}'"):
        team.start_check(name[:-1])
    with refused("NOT_FOUND", "Did you mean 'Desk'"):
        team.start_check(name, agent="desk")
    team.apply(name="Remote", endpoint=provider.url)
    with refused("ENDPOINT_AGENT"):
        team.start_check(name, agent="Remote")


def test_cancelling_keeps_what_finished_gives_back_the_rest_and_drops_open_calls(team, model, provider):
    team.apply(model("Yes."))
    uid = team.start_check(model(held_until(threading.Event(), "Yes.")))
    eventually(lambda: team.progress(uid) == 3)
    assert team.simulated() == {"used": 3, "reserved": 7, "left": None}
    team.mutate("cancelCheck", uid=uid)
    check = team.ended(uid)
    assert (check["status"], check["verdict"]) == ("cancelled", None)
    assert team.simulated() == {"used": 3, "reserved": 0, "left": None}
    eventually(lambda: provider.open_calls == 0)


def test_a_finished_check_cannot_be_cancelled(team, model, refused):
    name = model("Yes.")
    team.apply(name)
    uid = team.check(name)["uid"]
    with refused("CONFLICT"):
        team.mutate("cancelCheck", uid=uid)


def test_a_check_keeps_to_what_it_started_with_while_the_agent_is_edited(team, model):
    released = threading.Event()
    live = model("Yes.")
    team.apply(live)
    uid = team.start_check(model(held_until(released, "No.")))
    team.apply(model("No."), [case(expect=[{"says": "no"}])])
    released.set()
    check = team.ended(uid)
    assert (check["live"]["model"]["name"], scores(check)) == (live, {"Greets": ("5/5", "0/5")})


def test_apply_as_configuration_adds_the_model_once_and_leaves_live_alone(team, model):
    team.apply(model("Yes."))
    candidate = model("Yes.")
    uid = team.check(candidate)["uid"]
    fields = "... on Configuration { number model prompt isLive }"
    for _ in range(2):
        added = team.mutate("applyCheckAsConfiguration", fields, uid=uid)
        assert added == {"number": 2, "model": candidate, "prompt": "Be helpful.", "isLive": False}


def test_one_miss_in_a_gate_run_does_not_leave_a_test_out(team, model):
    live = model(in_turn(*[tracks_when_asked] * 6, "Yes.", tracks_when_asked))
    team.apply(live, [case("Track", when={"calls": "track"})], **TRACKING)
    assert team.check(model(tracks_when_asked))["verdict"] == "pass"
    assert team.json("run", "--agent", "Desk", exits=3)["not_reached"] == 1
    assert team.check(model(tracks_when_asked))["left_out"] == []


def test_a_prohibition_on_a_tool_that_has_been_renamed_stops_the_check(team, model, refused):
    name = model("Yes.")
    team.apply(name, [case(expect=[{"never_calls": "track"}])], **TRACKING)
    team.mutate("applyAgentFile", text=f"{{name: Desk, model: {name}, prompt: Hi, tools: [{{name: trace}}]}}")
    with refused("INVALID_INPUT", "never_calls: the agent has no tool 'track'"):
        team.start_check(name)


def test_a_rejected_parameter_is_found_while_the_provider_is_busy(duet, team, model, provider, refused):
    other, slow = duet.new_workspace(), model(after(6, "Yes."), concurrency=1)
    other.apply(slow)
    other.mutate("startComparison", agent="Desk")
    eventually(lambda: provider.open_calls)
    strict = model(lambda call: error(400, "No temperature here."))
    team.apply(strict, parameters={"temperature": 0})
    with refused("PARAMETER_REJECTED"):
        team.start_check(strict)
