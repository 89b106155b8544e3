"""The example workflow's `run` steps, taken as GitHub's runner takes them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from manual.stand_ins import desk

from support.product import ROOT, environment

(JOB,) = yaml.safe_load((ROOT / "examples/github-actions/duet.yml").read_text())["jobs"].values()
RULE = "A booking can be cancelled until 24 hours before it starts."


@pytest.fixture
def applied(team, model):
    """The sample agent's file, on a model that knows the rule only from its prompt."""
    name = model(lambda call: desk(call) if RULE in call.messages[0]["content"] else "No idea.")
    text = (ROOT / "examples/agent.yaml").read_text().replace("gpt-4o", name)
    team.mutate("applyAgentFile", text=text)
    return text


@pytest.fixture
def pull_request(team, tmp_path):
    def run(agent_file, key=team.key):
        """The last step that ran."""
        (tmp_path / "agent.yaml").write_text(agent_file)
        (tmp_path / "ci").mkdir()
        shutil.copy(ROOT / "cli/duetmachines.py", tmp_path / "ci")
        (passed_on := tmp_path / "github.env").touch()
        known = {"vars.DUET_URL": team.url, "secrets.DUET_API_KEY": key}
        variables = {
            name: known[re.fullmatch(r"\$\{\{ (.*) }}", value)[1]] for name, value in JOB["env"].items()
        }
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        variables |= {"GITHUB_ENV": str(passed_on), "PATH": path, "no_proxy": "127.0.0.1"}
        for script in (step["run"] for step in JOB["steps"] if "run" in step):
            variables |= dict(line.split("=", 1) for line in passed_on.read_text().splitlines())
            done = subprocess.run(
                [JOB["defaults"]["run"]["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
                cwd=tmp_path,
                env=environment(**variables),
                capture_output=True,
                text=True,
                timeout=180,
            )
            if done.returncode:
                break
        return done

    return run


def failures_in(folder):
    (kept,) = (step["with"]["path"] for step in JOB["steps"] if "upload-artifact" in step.get("uses", ""))
    return len(ElementTree.parse(folder / kept).findall(".//failure"))


@pytest.mark.parametrize("opening", ["You answer", "You help"], ids=["unchanged", "reworded"])
def test_a_harmless_change_passes(opening, applied, pull_request, team, tmp_path):
    done = pull_request(applied.replace("You answer", opening), team.with_key("MEMBER")[0].key)
    assert (done.returncode, json.loads(done.stdout)["passed"], failures_in(tmp_path)) == (0, 3, 0)


def test_a_harmful_change_fails_even_without_its_tests_and_does_not_go_live(
    applied, pull_request, team, tmp_path
):
    done = pull_request(applied.replace(RULE, "").partition("tests:")[0] + "tests: []")
    assert (done.returncode, json.loads(done.stdout)["failed"], failures_in(tmp_path)) == (1, 3, 3)
    live = team.ask('{ agent(agent: "Bike hire desk") { liveConfiguration { number } } }')
    assert live["liveConfiguration"]["number"] == 1


def test_a_file_that_is_refused_fails_with_the_cause(applied, pull_request):
    done = pull_request(applied.replace("never_calls: cancel_booking", "never_calls: cancel_boking"))
    assert done.returncode
    assert "cancel_boking" in done.stdout


def test_a_missing_secret_fails_with_the_cause(applied, pull_request):
    done = pull_request(applied, key="")
    assert done.returncode
    assert "API key is not known" in done.stdout
