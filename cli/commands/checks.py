"""`check` and `checks`."""

from typing import Any

import click

from .. import following
from ..cards import check_card
from ..duetmachines import REFUSAL, Client
from ..options import agent_option, json_option, latest_option, preview_option, wait_option
from ..output import moment, show, table, words
from ..results import read_check

EXIT_CODES = {"PASS": 0, "REGRESSED": 1, "INCONCLUSIVE": 4}
PREVIEW = f"""query($agent: String!, $model: String!) {{
  checkPreview(agent: $agent, model: $model) {{ {following.PREVIEW} }} }}"""
START = f"""mutation($agent: String!, $model: String!) {{
  startCheck(agent: $agent, model: $model) {{ ... on Check {{ uid status }} {REFUSAL} }} }}"""


@click.command()
@agent_option
@click.option("--model", required=True, help="The candidate, by its name in the catalog.")
@preview_option
@wait_option
@json_option
def check(agent: str, model: str, preview: bool, wait: bool) -> int:
    """Replay an agent's tests on its live model and on a candidate, and give the verdict.

    Exits 0 for pass, 1 for regressed and 4 for inconclusive. Ctrl-C cancels the check.
    """
    client, named = Client.from_environment(), {"agent": agent, "model": model}
    proposed = client.ask(PREVIEW, named)
    if preview:
        show(proposed, following.describe_preview(proposed))
        return 0
    started = following.start(client, "check", START, named, proposed, wait)
    if not wait:
        show(started, f"Started. For the verdict: duetmachines checks show {started['uid']} --wait")
        return 0
    return _give_verdict(read_check(client, started["uid"]))


def _give_verdict(ended: dict[str, Any]) -> int:
    following.require_finished(ended, "check")
    show(ended, check_card(ended))
    return EXIT_CODES[ended["verdict"]]


@click.group()
def checks() -> None:
    """Checks that have been started."""


@checks.command("list")
@agent_option
@latest_option()
@json_option
def list_checks(agent: str, first: int) -> None:
    """List an agent's checks, newest first."""
    document = """query($agent: String!, $first: Int!) { agent(agent: $agent) {
      checks(first: $first) { nodes { uid createdAt status verdict candidate { model { name } } } } } }"""
    found = Client.from_environment().ask(document, {"agent": agent, "first": first})["checks"]["nodes"]
    rows = [
        [
            c["uid"],
            moment(c["createdAt"]),
            c["candidate"]["model"]["name"],
            words(c["verdict"] or c["status"]),
        ]
        for c in found
    ]
    show({"checks": found}, table(["Uid", "Started", "Candidate", "Verdict"], rows))


@checks.command("show")
@click.argument("uid")
@click.option("--wait", is_flag=True, help="Wait for the verdict, and exit as `check` does.")
@json_option
def show_check(uid: str, wait: bool) -> int:
    """Print a check's card."""
    client = Client.from_environment()
    found = read_check(client, uid)
    if wait:
        following.follow(client, "check", uid)
        return _give_verdict(read_check(client, uid))
    show(found, check_card(found))
    return 0


@checks.command()
@click.argument("uid")
@json_option
def cancel(uid: str) -> None:
    """Stop a check, and give back what it has not used."""
    cancelled = following.cancel(Client.from_environment(), "check", uid)
    show(cancelled, f"Cancelled: {following.describe_reservation(cancelled)}.")


@checks.command()
@click.argument("uid")
@json_option
def apply(uid: str) -> None:
    """Add the checked model as a configuration. It does not go live."""
    document = f"""mutation($uid: ID!) {{
      applyCheckAsConfiguration(uid: $uid) {{ ... on Configuration {{ uid number model }} {REFUSAL} }} }}"""
    added = Client.from_environment().ask(document, {"uid": uid})
    show(
        {"configuration": added},
        f"Configuration {added['number']} ({added['uid']}) runs on {added['model']}.",
    )
