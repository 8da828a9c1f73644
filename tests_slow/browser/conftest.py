import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from seeing.served import site_in

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert path, "install the package chromium, or name the browser in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CONDOR_CONFIG", raising=False)
        with site_in(tmp_path_factory.mktemp("site")) as site:
            yield site


@pytest.fixture
def visit(chromium, site):
    """Opens a view. The test fails if a script breaks, an alert shows or another origin is called."""
    contexts, mishaps = [], []

    def visit(path="/", *, token=True, **options):
        contexts.append(context := chromium.new_context(**options))
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", mishaps.append)
        page.on("dialog", lambda dialog: (mishaps.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(site.base) or mishaps.append(request.url))
        page.on("console", lambda line: "Content Security Policy" in line.text and mishaps.append(line.text))
        if token:
            page.goto(site.address)
            page.wait_for_selector("h1")
        page.goto(f"{site.base}#{path}")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert mishaps == []
