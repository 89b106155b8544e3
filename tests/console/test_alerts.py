from aiohttp import web
from playwright.sync_api import expect

from support.console import MARKUP, as_role
from support.receivers import Slack, WebhookReceiver, add_channel


def test_channels_are_added_tested_changed_and_removed(team, provider_host, visit):
    hook = WebhookReceiver(provider_host)
    owner = visit(team, "/settings/channels")
    owner.sees("Alerts reach nobody yet")
    owner.click("Add a channel")
    owner.fill(
        {"Type": "Webhook", "URL": hook.url, "Name": MARKUP, "Send every kind": False, "Rollback": True}
    )
    owner.inspect("add-channel")
    owner.click("Add")
    hook.secret = owner.dialog.locator("pre").inner_text()
    owner.click("Done")
    row = owner.page.get_by_role("table", name="Channels").get_by_role("row").filter(has_text=MARKUP)
    owner.sees("Rollback", row)

    owner.click("Test", row)
    owner.sees("The test was accepted", owner.dialog)
    owner.click("Done")
    assert (len(hook.received), hook.rejected) == (1, [])
    hook.answers.append(web.Response(status=404))
    owner.click("Test", row)
    owner.sees("404", owner.dialog)
    owner.click("Done")

    owner.click("Edit", row)
    owner.fill({"Send every kind": True})
    owner.click("Save")
    owner.sees("Every kind", row)
    owner.click("Turn off", row)
    owner.sees("owner@example.com disabled it", row)
    owner.click("Turn on", row)
    owner.sees("Not delivered", row)

    member = visit(as_role(team, "MEMBER"), "/settings/channels")
    member.click("Choose your emails")
    member.fill({"Model verdict": True})
    member.click("Save")
    member.sees("Nothing is emailed until")
    assert team.ask("{ alertOptIns { kinds } }") == {"kinds": ["VERDICT"]}
    expect(member.main.get_by_role("button")).to_have_text(["Choose your emails"])

    owner.click("Add a channel")
    owner.fill({"Type": "Email"})
    owner.click("Add")
    owner.sees("None yet", owner.row("Email"))
    owner.sees("404", owner.section("Deliveries"))
    expect(owner.section("Deliveries").get_by_role("link")).to_have_count(2)
    owner.inspect("channels")
    assert not [secret for secret in (hook.token, hook.secret) if secret in owner.page.content()]
    owner.click("Remove", row)
    owner.click("Remove")
    owner.sees("Nothing has been sent to it")
    assert team.ask("{ alertChannels { type } }") == [{"type": "email"}]


def test_an_alert_that_reached_nobody_says_why_and_is_sent_again(team, model, provider_host, visit):
    team.apply(model("Yes."), name=f"Desk {MARKUP}")
    check = team.check(model("No."), f"Desk {MARKUP}")["uid"]
    owner = visit(team, "/alerts")
    owner.sees("No channel is on")
    row = owner.row(MARKUP)
    owner.sees("No channel took alerts of this kind", row)
    expect(row.get_by_role("link", name="See the check")).to_have_attribute("href", f"/checks/{check}")
    owner.inspect("alerts")
    member = visit(as_role(team, "MEMBER"), "/alerts?delivery=failed")
    member.sees(MARKUP, member.row("Not delivered"))
    expect(member.main.get_by_role("button")).to_have_count(0)

    owner.fill({"Kind": "Rollback"})
    owner.follow("Show all alerts")
    owner.fill({"Agent": f"Desk {MARKUP}", "Kind": "Model verdict"})
    slack = Slack(provider_host)
    add_channel(team, "slack", slack.url)
    owner.click("Send again", row)
    owner.sees("Delivered", row)
    assert len(slack.received) == 1
    member.sees("No alert matches")

    row.get_by_role("link").first.click()
    owner.page.get_by_text("1 attempt").click()
    owner.sees("Accepted", owner.row("slack"))
    owner.inspect("alert")
