"""`outcomes`."""

from typing import Any

import click

from ..duetmachines import REFUSAL, Client
from ..options import agent_option, json_option
from ..output import show, table

MAPPINGS = "outcomes { name polarity } outcomeMappings { name: outcome field equals atLeast atMost asAmount }"


@click.group()
def outcomes() -> None:
    """An agent's declared outcomes, and the feedback, scores or metadata that each is read from."""


@outcomes.command("list")
@agent_option
@json_option
def list_outcomes(agent: str) -> None:
    """List outcomes and their mappings."""
    _show_outcomes(
        Client.from_environment().ask(
            f"query($agent: String!) {{ agent(agent: $agent) {{ {MAPPINGS} }} }}", {"agent": agent}
        )
    )


@outcomes.command()
@agent_option
@click.argument("name")
@click.option("--polarity", type=click.Choice(["good", "bad"]), required=True)
@click.option("--primary", is_flag=True)
@click.option("--value", metavar="DOLLARS", help="What it is worth, or costs.")
@json_option
def declare(agent: str, **outcome: Any) -> None:
    """Declare an outcome, or replace the one of its name."""
    _show_outcomes(declare_outcome(Client.from_environment(), agent, outcome))


def declare_outcome(client: Client, agent: str, outcome: dict[str, Any]) -> Any:
    document = f"""mutation($agent: String!, $outcome: JSON!) {{
      declareOutcome(agent: $agent, outcome: $outcome) {{ ... on Agent {{ {MAPPINGS} }} {REFUSAL} }} }}"""
    return client.ask(document, {"agent": agent, "outcome": outcome})


@outcomes.command("map")
@agent_option
@click.argument("outcome")
@click.option(
    "--from",
    "field",
    required=True,
    metavar="FIELD",
    help="As `conversations show` lists it, such as scores.solved.",
)
@click.option(
    "--equals", multiple=True, metavar="VALUE", help="It happened if the field is this. May be repeated."
)
@click.option("--at-least", metavar="NUMBER")
@click.option("--at-most", metavar="NUMBER")
@click.option("--amount", is_flag=True, help="The field is the dollars that it was worth.")
@json_option
def map_outcome(
    agent: str,
    outcome: str,
    field: str,
    equals: tuple[str, ...],
    at_least: str | None,
    at_most: str | None,
    amount: bool,
) -> None:
    """Read an outcome from a field, in stored conversations too. With no condition, the field is a yes or a no."""
    _map(
        agent,
        outcome,
        {"field": field, "equals": equals, "atLeast": at_least, "atMost": at_most, "asAmount": amount},
    )


@outcomes.command()
@agent_option
@click.argument("outcome")
@json_option
def unmap(agent: str, outcome: str) -> None:
    """Stop reading an outcome from a field."""
    _map(agent, outcome, None)


def _map(agent: str, outcome: str, rule: dict[str, Any] | None) -> None:
    document = f"""mutation($agent: String!, $outcome: String!, $rule: OutcomeRuleInput) {{
      mapOutcome(agent: $agent, outcome: $outcome, rule: $rule) {{ ... on Agent {{ {MAPPINGS} }} {REFUSAL} }} }}"""
    _show_outcomes(
        Client.from_environment().ask(document, {"agent": agent, "outcome": outcome, "rule": rule})
    )


def _show_outcomes(agent: dict[str, Any]) -> None:
    rules = {}
    for rule in agent["outcomeMappings"]:
        conditions = [
            f"{words} {rule[bound]}"
            for bound, words in (("atLeast", "at least"), ("atMost", "at most"))
            if rule[bound]
        ]
        conditions += [" or ".join(rule["equals"])] * bool(rule["equals"]) + ["the amount"] * rule["asAmount"]
        rules[rule["name"]] = f"{rule['field']} is {' and '.join(conditions) or 'true'}"
    rows = [
        [each["name"], each["polarity"].lower(), rules.get(each["name"], "sent with the conversation")]
        for each in agent["outcomes"]
    ]
    show(
        agent,
        table(
            ["Outcome", "Polarity", "Read from"],
            rows,
            empty="It declares no outcomes. Add them to its agent file.",
        ),
    )
