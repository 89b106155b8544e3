import httpx
from playwright.sync_api import expect

from support.console import PHONE

FIRST_LOAD_BYTES = 300_000
TRANSFERRED = """() => ["navigation", "resource"].flatMap(kind => performance.getEntriesByType(kind))
  .reduce((sum, entry) => sum + entry.encodedBodySize, 0)"""
INJECT = """() => { try { document.body.insertAdjacentHTML("beforeend", "<img src=x>") } catch { return "refused" } }"""


def test_the_first_load_is_small_and_its_policy_refuses_markup(team, visit):
    visitor = visit(team)
    visitor.sees("owner@example.com")
    assert 50_000 < visitor.page.evaluate(TRANSFERRED) < FIRST_LOAD_BYTES
    assert visitor.page.evaluate(INJECT) == "refused"
    visitor.faults[:] = [fault for fault in visitor.faults if "TrustedHTML" not in fault]


def test_a_program_still_gets_a_404(team):
    for path, accepted in (
        ("/nowhere", "*/*"),
        ("/api/nowhere", "text/html"),
        ("/assets/..%2Findex.html", "*/*"),
    ):
        assert httpx.get(team.url + path, headers={"accept": accepted}, trust_env=False).status_code == 404


def test_what_is_missing_forbidden_or_unreachable_says_what_to_do(team, visit):
    visitor = visit(team, "/nowhere")
    visitor.sees("No page has this address")
    visitor.go("/agents/agt_none/models")
    visitor.sees("It may have been deleted, or be in another workspace")
    visitor.go("/operator/catalog")
    visitor.sees("This is for the operator")

    visitor.page.route("**/graphql", lambda route: route.fulfill(body="A proxy's page"))
    visitor.follow("Settings")
    visitor.sees("The server did not answer")
    visitor.inspect("unreachable")
    visitor.page.unroute("**/graphql")
    visitor.click("Try again")
    visitor.sees("owner@example.com", visitor.main)


def test_the_theme_is_kept_and_the_menu_folds_on_a_phone(team, visit):
    visitor = visit(team, "/settings/members")
    visitor.fill({"Theme": "Dark"})
    visitor.page.set_viewport_size(PHONE)
    visitor.page.reload()
    expect(visitor.page.locator("body")).to_have_css("background-color", "rgb(18, 19, 22)")
    alerts = visitor.page.get_by_role("link", name="Alerts", exact=True)
    visitor.click("Menu")
    alerts.click()
    expect(visitor.page.get_by_role("navigation", name="Workspace")).to_be_hidden()
