"""`tests`, `stress` and `export`."""

from pathlib import Path
from typing import Any

import click
import yaml

from ...core.kit.text import count
from ..builds import BASES, report_build, report_stress
from ..candidates import mark_tools
from ..coverage import COVERAGE, describe_coverage
from ..duetmachines import PAGE_INFO, REFUSAL, Client, Failure, describe_problem
from ..following import run_job
from ..options import agent_option, code_only_option, count_option, json_option, preview_option, wait_option
from ..output import as_json, remark, show, show_file, table, words

TEST = "uid name origin basis setAside findingUid conversationUid"
READ_ONLY = "readOnlyTools readOnlyDeclared"


@click.group()
def tests() -> None:
    """An agent's tests, and building them from its traffic."""


@tests.command()
@agent_option
@count_option
@code_only_option
@preview_option
@wait_option
@json_option
def build(agent: str, wanted: int, code_only: bool, preview: bool, wait: bool) -> int:
    """Build coverage tests from good conversations, spread over the tools and intents that they show.

    Each is replayed twice on live, and kept if it passes both times. Exits 1 if none is kept.
    """
    declared = {"agent": "String!", "count": "Int!", "codeOnly": "Boolean!"}
    variables = {"agent": agent, "count": wanted, "codeOnly": code_only}
    fields = ("coverageBuildPreview", "startCoverageBuild")
    mark_tools(Client.from_environment(), agent)
    try:
        return run_job("testBuild", fields, declared, variables, report_build, preview=preview, wait=wait)
    except Failure as failure:
        if failure.code != "ALREADY_COVERED":
            raise
        show({"built": 0, "tests": []}, f"{failure.message} {failure.remedy}")
        return 0


@tests.command()
@agent_option
@click.argument("names", nargs=-1)
@preview_option
@wait_option
@json_option
def rebuild(agent: str, names: tuple[str, ...], preview: bool, wait: bool) -> int:
    """Draft tests afresh for the live configuration. Without NAMES, those that miss their point or no longer fit."""
    declared, variables = {"agent": "String!", "tests": "[String!]"}, {"agent": agent, "tests": names or None}
    return run_job(
        "testBuild",
        ("rebuildPreview", "startRebuild"),
        declared,
        variables,
        report_build,
        preview=preview,
        wait=wait,
    )


@tests.command("list")
@agent_option
@json_option
def list_tests(agent: str) -> None:
    """List an agent's tests, and where each came from."""
    found = _tests(Client.from_environment(), agent)
    rows = [
        [
            t["name"],
            words(t["origin"]),
            "its finding is dismissed" if t["setAside"] else BASES.get(t["basis"], ""),
        ]
        for t in found
    ]
    show(
        {"tests": found},
        table(["Test", "From", ""], rows, empty="There are none yet. See `duetmachines tests build`."),
    )


@tests.command("show")
@agent_option
@click.argument("name")
@json_option
def show_test(agent: str, name: str) -> None:
    """Print a test as an agent file has it."""
    client = Client.from_environment()
    test = client.ask(
        f"query($uid: ID!) {{ test(uid: $uid) {{ {TEST} definition }} }}", _named(client, agent, name)
    )
    show(test, yaml.safe_dump(test["definition"], sort_keys=False, allow_unicode=True).rstrip())


@tests.command()
@agent_option
@click.argument("name")
@json_option
def remove(agent: str, name: str) -> None:
    """Remove a test. Past runs keep it."""
    client = Client.from_environment()
    document = f"mutation($uid: ID!) {{ removeTest(uid: $uid) {{ ... on Test {{ uid name }} {REFUSAL} }} }}"
    removed = client.ask(document, _named(client, agent, name))
    show(removed, f"Removed {removed['name']}.")


def _tests(client: Client, agent: str) -> list[dict[str, Any]]:
    document = f"""query($agent: String!, $after: String) {{ agent(agent: $agent) {{
      tests(first: 200, after: $after) {{ nodes {{ {TEST} }} {PAGE_INFO} }} }} }}"""
    return list(client.each(document, {"agent": agent}, "tests"))


def _named(client: Client, agent: str, name: str) -> dict[str, str]:
    for test in _tests(client, agent):
        if name in (test["name"], test["uid"]):
            return {"uid": test["uid"]}
    raise Failure("NOT_FOUND", f"The agent has no test {name[:200]!r}.", "See `duetmachines tests list`.")


@tests.command()
@agent_option
@json_option
def coverage(agent: str) -> None:
    """Show which tools and intents the tests cover, what share of the traffic that is, and what is untested."""
    document = f"query($agent: String!) {{ agent(agent: $agent) {{ {COVERAGE} }} }}"
    found = Client.from_environment().ask(document, {"agent": agent})["coverage"]
    show(
        as_json(found, "coverage"),
        f"The agent has {count(found['tests'], 'test')}.",
        *describe_coverage(found),
    )


@tests.command("read-only")
@agent_option
@click.argument("tools", nargs=-1)
@click.option("--none", "none_is", is_flag=True, help="Every tool changes something.")
@click.option("--judge", "by_judge", is_flag=True, help="Leave it to the judge again.")
@json_option
def read_only(agent: str, tools: tuple[str, ...], none_is: bool, by_judge: bool) -> None:
    """Say which tools change nothing, or without TOOLS, show them. A coverage test lets a model call those freely."""
    client = Client.from_environment()
    if bool(tools) + none_is + by_judge > 1:
        raise click.UsageError("Give TOOLS, --none or --judge.")
    if tools or none_is or by_judge:
        found = set_read_only(client, agent, None if by_judge else list(tools))
    else:
        found = client.ask(
            f"query($agent: String!) {{ agent(agent: $agent) {{ {READ_ONLY} }} }}", {"agent": agent}
        )
    says = "as declared" if found["readOnlyDeclared"] else "as far as the judge has said"
    show(found, f"Read-only, {says}: {', '.join(found['readOnlyTools']) or 'none'}.")


def set_read_only(client: Client, agent: str, tools: list[str] | None) -> Any:
    document = f"""mutation($agent: String!, $tools: [String!]) {{
      setReadOnlyTools(agent: $agent, tools: $tools) {{ ... on Agent {{ {READ_ONLY} }} {REFUSAL} }} }}"""
    return client.ask(document, {"agent": agent, "tools": tools})


@click.command()
@agent_option
@click.option("--scenarios", type=int, default=10, show_default=True)
@click.option("--focus", metavar="TEXT", help="What the scenarios are to concentrate on.")
@click.option("--variant", "configuration", metavar="UID", help="A configuration other than the live one.")
@preview_option
@wait_option
@json_option
def stress(preview: bool, wait: bool, **variables: Any) -> int:
    """Play generated hard cases against an agent, and group what goes wrong into findings.

    Exits 1 if a scenario shows an issue, or breaks twice.
    """
    declared = {"agent": "String!", "scenarios": "Int!", "focus": "String", "configuration": "ID"}
    fields = ("stressTestPreview", "startStressTest")
    return run_job(
        "stressTest", fields, declared, variables, report_stress, preview=preview, wait=wait, noun="scenario"
    )


@click.command()
@agent_option
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="[default: standard output]")
@click.option(
    "--variant", metavar="UID", help="Write this configuration, so that applying the file makes it live."
)
@json_option
def export(agent: str, out: Path | None, variant: str | None) -> None:
    """Write an agent's file, with its tests. Applying it changes nothing."""
    document = """query($agent: String!, $variant: ID) {
      agentFile(agent: $agent, configuration: $variant) { text warnings { field message line } } }"""
    file = Client.from_environment().ask(document, {"agent": agent, "variant": variant})
    for warning in file["warnings"]:
        remark(f"Warning: correct this before you apply it. {describe_problem(warning)}")
    if out:
        out.write_bytes(file["text"].encode())
        show({"file": str(out), "warnings": file["warnings"]}, f"Wrote {out}.")
    else:
        show_file(file, file["text"])
