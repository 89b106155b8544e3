"""`adopt`."""

from typing import Any

import click

from ...core.kit.text import clip, count
from ..duetmachines import REFUSAL, Client
from ..options import agent_option, json_option, pairs_option, tools_option
from ..output import remark, show, table

FIELDS = f"""... on Adoption {{ step conversations model modelInCatalog prompt tools parameters
  placeholders {{ name value context isRedacted }} configuration {{ uid number isLive }} }} {REFUSAL}"""


@click.command()
@agent_option
@click.option(
    "--step", help="The step to adopt. By default the one that the agent follows, or the costliest."
)
@click.option("--model", help="The model, if the traffic names none or the catalog has another name for it.")
@tools_option
@pairs_option("--value", "values", "The real text for a placeholder in the prompt. May be repeated.")
@click.option("--preview", is_flag=True, help="Show the configuration, and change nothing.")
@json_option
def adopt(agent: str, preview: bool, **choices: Any) -> None:
    """Make a configuration from an agent's latest traffic, so that it can be checked.

    Parts of the prompt that vary between conversations become placeholders.
    """
    adopted = adopt_snapshots(Client.from_environment(), agent, choices, preview=preview)
    configuration, placeholders = adopted["configuration"], adopted["placeholders"]
    lines: list[Any] = [describe_adoption(adopted)]
    if configuration:
        state = "live" if configuration["isLive"] else "a variant"
        lines.append(f"Configuration {configuration['number']} ({configuration['uid']}) is {state}.")
    else:
        lines += ["", adopted["prompt"] or "It has no system prompt."]
    if placeholders:
        rows = [
            [p["name"], clip(p["value"], 40) + (" (redacted)" if p["isRedacted"] else ""), p["context"]]
            for p in placeholders
        ]
        lines += ["", table(["Placeholder", "Default", "Where"], rows)]
    if any(each["isRedacted"] for each in placeholders):
        lines.append("A redacted default is a look-alike. Put the real text back with --value NAME=TEXT.")
    show(adopted, *lines)
    if not adopted["modelInCatalog"]:
        remark(
            f"Warning: {adopted['model']} is not in the catalog. A check needs it: see `duetmachines models add`."
        )


def adopt_snapshots(client: Client, agent: str, choices: dict[str, Any], *, preview: bool = False) -> Any:
    operation, root = ("query", "adoptionPreview") if preview else ("mutation", "adoptSnapshots")
    document = f"""{operation}($agent: String!, $choices: AdoptionInput) {{
      {root}(agent: $agent, choices: $choices) {{ {FIELDS} }} }}"""
    return client.ask(document, {"agent": agent, "choices": choices})


def describe_adoption(adopted: dict[str, Any]) -> str:
    return (
        f"From the step {adopted['step']} in {count(adopted['conversations'], 'conversation')}: "
        f"{adopted['model']}, with {count(len(adopted['tools']), 'tool')}."
    )
