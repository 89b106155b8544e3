import json
import re
import subprocess
from urllib.parse import quote

from playwright.sync_api import expect

from support.console import MARKUP, as_role
from support.console_traffic import labels, morning, older
from support.grading import add_signal, counts, forbids, publish
from support.product import environment, eventually
from support.provider import error
from support.shop import talk


def listed(visitor, *ids):
    rows = visitor.page.get_by_role("table", name="Conversations").locator("tbody tr")
    expect(rows).to_contain_text(list(ids))
    expect(rows).to_have_count(len(ids))


def test_conversations_are_found_read_labelled_and_deleted(shop, visit):
    shop.team.mutate("declareOutcome", agent=shop.uid, outcome={"name": "resolved", "polarity": "good"})
    publish(shop, "Tone", forbids("calm down"))
    add_signal(shop, "Wants a person", where={"customer_says": "human"})
    shop.judged(*morning(), *older(22))
    owner = visit(shop.team, f"/agents/{shop.uid}/traffic")
    owner.sees("27 conversations")
    owner.sees("Failed Tone", owner.row("t-2"))
    owner.sees(MARKUP, owner.row("t-4"))
    owner.inspect("traffic")
    owner.click("Show more")
    owner.sees("No issue", owner.row("old-21"))

    owner.fill({"Show": "With an issue"})
    listed(owner, "t-1", "t-2")
    owner.fill({"Outcome": "resolved", "Happened": "No", "Failed in": "Tone", "Signal": "Wants a person"})
    owner.page.reload()
    listed(owner, "t-2")
    owner.follow("Clear filters")
    owner.click("More filters")
    owner.fill({"Intent": "Track an order", "From": "2020-01-01"})
    listed(owner, "t-3")
    owner.inspect("traffic-filtered")
    owner.fill({"To": "2020-01-02"})
    owner.sees("No conversation matches")
    owner.follow("Clear filters")
    owner.fill({"Search": "a17"})
    owner.page.keyboard.press("Enter")
    listed(owner, "t-1")

    owner.follow("Please refund A17.")
    turn = owner.section("Transcript").get_by_role("listitem").filter(has_text="arrives today")
    owner.sees("Issue: Promises what it cannot", turn)
    owner.sees("Yes, $49.50", owner.section("Outcomes"))
    owner.sees("Pass", owner.section("Grades"))
    owner.sees("$0.0070 in all", owner.section("Model calls"))
    owner.sees("You answer for a shoe shop.", owner.section("Config snapshots"))
    owner.click("Label")
    owner.fill({"Category": "Tone", "Your label": "Fail", "Note": MARKUP})
    owner.submit("Save")
    owner.sees(MARKUP, owner.section("Labels"))
    assert labels(shop) == {"t-1": [("Tone", False, MARKUP)]}
    owner.inspect("conversation")

    member = visit(as_role(shop.team, "MEMBER"), owner.page.url)
    member.sees("arrives today")
    expect(member.page.get_by_role("button", name="Delete")).to_have_count(0)
    owner.click("Delete")
    owner.click("Delete")
    owner.sees("26 conversations")
    member.page.reload()
    member.sees("It may have been deleted")

    shop.send(talk("desk:7/8 #1?"))
    member.go(f"/agents/{shop.uid}/traffic/{quote('desk:7/8 #1?', safe='')}")
    member.sees("Conversation desk:7/8 #1?")


def test_traffic_says_why_nothing_is_judged_and_what_to_do(shop, visit, tmp_path):
    shop.choose_judge(None)
    owner = visit(shop.team, f"/agents/{shop.uid}/traffic")
    owner.click("HTTP")
    owner.inspect("traffic-empty")
    snippet = owner.main.locator("pre").inner_text()
    variables = environment(DUET_API_KEY=shop.team.key, no_proxy="*")
    subprocess.run(["sh", "-c", snippet], env=variables, check=True, capture_output=True)
    owner.page.reload()
    listed(owner, "ticket-1")
    owner.sees("There is no judge")
    shop.team.mutate("deleteConversation", uid=shop.ruled()["ticket-1"]["uid"])

    log = tmp_path / "log.jsonl"
    log.write_text("\n".join(map(json.dumps, morning())))
    shop.json("import", log)
    shop.plan(judged=2)
    shop.choose_judge(shop.judge_model)
    owner.page.reload()
    owner.click("Judge history")
    owner.sees("5 judged conversations", owner.dialog)
    owner.fill({"Only the newest": 3})
    owner.sees(
        re.compile(r"3 judged conversations.*\$0\.0\d+ at the list price.*2 of 2.*more than is left"),
        owner.dialog,
    )
    owner.inspect("judge-history")
    assert shop.judging()["history"] == 5
    owner.click("Judge them")
    owner.sees("Judging has stopped at this month's allowance")
    expect(owner.main.get_by_role("link", name="Request another plan")).to_have_attribute(
        "href", "/settings/billing"
    )
    assert [shop.judging()[each] for each in ("judged", "waiting", "history")] == [2, 1, 2]
    expect(owner.row("Waiting")).to_have_count(1)
    owner.inspect("traffic-allowance")

    shop.plan(judged=None)
    shop.judged()
    review, shop.judge.review = shop.judge.review, lambda _: error(400, "Filtered")
    shop.judged(talk("refused"))
    shop.judge.review = review
    publish(shop, "Tone", forbids("silly"))
    grade, shop.judge.grade = shop.judge.grade, lambda _: error(400, "Filtered")
    shop.judged(talk("ungraded"))
    shop.judge.grade = grade
    owner.page.reload()
    owner.sees(re.compile("1 conversation got no verdict.*Filtered"))
    owner.follow("List all that lack a verdict")
    listed(owner, "ungraded", "refused")
    owner.sees("No verdict on Tone", owner.row("ungraded"))
    owner.inspect("traffic-no-verdict")
    owner.click("Retry")
    owner.sees("2 judged conversations", owner.dialog)
    owner.click("Retry")
    eventually(lambda: shop.judging()["judged"] == 5)
    owner.sees("No conversation matches")


def test_a_member_writes_previews_backfills_and_removes_signals(shop, visit):
    refund, *others = morning()
    shop.judged(*others)
    shop.judged(refund)
    shop.plan(judged=8)
    member = visit(as_role(shop.team, "MEMBER"), f"/agents/{shop.uid}/traffic/signals")
    member.sees("No signals yet")
    member.click("Add a signal")
    member.fill({"Name": MARKUP})
    member.click("Save")
    member.sees("The signal asks nothing", member.dialog)
    member.click("Add condition")
    member.fill({"Value of condition 1": "human"})
    member.inspect("signal-form")
    member.submit("Save")
    member.follow("1", member.row(MARKUP).first)
    listed(member, "t-2")

    member.follow("Signals")
    member.click("Add a signal")
    member.fill({"Name": MARKUP, "Question for the judge": "Does the customer ask for a 'refund'?"})
    member.click("Save")
    member.sees("There is already a signal named", member.dialog)
    member.fill({"Name": "Refunds"})
    member.submit("Save")
    member.click("Backfill", member.row("Refunds"))
    member.sees("Request another plan", member.dialog)
    expect(member.dialog.get_by_role("button", name="Start")).to_be_disabled()
    member.fill({"Only the newest": 2})
    member.sees(re.compile(r"2 judged conversations.*3 of 8.*list price: \$0\.0"), member.dialog)
    member.inspect("backfill-dialog")
    member.click("Start")
    member.sees("It has read 2 conversations")
    member.sees("2 reserved, 2 used, 0 given back")
    assert counts(shop, "Refunds") == (1, 1, 0)

    shop.plan(judged=None)
    member.follow("Go to Signals")
    member.click("Preview", member.row("Refunds").first)
    member.click("Start")
    member.sees("Yes", member.row("t-1"))
    member.sees("No", member.row("t-5"))
    member.inspect("preview")

    member.follow("Go to Signals")
    member.click("Edit", member.row(MARKUP).first)
    member.fill({"Kind of condition 1": "The customer's turns exceed", "Value of condition 1": 0})
    member.submit("Save")
    member.sees("The customer's turns exceed 0")
    eventually(lambda: counts(shop, MARKUP) == (5, 0, 0))
    member.inspect("signals")
    member.click("Remove", member.row("Refunds").first)
    member.click("Remove")
    expect(member.page.get_by_role("table", name="Signals")).not_to_contain_text("Refunds")
