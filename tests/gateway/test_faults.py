"""The gateway run alone, while what it depends on is killed, stopped, paused or filled."""

import http.client
import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import httpx
import pytest
import redis

from duet_machines.core.rollouts import backlog
from duet_machines.gateway import presence
from support import product
from support.billing import Billed, using
from support.gateway import (
    DONE,
    HELLO,
    PATH,
    USAGE_EVENT,
    Connected,
    alone,
    event,
    has,
    last_error,
    metric,
    streams,
)
from support.product import eventually, is_alive, paused


@pytest.fixture(scope="module")
def own(tmp_path_factory, provider_host):
    """With stores of its own, for the tests to harm. Its API's gateway stays idle, and takes no part of a limit."""
    with product.up(
        tmp_path_factory.mktemp("own"), f"--allow-host={provider_host.address}", DUET_LEASE_SECONDS="2"
    ) as running:
        yield running


@pytest.fixture
def valkey(own):
    with redis.Redis(unix_socket_path=os.path.realpath(own.folder / "valkey.sockets/valkey.sock")) as client:
        yield client


@pytest.fixture
def database_url(own):
    shared = json.loads((own.folder / "gateway.json").read_text())
    return shared["DUET_DATABASE_URL"].replace(
        "/proc/self/cwd/postgres.sockets", os.path.realpath(own.folder / "postgres.sockets")
    )


@pytest.fixture
def gateway(own, provider, database_url):
    with Connected(own.new_workspace(), provider, database_url) as connected:
        yield connected


@contextmanager
def stopped(own, named, number):
    """`up` is paused meanwhile, or it would start the child again at once."""
    (pid,) = own.children(named)
    with paused(own.process.pid):
        os.kill(pid, number)
        eventually(lambda: not is_alive(pid))
        yield


@contextmanager
def full(valkey):
    valkey.config_set("maxmemory", 1)
    try:
        yield
    finally:
        valkey.config_set("maxmemory", 0)


class Load:
    """Two-turn conversations, plain and streamed, from several clients at once."""

    def __init__(self, gateway):
        self.gateway, self.answered, self._ending, self._numbers = gateway, [], threading.Event(), count()
        gateway.answers(
            lambda call: streams(*HELLO[:-1], USAGE_EVENT, DONE)(call) if call.body["stream"] else "Hello"
        )

    def __enter__(self):
        self._threads = ThreadPoolExecutor(4)
        self._clients = [self._threads.submit(self._client) for _ in range(4)]
        self.more(20)
        return self

    def _client(self):
        while not self._ending.is_set():
            conversation = str(next(self._numbers))
            for history in (["Hi"], ["Hi", "Hello", "More"]):
                response = self.gateway.ask(*history, conversation=conversation, stream=len(history) > 1)
                assert (response.status_code, b"error" in response.content) == (200, False), response.text
                self.answered.append(response.headers["duet-request-id"])
            self._ending.wait(0.02)

    def more(self, requests):
        wanted = len(self.answered) + requests
        eventually(
            lambda: (
                len(self.answered) >= wanted or [client.result() for client in self._clients if client.done()]
            )
        )

    def __exit__(self, *_):
        self._ending.set()
        self._threads.shutdown()

    def reconcile(self):
        """No request failed, and each is logged once: in its row, in its conversation and in the spend."""
        for client in self._clients:
            client.result()
        assert sorted(row["uid"] for row in self.gateway.rows(len(self.answered))) == sorted(self.answered)
        assert {(each["turnCount"], len(each["modelCalls"])) for each in self.gateway.conversations()} == {
            (4, 2)
        }
        assert self.gateway.spend()["models"][0]["input_tokens"] == 1000 * len(self.answered)


def until_healthy(own):
    eventually(lambda: httpx.get(f"{own.url}/healthz", trust_env=False, timeout=30).status_code == 200)


def test_killing_the_writer_under_load_loses_and_doubles_nothing(own, gateway, valkey):
    with alone(own, gateway), Load(gateway) as load:
        for _ in range(3):
            (writer,) = eventually(lambda: [pid for pid in own.children("jobs.writer") if is_alive(pid)])
            # Caught with records in hand.
            eventually(lambda: valkey.xpending(backlog.STREAM, backlog.GROUP)["pending"] > 0, pause=0.001)
            os.kill(writer, signal.SIGKILL)
            logged = gateway.total()
            eventually(lambda logged=logged: gateway.total() > logged + 100)
    load.reconcile()


def test_records_that_come_again_are_stored_once(own, gateway, valkey):
    with alone(own, gateway), paused(*own.children("jobs.writer")), Load(gateway) as load:
        entries = valkey.xrange(backlog.STREAM)
    load.reconcile()
    for _, fields in [*reversed(entries), *entries]:
        valkey.xadd(backlog.STREAM, fields)
    eventually(lambda: valkey.xlen(backlog.STREAM) == 0)
    load.reconcile()


def test_what_a_dead_writer_on_another_machine_held_is_taken_over(own, gateway, valkey):
    with alone(own, gateway), stopped(own, "jobs.writer", signal.SIGTERM):
        gateway.ask_many(range(10))
        assert valkey.xreadgroup(backlog.GROUP, "another machine", {backlog.STREAM: ">"})
    gateway.rows(10)


@pytest.mark.parametrize("how", ["stopped", "killed", "paused"])
def test_without_postgresql_no_request_fails_and_no_record_is_lost(own, gateway, how):
    (postgres,) = own.children("bin/postgres")
    outage = {
        "stopped": lambda: stopped(own, "bin/postgres", signal.SIGINT),
        "killed": lambda: stopped(own, "bin/postgres", signal.SIGQUIT),
        "paused": lambda: paused(
            postgres, *map(int, Path(f"/proc/{postgres}/task/{postgres}/children").read_text().split())
        ),
    }
    with alone(own, gateway) as serving, Load(gateway) as load:
        assert metric(serving.url, own.operator.key, "redis_up") >= 1
        with outage[how]():
            load.more(400)
            assert metric(serving.url, own.operator.key, "backlog_entries") > 0
            assert gateway.ask(key="duet_gw_unknown").status_code == 401
        load.more(100)
        until_healthy(own)
    load.reconcile()


def redis_outage(how, own, valkey):
    if how == "stopped":
        return stopped(own, "valkey-server", signal.SIGTERM)
    return paused(*own.children("valkey-server")) if how == "paused" else full(valkey)


def has_redis(serving):
    return httpx.get(f"{serving.url}/healthz", trust_env=False).raise_for_status().json()["redis"]


@pytest.mark.parametrize("how", ["stopped", "paused", "full"])
def test_without_redis_no_request_fails_and_the_records_follow_later(own, gateway, valkey, how):
    with alone(own, gateway) as serving:
        with Load(gateway) as load:
            with redis_outage(how, own, valkey):
                load.more(300)
                assert not has_redis(serving)
            eventually(lambda: has_redis(serving))
            load.more(50)
        load.reconcile()


def test_without_redis_the_limit_the_pins_and_revoking_still_hold(own, gateway, valkey):
    gateway.team.mutate("setGatewayRateLimit", requestsPerMinute=60)
    gateway.set_candidate("Hi", "split", 0)
    key = gateway.team.json("gateway", "keys", "list", "--agent", gateway.uid)["keys"][0]["uid"]
    with alone(own, gateway) as serving:
        gateway.ask(conversation="under way")
        gateway.move("split", 100)
        with redis_outage("full", own, valkey):
            eventually(lambda: not has_redis(serving))
            assert [gateway.ask(conversation=each).headers["duet-arm"] for each in ("under way", "new")] == [
                "incumbent",
                "candidate",
            ]
            statuses = [response.status_code for response in gateway.ask_many(range(70))]
            assert (statuses.count(200), statuses.count(429)) == (57, 13)
            gateway.team.mutate("revokeGatewayKey", uid=key)
            eventually(lambda: gateway.ask().status_code == 401, 10)


def test_a_pin_that_was_set_without_redis_holds_afterwards_for_every_worker(own, gateway, valkey):
    gateway.set_candidate("Hi", "split", 0)
    with alone(own) as other, alone(own, gateway) as serving:
        with full(valkey):
            gateway.ask()
        eventually(lambda: has_redis(serving) and has_redis(other))
        gateway.move("split", 100)
        for gateway.server in (serving.url, other.url):
            gateway.settle()
            assert gateway.ask().headers["duet-arm"] == "incumbent"


def test_workers_share_one_limit_and_without_redis_each_keeps_to_its_part(own, gateway, provider, valkey):
    gateway.team.mutate("setGatewayRateLimit", requestsPerMinute=40)
    with alone(own) as first, alone(own) as second, Connected(own.new_workspace(), provider, rpm=40) as later:

        def admitted(agent, serving, requests):
            agent.server = serving.url
            return [response.status_code for response in agent.ask_many(range(requests))].count(200)

        assert [admitted(gateway, serving, 30) for serving in (first, second)] == [30, 10]
        eventually(lambda: valkey.zcard(presence.SERVING) == 2)
        both_known_at = valkey.time()[0]
        eventually(lambda: valkey.zcount(presence.SERVING, both_known_at + 2, "inf") == 2)
        with full(valkey):
            assert [admitted(later, serving, 40) for serving in (first, second)] == [20, 20]


def test_a_record_is_in_redis_before_its_answer_ends(own, gateway, valkey):
    gateway.answers(lambda call: streams(*HELLO)(call) if call.body["stream"] else "Hello")
    eventually(lambda: valkey.xlen(backlog.STREAM) == 0)
    with alone(own, gateway), paused(*own.children("jobs.writer")):
        for sent in range(1, 41):
            if sent % 2:
                gateway.ask(stream=False)
                assert valkey.xlen(backlog.STREAM) == sent
                continue
            with gateway.open() as response:
                for piece in response.iter_raw():
                    assert DONE not in piece or valkey.xlen(backlog.STREAM) == sent


def test_a_backlog_at_its_cap_sheds_text_before_usage_and_loses_no_figure(own, gateway, valkey):
    eventually(lambda: valkey.xlen(backlog.STREAM) == 0)
    with alone(own, gateway, DUET_GATEWAY_BACKLOG_MB="0.05") as serving:
        with paused(*own.children("jobs.writer")):
            for number in range(120):
                assert gateway.ask(os.urandom(1000).hex(), conversation=str(number)).status_code == 200
            assert 0.045 * 2**20 < int(valkey.get(backlog.BYTES)) <= 0.05 * 2**20
            assert metric(serving.url, own.operator.key, "buffered_records") > 0
        rows = gateway.rows(120)
    assert {row["cost"] for row in rows} == {"0.0035"}
    assert (rows[0]["notLogged"], "text was dropped" in rows[40]["notLogged"]) == (None, True)
    assert gateway.spend()["models"][0]["input_tokens"] == 120_000
    eventually(lambda: valkey.get(backlog.BYTES) is None)


def test_an_entry_that_cannot_be_read_is_set_aside_and_holds_nothing_up(own, gateway, valkey):
    valkey.xadd(backlog.STREAM, {"figures": b"\x01" + os.urandom(60), "text": b""})
    with alone(own, gateway):
        gateway.ask()
    gateway.rows(1)
    assert metric(own.url, own.operator.key, "set_aside_entries") == 1
    assert "sealed with another secret key" in (own.folder / "logs/writer.log").read_text()
    valkey.delete(backlog.ASIDE)


def test_sigterm_refuses_new_connections_and_lets_open_streams_finish(own, gateway):
    released = threading.Event()
    gateway.answers(streams(event("Hel"), released, *HELLO[2:]))
    with alone(own, gateway, workers=2) as serving, gateway.open() as response:
        received = response.iter_raw()
        next(received)
        serving.terminate()

        def is_refused():
            try:
                httpx.get(f"{serving.url}/healthz", trust_env=False, timeout=1)
            except httpx.TransportError as error:
                return isinstance(error, httpx.ConnectError)

        eventually(is_refused)
        assert serving.poll() is None
        released.set()
        assert (b"".join(received), serving.wait(60)) == (b"".join(HELLO[2:]), 0)
    has(gateway.row(), outcome="ANSWERED")


def test_a_stream_that_outlasts_the_drain_gets_an_error_event_and_is_recorded(own, gateway):
    gateway.answers(streams(event("Hel"), 120))
    with alone(own, gateway, DUET_DRAIN_SECONDS="1") as serving, gateway.open() as response:
        unfinished = http.client.HTTPConnection(serving.url.removeprefix("http://"))
        headers = {
            "authorization": f"Bearer {gateway.key}",
            "duet-conversation-id": "c",
            "content-length": "9",
        }
        unfinished.request("POST", PATH, b"{", headers)
        eventually(lambda: metric(serving.url, own.operator.key, "open_requests") >= 3)
        serving.terminate()
        assert last_error(response.read())["code"] == "gateway_stopping"
        assert json.load(unfinished.getresponse())["error"]["code"] == "gateway_stopping"
        unfinished.close()
    has(gateway.row(), outcome="INTERRUPTED", error=None)


def test_a_gateway_outlives_a_restart_of_the_server_beside_it(tmp_path, provider, provider_host):
    allowed = f"--allow-host={provider_host.address}"
    with ExitStack() as stack:
        with product.up(tmp_path, allowed) as first:
            gateway = stack.enter_context(Connected(first.operator, provider))
            stack.enter_context(alone(first, gateway))
        assert gateway.ask().status_code == 200
        with product.up(tmp_path, allowed) as second:
            gateway.team = second.operator
            has(gateway.row(), outcome="ANSWERED", notLogged=None)


def test_serve_says_what_it_lacks(tmp_path):
    done = product.command("gateway", "serve", "--data-dir", tmp_path, DUET_SECRET_KEY="s" * 32)
    assert (done.returncode, "needs DUET_DATABASE_URL, DUET_REDIS_URL" in done.stderr) == (3, True)


def test_a_worker_that_has_never_reached_postgresql_is_not_ready(own, gateway, tmp_path):
    with alone(own, gateway, DUET_DATABASE_URL=f"postgresql://duet@/duet?host={tmp_path}") as serving:
        response = gateway.ask()
        assert (response.status_code, response.json()["error"]["code"]) == (503, "gateway_not_ready")
        assert httpx.get(f"{serving.url}/healthz", trust_env=False).status_code == 503


def test_the_operators_model_does_not_serve_while_its_answers_could_go_unbilled(
    own, provider_host, database_url, valkey
):
    with Billed(own, provider_host, database_url) as agent:
        agent.served_answers(using(1_000_000))
        arms = [agent.serve().arm()]
        with full(valkey):
            eventually(lambda: arms.append(agent.arm()) or arms[-1] == "incumbent")
            arms += [agent.arm() for _ in range(5)]
            assert set(arms[-6:]) == {"incumbent"}
        eventually(lambda: arms.append(agent.arm()) or arms[-1] == "candidate")
        assert agent.amounts(len(arms)) == [f"{arms.count('candidate')}.00"]
        assert agent.team.json("rollout", "status", "--agent", agent.name)["error_rate"]["value"] == 0
