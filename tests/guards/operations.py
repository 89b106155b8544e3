"""Every root field of the schema and every route of the server, as something that a caller can try."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from graphql import (
    VariableNode,
    build_schema,
    get_named_type,
    is_leaf_type,
    is_union_type,
    parse,
    print_ast,
    value_from_ast_untyped,
)
from upgrades.interface import UNUSED
from upgrades.survey import required
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from duet_machines.api.app import create_app
from duet_machines.core.kit.runtime import Runtime
from duet_machines.core.kit.settings import Settings
from duet_machines.gateway import app as gateway
from duet_machines.plugins.manager import load_importers
from duet_machines.schema.root import schema
from guards.arguments import Fact, Object, filled, generate, objects_in
from guards.least_roles import FIELDS, ROUTES

SDL = schema.as_str()
SCHEMA = build_schema(SDL)
ROOTS = {kind: getattr(SCHEMA, f"{kind}_type").fields for kind in ("query", "mutation", "subscription")}

VIEWER = {"query": "{ viewer { email } }"}
CODES = {400: "INVALID_INPUT", 401: "UNAUTHENTICATED", 403: "FORBIDDEN", 404: "NOT_FOUND", 409: "CONFLICT"}
# What a route needs beyond its path's `{agent}` and an empty JSON body. `ending` follows the path.
REQUESTS = {
    "GET /assets/{name}": {"name": Fact("asset")},
    "GET /sign-in": {"params": {"token": Fact("link")}},
    "GET /api/datasets/{name}": {"name": Object("dataset"), "ending": ".jsonl"},
    "GET /api/statements/{name}": {"name": Object("statement"), "ending": ".json"},
    "POST /graphql": {"json": VIEWER},
    "POST /api/agents/{agent}/conversations": {"json": {"id": "new"}},
    "POST /api/agents/{agent}/switches": {"json": {"check": Object("check")}},
    "POST /api/agents/{agent}/vapi": {"json": {"message": {"type": "status-update"}}},
    "POST /api/gateway/v1/chat/completions": {
        "json": {"model": "m", "messages": [{"role": "user", "content": "Hi"}]},
        "headers": {"duet-conversation-id": "new"},
    },
}


@dataclass
class Answer:
    code: str | None
    """Of the refusal, if it is one."""
    text: str

    @classmethod
    def of_graphql(cls, body):
        if errors := body.get("errors"):
            code = errors[0].get("extensions", {}).get("code", "INVALID_INPUT")
        else:
            (result,) = body["data"].values()
            code = result.get("refusedAs") if isinstance(result, dict) else None
        return cls(code, json.dumps(body, ensure_ascii=False))


def over_a_socket(client, headers, request):
    """The first event, or the refusal."""
    url = str(client.base_url.copy_with(scheme="ws", path="/graphql"))
    try:
        link = connect(url, subprotocols=["graphql-transport-ws"], additional_headers=headers, proxy=None)
    except InvalidStatus as refused:
        return Answer(CODES[refused.response.status_code], "")
    with link:
        link.send(json.dumps({"type": "connection_init"}))
        link.recv(30)
        link.send(json.dumps({"type": "subscribe", "id": "1", "payload": request}))
        message = json.loads(link.recv(60))
    return Answer.of_graphql(
        message["payload"] if message["type"] == "next" else {"errors": message["payload"]}
    )


def selection(kind):
    if is_union_type(kind):
        return " ".join(f"... on {member.name} {{ {selection(member)} }}" for member in kind.types)
    if kind.name == "Refusal":
        return "refusedAs: code cause: message remedy"
    inner = {name: get_named_type(field.type) for name, field in kind.fields.items() if not required(field)}
    nodes = [f"nodes {{ {selection(inner['nodes'])} }}"] if "nodes" in inner else []
    return " ".join(["__typename", *(name for name in inner if is_leaf_type(inner[name])), *nodes])


class Field:
    def __init__(self, kind, case, least):
        self.kind, self.name, self.least, self._case = kind, case.name.value, least, case
        self.is_second_case = bool(case.arguments)
        self.field = ROOTS[kind][self.name]

    def __str__(self):
        return f"{self.kind} {print_ast(self._case)}"

    @cached_property
    def _arguments(self):
        written = {each.name.value: each.value for each in self._case.arguments or ()}
        return generate(self.name, self.field.args) | {
            name: Object(node.name.value) if isinstance(node, VariableNode) else value_from_ast_untyped(node)
            for name, node in written.items()
        }

    @property
    def objects(self):
        return objects_in(self._arguments)

    def send(self, client, headers, known):
        declared = " ".join(f"${name}: {self.field.args[name].type}" for name in self._arguments)
        given = " ".join(f"{name}: ${name}" for name in self._arguments)
        call = f"({declared}) {{ {self.name}({given})" if given else f"{{ {self.name}"
        query = f"{self.kind} {call} {{ {selection(get_named_type(self.field.type))} }} }}"
        request = {"query": query, "variables": filled(self._arguments, known)}
        if self.kind == "subscription":
            return over_a_socket(client, headers, request)
        return Answer.of_graphql(client.post("/graphql", json=request, headers=headers).json())


class Route:
    is_second_case = False

    def __init__(self, name, least):
        self.name, self.least = name, least
        self._method, self._path = name.split()
        usual = {"agent": Object("agent")} if "{agent}" in name else {}
        self._request = usual | ({"json": {}} if self._method == "POST" else {}) | REQUESTS.get(name, {})
        self.objects = objects_in(self._request)

    def __str__(self):
        return self.name

    def send(self, client, headers, known):
        if self._method == "WEBSOCKET":
            return over_a_socket(client, headers, VIEWER)
        given = filled(self._request, known)
        response = client.request(
            self._method,
            self._path.format_map(given) + given.get("ending", ""),
            params=given.get("params"),
            json=given.get("json"),
            headers=given.get("headers", {}) | headers,
        )
        if self.name == "POST /graphql":
            return Answer.of_graphql(response.json())
        status = response.status_code
        return Answer(CODES.get(status, "INTERNAL") if status >= 400 else None, response.text)


def served_routes():
    app = create_app(Runtime(Settings.model_validate(UNUSED)), load_importers(), [])
    for route in app.routes:
        methods = route.methods - {"OPTIONS"} if route.scope_type == "http" else {route.scope_type.upper()}
        yield from (f"{method} {route.path_format}" for method in methods)
    # The gateway has no table of routes, only a constant for each.
    methods = defaultdict(lambda: "GET", {gateway.COMPLETIONS_PATH: "POST"})
    for name, path in vars(gateway).items():
        if name.endswith("_PATH") and name != "BASE_PATH":
            yield f"{methods[path]} {path}"


CASES = [
    (case, least)
    for least, written in FIELDS.items()
    for case in parse(f"{{ {written} }}").definitions[0].selection_set.selections
]
FIELD_OPERATIONS = [
    Field(kind, case, least) for case, least in CASES for kind in ROOTS if case.name.value in ROOTS[kind]
]
ROUTE_OPERATIONS = [Route(name, least) for least, names in ROUTES.items() for name in names]
OPERATIONS = FIELD_OPERATIONS + ROUTE_OPERATIONS
