"""A shortlist's ranking, for people and as JSON."""

from typing import Any

from . import following
from .cards import VERDICT_COLOURS, cost_change
from .duetmachines import VERDICT_EXITS, Client
from .output import dollars, show, table, text, words
from .results import read_check

READ = "query($uid: ID!) { shortlist(uid: $uid) { uid endedAt checks { uid } } }"


def report_shortlist(client: Client, uid: str, *, to_the_end: bool) -> int:
    """It exits as its best check would."""
    shortlist = client.ask(READ, {"uid": uid})
    checks = shortlist["checks"] = [read_check(client, each["uid"]) for each in shortlist["checks"]]
    best = checks[0]
    if to_the_end:
        following.require_finished(best, "check")
    headings = ["Candidate", "Verdict", ">Passed", ">Live", ">Cost", ">Change", "Uid"]
    show(
        shortlist,
        text(f"{best['agent']['name']}: in place of {best['live']['model']['name']}, best first", "bold"),
        table(headings, map(_row, checks)),
        *dict.fromkeys(_limits(check) for check in checks if check["verdict"] == "PASS" and _limits(check)),
        "Costs are for a conversation. For a check's reasons: duetmachines checks show UID",
    )
    return VERDICT_EXITS[best["verdict"]] if to_the_end else 0


def _row(check: dict[str, Any]) -> list[object]:
    return [
        check["candidate"]["model"]["name"],
        text(words(check["verdict"] or check["status"]), VERDICT_COLOURS.get(check["verdict"], "")),
        *(f"{check[side]['passed']}/{check[side]['reached']}" for side in ("candidate", "live")),
        dollars(check["candidate"]["costPerConversation"]),
        cost_change(check["costRatio"]),
        check["uid"],
    ]


def _limits(check: dict[str, Any]) -> str:
    if not check["live"]["passed"]:
        return "Live failed every test, so a pass proves nothing."
    if decisive := check["decisive"]:
        return f"A pass is within the margin. {decisive['notRuledOut']}"
    return ""
