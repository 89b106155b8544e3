"""An API process and a command that the kernel refuses memory past a cap, and the ways of sending to that API."""

import json
import resource
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from support.gateway import Connected, replies
from support.product import COMMAND, Workspace, environment, http
from support.traffic import Traffic

MIB = 1024 * 1024
API_CAP = 512 * MIB
"""Above its size at rest."""
COMMAND_CAP = 1024 * MIB
"""In all."""
REQUESTS_PER_MINUTE = 600
JSON = {"content-type": "application/json"}


def memory(pid, kind):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{kind}:")), 0)


class CappedApi:
    """A way of sending takes a body and headers, and returns a status and the answer's text."""

    def __init__(self, url, pid, log, team, provider):
        self.url, self.pid, self._log, self.provider = url, pid, log, provider
        self.team = Workspace(url, team.key, team.uid)
        self.traffic, self.connected = Traffic(self.team), Connected(self.team, provider, name="Served")
        self.connected.ask().raise_for_status()
        self.at_rest = memory(pid, "VmData")
        resource.prlimit(pid, resource.RLIMIT_DATA, (self.at_rest + API_CAP,) * 2)

    def logged(self):
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1] if line.startswith("{")]

    def stored(self):
        conversations = self.team.ask(f'{{ conversations(agent: "{self.traffic.uid}") {{ totalCount }} }}')
        return conversations, self.team.ask("{ agents { totalCount } }")

    def dial(self):
        return socket.create_connection(("127.0.0.1", int(self.url.rpartition(":")[2])), 60)

    @contextmanager
    def link(self, key=None, **options):
        url, protocols = f"ws{self.url[4:]}/graphql", ["graphql-transport-ws"]
        with connect(url, subprotocols=protocols, proxy=None, **options) as link:
            payload = {"Authorization": f"Bearer {key or self.team.key}"}
            link.send(json.dumps({"type": "connection_init", "payload": payload}))
            assert json.loads(link.recv(60))["type"] == "connection_ack"
            yield link

    def by_tcp(self, sent, _):
        """The last answer before the server closes. A status of 0 is none."""
        received = b""
        with self.dial() as connection:
            with suppress(ConnectionError):
                connection.sendall(sent)
            with suppress(ConnectionError):
                while piece := connection.recv(MIB):
                    received += piece
        last = received.rpartition(b"HTTP/1.1 ")[2].decode()
        return int(last[:3] or 0), last

    def by_socket(self, message, _):
        with self.link() as link:
            try:
                link.send(message.decode())
                return 200, link.recv(60)
            except ConnectionClosed as closed:
                return closed.rcvd.code, closed.rcvd.reason

    def by_stranger(self, body, headers):
        return _told(http.post(f"{self.url}/graphql", content=body, headers=JSON | headers))

    def by_graphql(self, body, headers):
        return self.by_stranger(body, self.traffic.headers | headers)

    def by_gateway(self, body, headers):
        self.connected.answers("Hello")
        return _told(self.connected.ask(content=body, headers=headers))

    def by_upstream(self, answer, headers):
        self.connected.answers(replies(answer, **headers))
        return _told(self.connected.ask(stream=headers.get("content-type") == "text/event-stream"))

    def send(self, way, body, headers):
        """Any way that has no method is one of the agent's routes."""
        if method := getattr(self, f"by_{way}", None):
            return method(body, headers)
        return _told(self.traffic.post(way, JSON | headers, content=body))


def _told(response):
    return response.status_code, response.content[:10_000].decode(errors="replace")


@contextmanager
def capped_api(duet, provider, folder, **variables):
    """Beside `duet`, on its stores."""
    arguments = [*COMMAND, "serve", "api", "--json", "--port", "0", "--data-dir", str(duet.folder)]
    variables = environment(DUET_API_REQUESTS_PER_MINUTE=str(REQUESTS_PER_MINUTE), **variables)
    team, log = duet.new_workspace(), folder / "api.log"
    with (
        log.open("wb") as errors,
        subprocess.Popen(arguments, env=variables, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        try:
            url = json.loads(process.stdout.readline())["url"]
            pid = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
            api = CappedApi(url, pid, log, team, provider)
            with api.connected:
                yield api
            for agent in (api.traffic, api.connected):
                team.mutate("deleteAgent", agent=agent.uid)
        finally:
            process.terminate()


def capped_import(*paths):
    """A dry run, under way."""
    arguments = [*COMMAND, "import", "--dry-run", "--json", *map(str, paths)]
    process = subprocess.Popen(arguments, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (COMMAND_CAP,) * 2)
    return process
