"""Opens a page in headless Chromium, and fails if it logs an error or makes a request."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright


@contextmanager
def opened(path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context().new_page()
        expect.set_options(timeout=30_000)
        errors, requests = [], []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        try:
            yield page
        finally:
            assert not errors, errors
        assert {url for url in requests if not url.startswith("data:")} == {path.as_uri()}, requests


def shown(page, address):
    expect(page.locator("body")).to_have_attribute("data-shown", address)


def go(page, view):
    page.goto(f"{page.url.split('#')[0]}#/{view}")
    shown(page, f"#/{view}")
