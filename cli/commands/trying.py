"""`try`: from a file of traces to a verdict."""

from decimal import Decimal
from typing import Any

import click

from ...core.conversations.spend import MAX_DAYS
from .. import candidates
from ..duetmachines import Client, Failure
from ..importing.sending import Sender
from ..options import (
    agent_option,
    code_only_option,
    count_option,
    json_option,
    pairs_option,
    wait_option,
    yes_flag,
)
from ..output import dollars, remark
from .adoption import adopt_snapshots, describe_adoption
from .agents import agent_uid_of
from .building import set_read_only
from .imports import import_files, reading_options
from .outcomes import declare_outcome

AGENT = """query($agent: String!) {
  agent(agent: $agent) { kind outcomes { name polarity } liveConfiguration { model } } }"""
REPORTING = """query($agent: String!, $outcome: String!) {
  conversations(agent: $agent, where: {outcome: $outcome}, first: 1) { nodes { uid } } }"""
CHEAPER = """query($agent: String!, $days: Int!) { spend(agent: $agent, days: $days) {
  followedCost whyNoNextStep candidates { model { name } cost } } }"""
MODELS = """query($after: String) { models(first: 200, after: $after) {
  nodes { name listPrice { tiers { input output } } } pageInfo { hasNextPage endCursor } } }"""


@click.command("try")
@agent_option
@click.option("--candidate", metavar="NAME", help="The model to check.  [default: the catalog's cheapest]")
@reading_options
@click.option(
    "--good-outcome", metavar="FIELD", multiple=True, help="It is true of conversations that went well."
)
@click.option("--bad-outcome", metavar="FIELD", multiple=True, help="It is true of those that went badly.")
@click.option(
    "--read-only", metavar="TOOL", multiple=True, help="A tool that changes nothing. May be repeated."
)
@click.option("--step", help="The step to check.  [default: the costliest]")
@pairs_option("--value", "values", "The real text for a placeholder in the prompt. May be repeated.")
@count_option
@code_only_option
@click.option("--preview", is_flag=True, help="Import and adopt, say what the rest would use, and stop.")
@yes_flag
@wait_option
@json_option
def try_(
    agent: str,
    candidate: str | None,
    good_outcome: tuple[str, ...],
    bad_outcome: tuple[str, ...],
    read_only: tuple[str, ...],
    step: str | None,
    values: list[dict[str, str]],
    wanted: int,
    code_only: bool,
    preview: bool,
    yes: bool,
    wait: bool,
    **reading: Any,
) -> int:
    """Take traces to a verdict: import them, adopt their configuration, build tests, and check a cheaper model.

    The agent is created if need be. Nothing is used before you have seen how much. Exits as `check` does.
    """
    client = Client.from_environment()
    uid = agent_uid_of(client, agent, create=True)
    polarities = dict.fromkeys(good_outcome, "good") | dict.fromkeys(bad_outcome, "bad")
    reading["outcome_fields"] = {name: name for name in polarities} | reading["outcome_fields"]
    for line in import_files(Sender(client, uid), **reading).require_success():
        remark(line)
    for name in polarities:
        if not client.ask(REPORTING, {"agent": uid, "outcome": name})["nodes"]:
            raise Failure(
                "INVALID_INPUT",
                f"No conversation has the outcome {name!r}.",
                "Check its spelling. The import is kept.",
            )
    about = client.ask(AGENT, {"agent": uid})
    # One that is declared already may have a value, which declaring it again would lose.
    for name, polarity in polarities.items() - {
        (o["name"], o["polarity"].lower()) for o in about["outcomes"]
    }:
        declare_outcome(client, uid, {"name": name, "polarity": polarity})

    if about["liveConfiguration"] and not (about["kind"] == "EXTERNAL" and (step or values)):
        remark("The agent keeps the configuration that it has. `duetmachines adopt` takes the traffic's.")
    else:
        choices = {"step": step, "model": reading["model"], "tools": reading["tools"], "values": values}
        remark(describe_adoption(adopt_snapshots(client, uid, choices)))
    if read_only:
        set_read_only(client, uid, list(read_only))

    choices = {"source": "COVERAGE", "tests": wanted, "codeOnly": code_only}
    asked = {"agent": uid, "model": candidate or _cheapest(client, uid), "choices": choices}
    return candidates.check_candidate(client, asked, preview=preview, yes=yes, wait=wait)


def _cheapest(client: Client, agent_uid: str) -> str:
    spend = client.ask(CHEAPER, {"agent": agent_uid, "days": MAX_DAYS})
    if spend["candidates"]:
        first = spend["candidates"][0]
        remark(
            f"{first['model']['name']} is the cheapest on these tokens: "
            f"{dollars(first['cost'])} against {dollars(spend['followedCost'])}, at list prices."
        )
        return str(first["model"]["name"])
    if spend["followedCost"] is None:
        live = (client.ask(AGENT, {"agent": agent_uid})["liveConfiguration"] or {}).get("model")
        rates = {
            m["name"]: sum(map(Decimal, m["listPrice"]["tiers"][0].values()))
            for m in client.each(MODELS)
            if m["listPrice"]
        }
        if cheaper := [
            name for name in rates if name != live and (live not in rates or rates[name] < rates[live])
        ]:
            name = min(cheaper, key=lambda each: (rates[each], each))
            remark(
                f"The traffic has no priced tokens to go by. {name} has the lowest input and output rates together."
            )
            return str(name)
    raise Failure(
        "MODEL_NOT_IN_CATALOG",
        "The catalog has no model that is known to be cheaper.",
        "Name one with --candidate, or add one with `duetmachines models add`.",
    )
