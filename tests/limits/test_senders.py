"""How much one sender may take of a real API, and that Duet's clients wait when they are told to."""

import json
import random
import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from google.rpc import code_pb2, status_pb2
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from duet_machines.api.graphql_mount import MOST_OPERATIONS_A_SOCKET
from duet_machines.api.limits import MOST_SOCKETS, ROOM_BYTES_A_WORKSPACE, SMALL_BYTES, STRANGERS_SHARE
from duet_machines.cli.duetmachines import Client
from duet_sdk import Duet, Stats
from support.capped import REQUESTS_PER_MINUTE
from support.over_limits import BODY, PROTOBUF, TRACES
from support.product import COMMAND, Workspace, environment, eventually
from support.traffic import Traffic, chat

ASKED = {"query": "{ viewer { email } }"}
LONG = " ".join(random.Random(1).choices(["flight", "seat", "bag", "gate"], k=SMALL_BYTES // 4))


@pytest.fixture
def traffic(api, team):
    return Traffic(Workspace(api.url, team.key, team.uid))


@pytest.fixture
def client(api):
    """From an address of its own, as a proxy on this machine would report it."""
    address = f"2001:db8::{secrets.token_hex(2)}:{secrets.token_hex(2)}"
    with httpx.Client(
        base_url=api.url, headers={"x-forwarded-for": address}, trust_env=False, verify=False, timeout=60
    ) as made:
        yield made


def until_refused(send):
    """How many were taken first, and the refusal."""
    for taken in range(10 * REQUESTS_PER_MINUTE):
        if (response := send()).status_code == 429:
            return taken, response
    pytest.fail("it was never refused")


def test_a_key_past_its_rate_is_told_to_wait_a_second_in_each_routes_own_shape(api, traffic, client):
    def post(path, headers=None, **body):
        return client.post(path, headers=traffic.headers | (headers or {}), **body)

    post("/graphql", json=ASKED).raise_for_status()
    taken, plain = until_refused(lambda: post("/api/nothing"))
    assert taken >= REQUESTS_PER_MINUTE
    _, graphql = until_refused(lambda: post("/graphql", json=ASKED))
    _, otlp = until_refused(lambda: post(f"{traffic.url}/{TRACES}", PROTOBUF))

    assert [each.headers["retry-after"] for each in (plain, graphql, otlp)] == ["1"] * 3
    assert (
        plain.json()["error"]["code"] == graphql.json()["errors"][0]["extensions"]["code"] == "RATE_LIMITED"
    )
    assert status_pb2.Status.FromString(otlp.content).code == code_pb2.RESOURCE_EXHAUSTED
    assert client.post("/graphql", json=ASKED, headers=api.traffic.headers).is_success
    eventually(lambda: post("/graphql", json=ASKED).is_success)


def test_a_revoked_key_is_slowed_without_locking_out_its_neighbours_or_the_load_balancer(team, client):
    wrong = {"authorization": f"Bearer {secrets.token_hex(8)}"}
    assert client.post("/graphql", json=ASKED, headers=wrong).status_code == 401
    taken, refusal = until_refused(lambda: client.get("/api/nothing", headers=wrong))
    assert taken >= REQUESTS_PER_MINUTE // STRANGERS_SHARE
    assert "60 requests a minute came from this address" in refusal.text
    assert client.post("/graphql", json=ASKED, headers={"authorization": f"Bearer {team.key}"}).is_success
    assert client.get("/healthz").is_success


def test_a_made_up_header_does_not_borrow_the_standing_of_a_key_sent_beside_it(api, team, client):
    made_up = {"authorization": f"Bearer {secrets.token_hex(8)}"}
    with api.link(team.key, additional_headers=made_up) as link:
        link.send(json.dumps({"type": "subscribe", "id": "1", "payload": ASKED}))
        assert json.loads(link.recv(60))["payload"]["data"]["viewer"]
    assert "from this address" in until_refused(lambda: client.get("/api/nothing", headers=made_up))[1].text


def test_a_sockets_messages_count_as_requests_and_wait_for_their_turn(api, traffic, client):
    with api.link(traffic.team.key) as link:
        link.send(json.dumps({"type": "subscribe", "id": "1", "payload": ASKED}))
        assert [json.loads(link.recv(60))["type"] for _ in range(2)] == ["next", "complete"]
        for _ in range(REQUESTS_PER_MINUTE + 5):
            link.send('{"type": "ping"}')
        assert {json.loads(link.recv(60))["type"] for _ in range(REQUESTS_PER_MINUTE + 5)} == {"pong"}
    taken, _ = until_refused(lambda: client.get("/api/nothing", headers=traffic.headers))
    assert taken < REQUESTS_PER_MINUTE


def test_a_socket_has_only_so_many_operations_and_compresses_nothing(api):
    payload = {"query": f'subscription {{ rolloutChanges(agent: "{api.connected.uid}") {{ __typename }} }}'}
    with api.link(api.team.with_key("MEMBER")[0].key) as link:
        assert "sec-websocket-extensions" not in link.response.headers
        for number in range(MOST_OPERATIONS_A_SOCKET + 1):
            link.send(json.dumps({"type": "subscribe", "id": str(number), "payload": payload}))
        while (message := json.loads(link.recv(60)))["type"] == "next":
            assert "errors" not in message["payload"]
    assert (message["id"], message["payload"]) == (
        str(MOST_OPERATIONS_A_SOCKET),
        [{"message": "Subscription limit reached"}],
    )


def test_a_key_has_only_so_many_sockets_until_one_closes(api, traffic):
    handshake = (
        "GET /graphql HTTP/1.1\r\nhost: h\r\nconnection: upgrade\r\nupgrade: websocket\r\n"
        "sec-websocket-version: 13\r\nsec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
        f"sec-websocket-protocol: graphql-transport-ws\r\nauthorization: Bearer {traffic.team.key}\r\n\r\n"
    ).encode()
    with ExitStack() as stack:

        def open_one():
            (connection := stack.enter_context(api.dial())).sendall(handshake)
            return connection, int(connection.recv(10_000).split()[1])

        opened = [open_one() for _ in range(MOST_SOCKETS + 1)]
        assert [status for _, status in opened] == [101] * MOST_SOCKETS + [429]
        opened[0][0].close()
        eventually(lambda: open_one()[1] == 101)


def test_a_client_that_closes_each_connection_still_reads_why_its_large_body_was_refused(api, refused):
    with refused("UNAUTHENTICATED", "needs a valid API key"):
        Client(api.url, "wrong").ask("{ __typename }", {"text": "a" * (BODY // 2)})
    with refused("LIMIT_EXCEEDED", "larger than"):
        api.team.ask("{ __typename }", {"text": "a" * BODY})


@contextmanager
def without_room(api, traffic):
    """Bodies that are announced and never sent. The server asks for each once it has set its room aside."""
    head = (
        f"POST /api/agents/{traffic.uid}/conversations HTTP/1.1\r\nauthorization: Bearer {traffic.team.key}\r\n"
        f"expect: 100-continue\r\ncontent-length: {ROOM_BYTES_A_WORKSPACE // 4}\r\n\r\n"
    )
    with ExitStack() as stack:
        for _ in range(4):
            (connection := stack.enter_context(api.dial())).sendall(head.encode())
            assert connection.recv(100).startswith(b"HTTP/1.1 100")
        yield


def test_a_workspace_without_room_still_sends_small_requests_and_holds_no_other_up(api, traffic):
    other_key = {"authorization": f"Bearer {traffic.team.with_key('ADMIN')[0].key}"}
    with without_room(api, traffic):
        response = traffic.post("conversations", other_key, json=chat("large", LONG))
        assert (response.status_code, response.headers["retry-after"]) == (429, "2")
        traffic.send(chat("small"))
        api.traffic.send(chat("large", LONG))
    assert [each["id"] for each in traffic.conversations()] == ["small"]
    eventually(lambda: traffic.post("conversations", json=chat("large", LONG)).is_success)


def by_sdk(traffic, _):
    with Duet(traffic.uid, url=traffic.team.url, api_key=traffic.team.key) as sdk:
        sdk.send("c", messages=chat("c", LONG)["messages"])
        sdk.flush(60)
        assert sdk.stats == Stats(stored=1)


def by_exporter(traffic, _):
    spans = TracerProvider(shutdown_on_exit=False)
    exporter = OTLPSpanExporter(f"{traffic.url}/{TRACES}", headers=traffic.headers, timeout=60)
    spans.add_span_processor(SimpleSpanProcessor(exporter))
    said = json.dumps([{"role": "user", "parts": [{"type": "text", "content": LONG}]}])
    told = {
        "operation.name": "chat",
        "request.model": "gpt-4o",
        "conversation.id": "c",
        "input.messages": said,
    }
    spans.get_tracer("shop").start_span("chat", attributes={f"gen_ai.{k}": v for k, v in told.items()}).end()
    spans.shutdown()


def by_import(traffic, folder):
    (path := folder / "log.json").write_text(json.dumps(chat("c", LONG)))
    arguments = [*COMMAND, "import", "--agent", traffic.uid, str(path)]
    subprocess.run(arguments, env=environment(**traffic.team.variables), check=True)


@pytest.mark.parametrize("send", [by_sdk, by_exporter, by_import])
def test_a_client_that_is_told_to_wait_tries_again_and_loses_nothing(api, traffic, tmp_path, send):
    def was_turned_away():
        return any(
            (line.get("status"), line.get("workspace")) == (429, traffic.team.uid) for line in api.logged()
        )

    with ThreadPoolExecutor(1) as thread:
        with without_room(api, traffic):
            sending = thread.submit(send, traffic, tmp_path)
            eventually(lambda: was_turned_away() or sending.done(), pause=0.2)
            assert traffic.conversations() == []
        sending.result()
    assert [(each["id"], each["turns"][0]["text"]) for each in traffic.conversations()] == [("c", LONG)]
