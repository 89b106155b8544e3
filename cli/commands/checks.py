"""`check` and `checks`."""

from typing import Any

import click

from .. import candidates, following
from ..candidates import EXIT_CODES
from ..cards import check_card
from ..duetmachines import REFUSAL, Client, Failure
from ..options import (
    agent_option,
    code_only_option,
    count_option,
    json_option,
    latest_option,
    preview_option,
    wait_option,
    yes_flag,
)
from ..output import moment, show, table, words
from ..results import read_check

PREVIEW = f"""query($agent: String!, $model: String!) {{
  checkPreview(agent: $agent, model: $model) {{ {following.PREVIEW} }} }}"""
START = f"""mutation($agent: String!, $model: String!) {{
  startCheck(agent: $agent, model: $model) {{ ... on Check {{ uid status }} {REFUSAL} }} }}"""
OWN_PREVIEW = f"query($agent: String!) {{ ownCheckPreview(agent: $agent) {{ {following.PREVIEW} }} }}"
OWN_START = f"""mutation($agent: String!) {{
  startOwnCheck(agent: $agent) {{ ... on Check {{ uid status }} {REFUSAL} }} }}"""


@click.command()
@agent_option
@click.option("--model", help="The candidate, by its name in the catalog.")
@click.option(
    "--candidate",
    "own",
    is_flag=True,
    help="The rollout's candidate instead, at its own URL and with its key.",
)
@click.option("--coverage", is_flag=True, help="If it has no tests, build them from good conversations.")
@count_option
@code_only_option
@click.option(
    "--history", type=click.IntRange(0), help="If it has no tests, judge at most so much of its history."
)
@yes_flag
@preview_option
@wait_option
@json_option
def check(
    agent: str,
    model: str | None,
    own: bool,
    coverage: bool,
    wanted: int,
    code_only: bool,
    history: int | None,
    yes: bool,
    preview: bool,
    wait: bool,
) -> int:
    """Replay an agent's tests on its live model and on a candidate, and give the verdict.

    An agent without tests gets them first, from the issues that the judge finds in its traffic. You are asked before
    that. Exits 0 for pass, 1 for regressed and 4 for inconclusive. Ctrl-C cancels the check.
    """
    if own == (model is not None):
        raise click.UsageError("Give --model NAME or --candidate.")
    client, named = Client.from_environment(), {"agent": agent} | ({} if own else {"model": model})
    try:
        proposed = client.ask(OWN_PREVIEW if own else PREVIEW, named)
    except Failure as failure:
        if own or failure.code != "NO_TESTS":
            raise
        choices = {"source": "COVERAGE" if coverage else "FINDINGS", "tests": wanted, "codeOnly": code_only}
        return _check_without_tests(
            client, named | {"choices": choices | {"history": history}}, preview, yes, wait
        )
    if preview:
        show(proposed, following.describe_preview(proposed))
        return 0
    started = following.start(
        client, "check", OWN_START if own else START, named, following.describe_preview(proposed), wait
    )
    if not wait:
        show(started, f"Started. For the verdict: duetmachines checks show {started['uid']} --wait")
        return 0
    return _give_verdict(read_check(client, started["uid"]))


def _check_without_tests(client: Client, asked: dict[str, Any], preview: bool, yes: bool, wait: bool) -> int:
    """Short of going ahead, the error is that there are no tests."""
    try:
        return candidates.check_candidate(client, asked, preview=preview, yes=yes, wait=wait)
    except click.UsageError:
        raise Failure(
            "NO_TESTS", "The agent has no tests.", "Add --yes to get them as described above."
        ) from None
    except Failure as failure:
        if failure.code == "JUDGE_MODEL_NOT_SET":
            failure.code, failure.remedy = "NO_TESTS", f"{failure.remedy} For those, add --coverage."
        raise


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
