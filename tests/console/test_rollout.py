import asyncio
import random
import re
from itertools import cycle

from playwright.sync_api import expect

from support.console import MARKUP, as_role
from support.product import Enum
from support.provider import completion, error
from support.trial import Trial


def gate(visitor, name):
    return visitor.section("Gates").get_by_role("listitem", name=name, exact=True)


def stage(visitor):
    return visitor.main.locator("[aria-current=step]")


def move(visitor, button, submit, reason, fields=()):
    visitor.click(button)
    visitor.fill({**dict(fields), "Reason": reason})
    visitor.submit(submit)


def lifelike(seconds):
    chance = random.Random(1)

    async def script(_):
        await asyncio.sleep(seconds * chance.uniform(0.5, 1.5))
        usage = {"prompt_tokens": chance.randint(800, 6000), "completion_tokens": chance.randint(40, 400)}
        return completion("Yes.", usage)

    return script


def test_an_owner_takes_a_candidate_through_every_stage_and_promotes_it(trial, visit):
    trial.answers(lifelike(0.2))
    trial.candidate_answers(lifelike(0.1))
    owner = visit(trial.team, f"/agents/{trial.uid}/rollout")
    owner.sees("Not proven", owner.section("Standing"))
    owner.click("Change settings")
    owner.fill({"Minimum sample": 12, "Outcome": "resolved", "Error margin": 85.5})
    owner.inspect("rollout-settings")
    owner.click("Save")
    owner.sees("85.5 points", owner.section("Settings"))
    owner.click("Set limits")
    owner.fill({"Highest error rate (%)": 2.9, "Highest p95 latency (ms)": 20000})
    owner.click("Save")
    owner.sees("At most 2.9%", owner.section("Hard limits"))
    assert trial.status()["maxErrorRate"] == "0.029"

    move(owner, "Advance to shadow", "Advance", MARKUP)
    owner.sees(MARKUP, owner.section("History"))
    owner.sees("Shadow says nothing about quality", owner.section("Gates"))
    expect(owner.page.get_by_role("button", name="Advance to split")).to_be_disabled()
    owner.inspect("rollout-shadow")
    trial.settle()
    trial.fill(20)
    owner.sees("20 conversations", gate(owner, "Cost"))
    admin = visit(as_role(trial.team, "ADMIN"), f"/agents/{trial.uid}/rollout")
    admin.sees("or an owner's override", admin.main.locator(".notice").first)
    expect(admin.page.get_by_role("button", name="Advance to split")).to_be_disabled()
    admin.follow("Compare the answers")
    admin.sees("Shadow answered", admin.main)
    admin.page.close()

    override = {"Share (%)": 40, "Advance without proof": True}
    move(owner, "Advance to split", "Advance", "The check can wait", override)
    owner.sees("Advanced without proof", owner.row("The check can wait"))
    owner.click("Check the candidate")
    owner.sees("10 simulated conversations", owner.dialog)
    owner.click("Start the check")
    expect(owner.page).to_have_url(re.compile("/checks/chk_"))
    owner.page.go_back()
    owner.sees("Qualifies", owner.section("Standing"))

    trial.settle()
    resolved = {arm: cycle([False] + [True] * 7) for arm in ("incumbent", "candidate")}
    trial.end(trial.talk(120), lambda arm: {"resolved": next(resolved[arm])})
    owner.sees("All 7 gates pass")
    owner.sees("Worst loss still possible", gate(owner, "Compliance"))
    expect(gate(owner, "Business").get_by_role("img")).to_have_accessible_name(re.compile("Red below 0"))
    owner.inspect("rollout")
    move(owner, "Raise the share", "Raise the share", "All is well", {"Share (%)": 50})
    owner.sees("Split at 50%", stage(owner))
    trial.settle()
    trial.fill()
    move(owner, "Advance to full", "Advance", "Still well")
    owner.sees("This is the last stage")
    owner.inspect("rollout-full")
    move(owner, "Promote the candidate", "Promote", "It has held")
    owner.sees("There is no candidate to roll out")
    assert trial.status()["currentModel"] == "cheap"


def test_a_failing_gate_is_drawn_in_the_red_and_an_admin_rolls_back(trial, visit):
    trial.move("split", 50)
    trial.candidate_answers(lambda _: error(503, "Overloaded"))
    trial.talk(60)
    member = visit(as_role(trial.team, "MEMBER"), f"/agents/{trial.uid}/rollout")
    member.sees("fails significantly more requests", gate(member, "Errors"))
    expect(member.main.get_by_role("button")).to_have_count(0)

    admin = visit(as_role(trial.team, "ADMIN"), f"/agents/{trial.uid}/rollout")
    admin.sees("Failing: errors")
    bar, zone = (gate(admin, "Errors").locator(part).bounding_box() for part in (".gate-span", ".gate-zone"))
    assert bar["x"] > zone["x"]
    admin.inspect("rollout-failing")
    move(admin, "Roll back", "Roll back", "Too many errors", {"Back to": "A lower share", "Share (%)": 5})
    member.sees("Split at 5%", stage(member))
    member.sees("Split at 50% → Split at 5%", member.row("Too many errors"))

    admin.click("Roll back")
    trial.move("shadow")
    admin.sees("has changed since you opened this", admin.dialog)
    expect(admin.dialog.get_by_role("button", name="Roll back")).to_be_disabled()

    trial.move("full")
    trial.talk(20)
    member.sees("100.0% of the candidate's requests have failed")
    trial.set(maxErrorRate="0.02")
    member.sees("Duet rolled it back", member.main.get_by_role("alert"))
    member.sees("Passthrough", stage(member))
    expect(member.main).not_to_contain_text("Ready to advance")
    member.inspect("rollout-taken-back")


def test_a_rollout_without_a_grader_is_warned_before_it_starts_and_held_in_shadow(gateway, visit):
    gateway.set_candidate("Yes.")
    owner = visit(gateway.team, f"/agents/{gateway.uid}/rollout")
    owner.click("Change settings")
    owner.sees("cannot go past shadow", owner.dialog)
    owner.click("Cancel")
    move(owner, "Advance to shadow", "Advance", "To see its speed")
    expect(owner.main.get_by_role("link", name="Publish a grader")).to_be_visible()
    expect(owner.page.get_by_role("button", name="Advance to split")).to_be_disabled()
    owner.inspect("rollout-ungraded")


class Link:
    """The page's WebSockets. While it is down, they open and nothing gets through."""

    def __init__(self, page):
        self.is_up, self._open = True, []
        page.route_web_socket("**/graphql", self._take)

    def _take(self, socket):
        self._open.append(socket)
        if self.is_up:
            socket.connect_to_server()

    def drop(self, *, stays_down):
        self.is_up, dropped, self._open = not stays_down, self._open, []
        for socket in dropped:
            socket.close(code=4000)


def test_a_dropped_socket_reconnects_and_catches_up(trial, visit):
    trial.move("split", 50)
    owner = visit(trial.team, "/settings/members")
    link = Link(owner.page)
    owner.go(f"/agents/{trial.uid}/rollout")
    owner.sees("Live", owner.section("Gates"))

    link.drop(stays_down=True)
    owner.sees("Reconnecting")
    owner.sees("Not live", owner.section("Gates"))
    trial.team.mutate("moveRollout", agent=trial.uid, stage=Enum("SHADOW"), reason="While it was away")
    owner.sees("Split at 50%", stage(owner))
    owner.click("Roll back")
    owner.fill({"Back to": "A lower share", "Share (%)": 20, "Reason": "On old figures"})
    owner.click("Roll back")
    owner.sees("The rollout has moved since you looked", owner.dialog)
    owner.click("Cancel")

    link.drop(stays_down=False)
    owner.sees("Shadow", stage(owner))
    owner.sees("While it was away", owner.section("History"))
    expect(owner.page.get_by_text("Reconnecting")).to_have_count(0)
    trial.settle()
    trial.talk(3)
    owner.sees("3 requests", gate(owner, "Errors"))

    link.drop(stays_down=True)
    owner.sees("Not live", owner.section("Gates"))
    trial.move("split", 50)
    move(owner, "Roll back", "Roll back", "Wherever it has got to")
    assert trial.status()["stage"] == "PASSTHROUGH"

    trial.move("shadow")
    owner.page.reload()
    owner.sees("While it was away", owner.section("History"))
    link.drop(stays_down=True)
    move(owner, "Roll back", "Roll back", "With no socket at all")
    owner.sees("Passthrough", stage(owner))


def test_a_gate_that_waits_on_the_allowance_links_to_a_plan_request(
    shop, provider, judged_database_url, visit
):
    shop.plan(judged=0)
    with Trial(shop.team, provider, judged_database_url) as trial:
        trial.apply(
            graders=[{"category": "Promises", "critical": True, "expect": {"rubric": "No 'promise'."}}]
        )
        trial.move("split", 50)
        trial.send(*({"id": each, "ended": True} for each in trial.talk(24)))
        owner = visit(shop.team, f"/agents/{trial.uid}/rollout")
        owner.follow("Request another plan", gate(owner, "Critical"))
        owner.sees("Allowances this month")
