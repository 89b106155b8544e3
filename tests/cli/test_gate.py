"""The gate runs as a pipeline runs it: copied alone, on Python 3.8, with no packages."""

import json
import shutil
import signal
import subprocess
import threading
from xml.etree import ElementTree

import pytest

from duet_machines.cli.embedded.programs import fetch
from support.product import ROOT, case, closed_port, environment, eventually
from support.provider import error, held_until, in_turn

TRACKING = {"tools": [{"name": "track"}]}
ASTRAY = case("Astray", when={"calls": "track"})


@pytest.fixture(scope="module")
def bare_command(tmp_path_factory):
    script = shutil.copy(ROOT / "cli" / "duetmachines.py", tmp_path_factory.mktemp("pipeline"))
    return [fetch(["python 3.8.*"]) / "python", "-I", "-S", script, "run"]


@pytest.fixture
def gate(bare_command, team):
    def run(*arguments, **variables):
        given = environment(**team.variables | variables)
        done = subprocess.run(
            [*bare_command, *arguments], env=given, capture_output=True, text=True, timeout=90
        )
        return done.returncode, json.loads(done.stdout), done.stderr

    return run


def mixed(call):
    return {"Fails": "No <b>\x1b[31m&", "Breaks": error(400, "odd")}.get(call.question, "Yes.")


def test_passing_tests_exit_0_even_beside_one_that_was_not_reached(team, model, gate):
    agent = team.apply(model("Yes."), [case("One"), case("Two"), ASTRAY], **TRACKING)["agent"]["uid"]
    status, result, _ = gate("--agent", agent)
    assert result.pop("results_url").startswith(f"{team.url}/comparisons/cmp_")
    assert (status, result) == (
        0,
        {"status": "passed", "passed": 2, "failed": 0, "not_reached": 1, "broke": 0},
    )


@pytest.mark.parametrize(("name", "counted"), [("Fails", "failed"), ("Breaks", "broke")])
def test_a_test_that_fails_or_breaks_exits_1(team, model, gate, name, counted):
    team.apply(model(mixed), [case("Passes"), case(name)])
    status, result, said = gate("--agent", "Desk")
    assert (status, result["status"], result["passed"], result[counted]) == (1, "failed", 1, 1)
    assert f"{counted}: {name}: " in said
    assert "\x1b" not in said


def test_reaching_no_point_proves_nothing_and_exits_3(team, model, gate):
    team.apply(model("Yes."), [ASTRAY], **TRACKING)
    status, result, _ = gate("--agent", "Desk")
    assert (status, result["status"], result["not_reached"]) == (3, "error", 1)


def test_a_variant_is_replayed_in_place_of_live(team, model, gate):
    team.apply(model("Yes."))
    variant = team.apply(model("No."), variant=True)["configuration"]["uid"]
    assert gate("--agent", "Desk", "--variant", variant)[0] == 1
    assert gate("--agent", "Desk", "--variant", "")[0] == 3


def test_a_failure_past_the_first_page_of_tests_is_seen(team, model, gate):
    team.apply(
        model(mixed, concurrency=50), [*(case(f"Test {number}") for number in range(205)), case("Fails")]
    )
    status, result, _ = gate("--agent", "Desk")
    assert (status, result["passed"], result["failed"]) == (1, 205, 1)


def test_the_junit_report_has_each_ending_and_keeps_text_as_text(team, model, gate, tmp_path):
    team.apply(model(mixed), [case('Passes <&">'), case("Fails"), case("Breaks"), ASTRAY], **TRACKING)
    gate("--agent", "Desk", "--junit", tmp_path / "reports" / "duet.xml")
    suite = ElementTree.parse(tmp_path / "reports" / "duet.xml").find("testsuite")
    assert suite.attrib == {"name": "Desk", "tests": "4", "failures": "1", "errors": "1", "skipped": "1"}
    endings = {test.get("name"): [child.tag for child in test] for test in suite}
    assert endings == {'Passes <&">': [], "Fails": ["failure"], "Breaks": ["error"], "Astray": ["skipped"]}
    assert "No <b>\ufffd[31m&" in suite.find("testcase/failure").get("message")


def test_a_timeout_exits_3_cancels_the_run_and_shows_in_the_report(team, model, gate, tmp_path):
    team.apply(model(held_until(threading.Event(), "Yes.")))
    status, result, _ = gate("--agent", "Desk", "--timeout", "3", "--junit", tmp_path / "duet.xml")
    assert (status, result["status"], team.simulated()["reserved"]) == (3, "timeout", 0)
    assert ElementTree.parse(tmp_path / "duet.xml").find("testsuite").get("errors") == "1"


def test_a_cancelled_pipeline_cancels_the_run(team, model, provider, bare_command):
    team.apply(model(held_until(threading.Event(), "Yes.")))
    with subprocess.Popen([*bare_command, "--agent", "Desk"], env=environment(**team.variables)) as running:
        eventually(lambda: provider.open_calls)
        running.send_signal(signal.SIGTERM)
    assert (running.returncode, team.simulated()["reserved"]) == (3, 0)


@pytest.mark.parametrize(
    ("arguments", "variables", "saying"),
    [
        ([], {}, "required: --agent"),
        (["--agent", "Nobody"], {}, "no agent 'Nobody'"),
        (["--agent", "Desk", "--timeout", "nan"], {}, "more than 0"),
        (["--agent", "Desk", "--junit", "/dev/null/duet.xml"], {}, "cannot be written"),
        (["--agent", "Desk"], {"DUET_API_KEY": ""}, "DUET_API_KEY is empty"),
        (["--agent", "Desk"], {"DUET_API_KEY": "wrong"}, "not known to this server"),
        (["--agent", "Desk"], {"DUET_URL": "duet.example"}, "not a URL"),
        (["--agent", "Desk"], {"DUET_URL": f"http://127.0.0.1:{closed_port()}"}, "did not answer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_exits_3_and_says_what_is_wrong(gate, arguments, variables, saying):
    status, result, said = gate(*arguments, **variables)
    assert (status, result["status"]) == (3, "error")
    assert saying in said


def test_the_installed_command_is_the_same_gate(team, model):
    team.apply(model("No."))
    assert team.json("run", "--agent", "Desk", exits=1)["failed"] == 1


def test_stopping_while_the_run_is_still_starting_cancels_it_too(team, model, provider, bare_command, gate):
    team.apply(model(held_until(threading.Event(), "Yes.")), parameters={"seed": 1})
    with subprocess.Popen([*bare_command, "--agent", "Desk"], env=environment(**team.variables)) as running:
        eventually(lambda: provider.open_calls)
        running.send_signal(signal.SIGTERM)
    assert gate("--agent", "Desk", "--timeout", "1")[1]["status"] == "timeout"
    runs = team.ask('{ agent(agent: "Desk") { comparisons { nodes { status } } } }')["comparisons"]["nodes"]
    assert runs == [{"status": "CANCELLED"}] * 2


@pytest.fixture
def check(bare_command, team):
    def run(*arguments):
        command, given = [*bare_command[:-1], "check", *arguments], environment(**team.variables)
        done = subprocess.run(command, env=given, capture_output=True, text=True, timeout=90)
        return done.returncode, json.loads(done.stdout)

    return run


def test_a_check_exits_by_its_verdict_and_an_inconclusive_one_can_be_continued(team, model, check):
    team.apply(model("Yes."))
    assert check("--agent", "Desk", "--model", model("No."), "--decisive")[0] == 1
    status, first = check("--agent", "Desk", "--model", model(in_turn("No.", "Yes.")))
    assert (status, first["verdict"], first["decisive"]) == (4, "inconclusive", None)
    assert first["tests"] == [
        {
            "name": "Greets",
            "p": 0.5,
            "live": {"passed": 5, "reached": 5},
            "candidate": {"passed": 4, "reached": 5},
        }
    ]
    status, second = check("--continue", first["uid"], "--margin", "20", "--budget", "100")
    assert (status, second["verdict"], second["replays"]) == (0, "pass", 80)
    assert (second["decisive"]["margin_points"], second["decisive"]["budget"]) == (20, 100)
    assert "does not rule out" in second["reasons"][1]


def test_a_check_that_times_out_is_cancelled(team, model, check):
    team.apply(model("Yes."))
    status, result = check(
        "--agent=Desk", f"--model={model(held_until(threading.Event(), 'Yes.'))}", "--timeout=1"
    )
    assert (status, result["verdict"], result["error"]["code"]) == (3, None, "TIMEOUT")
    assert team.simulated()["reserved"] == 0


@pytest.mark.parametrize(
    "arguments",
    [[], ["--agent=Desk"], ["--agent=Desk", "--model=m", "--budget=9"], ["--continue=c", "--model=m"]],
)
def test_a_check_with_wrong_options_exits_3(check, arguments):
    status, result = check(*arguments)
    assert (status, result["error"]["code"]) == (3, "INVALID_INPUT")
