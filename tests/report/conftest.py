import os
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from governance.report.html import render

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"),
]


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("there is no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def view(browser, tmp_path):
    """Open a report from a file. Any other request, script error or policy violation fails the test."""
    file, trouble = tmp_path / "report.html", []

    def view(report, **options):
        file.write_text(render(report), "utf-8")
        page = stack.enter_context(browser.new_context(**options)).new_page()
        page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(file.as_uri())
        return page

    view.trouble = trouble
    with ExitStack() as stack:
        yield view
    assert trouble == []
