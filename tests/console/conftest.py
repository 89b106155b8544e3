from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from support.console import AXE, CHROMIUM, Visitor, sign_in_url


@pytest.fixture
def visit():
    """`visit(team, path)` signs a new browser in with the team's rights, and opens the path."""
    if not (CHROMIUM and AXE.exists()):
        pytest.skip("The console's tests need Chromium on PATH, and `make install`.")
    visitors, browsers = [], []

    def open_at(team, path="/", signed_in=True):
        # Started late, because Playwright holds the thread's event loop, which other fixtures need.
        if not browsers:
            browsers.append(stack.enter_context(sync_playwright()).chromium.launch(executable_path=CHROMIUM))
        visitors.append(visitor := Visitor(browsers[0], team.url))
        if signed_in:
            visitor.page.request.get(sign_in_url(team), max_redirects=0)
        visitor.go(path)
        return visitor

    with ExitStack() as stack:
        yield open_at
    assert [fault for visitor in visitors for fault in visitor.faults] == []
