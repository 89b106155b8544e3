"""`releases`."""

from typing import Any

import click

from ...core.kit.text import count
from ..duetmachines import PAGE_INFO, REFUSAL, Client
from ..options import agent_option, json_option, latest_option
from ..output import moment, show, table, words

WATCH = """agent { uid name } isOn startedAt monthlyChecks checksThisMonth
  outlook { reserves refusal { code message remedy } }"""
RELEASE = "uid createdAt agent { uid name } model { name } status reason check { uid status verdict }"
WARNINGS = f"""query($agent: String, $after: String) {{ shutdownWarnings(agent: $agent, after: $after) {{
  nodes {{ agent {{ uid name }} model shutdownDate message candidates {{ name }} }} {PAGE_INFO} }} }}"""

any_agent_option = click.option("--agent", help="Only this agent's, by uid or name.")


@click.group()
def releases() -> None:
    """Models that join the catalog, and models that their providers are shutting down."""


@releases.command()
@agent_option
@click.option("--budget", type=int, metavar="CHECKS", help="The most checks a month. At first it is 5.")
@json_option
def watch(agent: str, budget: int | None) -> None:
    """Check an agent on each model that is added from now on. For owners and admins."""
    _set_watch(agent, True, budget)


@releases.command()
@agent_option
@json_option
def unwatch(agent: str) -> None:
    """Stop checking an agent on new models. A check that has started goes on."""
    _set_watch(agent, False, None)


@releases.command()
@agent_option
@json_option
def status(agent: str) -> None:
    """Show an agent's watch, and what is left of its budget."""
    document = f"query($agent: String!) {{ releaseWatch(agent: $agent) {{ {WATCH} }} }}"
    _show_watch(Client.from_environment().ask(document, {"agent": agent}))


@releases.command("list")
@any_agent_option
@latest_option()
@json_option
def list_releases(agent: str | None, first: int) -> None:
    """List what watches did about each release, newest first."""
    document = f"""query($agent: String, $first: Int!) {{
      releaseChecks(agent: $agent, first: $first) {{ nodes {{ {RELEASE} }} }} }}"""
    found = Client.from_environment().ask(document, {"agent": agent, "first": first})["nodes"]
    rows = [
        [
            moment(r["createdAt"]),
            r["agent"]["name"],
            r["model"]["name"],
            _result(r),
            (r["check"] or {}).get("uid", ""),
        ]
        for r in found
    ]
    empty = "No model has been added during a watch. See `duetmachines releases watch`."
    show({"releases": found}, table(["Released", "Agent", "Model", "Result", "Uid"], rows, empty=empty))


@releases.command()
@any_agent_option
@json_option
def shutdowns(agent: str | None) -> None:
    """List the agents that run a model whose shutdown has been announced."""
    found = list(Client.from_environment().each(WARNINGS, {"agent": agent}))
    lines = [describe_warning(warning) for warning in found]
    show(
        {"shutdowns": found}, *lines or ["No list that Duet reads announces the shutdown of a model in use."]
    )


def describe_warning(warning: dict[str, Any]) -> str:
    names = ", ".join(model["name"] for model in warning["candidates"])
    return f"{warning['message']} Candidates to check: {names or 'none in the catalog'}."


def _set_watch(agent: str, is_on: bool, budget: int | None) -> None:
    document = f"""mutation($agent: String!, $on: Boolean!, $budget: Int) {{
      setReleaseWatch(agent: $agent, isOn: $on, monthlyChecks: $budget) {{
        ... on ReleaseWatch {{ {WATCH} }} {REFUSAL} }} }}"""
    _show_watch(Client.from_environment().ask(document, {"agent": agent, "on": is_on, "budget": budget}))


def _show_watch(state: dict[str, Any]) -> None:
    name, budget, outlook = state["agent"]["name"], state["monthlyChecks"], state["outlook"]
    if not state["isOn"]:
        show(state, f"{name} is not checked on new models. `duetmachines releases watch` turns that on.")
        return
    lines = [
        f"{name} is checked on each model added since {moment(state['startedAt'])}.",
        f"Its budget is {count(budget, 'check')} a month, with {state['checksThisMonth']:,} used this month.",
    ]
    if reserves := outlook["reserves"]:
        lines.append(
            f"On its current tests that is at most {reserves * budget:,} simulated conversations, {reserves:,} a check."
        )
    if refusal := outlook["refusal"]:
        lines.append(f"A release today would not be checked. {refusal['message']} {refusal['remedy']}")
    elif state["checksThisMonth"] >= budget:
        lines.append("A release today would not be checked. Raise the budget with --budget.")
    show(state, *lines)


def _result(release: dict[str, Any]) -> str:
    if check := release["check"]:
        return words(check["verdict"] or check["status"])
    return words(release["status"]) + (f": {release['reason']}" if release["reason"] else "")
