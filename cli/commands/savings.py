"""`savings`."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import click
from rich.console import RenderableType

from ...core.kit.text import count
from ..cards import p_value
from ..duetmachines import Client
from ..options import json_option
from ..output import cents, dollars, moment, remark, show, table, text, words
from .switches import RATE, describe_shares

COST = """{ since until conversations priced reporting reportedCost total perConversation
  charges { model bucket tokens rate cost } }"""
SWITCH = "{ uid fromModel toModel agent { uid name } verifiedBy { uid } }"
SAVINGS = f"""query($agent: String, $csv: Boolean! = false) {{ savings(agent: $agent) {{
  gross net isCatchingUp provisionalSwitches {SWITCH} csv @include(if: $csv)
  months {{ month gross net lines {{ switch {SWITCH} gross grossLow grossHigh losses net whyNotMeasured notes
    baseline {COST} actual {COST} outcomes {{ rate {{ {RATE} }} valueBefore valueAfter loss isSubtracted }}
  }} }} }} }}"""


@click.command()
@click.option("--agent", help="The agent's uid or name. Without it, the whole workspace.")
@click.option("--month", metavar="YYYY-MM", help="Also show the counts and prices behind this month.")
@click.option(
    "--csv", "out", type=click.Path(dir_okay=False, path_type=Path), help="Also write the lines here."
)
@json_option
def savings(agent: str | None, month: str | None, out: Path | None) -> None:
    """Show what switches have saved each month, net of the outcomes that they lost."""
    client, given = Client.from_environment(), {"agent": agent, "csv": out is not None}
    while (found := client.ask(SAVINGS, given)).pop("isCatchingUp"):
        remark("Still adding up the conversations.")
    opened = [line for each in found["months"] if each["month"] == month for line in each["lines"]]
    if month is not None and not opened:
        months = ", ".join(each["month"] for each in found["months"]) or "none"
        raise click.UsageError(
            f"There are no savings for {month[:20]!r}. The months that have some are: {months}."
        )
    if out:
        # Without the mark, Excel reads names in other scripts as nonsense.
        out.write_bytes(found.pop("csv").encode("utf-8-sig"))
        remark(f"Wrote {out}.")
    show(found, *_describe(found), *(part for line in opened for part in _open(line)))


def _name(switch: dict[str, Any]) -> str:
    return f"{switch['agent']['name']}: {switch['fromModel']} to {switch['toModel']}"


def _describe(found: dict[str, Any]) -> Iterator[RenderableType]:
    lines = [(month["month"], line) for month in found["months"] for line in month["lines"]]
    rows = [
        [
            month,
            _name(line["switch"]) + ("" if line["switch"]["verifiedBy"] else " (not checked)"),
            f"{line['actual']['conversations']:,}",
            cents(line["gross"]),
            f"{cents(line['grossLow'])} to {cents(line['grossHigh'])}" if line["grossLow"] else "",
            cents(line["net"]),
        ]
        for month, line in lines
    ]
    if rows:
        rows.append(["Total", "", "", cents(found["gross"]), "", cents(found["net"])])
    headings = ["Month", "Switch", ">Conversations", ">Gross", ">95% interval", ">Net"]
    yield table(headings, rows, empty="No switch has been made yet. See `duetmachines switches --help`.")
    for month, line in lines:
        notes = [line["whyNotMeasured"], *line["notes"], *map(_describe_loss, line["outcomes"])]
        yield from (f"{month}, {line['switch']['agent']['name']}: {note}" for note in notes if note)
    for switch in found["provisionalSwitches"]:
        yield f"{_name(switch)} is provisional, and is not counted until that model serves most of the traffic."


def _describe_loss(outcome: dict[str, Any]) -> str | None:
    if not Decimal(outcome["loss"] or 0):
        return None
    rate = outcome["rate"]
    fate = "subtracted" if outcome["isSubtracted"] else "inconclusive, and not subtracted"
    return f"A loss of {cents(outcome['loss'])} on {rate['name']} (p = {rate['p']:.3g}) is {fate}."


def _open(line: dict[str, Any]) -> Iterator[RenderableType]:
    yield ""
    yield text(f"{_name(line['switch'])} ({line['switch']['uid']})", "bold")
    for title, cost in (("Baseline", line["baseline"]), ("The month", line["actual"])):
        yield (
            f"{title}, {moment(cost['since'])} to {moment(cost['until'])}: {cost['priced']:,} of "
            f"{count(cost['conversations'], 'conversation')} priced, at {dollars(cost['perConversation'])} each."
        )
        rows = [
            [
                each["model"],
                words(each["bucket"]),
                f"{each['tokens']:,}",
                f"${each['rate']}",
                f"${each['cost']}",
            ]
            for each in cost["charges"]
        ]
        if cost["reporting"]:
            rows.append([f"As {cost['reporting']:,} reported", "", "", "", f"${cost['reportedCost']}"])
        yield table(["Model", "", ">Tokens", ">A million", ">Cost"], rows, empty="")
        yield ""
    rows = [
        [
            each["rate"]["name"],
            *describe_shares(each["rate"]),
            p_value(each["rate"]["p"]),
            each["rate"]["whyNotCompared"]
            or f"{dollars(each['valueBefore'])} to {dollars(each['valueAfter'])}",
        ]
        for each in line["outcomes"]
    ]
    yield table(
        ["Outcome", ">Before", ">After", ">p", "Worth, a conversation"], rows, empty="No outcome is declared."
    )
