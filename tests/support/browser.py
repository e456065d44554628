"""A page from disk, in Chromium."""

import contextlib
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support import needs


@contextlib.contextmanager
def opened(file, width=1100):
    """Yields the file's page. It fails on an error of its script, and on a request for anything but its own files."""
    faults = []

    def check_request(request):
        if not request.url.startswith(("file:", "data:", "blob:")):
            faults.append(request.url)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs.program("chromium"))
        page = browser.new_context(viewport={"width": width, "height": 800}).new_page()
        page.on("pageerror", faults.append)
        page.on("request", check_request)
        page.goto(Path(file).absolute().as_uri())
        yield page
        assert faults == []
