"""The product as its users meet it: `up` in a process of its own, and workspaces reached with a key."""

import json
import os
import secrets
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path

import httpx
import yaml
from websockets.sync.client import connect

from duet_machines.cli.duetmachines import REFUSAL, Client
from duet_machines.cli.output import as_json
from duet_machines.cli.results import read_check

ROOT = Path(__file__).parents[2]
UV = shutil.which("uv", path=f"{ROOT / '.tools' / 'bin'}{os.pathsep}{os.environ['PATH']}")
COMMAND = [sys.executable, "-m", "duet_machines.cli"]
# `httpx.post` loads the certificate authorities for every call. No connection is kept, since servers come and go.
http = httpx.Client(
    trust_env=False,
    timeout=60,
    limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
    cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
)
WORKSPACES = []
"""Each that `new_workspace` has made, with its server."""


def environment(**variables):
    """Nothing of the developer's own set-up, least of all a real provider's key, reaches the product."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name == "DUET_CACHE_DIR" or not (name.startswith("DUET_") or name.endswith("_API_KEY"))
    }
    return {**inherited, "DUET_DATA_DIR": "/nonexistent", **variables}


def command(*arguments, **variables):
    arguments = [*COMMAND, *map(str, arguments)]
    return subprocess.run(
        arguments,
        env=environment(**variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=180,
    )


def eventually(condition, seconds=90, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


def children_of(parent_pid, named=""):
    listing = subprocess.run(["ps", "-Aww", "-o", "pid=,ppid=,args="], capture_output=True, text=True).stdout
    rows = (line.split(None, 2) for line in listing.splitlines())
    return [int(pid) for pid, parent, args in rows if int(parent) == parent_pid and named in args]


@contextmanager
def paused(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


class Up:
    def __init__(self, process, facts):
        self.process, self.facts = process, facts
        self.url, self.folder = facts["url"], Path(facts["data_dir"])
        self.operator = Workspace(
            self.url, json.loads((self.folder / "credentials.json").read_text())["api_key"]
        )

    def children(self, named=""):
        return children_of(self.process.pid, named)

    def kill(self, named):
        pids = self.children(named)
        assert pids
        for pid in pids:
            os.kill(pid, signal.SIGKILL)

    def new_workspace(self, simulated="unlimited"):
        WORKSPACES.append((self, made := self.operator.new_workspace(simulated)))
        return made


@contextmanager
def up(folder, *arguments, subcommand="up", port=0, program=COMMAND, **variables):
    arguments = [*program, subcommand, "--json", "--data-dir", str(folder), "--port", str(port), *arguments]
    with subprocess.Popen(arguments, env=environment(**variables), stdout=subprocess.PIPE) as process:
        try:
            assert select.select([process.stdout], [], [], 300)[0], "it never became ready"
            facts = json.loads(process.stdout.readline())
            assert "error" not in facts, facts
            yield Up(process, facts)
        finally:
            process.terminate()


class Enum(str):
    """A GraphQL enum value, which is written without quotes."""


def literal(value):
    if isinstance(value, dict):
        return "{" + arguments_of(value) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(literal, value)) + "]"
    return value if isinstance(value, Enum) else json.dumps(value, ensure_ascii=False)


def arguments_of(named):
    return ", ".join(f"{name}: {literal(value)}" for name, value in named.items())


def case(name="Greets", says=None, expect=None, **more):
    """A test as an agent file has it. By default the customer says its name, and the agent must say yes."""
    return {"name": name, "customer": {"says": says or [name]}, "expect": expect or [{"says": "yes"}], **more}


class Workspace:
    def __init__(self, url, key, uid=None):
        self.url, self.key, self.uid = url, key, uid
        self.client = Client(url, key)
        self.ask = self.client.ask
        self.variables = {"DUET_URL": url, "DUET_API_KEY": key}

    def post(self, query, variables=None):
        body, headers = {"query": query, "variables": variables}, {"authorization": f"Bearer {self.key}"}
        return http.post(f"{self.url}/graphql", json=body, headers=headers)

    def mutate(self, field, fields="__typename", /, **arguments):
        given = f"({arguments_of(arguments)})" if arguments else ""
        return self.ask(f"mutation {{ {field}{given} {{ {fields} {REFUSAL} }} }}")

    def command(self, *arguments, **variables):
        return command(*arguments, **self.variables, **variables)

    def json(self, *arguments, exits=0, **variables):
        done = self.command(*arguments, "--json", **variables)
        assert done.returncode == exits, done.stderr
        return json.loads(done.stdout)

    def with_key(self, role, operator=False):
        fields = "... on NewApiKey { secret apiKey { uid } }"
        new = self.mutate("createApiKey", fields, name="A key", role=Enum(role), operator=operator)
        return Workspace(self.url, new["secret"], self.uid), new["apiKey"]["uid"]

    def new_workspace(self, simulated="unlimited"):
        """For the operator."""
        fields = "... on NewWorkspace { workspace { uid } ownerKey { secret } }"
        new = self.mutate("createWorkspace", fields, name="Team", ownerEmail="owner@example.com")
        if simulated != "starter":
            limit = {"conversations": None if simulated == "unlimited" else simulated}
            self.mutate("setPlan", workspace=new["workspace"]["uid"], simulated=limit)
        return Workspace(self.url, new["ownerKey"]["secret"], new["workspace"]["uid"])

    def add_model(self, provider, script, price=None, **settings):
        """For the operator. The catalog is shared by all tests, so the name is made up here."""
        name = f"model-{secrets.token_hex(4)}"
        provider.scripts[name] = script
        model = {"name": name, "baseUrl": provider.url, "skipToolProbe": True, "settings": settings}
        if price:
            model["price"] = dict(zip(("input", "cachedInput", "output"), price.split(","), strict=True))
        self.mutate("addModel", model=model)
        return name

    def apply(self, model=None, tests=None, *, variant=False, key=None, **fields):
        hosted = {"model": model, "prompt": "Be helpful."} if model else {}
        text = yaml.safe_dump(
            {"name": "Desk", **hosted, "tests": [case()] if tests is None else tests, **fields}
        )
        edits = "{ added changed removed unchanged }"
        selected = f"""... on AppliedFile {{ agent {{ uid }} created liveChanged configuration {{ uid number }}
          tests {edits} graders {edits} outcomes {edits} warnings {{ field line }} }}"""
        return self.mutate("applyAgentFile", selected, text=text, asVariant=variant, endpointKey=key)

    def start_check(self, model, agent="Desk"):
        return self.mutate("startCheck", "... on Check { uid }", agent=agent, model=model)["uid"]

    def progress(self, uid):
        return self.ask(f'{{ check(uid: "{uid}") {{ progress {{ done }} }} }}')["progress"]["done"]

    def ended(self, uid):
        eventually(lambda: self.ask(f'{{ check(uid: "{uid}") {{ endedAt }} }}')["endedAt"])
        return as_json(read_check(self.client, uid))

    def check(self, model, agent="Desk"):
        return self.ended(self.start_check(model, agent))

    def simulated(self):
        return self.ask("{ usage { simulated { used reserved left } } }")["simulated"]

    @contextmanager
    def subscribe(self, query):
        """Yields an iterator of the subscription's payloads, which ends when the subscription does."""
        with connect(f"ws{self.url[4:]}/graphql", subprotocols=["graphql-transport-ws"], proxy=None) as link:
            link.send(
                json.dumps({"type": "connection_init", "payload": {"Authorization": f"Bearer {self.key}"}})
            )
            assert json.loads(link.recv(30))["type"] == "connection_ack"
            link.send(json.dumps({"type": "subscribe", "id": "1", "payload": {"query": query}}))

            def payloads():
                while (message := json.loads(link.recv(60)))["type"] == "next":
                    yield message["payload"]
                if message["type"] == "error":
                    yield {"errors": message["payload"]}

            yield payloads()
