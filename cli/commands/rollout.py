"""`rollout`."""

from typing import Any

import click

from ..duetmachines import REFUSAL, Client
from ..options import agent_option, json_option
from ..output import show
from ..upstreams import UPSTREAM, describe, new_upstream, upstream_options


@click.group()
def rollout() -> None:
    """Try a cheaper model on an agent's gateway traffic."""


@rollout.command()
@agent_option
@upstream_options
@json_option
def candidate(agent: str, **given: Any) -> None:
    """Set the agent's candidate. Another base URL or model returns the rollout to passthrough."""
    document = f"""mutation($agent: String!, $upstream: UpstreamInput!) {{
      setUpstream(agent: $agent, arm: CANDIDATE, upstream: $upstream) {{
        ... on Upstream {{ {UPSTREAM} }} {REFUSAL} }} }}"""
    made = Client.from_environment().ask(document, {"agent": agent, "upstream": new_upstream(**given)})
    show({"candidate": made}, describe(made), "`duetmachines gateway check --candidate` tries it.")


@rollout.command("remove-candidate")
@agent_option
@json_option
def remove_candidate(agent: str) -> None:
    """Remove the candidate and its key, and return the rollout to passthrough."""
    document = f"""mutation($agent: String!) {{
      removeCandidate(agent: $agent) {{ ... on Rollout {{ stage }} {REFUSAL} }} }}"""
    show(
        Client.from_environment().ask(document, {"agent": agent}),
        "Removed. The current model answers every request.",
    )
