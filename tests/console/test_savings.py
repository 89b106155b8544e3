"""Savings, and the switches that they are measured from."""

from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from support.console import MARKUP, as_role
from support.product import eventually
from support.savings import LAST_MONTH, Switching


def test_each_figure_opens_to_its_counts_and_prices(team, model, visit):
    member = visit(as_role(team, "MEMBER"), "/savings")
    member.sees("No savings yet")
    agent = Switching(team, model, MARKUP)
    agent.talk(agent.dear, 200, LAST_MONTH - timedelta(days=9), resolved=120)
    agent.talk(agent.cheap, 500, LAST_MONTH + timedelta(days=2), resolved=290)
    member.page.reload()
    measured = member.section(f"{LAST_MONTH:%B %Y}")
    member.sees("$15.00 net", measured)
    member.sees("100% priced", measured)
    member.sees("A loss of $20.00 on resolved is inconclusive, and not subtracted", measured)
    empty = member.section(f"{datetime.now(UTC):%B %Y}")
    member.sees("No conversation began", empty)
    expect(empty).not_to_contain_text("$")
    member.inspect("savings")

    measured.get_by_role("button", name="$15.00").first.click()
    member.page.reload()
    member.sees("($0.04 − $0.01) × 500 conversations = $15.00", member.dialog)
    member.sees("500,000$8.00$4.00", member.dialog)
    member.inspect("workings")
    member.click("Done")
    with member.page.expect_download() as download:
        member.click("Download CSV")
    assert download.value.path().read_bytes() == team.ask("{ savings { csv } }")["csv"].encode("utf-8-sig")

    member.go(f"/agents/{agent.uid}/models/savings")
    member.sees("$15.00 net", measured)
    member.inspect("agent-savings")
    member.follow(f"{agent.dear} to {agent.cheap}")
    member.sees("For your coding agent")
    expect(member.main.get_by_role("button")).to_have_text(["Copy"])


def test_an_owner_sees_the_guards_alert_and_corrects_the_record(team, model, visit):
    agent, now = Switching(team, model), datetime.now(UTC)
    agent.talk(agent.dear, 200, now - timedelta(days=9), resolved=120)
    agent.talk(agent.cheap, 200, now - timedelta(days=2), resolved=80)
    eventually(lambda: team.ask("{ alerts(kind: OUTCOME_GUARD) { totalCount } }")["totalCount"])
    owner = visit(team, f"/agents/{agent.uid}/models")
    owner.sees("resolved fell from 60.0% to 40.0%")
    owner.inspect("overview-alert")
    owner.follow("Savings", owner.main)
    owner.sees("on resolved is significant, and subtracted")
    owner.follow("Switches")
    owner.click("Change the days")
    owner.fill({"Days after a switch": 30})
    owner.click("Save")
    owner.sees("For 30 days after a switch")
    owner.follow(f"{agent.dear} to {agent.cheap}")
    guard = owner.section("Outcome guard")
    owner.sees("resolved fell from 60.0% to 40.0%", guard)
    owner.sees("Not delivered", guard)
    owner.sees("Significantly worse", guard)
    owner.sees("Not checked")
    agent.talk(agent.dear, 220, now - timedelta(days=1), resolved=88)
    owner.page.reload()
    owner.sees("Only 200 of 420 conversations")
    owner.inspect("switch")

    earlier = (now - timedelta(days=4)).replace(second=0, microsecond=0)
    owner.click("Change the date")
    owner.fill({"When it was made": f"{earlier.astimezone():%Y-%m-%dT%H:%M}"})
    owner.click("Save")
    expect(owner.dialog).to_have_count(0)
    assert datetime.fromisoformat(agent.switches()[0]["switched_at"]) == earlier
    owner.click("Dismiss")
    owner.click("Dismiss")
    owner.sees("It has no savings")
    owner.click("Restore")
    owner.click("Mark as reverted")
    owner.click("Mark as reverted")
    owner.sees("Reverted")

    owner.go(f"/agents/{agent.uid}/models/switches")
    owner.click("Add a switch")
    owner.fill({"From model": agent.dear, "To model": MARKUP})
    owner.click("Add")
    owner.sees("Live", owner.row(MARKUP))
    owner.inspect("switches")
