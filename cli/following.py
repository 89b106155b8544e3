"""What the commands for checks and comparisons share: a preview, and following a run to its end."""

import json
import time
from collections.abc import Iterator
from typing import Any

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect
from websockets.typing import Subprotocol

from ..core.kit.text import count
from .duetmachines import (
    CANCEL_SECONDS,
    REFUSAL,
    Client,
    Failure,
    Unreachable,
    interrupt_on_signals,
    signals_held,
    unwrap,
)
from .output import remark
from .progress import progress_display

PATIENCE_SECONDS = 120
PREVIEW = f"""... on Preview {{ testCount reserves leftOut {{ name }} allowance {{ used reserved limit left }}
  refusal {{ {REFUSAL} }} }} {REFUSAL}"""


def describe_preview(preview: dict[str, Any]) -> str:
    """Raises the refusal that starting would meet."""
    if preview["refusal"]:
        raise Failure(**preview["refusal"])
    left = preview["allowance"]["left"]
    plan = "The plan is unlimited." if left is None else f"The plan has {left:,} left this month."
    lines = [
        f"Reserves {count(preview['reserves'], 'simulated conversation')} "
        f"for {count(preview['testCount'], 'test')}. {plan}",
        *(
            f"Left out, since its last replays on live all missed its point: {test['name']}"
            for test in preview["leftOut"]
        ),
    ]
    return "\n".join(lines)


def follow(client: Client, kind: str, uid: str) -> None:
    """Show a `check` or a `comparison` as it goes, until it ends. It rides out a restart of the server."""
    document = (
        f"subscription($uid: ID!) {{ {kind}Progress(uid: $uid) {{ endedAt progress {{ done planned }} }} }}"
    )
    lost_at = None
    with progress_display("Replaying") as display:
        while True:
            cause: object = "the subscription ended early"
            try:
                for state in _subscribe(client, document, {"uid": uid}):
                    lost_at = None
                    display(state["progress"]["done"], state["progress"]["planned"])
                    if state["endedAt"]:
                        return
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
                lost.remedy += f" The {kind} is kept: see `duetmachines {kind}s show {uid}`."
                raise lost
            time.sleep(1)


def start(
    client: Client, kind: str, document: str, variables: dict[str, Any], preview: dict[str, Any], wait: bool
) -> Any:
    """Start a run and, with `wait`, follow it. Stopping the command stops the spending."""
    reserves, started = describe_preview(preview), None
    interrupt_on_signals()
    try:
        with signals_held():
            started = client.ask(document, variables)
        remark(reserves)
        if wait:
            follow(client, kind, started["uid"])
    except KeyboardInterrupt:
        if started is None:
            raise
        try:
            cancel(client, kind, started["uid"])
        except Failure as failure:
            # It may have ended meanwhile, and then there is a result to show.
            if failure.code != "CONFLICT":
                raise
    return started


def cancel(client: Client, kind: str, uid: str) -> dict[str, Any]:
    document = f"""mutation($uid: ID!) {{ cancel{kind.title()}(uid: $uid) {{
      ... on Run {{ uid status reservation {{ reserved used interrupted givenBack }} }} {REFUSAL} }} }}"""
    cancelled: dict[str, Any] = client.ask(document, {"uid": uid}, CANCEL_SECONDS)
    return cancelled


def describe_reservation(run: dict[str, Any]) -> str:
    line = run["reservation"]
    again = f" ({line['interrupted']:,} of them cut short by a restart)" if line["interrupted"] else ""
    return f"{line['reserved']:,} reserved, {line['used']:,} used{again}, {line['givenBack']:,} given back"


def require_finished(run: dict[str, Any], kind: str) -> None:
    if run["status"] == "CANCELLED":
        message = f"The {kind} {run['uid']} was cancelled: {describe_reservation(run)}."
        raise Failure("CANCELLED", message, "Start another when you want a result.")
    if run["status"] == "FAILED":
        raise Failure(
            "FAILED", f"The {kind} {run['uid']} could not be done. {run['error']}", "Start another."
        )


def _subscribe(client: Client, document: str, variables: dict[str, Any]) -> Iterator[Any]:
    with connect(
        f"ws{client.url.removeprefix('http')}/graphql",
        subprotocols=[Subprotocol("graphql-transport-ws")],
        proxy=None if client.is_local else True,
    ) as socket:
        socket.send(
            json.dumps({"type": "connection_init", "payload": {"authorization": f"Bearer {client.api_key}"}})
        )
        for message in map(json.loads, socket):
            match message["type"]:
                case "connection_ack":
                    payload = {"query": document, "variables": variables}
                    socket.send(json.dumps({"type": "subscribe", "id": "1", "payload": payload}))
                case "next":
                    yield unwrap(message["payload"])
                case "error":
                    unwrap({"errors": message["payload"]})
                case "complete":
                    return
