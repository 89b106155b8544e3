"""Which model answers in each stage."""

import threading
from decimal import Decimal

import pytest
from aiohttp import web
from scipy.stats import binomtest

from duet_machines.core.rollouts.rollouts import POSITIONS, position_of, threshold_of
from duet_machines.gateway.shadows import MOST_OPEN_AN_AGENT
from support.gateway import BREAK, DONE, HELLO, ROLE, STOP, event, has, last_error, replies, streams
from support.product import Enum, eventually
from support.provider import USAGE, after, calls, completion, error, held_until
from support.stored import said


def on_candidate(gateway, conversations):
    responses = gateway.ask_many(conversations)
    return {
        each for each, r in zip(conversations, responses, strict=True) if r.headers["duet-arm"] == "candidate"
    }


def shadows(gateway, count):
    return eventually(
        lambda: (found := [row["shadow"] for row in gateway.rows(count)]) and all(found) and found
    )


def test_in_passthrough_the_candidate_is_not_called(gateway, provider):
    gateway.set_candidate()
    assert on_candidate(gateway, range(20)) == set()
    assert not provider.calls["cheap"]


def test_in_shadow_the_candidate_gets_the_same_request_unstreamed_and_its_answer_is_only_stored(
    gateway, provider
):
    gateway.set_candidate(calls(("refund", {})) | {"content": "To ann@corp.test"}, "shadow")
    gateway.answers(streams(*HELLO))
    response = gateway.ask("I am ann@corp.test", stream=True, stream_options={"include_usage": True}, seed=7)
    assert (response.content, response.headers["duet-arm"]) == (b"".join(HELLO), "incumbent")
    (shadow,) = shadows(gateway, 1)
    sent = {"model": "cheap", "messages": provider.calls["current"][0].messages, "stream": False, "seed": 7}
    assert [call.body for call in provider.calls["cheap"]] == [sent]

    conversation = gateway.conversation()
    look_alike = said(conversation)[0].removeprefix("I am ")
    assert look_alike.endswith("@example.com")
    has(
        shadow,
        outcome="ANSWERED",
        cost="0.00021",
        answer={"text": f"To {look_alike}"},
        servedAnswer={"text": "Hello"},
    )
    assert (said(conversation)[1:], len(conversation["modelCalls"])) == (["Hello"], 1)


def test_a_failing_shadow_call_is_recorded_and_fails_nothing(gateway):
    gateway.set_candidate(lambda _: error(500, "Down"), "shadow")
    assert gateway.ask().status_code == 200
    has(
        shadows(gateway, 1)[0],
        outcome="FAILED",
        status=500,
        error="The candidate answered HTTP 500: Down",
        answer=None,
    )
    has(gateway.row(), outcome="ANSWERED", failedOver=False)


def test_hung_shadow_calls_delay_nothing_and_are_bounded(gateway, provider):
    released, sent = threading.Event(), MOST_OPEN_AN_AGENT + 30
    gateway.set_candidate(held_until(released, "Late"), "shadow")
    try:
        assert {response.status_code for response in gateway.ask_many(range(sent))} == {200}
        eventually(lambda: len(provider.calls["cheap"]) == MOST_OPEN_AN_AGENT)
    finally:
        released.set()
    outcomes = [shadow["outcome"] for shadow in shadows(gateway, sent)]
    assert (outcomes.count("ANSWERED"), outcomes.count("SKIPPED")) == (MOST_OPEN_AN_AGENT, 30)
    gateway.ask()
    assert shadows(gateway, sent + 1)[-1]["outcome"] == "ANSWERED"


@pytest.mark.parametrize("share", ["0.5", "10", "50"])
def test_the_share_is_met_even_by_ids_that_count_up(share):
    chosen = sum(
        position_of("salt", f"c-{number}") < threshold_of(Decimal(share)) for number in range(100_000)
    )
    assert binomtest(chosen, 100_000, float(share) / 100).pvalue > 0.01


def test_the_assignment_is_fixed_for_good():
    # printf salt:c-1 | sha256sum
    assert f"{position_of('salt', 'c-1'):016x}" == "9d3797577b085712"
    assert (threshold_of(Decimal(0)), threshold_of(Decimal(100))) == (0, POSITIONS)


def test_a_split_is_sticky_and_a_higher_share_moves_no_conversation_under_way(gateway):
    early, later = range(200), range(200, 400)
    gateway.set_candidate("Hi", "split", 25)
    first = on_candidate(gateway, early)
    assert 20 < len(first) < 85
    assert on_candidate(gateway, early) == first
    gateway.move("split", 75)
    assert on_candidate(gateway, early) == first
    assert 115 < len(on_candidate(gateway, later)) < 180


def test_a_conversation_that_began_in_shadow_stays_on_the_current_model(gateway):
    gateway.set_candidate("Hi", "shadow")
    gateway.ask_many(range(30))
    gateway.move("split", 100)
    assert on_candidate(gateway, range(60)) == set(range(30, 60))


def test_full_and_a_rollback_override_pins(gateway):
    everyone = range(100)
    gateway.set_candidate("Hi", "split", 60)
    first = on_candidate(gateway, everyone)
    gateway.move("split", 20)
    assert set() < on_candidate(gateway, everyone) < first
    gateway.move("full")
    assert on_candidate(gateway, everyone) == set(everyone)
    gateway.move("passthrough")
    assert on_candidate(gateway, everyone) == set()


def test_the_candidate_gets_its_own_key_and_price_and_not_the_clients_account(gateway, provider):
    gateway.set_candidate("Hi", "full", apiKey="candidate-key")
    gateway.ask(headers={"openai-organization": "org-1"})
    headers = provider.calls["cheap"][0].headers
    assert (headers["authorization"], headers.get("openai-organization")) == ("Bearer candidate-key", None)
    has(gateway.row(), arm="CANDIDATE", stage="FULL", cost="0.00021", upstream={"model": "cheap"})
    assert gateway.conversation()["models"] == ["cheap"]


FAILURES = {
    "400": lambda _: error(400, "No tools here"),
    "429": lambda _: error(429),
    "500": lambda _: error(500),
    "redirect": lambda _: web.Response(status=302, headers={"location": "/"}),
    "closed": lambda call: call.request.transport.close() or completion("Unsent"),
    "hung": after(60, "Late"),
    "200 with an error": replies(b'{"error": {"message": "Busy"}}'),
    "200 with garbage": replies(b"<html>"),
}
STREAM_FAILURES = {
    "first event is an error": streams(b": wait\n\n", 0.05, event(error={"message": "Busy"}), 60),
    "first event is garbage": streams(b"data: <html>\n\n", 60),
    "only keep-alives": streams(*[b": wait\n\n", 0.2] * 300),
    "half an event": streams(ROLE[:15], BREAK),
    "empty": streams(DONE),
    "not streamed": "Whole",
}


@pytest.mark.parametrize(
    ("script", "stream"),
    [
        *(
            pytest.param(s, stream, id=f"{name}, {stream=}")
            for name, s in FAILURES.items()
            for stream in (False, True)
        ),
        *(pytest.param(script, True, id=name) for name, script in STREAM_FAILURES.items()),
    ],
)
def test_a_candidate_that_fails_before_the_first_byte_fails_over_once(gateway, provider, script, stream):
    gateway.set_candidate(script, "full", timeoutSeconds=1)
    answer = b"".join(HELLO) if stream else completion("Hello").body
    gateway.answers(streams(answer) if stream else replies(answer))
    response = gateway.ask(stream=stream)
    assert (response.status_code, response.headers["duet-arm"], response.content) == (
        200,
        "incumbent",
        answer,
    )
    assert [len(provider.calls[model]) for model in ("cheap", "current")] == [1, 1]
    row = gateway.row()
    has(
        row,
        arm="INCUMBENT",
        outcome="ANSWERED",
        failedOver=True,
        error=None,
        cost=None if stream else "0.0035",
    )
    assert row["failoverCause"].startswith("The candidate ")
    eventually(lambda: provider.open_calls == 0, 10)


def test_a_split_fails_over_too_and_keeps_what_the_failed_call_cost(gateway):
    gateway.set_candidate(lambda _: completion("", USAGE, "error"), "split", 100)
    assert gateway.ask().headers["duet-arm"] == "incumbent"
    has(gateway.row(), cost="0.0035", failoverCost="0.00021")
    has(gateway.conversation(), reportedCost="0.00371", models=["cheap", "current"])
    assert (gateway.total(failedOver=True), gateway.total(failedOver=False)) == (1, 0)


def test_when_both_fail_the_current_models_error_is_the_answer(gateway):
    gateway.set_candidate(lambda _: error(500, "Candidate"), "full")
    gateway.answers(lambda _: error(400, "Current"))
    response = gateway.ask()
    assert (response.status_code, response.json()["error"]["message"]) == (400, "Current")
    has(gateway.row(), outcome="FAILED", failedOver=True)


def test_after_the_first_byte_there_is_no_failover(gateway, provider):
    gateway.set_candidate(streams(b": wait\n\n", ROLE, event("Hel"), BREAK), "full")
    response = gateway.ask(stream=True)
    assert response.content.startswith(b": wait\n\n" + ROLE + event("Hel"))
    assert (last_error(response.content)["code"], response.headers["duet-arm"]) == (
        "upstream_failed",
        "candidate",
    )
    assert STOP not in response.content
    assert not provider.calls["current"]
    has(gateway.row(), arm="CANDIDATE", outcome="FAILED", failedOver=False)


@pytest.mark.parametrize(
    ("change", "stage"),
    [
        (lambda gateway: gateway.set_upstream("CANDIDATE", "another"), "PASSTHROUGH"),
        (
            lambda gateway: gateway.set_upstream("CANDIDATE", "cheap", url=f"{gateway.provider.url}/2"),
            "PASSTHROUGH",
        ),
        (
            lambda gateway: gateway.set_upstream("INCUMBENT", "current", url=f"{gateway.provider.url}/2"),
            "PASSTHROUGH",
        ),
        (lambda gateway: gateway.team.mutate("removeCandidate", agent=gateway.uid), "PASSTHROUGH"),
        (lambda gateway: gateway.set_upstream("CANDIDATE", "cheap", apiKey="rotated"), "FULL"),
        (
            lambda gateway: gateway.team.mutate(
                "updateUpstream", agent=gateway.uid, arm=Enum("CANDIDATE"), settings={"timeoutSeconds": 9}
            ),
            "FULL",
        ),
    ],
)
def test_another_model_never_inherits_a_stage(gateway, change, stage):
    gateway.set_candidate("Hi", "full")
    change(gateway)
    gateway.settle()
    assert gateway.ask().headers["duet-arm"] == ("candidate" if stage == "FULL" else "incumbent")
    has(gateway.row(), stage=stage, failedOver=False)
