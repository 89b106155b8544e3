"""A shortlist's ranking, for people and as JSON."""

from typing import Any

from ..core.kit.text import count
from .cards import VERDICT_COLOURS, cost_change, score
from .duetmachines import VERDICT_EXITS, Client, Failure
from .output import dollars, show, table, text, words
from .results import read_check

READ = "query($uid: ID!) { shortlist(uid: $uid) { uid endedAt checks { uid } } }"


def report_shortlist(client: Client, uid: str, *, to_the_end: bool) -> int:
    """It exits as its best check would."""
    shortlist = client.ask(READ, {"uid": uid})
    checks = shortlist["checks"] = [read_check(client, each["uid"]) for each in shortlist["checks"]]
    best = checks[0]
    if to_the_end and (unfinished := [check for check in checks if not check["verdict"]]):
        first, share = unfinished[0], f"{len(unfinished)} of {count(len(checks), 'check')}"
        message = f"{share} ended without a verdict. {first['error'] or ''}".strip()
        raise Failure(first["status"], message, f"For the others: duetmachines checks show {uid}")
    decisive = best["decisive"]
    terms = f", decisively at a {decisive['marginPoints']:g}-point margin" if decisive else ""
    show(
        shortlist,
        text(f"{best['agent']['name']}: in place of {best['live']['model']['name']}{terms}", "bold"),
        table(["Candidate", "Verdict", ">Passed", ">Live", ">Cost", ">Change", "Uid"], map(_row, checks)),
        *(f"{check['candidate']['model']['name']}: {note}" for check in checks if (note := _note(check))),
        "Costs are for a conversation. For a check's card: duetmachines checks show UID",
    )
    return VERDICT_EXITS[best["verdict"]] if to_the_end else 0


def _row(check: dict[str, Any]) -> list[object]:
    return [
        check["candidate"]["model"]["name"],
        text(words(check["verdict"] or check["status"]), VERDICT_COLOURS.get(check["verdict"], "")),
        score(check["candidate"]),
        score(check["live"]),
        dollars(check["candidate"]["costPerConversation"]),
        cost_change(check["costRatio"]),
        check["uid"],
    ]


def _note(check: dict[str, Any]) -> str:
    """An ordinary pass on tests that live passes needs none."""
    is_plain = check["verdict"] == "PASS" and check["live"]["passed"] and not check["decisive"]
    return "" if is_plain else " ".join(check["reasons"])
