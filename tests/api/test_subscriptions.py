"""The API serves these while a worker, which is another process, does the check."""

import threading

import pytest

from support.product import eventually
from support.provider import held_until


@pytest.fixture
def released():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def half_done(team, model, released):
    team.apply(model("Yes."))
    uid = team.start_check(model(held_until(released, "No.")))
    eventually(lambda: team.progress(uid) == 3)
    return uid


def states(payloads):
    return (next(iter(payload["data"].values())) for payload in payloads)


def test_progress_starts_from_the_current_state_and_ends_with_the_verdict(team, half_done, released):
    fields = "verdict progress { done planned } candidate { tally { failed } }"
    with team.subscribe(f'subscription {{ checkProgress(uid: "{half_done}") {{ {fields} }} }}') as payloads:
        first = next(states(payloads))
        released.set()
        *_, last = states(payloads)
    assert first == {
        "verdict": None,
        "progress": {"done": 3, "planned": 6},
        "candidate": {"tally": {"failed": 0}},
    }
    assert last == {
        "verdict": "REGRESSED",
        "progress": {"done": 10, "planned": 10},
        "candidate": {"tally": {"failed": 5}},
    }


def test_the_verdict_is_sent_once_and_at_once_to_a_late_subscriber(team, half_done, released):
    asked = f'subscription {{ checkVerdict(uid: "{half_done}") {{ verdict }} }}'
    with team.subscribe(asked) as payloads:
        assert next(states(payloads)) == {"verdict": None}
        released.set()
        assert list(states(payloads)) == [{"verdict": "REGRESSED"}]
    with team.subscribe(asked) as payloads:
        assert list(states(payloads)) == [{"verdict": "REGRESSED"}]


def test_a_cancellation_ends_the_subscription(team, half_done):
    with team.subscribe(f'subscription {{ checkVerdict(uid: "{half_done}") {{ status }} }}') as payloads:
        next(payloads)
        team.mutate("cancelCheck", uid=half_done)
        assert list(states(payloads)) == [{"status": "CANCELLED"}]


def test_revoking_a_key_ends_its_subscriptions_and_the_check_goes_on(team, half_done, released):
    watcher, key = team.with_key("MEMBER")
    with watcher.subscribe(f'subscription {{ checkProgress(uid: "{half_done}") {{ status }} }}') as payloads:
        next(payloads)
        team.mutate("revokeApiKey", uid=key)
        (last,) = payloads
    assert last["errors"][0]["extensions"]["code"] == "UNAUTHENTICATED"
    released.set()
    assert team.ended(half_done)["verdict"] == "regressed"
