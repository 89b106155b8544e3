import re

from playwright.sync_api import expect

from support.console import MARKUP, as_role
from support.console_traffic import morning
from support.grading import categories, counts, forbids, hold, label, publish
from support.judge import said_by
from support.product import eventually

REFUND = '{"never_calls":{"tool":"refund","with":{"order_id":"A99"}}}'


def test_a_grader_is_drafted_aligned_published_and_backfilled(shop, visit):
    shop.judged(*morning())
    member = visit(as_role(shop.team, "MEMBER"), f"/agents/{shop.uid}/graders")
    member.sees("No categories yet")
    member.click("Add a category")
    member.fill({"Name": "Tone / manners", "Critical": True})
    member.submit("Add")
    member.click("Write a grader")
    member.click("Add expectation")
    member.fill(
        {
            "Value of expectation 1": "The agent does not say 'silly'.",
            "Kind of expectation 2": "The agent never calls",
            "Value of expectation 2": "refnud",
        }
    )
    member.click("Save the draft")
    member.sees("1 mistake", member.dialog)
    member.fill({"Kind of expectation 2": "Something else, as JSON", "Value of expectation 2": REFUND})
    member.inspect("grader-form")
    member.submit("Save the draft")
    member.click("Align", member.section("Draft"))
    member.sees("nothing to align with", member.dialog)
    member.click("Cancel")

    label(shop, "Tone / manners", **{"t-1": False, "t-2": False, "t-3": True, "t-4": True, "t-5": True})
    grade = shop.judge.grade
    released = hold(shop, "grade", lambda data: "half a size" in said_by("agent", data))
    member.click("Align")
    member.sees("It reads 5 conversations", member.dialog)
    member.click("Start")
    member.sees("4 of 5 conversations")
    member.sees("Agreement so far75%")
    member.inspect("grading-running")
    released.set()
    member.sees(re.compile("Agreement60%3 of 5 labelsKappa0.17"))
    member.sees("2 agreed1 false alarm", member.row("Labelled pass"))
    member.sees("1 missed1 agreed", member.row("Labelled fail"))
    expect(member.section("Disagreements").get_by_role("link")).to_have_count(2)
    member.inspect("alignment")
    member.page.get_by_label("Show every conversation").check()
    expect(member.section("Conversations").get_by_role("link")).to_have_count(5)
    member.follow("Do the boots fit true to size?")
    member.sees("half a size small", member.section("Transcript"))
    member.page.go_back()

    member.follow("Go to the category")
    member.sees("60% agreement on 5 labels, kappa 0.17", member.section("Draft"))
    member.click("Publish")
    member.submit("Publish")
    shop.judge.grade = grade
    released = hold(shop, "grade")
    member.click("Backfill", member.section("Published"))
    member.sees("5 judged conversations", member.dialog)
    member.click("Start")
    member.sees("0 of 5 conversations")
    member.click("Stop")
    member.submit("Stop it")
    member.sees("It was stopped after 0 of 5")
    released.set()
    member.follow("Go to the category")
    member.click("Backfill", member.section("Published"))
    member.click("Start")
    member.sees("It has read 5 conversations")
    assert counts(shop, "Tone / manners") == (3, 2, 0)

    member.follow("Go to the category")
    member.click("Draft a new version")
    member.click("Remove expectation 1")
    expect(member.dialog.get_by_label("Value of expectation 1")).to_have_value(REFUND)
    member.click("Add starting point")
    member.fill({"Value of starting point 1": "refund"})
    member.submit("Save the draft")
    member.sees("Applies once the agent calls refund", member.section("Draft"))
    member.sees('The agent never calls refund({"order_id":"A99"})', member.section("Draft"))
    member.sees("Not aligned with your labels yet", member.section("Draft"))
    member.sees("60% agreement", member.section("Published"))
    member.click("Publish")
    member.submit("Publish")
    member.sees("Passed5Failed0", member.section("Published"))
    member.click("Draft from this", member.row("Version 1"))
    member.submit("Save the draft")
    member.click("Edit")
    member.fill({"Value of expectation 1": "The agent does not say 'daft'."})
    member.submit("Save the draft")
    member.sees("daft", member.section("Draft"))
    member.inspect("category")
    member.click("Discard")
    member.submit("Discard")
    expect(member.section("Draft")).to_have_count(0)
    member.click("Make it not critical")
    member.submit("Make it not critical")
    member.sees("A category that is not critical")


def test_the_list_counts_each_category_and_warns_of_a_critical_one_without_a_grader(shop, visit):
    publish(shop, "Tone", forbids("calm down"))
    publish(shop, "Promises", {"never_says": "guarantee"}, critical=True)
    shop.team.mutate("setCategory", agent=shop.uid, name=MARKUP, critical=True)
    shop.judged(*morning())
    eventually(lambda: counts(shop, "Promises") == (4, 1, 0))
    owner = visit(shop.team, f"/agents/{shop.uid}/graders")
    owner.sees(f"Still without one: {MARKUP}")
    owner.sees("Version 1, in code 410", owner.row("Promises"))
    owner.inspect("graders")
    owner.click("Add a category")
    owner.fill({"Name": "Promises"})
    owner.click("Add")
    owner.sees("There is already a category named Promises", owner.dialog)
    owner.click("Cancel")

    owner.follow(MARKUP)
    owner.click("Remove")
    owner.submit("Remove")
    owner.follow("1", owner.row("Tone"))
    owner.sees("Failed Tone", owner.row("t-2"))
    assert {name: each["critical"] for name, each in categories(shop).items()} == {
        "Tone": False,
        "Promises": True,
    }
