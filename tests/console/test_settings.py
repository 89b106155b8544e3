from aiohttp import web
from playwright.sync_api import expect

from support.console import MARKUP, as_role
from support.product import Workspace
from support.traffic import ago


class Vapi:
    key = "first-key"

    async def __call__(self, request):
        if request.headers["authorization"] != f"Bearer {self.key}":
            return web.json_response({"message": "Invalid key"}, status=401)
        if request.path.endswith("/assistant/front-desk"):
            return web.json_response({"id": "front-desk"})
        times = dict.fromkeys(["createdAt", "updatedAt", "startedAt", "endedAt"], ago(minutes=1))
        messages = [{"role": "user", "message": "Hi"}]
        return web.json_response([{"id": "call-1", "status": "ended", "messages": messages, **times}])


def test_keys_and_privacy_are_changed_and_the_audit_log_says_so(team, visit, refused):
    owner = visit(team, "/settings/keys")
    owner.click("Create a key")
    owner.fill({"Name": f"CI {MARKUP}", "Role": "Admin"})
    owner.click("Create")
    secret = owner.dialog.locator("pre").inner_text()
    made = Workspace(team.url, secret)
    assert made.ask("{ viewer { role } }") == {"role": "ADMIN"}
    owner.click("Done")
    owner.click("Revoke", owner.row(MARKUP))
    owner.click("Revoke")
    owner.sees("Revoked", owner.row(MARKUP))
    assert secret not in owner.page.content()
    with refused("UNAUTHENTICATED"):
        made.ask("{ viewer { role } }")
    owner.inspect("keys")

    owner.follow("Privacy")
    owner.sees("Text is kept for ever")
    owner.click("Change retention")
    owner.fill({"Keep text for ever": False, "Days to keep text": 90})
    owner.sees("cannot be brought back", owner.dialog)
    owner.click("Save")
    owner.sees("kept for 90 days")
    owner.click("Edit your rules")
    owner.fill({"JSON keys": "dob\naddress\n", "Patterns": "MRN-("})
    owner.click("Save")
    owner.sees("MRN-(", owner.dialog.get_by_role("alert"))
    owner.fill({"Patterns": r"MRN-(\d+)"})
    owner.click("Save")
    expect(owner.dialog).to_have_count(0)
    assert team.ask("{ privacy { retentionDays redactedKeys redactedPatterns } }") == {
        "retentionDays": 90,
        "redactedKeys": ["dob", "address"],
        "redactedPatterns": [r"MRN-(\d+)"],
    }
    owner.sees("dob", owner.section("Redaction"))
    owner.inspect("privacy")

    owner.follow("Audit log")
    owner.sees(f"Name: CI {MARKUP}", owner.row("API key revoked"))
    owner.sees("Simulated: unlimited", owner.row("Plan put in force"))
    owner.inspect("audit")

    member = visit(as_role(team, "MEMBER"), "/settings/privacy")
    member.sees("kept for 90 days")
    expect(member.main.get_by_role("button")).to_have_count(0)
    for path in ("/settings/keys", "/settings/audit"):
        member.go(path)
        member.sees("This is for owners and admins")


def test_a_connection_fails_recovers_with_a_new_key_and_is_removed(traffic, provider, visit):
    provider.routes = service = Vapi()
    owner = visit(traffic.team, "/settings/connections")
    owner.sees("Nothing is connected")
    owner.click("Add a connection")
    owner.fill({"Service": "LangSmith", "API key": "for-langsmith", "Project": "Desk"})
    owner.inspect("add-connection")
    owner.fill({"Service": "Vapi"})
    expect(owner.dialog.get_by_label("API key")).to_have_value("")
    owner.dialog.get_by_text("More settings").click()
    owner.fill({"API key": "wrong", "URL": provider.url, "Assistant": "front-desk"})
    owner.click("Check and connect")
    owner.sees("The connection check failed", owner.dialog)
    owner.fill({"API key": service.key})
    owner.click("Check and connect")
    card = owner.section(f"Vapi for {traffic.name}")
    owner.sees("Working", card)
    owner.sees("front-desk", card)
    expect(card).not_to_contain_text("Syncing")
    assert len(traffic.conversations()) == 1

    service.key = "second-key"
    owner.click("Sync now")
    owner.sees("Invalid key", card.get_by_role("alert"))
    owner.inspect("connections")
    member = visit(as_role(traffic.team, "MEMBER"), "/settings/connections")
    expect(member.main.get_by_role("button")).to_have_text(["Sync now", "Check"])
    member.click("Check")
    member.sees("Invalid key", member.dialog)

    owner.click("Change")
    owner.fill({"New API key": service.key, "Sync every": "1 hour"})
    owner.click("Save")
    owner.sees("1 hour", card)
    owner.sees("Working", card)
    owner.click("Check")
    owner.sees("accepts the key", owner.dialog)
    owner.click("Done")
    owner.click("Remove")
    owner.click("Remove")
    owner.sees("Nothing is connected")
