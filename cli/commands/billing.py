"""`billing` and `statements`."""

import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import click
from rich.console import RenderableType

from ...core.billing import files
from ...core.kit.money import write_decimal, write_dollars
from ...core.kit.reading import Unreadable
from ...core.kit.text import count
from ..downloads import save
from ..duetmachines import PAGE_INFO, Client, Failure
from ..options import json_option, workspace_option
from ..output import cents, moment, percent, show, table, text, words
from ..upstreams import describe_rates

BILL = """month since until metered minimum due currentModelsCost saved
  plans { planUid since until percentage monthlyMinimum }
  lines { agentUid agent model currentModel planUid percentage price { input cachedInput output origin dated } lateFrom
    answers uncachedInputTokens cachedInputTokens outputTokens currentModelCost exactAmount amount }"""
STATEMENT = "uid month closedAt sha256 jsonUrl pdfUrl workspace { uid name }"
EXIT_NOT_VERIFIED = 1

month_option = click.option("--month", metavar="YYYY-MM", help="A UTC month.")


@click.command()
@month_option
@workspace_option
@json_option
def billing(**given: str | None) -> None:
    """Show this month's bill as it stands: what is due, what was metered, and what that saved."""
    document = f"""query($month: String, $workspace: ID) {{ billing(month: $month, workspace: $workspace) {{
      month closesAt whyNoBill bill {{ {BILL} }} statement {{ {STATEMENT} }} }} }}"""
    found = Client.from_environment().ask(document, given)
    if found["bill"] is None:
        show(found, found["whyNoBill"])
        return
    still_open = f"{found['month']} is open, and closes into a statement at {moment(found['closesAt'])}."
    show(found, _heading(found["statement"]) if found["statement"] else still_open, *_describe(found["bill"]))


@click.group()
def statements() -> None:
    """Closed months. A statement never changes."""


@statements.command("list")
@month_option
@click.option("--all", "all_workspaces", is_flag=True, help="For the operator: every workspace's.")
@json_option
def list_statements(month: str | None, all_workspaces: bool) -> None:
    """List the statements, newest first."""
    document = f"""query($month: String, $all: Boolean!, $after: String) {{
      statements(month: $month, allWorkspaces: $all, after: $after) {{
        nodes {{ {STATEMENT} bill {{ metered minimum due }} }} {PAGE_INFO} }} }}"""
    found = list(Client.from_environment().each(document, {"month": month, "all": all_workspaces}))
    rows = [[s["uid"], s["month"], s["workspace"]["name"], *map(cents, s["bill"].values())] for s in found]
    empty = "None. A month with inference billing closes an hour after it ends."
    show(
        {"statements": found},
        table(["Uid", "Month", "Workspace", ">Metered", ">Minimum", ">Due"], rows, empty=empty),
    )


@statements.command("show")
@click.argument("uid")
@json_option
def show_statement(uid: str) -> None:
    """Show a statement."""
    found = _statement(Client.from_environment(), uid)
    show(found, _heading(found), *_describe(found["bill"]))


@statements.command()
@click.argument("uid")
@click.option(
    "--to", type=click.Path(file_okay=False, path_type=Path), default=".", help="A folder other than this."
)
@json_option
def download(uid: str, to: Path) -> None:
    """Save a statement's JSON file and its PDF."""
    client = Client.from_environment()
    found, written = _statement(client, uid), {}
    for extension in ("json", "pdf"):
        path = to / files.file_name(found["month"], found["uid"], extension)
        save(client, f"/api/statements/{found['uid']}.{extension}", path)
        written[extension] = str(path)
    show(written | {"sha256": found["sha256"]}, *(f"Wrote {path}" for path in written.values()))


def _read_hash(_: click.Context, __: click.Parameter, written: str | None) -> str | None:
    if written is None:
        return None
    # One that is copied from a PDF may have a line break in it.
    if not re.fullmatch(r"[0-9a-f]{64}", digits := "".join(written.lower().split())):
        raise click.BadParameter("a SHA-256 is 64 hexadecimal digits.")
    return digits


@statements.command()
@click.argument("file", type=click.File("rb"))
@click.option(
    "--sha256", metavar="HASH", callback=_read_hash, help="From the PDF's foot, or from `statements show`."
)
@json_option
def verify(file: IO[bytes], sha256: str | None) -> None:
    """Check a statement's JSON file, with no server: its hash, and every amount. Exits 1 if it is wrong."""
    try:
        found = files.verify(file.read(files.MAX_BYTES + 1), sha256)
    except Unreadable as error:
        raise Failure(
            "INVALID_INPUT",
            f"{file.name} is not a statement's JSON file: {error}.",
            "Get it with `duetmachines statements download`.",
        ) from None
    statement, bill = found.statement, found.statement.bill
    lines = found.problems or [
        f"The amounts of {count(len(bill.lines), 'line')} and the totals are right: {write_dollars(bill.due)} is due.",
        "Its SHA-256 matches."
        if sha256
        else f"Its hash is not checked without --sha256. Compare this with the PDF's: {found.sha256}",
    ]
    if found.was_saved_again and not found.problems:
        lines.append("The file was saved again with other spacing or encoding, which the hash leaves out.")
    result = {
        "verified": not found.problems,
        "hash_matches": found.sha256 == sha256 if sha256 else None,
        "sha256": found.sha256,
        "was_saved_again": found.was_saved_again,
        "uid": statement.uid,
        "month": bill.month,
        "due": write_decimal(bill.due),
        "problems": found.problems,
    }
    show(result, f"{statement.workspace}, {bill.month} ({statement.uid})", *lines)
    if found.problems:
        raise click.exceptions.Exit(EXIT_NOT_VERIFIED)


def _statement(client: Client, uid: str) -> Any:
    document = f"query($uid: ID!) {{ statement(uid: $uid) {{ {STATEMENT} bill {{ {BILL} }} }} }}"
    return client.ask(document, {"uid": uid})


def _heading(statement: dict[str, Any]) -> str:
    return (
        f"{statement['workspace']['name']}, {statement['month']}: closed {moment(statement['closedAt'])} "
        f"as {statement['uid']}.\nSHA-256 {statement['sha256']}"
    )


def _describe(bill: dict[str, Any]) -> Iterator[RenderableType]:
    counts = ("answers", "uncachedInputTokens", "cachedInputTokens", "outputTokens")
    rows = [
        [
            number,
            f"{line['agent']}: {line['model']}",
            *(f"{line[name]:,}" for name in counts),
            percent(line["percentage"]),
            cents(line["amount"]),
        ]
        for number, line in enumerate(bill["lines"], 1)
    ]
    yield ""
    headings = ["", "Agent and model", ">Answers", ">Uncached in", ">Cached", ">Out", ">Share", ">Amount"]
    yield table(headings, rows, empty="No answer was metered.")
    for number, line in enumerate(bill["lines"], 1):
        price = line["price"]
        late = f" Answered in {line['lateFrom']}, and recorded after that month closed." * bool(
            line["lateFrom"]
        )
        origin = f"{line['currentModel']}'s {words(price['origin'])} price of {price['dated'][:10]}"
        yield text(f"{number}: {origin}, {describe_rates(price)}.{late}", "dim")
    yield ""
    for span in bill["plans"]:
        minimum = (
            f"at least {cents(span['monthlyMinimum'])} a month"
            if Decimal(span["monthlyMinimum"])
            else "no minimum"
        )
        yield f"{moment(span['since'])} to {moment(span['until'])}: {percent(span['percentage'])}, {minimum}."
    yield text(
        f"Metered {cents(bill['metered'])}. Minimum {cents(bill['minimum'])}. Due {cents(bill['due'])}.",
        "bold",
    )
    if bill["saved"] is not None:
        yield f"Current models would have charged {cents(bill['currentModelsCost'])}. Saved {cents(bill['saved'])}."
