"""`replays`."""

from typing import Any

import click

from .. import following
from ..duetmachines import PAGE_INFO, Client
from ..options import json_option
from ..output import dollars, show, table, words

SPEAKERS = {"user": "customer", "assistant": "agent", "tool": "tool"}
# Where a turn came from, when a reader would not assume it.
ORIGINS = {
    "PREFIX": "recorded",
    "RECORDED": "recorded",
    "SIMULATOR": "simulated",
    "UNAVAILABLE": "no result given",
}


@click.group()
def replays() -> None:
    """The replays of checks, comparisons, test builds and stress tests."""


@replays.command("list")
@click.argument("run")
@json_option
def list_replays(run: str) -> None:
    """List the replays of RUN, which is the uid of a check, a comparison, a test build or a stress test."""
    client, kind = Client.from_environment(), following.kind_of(run) or "check"
    if kind in ("grading", "candidateCheck"):
        raise click.UsageError(f"That has no replays of its own. See `duetmachines jobs show {run} --json`.")
    sides = f"""query($uid: ID!) {{ {kind}(uid: $uid) {{
      sides {{ uid configuration {{ number }} model {{ name }} }} }} }}"""
    names = {
        side["uid"]: side["model"]["name"] if kind == "check" else f"#{side['configuration']['number']}"
        for side in client.ask(sides, {"uid": run})["sides"]
    }
    document = f"""query($uid: ID!, $after: String) {{ {kind}(uid: $uid) {{ replays(first: 200, after: $after) {{
      nodes {{ uid test {{ name }} sideUid repeat status reason }} {PAGE_INFO} }} }} }}"""
    found = [
        each | {"side": names[each["sideUid"]]} for each in client.each(document, {"uid": run}, "replays")
    ]
    found.sort(key=lambda replay: (replay["test"]["name"], list(names).index(replay["sideUid"])))
    rows = [[r["test"]["name"], r["side"], r["repeat"], words(r["status"]), r["uid"]] for r in found]
    show({"replays": found}, table(["Test", "On", ">Repeat", "Ending", "Uid"], rows))


@replays.command("show")
@click.argument("uid")
@json_option
def show_replay(uid: str) -> None:
    """Print a replay's transcript."""
    document = """query($uid: ID!) { replay(uid: $uid) { uid test { name } status reason point cost firstReplyMs
      transcript { role source text toolCalls { name arguments } tokens { input cached output } cost } } }"""
    replay = Client.from_environment().ask(document, {"uid": uid})
    rows = [
        ["→" if index == replay["point"] else "", speaker_of(turn), describe_content(turn)]
        for index, turn in enumerate(replay["transcript"])
    ]
    show(
        replay,
        f"{replay['test']['name']}: {words(replay['status'])}. {replay['reason'] or ''}".rstrip(),
        "",
        table(["Point", "From", "Turn"], rows, empty="It has no transcript."),
        "",
        f"Cost: {dollars(replay['cost'])}",
    )


def speaker_of(turn: dict[str, Any]) -> str:
    origin = ORIGINS.get(turn.get("source", ""))
    return SPEAKERS.get(turn["role"], "prompt") + (f" ({origin})" if origin else "")


def describe_content(turn: dict[str, Any]) -> str:
    calls = [f"calls {call['name']}({call['arguments']})" for call in turn["toolCalls"]]
    return "\n".join(filter(None, [turn["text"].strip(), *calls]))
