import shutil

import pytest

from priorly.report.cell_tables import spelling_tables
from priorly.report.templates import source

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop in this thread, so it ends before other modules start."""
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if (program := next(found, None)) is None:
        pytest.skip("there is no Chromium on PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def script(browser):
    """An empty page with the report's logic, and `cells` as the report has it."""
    page = browser.new_page(offline=True)
    page.add_script_tag(content=source("spelling.js", "cells.js", "formula.js", "decision.js"))
    page.evaluate("(tables) => void (window.cells = cellRules(tables))", spelling_tables())
    return page


@pytest.fixture
def opened(browser):
    """Open files. The test fails if one logs an error or asks for anything but itself."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on(
        "request",
        lambda r: r.is_navigation_request() or r.url.startswith("data:") or faults.append(r.url),
    )

    def open_file(path):
        page.goto(path.as_uri())
        return page

    yield open_file
    page.close()
    assert not faults
