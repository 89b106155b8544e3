"""An agent's Models, and the pages of the checks that start there."""

import itertools
import re
import threading

from playwright.sync_api import expect

from support.console import MARKUP, as_role
from support.console_models import (
    LATE,
    OVERPROMISE,
    add_named,
    careful,
    errands,
    generous,
    host,
    marked_up,
    slow,
)
from support.lists import KEY, ModelList, openai
from support.product import Enum, case, eventually
from support.shop import errand, good_agent, talk
from support.traffic import answer, chat


def row_in(visitor, section, text):
    return visitor.section(section).get_by_role("row").filter(has_text=text)


def test_a_member_goes_from_spend_through_two_verdicts_to_a_switch_and_back(shop, visit):
    shop.choose_judge(None)
    agent = host(shop, add_named(shop, "atlas-large", careful, ("2.5", "10")))
    released = threading.Event()
    add_named(shop, "atlas-nano", slow(released), ("0.1", "0.4"))
    add_named(shop, "atlas-mini", careful, ("0.4", "1.6"))
    shop.send(*errands("atlas-large", 20, 5_000_000), chat("unpriced", "Hi", answer(model=MARKUP, cached=0)))
    shop.choose_judge(shop.judge_model)

    member = visit(as_role(shop.team, "MEMBER"), f"/agents/{agent}/models")
    lead = member.section("Next step")
    member.sees("Check atlas-nano", lead)
    member.sees("projected to save $480.00 of the last 30 days' $500.00", lead)
    member.sees("Unpriced", row_in(member, "Spend", MARKUP))
    member.sees("40 calls did not report caching")
    member.click("Check", lead)
    member.sees("40 simulated conversations", member.dialog)
    member.inspect("confirm")
    assert shop.team.simulated()["reserved"] == 0
    member.click("Start the check")

    member.sees("These counts are not a verdict")
    member.sees("3 of 3", member.row("Declines a late refund"))
    member.inspect("check-running")
    released.set()
    member.sees("Regressed", member.section("Verdict"))
    first = member.section("Tests").get_by_role("row").nth(1)
    expect(first).to_contain_text(re.compile("Declines a late refund.*30 days.*5 of 5.*0 of 5.*0.004"))
    member.sees("refunds close after 30 days", member.section("Live"))
    member.sees(OVERPROMISE, member.section("Candidate").locator("[aria-current]"))
    member.sees("The last 30 days' $500.00 would have been $20.00")
    member.inspect("check-regressed")
    member.click("Transcripts", member.row("Looks an order up"))
    member.page.reload()
    member.sees("lookup_order", member.section("Candidate"))
    member.click("Apply as configuration")
    member.sees("It is configuration 2", member.dialog)
    member.click("Done")

    member.follow("Models")
    member.sees("Regressed", row_in(member, "Cheaper models", "atlas-nano"))
    member.sees("Check atlas-mini", lead)
    member.inspect("overview")
    member.click("Make it pass")
    member.sees("100 simulated conversations", member.dialog)
    member.click("Start")
    expect(member.page).to_have_url(re.compile("/proofs/fix_"))

    member.go(f"/agents/{agent}/models")
    member.click("Check", lead)
    member.click("Start the check")
    member.sees("Pass", member.section("Verdict"))
    member.inspect("check-pass")
    member.follow("Models")
    member.sees("Switch to atlas-mini", lead)
    member.click("Switch live", lead)
    member.click("Switch live")
    member.sees("Verified")
    member.sees("atlas-mini", member.page.locator(".frame"))
    member.inspect("switch-hosted")
    member.click("Revert configuration")
    member.click("Revert configuration")
    member.sees("Reverted")
    member.sees("atlas-large", member.page.locator(".frame"))


def test_without_traffic_a_shortlist_is_ranked_and_an_inconclusive_check_is_settled(shop, visit):
    agent = host(shop, add_named(shop, "atlas-large", careful, ("2.5", "10")))
    slips = itertools.chain([True], itertools.repeat(False))
    add_named(
        shop,
        "atlas-mini",
        lambda call: "No." if call.question == LATE and next(slips) else careful(call),
        ("0.4", "1.6"),
    )
    add_named(shop, "atlas-nano", marked_up, ("0.1", "0.4"))
    add_named(shop, "atlas-slow", slow(released := threading.Event()), ("1", "1"))

    owner = visit(shop.team, f"/agents/{agent}/models")
    owner.sees("Check a model from the catalog")
    owner.inspect("overview-no-traffic")
    owner.click("Check several")
    owner.fill({"atlas-nano": True, "atlas-mini": True, "atlas-slow": True})
    owner.sees("120 simulated conversations", owner.dialog)
    owner.click("Start the checks")
    owner.sees("Regressed", owner.row("atlas-nano"))
    owner.sees("Inconclusive", owner.main.get_by_role("row").nth(1))
    owner.click("Stop")
    owner.click("Stop them")
    owner.sees("Cancelled", owner.row("atlas-slow"))
    owner.inspect("shortlist")
    owner.follow("atlas-nano")
    owner.sees(MARKUP, owner.section("Candidate"))
    owner.sees("No priced traffic")
    owner.follow("a shortlist")
    owner.follow("atlas-mini")
    owner.sees("A decisive check can settle it")
    owner.inspect("check-inconclusive")
    owner.sees("Failed.", owner.section("Candidate"))
    owner.fill({"Candidate replay": "Replay 5: passed"})
    owner.sees("store credit", owner.section("Candidate"))

    owner.click("Continue as decisive")
    owner.fill({"Margin, in points": 20, "Budget, in replays": 2})
    owner.sees("could never give a pass", owner.dialog)
    expect(owner.dialog.get_by_role("button", name="Start the check")).to_be_disabled()
    owner.fill({"Budget, in replays": 400})
    owner.sees("400 simulated conversations", owner.dialog)
    owner.click("Start the check")
    owner.sees("Pass at a 20-point margin")
    owner.sees("does not rule out a fall of less than 20 points", owner.section("Verdict"))
    owner.sees("may be from", owner.section("Pass rate against the margin"))
    owner.inspect("check-decisive")

    owner.go(f"/agents/{agent}/models/catalog")
    owner.click("Check", owner.row("atlas-slow"))
    owner.fill({"Make it decisive": True})
    owner.sees("4,000 simulated conversations", owner.dialog)
    owner.inspect("confirm-decisive")
    owner.click("Start the check")
    owner.sees("No round is complete yet")
    owner.click("Stop")
    owner.click("Stop it")
    owner.sees("4,000 reserved")
    owner.sees("It was stopped before it finished")
    released.set()
    owner.go(f"/agents/{agent}/models/checks")
    owner.sees("Pass (20-point margin)", owner.section("Checks"))
    owner.inspect("checks")


def test_an_agent_without_tests_gets_them_first(shop, visit):
    candidate = shop.model(good_agent, "0.1,0.1,0.4")
    shop.send(talk("open", ended=False))
    owner = visit(shop.team, f"/agents/{shop.uid}/models/catalog")

    def start():
        owner.click("Check", owner.row(candidate))
        owner.sees("Shop has no tests yet", owner.dialog)
        owner.sees("51 simulated conversations", owner.dialog)
        owner.click("Start the check")

    start()
    owner.sees("Waiting for 1 open conversation")
    owner.follow("Models")
    owner.follow(f"Tests for a check of {candidate}")
    owner.click("Stop")
    owner.click("Stop it")
    owner.sees("Cancelled by owner@example.com")

    shop.judged(talk("open"), talk("bad", "I guarantee it."), errand("good", "refund", "A1"))
    owner.go(f"/agents/{shop.uid}/models/catalog")
    start()
    owner.sees("Nothing recurred")
    owner.inspect("candidate-check")
    owner.click("Check on coverage tests")
    owner.sees("on those that live passes", owner.dialog)
    owner.inspect("confirm-tests-first")
    owner.click("Start the check")
    owner.sees("has its verdict")
    owner.follow("Open the check")
    owner.sees("Make the change in your own code", owner.section("Verdict"))
    owner.sees("refund", owner.section("What this check covers"))

    owner.follow("Models")
    owner.sees(f"Switch to {candidate}", owner.section("Next step"))
    shop.team.mutate("addSwitch", agent=shop.uid, fromModel=shop.live, toModel=candidate)
    owner.page.reload()
    owner.sees(f"{candidate} is live already", owner.section("Next step"))


def test_it_says_why_a_check_cannot_start_or_proves_nothing(shop, visit):
    shop.agent = "Hello."
    shop.apply(tests=[case(when={"calls": "refund"})])
    shop.team.check(shop.live, shop.name)
    owner = visit(shop.team, f"/agents/{shop.uid}/models")
    owner.sees("No check can start. No test of Shop got to the point")
    owner.click("Rebuild tests")
    owner.click("Rebuild")
    expect(owner.page).to_have_url(re.compile("/builds/"))

    hollow = host(shop, shop.live, [case("Never passes", ["Hi"], [{"says": "Goodbye"}])])
    shop.team.check(shop.model("Hello."), shop.name)
    owner.go(f"/agents/{hollow}/models/checks")
    owner.sees("Proves nothing", owner.section("Checks"))
    owner.section("Checks").get_by_role("link").click()
    owner.sees("Pass, which proves nothing", owner.section("Verdict"))
    expect(owner.section("Verdict").get_by_role("button")).to_have_count(0)
    owner.sees("Fails on both", owner.row("Never passes"))
    owner.inspect("check-hollow")

    shop.plan(simulated=5)
    owner.follow("Models")
    owner.sees("No check can start")
    owner.click("Check", owner.row(shop.live))
    owner.sees("Request another plan", owner.dialog)
    expect(owner.dialog.get_by_role("button", name="Start the check")).to_be_disabled()

    endpoint = shop.team.apply(name="Remote", endpoint=shop.provider.url)["agent"]["uid"]
    owner.go(f"/agents/{endpoint}/models/catalog")
    owner.sees("this agent cannot be checked")
    owner.sees(shop.live, owner.section("Catalog"))
    expect(owner.main.get_by_role("button")).to_have_count(0)


def test_an_admin_watches_releases_and_is_warned_of_a_shutdown(shop, visit):
    agent, operator = host(shop, add_named(shop, "atlas-large", careful, ("2.5", "10"))), shop.duet.operator
    admin = visit(as_role(shop.team, "ADMIN"), f"/agents/{agent}/models/releases")
    admin.click("Turn on")
    admin.fill({"Most checks a month": 1})
    admin.click("Save")
    admin.sees("0 of 1 check used")
    add_named(shop, "atlas-mini", careful, ("0.4", "1.6"))
    eventually(
        lambda: shop.team.ask("{ releaseChecks { nodes { status } } }")["nodes"] == [{"status": "STARTED"}]
    )
    add_named(shop, "atlas-nano", generous, ("0.1", "0.4"))
    admin.sees("Pass", admin.row("atlas-mini"))
    admin.sees("Not checked", admin.row("atlas-nano"))

    ModelList(shop.provider, "openai", [openai("atlas-large", "2099-01-14"), openai("atlas-next")])
    settings = {"apiKey": KEY, "listFormat": Enum("OPENAI")}
    operator.mutate("updateProvider", provider=shop.provider.url, settings=settings)
    try:
        operator.mutate("refreshCatalog", provider=shop.provider.url)
        admin.page.reload()
        admin.sees("shuts down on 2099-01-14")
        admin.sees("This month's budget is spent")
        admin.inspect("releases")
        admin.follow("Catalog")
        admin.sees("atlas-next", admin.section("Not in the catalog yet"))
        admin.inspect("catalog")
    finally:
        operator.mutate("updateProvider", provider=shop.provider.url, settings={"listFormat": Enum("NONE")})

    member = visit(as_role(shop.team, "MEMBER"), f"/agents/{agent}/models/releases")
    member.sees("1 of 1 check used")
    expect(member.section("Watch new releases").get_by_role("button")).to_have_count(0)
    admin.follow("Releases")
    admin.click("Turn off")
    admin.sees("Turn on")


def test_making_tests_first_links_to_a_plan_request_when_judging_runs_out(shop, visit):
    candidate = shop.model(good_agent, "0.1,0.1,0.4")
    shop.plan(judged=2)
    shop.send(*(talk(f"c{number}") for number in range(5)))
    owner = visit(shop.team, f"/agents/{shop.uid}/models/catalog")
    owner.click("Check", owner.row(candidate))
    owner.click("Start the check")
    owner.sees("3 stayed unjudged")
    owner.follow("Request another plan", owner.main.get_by_role("status"))
    owner.sees("Allowances this month")
