import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
ASK = """async query => (await fetch("/graphql", {
  method: "POST", headers: {"content-type": "application/json"}, body: JSON.stringify({query})})).json()"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")


@pytest.fixture
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


def test_the_first_starts_link_signs_one_browser_in(duet, browser):
    page = browser.new_page()
    page.goto(duet.facts["sign_in_url"])
    assert (page.url, page.inner_text("h1")) == (f"{duet.url}/", "Duet is running")
    assert page.evaluate(ASK, "{ viewer { isOperator } }") == {"data": {"viewer": {"isOperator": True}}}
    assert page.evaluate("document.cookie") == ""

    stranger = browser.new_context().new_page()
    stranger.goto(duet.facts["sign_in_url"])
    assert "no longer valid" in stranger.inner_text("h1")
    assert stranger.evaluate(ASK, "{ viewer { isOperator } }")["data"] is None


def test_the_gates_results_url_says_how_to_see_the_results(team, model, browser):
    team.apply(model("Yes."))
    url = team.json("run", "--agent", "Desk")["results_url"]
    page = browser.new_page()
    page.goto(url)
    _, *arguments = page.inner_text("pre").split()
    assert team.json(*arguments)["sides"][0]["passed"] == 1
    page.goto(f"{team.url}/comparisons/<img src=x>")
    assert page.inner_text("h1") == "Not found"
