"""`apply` and `agents`."""

import json
from typing import IO, Any

import click

from ..duetmachines import PAGE_INFO, REFUSAL, Client, Failure, describe_problem
from ..options import agent_option, json_option, key_option
from ..output import moment, remark, show, table, words

MAX_FILE_BYTES = 16 * 1024 * 1024
SECTIONS = ("tests", "graders", "outcomes")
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
    state = "live" if configuration["isLive"] else "a variant"
    lines = [
        f"{'Created' if applied['created'] else 'Applied to'} {agent['name']} ({agent['uid']}).",
        f"Configuration {configuration['number']} ({configuration['uid']}) is {state}.",
    ]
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
    found = [
        agent | {"tests": agent["tests"]["totalCount"]} for agent in Client.from_environment().each(document)
    ]
    rows = [
        [a["name"], a["uid"], words(a["kind"]), _runs_on(a["liveConfiguration"]), a["tests"]] for a in found
    ]
    empty = "There are no agents yet. See `duetmachines apply`."
    show({"agents": found}, table(["Agent", "Uid", "Kind", "Runs on", ">Tests"], rows, empty=empty))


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


def _runs_on(configuration: dict[str, Any]) -> str:
    return str(configuration["model"] or configuration["endpoint"]["url"])
