import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.serving import PATIENCE, serving

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def service():
    with serving() as service:
        yield service


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the page's tests need chromium on PATH")
    expect.set_options(timeout=1000 * PATIENCE / 3)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, service):
    """A new tab, which must raise no error, break no policy, ask no other host and put no token in a URL."""
    with browser.new_context(base_url=service.url, viewport={"width": 1400, "height": 900}) as context:
        context.set_default_timeout(1000 * PATIENCE / 3)
        page, errors, urls = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
        yield page
    assert [error for error in errors if "responded with a status" not in error] == []
    assert [url for url in urls if service.token in url or not url.startswith(service.url)] == []


@pytest.fixture
def desk(page, service):
    """The page, signed in."""
    page.goto("/")
    page.get_by_label("Token").fill(service.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Submit")).to_be_visible()
    return page
