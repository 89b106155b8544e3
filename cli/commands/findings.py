"""`judging` and `findings`."""

from collections.abc import Callable, Iterator
from typing import Any

import click
from rich.console import RenderableType

from ...core.kit.text import count
from .. import following
from ..builds import report_build
from ..candidates import HISTORY, describe_history
from ..documents import operation
from ..duetmachines import PAGE_INFO, REFUSAL, Client
from ..following import run_job
from ..options import agent_option, confirm, json_option, latest_option, preview_option, wait_option, yes_flag
from ..output import dollars, moment, remark, show, table, words
from ..proofs import report_proof

JUDGING = f"""judged noVerdict waiting history open cost judge {{ name }} hold explanation lastFailure
  {following.ALLOWANCE}"""
FINDING = (
    "uid title status reason conversations scenarios lastSeenAt tests { uid name } mergedInto { uid title }"
)

reason_option = click.option("--reason", help="Kept with the finding, and in the audit log.")


@click.group()
def judging() -> None:
    """The judge that reads each production conversation when it ends."""


@judging.command()
@agent_option
@json_option
def status(agent: str) -> None:
    """Show how many conversations are judged, and how many wait and why."""
    found = read_judging(Client.from_environment(), agent)
    show(found, *_describe_judging(found))


def read_judging(client: Client, agent: str) -> Any:
    return client.ask(
        f"query($agent: String!) {{ judging(agent: $agent) {{ {JUDGING} }} }}", {"agent": agent}
    )


@judging.command()
@agent_option
@click.option("--limit", "most", type=click.IntRange(1), help="Judge only the newest so many.")
@preview_option
@yes_flag
@json_option
def history(agent: str, most: int | None, preview: bool, yes: bool) -> None:
    """Judge imported conversations, and those that ended while there was no judge, after showing the cost."""
    client, declared = Client.from_environment(), {"agent": "String!", "most": "Int"}
    document = operation(
        "query", "historyPreview", declared, f"... on HistoryPreview {{ {HISTORY} }} {REFUSAL}"
    )
    proposed = client.ask(document, {"agent": agent, "most": most})
    if preview or not proposed["conversations"]:
        show(
            proposed,
            describe_history(proposed) if proposed["conversations"] else "It has no history left to judge.",
        )
        return
    remark(describe_history(proposed))
    confirm("That will draw on the plan.", yes)
    fields = f"... on Judging {{ {JUDGING} }} {REFUSAL}"
    document = operation("mutation", "judgeHistory", declared | {"most": "Int!"}, fields)
    found = client.ask(document, {"agent": agent, "most": proposed["conversations"]})
    show(found, *_describe_judging(found))


@judging.command()
@agent_option
@json_option
def retry(agent: str) -> None:
    """Judge again the conversations that lack some verdict. Each counts against the plan."""
    document = f"""mutation($agent: String!) {{
      retryJudging(agent: $agent) {{ ... on Judging {{ {JUDGING} }} {REFUSAL} }} }}"""
    found = Client.from_environment().ask(document, {"agent": agent})
    show(found, *_describe_judging(found))


def _describe_judging(found: dict[str, Any]) -> Iterator[RenderableType]:
    rows = [
        [
            "Judged",
            found["judged"],
            f"{dollars(found['cost'])} at list price" if found["judged"] and found["cost"] else "",
        ],
        ["No verdict", found["noVerdict"], "see `duetmachines judging retry`" if found["noVerdict"] else ""],
        ["Waiting", found["waiting"], ""],
        ["History", found["history"], "see `duetmachines judging history`" if found["history"] else ""],
        ["Still open", found["open"], ""],
    ]
    yield table(["Conversations", ">", ""], [[name, f"{number:,}", note] for name, number, note in rows])
    if found["lastFailure"] and found["hold"] != "JUDGE_FAILING":
        yield f"The latest with no verdict: {found['lastFailure']}"
    yield (
        found["explanation"]
        or f"The judge is {found['judge']['name']}. {following.describe_allowance(found['allowance'])}"
    )


@click.group()
def findings() -> None:
    """What an agent does wrong, grouped by kind."""


@findings.command("list")
@agent_option
@click.option("--status", "wanted", type=click.Choice(["open", "fixed", "dismissed", "merged"]))
@json_option
def list_findings(agent: str, wanted: str | None) -> None:
    """List findings, the most frequent first."""
    document = f"""query($agent: String!, $status: FindingStatus, $after: String) {{
      findings(agent: $agent, status: $status, after: $after) {{ nodes {{ {FINDING} }} {PAGE_INFO} }} }}"""
    client = Client.from_environment()
    found = list(client.each(document, {"agent": agent, "status": wanted and wanted.upper()}))
    rows = [
        [f["title"], words(f["status"]), f"{f['conversations']:,}", f["scenarios"], len(f["tests"]), f["uid"]]
        for f in found
    ]
    show(
        {"findings": found},
        table(["Finding", "Status", ">Conversations", ">Scenarios", ">Tests", "Uid"], rows),
    )
    backlog = read_judging(client, agent)
    if unjudged := backlog["waiting"] + backlog["history"] + backlog["noVerdict"]:
        remark(f"Not judged: {count(unjudged, 'ended conversation')}. See `duetmachines judging status`.")


@findings.command("show")
@click.argument("uid")
@latest_option(5)
@json_option
def show_finding(uid: str, first: int) -> None:
    """Print a finding with its latest issues."""
    document = f"""query($uid: ID!, $first: Int!) {{ finding(uid: $uid) {{ {FINDING} issues(first: $first) {{
      nodes {{ turn quote explanation expected createdAt replayUid conversation {{ id }} }} }} }} }}"""
    found = Client.from_environment().ask(document, {"uid": uid, "first": first})
    found["issues"] = found["issues"]["nodes"]
    lines = [
        _describe(found),
        f"Seen in {count(found['conversations'], 'conversation')} and {count(found['scenarios'], 'scenario')}.",
        *(f"Test: {test['name']}" for test in found["tests"]),
    ]
    for issue in found["issues"]:
        where = (
            f"Conversation {issue['conversation']['id']}"
            if issue["conversation"]
            else f"Replay {issue['replayUid']}"
        )
        lines += [
            "",
            f"{where}, turn {issue['turn'] + 1}, {moment(issue['createdAt'])}",
            *describe_issue(issue),
        ]
    show(found, *lines)


def describe_issue(issue: dict[str, Any]) -> list[str]:
    if issue["quote"] is None:
        return ["  Its text is past the retention."]
    return [f"  “{issue['quote']}”", f"  {issue['explanation']}", f"  Expected: {issue['expected']}"]


def _describe(finding: dict[str, Any]) -> str:
    into = f" into “{finding['mergedInto']['title']}”" if finding["mergedInto"] else ""
    return f"“{finding['title']}” is {words(finding['status'])}{into}. {finding['reason'] or ''}".strip()


def _status_command(name: str, field: str, described: str) -> Callable[..., None]:
    @findings.command(name, help=described)
    @click.argument("uid")
    @reason_option
    @json_option
    def command(**variables: Any) -> None:
        document = f"""mutation($uid: ID!, $reason: String) {{
          {field}(uid: $uid, reason: $reason) {{ ... on Finding {{ {FINDING} }} {REFUSAL} }} }}"""
        found = Client.from_environment().ask(document, variables)
        show(found, _describe(found))

    return command


_status_command(
    "dismiss", "dismissFinding", "Dismiss a finding. No run takes its tests until it is reopened."
)
_status_command("fixed", "markFindingFixed", "Mark a finding as fixed. It opens again if it happens again.")
_status_command("reopen", "reopenFinding", "Reopen a finding that was dismissed, fixed or merged.")


@findings.command()
@click.argument("uid")
@click.option("--into", required=True, metavar="UID", help="The finding that remains.")
@json_option
def merge(**variables: Any) -> None:
    """Count a finding's issues and tests, now and later, under another."""
    document = f"""mutation($uid: ID!, $into: ID!) {{
      mergeFinding(uid: $uid, into: $into) {{ ... on Finding {{ {FINDING} }} {REFUSAL} }} }}"""
    found = Client.from_environment().ask(document, variables)
    show(found, f"Merged. “{found['title']}” is now in {count(found['conversations'], 'conversation')}.")


@findings.command()
@click.argument("uid")
@preview_option
@wait_option
@json_option
def reproduce(uid: str, preview: bool, wait: bool) -> int:
    """Replay a finding 5 times on live. If it recurs it becomes a test, and if not this exits 1."""
    return _make_test(uid, reproducing=True, preview=preview, wait=wait)


@findings.command("build")
@click.argument("uid")
@preview_option
@wait_option
@json_option
def build_test(uid: str, preview: bool, wait: bool) -> int:
    """Make a test of a finding, whether or not live still shows it."""
    return _make_test(uid, reproducing=False, preview=preview, wait=wait)


@findings.command()
@click.argument("uid")
@preview_option
@wait_option
@json_option
def fix(uid: str, preview: bool, wait: bool) -> int:
    """Patch the prompt, and prove that it mends a finding's tests and harms no other. Exits 1 if that is not proven."""
    fields = ("fixProofPreview", "startFixProof")
    return run_job(
        "fixProof",
        fields,
        {"finding": "ID!"},
        {"finding": uid},
        report_proof,
        preview=preview,
        wait=wait,
        noted=True,
    )


def _make_test(uid: str, *, reproducing: bool, preview: bool, wait: bool) -> int:
    declared, variables = (
        {"finding": "ID!", "reproduce": "Boolean!"},
        {"finding": uid, "reproduce": reproducing},
    )
    fields = ("findingBuildPreview", "startFindingBuild")
    return run_job("testBuild", fields, declared, variables, report_build, preview=preview, wait=wait)
