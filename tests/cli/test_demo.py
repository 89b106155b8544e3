import json
import signal
import socket
import subprocess
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import httpx
import pytest

from duet_machines.cli.demo.story import billed_month, steps_of
from duet_machines.cli.duetmachines import PAGE_INFO
from duet_machines.core.billing.months import closes_at
from support.product import COMMAND, Enum, environment, eventually, is_alive, up

DESK, TOURS = "Bike hire desk", "Tour planner"
CALLS_IN_THE_LONGEST_TOUR = 6


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my data"


def interrupt_at(folder, words, seconds_later):
    arguments = [*COMMAND, "demo", "--json", "--data-dir", str(folder), "--port", "0"]
    with subprocess.Popen(arguments, env=environment(), stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(words in line for line in process.stderr)
            time.sleep(seconds_later)
        finally:
            process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
    assert (process.returncode, rest.splitlines()[-1]) == (0, "The demo has stopped."), rest


def status(demo, agent):
    fields = "stage share standing { status } gates { name candidate { sample } }"
    return demo.operator.ask(f'{{ rolloutStatus(agent: "{agent}") {{ {fields} }} }}')


def judged_on_the_candidate(demo):
    (gate,) = (gate for gate in status(demo, DESK)["gates"] if gate["name"] == "compliance")
    return int(gate["candidate"]["sample"])


def the_past(demo, until):
    """What a later start must leave as it is, even if it has to move the stand-ins."""
    ask = demo.operator.ask
    kinds = ("configurations", "tests", "testBuilds", "fixProofs", "gradings", "stressTests", "comparisons")
    counts = " ".join(f"{kind}(first: 1) {{ totalCount }}" for kind in kinds)
    return {
        "agents": ask(f"{{ agents {{ nodes {{ name {counts} }} }} }}")["nodes"],
        "statements": ask("{ statements { nodes { month sha256 } } }")["nodes"][::-1][:2],
        "conversations": [
            ask(f'{{ conversations(agent: "{agent}", where: {{until: "{until}"}}) {{ totalCount }} }}')
            for agent in (DESK, TOURS)
        ],
    }


def checks_and_switches(demo):
    ask = demo.operator.ask
    return [
        ask("{ agents { nodes { checks(first: 1) { totalCount } } } }"),
        ask(f'{{ switches(agent: "{TOURS}") {{ nodes {{ uid }} }} }}'),
    ]


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """Told once, with an interruption. The desk's share is then changed, as someone might in the console."""
    folder, began = tmp_path_factory.mktemp("story") / "my data", datetime.now(UTC)
    # Among the customers of the billed month.
    interrupt_at(folder, "Tour planner switches", seconds_later=2)
    with up(folder, subcommand="demo") as demo:
        assert Decimal(status(demo, DESK)["share"]) == 25
        demo.operator.mutate("moveRollout", agent=DESK, stage=Enum("SPLIT"), share="20", reason="Slower")
        past, checked, children = (
            the_past(demo, began.isoformat()),
            checks_and_switches(demo),
            demo.children(),
        )
    assert (demo.process.returncode, list(filter(is_alive, children))) == (0, [])
    return SimpleNamespace(folder=folder, began=began, facts=demo.facts, past=past, checked=checked)


@pytest.fixture
def told_folder(story, folder):
    # Not shutil, which would lose the owner that PostgreSQL's files have under root.
    subprocess.run(["cp", "-a", story.folder, folder], check=True)
    return folder


def test_the_demo_passes_one_stand_in_fails_the_other_and_tells_its_story_once(story, told_folder):
    verdicts = {check["candidate"]["model"]["name"]: check["verdict"] for check in story.facts["checks"]}
    assert verdicts == {"stand-in-careful": "pass", "stand-in-careless": "regressed"}
    assert Decimal(story.facts["story"]["saved"]) > 50

    with up(told_folder, subcommand="demo") as demo:
        team, at_first = demo.operator, judged_on_the_candidate(demo)
        assert [each["uid"] for each in demo.facts["checks"]] == [
            each["uid"] for each in story.facts["checks"]
        ]
        assert the_past(demo, story.began.isoformat()) == story.past
        assert checks_and_switches(demo) == story.checked

        with httpx.Client(follow_redirects=True, trust_env=False) as browser:
            page = browser.get(demo.facts["sign_in_url"])
            assert (page.status_code, "<script" in page.text, len(browser.cookies)) == (200, True, 1)

        judging = team.ask(f'{{ judging(agent: "{DESK}") {{ judged noVerdict }} }}')
        assert (judging["judged"] > 300, judging["noVerdict"]) == (True, 0)
        findings = team.ask(f'{{ findings(agent: "{DESK}") {{ nodes {{ status }} }} }}')["nodes"]
        assert {finding["status"] for finding in findings} == {"OPEN", "FIXED", "DISMISSED"}
        fields = "tests { nodes { origin } } categories { labels { passed failed } }"
        desk = team.ask(f'{{ agent(agent: "{DESK}") {{ {fields} }} }}')
        assert {test["origin"] for test in desk["tests"]["nodes"]} == {"FILE", "COVERAGE", "FINDING"}
        assert any(all(category["labels"].values()) for category in desk["categories"])
        alerts = team.ask("{ alerts { nodes { kind status } } }")["nodes"]
        assert {(each["kind"], each["status"]) for each in alerts} == {
            ("VERDICT", "DELIVERED"),
            ("ROLLBACK", "DELIVERED"),
        }

        (switch,) = team.ask(f'{{ switches(agent: "{TOURS}") {{ nodes {{ verifiedBy {{ uid }} }} }} }}')[
            "nodes"
        ]
        assert switch["verifiedBy"]
        document = f"""query($after: String) {{ gatewayRequests(agent: "{TOURS}", first: 200, after: $after) {{
          nodes {{ conversationId }} {PAGE_INFO} }} }}"""
        calls = Counter(request["conversationId"] for request in team.client.each(document, {}))
        assert max(calls.values()) == CALLS_IN_THE_LONGEST_TOUR
        month = f"{billed_month(story.began):%Y-%m}"
        closed = team.ask(
            f'{{ billing(month: "{month}") {{ statement {{ bill {{ metered minimum due }} }} }} }}'
        )
        bill = {name: Decimal(amount) for name, amount in closed["statement"]["bill"].items()}
        assert bill["due"] == bill["metered"] > bill["minimum"] > 0
        eventually(lambda: team.ask("{ billing { bill { lines { answers } } } }")["bill"]["lines"])

        eventually(lambda: judged_on_the_candidate(demo) > at_first, seconds=180, pause=1)


def test_the_rollouts_get_back_to_where_they_were_if_the_stand_ins_must_move(story, told_folder):
    usual_port = json.loads((told_folder / "demo.json").read_text())["port"]
    with socket.create_server(("127.0.0.1", usual_port)), up(told_folder, subcommand="demo") as demo:
        assert the_past(demo, story.began.isoformat()) == story.past
        places = [status(demo, agent) for agent in (DESK, TOURS)]
    assert [(each["stage"], Decimal(each["share"]), each["standing"]["status"]) for each in places] == [
        ("SPLIT", 20, "QUALIFIES"),
        ("FULL", 100, "QUALIFIES"),
    ]


@pytest.mark.parametrize(
    ("today", "billed"),
    [
        ("2027-01-01T00:10Z", "2026-11"),
        ("2027-01-01T01:00Z", "2026-12"),
        ("2027-03-01T09:00Z", "2027-02"),
        ("2028-03-31T23:59Z", "2028-02"),
    ],
)
def test_the_story_runs_forward_to_today_and_past_the_close_of_a_month(today, billed):
    today = datetime.fromisoformat(today)
    moments, month = [step.at for step in steps_of(today)], billed_month(today)
    assert f"{month:%Y-%m}" == billed
    assert moments == sorted(moments)
    assert moments[0] < month < closes_at(month.date()) <= today
    assert today - timedelta(hours=1) <= moments[-1] <= today


def test_the_demo_on_models_at_a_url(folder, provider):
    provider.scripts |= {"big: one": "It is $18 and we open at 8.", "small": "Pardon?"}
    with up(
        folder, "--base-url", provider.url, "--model", "big: one", "--candidate", "small", subcommand="demo"
    ) as demo:
        (check,) = demo.facts["checks"]
    assert (check["verdict"], check["live"]["model"]["name"]) == ("regressed", "big: one")
