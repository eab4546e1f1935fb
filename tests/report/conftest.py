import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def tab(browser):
    tab = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
    tab.set_default_timeout(30_000)
    tab.problems = []
    tab.on("pageerror", lambda error: tab.problems.append(error))
    tab.on("console", lambda line: line.type == "error" and tab.problems.append(line.text))
    tab.on("dialog", lambda dialog: (tab.problems.append("a script ran"), dialog.dismiss()))
    tab.on("request", lambda r: r.url.startswith(("file:", "data:")) or tab.problems.append(r.url))
    return tab


@pytest.fixture
def show(tab):
    """Open a page. It must ask for nothing from outside, and raise no error or dialog."""

    def open_page(path, ready="body[data-ready]"):
        tab.goto(path.as_uri())
        tab.wait_for_selector(ready)
        return tab

    tab.problems.clear()
    yield open_page
    assert not tab.problems
