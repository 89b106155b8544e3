"""Providers that are unwell, and parts of the product that are killed in the middle of a check."""

import json
import os
import signal
import subprocess
import threading

import pytest
import redis
from aiohttp import web

from support import product
from support.product import case, closed_port, eventually
from support.provider import Provider, after, error, held_until, in_turn


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (lambda _: error(500, "boom"), "answered HTTP 500: boom"),
        (lambda _: error(429, "slow down", {"Retry-After": "0"}), "is rate limiting"),
        (lambda _: web.Response(text="<html>"), "sent an unreadable answer"),
        (after(600, "Yes."), "did not answer within 1 s"),
        (None, "the connection was refused"),
    ],
    ids=["failing", "rate limiting", "garbage", "slow", "down"],
)
def test_an_unwell_provider_gives_an_inconclusive_check_that_says_why(
    duet, team, model, provider_host, script, reason
):
    team.apply(model("Yes."), [case(f"Test {number}") for number in range(10)])
    unwell = provider_host.new_provider() if script else Provider(f"http://127.0.0.1:{closed_port()}/v1")
    check = team.check(duet.operator.add_model(unwell, script, timeoutSeconds=1))
    assert check["verdict"] == "inconclusive"
    assert reason in check["reasons"][0]
    assert {test["candidate"]["broke"] for test in check["tests"]} == {5}
    assert team.simulated() == {"used": 100, "reserved": 0, "left": None}


def test_one_broken_replay_is_enough_to_withhold_a_pass(team, model):
    team.apply(model("Yes."))
    check = team.check(model(in_turn(lambda _: error(400, "odd"), "Yes.")))
    assert (check["verdict"], check["tests"][0]["candidate"]["passed"]) == ("inconclusive", 4)


def test_a_passing_hiccup_is_retried_and_breaks_nothing(team, model):
    team.apply(model("Yes."))
    assert team.check(model(in_turn(lambda _: error(503), "Yes.")))["verdict"] == "pass"


def test_characters_that_postgresql_refuses_do_not_stall_a_check(team, model):
    team.apply(model("Yes."))
    assert team.check(model("No\x00pe \x1b[2J"))["verdict"] == "regressed"


@pytest.fixture(scope="module")
def fragile(tmp_path_factory):
    with product.up(tmp_path_factory.mktemp("fragile"), DUET_LEASE_SECONDS="3") as running:
        yield running


class HalfDone:
    """A check whose live replays are stored, and whose candidate's are waiting on the provider."""

    def __init__(self, duet, provider):
        self.team, self.provider, self.released = duet.new_workspace(100), provider, threading.Event()
        self.live = duet.operator.add_model(provider, "Yes.")
        self.team.apply(self.live)
        self.uid = self.team.start_check(duet.operator.add_model(provider, held_until(self.released, "Yes.")))
        eventually(lambda: self.team.progress(self.uid) == 3 and provider.open_calls == 3)

    def assert_finishes(self, *, interrupted):
        self.released.set()
        check = self.team.ended(self.uid)
        assert (check["verdict"], check["replays"]) == ("pass", 6)
        assert len(self.provider.calls[self.live]) == 3
        assert self.team.simulated() == {"used": 6 + interrupted, "reserved": 0, "left": 94 - interrupted}


def test_killing_the_workers_loses_nothing_and_the_reruns_count(fragile, provider):
    check = HalfDone(fragile, provider)
    fragile.kill("jobs.worker")
    eventually(lambda: provider.open_calls == 0)
    check.assert_finishes(interrupted=3)


def test_a_decisive_check_that_is_killed_in_a_round_counts_each_pair_once(fragile, provider):
    team, released = fragile.new_workspace(), threading.Event()
    team.apply(fragile.operator.add_model(provider, "Yes."))
    candidate = fragile.operator.add_model(provider, in_turn(*["Yes."] * 37, held_until(released, "Yes.")))
    uid = team.mutate("startCheck", "... on Check { uid }", agent="Desk", model=candidate, decisive={})["uid"]
    eventually(lambda: team.progress(uid) == 77 and provider.open_calls == 3)
    fragile.kill("jobs.worker")
    eventually(lambda: provider.open_calls == 0)
    released.set()
    check = team.ended(uid)
    assert (check["verdict"], check["replays"], check["decisive"]["rounds"]) == ("pass", 200, 5)
    assert (check["reservation"]["used"], check["reservation"]["interrupted"]) == (203, 3)


def test_a_frozen_worker_that_wakes_after_being_replaced_stores_nothing(fragile, provider):
    check = HalfDone(fragile, provider)
    logs = [(fragile.folder / "logs" / f"worker-{number}.log").read_text() for number in (1, 2)]
    (bulk,) = fragile.children("interactive bulk")
    (other,) = set(fragile.children("jobs.worker")) - {bulk}
    frozen = other if check.uid in logs[0] else bulk
    os.kill(frozen, signal.SIGSTOP)
    try:
        eventually(lambda: provider.open_calls == 6)
    finally:
        os.kill(frozen, signal.SIGCONT)
    check.assert_finishes(interrupted=3)


def test_losing_everything_in_redis_loses_no_check(duet, stores, provider):
    check = HalfDone(duet, provider)
    with redis.Redis.from_url(stores.redis_url) as connection:
        connection.flushdb()
    check.assert_finishes(interrupted=0)


def test_killing_valkey_and_the_api_leaves_the_command_waiting_for_its_verdict(fragile, provider):
    check = HalfDone(fragile, provider)
    arguments = [*product.COMMAND, "checks", "show", check.uid, "--wait", "--json"]
    environment = product.environment(**check.team.variables)
    with subprocess.Popen(arguments, env=environment, stdout=subprocess.PIPE) as waiting:
        with pytest.raises(subprocess.TimeoutExpired):
            waiting.wait(3)
        fragile.kill("api.app")
        fragile.kill("valkey")
        check.assert_finishes(interrupted=0)
        assert json.loads(waiting.communicate(timeout=60)[0])["verdict"] == "pass"


def test_a_crash_of_postgresql_loses_no_check(fragile, provider):
    check = HalfDone(fragile, provider)
    (before,) = fragile.children("postgres")
    fragile.kill("postgres")
    eventually(lambda: fragile.children("postgres") not in ([], [before]))
    eventually(lambda: "errors" not in check.team.post("{ viewer { email } }").json())
    check.released.set()
    ended = check.team.ended(check.uid)
    assert (ended["verdict"], ended["replays"], check.team.simulated()["reserved"]) == ("pass", 6, 0)


@pytest.mark.parametrize(
    "garbage",
    [
        {"choices": [{"message": {}}]},
        {"error": {"message": "quota"}, "choices": [{"message": {"content": ""}, "finish_reason": "stop"}]},
        {"choices": [{"message": {"content": "No", "extra": json.loads("[" * 150 + "]" * 150)}}]},
    ],
    ids=["empty", "error", "deep"],
)
def test_the_same_garbage_on_both_sides_is_no_pass(team, model, garbage):
    name = model(lambda _: web.json_response(garbage))
    team.apply(name)
    assert (team.check(name)["verdict"], team.simulated()["used"]) == ("inconclusive", 10)


def test_one_workspaces_hanging_runs_do_not_hold_up_anothers_check(duet, team, model, provider_host):
    other, hanging, released = duet.new_workspace(), provider_host.new_provider(), threading.Event()
    hanging.scripts[None] = held_until(released, "Yes.")
    other.apply(endpoint=hanging.url)
    for _ in range(70):
        other.mutate("startComparison", agent="Desk")
    name = model("Yes.")
    team.apply(name)
    assert team.check(name)["verdict"] == "pass"
    released.set()
    eventually(lambda: other.simulated()["reserved"] == 0)
