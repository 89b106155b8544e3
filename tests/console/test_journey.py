"""One person's way through the demo, by links and buttons alone."""

import hashlib

from playwright.sync_api import expect

from support.product import up

PASSWORD = "correct horse battery"
# The demo's customers come about once a second.
GATES_FILL_MS = 240_000


def move(owner, button, submit, reason, reaches, **fields):
    owner.click(button)
    owner.fill({**fields, "Reason": reason})
    owner.submit(submit)
    owner.sees(reason, owner.section("History"))
    owner.sees(reaches, owner.main.locator("[aria-current=step]"))


def test_from_signing_in_through_a_check_a_rollout_and_a_rollback_to_a_statement(visit, tmp_path):
    with up(tmp_path / "demo", subcommand="demo") as demo:
        owner = visit(demo.operator, demo.facts["sign_in_url"], signed_in=False)
        owner.follow("Choose a password")
        owner.fill({"New password": PASSWORD, "New password again": PASSWORD})
        owner.click("Save password")
        owner.sees("Your password is saved")
        owner.click("Sign out")
        owner.fill({"Email": "operator@localhost", "Password": PASSWORD})
        owner.click("Sign in")
        owner.follow("Home")
        owner.sees("Split at 25%", owner.section("Rollouts"))
        owner.inspect("demo-home")

        owner.follow("stand-in-careless")
        for side, turn in (("Live", "cannot be cancelled"), ("Candidate", "cancel_booking")):
            owner.sees(turn, owner.section(side).locator("[aria-current]"))
        owner.follow("Bike hire desk")
        owner.sees("Finish rolling out stand-in-careful", owner.section("Next step"))
        candidate = owner.section("Cheaper models").get_by_role("row").filter(has_text="stand-in-careful")
        owner.click("Check again", candidate)
        owner.sees("130 simulated conversations", owner.dialog)
        owner.click("Start the check")
        expect(owner.section("Verdict")).to_contain_text("Every test was compared", timeout=120_000)
        owner.sees("The gateway chooses this agent's model", owner.section("Verdict"))
        owner.inspect("demo-check")
        check = owner.page.url

        owner.follow("Rollout")
        move(owner, "Roll back", "Roll back", "To begin again", "Passthrough")
        move(owner, "Advance to shadow", "Advance", "It passed again", "Shadow")
        assert check.endswith(owner.main.get_by_role("link", name="See the check").get_attribute("href"))
        expect(owner.main).to_contain_text("Ready to advance", timeout=GATES_FILL_MS)
        owner.inspect("demo-rollout")
        move(owner, "Advance to split", "Advance", "No slower", "Split at 10%", **{"Share (%)": 10})
        move(owner, "Roll back", "Roll back", "Not before the weekend", "Passthrough")
        owner.follow("Alerts")
        owner.follow("Bike hire desk: stand-in-careful was rolled back")
        owner.sees("Not before the weekend", owner.main)

        owner.follow("Settings")
        owner.follow("Usage and billing")
        owner.section("Statements").get_by_role("link").first.click()
        owner.sees(f"${demo.facts['story']['statement']['bill']['due']}", owner.main.locator(".stats"))
        owner.inspect("demo-statement")
        owner.sees(hashlib.sha256(owner.download("Download JSON", tmp_path).read_bytes()).hexdigest())
        assert owner.download("Download PDF", tmp_path).read_bytes().startswith(b"%PDF")
        owner.page.close()
