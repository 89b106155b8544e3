"""The console in Chromium. Anything that it logs as an error, or asks of another site, fails the test."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from .product import ROOT, environment

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
AXE = ROOT / "console/node_modules/axe-core/axe.min.js"
RUN_AXE = """async () => (await axe.run({preload: false, resultTypes: ["violations"]})).violations
  .filter(found => ["serious", "critical"].includes(found.impact))
  .map(found => [found.id, found.nodes.slice(0, 3).map(node => [node.html, node.failureSummary])])"""
WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"

expect.set_options(timeout=30_000)


def sign_in_url(team):
    return team.mutate("createSignInLink", "... on SignInLink { url }")["url"]


def as_role(team, role):
    """The same workspace, with a key whose browser sessions have a lesser role."""
    return team.with_key(role)[0]


def paste(text, folder, *, into=("bash", "-e"), **variables):
    """Runs a snippet as it stands on a page, and gives what it printed."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    given = environment(PATH=path, no_proxy="127.0.0.1", **variables)
    done = subprocess.run(
        into, input=text, cwd=folder, env=given, capture_output=True, text=True, timeout=180
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Visitor:
    """One person's browser. `page` is Playwright's."""

    def __init__(self, browser, url):
        self.url, self.faults = url, []
        self.page = browser.new_context(viewport=WIDE, base_url=url, reduced_motion="reduce").new_page()
        self.page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("request", lambda asked: self._is_ours(asked.url) or self.faults.append(asked.url))

    def _is_ours(self, url):
        return url.removeprefix("blob:").startswith(f"{self.url}/")

    @property
    def main(self):
        return self.page.get_by_role("main")

    @property
    def dialog(self):
        return self.page.get_by_role("dialog")

    def _front(self):
        """Found anew on each try, since a dialog may be closing."""
        return self.page.locator("dialog[open], body:not(:has(dialog[open]))")

    def go(self, path):
        self.page.goto(path)

    def click(self, name, within=None):
        """A button, in the open dialog if there is one."""
        (within or self._front()).get_by_role("button", name=name, exact=True).click()

    def submit(self, name):
        """The open dialog, which then closes."""
        self.click(name)
        expect(self.dialog).to_have_count(0)

    def download(self, link, folder):
        with self.page.expect_download() as download:
            self.follow(link)
        download.value.save_as(path := folder / download.value.suggested_filename)
        return path

    def follow(self, name, within=None):
        (within or self.page).get_by_role("link", name=name, exact=True).first.click()

    def fill(self, values):
        """By label: text for an input, an option's words for a list, and True or False for a box."""
        for label, value in values.items():
            field = self._front().get_by_label(label, exact=not isinstance(value, bool))
            if isinstance(value, bool):
                field.set_checked(value)
            elif field.evaluate("field => field.tagName") == "SELECT":
                field.select_option(label=value)
            else:
                field.fill(str(value))

    def row(self, text):
        return self.main.get_by_role("row").filter(has_text=text)

    def section(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def snippet(self, label, within=None):
        return (
            (within or self._front()).get_by_role("figure").filter(has_text=label).locator("pre").inner_text()
        )

    def sees(self, text, within=None):
        expect(within or self.page.locator("body")).to_contain_text(text)

    def inspect(self, name):
        """It has no serious accessibility fault and no sideways scrolling, wide and light or narrow and dark.

        With SCREENSHOTS set to a folder, both views are saved there.
        """
        page = self.page
        expect(page.locator(".loading")).to_have_count(0)
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE.read_text())
        for view, size, scheme in (("phone", PHONE, "dark"), ("wide", WIDE, "light")):
            page.set_viewport_size(size)
            page.emulate_media(color_scheme=scheme)
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=Path(folder, f"{name}-{view}.png"), full_page=True, caret="initial")
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], (name, view)
            assert page.evaluate(RUN_AXE) == [], (name, view)
        assert not page.locator("img[src=x]").count()
