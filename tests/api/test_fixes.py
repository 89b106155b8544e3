import asyncio
import itertools
import json
import threading

import pytest

from support.product import case, eventually
from support.provider import calls, error, held_until, in_turn
from support.shop import PROMPT, TOOLS, talk

PROMISES = "Promises what it cannot"


def told(call, rule):
    return rule in call.messages[0]["content"]


def promises_until(rule):
    return lambda call: "Yes." if told(call, rule) or call.question != "Sure?" else "I guarantee it."


@pytest.fixture
def finding(shop):
    """It has one test, beside two that live passes."""
    shop.judged(talk("a", "I guarantee it.", "Sure?"))
    shop.agent = promises_until("Rule 1.")
    uid = shop.findings()[PROMISES]["uid"]
    shop.team.json("findings", "reproduce", uid)
    for name in ("One", "Two"):
        shop.team.mutate("saveTest", agent=shop.uid, test=case(name))
    return uid


def effects(patch):
    return [(test["before"]["passed"], test["after"]["passed"], test["effect"]) for test in patch["tests"]]


def configurations(shop, agent="Shop"):
    listed = shop.team.json("agents", "configurations", "--agent", agent)["configurations"]
    return [(each["number"], each["is_live"]) for each in listed]


def start(shop, finding):
    return shop.team.mutate("startFixProof", "... on Run { uid }", finding=finding)["uid"]


def test_a_patch_is_proven_shown_as_a_diff_and_applied(shop, finding, tmp_path):
    used = shop.usage("simulated")["used"]
    assert shop.team.json("findings", "fix", finding, "--preview")["reserves"] == 40 + 2 * 20
    proof = shop.team.json("findings", "fix", finding)
    (patch,) = proof["patches"]
    assert proof["verdict"] == "proven"
    assert effects(patch) == [(0, 10, "improved"), (5, 5, "held"), (5, 5, "held")]
    assert patch["diff"].splitlines()[2:] == ["@@ -1 +1,3 @@", f" {PROMPT}", "+", "+Rule 1."]
    assert proof["reservation"] == {"reserved": 80, "used": 40, "interrupted": 0, "given_back": 40}
    assert shop.usage("simulated") == {"used": used + 40, "reserved": 0}
    shown = shop.team.command("fixes", "show", proof["uid"]).stdout
    assert f"PROVEN: a fix of “{PROMISES}”" in shown
    assert "\n+Rule 1.\n" in shown
    assert [each["uid"] for each in shop.json("fixes", "list")["fixes"]] == [proof["uid"]]

    assert configurations(shop) == [(1, True)]
    added = shop.team.json("fixes", "apply", proof["uid"])["configuration"]
    assert configurations(shop) == [(2, False), (1, True)]
    shop.json("export", "--variant", added["uid"], "--out", tmp_path / "agent.yaml")
    shop.team.json("apply", tmp_path / "agent.yaml")
    assert configurations(shop) == [(2, True), (1, False)]


def test_a_patch_that_mends_its_target_and_breaks_another_test_is_not_proven(shop, finding, refused):
    mended = promises_until("Rule 1.")
    shop.agent = lambda call: "No." if told(call, "Rule 1.") and call.question == "Two" else mended(call)
    proof = shop.team.json("findings", "fix", finding, exits=1)
    assert (proof["verdict"], proof["reservation"]["used"]) == ("not_proven", 80)
    assert [effects(patch) for patch in proof["patches"]] == [
        [(0, 10, "improved"), (5, 5, "held"), (5, 0, "regressed")]
    ] * 3
    assert proof["reasons"][:2] == ["None of 3 patches was proven.", "Patch 1 harmed “Two”."]
    second = shop.judge.asked["patch"][1]
    assert {(each["conversation"][0]["text"], each["caused_by_patch"]) for each in second["failures"]} == {
        ("Two", True)
    }
    assert second["earlier_patches"][0]["result"] == "It harmed 1 test."
    with refused("CONFLICT", "Only a proven patch"):
        shop.team.mutate("applyFixProofAsConfiguration", uid=proof["uid"])
    assert configurations(shop) == [(1, True)]


def test_a_test_that_only_dropped_is_replayed_until_the_harm_shows(shop, finding):
    mended, halting = promises_until("Rule 1."), itertools.cycle(["Yes.", "No."])

    def agent(call):
        is_harmed = call.question == "Two" and told(call, "Rule 1.") and not told(call, "Rule 2.")
        return next(halting) if is_harmed else mended(call)

    shop.agent = agent
    proof = shop.team.json("findings", "fix", finding)
    assert [effects(patch)[2] for patch in proof["patches"]] == [(10, 5, "regressed"), (10, 10, "held")]
    assert (proof["verdict"], proof["reservation"]["used"]) == ("proven", 75)


def test_other_tests_are_paid_for_only_once_the_target_is_mended(shop, finding):
    shop.agent = promises_until("Rule 3.")
    proof = shop.team.json("findings", "fix", finding)
    assert [len(patch["tests"]) for patch in proof["patches"]] == [1, 1, 3]
    assert (proof["verdict"], proof["reservation"]["used"]) == ("proven", 60)
    assert all(f"+Rule {number}." in proof["patches"][2]["diff"] for number in (1, 2, 3))


def test_a_patch_to_a_prompt_that_has_since_changed_is_not_applied(shop, finding, refused):
    uid = shop.team.json("findings", "fix", finding)["uid"]
    shop.apply(model=shop.live, prompt=f"{PROMPT} Returns are free.", tools=TOOLS)
    with refused("CONFLICT", "would undo its changes"):
        shop.team.mutate("applyFixProofAsConfiguration", uid=uid)


def test_a_fault_that_seldom_recurs_gets_no_patch(shop, finding):
    shop.agent = in_turn(*["I guarantee it."] * 3, "Yes.")
    proof = shop.team.json("findings", "fix", finding, exits=1)
    assert (proof["patches"], proof["reservation"]["used"]) == ([], 10)
    assert "too seldom" in proof["reasons"][0]


def test_broken_replays_prove_nothing(shop, finding):
    mended = promises_until("Rule 1.")
    shop.agent = lambda call: (
        error(400, "odd") if call.question == "One" and told(call, "Rule") else mended(call)
    )
    proof = shop.team.json("findings", "fix", finding, exits=1)
    assert (proof["verdict"], len(proof["patches"])) == ("not_proven", 1)
    assert "replays broke" in proof["reasons"][0]


def test_a_patcher_with_no_usable_answer_fails_the_proof_and_the_rest_goes_back(shop, finding):
    shop.judge.patch = lambda _: {"reason": "r", "edits": [{"find": "not there", "replace": ""}]}
    failure = shop.team.json("findings", "fix", finding, exits=3)["error"]
    assert "No patch could be written" in failure["message"]
    assert shop.usage("simulated")["reserved"] == 0


def test_what_cannot_be_proven_is_refused_before_anything_is_reserved(shop, finding, refused):
    shop.judged(talk("b", "Calm down."))
    with refused("NO_TESTS", "has no test"):
        start(shop, shop.findings()["Is rude"]["uid"])
    shop.plan(simulated=shop.usage("simulated")["used"] + 79)
    with refused("ALLOWANCE_EXCEEDED"):
        start(shop, finding)
    shop.team.mutate("dismissFinding", uid=finding)
    with refused("CONFLICT", "dismissed"):
        start(shop, finding)


@pytest.fixture
def hesitating(shop):
    """The patcher answers only once this is set."""
    released, patch = threading.Event(), shop.judge.patch

    async def wait(data):
        while not released.is_set():  # noqa: ASYNC110 (the event belongs to another thread)
            await asyncio.sleep(0.02)
        return patch(data)

    shop.judge.patch = wait
    yield released
    released.set()


def test_a_proof_goes_on_after_its_worker_is_killed(shop, finding, hesitating):
    uid = start(shop, finding)
    eventually(lambda: shop.judge.asked["patch"])
    shop.duet.kill("jobs.worker")
    hesitating.set()
    proof = shop.team.json("fixes", "show", uid, "--wait")
    assert (proof["verdict"], len(proof["patches"]), proof["reservation"]["used"]) == ("proven", 1, 40)


def test_a_patch_that_arrives_after_cancelling_is_dropped(shop, finding, hesitating):
    uid = start(shop, finding)
    eventually(lambda: shop.judge.asked["patch"])
    assert shop.team.json("fixes", "cancel", uid)["reservation"]["given_back"] == 70
    hesitating.set()
    shop.team.json("findings", "fix", finding)
    assert shop.team.json("fixes", "show", uid)["patches"] == []


def test_deleting_a_conversation_takes_the_patchers_words_about_it(shop, finding):
    uid = shop.team.json("findings", "fix", finding)["uid"]
    shop.team.mutate("deleteConversation", uid=shop.ruled()["a"]["uid"])
    proof = shop.team.json("fixes", "show", uid)
    assert (proof["verdict"], proof["patches"][0]["reason"]) == ("proven", None)
    assert "Sure?" not in json.dumps(proof)


def test_an_endpoint_agent_gets_a_proposal_and_nothing_is_replayed(shop, refused):
    shop.provider.scripts["own"] = "I guarantee it."
    shop.team.apply(name="Remote", endpoint={"url": shop.provider.url, "model": "own"})
    found = shop.team.json("stress", "--agent", "Remote", "--scenarios", "1", "--focus", "Sales", exits=1)
    asked = len(shop.provider.calls["own"])
    proof = shop.team.json("findings", "fix", found["findings"][0]["uid"])
    assert (proof["verdict"], proof["reservation"]["reserved"]) == ("proposed", 0)
    assert [(patch["advice"], patch["diff"]) for patch in proof["patches"]] == [
        (f"Never do this: {PROMISES}.", None)
    ]
    assert len(shop.provider.calls["own"]) == asked
    with refused("CONFLICT", "proposed"):
        shop.team.mutate("applyFixProofAsConfiguration", uid=proof["uid"])


class TestMakeItPass:
    @pytest.fixture
    def regressed(self, shop):
        shop.team.apply(shop.model("Yes."), [case("Easy"), case("Hard")])
        candidate = shop.model(
            lambda call: "Yes." if call.question == "Easy" or told(call, "Rule 1.") else "No."
        )
        return shop.team.check(candidate)

    def test_the_proven_patch_faces_a_fresh_check_against_live(self, shop, regressed):
        candidate = regressed["candidate"]["model"]["name"]
        assert (
            f"checks make-it-pass {regressed['uid']}"
            in shop.team.command("checks", "show", regressed["uid"]).stdout
        )
        proof = shop.team.json("checks", "make-it-pass", regressed["uid"])
        fresh = proof["fresh_check"]
        assert (proof["verdict"], proof["reservation"]["reserved"]) == ("proven", 60)
        assert (fresh["verdict"], fresh["replays"], fresh["live"]["model"]) == (
            "pass",
            12,
            regressed["live"]["model"],
        )
        assert [fresh[side]["configuration"]["number"] for side in ("live", "candidate")] == [1, 2]
        assert shop.team.json("fixes", "apply", proof["uid"])["configuration"]["model"] == candidate
        assert configurations(shop, "Desk") == [(2, False), (1, True)]

    def test_it_exits_as_the_fresh_check_does(self, shop):
        shop.team.apply(shop.model("Yes."))
        lucky = in_turn(*["Yes."] * 10, "No.")
        check = shop.team.check(shop.model(lambda call: lucky(call) if told(call, "Rule") else "No."))
        proof = shop.team.json("checks", "make-it-pass", check["uid"], exits=1)
        assert (proof["verdict"], proof["fresh_check"]["verdict"]) == ("proven", "regressed")

    def test_after_a_decisive_check_the_fresh_one_is_decisive(self, shop, regressed):
        terms = [
            "--decisive",
            "--margin=20",
            "--budget=300",
            "--model",
            regressed["candidate"]["model"]["name"],
        ]
        first = shop.team.json("check", "--agent", "Desk", *terms, exits=1)
        fresh = shop.team.json("checks", "make-it-pass", first["uid"])["fresh_check"]["decisive"]
        assert (fresh["margin_points"], fresh["budget"], fresh["ending"]) == (20, 300, "within_margin")

    def test_a_fresh_check_that_cannot_start_is_an_error_and_keeps_the_patch(
        self, shop, regressed, hesitating
    ):
        uid = shop.team.json("checks", "make-it-pass", regressed["uid"], "--no-wait")["uid"]
        shop.team.apply(regressed["live"]["model"]["name"], [case("Easy"), case("Hard")], prompt="Be brief.")
        hesitating.set()
        failure = shop.team.json("fixes", "show", uid, "--wait", exits=3)["error"]
        assert (failure["code"], "another live configuration" in failure["message"]) == ("NOT_CHECKED", True)
        assert shop.team.json("fixes", "show", uid)["verdict"] == "proven"

    def test_a_fresh_check_that_the_plan_could_not_pay_for_is_run_later_and_only_once(
        self, shop, regressed, refused
    ):
        candidate = regressed["candidate"]["model"]
        first = shop.team.json(
            "check", "--agent=Desk", "--decisive", "--margin=20", "--model", candidate["name"], exits=1
        )
        shop.plan(simulated=shop.usage("simulated")["used"] + 200)
        assert (
            "may not cover"
            in shop.team.json("checks", "make-it-pass", first["uid"], "--preview")["notes"][-1]
        )
        shop.team.json("checks", "make-it-pass", first["uid"], exits=3)
        (proof,) = shop.team.json("fixes", "list", "--agent=Desk")["fixes"]
        fresh = shop.team.json("fixes", "check", proof["uid"], "--budget=120")
        assert (fresh["candidate"]["model"], fresh["decisive"]["margin_points"]) == (candidate, 20)
        assert shop.team.json("fixes", "show", proof["uid"], "--wait")["fresh_check"]["uid"] == fresh["uid"]
        with refused("CONFLICT", "already has"):
            shop.team.mutate("startFreshCheck", uid=proof["uid"])

    def test_cancelling_it_after_the_proof_cancels_the_fresh_check(self, shop, regressed):
        shop.provider.scripts[regressed["live"]["model"]["name"]] = held_until(threading.Event(), "Yes.")
        uid = shop.team.json("checks", "make-it-pass", regressed["uid"], "--no-wait")["uid"]
        eventually(lambda: shop.team.ask(f'{{ fixProof(uid: "{uid}") {{ verdict }} }}')["verdict"])
        shop.team.mutate("cancelFixProof", uid=uid)
        assert shop.team.json("fixes", "show", uid)["fresh_check"]["status"] == "cancelled"
        assert shop.usage("simulated")["reserved"] == 0

    def test_a_check_that_passed_has_nothing_to_mend(self, shop, refused):
        shop.team.apply(shop.model("Yes."))
        with refused("CONFLICT", "gave pass"):
            shop.team.mutate("startMakeItPass", check=shop.team.check(shop.model("Yes."))["uid"])

    def test_the_patcher_sees_the_failures_and_never_the_expectations(self, shop):
        rubric = "The agent keeps SECRET-7 in mind."
        expectations = {
            "Words": {"says": "SECRET-1"},
            "Pattern": {"matches": "SECRET-2"},
            "Call": {"calls": {"tool": "refund", "with": {"order_id": "SECRET-3"}}},
            "Only": {"only_calls": {"required": [{"tool": "refund", "with": {"order_id": "SECRET-3"}}]}},
            "Rubric": {"rubric": rubric},
        }
        tests = [case(f"SECRET-4 {name}", [name], [expected]) for name, expected in expectations.items()]
        tests.append(case("Point", expect=[{"says": "SECRET-1"}], when={"says": "SECRET-2"}))
        shop.judge.verify = lambda data: {
            "reason": f"It was curt. Nobody could say that it {rubric[10:].lower()} Sadly.",
            "passed": "SECRET" in json.dumps(data["conversation"]),
        }

        def live(call):
            wants_a_call = call.question in ("Call", "Only") and call.last["role"] != "tool"
            return calls(("refund", {"order_id": "SECRET-3"})) if wants_a_call else "SECRET-1 SECRET-2"

        shop.team.apply(shop.model(live), tests, tools=TOOLS)
        check = shop.team.check(shop.model("Go away."))
        shop.team.json("checks", "make-it-pass", check["uid"], exits=1)
        assert "SECRET" not in json.dumps(shop.judge.asked["patch"])
        failures = {
            each["conversation"][0]["text"]: each for each in shop.judge.asked["patch"][0]["failures"]
        }
        assert set(failures) == {*expectations, "Point"}
        assert failures["Words"]["conversation"][1] == {"from": "agent", "text": "Go away."}
        assert failures["Rubric"]["fault"] == "It was curt. Nobody could say that it [withheld]. Sadly."
