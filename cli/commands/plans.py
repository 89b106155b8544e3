"""`usage` and `plans`."""

import re

import click

from ..duetmachines import REFUSAL, Client
from ..options import json_option
from ..output import limit, show, table

ALLOWANCES = ("simulated", "judged")


@click.command()
@click.option("--month", metavar="YYYY-MM", help="A UTC month other than this one.")
@json_option
def usage(month: str | None) -> None:
    """Show each allowance: what is used, what running jobs hold, and what is left."""
    balances = " ".join(f"{name} {{ used reserved limit left }}" for name in ALLOWANCES)
    document = f"query($month: String) {{ usage(month: $month) {{ month {balances} }} }}"
    found = Client.from_environment().ask(document, {"month": month})
    rows = [[name.title(), *map(limit, found[name].values())] for name in ALLOWANCES]
    show(found, table([f"Conversations, {found['month']}", ">Used", ">Reserved", ">Limit", ">Left"], rows))


def _read_limit(_: click.Context, __: click.Parameter, written: str | None) -> dict[str, int | None] | None:
    if written is None:
        return None
    if written.lower() == "unlimited":
        return {"conversations": None}
    if not re.fullmatch(r"[0-9]{1,9}|[0-9]{1,3}(,[0-9]{3}){1,2}", written):
        raise click.BadParameter("give a whole number of conversations below a billion, or `unlimited`.")
    return {"conversations": int(written.replace(",", ""))}


@click.group()
def plans() -> None:
    """Workspaces' plans. For the operator."""


@plans.command("set")
@click.option(
    "--simulated", metavar="N", callback=_read_limit, help="Simulated conversations a month, or `unlimited`."
)
@click.option(
    "--judged", metavar="N", callback=_read_limit, help="Judged conversations a month, or `unlimited`."
)
@click.option("--workspace", metavar="UID", help="A workspace other than your own.")
@json_option
def set_plan(**given: object) -> None:
    """Change allowances, from this month on. One that is left out stays as it is."""
    document = f"""mutation($workspace: ID, $simulated: LimitInput, $judged: LimitInput) {{
      setPlan(workspace: $workspace, simulated: $simulated, judged: $judged) {{
        ... on Plan {{ simulated judged }} {REFUSAL} }} }}"""
    plan = Client.from_environment().ask(document, given)
    show(
        plan,
        f"Conversations a month: {limit(plan['simulated'])} simulated, {limit(plan['judged'])} judged.",
    )
