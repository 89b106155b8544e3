import json

from support.product import case
from support.provider import calls
from support.traffic import ago, answer, chat

TRACK = {"name": "track", "parameters": {"type": "object", "properties": {"address": {"type": "string"}}}}
PROMPT = "You track parcels for one customer at a time.\nCustomer: {}\nSend complaints to help@shop.test, and be brief."


def send(traffic, *names, model="gpt-4o", **config):
    for hours, name in enumerate(names, 1):
        given = {
            "model": model,
            "prompt": PROMPT.format(name),
            "tools": [TRACK],
            "parameters": {"temperature": 0.2},
        } | config
        traffic.send(
            chat(
                name,
                "Hi",
                answer(None, model) | calls(("track", {})),
                config=given,
                started_at=ago(hours=hours),
            )
        )


def adopt(traffic, *arguments, exits=0):
    return traffic.team.json("adopt", "--agent", traffic.name, *arguments, exits=exits)


def test_snapshots_that_differ_in_values_become_one_configuration_that_can_be_checked(
    traffic, model, provider, refused
):
    live, team = model("Yes."), traffic.team
    team.mutate("setPrivacy", redactedKeys=["address"])
    send(traffic, "Ann", "Bo", "Cy", model=live)
    with refused("NO_CONFIGURATION", "duetmachines adopt"):
        team.start_check(live, traffic.uid)

    preview = adopt(traffic, "--preview")
    assert preview["prompt"] == PROMPT.format("{{customer}}").replace(
        "help@shop.test", "{{redacted_email_1}}"
    )
    assert [(p["name"], p["is_redacted"]) for p in preview["placeholders"]] == [
        ("customer", False),
        ("redacted_email_1", True),
    ]
    assert (preview["tools"], preview["configuration"]) == ([TRACK], None)

    adopted = adopt(traffic, "--value", "redacted_email_1=help@shop.test")
    team.mutate(
        "applyAgentFile", text=json.dumps({"name": traffic.name, "external": True, "tests": [case()]})
    )
    assert team.check(model("Yes."), traffic.uid)["verdict"] == "pass"
    replayed = provider.calls[live][-1].body
    assert (replayed["messages"][0]["content"], replayed["temperature"]) == (PROMPT.format("Ann"), 0.2)

    send(traffic, "Di", model=live)
    assert adopt(traffic)["configuration"] == adopted["configuration"]


def test_a_called_tool_without_a_definition_is_refused_with_the_fix(traffic, tmp_path):
    send(traffic, "Ann", tools=None)
    error = adopt(traffic, exits=3)["error"]
    assert (error["code"], "track" in error["message"], "--tools" in error["remedy"]) == (
        "TOOL_NOT_DEFINED",
        True,
        True,
    )
    (tmp_path / "tools.json").write_text(json.dumps([{"type": "function", "function": TRACK}]))
    assert adopt(traffic, "--tools", tmp_path / "tools.json")["tools"] == [TRACK]


def test_a_declared_template_is_kept_with_its_values(traffic):
    send(traffic, "Ann", prompt="Help {{who}} with {{as_it_is}}.", values={"who": "Ann"})
    adopted = adopt(traffic)
    assert {each["name"]: each["value"] for each in adopted["placeholders"]} == {
        "who": "Ann",
        "as_it_is": "{{as_it_is}}",
    }


def test_adoption_follows_a_step_and_following_another_drops_what_was_adopted(traffic):
    send(traffic, "Ann", step="answer")
    send(traffic, "Bo", step="router", model="gpt-4o-mini", prompt="Route it.")
    assert (adopt(traffic)["step"], adopt(traffic, "--step", "router")["prompt"]) == ("answer", "Route it.")
    assert "answer, router" in adopt(traffic, "--step", "other", exits=3)["error"]["message"]
    changed = traffic.team.mutate(
        "updateAgent", "... on Agent { liveConfiguration { uid } }", agent=traffic.uid, step="answer"
    )
    assert changed == {"liveConfiguration": None}


def test_what_the_traffic_lacks_is_named(traffic):
    assert adopt(traffic, exits=3)["error"]["code"] == "NO_SNAPSHOT"
    send(traffic, "Ann", model=None)
    assert "--model" in adopt(traffic, exits=3)["error"]["remedy"]
    assert adopt(traffic, "--model", "ours")["model_in_catalog"] is False


def test_a_snapshot_without_a_model_takes_the_one_that_answered(traffic):
    traffic.send(chat("Ann", {"role": "system", "content": "Be brief."}, "Hi", answer(model="ours")))
    assert adopt(traffic)["model"] == "ours"


def test_a_hosted_agent_gets_a_variant_and_stays_on_its_files_configuration(traffic):
    traffic.uid = traffic.team.apply("big")["agent"]["uid"]
    traffic.name, traffic.url = "Desk", f"{traffic.team.url}/api/agents/Desk"
    send(traffic, "Ann")
    assert adopt(traffic)["configuration"]["is_live"] is False
