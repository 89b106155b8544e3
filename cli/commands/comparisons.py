"""`compare` and `comparisons`."""

import click

from .. import following
from ..cards import comparison_card
from ..documents import operation
from ..duetmachines import REFUSAL, Client
from ..options import agent_option, json_option, latest_option, preview_option, wait_option
from ..output import moment, show, table, words
from ..results import read_comparison

DECLARED = {"agent": "String!", "configurations": "[ID!]", "repeats": "Int!"}
PREVIEW = operation("query", "comparisonPreview", DECLARED, following.PREVIEW)
START = operation("mutation", "startComparison", DECLARED, f"... on Comparison {{ uid status }} {REFUSAL}")
LIVE = "query($agent: String!) { agent(agent: $agent) { liveConfiguration { uid } } }"


@click.command()
@agent_option
@click.option(
    "--variant",
    "variants",
    metavar="UID",
    multiple=True,
    help="A configuration to set beside live. May be repeated.",
)
@click.option(
    "--repeats", type=int, default=3, show_default=True, help="Replays of each test on each, up to 5."
)
@preview_option
@wait_option
@json_option
def compare(agent: str, variants: tuple[str, ...], repeats: int, preview: bool, wait: bool) -> None:
    """Replay an agent's tests on its live configuration and on others. It gives counts, and no verdict."""
    client = Client.from_environment()
    live = client.ask(LIVE, {"agent": agent})["liveConfiguration"]
    # With no live configuration to name, the server explains.
    asked = {"agent": agent, "configurations": live and [live["uid"], *variants], "repeats": repeats}
    proposed = client.ask(PREVIEW, asked)
    if preview:
        show(proposed, following.describe_preview(proposed))
        return
    started = following.start(client, "comparison", START, asked, following.describe_preview(proposed), wait)
    if not wait:
        show(started, f"Started. For the results: duetmachines comparisons show {started['uid']}")
        return
    ended = read_comparison(client, started["uid"])
    following.require_finished(ended, "comparison")
    show(ended, comparison_card(ended))


@click.group()
def comparisons() -> None:
    """Comparisons that have been started, the deploy gate's among them."""


@comparisons.command("list")
@agent_option
@latest_option()
@json_option
def list_comparisons(agent: str, first: int) -> None:
    """List an agent's comparisons, newest first."""
    document = """query($agent: String!, $first: Int!) { agent(agent: $agent) {
      comparisons(first: $first) { nodes { uid createdAt startedBy status } } } }"""
    found = Client.from_environment().ask(document, {"agent": agent, "first": first})["comparisons"]["nodes"]
    rows = [[c["uid"], moment(c["createdAt"]), c["startedBy"], words(c["status"])] for c in found]
    show({"comparisons": found}, table(["Uid", "Started", "By", "Status"], rows))


@comparisons.command("show")
@click.argument("uid")
@json_option
def show_comparison(uid: str) -> None:
    """Print a comparison's results so far."""
    found = read_comparison(Client.from_environment(), uid)
    show(found, comparison_card(found))


@comparisons.command()
@click.argument("uid")
@json_option
def cancel(uid: str) -> None:
    """Stop a comparison, and give back what it has not used."""
    cancelled = following.cancel(Client.from_environment(), "comparison", uid)
    show(cancelled, f"Cancelled: {following.describe_reservation(cancelled)}.")
