"""A page from disk, in Chromium."""

import contextlib
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support import needs


@contextlib.contextmanager
def opened(file, width=1100):
    """It fails on an error of the page's script, and on a request for anything but its own files."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs.program("chromium"))
        page, faults = browser.new_context(viewport={"width": width, "height": 800}).new_page(), []
        page.on("pageerror", faults.append)
        page.on(
            "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request.url)
        )
        page.goto(Path(file).absolute().as_uri())
        yield page
        assert faults == []
