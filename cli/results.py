"""Reading a whole check or comparison from the server, in the shape that the commands print."""

from typing import Any

from .coverage import COVERAGE
from .duetmachines import PAGE_INFO, Client
from .following import RESERVATION

TALLY = "tally { passed failed notReached broke reached }"
SIDE = f"""{{ {TALLY} model {{ name }} configuration {{ uid number }}
  measuredConversations cost costPerConversation medianFirstReplyMs p95FirstReplyMs }}"""
RESULT = f"{{ {TALLY} reason replayUid }}"
DECISIVE = """decisive { marginPoints budget rounds interval { low difference high } summary notRuledOut ending
  replaysStillNeeded }"""
RUN = f"uid status error agent {{ uid name }} progress {{ done }} {RESERVATION}"


def read_check(client: Client, uid: str) -> dict[str, Any]:
    fields = f"""verdict reasons costRatio projectedSavings {{ spend projectedSpend saving }}
      leftOut {{ name }} {COVERAGE} live {SIDE} candidate {SIDE} {DECISIVE}
      continuesUid continuationUid shortlistUid
      decisiveOffer {{ marginPoints budget likelyReplays likelyCost }} offersMakeItPass offersSwitchLive"""
    return _read(
        client, "check", uid, fields, f"outcome p flakyOnLive explanation live {RESULT} candidate {RESULT}"
    )


def read_comparison(client: Client, uid: str) -> dict[str, Any]:
    return _read(client, "comparison", uid, f"repeats resultsUrl sides {SIDE}", f"sides {RESULT}")


def read_verification(client: Client, uid: str) -> dict[str, Any]:
    fields = f"trainingUid improvement p reasons leftOut {{ name }} sides {SIDE}"
    return _read(client, "verification", uid, fields, f"outcome base {RESULT} trained {RESULT}")


def _read(client: Client, kind: str, uid: str, fields: str, test_fields: str) -> dict[str, Any]:
    run = client.ask(f"query($uid: ID!) {{ {kind}(uid: $uid) {{ {RUN} {fields} }} }}", {"uid": uid})
    tests = f"""query($uid: ID!, $after: String) {{ {kind}(uid: $uid) {{
      tests(first: 200, after: $after) {{ nodes {{ name {test_fields} }} {PAGE_INFO} }} }} }}"""
    run["replays"] = run.pop("progress")["done"]
    run["tests"] = list(client.each(tests, {"uid": uid}, "tests"))
    return dict(lift_tallies(run))


def lift_tallies(value: Any) -> Any:
    if isinstance(value, dict):
        return value.pop("tally", {}) | {name: lift_tallies(item) for name, item in value.items()}
    return [lift_tallies(item) for item in value] if isinstance(value, list) else value
