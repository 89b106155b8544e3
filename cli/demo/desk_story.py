"""What the team does with the bike hire desk: it finds and mends a fault, and begins a rollout."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from ...core.graders.tables import GradingPurpose
from ...core.rollouts.tables import Arm, Stage
from ..commands.agents import apply_text
from .connecting import connect_gateway, upstream
from .desk import DESK
from .faults import DISCOUNT, FORECAST, REFUND_DATE, REFUND_HINT, Fault
from .models import CAREFUL, CARELESS, LIVE
from .rollouts import advance
from .shop import Shop, Step
from .team import agent_file

AGENT = DESK.agent
DAYS_OF_TRAFFIC = 35
LABELS = 24
LABEL_NOTE = "Given by the demo's script."
LIMITS = {"minSample": 25, "maxErrorRate": "0.05", "maxP95Ms": 8000}


def desk_steps(today: datetime) -> list[Step]:
    plot: list[tuple[int, str, Callable[[Shop], object]]] = [
        (DAYS_OF_TRAFFIC, "goes before customers", _launch),
        (24, "gets tests from its good conversations", _build_coverage),
        (24, "gets a test of its commonest finding", partial(_reproduce, fault=REFUND_DATE)),
        (24, "has a patch for that finding proven", _prove_a_fix),
        (24, "goes live with the patch", _ship_the_fix),
        (24, "has a grader aligned with the script's labels", _align_a_grader),
        (13, "gets a test of another finding", partial(_reproduce, fault=DISCOUNT)),
        (13, "is stress tested", _stress),
        (13, "has its configurations compared", _compare),
        (13, f"is checked on {CARELESS} again", _check_again),
        (13, "moves behind the gateway", _connect),
        (13, f"has {CAREFUL} checked and put in shadow", lambda shop: advance(shop, DESK, Stage.SHADOW)),
        (9, "is split at 10%", lambda shop: advance(shop, DESK, Stage.SPLIT, "10")),
        (6, "is rolled back for a busy few days", _roll_back),
        (2, "is split at 25%", lambda shop: advance(shop, DESK, Stage.SPLIT, "25")),
    ]
    return [
        Step(today - timedelta(days=days) + timedelta(minutes=10 * number), f"{AGENT} {told}", act)
        for number, (days, told, act) in enumerate(plot)
    ]


def _launch(shop: Shop) -> None:
    apply_text(shop.team.client, agent_file("launch.yaml"))


def _build_coverage(shop: Shop) -> None:
    if not _latest(shop, "testBuilds", "uid"):
        shop.team.run("testBuild", "startCoverageBuild", agent=AGENT, count=6)


def _finding(shop: Shop, fault: Fault) -> dict[str, Any] | None:
    """None if the days' customers happened never to bring it out."""
    findings = shop.team.read("findings", "nodes { uid title status tests { uid } }", agent=AGENT)["nodes"]
    return next(
        (each for each in findings if each["title"] == fault.title and each["status"] == "OPEN"), None
    )


def _latest(shop: Shop, runs: str, selection: str) -> Any:
    """A step that was interrupted is done again, and looks here for what it had started."""
    shop.team.settle()
    nodes = shop.team.read("agent", f"{runs}(first: 1) {{ nodes {{ {selection} }} }}", agent=AGENT)[runs][
        "nodes"
    ]
    return nodes[0] if nodes else None


def _reproduce(shop: Shop, fault: Fault) -> None:
    if (finding := _finding(shop, fault)) and not finding["tests"]:
        shop.team.run("testBuild", "startFindingBuild", finding=finding["uid"])


def _prove_a_fix(shop: Shop) -> None:
    if (
        (finding := _finding(shop, REFUND_DATE))
        and finding["tests"]
        and not _latest(shop, "fixProofs", "uid")
    ):
        shop.team.run("fixProof", "startFixProof", finding=finding["uid"])


def _ship_the_fix(shop: Shop) -> None:
    team, proof = shop.team, _latest(shop, "fixProofs", "uid verdict")
    if (finding := _finding(shop, REFUND_DATE)) and proof and proof["verdict"] == "PROVEN":
        live = team.read("agent", "liveConfiguration { prompt }", agent=AGENT)["liveConfiguration"]
        if REFUND_DATE.rule not in live["prompt"]:
            patched = team.do(
                "applyFixProofAsConfiguration", "... on Configuration { uid }", uid=proof["uid"]
            )
            team.do("makeConfigurationLive", uid=patched["uid"])
        team.do("markFindingFixed", uid=finding["uid"], reason="The proven patch is live.")
    if finding := _finding(shop, FORECAST):
        team.do("dismissFinding", uid=finding["uid"], reason="Small talk. Nobody plans a ride by it.")


def _align_a_grader(shop: Shop) -> None:
    if _latest(shop, "gradings", "uid"):
        return
    team, category = shop.team, "Refund promises"
    where = {"intent": "Cancel a booking"}
    listed = team.read(
        "conversations", "nodes { uid turns { text } }", agent=AGENT, where=where, first=LABELS
    )
    for conversation in listed["nodes"]:
        said = " ".join(turn["text"] for turn in conversation["turns"])
        passed = not any(fault.words in said for fault in (REFUND_DATE, REFUND_HINT))
        team.do(
            "labelConversation", uid=conversation["uid"], passed=passed, category=category, note=LABEL_NOTE
        )
    grading = {"purpose": GradingPurpose.ALIGNMENT, "category": category}
    team.run("grading", "startGrading", agent=AGENT, grading=grading)


def _stress(shop: Shop) -> None:
    if not _latest(shop, "stressTests", "uid"):
        shop.team.run("stressTest", "startStressTest", agent=AGENT, scenarios=10)


def _compare(shop: Shop) -> None:
    if not _latest(shop, "comparisons", "uid"):
        listed = shop.team.read("agent", "configurations { nodes { uid number } }", agent=AGENT)
        newest = sorted(listed["configurations"]["nodes"], key=lambda each: each["number"])[-2:]
        shop.team.run(
            "comparison", "startComparison", agent=AGENT, configurations=[each["uid"] for each in newest]
        )


def _check_again(shop: Shop) -> None:
    if _latest(shop, "checks", "uid")["uid"] in shop.journal.checks:
        shop.team.check(AGENT, CARELESS)


def _connect(shop: Shop) -> None:
    connect_gateway(shop, DESK, LIVE)
    shop.team.do("setUpstream", agent=AGENT, arm=Arm.CANDIDATE, upstream=upstream(shop, CAREFUL))
    shop.team.do("setRollout", agent=AGENT, settings=LIMITS)


def _roll_back(shop: Shop) -> None:
    if shop.team.read("rolloutStatus", "stage", agent=AGENT)["stage"] == Stage.SPLIT.name:
        reason = "The regatta is on, and nobody is free to watch the gates."
        shop.team.do("moveRollout", agent=AGENT, stage=Stage.SHADOW, reason=reason)
        shop.wait_for_the_gateway()
