import json
import threading

import yaml
from playwright.sync_api import expect

from support.console import MARKUP, as_role
from support.product import case
from support.provider import calls, error, held_until
from support.shop import TOOLS
from support.traffic import ago, answer, chat

WHOLE = {
    "name": "Has every part",
    "intent": "Get a refund",
    "values": {"shop": "Soles"},
    "customer": {
        "prefix": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}],
        "says": [" Refund A1,\nplease. ", MARKUP],
        "goal": "Get the money back.",
        "max_turns": 3,
    },
    "recorded_results": [{"tool": "lookup_order", "with": {"order_id": "A1"}, "result": {"paid": 30.5}}],
    "tool_results": {"lookup_order": "12", "refund": {"done": True}},
    "when": {"calls": {"tool": "lookup_order", "with": {"order_id": "A1"}}},
    "expect": [
        {"says": "30.50"},
        {"never_says": "guarantee"},
        {"matches": r"(?i)refund\w* "},
        {"calls": "refund"},
        {"never_calls": {"tool": "refund", "with": {"order_id": "A2"}}},
        {"only_calls": {"required": ["refund"], "optional": ["lookup_order"]}},
        {"rubric": "It is polite."},
    ],
}


def of_desk(team, fields):
    return team.ask(f'{{ agent(agent: "Desk") {{ {fields} }} }}')


def definitions(team):
    listed = of_desk(team, "tests { nodes { name definition } }")["tests"]["nodes"]
    return {test["name"]: test["definition"] for test in listed}


def test_the_gates_results_url_shows_what_failed_and_why(team, model, visit):
    answers = {"Fails": f"No. {MARKUP}", "Breaks": error(400, "odd")}
    tests = [case("Astray", when={"calls": "refund"}), case("Passes"), case("Fails"), case("Breaks")]
    agent = team.apply(model(lambda call: answers.get(call.question, "Yes."), "2,1,8"), tests, tools=TOOLS)
    gate = team.command("run", "--agent", agent["agent"]["uid"])
    assert gate.returncode == 1
    user = visit(as_role(team, "MEMBER"), json.loads(gate.stdout)["results_url"])
    user.sees("2 of 4 tests failed or broke")
    user.sees("Passed: 1. Failed: 1. Broke: 1. Not reached: 1.")
    troubles = user.section("What did not pass").get_by_role("article")
    expect(troubles.get_by_role("heading")).to_have_text(["Fails", "Breaks", "Astray"])
    troubles.first.get_by_text("Transcript").click()
    user.sees(MARKUP, troubles.first)
    user.inspect("gate")
    user.follow("Open the replay")
    user.sees("Configuration 1 on model-", user.section("How it ran"))
    user.inspect("replay")
    user.follow("a comparison")
    user.sees("2 of 4 tests failed or broke")


def test_an_agent_is_made_from_a_file_and_a_variant_is_compared_and_made_live(team, model, visit, tmp_path):
    released = threading.Event()
    released.set()
    live, other = model("Yes.", "2,1,8"), model(held_until(released, "No."))
    file = {
        "name": "Desk",
        "model": live,
        "prompt": "Be helpful.\nBe kind.",
        "tools": TOOLS,
        "tests": [case()],
    }
    user = visit(team, "/agents/new")
    user.fill({"Or paste it": yaml.safe_dump(file | {"promt": "Oops"})})
    user.click("Apply the file")
    user.sees("Line ", user.page.get_by_role("alert"))
    user.inspect("new-agent")
    (tmp_path / "agent.yaml").write_text(yaml.safe_dump(file), encoding="utf-16")
    user.page.get_by_label("Choose a file").set_input_files(tmp_path / "agent.yaml")
    expect(user.page.get_by_label("Or paste it")).to_have_value(yaml.safe_dump(file))
    user.click("Apply the file")
    user.sees("Desk was created")
    user.click("Done")

    user.follow("Configurations")
    user.sees("Be kind.")
    user.inspect("configuration")
    user.click("Add a variant")
    user.fill({"Model": other, "Prompt": "Be helpful.\nBe brief."})
    user.click("Add")
    expect(user.main.locator("del")).to_have_text("-Be kind.")
    expect(user.main.locator("ins")).to_have_text("+Be brief.")
    user.click("Run a comparison")
    user.fill({"Repeats": "2"})
    user.sees("4 simulated conversations", user.dialog)
    user.click("Start")
    expect(user.row("Greets").get_by_role("cell")).to_have_text(["Greets", "2 of 2 passed", "0 of 2 passed"])
    user.sees("given back")
    user.sees("unknown", user.row(other))
    user.inspect("comparison")

    user.follow(f"Configuration 2 on {other}")
    user.sees("0 of 2 passed", user.section("Comparisons"))
    user.inspect("configurations")
    user.click("Make live")
    user.sees("+Be brief.", user.dialog)
    user.click("Make live")
    user.sees("Live", user.row(other))
    user.click("Show the agent file")
    user.sees(f"model: {other}", user.dialog)
    user.click("Done")

    released.clear()
    user.click("Run a comparison", user.main)
    user.click("Start")
    user.click("Stop", user.main)
    user.click("Stop it")
    user.sees("It was stopped before it finished.")
    released.set()
    expect(user.main).not_to_contain_text("passed")

    user.follow("Configurations")
    user.click("Apply a file")
    user.fill(
        {"Or paste it": yaml.safe_dump(file | {"prompt": "Be quick."}), "Only add it as a variant": True}
    )
    user.click("Apply")
    user.sees("Number 3 is a variant")
    assert of_desk(team, "liveConfiguration { number }") == {"liveConfiguration": {"number": 2}}


def test_a_variant_of_an_endpoint_keeps_its_limits(team, provider, visit):
    agent = team.apply(endpoint={"url": provider.url, "concurrency": 1, "timeout_seconds": 9})["agent"]["uid"]
    user = visit(team, f"/agents/{agent}/configurations")
    user.click("Add a variant")
    user.fill({"URL": f"{provider.url}/next"})
    user.click("Add")
    expect(user.main.locator("ins")).to_have_text([f"+URL: {provider.url}/next"])
    expect(user.main.locator("del")).to_have_text([f"-URL: {provider.url}"])


def test_a_test_is_edited_without_losing_any_part_and_another_is_added_and_removed(team, model, visit):
    agent = team.apply(model("Yes."), [WHOLE], tools=TOOLS, prompt="For {{shop}}.", values={"shop": "Heels"})
    before = definitions(team)[WHOLE["name"]]
    user = visit(team, f"/agents/{agent['agent']['uid']}/tests")
    user.follow(WHOLE["name"])
    user.sees("It is polite.")
    user.inspect("test")
    first = user.page.url
    user.click("Edit")
    user.inspect("edit-test")
    user.click("Remove expectation 2")
    user.click("Save")
    expect(user.page).not_to_have_url(first)
    del before["expect"][1]
    assert definitions(team) == {WHOLE["name"]: before}
    user.go(first)
    user.sees("It is kept as it was")

    user.follow("Tests")
    user.click("Add a test")
    user.fill({"Name": WHOLE["name"], "Turn 1": "Hello", "Expectation 1": "Never calls", "Tool": "refnud"})
    user.click("Save")
    user.sees("There is already a test", user.dialog)
    user.fill({"Name": MARKUP})
    user.click("Save")
    user.sees("refnud", user.dialog.get_by_role("alert"))
    user.fill({"Tool": "refund", "With these arguments": '{"order_id": 12345678901234567890}'})
    user.click("Save")
    user.sees("too long for a browser", user.dialog)
    user.fill({"With these arguments": ""})
    user.click("Add an expectation")
    user.fill({"Words": "yes"})
    user.click("Save")
    user.sees("It never calls refund.")
    assert definitions(team)[MARKUP]["expect"] == [{"never_calls": {"tool": "refund"}}, {"says": "yes"}]
    user.click("Remove")
    user.click("Remove")
    user.sees("Traffic covered")
    assert list(definitions(team)) == [WHOLE["name"]]


def test_an_agent_adopts_its_configuration_from_traffic_and_is_set_up(team, traffic, model, visit):
    live = model("Yes.")
    user = visit(team, f"/agents/{traffic.uid}/settings")
    user.sees("None is declared.")
    user.follow("Tests")
    user.follow("adopt a configuration")
    user.sees("No configuration yet")
    for hours, name in enumerate(["Ann", "Bo", "Cy"], 1):
        config = {
            "model": live,
            "prompt": f"You answer for a shoe shop.\nCustomer: {name}\nBe brief and kind.",
        }
        reply = answer(None, live) | calls(("refund", {}))
        traffic.send(chat(name, "Hi", reply, config=config, started_at=ago(hours=hours)))
    user.click("Adopt from traffic")
    user.sees("which its traffic does not define", user.dialog)
    user.fill({"Tool definitions": json.dumps(TOOLS)})
    user.click("Use these")
    user.fill({"{{customer}}": "Sam"})
    user.inspect("adopt")
    user.click("Adopt")
    user.sees('customer: "Sam"', user.section(f"Configuration 1 on {live} (live)"))

    user.follow("Setup")
    user.fill({"Idle minutes": 45})
    user.click("Save")
    user.sees("Saved")
    user.click("Declare an outcome")
    user.fill({"Name": "booked", "Value in dollars": "18.05"})
    user.click("Save")
    user.sees("$18.05", user.row("booked"))
    user.click("Map")
    user.fill({"It happened": "When a field's number is within bounds", "Field": "score", "At least": "0.5"})
    user.click("Save")
    user.sees("score is at least 0.5", user.row("booked"))
    user.click("Edit")
    user.fill({"Counts as": "Bad", "Primary": False})
    user.click("Save")
    user.sees("Bad", user.row("booked"))
    user.click("Mark tools")
    user.fill({"refund": True})
    user.click("Save")
    user.sees("Your team")
    user.inspect("setup")
    fields = "idleMinutes readOnlyTools outcomes { primary value } liveConfiguration { number }"
    assert team.ask(f'{{ agent(agent: "{traffic.uid}") {{ {fields} }} }}') == {
        "idleMinutes": 45,
        "readOnlyTools": ["refund"],
        "outcomes": [{"primary": False, "value": "18.05"}],
        "liveConfiguration": {"number": 1},
    }
    user.click("Leave it to the judge")
    user.sees("Ask the judge")

    member = visit(as_role(team, "MEMBER"), f"/agents/{traffic.uid}/settings")
    member.sees("Owners and admins can delete an agent.")
    expect(member.main.get_by_role("button", name="Delete")).to_have_count(0)
    user.click("Delete")
    expect(user.dialog.get_by_role("button", name="Delete the agent")).to_be_disabled()
    user.fill({"Type its name to confirm": traffic.name})
    user.click("Delete the agent")
    expect(user.page).to_have_url("/")
    user.go("/agents/new")
    user.fill({"Name": "Second"})
    user.click("Create the agent")
    user.page.wait_for_url("**/traffic")
    assert team.ask("{ agents { nodes { name } } }")["nodes"] == [{"name": "Second"}]
