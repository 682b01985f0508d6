import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import in_full_run
from tests.support.dashboard import Tab


@pytest.fixture(scope="module")
def browser(request):
    program = in_full_run(request, shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        expect.set_options(timeout=20_000)
        yield browser
        browser.close()


@pytest.fixture
def tab(browser):
    """No script may fail in it, and it may ask no other host for anything."""
    context = browser.new_context(viewport={"width": 1240, "height": 860}, locale="en-US")
    errors, asked = [], []
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("request", lambda request: asked.append(request.url))
    yield Tab(context.new_page())
    context.close()
    assert not errors and all(url.startswith("http://127.0.0.1:") for url in asked)
