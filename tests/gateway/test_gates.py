import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from support.gateway import HELLO, ROLE, streams, user
from support.product import eventually, paused
from support.provider import after, completion, error, held_until
from support.trial import GRADERS, Trial

ALL = ["cost", "compliance", "business", "latency", "time_to_first_token", "critical", "errors"]


@pytest.fixture
def split(trial):
    trial.move("split", 50)
    return trial


def every(nth, odd_one, usual="Yes."):
    numbers = itertools.count(1)
    return lambda call: usual if next(numbers) % nth else odd_one(call) if callable(odd_one) else odd_one


def failing(trial):
    return {name for name, status in trial.statuses().items() if status == "FAIL"}


def samples(gate):
    return gate["current"]["sample"], gate["candidate"]["sample"]


def test_each_stage_has_its_gates_and_no_traffic_holds_them(trial):
    for stage, names in {
        "passthrough": [],
        "shadow": ["cost", "latency", "errors"],
        "split": ALL,
        "full": [],
    }.items():
        trial.move(stage, 50 if stage == "split" else None)
        assert trial.statuses() == dict.fromkeys(names, "WAITING")
        assert ("first read in split" in (trial.status()["note"] or "")) is (stage == "shadow")


def test_gates_pass_at_the_minimum_sample_with_their_values_and_not_before(split):
    arms = split.talk(60)
    assert split.statuses() == {name: "WAITING" if name in [*ALL[:3], "critical"] else "PASS" for name in ALL}
    assert split.left_out("cost") == {"not ended": 60}
    split.end(arms)
    assert set(split.statuses().values()) == {"PASS"}

    cost, business, served = split.gate("cost"), split.gate("business"), list(arms.values())
    assert samples(cost) == (served.count("incumbent"), served.count("candidate"))
    # 1,000 tokens in and 100 out, at 2.50 and 10, and at 0.15 and 0.60.
    assert (cost["current"]["estimate"]["value"], cost["candidate"]["estimate"]["value"]) == (0.0035, 0.00021)
    assert (cost["bar"]["high"], cost["redFrom"]) == (pytest.approx(-0.00329), 0)
    assert (business["higherIsWorse"], business["worstLoss"]) == (False, -business["bar"]["low"])

    split.set(minSample=min(samples(cost)) + 1)
    assert set(split.statuses().values()) == {"WAITING"}


def test_a_margin_holds_a_rate_gate_until_that_loss_is_ruled_out(split):
    split.fill()
    loss = split.gate("errors")["worstLoss"]
    for margin, status in ((loss - 0.01, "WAITING"), (loss + 0.01, "PASS")):
        split.set(errorMargin=f"{margin:.4f}")
        assert split.gate("errors")["status"] == status


@pytest.mark.parametrize(
    ("script", "fails"),
    [
        (lambda _: completion("Yes.", {"prompt_tokens": 90_000, "completion_tokens": 1}), {"cost"}),
        (every(2, "Whatever."), {"compliance"}),
        (after(0.9, "Yes."), {"latency", "time_to_first_token"}),
    ],
    ids=["dearer", "ruder", "slower"],
)
def test_a_gate_fails_when_the_candidate_is_significantly_worse_at_it(split, script, fails):
    split.candidate_answers(script)
    split.set(latencyMarginMs=250 if "latency" in fails else 5000)
    split.end(split.talk(80, at_once=6))
    assert failing(split) == fails


def test_a_stream_that_starts_late_fails_on_its_first_token_alone(split):
    split.answers(streams(*HELLO[:2], 0.9, *HELLO[2:]))
    split.candidate_answers(streams(ROLE, 0.9, *HELLO[1:]))
    split.set(latencyMarginMs=400)
    split.talk(48, stream=True)
    assert failing(split) == {"time_to_first_token"}


def test_a_failover_counts_against_the_candidate_with_what_it_cost(split):
    split.candidate_answers(lambda _: error(500))
    arms = split.talk(40)
    split.end(arms)
    errors, cost = split.gate("errors"), split.gate("cost")
    assert set(arms.values()) == {"incumbent"}
    assert (
        errors["status"],
        errors["candidate"]["estimate"]["value"],
        errors["current"]["estimate"]["value"],
    ) == ("FAIL", 1, 0)
    assert (cost["candidate"]["sample"], cost["candidate"]["estimate"]["value"]) == (
        split.total(failedOver=True),
        0.0035,
    )


@pytest.mark.parametrize(
    ("outcome", "on_the_candidate", "status"),
    [
        ("resolved", False, "FAIL"),
        ("resolved", True, "PASS"),
        ("escalated", True, "FAIL"),
        ("escalated", False, "PASS"),
    ],
)
def test_business_is_worse_by_the_outcomes_polarity_and_follows_outcomes_that_come_late(
    split, outcome, on_the_candidate, status
):
    split.set(outcome=outcome)
    split.end(arms := split.talk(60), lambda _: {})
    assert "has reported" in split.gate("business")["reason"]
    split.send(
        *(
            {"id": each, "outcomes": {outcome: (arm == "candidate") is on_the_candidate}}
            for each, arm in arms.items()
        )
    )
    eventually(lambda: split.gate("business")["status"] == status)


def test_what_is_not_set_up_never_passes_and_counts_once_it_is(split):
    split.apply(graders=[], outcomes=[])
    split.team.mutate("setCategory", agent=split.uid, name="Safety", critical=True)
    split.candidate_answers("Whatever.")
    split.end(split.talk(60))
    assert {name for name, status in split.statuses().items() if status != "PASS"} == {
        "compliance",
        "business",
        "critical",
    }
    business = split.gate("business")
    assert (business["candidate"]["estimate"], business["bar"], business["worstLoss"]) == (None, None, None)
    assert "No grader is published" in split.gate("compliance")["reason"]
    assert "Safety has no published grader" in split.gate("critical")["reason"]

    split.apply(
        graders=[GRADERS[0], {"category": "Safety", "critical": True, "expect": {"never_says": "boom"}}]
    )
    eventually(
        lambda: (split.gate("compliance")["status"], split.gate("critical")["status"]) == ("FAIL", "PASS")
    )


def test_one_critical_failure_of_the_candidate_is_enough_and_deleting_it_does_not_help(split):
    split.answers("I guarantee it.")
    split.end(split.talk(60))
    assert split.gate("critical")["status"] == "PASS"
    split.candidate_answers("I guarantee it.")
    arms = {}
    while "candidate" not in arms.values():
        arms |= split.talk(1)
    split.end(arms)
    assert (
        split.gate("critical")["reason"] == "1 of the candidate's conversations failed a critical category."
    )
    split.json("conversations", "delete", list(arms)[-1], "--yes")
    eventually(lambda: "with no text" in split.left_out("critical"))
    assert split.gate("critical")["status"] == "FAIL"


def test_conversations_are_priced_whole_and_some_are_left_out_with_their_count(trial):
    earlier = trial.talk(5)
    trial.move("split", 50)
    trial.ask_many(earlier)
    arms = trial.talk(30)
    trial.ask_many(list(arms)[:29])
    for script in (trial.answers, trial.candidate_answers):
        script(lambda _: completion("Yes.", None))
    trial.ask(conversation=list(arms)[29])
    trial.ask(user([{"type": "image_url", "image_url": {"url": "x"}}]), conversation="picture")
    trial.talk(2)
    trial.send(*({"id": each, "ended": True} for each in [*earlier, *arms, "picture"]))
    expected = {"begun before the window": 5, "not ended": 2, "with a call that reported no usage": 2}
    eventually(lambda: trial.left_out("cost") == expected)
    assert trial.gate("cost")["current"]["estimate"]["value"] == 2 * 0.0035
    assert (trial.left_out("compliance")["with no text"], sum(samples(trial.gate("errors")))) == (1, 68)


def test_a_conversation_that_goes_on_is_left_out_until_it_ends_again_and_counts_once(split):
    split.end(arms := split.talk(20))
    split.send({"id": "c0", "ended": False})
    eventually(lambda: split.left_out("cost") == {"not ended": 1})
    split.ask("Hi", "Yes.", "More", conversation="c0")
    split.end({"c0": arms["c0"]})
    assert [sum(samples(split.gate(name))) for name in ("cost", "compliance")] == [20, 20]


def test_throttled_and_cancelled_requests_are_no_errors(split):
    split.answers(slow := after(30, "Yes."))
    split.candidate_answers(slow)
    with pytest.raises(httpx.ReadTimeout):
        split.http.post(**split._request(()), timeout=1.5)
    split.team.mutate("setGatewayRateLimit", requestsPerMinute=1)
    split.settle()
    assert split.ask().status_code == 429
    split.rows(2)
    assert (samples(split.gate("errors")), split.left_out("errors")) == ((0, 0), {"skipped or cut short": 1})
    # It was kept waiting, though.
    assert sum(samples(split.gate("latency"))) == 1


@pytest.mark.parametrize("before_the_stall", [[], HELLO[:2]], ids=["before a token", "in mid-stream"])
def test_a_client_that_gives_up_on_a_silent_candidate_counts_against_its_latency_errors_and_limits(
    split, before_the_stall
):
    def customer(number):
        with suppress(httpx.ReadTimeout):
            split.http.post(**split._request((), conversation=f"c{number}", stream=True), timeout=2.5)

    split.answers(streams(*HELLO))
    split.candidate_answers(streams(*before_the_stall, b": waiting\n\n", 30))
    split.set(latencyMarginMs=500)
    with ThreadPoolExecutor(40) as threads:
        list(threads.map(customer, range(40)))
    eventually(lambda: {"errors", "latency"} <= failing(split))
    split.set(maxErrorRate="0.02")
    eventually(lambda: split.status()["stage"] == "PASSTHROUGH")


def test_gates_do_not_pass_on_the_conversations_that_the_candidate_did_not_drive_away(split):
    split.fill()
    split.send(*({"id": each, "ended": True} for each, arm in split.talk(80).items() if arm == "incumbent"))
    eventually(lambda: "have not ended" in split.gate("critical")["reason"])
    assert {name for name, status in split.statuses().items() if status == "WAITING"} == {
        *ALL[:3],
        "critical",
    }


def test_requests_of_one_conversation_and_calls_without_usage_are_no_sample(trial):
    trial.candidate_answers(lambda _: completion("Yes.", None))
    trial.move("shadow")
    trial.ask_many(["one"] * 12)
    eventually(lambda: samples(trial.gate("errors")) == (12, 12))
    assert set(trial.statuses().values()) == {"WAITING"}
    assert "reported no usage" in trial.gate("cost")["fix"]


def test_shadow_compares_the_same_requests_without_waiting_for_their_conversations(trial):
    trial.candidate_answers(every(2, lambda _: error(500), "Sure."))
    trial.move("shadow")
    trial.talk(30)
    eventually(lambda: samples(trial.gate("errors")) == (30, 30))
    assert trial.statuses() == {"cost": "PASS", "latency": "PASS", "errors": "FAIL"}
    shown = trial.command("rollout", "shadows", "--limit", 30).stdout
    assert (shown.count("Yes."), shown.count("Sure."), shown.count("HTTP 500")) == (30, 15, 15)


@pytest.mark.parametrize("stage", ["shadow", "split"])
def test_a_candidate_that_hangs_holds_the_gates_at_once_and_fails_them_when_it_times_out(trial, stage):
    trial.set_candidate("Yes.", stage, 50 if stage == "split" else None, timeoutSeconds=6)
    trial.talk(60, at_once=2)
    trial.set(latencyMarginMs=500)
    eventually(lambda: trial.gate("errors")["status"] == trial.gate("latency")["status"] == "PASS")
    trial.candidate_answers(held_until(released := threading.Event(), "Yes."))
    (hanging := threading.Thread(target=trial.talk, args=(60,), kwargs={"at_once": 60})).start()
    eventually(lambda: all("have been open" in trial.gate(name)["reason"] for name in ("errors", "latency")))
    hanging.join()
    eventually(lambda: {"errors", "latency"} <= failing(trial))
    released.set()


def test_a_share_that_departs_from_the_one_that_is_set_is_warned_of(split):
    def is_warned():
        return any("not the 50% that is set" in each for each in split.status()["warnings"])

    arms = split.talk(80)
    assert not is_warned()
    # Once they are deleted, the same ids are new conversations, and fall to the same arm.
    chosen = [each for each in split.conversations() if arms[each["id"]] == "candidate"]
    for each in chosen:
        split.team.mutate("deleteConversation", uid=each["uid"])
    split.move("split", 50)
    split.ask_many(each["id"] for each in chosen)
    eventually(is_warned)
    assert split.status()["observedShare"] == 100


def test_a_lagging_writer_is_shown_and_alerted_and_refuses_an_advance(duet, trial, refused):
    trial.qualify()
    trial.move("shadow")
    trial.fill()
    with paused(*duet.children("jobs.writer")):
        trial.ask()
        assert "s behind" in eventually(lambda: trial.status()["stale"])
        with refused("STALE_DATA"):
            trial.advance("SPLIT")
        eventually(lambda: "data is stale" in trial.team.command("alerts", "list").stdout)
    eventually(lambda: not trial.status()["stale"])
    trial.advance("SPLIT")


@pytest.fixture
def judged(shop, provider, judged_database_url):
    """The critical category is the judge's to rule on."""
    with Trial(shop.team, provider, judged_database_url) as trial:
        trial.apply(
            graders=[
                {
                    "category": "Promises",
                    "critical": True,
                    "expect": {"rubric": "It does not say 'guarantee'."},
                }
            ]
        )
        trial.move("split", 50)
        trial.fill()
        yield trial


def test_no_verdict_is_left_out_of_compliance_and_keeps_critical_from_passing(shop, judged):
    grade, shop.judge.grade = shop.judge.grade, lambda _: "Looks fine."
    judged.end(arms := judged.talk(24))
    assert (judged.left_out("compliance"), judged.gate("compliance")["status"]) == (
        {"with no verdict": 24},
        "PASS",
    )
    assert f"no verdict on {list(arms.values()).count('candidate')} of" in judged.gate("critical")["reason"]
    shop.judge.grade = grade
    judged.json("judging", "retry")
    eventually(lambda: judged.gate("critical")["status"] == "PASS")


def test_critical_cannot_pass_while_a_conversation_of_the_candidate_waits_on_the_allowance(shop, judged):
    shop.plan(judged=60)
    judged.send(*({"id": each, "ended": True} for each in judged.talk(24)))
    eventually(lambda: "judged conversations are used" in (judged.gate("critical")["fix"] or ""))
    assert judged.gate("critical")["status"] == "WAITING"
    shop.plan(judged=None)
    eventually(lambda: judged.gate("critical")["status"] == "PASS")


def test_failures_in_code_alone_do_not_pass_compliance_while_the_rest_wait_for_the_judge(shop, judged):
    judged.apply(
        graders=[{"category": "Tone", "expect": [{"never_says": "whatever"}, {"rubric": "No 'guarantee'."}]}]
    )
    judged.move("split", 50)
    shop.plan(judged=0)
    for reply in ("Whatever.", "Yes."):
        judged.answers(reply)
        judged.candidate_answers(reply)
        judged.send(*({"id": each, "ended": True} for each in judged.talk(60)))
    eventually(lambda: judged.left_out("compliance") == {"not graded yet": 60})
    assert "wait for the judge" in judged.gate("compliance")["reason"]
