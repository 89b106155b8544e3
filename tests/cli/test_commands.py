import json
import signal
import subprocess
import sys
import threading

import pytest

from duet_machines.cli.main import COMMANDS
from duet_machines.cli.output import dollars
from support.product import COMMAND, Workspace, case, command, environment, eventually
from support.provider import held_until, in_turn, uses_tools

AGENT_FILE = """\
name: Café desk
model: {model}
prompt: Be helpful.
tests:
  - name: Greets
    customer: {{says: [Hello]}}
    expect:
      - says: yes
"""


def test_from_an_empty_catalog_to_a_verdict(duet, team, provider, tmp_path):
    for name in ("cli-live", "cli-small"):
        provider.scripts[name] = lambda call: uses_tools(call) if "tools" in call.body else "Yes."
        arguments = ["--base-url", provider.url, "--api-key-env", "ITS_KEY", "--price", "$2.50, 1.25, 10"]
        added = duet.operator.json("models", "add", name, *arguments, ITS_KEY="sk-cli")
    (tier,) = added["model"]["list_price"]["tiers"]
    assert (tier["input"], tier["cached_input"], tier["output"]) == ("2.50", "1.25", "10.00")
    assert provider.calls["cli-small"][0].headers["authorization"] == "Bearer sk-cli"

    (tmp_path / "agent.yaml").write_text(AGENT_FILE.format(model="cli-live"))
    agent = team.json("apply", tmp_path / "agent.yaml")["agent"]
    assert team.json("check", "--agent", agent, "--model", "cli-small", "--preview")["reserves"] == 10
    check = team.json("check", "--agent", agent, "--model", "cli-small")
    (test,) = check["tests"]
    assert (check["verdict"], check["replays"], test["name"], test["p"]) == ("pass", 6, "Greets", 1)
    assert [(test[side]["passed"], test[side]["reached"]) for side in ("live", "candidate")] == [(3, 3)] * 2
    assert check["candidate"]["cost_per_conversation"] == "0.0035"
    assert team.json("usage")["simulated"] == {"used": 6, "reserved": 0, "limit": None, "left": None}

    variant = team.json("checks", "apply", check["uid"])["configuration"]["uid"]
    compared = team.json("compare", "--agent", "Café desk", "--variant", variant, "--repeats", "2")
    assert [(side["model"]["name"], side["passed"]) for side in compared["sides"]] == [
        ("cli-live", 2),
        ("cli-small", 2),
    ]


@pytest.mark.parametrize(
    ("script", "status", "verdict"), [("No.", 1, "REGRESSED"), (in_turn("No.", "Yes."), 4, "INCONCLUSIVE")]
)
def test_the_exit_code_is_the_verdict(team, model, script, status, verdict):
    team.apply(model("Yes."))
    done = team.command("check", "--agent", "Desk", "--model", model(script))
    assert (done.returncode, verdict in done.stdout.splitlines()[0]) == (status, True)
    assert "Reserves 10 simulated conversations for 1 test" in done.stderr


def test_what_users_and_models_wrote_is_printed_as_text(team, model):
    team.apply(model("Yes."), [case("[red]Greets[/bold] :smile:")])
    check = team.check(model("\x1b]0;title\x07 [link=x]No"))
    for arguments in (
        ["checks", "show", check["uid"]],
        ["replays", "show", check["tests"][0]["candidate"]["replay_uid"]],
    ):
        printed = team.command(*arguments).stdout
        assert "[red]Greets[/bold] :smile:" in printed
        assert "\ufffd]0;title\ufffd [link=x]No" in printed


def test_interrupting_a_check_cancels_it(team, model, provider):
    name = model(held_until(threading.Event(), "Yes."))
    team.apply(name)
    arguments = [*COMMAND, "check", "--agent", "Desk", "--model", name, "--json"]
    with subprocess.Popen(arguments, env=environment(**team.variables), stdout=subprocess.PIPE) as running:
        eventually(lambda: provider.open_calls == 6)
        running.send_signal(signal.SIGINT)
        assert json.loads(running.stdout.read())["error"]["code"] == "CANCELLED"
    assert (running.returncode, team.simulated()["reserved"]) == (3, 0)


def test_a_check_can_be_started_and_cancelled_by_separate_commands(team, model):
    name = model(held_until(threading.Event(), "Yes."))
    team.apply(name)
    uid = team.json("check", "--agent", "Desk", "--model", name, "--no-wait")["uid"]
    assert team.json("checks", "cancel", uid)["reservation"] == {
        "reserved": 10,
        "used": 0,
        "interrupted": 0,
        "given_back": 10,
    }
    assert "CANCELLED" in team.command("checks", "show", uid).stdout


def test_the_operator_sets_one_allowance_and_leaves_the_other(duet):
    team = duet.new_workspace("starter")
    change = ["plans", "set", "--workspace", team.uid]
    first = duet.operator.json(*change, "--simulated", "1,500")
    second = duet.operator.json(*change, "--judged", "unlimited")
    assert [(plan["simulated"], plan["judged"]) for plan in (first, second)] == [(1500, 200), (1500, None)]
    assert team.json("usage")["simulated"]["limit"] == 1500


def test_workspaces_members_and_keys(duet):
    created = duet.operator.json("workspaces", "create", "Support", "--owner", "lead@example.com")
    team = Workspace(duet.url, created["secret"])
    team.json("members", "add", "dev@example.com")
    assert team.json("members", "set", "Dev@example.com", "--role", "admin")["member"]["role"] == "admin"
    assert team.json("sign-in", "--member", "dev@example.com")["url"].startswith(f"{duet.url}/sign-in")
    team.json("members", "remove", "dev@example.com")
    key = team.json("keys", "create", "CI")
    team.json("keys", "revoke", key["key"]["uid"])
    assert Workspace(duet.url, key["secret"]).json("usage", exits=3)["error"]["code"] == "UNAUTHENTICATED"
    assert [entry["action"] for entry in team.json("audit", "--limit", "2")["entries"]] == [
        "api_key.revoked",
        "api_key.created",
    ]


def test_every_listing_shows_its_rows_to_people(duet, team, model, provider, assign_role):
    name = model("Yes.", "1,0.5,2")
    configuration = team.apply(name)["configuration"]["uid"]
    check = team.check(name)["uid"]
    assert "All tests" in team.command("compare", "--agent", "Desk").stdout
    for workspace, arguments, expected in [
        (team, ["agents", "list"], name),
        (team, ["agents", "configurations", "--agent", "Desk"], configuration),
        (team, ["checks", "list", "--agent", "Desk"], check),
        (team, ["comparisons", "list", "--agent", "Desk"], "finished"),
        (team, ["replays", "list", check], "passed"),
        (team, ["models", "list"], "1.00, 0.50, 2.00"),
        (team, ["members", "list"], "owner@example.com"),
        (team, ["keys", "list"], team.key[-4:]),
        (team, ["audit"], "check.started"),
        (team, ["usage"], "unlimited"),
        (duet.operator, ["workspaces", "list"], team.uid),
        (duet.operator, ["providers", "list"], "off: set OPENAI_API_KEY"),
        (duet.operator, ["providers", "set", provider.url, "--timeout", "77"], "77 s"),
        (duet.operator, ["models", "roles", "--verifier", name], name),
        (duet.operator, ["models", "remove", name], "Removed"),
    ]:
        assert expected in workspace.command(*arguments).stdout, arguments


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_agent_file_in_any_unicode_encoding(team, tmp_path, encoding):
    (tmp_path / "agent.yaml").write_text(AGENT_FILE.format(model="big"), encoding=encoding, newline="\r\n")
    assert team.json("apply", tmp_path / "agent.yaml")["name"] == "Café desk"


@pytest.mark.parametrize(
    ("content", "saying"),
    [
        (
            AGENT_FILE.format(model="big").replace("says: yes", "sayz: yes").encode(),
            "line 8: tests[0].expect[0].sayz: ",
        ),
        (AGENT_FILE.format(model="big").encode("cp1252"), "is not UTF-8"),
        (b"#" * (17 << 20), "larger than 16 MiB"),
    ],
    ids=["mistake", "legacy encoding", "huge"],
)
def test_a_bad_agent_file_is_explained(team, tmp_path, content, saying):
    (tmp_path / "agent.yaml").write_bytes(content)
    done = team.command("apply", tmp_path / "agent.yaml")
    assert (done.returncode, done.stdout) == (3, "")
    assert saying in done.stderr


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        (["chek"], "No such command"),
        (["check", "--agent", "Desk"], "--model"),
        (["apply", "missing.yaml"], "No such file"),
        (["models", "add", "m", "--price", "2,50,1,25,10"], "2.50,1.25,10"),
        (["models", "add", "m", "--api-key-env", "UNSET_KEY"], "UNSET_KEY is not set"),
        (["models", "add", "m", "--api-key-env", "sk-pasted-by-mistake"], "that variable is not set"),
        (["plans", "set", "--simulated", "-1"], "whole number"),
        (["plans", "set", "--simulated", "5"], "Only the operator"),
        (["demo", "--model", "m"], "all of --base-url"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_exits_3_with_a_remedy_and_one_json_object(team, arguments, saying):
    done = team.command(*arguments, "--json")
    assert (done.returncode, saying in done.stderr) == (3, True), done.stderr
    assert json.loads(done.stdout)["error"]["remedy"]


def test_credentials_come_from_the_data_folder_and_go_to_no_other_server(duet, provider):
    assert command("usage", DUET_DATA_DIR=str(duet.folder)).returncode == 0
    elsewhere = command("usage", DUET_DATA_DIR=str(duet.folder), DUET_URL=provider.url)
    assert (elsewhere.returncode, provider.calls) == (3, {})


def test_help_names_every_command_without_importing_the_product():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert [name for name in COMMANDS if f"\n  {name} " not in done.stdout] == []
    assert "duet_machines.core" not in done.stderr


@pytest.mark.parametrize(
    ("amount", "shown"),
    [("0.0000847", "$0.0000847"), ("1234.5", "$1,234.50"), ("0.00", "$0.00"), (None, "unknown")],
)
def test_a_small_cost_is_not_shown_as_nothing(amount, shown):
    assert dollars(amount) == shown
