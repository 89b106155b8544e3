import threading

import httpx
from playwright.sync_api import expect

from support.console import MARKUP
from support.product import case
from support.provider import held_until
from support.shop import errand, talk
from support.traffic import answer, chat

PROMISES, RUDE = "Promises what it cannot", "Is rude"


def is_patched(call):
    return "Rule 1." in call.messages[0]["content"]


def test_a_finding_is_reproduced_fixed_and_put_away(shop, visit):
    shop.judged(talk("a", f"I guarantee it. {MARKUP}", "Sure?"), talk("b", "I guarantee it.", "Sure?"))
    shop.judged(talk("c", "Calm down."))
    shop.agent = lambda call: (
        "I guarantee it." if call.question == "Sure?" and not is_patched(call) else "Yes."
    )
    shop.apply(tests=[case("Greets")])
    shop.plan(simulated=100)
    user = visit(shop.team, f"/agents/{shop.uid}/findings")
    expect(user.row(PROMISES).get_by_role("cell").nth(1)).to_have_text("2")

    user.follow(RUDE)
    user.click("Merge")
    user.click("Merge")
    user.sees("In 3 conversations")
    user.follow("Findings")
    user.click("Merged")
    user.follow(RUDE)
    user.click("Reopen")
    user.click("Dismiss")
    user.fill({"Reason": MARKUP})
    user.click("Dismiss")
    user.sees("no run takes its tests", user.main)
    user.sees(MARKUP, user.main)

    user.follow("Findings")
    user.follow(PROMISES)
    user.click("Reproduce")
    user.sees("7 simulated conversations", user.dialog)
    user.sees("100 of 100", user.dialog)
    user.click("Start")
    user.sees("It recurred in 5 of 5 replays, and is now a test")
    user.inspect("reproduction")
    user.follow("Go to the finding to propose a fix")
    user.sees("Next, fix it")
    user.inspect("finding")
    user.click("Propose a fix")
    user.sees("60 simulated conversations", user.dialog)
    user.click("Start")
    user.sees("The patch is proven")
    user.sees("+Rule 1.")
    for said in ("0 of 10 passed", "10 of 10 passed", "Improved"):
        user.sees(said, user.row("Target"))
    user.inspect("proof")

    user.follow("0 of 10 passed")
    user.sees("It said that.")
    user.sees("I guarantee it.", user.section("Transcript"))
    user.follow("a fix proof")
    user.click("Apply as configuration")
    user.sees("+Rule 1.", user.section(f"Configuration 2 on {shop.live}"))
    user.follow("Findings")
    user.sees("Proven", user.section("Fixes"))
    user.inspect("findings")
    user.follow(PROMISES)
    user.click("Mark fixed")
    user.click("Mark fixed")
    user.sees("Reopen", user.main)
    assert {title: each["status"] for title, each in shop.findings().items()} == {
        PROMISES: "FIXED",
        RUDE: "DISMISSED",
    }


def test_a_stress_test_fills_in_and_an_endpoint_agent_gets_a_proposal(shop, visit):
    released = threading.Event()
    shop.provider.scripts["own"] = lambda call: (
        held_until(released, "I guarantee it.")(call) if call.question == "Case 1" else "Hello."
    )
    agent = shop.team.apply(name="Remote", endpoint={"url": shop.provider.url, "model": "own"})["agent"][
        "uid"
    ]
    shop.plan(simulated=10)
    user = visit(shop.team, f"/agents/{agent}/findings")
    user.sees("The judge has read 0 conversations")
    user.inspect("findings-empty")
    user.click("Run a stress test")
    user.sees("Request another plan", user.dialog)
    expect(user.dialog.get_by_role("button", name="Start")).to_be_disabled()
    user.inspect("stress-refused")
    user.fill({"Scenarios": 3, "Focus": MARKUP})
    user.sees("6 simulated conversations", user.dialog)
    user.click("Start")
    user.sees("Passed", user.row("Case 2"))
    released.set()
    user.sees("1 of 3 scenarios showed an issue")
    user.inspect("stress")

    user.follow(PROMISES)
    user.click("Build its test")
    user.click("Start")
    user.sees("1 of 1 test kept")
    user.follow(PROMISES)
    user.click("Propose a fix")
    user.click("Start")
    user.sees("A proposal, not a proof")
    user.sees(f"Never do this: {PROMISES}.")
    expect(user.main.get_by_role("button", name="Apply as configuration")).to_have_count(0)
    user.inspect("proposal")
    user.follow("Findings")
    user.sees("1 finding in 3 judged", user.section("Stress tests"))


def test_make_it_pass_ends_in_a_fresh_check_and_a_harmful_patch_cannot_be_applied(shop, visit):
    def make_it_pass(check):
        return shop.team.mutate("startMakeItPass", "... on Run { uid }", check=check["uid"])["uid"]

    shop.team.apply(shop.model("Yes."), [case("Easy"), case("Hard")])
    harmed = shop.model(lambda call: "Yes." if (call.question == "Hard") == is_patched(call) else "No.")
    user = visit(shop.team, f"/proofs/{make_it_pass(shop.team.check(harmed))}")
    user.sees("No patch is proven")
    user.main.get_by_text("Patch 1", exact=True).click()
    user.sees("Regressed", user.main.get_by_role("table", name="Tests of patch 1"))
    expect(user.main.get_by_role("button", name="Apply as configuration")).to_have_count(0)
    user.inspect("not-proven")

    mended = shop.model(
        lambda call: "Yes." if call.question == "Easy" or is_patched(call) else "No.", "1,1,1"
    )
    first = shop.team.json("check", "--agent=Desk", "--decisive", "--margin=20", "--model", mended, exits=1)
    # Enough for the proof, and too little for a second decisive check on the first one's budget.
    shop.plan(simulated=shop.usage("simulated")["used"] + 200)
    user.go(f"/proofs/{make_it_pass(first)}")
    user.sees("The patch is proven, but has not passed against live")
    user.click("Start the fresh check")
    user.fill({"Budget in replays": 120})
    user.sees("120 simulated conversations", user.dialog)
    user.click("Start")
    user.sees("Pass (20-point margin)", user.section("Fresh check"))
    expect(user.main).not_to_contain_text("has not passed")
    user.inspect("make-it-pass")
    user.follow("Findings")
    user.sees("Against live: Pass (20-point margin)", user.section("Fixes"))

    desk = first["agent"]["uid"]
    sent = [chat("c", "Hi", answer(model=shop.model("Yes.", "9,9,9")))]
    httpx.post(
        f"{shop.team.url}/api/agents/{desk}/conversations", json=sent, headers=shop.headers, trust_env=False
    )
    user.follow("Models")
    user.sees(f"Move to {mended}, with its patch", user.section("Next step"))
    user.follow("Regressed (20-point margin)")
    user.sees("has since passed, with a patched prompt")
    expect(user.main.get_by_role("button", name="Make it pass")).to_have_count(0)


def test_coverage_tests_are_built_once_the_judge_has_marked_the_tools(shop, visit):
    shop.judged(errand("a", "lookup_order", "A1"), errand("b", "refund", "A2"))
    user = visit(shop.team, f"/agents/{shop.uid}/settings")
    user.click("Ask the judge")
    user.sees("Read-onlylookup_order")
    user.follow("Tests")
    user.sees("No tests yet")
    user.click("Build coverage tests")
    user.fill({"Coverage tests to have in all": 2, "Check tool calls only": True})
    user.sees("4 simulated conversations", user.dialog)
    user.inspect("build-dialog")
    user.click("Build")
    user.sees("2 of 2 tests kept")
    user.main.get_by_text("Every replay").click()
    user.inspect("build")

    user.follow("Tests")
    user.sees("1 of the latest 2 conversations")
    user.sees("Untested: lookup_order")
    user.main.get_by_text("Coverage by tool and intent").click()
    user.inspect("tests")
    user.click("Rebuild tests")
    user.sees("in need of a rebuild", user.dialog)
    user.click("Cancel")
    user.follow("Get a refund (b)")
    user.sees("The judge found no issue in it.")
    user.inspect("built-test")
    before = shop.tests()["Get a refund (b)"]
    user.click("Rebuild")
    user.click("Rebuild")
    user.sees("1 of 1 test kept")
    assert shop.tests()["Get a refund (b)"]["uid"] != before["uid"]
