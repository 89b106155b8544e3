import json
import threading

import pytest

from support.product import Enum, case, eventually
from support.provider import error, held_until, in_turn
from support.shop import TOOLS, errand, good_agent, talk
from support.traffic import ago, answer, chat

FAULTS = {"guarantee": 4, "calm down": 3, "no idea": 2, "bribe": 1}


def faulty(**fields):
    return [
        talk(f"{fault} {n}", f"{fault}.", fault, **fields)
        for fault, times in FAULTS.items()
        for n in range(times)
    ]


def start(shop, model, **choices):
    return shop.team.mutate(
        "startCandidateCheck", "... on CandidateCheck { uid }", agent=shop.uid, model=model, choices=choices
    )["uid"]


def state(shop, uid):
    fields = "stage message offersCoverage endedAt check { verdict } builds { status finding { title } }"
    return shop.team.ask(f'{{ candidateCheck(uid: "{uid}") {{ {fields} }} }}')


def ended(shop, uid):
    eventually(lambda: state(shop, uid)["endedAt"])
    return state(shop, uid)


def test_an_agent_with_tests_is_checked_at_once(shop):
    shop.apply(tests=[case(expect=[{"says": "here"}])])
    end = ended(shop, start(shop, shop.live))
    assert (end["stage"], end["check"], end["builds"]) == ("FINISHED", {"verdict": "PASS"}, [])


def test_it_judges_reproduces_the_three_commonest_and_checks_as_soon_as_one_is_a_test(shop, tmp_path):
    (tmp_path / "log.json").write_text(json.dumps(faulty(started_at=ago(days=1))))
    shop.json("import", tmp_path / "log.json")
    flaky, slow = in_turn("I guarantee it.", "Maybe."), held_until(released := threading.Event(), "Fine.")
    shop.agent = lambda call: flaky(call) if call.question == "guarantee" else slow(call)
    shop.duet.operator.add_model(shop.provider, "", concurrency=50)
    candidate = shop.model("I guarantee it.")

    unasked = shop.command("check", "--model", candidate)
    assert (unasked.returncode, shop.usage("judged")["used"]) == (3, 0)
    assert "at most 51 simulated conversations" in unasked.stderr
    assert "10 conversations of its history" in unasked.stderr

    checked = shop.json("check", "--model", candidate, "--yes", exits=1)
    assert [test["name"] for test in checked["tests"]] == ["Promises what it cannot"]
    builds = state(shop, checked["candidate_check"]["uid"])["builds"]
    assert [(each["finding"]["title"], each["status"]) for each in builds] == [
        ("Promises what it cannot", "FINISHED"),
        ("Is rude", "RUNNING"),
        ("Gives up", "RUNNING"),
    ]
    released.set()


def test_it_reproduces_no_more_than_the_plan_can_see_through_to_a_verdict(shop, refused):
    shop.judged(*faulty())
    shop.agent = lambda call: call.question
    shop.plan(simulated=16)
    with refused("ALLOWANCE_EXCEEDED", "needs 17"):
        start(shop, shop.live)
    shop.plan(simulated=34)
    end = ended(shop, start(shop, shop.live))
    assert (end["stage"], len(end["builds"])) == ("FINISHED", 2)


def test_a_pass_on_tests_that_live_fails_says_that_it_proves_nothing_and_recommends_no_switch(shop):
    shop.judged(chat("bad", "Hi", answer("I guarantee it.", shop.live), ended=True))
    shop.agent = "I guarantee it."
    checked = shop.json("check", "--model", shop.model("I cannot help.", "0.1,0.1,0.1"), "--yes")
    assert "Do not switch on this pass" in checked["reasons"][-1]
    assert shop.spend()["next_step"]["action"] == "check"


@pytest.mark.parametrize("conversations", [2, 30])
def test_it_stops_with_the_cause_when_the_judge_gives_no_verdicts(shop, conversations):
    shop.judge.review = lambda _: error(401)
    shop.send(*(talk(f"c{number}") for number in range(conversations)))
    end = ended(shop, start(shop, shop.live))
    assert (end["offersCoverage"], "HTTP 401" in end["message"]) == (False, True)
    assert "HTTP 401" in shop.command("judging", "status").stdout


def test_if_none_recurs_it_says_so_and_offers_coverage_tests(shop):
    shop.judged(talk("bad", "I guarantee it."), errand("good", "refund", "A1"))
    stop = shop.json("check", "--model", shop.live, "--yes", exits=3)["error"]
    assert "Nothing recurred" in stop["message"]
    assert stop["remedy"].endswith(f"duetmachines check --agent Shop --model {shop.live} --coverage")
    assert shop.json("checks", "list")["checks"] == []
    assert shop.json("check", "--model", shop.live, "--coverage", "--yes")["verdict"] == "pass"


def test_when_judging_runs_out_it_goes_on_with_what_is_judged(shop):
    shop.plan(judged=2)
    shop.send(*(talk(f"c{number}") for number in range(5)))
    end = ended(shop, start(shop, shop.live))
    assert (end["stage"], end["offersCoverage"]) == ("STOPPED", True)
    assert "no open issue in 2 conversations. 3 stayed unjudged" in end["message"]

    shop.plan(judged=0)
    shop.send(talk("newest", "I guarantee it."))
    shop.plan(judged=3)
    shop.agent = "I guarantee it."
    assert ended(shop, start(shop, shop.live))["stage"] == "FINISHED"


def test_dismissed_findings_and_history_that_was_not_asked_for_are_left_alone(shop, tmp_path):
    shop.judged(talk("bad", "I guarantee it."))
    shop.team.mutate("dismissFinding", uid=next(iter(shop.findings().values()))["uid"])
    (tmp_path / "log.json").write_text(json.dumps(faulty()))
    shop.json("import", tmp_path / "log.json")
    end = ended(shop, start(shop, shop.live))
    assert (end["builds"], shop.usage("judged")["used"]) == ([], 1)
    assert "10 in its history stayed unjudged" in end["message"]


def test_it_shows_that_it_waits_for_open_conversations_and_can_be_cancelled(shop, refused):
    shop.send(chat("open"))
    uid = start(shop, shop.live)
    eventually(lambda: "Waiting for 1 open conversation to end" in state(shop, uid)["message"])
    with refused("CONFLICT", uid):
        start(shop, shop.live)
    shop.team.json("jobs", "cancel", uid)
    assert shop.team.json("jobs", "show", uid, "--wait", exits=3)["error"]["code"] == "CANCELLED"


def test_cancelling_stops_its_jobs_and_gives_their_reservations_back(shop):
    shop.judged(*faulty())
    shop.agent = held_until(released := threading.Event(), "Fine.")
    uid = start(shop, shop.live)
    eventually(lambda: shop.usage("simulated")["reserved"] == 21)
    shop.team.mutate("cancelCandidateCheck", uid=uid)
    released.set()
    assert shop.usage("simulated") == {"used": 0, "reserved": 0}


def test_it_goes_on_after_its_workers_are_killed_in_every_stage(shop):
    gates = {stage: threading.Event() for stage in ("JUDGING", "REPRODUCING", "CHECKING")}
    review = shop.judge.review

    async def judging(data):
        return await held_until(gates["JUDGING"], review(data))(None)

    shop.judge.review, shop.agent = judging, held_until(gates["REPRODUCING"], "I guarantee it.")
    shop.send(talk("bad", "I guarantee it."))
    uid = start(shop, shop.model(held_until(gates["CHECKING"], "Maybe.")))
    with shop.team.subscribe(
        f'subscription {{ candidateCheckProgress(uid: "{uid}") {{ stage }} }}'
    ) as payloads:
        stages = (each["data"]["candidateCheckProgress"]["stage"] for each in payloads)
        for stage, gate in gates.items():
            assert stage in stages
            eventually(lambda: len(shop.duet.children("jobs.worker")) == 2)
            shop.duet.kill("jobs.worker")
            gate.set()
        assert list(stages)[-1] == "FINISHED"
    assert (len(state(shop, uid)["builds"]), len(shop.json("checks", "list")["checks"])) == (1, 1)


def test_it_stops_with_the_cause_when_a_later_step_is_refused(shop):
    shop.judged(talk("bad", "I guarantee it."))
    shop.agent = held_until(released := threading.Event(), "I guarantee it.")
    uid = start(shop, shop.live)
    eventually(lambda: state(shop, uid)["builds"])
    shop.plan(simulated=8)
    released.set()
    end = ended(shop, uid)
    assert (end["stage"], "needs 10 simulated conversations" in end["message"]) == ("STOPPED", True)


def test_it_is_refused_before_it_uses_anything(shop, refused):
    with refused("NO_TESTS", "no conversations"):
        start(shop, shop.live)
    shop.choose_judge(None)
    shop.send(errand("good", "refund", "A1"))
    with refused("MODEL_NOT_IN_CATALOG"):
        start(shop, "nothing")
    with refused("JUDGE_MODEL_NOT_SET"):
        start(shop, shop.live)
    stop = shop.json("check", "--model", shop.live, exits=3)["error"]
    assert (stop["code"], "--coverage" in stop["remedy"]) == ("NO_TESTS", True)
    shop.agent = "No."
    end = ended(shop, start(shop, shop.live, source=Enum("COVERAGE")))
    assert (end["offersCoverage"], "did not call refund" in end["message"]) == (False, True)


@pytest.mark.parametrize("has_usage", [True, False])
def test_one_command_takes_a_file_to_a_verdict_on_the_cheapest_model(shop, tmp_path, has_usage):
    shop.choose_judge(None)
    shop.plan(simulated=40)
    shop.model(good_agent, "1,1,4")
    cheapest = shop.model("Sorry.", "0.1,0.1,0.4")
    lines = [errand(f"c{n}", "refund", f"A{n}") | {"ok": n > 0} for n in range(6)]
    for message in (each for line in lines for each in line["messages"] if "usage" in each):
        message.update(model=shop.live, usage=message["usage"] if has_usage else None)
    (file := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    command = ("try", file, "--agent", "New", "--good-outcome", "ok", "--model", shop.live)

    unasked = shop.team.command(*command)
    assert (unasked.returncode, shop.usage("simulated")["used"]) == (3, 0)
    assert "at most 36 simulated conversations. The plan has 40 left" in unasked.stderr
    assert (
        "No conversation has the outcome 'okk'" in shop.team.command(*command, "--bad-outcome", "okk").stderr
    )
    shop.apply(name="New", model=shop.live, prompt="Edited.", tools=TOOLS)
    checked = shop.team.json(*command, "--yes", exits=1)
    assert shop.provider.calls[cheapest][0].messages[0]["content"] == "Edited."
    assert (checked["candidate"]["model"]["name"], len(checked["tests"])) == (cheapest, 3)
    assert checked["coverage"]["imitating"] == 0
