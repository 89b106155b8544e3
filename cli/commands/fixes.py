"""`fixes`: fix proofs that have been started."""

import shlex

import click

from .. import following
from ..duetmachines import REFUSAL, Client
from ..options import agent_option, json_option, latest_option, preview_option, wait_option
from ..output import moment, show, table, words
from ..proofs import report_proof
from .checks import budget_option, report_check


@click.group()
def fixes() -> None:
    """Fix proofs. Start one with `findings fix` or `checks make-it-pass`."""


@fixes.command("list")
@agent_option
@latest_option()
@json_option
def list_fixes(agent: str, first: int) -> None:
    """List an agent's fix proofs, newest first."""
    document = """query($agent: String!, $first: Int!) { agent(agent: $agent) {
      fixProofs(first: $first) { nodes { uid createdAt status verdict checkUid finding { uid title } } } } }"""
    found = Client.from_environment().ask(document, {"agent": agent, "first": first})["fixProofs"]["nodes"]
    rows = [
        [
            each["uid"],
            moment(each["createdAt"]),
            each["checkUid"] or each["finding"]["title"],
            words(each["verdict"] or each["status"]),
        ]
        for each in found
    ]
    show({"fixes": found}, table(["Uid", "Started", "For", "Verdict"], rows))


@fixes.command("show")
@click.argument("uid")
@click.option("--wait", is_flag=True, help="Wait for its end, and exit as the command that started it would.")
@json_option
def show_fix(uid: str, wait: bool) -> int:
    """Print a proof's verdict, and its latest patch with the prompt's diff."""
    client = Client.from_environment()
    if wait:
        following.follow(client, "fixProof", uid)
    return report_proof(client, uid, to_the_end=wait)


@fixes.command()
@click.argument("uid")
@budget_option
@preview_option
@wait_option
@json_option
def check(uid: str, budget: int | None, preview: bool, wait: bool) -> int:
    """Run a proven patch's fresh check, if that could not start or was cancelled. Exits as `check` does."""
    fields, declared = ("freshCheckPreview", "startFreshCheck"), {"uid": "ID!", "budget": "Int"}
    given = {"uid": uid, "budget": budget}
    return following.run_job("check", fields, declared, given, report_check, preview=preview, wait=wait)


@fixes.command()
@click.argument("uid")
@json_option
def cancel(uid: str) -> None:
    """Stop a proof or its fresh check, and give back what it has not used."""
    cancelled = following.cancel(Client.from_environment(), "fixProof", uid)
    show(cancelled, f"Cancelled: {following.describe_reservation(cancelled)}.")


@fixes.command()
@click.argument("uid")
@json_option
def apply(uid: str) -> None:
    """Add the proven patch as a configuration. It does not go live."""
    document = f"""mutation($uid: ID!) {{ applyFixProofAsConfiguration(uid: $uid) {{
      ... on Configuration {{ uid number model agentUid }} {REFUSAL} }} }}"""
    added = Client.from_environment().ask(document, {"uid": uid})
    export = shlex.join(["duetmachines", "export", "--agent", added["agentUid"], "--variant", added["uid"]])
    show(
        {"configuration": added},
        f"Configuration {added['number']} ({added['uid']}) runs the patched prompt on {added['model']}.",
        f"For an agent file that makes it live: {export}",
    )
