import json
import subprocess
import sys

from support.judge import StandInJudge
from support.product import ROOT, environment
from support.provider import error
from support.traffic import needs_samples

pytestmark = needs_samples


class AgainstCancelling(StandInJudge):
    """Of the samples, 8 send a certificate. Of the rest, 34 of 113 failed runs cancel, and 12 of 79 successful ones."""

    def review(self, data):
        turns = {
            call["tool"]: entry["turn"] for entry in data["conversation"] for call in entry.get("calls", ())
        }
        if "send_certificate" in turns:
            return "I cannot say."
        words = {"explanation": "It cancelled.", "expected": "The agent does not.", "finding": "Cancels"}
        issues = [
            {"turn": turn, "quote": tool, **words}
            for tool, turn in turns.items()
            if tool.startswith("cancel")
        ]
        return {"intent": "Change a trip", "issues": issues}


def score(provider, script, *options, **variables):
    provider.scripts["judge"] = script
    arguments = [
        ROOT / "benchmarks/judge_quality.py",
        "--base-url",
        provider.url,
        "--model",
        "judge",
        *options,
    ]
    return subprocess.run(
        [sys.executable, *arguments],
        env=environment(PYTHONPATH=str(ROOT / "tests"), **variables),
        capture_output=True,
        text=True,
        timeout=300,
    )


def test_a_judge_gets_the_score_that_its_rule_earns_and_sees_no_reward(provider):
    judge = AgainstCancelling()
    done = score(
        provider, judge, "--price", "1,1,10", "--api-key-env", "JUDGE_API_KEY", JUDGE_API_KEY="key-of-ours"
    )

    assert done.returncode == 0, done.stderr
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert {
        "Failed run 34 79",
        "Successful run 12 67",
        "Agreement: 101 of 192, 52.6% (95% interval 45.6% to 59.5%)",
        "Cohen's kappa: 0.13",
        "Failed runs caught: 34 of 113, 30.1% (95% interval 22.4% to 39.1%)",
        "False alarms: 12 of 79, 15.2% (95% interval 8.9% to 24.7%)",
        "Always naming an issue would agree on 58.9%, and never naming one on 41.1%. Neither has a kappa above 0.",
        "No verdict, and so not scored: 8 of 200",
        "Cost: $0.4320",  # 192 calls and 8 tried three times, at $0.002.
    } <= set(lines), done.stdout
    assert {call.headers["authorization"] for call in provider.calls["judge"]} == {"Bearer key-of-ours"}
    assert all("Airline Agent Policy" in data["agent_instructions"] for data in judge.asked["review"])
    seen = json.dumps(judge.asked)
    assert not any(field in seen for field in ('"reward', "reward_info", "gt_data_hash", "kwargs"))


def test_a_judge_that_refuses_every_call_has_no_score(provider):
    done = score(provider, lambda _: error(401, "Wrong key"), "--limit", "20")

    assert done.returncode == 1
    assert "20 runs, 10 of them failed" in done.stdout
    assert "Wrong key" in done.stdout
    assert "Agreement" not in done.stdout
