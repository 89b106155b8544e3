import pytest
from aiohttp import web

from duet_machines.cli.output import as_json
from duet_machines.cli.results import read_comparison
from support.product import case, closed_port, eventually


def compare(team, **arguments):
    uid = team.mutate("startComparison", "... on Comparison { uid }", agent="Desk", **arguments)["uid"]
    eventually(lambda: team.ask(f'{{ comparison(uid: "{uid}") {{ endedAt }} }}')["endedAt"])
    return as_json(read_comparison(team.client, uid))


def test_a_comparison_uses_one_per_test_configuration_and_repeat(team, model):
    name = model(lambda call: "No." if "rude" in call.messages[0]["content"] else "Yes.")
    live = team.apply(name, [case("One"), case("Two")])["configuration"]["uid"]
    variant = team.apply(name, prompt="Be rude.", variant=True)["configuration"]["uid"]
    comparison = compare(team, configurations=[live, variant], repeats=3)
    assert [(side["passed"], side["failed"]) for side in comparison["sides"]] == [(6, 0), (0, 6)]
    assert comparison["reservation"] == {"reserved": 12, "used": 12, "interrupted": 0, "given_back": 0}


def test_what_did_not_pass_is_listed_worst_first_and_a_replay_leads_back_to_its_run(team, model):
    tests = [case("Missed", when={"says": "goodbye"}), case("Good"), case("Bad", expect=[{"says": "no"}])]
    agent = team.apply(model("Yes."), tests)["agent"]["uid"]
    uid = compare(team)["uid"]
    listed = team.ask(
        f'{{ comparison(uid: "{uid}") {{ tests(onlyNotPassed: true) {{ nodes {{ name sides {{ replayUid }} }} }} }} }}'
    )["tests"]["nodes"]
    assert [test["name"] for test in listed] == ["Bad", "Missed"]
    replay = listed[0]["sides"][0]["replayUid"]
    assert team.ask(f'{{ replay(uid: "{replay}") {{ runUid test {{ agentUid }} }} }}') == {
        "runUid": uid,
        "test": {"agentUid": agent},
    }


@pytest.mark.parametrize("arguments", [{"repeats": 0}, {"repeats": 6}, {"configurations": []}])
def test_an_impossible_comparison_is_refused(team, model, refused, arguments):
    team.apply(model("Yes."))
    with refused("INVALID_INPUT"):
        compare(team, **arguments)


def test_another_agents_configuration_is_refused(team, model, refused):
    name = model("Yes.")
    team.apply(name)
    with refused("NOT_FOUND"):
        compare(team, configurations=[team.apply(name, name="Other")["configuration"]["uid"]])


def test_a_variant_whose_prompt_needs_a_value_that_a_test_lacks_is_refused(team, model, refused):
    name = model("Yes.")
    team.apply(name)
    variant = team.apply(name, [], prompt="Serve {{customer}}.", variant=True)["configuration"]["uid"]
    with refused("INVALID_INPUT", "customer"):
        compare(team, configurations=[variant])


def test_an_endpoint_agent_that_speaks_chat_completions(team, provider):
    provider.scripts[None] = "Yes."
    team.apply(endpoint=provider.url, key="sk-agent")
    assert compare(team)["sides"][0]["passed"] == 1
    (call,) = provider.calls[None]
    assert (call.headers["authorization"], call.messages) == (
        "Bearer sk-agent",
        [{"role": "user", "content": "Greets"}],
    )


def test_an_endpoint_agent_on_the_duet_contract_reports_its_own_tool_calls(team, provider):
    reported = {
        "reply": "Yes.",
        "tool_calls": [{"name": "track", "arguments": {"code": "P1"}, "result": "late"}],
    }
    provider.scripts[None] = lambda _: web.json_response(reported)
    tests = [
        case("Tracks", ["One", "Two"], [{"calls": "track"}], tool_results={"track": "late"}),
        case("Does not", expect=[{"never_calls": "track"}]),
    ]
    team.apply(tests=tests, endpoint={"url": f"{provider.url}/agent", "contract": "duet"})
    assert [test["sides"][0]["passed"] for test in compare(team)["tests"]] == [1, 0]
    first, second = (call.body for call in provider.calls[None] if call.messages[0]["content"] == "One")
    assert first["conversation_id"] == second["conversation_id"]
    assert (first["tool_results"], "model" in first) == ({"track": "late"}, False)


def test_an_endpoint_at_a_private_address_is_refused_unless_the_operator_allowed_it(team, refused):
    with refused("INVALID_INPUT", "endpoint.url: .*--allow-host"):
        team.apply(endpoint=f"http://127.0.0.1:{closed_port()}/v1")


def test_an_endpoints_limits_can_be_read_back(team, provider):
    team.apply(endpoint={"url": provider.url, "concurrency": 2})
    asked = '{ agent(agent: "Desk") { liveConfiguration { endpoint { concurrency timeoutSeconds } } } }'
    assert team.ask(asked)["liveConfiguration"]["endpoint"] == {"concurrency": 2, "timeoutSeconds": None}


def test_an_endpoints_key_does_not_follow_it_to_another_host(team, provider):
    team.apply(endpoint=provider.url, key="sk-agent")
    has_key = '{ agent(agent: "Desk") { liveConfiguration { endpoint { hasKey } } } }'
    team.apply(endpoint=f"{provider.url}/next")
    assert team.ask(has_key)["liveConfiguration"]["endpoint"]["hasKey"]
    team.apply(endpoint="https://elsewhere.example/v1")
    assert not team.ask(has_key)["liveConfiguration"]["endpoint"]["hasKey"]
