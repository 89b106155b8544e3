"""`dataset`."""

from pathlib import Path
from typing import Any

import click
from rich.console import RenderableType

from ...core.kit.text import count
from .. import following
from ..downloads import save
from ..duetmachines import PAGE_INFO, REFUSAL, Client, Failure
from ..options import agent_option, json_option, latest_option, time_option, wait_option, yes_option
from ..output import moment, remark, show, table, words

DATASET = """uid number status error createdAt startedBy agent { uid name } examples trainExamples validationExamples
  cautions erasedExamples longestTokens progress { done planned } leftOut { omission explanation conversations }
  selection { since until model passedGraders outcomes { name happened } labelledGood passedLabels keepBad most
    maxTokens validationPercent }"""
START = f"""mutation($agent: String!, $selection: DatasetSelectionInput) {{
  startDataset(agent: $agent, selection: $selection) {{ ... on Dataset {{ uid number status }} {REFUSAL} }} }}"""
VERSIONS = f"""query($agent: String!, $after: String) {{ agent(agent: $agent) {{
  datasets(first: 200, after: $after) {{ nodes {{ uid number status createdAt examples }} {PAGE_INFO} }} }} }}"""

version_option = click.option(
    "--version", type=click.IntRange(1), help="The dataset's number.  [default: the latest that is built]"
)


def find_version(client: Client, agent: str, version: int | None) -> str | None:
    """Its uid. None only if no version is named, and none is built."""
    versions = list(client.each(VERSIONS, {"agent": agent}, "datasets"))
    if version is not None:
        if found := next((each["uid"] for each in versions if each["number"] == version), None):
            return str(found)
        raise Failure("NOT_FOUND", f"The agent has no dataset {version}.", "See `duetmachines dataset list`.")
    newest = next((each for each in versions if each["status"] not in ("CANCELLED", "FAILED")), None)
    if newest and newest["status"] != "FINISHED":
        # Taking the one before it would surprise whoever has just asked for this one.
        following.follow(client, "dataset", newest["uid"])
    return newest and str(newest["uid"])


def require_version(client: Client, agent: str, version: int | None) -> str:
    if uid := find_version(client, agent, version):
        return uid
    raise Failure("NOT_FOUND", "The agent has no dataset.", "Build one with `duetmachines dataset build`.")


def _read(client: Client, uid: str) -> dict[str, Any]:
    found: dict[str, Any] = client.ask(
        f"query($uid: ID!) {{ dataset(uid: $uid) {{ {DATASET} }} }}", {"uid": uid}
    )
    return found


def _describe(found: dict[str, Any]) -> list[RenderableType]:
    named = f"Dataset {found['number']} of {found['agent']['name']} ({found['uid']})"
    if found["status"] != "FINISHED":
        return [f"{named} is {words(found['status'])}. {found['error'] or ''}".strip()]
    lines: list[RenderableType] = [
        f"{named} has {count(found['examples'], 'example')} from {count(found['progress']['done'], 'conversation')}: "
        f"{found['trainExamples']:,} to train on and {found['validationExamples']:,} to validate."
    ]
    lines += found["cautions"]
    if erased := found["erasedExamples"]:
        lines.append(
            f"It has lost {count(erased, 'example')} with conversations that were deleted or expired."
        )
    if rows := [
        [f"{each['conversations']:,}", each["omission"].lower(), each["explanation"]]
        for each in found["leftOut"]
    ]:
        lines += ["", table([">Left out", "Reason", ""], rows)]
    return lines


@click.group()
def dataset() -> None:
    """Versions of an agent's training examples, made from its conversations. They use no allowance."""


@dataset.command()
@agent_option
@time_option("--since", "Conversations that began at or after this.")
@time_option("--until", "Conversations that began before this.")
@click.option("--model", help="Conversations that this model alone answered.")
@click.option("--passed", metavar="CATEGORY", multiple=True, help="This grader passed them. May be repeated.")
@click.option("--outcome", metavar="NAME", multiple=True, help="This outcome happened. May be repeated.")
@click.option("--no-outcome", metavar="NAME", multiple=True, help="This outcome did not. May be repeated.")
@click.option("--labelled-good", is_flag=True, help="Review labelled them good as a whole.")
@click.option(
    "--label", metavar="CATEGORY", multiple=True, help="Review passed them in this. May be repeated."
)
@click.option("--keep-bad", is_flag=True, help="Also take those that are known to have gone badly.")
@click.option("--most", type=int, metavar="EXAMPLES", help="Stop at so many, newest first.")
@click.option("--max-tokens", type=int, help="Leave out longer examples, by an estimate.  [default: 32000]")
@click.option("--validation", type=int, metavar="PERCENT", help="The share to validate on.  [default: 10]")
@wait_option
@json_option
def build(agent: str, wait: bool, **given: Any) -> None:
    """Build the next version. Tests' conversations, repeats and broken tool calls are always left out."""
    if both := set(given["outcome"]) & set(given["no_outcome"]):
        raise click.UsageError(f"{min(both)} cannot both have happened and not.")
    outcomes = dict.fromkeys(given["outcome"], True) | dict.fromkeys(given["no_outcome"], False)
    selection = {
        **{name: given[name] for name in ("since", "until", "model", "most")},
        "passedGraders": given["passed"],
        "outcomes": [{"name": name, "happened": happened} for name, happened in outcomes.items()],
        "labelledGood": given["labelled_good"],
        "passedLabels": given["label"],
        "keepBad": given["keep_bad"],
        "maxTokens": given["max_tokens"],
        "validationPercent": given["validation"],
    }
    client = Client.from_environment()
    asked = {
        "agent": agent,
        "selection": {name: value for name, value in selection.items() if value is not None},
    }
    if wait:
        built = _build(client, asked)
        show(built, *_describe(built))
    else:
        started = following.start(client, "dataset", START, asked, None, wait=False)
        show(started, f"Started dataset {started['number']}. See it with `duetmachines dataset show`.")


def _build(client: Client, asked: dict[str, Any]) -> dict[str, Any]:
    built = _read(client, following.start(client, "dataset", START, asked, None, wait=True)["uid"])
    following.require_finished(built, "dataset")
    return built


@dataset.command("list")
@agent_option
@json_option
def list_datasets(agent: str) -> None:
    """List an agent's versions, newest first."""
    found = list(Client.from_environment().each(VERSIONS, {"agent": agent}, "datasets"))
    rows = [
        [d["number"], d["uid"], moment(d["createdAt"]), words(d["status"]), f"{d['examples']:,}"]
        for d in found
    ]
    show({"datasets": found}, table([">Version", "Uid", "Started", "Status", ">Examples"], rows))


@dataset.command("show")
@agent_option
@version_option
@json_option
def show_dataset(agent: str, version: int | None) -> None:
    """Print what a version holds, and how many conversations it left out for each reason."""
    client = Client.from_environment()
    found = _read(client, require_version(client, agent, version))
    show(found, *_describe(found))


@dataset.command("left-out")
@agent_option
@version_option
@click.option("--reason", help="Only this one, as `dataset show` names it.")
@latest_option()
@json_option
def left_out(agent: str, version: int | None, reason: str | None, first: int) -> None:
    """List the newest conversations that a version left out, for each reason."""
    client = Client.from_environment()
    uid = require_version(client, agent, version)
    reasons = [each["omission"] for each in _read(client, uid)["leftOut"]]
    if reason is not None:
        if (named := reason.strip().upper().replace("-", "_").replace(" ", "_")) not in reasons:
            raise click.UsageError(
                f"It left none out for that. Its reasons: {', '.join(reasons).lower() or 'none'}."
            )
        reasons = [named]
    document = """query($uid: ID!, $omission: Omission!, $first: Int!) { dataset(uid: $uid) {
      entries(omission: $omission, first: $first) {
        nodes { conversationUid conversationId omission explanation } } } }"""
    found = [
        entry
        for each in reasons
        for entry in client.ask(document, {"uid": uid, "omission": each, "first": first})["entries"]["nodes"]
    ]
    rows = [
        [each["conversationId"] or "(deleted)", each["omission"].lower(), each["explanation"]]
        for each in found
    ]
    show({"leftOut": found}, table(["Conversation", "Reason", ""], rows))


@dataset.command()
@agent_option
@version_option
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The file to write."
)
@click.option(
    "--validation-out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file for the validation split, which otherwise goes in the first.",
)
@json_option
def export(agent: str, version: int | None, out: Path, validation_out: Path | None) -> None:
    """Write a version as chat JSON Lines. An agent that has none gets one built first."""
    if validation_out and validation_out.resolve() == out.resolve():
        raise click.UsageError("--out and --validation-out are the same file.")
    client = Client.from_environment()
    if (uid := find_version(client, agent, version)) is None:
        remark("The agent has no dataset, so one is being built from its conversations.")
        found = _build(client, {"agent": agent})
    else:
        found = _read(client, uid)
    queries = {out: "?split=train", validation_out: "?split=validation"} if validation_out else {out: ""}
    route = f"/api/datasets/{found['uid']}.jsonl"
    written = {path: save(client, route + query, path) for path, query in queries.items()}
    show(
        found | {"examples": sum(written.values()), "files": list(map(str, written))},
        *_describe(found),
        "",
        *(f"Wrote {count(examples, 'example')} to {path}" for path, examples in written.items()),
    )


@dataset.command()
@agent_option
@click.option("--version", type=click.IntRange(1), required=True, help="The dataset's number.")
@json_option
def cancel(agent: str, version: int) -> None:
    """Stop a build. Nothing of it is kept."""
    client = Client.from_environment()
    cancelled = following.cancel(client, "dataset", require_version(client, agent, version))
    show(cancelled, f"Cancelled dataset {version}.")


@dataset.command()
@agent_option
@click.option("--version", type=click.IntRange(1), required=True, help="The dataset's number.")
@yes_option("This deletes the version's examples for good.")
@json_option
def delete(agent: str, version: int) -> None:
    """Delete a version. Its conversations stay."""
    client = Client.from_environment()
    document = f"mutation($uid: ID!) {{ deleteDataset(uid: $uid) {{ ... on Deleted {{ uid }} {REFUSAL} }} }}"
    show(
        client.ask(document, {"uid": require_version(client, agent, version)}), f"Deleted dataset {version}."
    )
