"""What the commands that start a job share: a preview, and following the job to its end."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from websockets.exceptions import WebSocketException

from ..core.kit.text import count
from .documents import operation, subscribe
from .duetmachines import (
    CANCEL_SECONDS,
    LIVE_INTERVAL,
    REFUSAL,
    Client,
    Failure,
    Unreachable,
    describe_interval,
    interrupt_on_signals,
    signals_held,
)
from .output import remark, show
from .progress import progress_display

PATIENCE_SECONDS = 120
ALLOWANCE = "allowance { used reserved limit left }"
RESERVATION = "reservation { reserved used interrupted givenBack }"
PREVIEW = f"""... on Preview {{ testCount reserves marginPoints fewestReplays leftOut {{ name }} notes {ALLOWANCE}
  refusal {{ {REFUSAL} }} }} {REFUSAL}"""


@dataclass(frozen=True)
class Kind:
    prefix: str
    noun: str
    commands: str = "jobs"
    doing: str = "Replaying"
    state: str = f"status {RESERVATION}"
    watched: str = ""
    started: str = "... on Run { uid status }"


# By the name that each has in GraphQL.
KINDS = {
    "check": Kind("chk", "check", "checks", watched=LIVE_INTERVAL),
    "shortlist": Kind("shl", "shortlist", "checks", state="endedAt", started="... on Shortlist { uid }"),
    "comparison": Kind("cmp", "comparison", "comparisons"),
    "fixProof": Kind("fix", "fix proof", "fixes"),
    "testBuild": Kind("bld", "test build"),
    "stressTest": Kind("str", "stress test"),
    "grading": Kind("grg", "grading", doing="Grading"),
    "candidateCheck": Kind("cnd", "check on a candidate", state="stage", watched="message"),
    "dataset": Kind("dts", "dataset", "dataset", doing="Reading conversations", state="status"),
    "training": Kind("trn", "training", "training", "Training", "status", "activity losses { train }"),
    "verification": Kind("vrf", "verification", "training"),
}


def kind_of(uid: str) -> str | None:
    return next((name for name, kind in KINDS.items() if uid.startswith(f"{kind.prefix}_")), None)


def require_affordable(preview: dict[str, Any]) -> None:
    """Raises the refusal that starting would meet."""
    if preview["refusal"]:
        raise Failure(**preview["refusal"])


def describe_allowance(allowance: dict[str, Any]) -> str:
    left = allowance["left"]
    return "The plan is unlimited." if left is None else f"The plan has {left:,} left this month."


def describe_preview(preview: dict[str, Any], noun: str = "test") -> str:
    require_affordable(preview)
    lines = [
        f"Reserves {count(preview['reserves'], 'simulated conversation')} "
        f"for {count(preview['testCount'], noun)}. {describe_allowance(preview['allowance'])}",
        *(
            f"Left out, since its last replays on live all missed its point: {test['name']}"
            for test in preview["leftOut"]
        ),
    ]
    if margin := preview["marginPoints"]:
        lines.append(
            f"A check stops as soon as it is settled. At a {margin:g}-point margin, a pass "
            f"takes at least {preview['fewestReplays']:,} replays, and several times as many if tests are flaky."
        )
    return "\n".join(lines)


def how_to_wait(started: dict[str, Any]) -> str:
    commands = KINDS[str(kind_of(started["uid"]))].commands
    awaited = "the verdict" if commands == "checks" else "its end"
    return f"Started. For {awaited}: duetmachines {commands} show {started['uid']} --wait"


def follow(client: Client, kind: str, uid: str) -> None:
    """Show a job as it goes, until it ends. It rides out a restart of the server."""
    about = KINDS[kind]
    document = f"""subscription($uid: ID!) {{
      {kind}Progress(uid: $uid) {{ endedAt progress {{ done planned }} {about.watched} }} }}"""
    lost_at = told = None
    with progress_display(about.doing) as display:
        while True:
            cause: object = "the subscription ended early"
            try:
                for state in subscribe(client, document, {"uid": uid}):
                    lost_at = None
                    done, planned = state["progress"]["done"], state["progress"]["planned"]
                    if decisive := state.get("decisive"):
                        display(done, decisive["budget"], describe_interval(decisive))
                    elif "losses" in state:
                        display(done, planned, _describe_training(state))
                    else:
                        display(done, planned)
                    if state["endedAt"]:
                        return
                    # A count that goes down is the same news, and is told once.
                    if "message" in state and (news := re.sub(r"[\d,]+", "", state["message"])) != told:
                        told = news
                        remark(state["message"])
            except (OSError, WebSocketException) as error:
                cause = error
            except Failure as failure:
                if not failure.may_pass:
                    raise
                cause = failure.message
            if lost_at is None:
                lost_at = time.monotonic()
                remark(f"Lost the connection to {client.url}. Trying again for {PATIENCE_SECONDS} s.")
            if time.monotonic() - lost_at > PATIENCE_SECONDS:
                lost = Unreachable(client.url, cause)
                lost.remedy += f" The {about.noun} is kept: see `duetmachines {about.commands} show {uid}`."
                raise lost
            time.sleep(1)


def _describe_training(state: dict[str, Any]) -> str:
    losses = [each["train"] for each in state["losses"] if each["train"] is not None]
    return " ".join(filter(None, [state["activity"], f"Loss {losses[-1]:.3f}." if losses else ""]))


def start(
    client: Client, kind: str, document: str, variables: dict[str, Any], plan: str | None, wait: bool
) -> Any:
    """Start a job and, with `wait`, follow it. Stopping the command stops the spending."""
    started = None
    interrupt_on_signals()
    try:
        with signals_held():
            started = client.ask(document, variables)
        if plan:
            remark(plan)
        if wait:
            follow(client, kind, started["uid"])
    except KeyboardInterrupt:
        if started is None:
            raise
        _cancel_unless_ended(client, kind, started["uid"])
    return started


def follow_or_cancel(client: Client, kind: str, uid: str) -> None:
    """For a job that was started by one that this command started."""
    try:
        follow(client, kind, uid)
    except KeyboardInterrupt:
        _cancel_unless_ended(client, kind, uid)


def _cancel_unless_ended(client: Client, kind: str, uid: str) -> None:
    try:
        cancel(client, kind, uid)
    except Failure as failure:
        # It may have ended meanwhile, and then there is a result to show.
        if failure.code != "CONFLICT":
            raise


def run_job(
    kind: str,
    fields: tuple[str, str],
    declared: dict[str, str],
    variables: dict[str, Any],
    report: Callable[..., int],
    *,
    preview: bool,
    wait: bool,
    noun: str = "test",
    noted: bool = False,
) -> int:
    """`fields` are the preview's and the mutation's, which take the same arguments.

    With `noted`, the preview's notes are told at the start too, since the report will not have them.
    """
    client = Client.from_environment()
    proposed = client.ask(operation("query", fields[0], declared, PREVIEW), variables)
    plan = describe_preview(proposed, noun)
    if preview:
        show(proposed, plan, *proposed["notes"])
        return 0
    document = operation("mutation", fields[1], declared, f"{KINDS[kind].started} {REFUSAL}")
    if noted:
        plan = "\n".join([plan, *proposed["notes"]])
    started = start(client, kind, document, variables, plan, wait)
    if not wait:
        show(started, how_to_wait(started))
        return 0
    return report(client, started["uid"], to_the_end=True)


def cancel(client: Client, kind: str, uid: str) -> dict[str, Any]:
    name = kind[0].upper() + kind[1:]
    document = f"""mutation($uid: ID!) {{ cancel{name}(uid: $uid) {{
      ... on {name} {{ uid {KINDS[kind].state} }} {REFUSAL} }} }}"""
    cancelled: dict[str, Any] = client.ask(document, {"uid": uid}, CANCEL_SECONDS)
    return cancelled


def describe_reservation(run: dict[str, Any]) -> str:
    line = run["reservation"]
    again = f" ({line['interrupted']:,} of them cut short by a restart)" if line["interrupted"] else ""
    return f"{line['reserved']:,} reserved, {line['used']:,} used{again}, {line['givenBack']:,} given back"


def require_finished(run: dict[str, Any], kind: str) -> None:
    named = f"The {KINDS[kind].noun} {run['uid']}"
    if run["status"] == "CANCELLED":
        used = f": {describe_reservation(run)}" if run.get("reservation") else ""
        raise Failure("CANCELLED", f"{named} was cancelled{used}.", "Start another when you want a result.")
    if run["status"] == "FAILED":
        raise Failure("FAILED", f"{named} could not be done. {run['error']}", "Start another.")
