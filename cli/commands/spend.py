"""`spend`."""

import shlex
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import click
from rich.console import RenderableType

from ...core.kit.text import count
from ..cards import describe_verdict
from ..duetmachines import Client
from ..options import agent_option, json_option
from ..output import dollars, show, table, text

BAR_WIDTH = 20
COUNTS = ("calls", "inputTokens", "cachedTokens", "outputTokens")
LINE = """cost calls callsWithoutUsage unpricedCalls callsNotReportingCaching cacheTokensAtInputRate
  inputTokens cachedTokens outputTokens"""
CANDIDATE = """model { name } cost saving isProjection
  check { uid verdict decisive { marginPoints notRuledOut } projectedSavings { projectedSpend saving } }"""
SPEND = f"""query($agent: String!, $days: Int!) {{ spend(agent: $agent, days: $days) {{
  since total allCalls {{ {LINE} }} models {{ model {LINE} }} steps {{ step cost models {{ model cost calls }} }}
  conversations conversationsWithKnownCost conversationsReportingCost reportedCost followedStep followedCost
  candidates {{ {CANDIDATE} }} nextStep {{ action candidate {{ {CANDIDATE} }} }} whyNoNextStep }} }}"""
AGENT = """query($agent: String!) {
  agent(agent: $agent) { name kind liveConfiguration { uid } tests(first: 0) { totalCount } } }"""


@click.command()
@agent_option
@click.option("--days", type=int, default=30, show_default=True, help="How far back to look.")
@json_option
def spend(agent: str, days: int) -> None:
    """Show what an agent's production traffic cost by model, and which catalog models would be cheaper."""
    client = Client.from_environment()
    about, found = client.ask(AGENT, {"agent": agent}), client.ask(SPEND, {"agent": agent, "days": days})
    for candidate in [*found["candidates"], *([found["nextStep"]["candidate"]] if found["nextStep"] else [])]:
        candidate["model"] = candidate["model"]["name"]
    show(found, *_describe(about, found, days))


def _describe(agent: dict[str, Any], found: dict[str, Any], days: int) -> Iterator[RenderableType]:
    if not (found["models"] or found["conversations"]):
        yield f"{agent['name']} has no traffic in the last {count(days, 'day')}. See --days, and `duetmachines import`."
        return
    yield (
        text(f"Next: {_next_step(agent, found['nextStep'])}", "bold")
        if found["nextStep"]
        else found["whyNoNextStep"]
    )
    yield ""
    yield text(
        f"{agent['name']}, last {count(days, 'day')}, at list prices: {dollars(found['total'])}", "bold"
    )
    rows = [
        [
            line["model"] or "not named",
            *(
                f"{line[name]:,}" if name == "calls" or line["calls"] > line["callsWithoutUsage"] else ""
                for name in COUNTS
            ),
            _cost(line),
        ]
        for line in found["models"]
    ]
    yield table(
        ["Model", ">Calls", ">Input", ">Cached", ">Output", ">Cost"], rows, empty="There are no model calls."
    )
    yield from _caveats(found)
    if len(found["steps"]) > 1:
        yield ""
        steps = [
            [s["step"], dollars(s["cost"]), "followed" if s["step"] == found["followedStep"] else ""]
            for s in found["steps"]
        ]
        yield table(["Step", ">Cost", ""], steps)
    if found["candidates"]:
        spent = Decimal(found["followedCost"])
        rows = [["Production", dollars(found["followedCost"]), "█" * BAR_WIDTH, ""]]
        for each in found["candidates"]:
            bar = "█" * max(1, round(BAR_WIDTH * Decimal(each["cost"]) / spent))
            rows.append(
                [
                    each["model"],
                    dollars(each["cost"]),
                    bar,
                    describe_verdict(each["check"]) if each["check"] else "projection",
                ]
            )
        yield ""
        yield table(["On the same tokens", ">Cost", "", ""], rows)
        yield text(
            "A projection is arithmetic on list prices. Only a check shows how a model behaves.", "dim"
        )


def _cost(line: dict[str, Any]) -> str:
    return "unpriced" if line["cost"] is None and line["unpricedCalls"] else dollars(line["cost"])


def _caveats(found: dict[str, Any]) -> Iterator[RenderableType]:
    calls = found["allCalls"]
    yield text(
        f"Cost is known for {found['conversationsWithKnownCost']:,} of {count(found['conversations'], 'conversation')}."
    )
    for number, noun, caveat in (
        (calls["unpricedCalls"], "call", "left out, for want of a list price"),
        (calls["callsWithoutUsage"], "call", "left out, for want of token usage"),
        (
            calls["callsNotReportingCaching"],
            "call",
            "did not report caching, so all input is taken at the full rate",
        ),
        (
            calls["cacheTokensAtInputRate"],
            "cached token",
            "taken at the full input rate, as no cache rate is listed",
        ),
    ):
        if number:
            yield text(f"{count(number, noun)} {caveat}.")
    if found["reportedCost"] is not None:
        reporting = count(found["conversationsReportingCost"], "conversation")
        yield text(f"Apart from this, {reporting} reported a cost: {dollars(found['reportedCost'])} in all.")


def _next_step(agent: dict[str, Any], step: dict[str, Any]) -> str:
    model, name = step["candidate"]["model"], shlex.quote(agent["name"])
    if step["action"] == "SWITCH":
        check = step["candidate"]["check"]["uid"]
        how = (
            "Change the model in your own code."
            if agent["kind"] == "EXTERNAL"
            else f"duetmachines switches live {check}"
        )
        decisive = step["candidate"]["check"]["decisive"]
        limits = f" {decisive['notRuledOut']}" if decisive else ""
        return f"switch to {model}, the cheapest model that passed a check.{limits}\n  {how}"
    lines = [f"check {model}, projected to save {dollars(step['candidate']['saving'])}."]
    if agent["kind"] == "ENDPOINT":
        return f"{lines[0]}\n  An endpoint agent cannot be checked. See `duetmachines compare`."
    if not agent["liveConfiguration"]:
        lines.append(f"duetmachines adopt --agent {name}")
    if not agent["tests"]["totalCount"]:
        lines.append(f"duetmachines tests build --agent {name}")
    return "\n  ".join([*lines, f"duetmachines check --agent {name} --model {shlex.quote(model)}"])
