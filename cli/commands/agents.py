"""`apply` and `agents`."""

import json
from typing import IO, Any

import click

from ..duetmachines import PAGE_INFO, REFUSAL, Client, Failure, describe_problem
from ..options import agent_option, json_option, key_option, yes_option
from ..output import moment, remark, show, table, words
from .releases import WARNINGS, describe_warning

MAX_FILE_BYTES = 16 * 1024 * 1024
SECTIONS = ("tests", "graders", "signals", "outcomes")
EDITS = ("added", "changed", "removed", "unchanged")
CONFIGURATION = "uid number model isLive createdAt endpoint { url }"
APPLY = f"""mutation($text: String!, $variant: Boolean!, $key: String) {{
  applyAgentFile(text: $text, asVariant: $variant, endpointKey: $key) {{
    ... on AppliedFile {{
      agent {{ uid name }} created liveChanged configuration {{ {CONFIGURATION} }} warnings {{ field message line }}
      {" ".join(f"{section} {{ {' '.join(EDITS)} }}" for section in SECTIONS)} }}
    {REFUSAL} }} }}"""


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option(
    "--variant",
    is_flag=True,
    help="Add the file's configuration beside the live one, and change nothing else.",
)
@key_option
@json_option
def apply(file: IO[bytes], variant: bool, api_key: str | None) -> None:
    """Create or update the agent that FILE names. Applying it again changes nothing.

    --api-key-env is for an endpoint agent's own key.
    """
    text = _read_text(file)
    applied = apply_text(Client.from_environment(), text, variant=variant, key=api_key)
    for warning in applied["warnings"]:
        remark(f"Warning: {describe_problem(warning)}")
    agent, configuration = applied["agent"], applied["configuration"]
    lines = [f"{'Created' if applied['created'] else 'Applied to'} {agent['name']} ({agent['uid']})."]
    if configuration:
        state = "live" if configuration["isLive"] else "a variant"
        lines.append(f"Configuration {configuration['number']} ({configuration['uid']}) is {state}.")
    for section in SECTIONS:
        if edits := [f"{len(names):,} {how}" for how, names in applied[section].items() if names]:
            lines.append(f"{section.title()}: {', '.join(edits)}.")
        lines += [f"  Removed: {name}" for name in applied[section]["removed"]]
    show({**applied, "agent": agent["uid"], "name": agent["name"]}, *lines)


def apply_text(client: Client, text: str, *, variant: bool = False, key: str | None = None) -> Any:
    return client.ask(APPLY, {"text": text, "variant": variant, "key": key})


def _read_text(file: IO[bytes]) -> str:
    content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        message = f"{file.name} is larger than {MAX_FILE_BYTES >> 20} MiB."
        raise Failure("LIMIT_EXCEEDED", message, "Check that it is the agent file.")
    try:
        # YAML allows the same Unicode encodings as JSON, and marks them in the same way.
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Failure(
            "INVALID_INPUT", f"Line {line} of {file.name} is not UTF-8.", "Save the file as UTF-8."
        ) from None


@click.group()
def agents() -> None:
    """Agents and their configurations."""


@agents.command("list")
@json_option
def list_agents() -> None:
    """List the workspace's agents."""
    document = f"""query($after: String) {{ agents(after: $after) {{
      nodes {{ uid name kind liveConfiguration {{ {CONFIGURATION} }} tests(first: 0) {{ totalCount }} }}
      {PAGE_INFO} }} }}"""
    client = Client.from_environment()
    found = [agent | {"tests": agent["tests"]["totalCount"]} for agent in client.each(document)]
    warnings = list(client.each(WARNINGS))
    rows = [
        [a["name"], a["uid"], words(a["kind"]), _runs_on(a["liveConfiguration"]), a["tests"]] for a in found
    ]
    empty = "There are no agents yet. See `duetmachines apply`."
    show(
        {"agents": found, "shutdowns": warnings},
        table(["Agent", "Uid", "Kind", "Runs on", ">Tests"], rows, empty=empty),
        *(f"Warning: {describe_warning(warning)}" for warning in warnings),
    )


@agents.command("create")
@click.argument("name")
@json_option
def create_agent(name: str) -> None:
    """Create an external agent: one that runs in your own code, and is known from its traffic."""
    client = Client.from_environment()
    agent = create_external(client, name)
    routes = f"{client.url}/api/agents/{agent['uid']}"
    show(
        {"agent": agent["uid"], "name": agent["name"]},
        f"Created {agent['name']} ({agent['uid']}).",
        f"Its routes are under {routes}",
    )


def create_external(client: Client, name: str) -> Any:
    document = (
        f"mutation($name: String!) {{ createAgent(name: $name) {{ ... on Agent {{ uid name }} {REFUSAL} }} }}"
    )
    return client.ask(document, {"name": name})


def agent_uid_of(client: Client, agent: str, create: bool) -> str:
    try:
        found = client.ask("query($agent: String!) { agent(agent: $agent) { uid } }", {"agent": agent})
    except Failure as failure:
        if failure.code != "NOT_FOUND":
            raise
        if not create:
            failure.remedy = "See `duetmachines agents list`, or add --create to make it."
            raise
        found = create_external(client, agent)
        remark(f"Created {found['name']} ({found['uid']}).")
    return str(found["uid"])


@agents.command("set")
@agent_option
@click.option(
    "--step", help="The step that adoption, checks and projections follow. Empty for the costliest."
)
@click.option(
    "--idle-minutes", "idle", type=int, help="After this long without a turn, a conversation has ended."
)
@json_option
def set_agent(**given: Any) -> None:
    """Change how an agent's traffic is read."""
    document = f"""mutation($agent: String!, $step: String, $idle: Int) {{
      updateAgent(agent: $agent, step: $step, idleMinutes: $idle) {{
        ... on Agent {{ name step idleMinutes }} {REFUSAL} }} }}"""
    agent = Client.from_environment().ask(document, given)
    step = f"the step {agent['step']}" if agent["step"] else "its costliest step"
    show(
        agent,
        f"{agent['name']} follows {step}. Its conversations end after {agent['idleMinutes']:,} idle minutes.",
    )


@agents.command("delete")
@agent_option
@yes_option("Its conversations, tests and checks will all go.")
@json_option
def delete_agent(agent: str) -> None:
    """Delete an agent and all that it has. Nothing that it used is refunded."""
    document = (
        f"mutation($agent: String!) {{ deleteAgent(agent: $agent) {{ ... on Deleted {{ uid }} {REFUSAL} }} }}"
    )
    deleted = Client.from_environment().ask(document, {"agent": agent})
    show(deleted, f"Deleted {deleted['uid']}.")


@agents.command()
@agent_option
@json_option
def configurations(agent: str) -> None:
    """List an agent's configurations, newest first."""
    document = f"""query($agent: String!, $after: String) {{ agent(agent: $agent) {{
      configurations(after: $after) {{ nodes {{ {CONFIGURATION} }} {PAGE_INFO} }} }} }}"""
    found = list(Client.from_environment().each(document, {"agent": agent}, "configurations"))
    rows = [
        [c["number"], c["uid"], _runs_on(c), moment(c["createdAt"]), "live" if c["isLive"] else ""]
        for c in found
    ]
    show({"configurations": found}, table([">#", "Uid", "Runs on", "Added", ""], rows))


def _runs_on(configuration: dict[str, Any] | None) -> str:
    return str(configuration["model"] or configuration["endpoint"]["url"]) if configuration else "not adopted"
