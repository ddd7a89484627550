"""The HTML reports, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from servers import obedient

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed; .ci/tools installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def report(blessed, tmp_path):
    blessed.server.answer = lambda call: obedient(call) + ' <img src="x.png" onerror="document.title=1">'
    blessed.edit("BREAK b.")
    blessed.run("check", "--html", tmp_path / "report.html", code=1)
    return (tmp_path / "report.html").as_uri()


def test_the_page_loads_nothing_and_filters_by_status(browser, report):
    page, asked = browser.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(report)
    assert asked == [report] and page.title() == "promptreg: fail · 1 regressed, 2 passed"
    assert page.locator(".case:visible > summary code").all_inner_texts() == ["b", "a", "c"]
    assert page.locator(".case[open] .sides del").all_inner_texts() == ["right"]
    assert page.locator(".case[open] .sides ins").first.inner_text() == "wrong"
    assert page.locator(".case[open] .bars i").count() == 3
    page.get_by_text("passed 2").click()
    assert page.locator(".case:visible > summary code").all_inner_texts() == ["a", "c"]
    page.locator(".case:visible > summary").first.click()
    assert '<img src="x.png"' in page.locator(".case:visible table").first.inner_text()


@pytest.mark.parametrize(("scheme", "colour"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(17, 20, 24)")])
def test_the_page_follows_the_colour_scheme_and_fits_a_phone(browser, report, scheme, colour):
    page = browser.new_page(color_scheme=scheme, viewport={"width": 390, "height": 800})
    page.goto(report)
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == colour
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_load_test_is_drawn_as_charts(browser, project, tmp_path):
    project.run("load", "order", "--concurrency", "1,2,4", "--requests", 20, "--html", tmp_path / "load.html", code=0)
    page = browser.new_page()
    page.goto((tmp_path / "load.html").as_uri())
    assert page.locator("svg").count() == 4
    assert page.get_by_role("img", name="Requests a second").locator("circle").count() == 3
