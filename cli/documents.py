"""GraphQL beyond what the deploy gate's client has: writing an operation out, and subscriptions."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from websockets.sync.client import connect
from websockets.typing import Subprotocol

from .duetmachines import (
    Client,
    unwrap,
)


def operation(kind: str, field: str, declared: Mapping[str, str], fields: str) -> str:
    """A query or a mutation of one field. `declared` gives each argument's type, and its variable has its name."""
    header = ", ".join(f"${name}: {written}" for name, written in declared.items())
    arguments = ", ".join(f"{name}: ${name}" for name in declared)
    return f"{kind}({header}) {{ {field}({arguments}) {{ {fields} }} }}"


def subscribe(client: Client, document: str, variables: dict[str, Any]) -> Iterator[Any]:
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
