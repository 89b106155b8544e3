"""A training and a verification, as the commands print them."""

from typing import Any

from rich.console import RenderableType

from . import following
from .cards import describe_verdict, verification_card
from .duetmachines import Client
from .output import show, table, words
from .results import read_verification

TRAINING = """uid status error createdAt endedAt trainer baseModel activity notes model progress { done planned }
  options { epochs learningRate batchSize rank maxTokens skipLong } losses { step train validation }
  agent { uid name } dataset { uid number trainExamples validationExamples } seenTests { name }
  serving { baseUrl model baseName hasKey price { input cachedInput output } }
  verifications(first: 1) { nodes { uid status improvement } }
  checks(first: 1) { nodes { uid status verdict provesNothing decisive { marginPoints } } }"""
EXITS = {"IMPROVED": 0, "WORSE": 1, "NOT_IMPROVED": 4, "INCONCLUSIVE": 4}
LOSS_ROWS = 6


def read_training(client: Client, uid: str) -> dict[str, Any]:
    found: dict[str, Any] = client.ask(
        f"query($uid: ID!) {{ training(uid: $uid) {{ {TRAINING} }} }}", {"uid": uid}
    )
    latest = {name: next(iter(found.pop(f"{name}s")["nodes"]), None) for name in ("verification", "check")}
    return found | latest


def describe_training(found: dict[str, Any]) -> list[RenderableType]:
    progress, serving = found["progress"], found["serving"]
    steps = (
        f" at step {progress['done']:,} of {progress['planned']:,}"
        if progress["planned"] and not found["model"]
        else ""
    )
    lines: list[RenderableType] = [
        f"{found['uid']}: {found['baseModel']} on dataset {found['dataset']['number']} of {found['agent']['name']}",
        f"{words(found['status']).capitalize()}{steps}. {found['error'] or found['activity'] or ''}".strip(),
        *found["notes"],
    ]
    if found["losses"]:
        lines += ["", _losses(found["losses"]), ""]
    if found["model"]:
        lines.append(f"Model: {found['model']}")
    if serving:
        lines.append(f"Served as {serving['model']} at {serving['baseUrl']}")
    if verified := found["verification"]:
        lines.append(
            f"Against its base: {words(verified['improvement'] or verified['status'])} ({verified['uid']})"
        )
    if checked := found["check"]:
        lines.append(f"Against live: {describe_verdict(checked)} ({checked['uid']})")
    if seen := found["seenTests"]:
        lines.append(
            f"It was trained on the customers of these tests: {', '.join(each['name'] for each in seen)}"
        )
    return [*lines, *_next_step(found)]


def _losses(losses: list[dict[str, Any]]) -> RenderableType:
    """A few stretches of steps, since one step's loss is mostly noise."""
    last = losses[-1]["step"]
    ends = sorted({each["step"] for each in losses if each["validation"] is not None} | {last})
    if len(ends) == 1 or len(ends) > LOSS_ROWS:
        steps = ends if len(ends) > 1 else sorted({each["step"] for each in losses})
        ends = sorted({steps[round(row * (len(steps) - 1) / (LOSS_ROWS - 1))] for row in range(LOSS_ROWS)})
    rows = []
    for start, end in zip([-1, *ends], ends, strict=False):
        train = [
            each["train"] for each in losses if start < each["step"] <= end and each["train"] is not None
        ]
        at_end = [
            each["validation"] for each in losses if each["step"] == end and each["validation"] is not None
        ]
        rows.append(
            [f"{end:,}", *(f"{sum(each) / len(each):.3f}" if each else "" for each in (train, at_end))]
        )
    return table([">To step", ">Mean training loss", ">Validation loss"], rows)


def _next_step(found: dict[str, Any]) -> list[str]:
    uid, checked = found["uid"], found["check"]
    if found["status"] != "FINISHED":
        return []
    if not found["serving"]:
        return [f"Once you serve it: duetmachines training serve {uid} --base-url URL --model NAME --price P"]
    if checked:
        has_passed = checked["verdict"] == "PASS" and not checked["provesNothing"]
        return [f"To roll it out: duetmachines training candidate {uid}"] * has_passed
    if found["verification"]:
        return [f"To check it against live: duetmachines training check {uid}"]
    base = "" if found["serving"]["baseName"] else " --base MODEL"
    return [f"To see what training changed: duetmachines training verify {uid}{base}"]


def report_verification(client: Client, uid: str, *, to_the_end: bool) -> int:
    found = read_verification(client, uid)
    if to_the_end:
        following.require_finished(found, "verification")
    show(found, verification_card(found))
    return EXITS[found["improvement"]] if to_the_end else 0
