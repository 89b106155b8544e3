"""Check on a candidate, for an agent without tests: saying what it will use, starting it, and giving its end."""

import shlex
from typing import Any

from ..core.kit.text import count
from . import following
from .cards import check_card
from .documents import operation
from .duetmachines import REFUSAL, VERDICT_EXITS, Client, Failure
from .options import confirm
from .output import dollars, remark, show, words
from .results import read_check

DECLARED = {"agent": "String!", "model": "String!", "choices": "CandidateCheckInput"}
HISTORY = f"conversations estimatedCost judge {{ name }} {following.ALLOWANCE}"
PROPOSED = f"""... on CandidateCheckPreview {{ source mostTests reserves {following.ALLOWANCE} waiting
  history {{ {HISTORY} }} notes refusal {{ {REFUSAL} }} }} {REFUSAL}"""
PREVIEW = operation("query", "candidateCheckPreview", DECLARED, PROPOSED)
START = operation(
    "mutation", "startCandidateCheck", DECLARED, f"... on CandidateCheck {{ uid stage }} {REFUSAL}"
)
READ = """query($uid: ID!) { candidateCheck(uid: $uid) {
  uid model stage message offersCoverage agent { name } builds { uid purpose status built } check { uid } } }"""


def mark_tools(client: Client, agent: str) -> None:
    """Before a preview of coverage tests, so that it shows the judge's marks and the tests that they give."""
    client.ask(
        f"mutation($agent: String!) {{ markReadOnlyTools(agent: $agent) {{ {REFUSAL} }} }}", {"agent": agent}
    )


def check_candidate(client: Client, asked: dict[str, Any], *, preview: bool, yes: bool, wait: bool) -> int:
    if asked["choices"]["source"] == "COVERAGE":
        mark_tools(client, asked["agent"])
    proposed = client.ask(PREVIEW, asked)
    plan = _describe(proposed, asked["model"])
    if preview:
        show(proposed, plan)
        return 0
    remark(plan)
    confirm("That will draw on the plan.", yes)
    # No more is used than was just shown, whatever has arrived since.
    seen = (
        {"history": proposed["history"]["conversations"]}
        if proposed["history"]
        else {"tests": proposed["mostTests"]}
    )
    variables = asked | {"choices": asked["choices"] | seen}
    started = following.start(client, "candidateCheck", START, variables, None, wait)
    if not wait:
        show(started, following.how_to_wait(started))
        return 0
    return report_candidate_check(client, started["uid"], to_the_end=True)


def _describe(proposed: dict[str, Any], model: str) -> str:
    following.require_affordable(proposed)
    most = proposed["mostTests"]
    steps = {
        None: f"It will check {model} on the agent's {count(most, 'test')}.",
        "COVERAGE": f"It will try {count(most, 'coverage test')} on live, and check {model} on those that live passes.",
        "FINDINGS": (
            f"The agent has no tests. Its conversations will be judged and up to {count(most, 'issue')} reproduced, "
            f"and {model} checked as soon as one becomes a test."
        ),
    }
    lines = [
        steps[proposed["source"]],
        f"That reserves at most {count(proposed['reserves'], 'simulated conversation')}. "
        + following.describe_allowance(proposed["allowance"]),
    ]
    if proposed["waiting"]:
        lines.append(f"{count(proposed['waiting'], 'conversation')} in the judge's queue will be waited for.")
    if proposed["history"] and proposed["history"]["conversations"]:
        lines.append(describe_history(proposed["history"]))
    return "\n".join([*lines, *proposed["notes"]])


def describe_history(history: dict[str, Any]) -> str:
    left = history["allowance"]["left"]
    waits = " The rest will wait for the 1st." if left is not None and left < history["conversations"] else ""
    return (
        f"Judging {count(history['conversations'], 'conversation')} of its history on {history['judge']['name']} "
        f"uses one judged conversation each. {describe_cost(history['estimatedCost'])} "
        f"{following.describe_allowance(history['allowance'])}{waits}"
    )


def describe_cost(estimate: str | None) -> str:
    if estimate is None:
        return "The judge has no list price, so the cost is unknown."
    return f"At the judge's list price that is about {dollars(estimate)}."


def report_candidate_check(client: Client, uid: str, *, to_the_end: bool) -> int:
    going = client.ask(READ, {"uid": uid})
    if going["stage"] == "FINISHED":
        check = read_check(client, going.pop("check")["uid"])
        show(check | {"candidateCheck": going}, check_card(check))
        return VERDICT_EXITS[check["verdict"]] if to_the_end else 0
    again = shlex.join(
        ["duetmachines", "check", "--agent", going["agent"]["name"], "--model", going["model"], "--coverage"]
    )
    offer = f"To check it on tests of what works today: {again}" if going["offersCoverage"] else ""
    if to_the_end:
        code = "NO_TESTS" if going["offersCoverage"] else going["stage"]
        raise Failure(
            code,
            going["message"],
            offer or f"See `duetmachines jobs list --agent {shlex.quote(going['agent']['name'])}`.",
        )
    show(going, f"{words(going['stage']).capitalize()}. {going['message']}", *filter(None, [offer]))
    return 0
