"""`training`."""

from typing import Any

import click

from ...core.kit.text import count
from .. import following
from ..duetmachines import REFUSAL, Client, Failure
from ..options import agent_option, json_option, latest_option, preview_option, wait_option, yes_option
from ..output import moment, remark, show, table, words
from ..trainings import describe_training, read_training, report_verification
from ..upstreams import UPSTREAM, describe, new_upstream, upstream_options
from .checks import budget_option, decisive_input, margin_option, report_check
from .datasets import require_version, version_option

PREVIEW = f"""query($training: TrainingInput!) {{ trainingPreview(training: $training) {{
  ... on TrainingPreview {{ trainer baseModel notes dataset {{ uid number trainExamples validationExamples }} }}
  {REFUSAL} }} }}"""
START = f"""mutation($training: TrainingInput!) {{
  startTraining(training: $training) {{ ... on Training {{ uid status }} {REFUSAL} }} }}"""


@click.group()
def training() -> None:
    """Train a cheap model on a dataset, and find out whether it is good enough."""


@training.command()
@agent_option
@version_option
@click.option("--trainer", help="Needed if several are enabled.")
@click.option("--base-model", help="Needed if several are enabled.")
@click.option("--epochs", type=int, help="Passes over the examples.")
@click.option("--learning-rate", type=float)
@click.option("--batch-size", type=int, help="Examples in each step.")
@click.option("--rank", type=int, help="Of a LoRA adapter.")
@click.option("--max-tokens", type=int, help="The longest that an example may be.")
@click.option("--skip-long", is_flag=True, help="Leave out longer examples, and do not fail on them.")
@click.option("--preview", is_flag=True, help="Show what would be trained, and start nothing.")
@wait_option
@json_option
def start(agent: str, version: int | None, preview: bool, wait: bool, **given: Any) -> None:
    """Train a model. It uses no allowance. What is not given is the trainer's to choose.

    A training may take hours, so Ctrl-C only stops the waiting.
    """
    client = Client.from_environment()
    options = {name[0] + name.title().replace("_", "")[1:]: value for name, value in given.items()}
    asked = {"training": options | {"dataset": require_version(client, agent, version)}}
    proposed = client.ask(PREVIEW, asked)
    dataset = proposed["dataset"]
    plan = [
        f"Trains {proposed['baseModel']} with {proposed['trainer']}, on {count(dataset['trainExamples'], 'example')} "
        f"of dataset {dataset['number']}.",
        *proposed["notes"],
    ]
    if preview:
        show(proposed, *plan)
        return
    started = client.ask(START, asked)
    remark("\n".join(plan))
    if wait:
        remark(f"Started {started['uid']}.")
        _wait_and_report(client, started["uid"])
    else:
        show(started, following.how_to_wait(started))


def _wait_and_report(client: Client, uid: str) -> None:
    try:
        following.follow(client, "training", uid)
    except KeyboardInterrupt:
        raise Failure(
            "INTERRUPTED", "The training goes on.", f"To stop it: duetmachines training cancel {uid}"
        ) from None
    ended = read_training(client, uid)
    following.require_finished(ended, "training")
    show(ended, *describe_training(ended))


@training.command("list")
@agent_option
@latest_option()
@json_option
def list_trainings(agent: str, first: int) -> None:
    """List an agent's trainings, newest first."""
    document = """query($agent: String!, $first: Int!) { agent(agent: $agent) { trainings(first: $first) {
      nodes { uid createdAt status trainer baseModel dataset { uid number } } } } }"""
    found = Client.from_environment().ask(document, {"agent": agent, "first": first})["trainings"]["nodes"]
    rows = [
        [t["uid"], moment(t["createdAt"]), t["baseModel"], t["dataset"]["number"], words(t["status"])]
        for t in found
    ]
    show({"trainings": found}, table(["Uid", "Started", "Base model", ">Dataset", "Status"], rows))


@training.command("show")
@click.argument("uid")
@click.option("--wait", is_flag=True, help="Wait for its end, and exit as the command that started it would.")
@json_option
def show_training(uid: str, wait: bool) -> int:
    """Print a training with its losses and its next step, or a verification."""
    client = Client.from_environment()
    if following.kind_of(uid) == "verification":
        if wait:
            following.follow(client, "verification", uid)
        return report_verification(client, uid, to_the_end=wait)
    if wait:
        _wait_and_report(client, uid)
    else:
        found = read_training(client, uid)
        show(found, *describe_training(found))
    return 0


@training.command()
@click.argument("uid")
@json_option
def cancel(uid: str) -> None:
    """Stop a training or a verification."""
    kind = "verification" if following.kind_of(uid) == "verification" else "training"
    show(following.cancel(Client.from_environment(), kind, uid), f"Cancelled {uid}.")


@training.command()
@click.argument("uid")
@yes_option("This deletes the training's folder for good, with its model.")
@json_option
def delete(uid: str) -> None:
    """Delete a training and its files. Its checks stay."""
    document = f"mutation($uid: ID!) {{ deleteTraining(uid: $uid) {{ ... on Deleted {{ uid }} {REFUSAL} }} }}"
    show(Client.from_environment().ask(document, {"uid": uid}), f"Deleted {uid}.")


@training.command()
@click.argument("uid")
@upstream_options
@click.option(
    "--base-name", metavar="NAME", help="What the same server calls the base model, if it has that too."
)
@json_option
def serve(uid: str, base_name: str | None, **upstream: Any) -> None:
    """Say where you serve a trained model, and at what price. Duet does not serve it."""
    client = Client.from_environment()
    document = f"""mutation($uid: ID!, $upstream: UpstreamInput!, $baseName: String) {{
      serveTraining(uid: $uid, upstream: $upstream, baseName: $baseName) {{ __typename {REFUSAL} }} }}"""
    client.ask(document, {"uid": uid, "upstream": new_upstream(**upstream), "baseName": base_name})
    served = read_training(client, uid)
    show(served, *describe_training(served))


@training.command()
@click.argument("uid")
@click.option(
    "--base", metavar="MODEL", help="The base model's name in the catalog.  [default: serve's --base-name]"
)
@preview_option
@wait_option
@json_option
def verify(uid: str, base: str | None, preview: bool, wait: bool) -> int:
    """Replay the agent's tests on the base model and the trained one.

    Exits 0 if it improved, 1 if it is worse, and otherwise 4.
    """
    fields, declared = (
        ("verificationPreview", "startVerification"),
        {"training": "ID!", "baseModel": "String"},
    )
    given = {"training": uid, "baseModel": base}
    return following.run_job(
        "verification", fields, declared, given, report_verification, preview=preview, wait=wait, noted=True
    )


@training.command()
@click.argument("uid")
@click.option(
    "--decisive", is_flag=True, help="Replay in rounds until the verdict is settled, flaky tests or not."
)
@margin_option
@budget_option
@preview_option
@wait_option
@json_option
def check(
    uid: str, decisive: bool, margin: float | None, budget: int | None, preview: bool, wait: bool
) -> int:
    """Check a trained model against live. Exits 0 for pass, 1 for regressed and 4 for inconclusive."""
    fields, declared = (
        ("trainedCheckPreview", "startTrainedCheck"),
        {"training": "ID!", "decisive": "DecisiveInput"},
    )
    given = {"training": uid, "decisive": decisive_input(decisive, margin, budget)}
    return following.run_job(
        "check", fields, declared, given, report_check, preview=preview, wait=wait, noted=True
    )


@training.command()
@click.argument("uid")
@json_option
def candidate(uid: str) -> None:
    """Make a trained model the rollout's candidate. A rollout of another model goes back to passthrough."""
    document = f"""mutation($uid: ID!) {{
      setTrainedCandidate(training: $uid) {{ ... on Upstream {{ {UPSTREAM} }} {REFUSAL} }} }}"""
    upstream = Client.from_environment().ask(document, {"uid": uid})
    show(upstream, describe(upstream))
