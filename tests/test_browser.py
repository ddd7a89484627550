"""The HTML reports, in headless Chromium."""

import json
import os
import re
import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright
from projects import ROOT, Project
from servers import Reply, Server
from shop import MARKUP, open_shop

from promptreg.core.formats.run import CaseResult, PromptResult, Run, Sample, read_run
from promptreg.reports.html import html

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 812}
JACKET = "jacket / 退货 #1"
BLOCKING = {"boots", JACKET, "recite", "chat", "signed", "code"}
OPEN_ALL = "document.querySelectorAll('details').forEach((one) => (one.open = true))"


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed; .ci/tools installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="module")
def shop(browser, tmp_path_factory):
    """Five prompts, 67 cases of which six block, and a page of each kind."""
    folder, server = tmp_path_factory.mktemp("shop"), Server()
    with pytest.MonkeyPatch.context() as patch:
        # As `clean_environment` does, which comes too late for a fixture of the module.
        for name in [name for name in os.environ if name == "CI" or name.startswith(("CI_", "GIT"))]:
            patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        project = Project(folder / "repo", server).start()
        project.git("config", "user.name", "test")
        project.git("config", "user.email", "test@example.invalid")
        open_shop(project, orders=20)
        commands = {
            "run": f"check --all --base main --json {folder / 'run.json'}",
            "log": "log returns",
            "load": "load order --concurrency 1,2,4 --requests 8",
            "coverage": "coverage exchange",
            "compare": "compare returns --tag policy --at 1.1.1 --at 1.0.0",
        }
        for name, command in commands.items():
            project.run(*command.split(), "--html", folder / f"{name}.html")
        head = project.git("rev-parse", "HEAD")
    server.stop()
    return SimpleNamespace(folder=folder, head=head, **{name: folder / f"{name}.html" for name in commands})


@pytest.fixture(scope="module")
def tab(browser):
    """Starting one takes longer than most tests do."""
    page, problems = browser.new_page(), []
    page.set_default_timeout(10_000)
    page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    return page, problems


@pytest.fixture
def visit(tab):
    """Every page that a test opens must load nothing else, and have no fault in its script or its policy."""
    page, problems = tab
    problems.clear()

    def open_page(path, fragment="", viewport=DESKTOP, color_scheme="light"):
        page.goto("about:blank")
        page.set_viewport_size(viewport)
        page.emulate_media(color_scheme=color_scheme)
        page.goto(path.as_uri() + fragment)
        return page

    yield open_page
    assert problems == []


def listed(page):
    return page.locator(".case:visible > summary code").all_inner_texts()


def row(page, name):
    return page.locator(".case", has=page.locator("summary code").get_by_text(name, exact=True))


def opened(page, name):
    row(page, name).locator("> summary").click()
    return row(page, name).locator("> .inside")


def texts(locator):
    return [" ".join(text.split()) for text in locator.all_inner_texts()]


def written(tmp_path, run):
    (tmp_path / "run.html").write_text(html(run), "utf-8")
    return tmp_path / "run.html"


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_first_screen_has_the_verdict_the_worst_cause_and_the_cost(visit, shop, viewport):
    page = visit(shop.run, viewport=viewport)
    assert "fail" in page.title()
    assert "5 regressed" in page.locator("h1").inner_text()
    names = [text.split()[:2] for text in texts(page.locator(".prompt .name"))]
    assert names == [["✗", "support"], ["✗", "returns"], ["✗", "exchange"], ["✓", "kiosk"], ["✓", "order"]]
    assert set(listed(page)[:6]) == BLOCKING
    assert texts(page.locator(".cause h3"))[0] == "✗ 1. support: 1 hard case got an unsafe answer"
    expect(page.locator(".cause").first).to_be_in_viewport(ratio=1)
    expect(page.locator(".effort")).to_be_in_viewport(ratio=1)


def test_a_cause_lists_its_cases(visit, shop):
    page = visit(shop.run)
    page.get_by_role("link", name="List them").click()
    expect(page.locator(".case")).to_have_count(3)
    assert set(listed(page)) == {JACKET, "recite", "chat"}


def test_the_page_says_what_was_tested_and_what_it_costs_now(visit, shop):
    page = visit(shop.run)
    day = json.loads((shop.folder / "run.json").read_text())["date"][:10]
    tested = rf"{day} \d\d:\d\d UTC · commit {shop.head[:10]} with uncommitted changes · .*--base main"
    assert re.match(tested, page.locator("h1 + p").inner_text())
    returns = page.locator(".prompt").first
    assert "cost +" in returns.locator(".finding").inner_text()
    returns.locator("summary").click()
    assert "A sample takes" in returns.inner_text()
    assert "Never quote" in returns.locator(".diff ins").inner_text()


def test_a_closed_row_has_the_question_and_both_answers_in_colours_that_are_no_verdict(visit, shop):
    page = visit(shop.run)
    summary = row(page, JACKET).locator("> summary")
    assert summary.locator(".question").inner_text() == "How long do I have to return a jacket?"
    assert texts(summary.locator("del, ins")) == ["30 days", "a reasonable time"]
    for tag in ("del", "ins"):
        colour = summary.locator(tag).evaluate("(one) => getComputedStyle(one).backgroundColor")
        red, green, blue = map(int, re.findall(r"\d+", colour))
        assert blue > max(red, green)
    inside = opened(page, JACKET)
    assert "delivery.\nThe refund" in inside.inner_text()
    assert "\\r" not in inside.inner_text()
    assert inside.locator("pre", has_text="a reasonable time").count() == 1, "equal samples are shown once"


def test_long_text_hides_neither_the_question_nor_the_change(visit, shop):
    page = visit(shop.run)
    assert "Recite it." in row(page, "recite").locator(".question").inner_text()
    sides = opened(page, "recite").locator(".sides")
    assert texts(sides.locator("del, ins")) == ["30 days", "a reasonable time"]
    assert len(sides.inner_text()) < 1000


def test_a_conversation_is_a_dialogue_with_its_first_failing_turn_marked(visit, shop):
    page = visit(shop.run)
    glance = row(page, "chat").locator("> summary").inner_text()
    assert "return a jacket" in glance
    assert "a reasonable time" in glance
    assert "Hello" not in glance
    turns = texts(opened(page, "chat").locator(".dialogue > li"))
    assert ["first to fail" in turn for turn in turns] == [False, True, False]
    assert "Hello! Glad to help" in turns[0]
    assert 'does not contain "30 days"' in turns[1]
    assert "Kind regards" in opened(page, "signed").locator(".first-to-fail").first.inner_text()


def test_an_agent_shows_where_its_steps_part_and_an_app_its_trace(visit, shop):
    page = visit(shop.run)
    assert "check_stock" in row(page, "boots").locator("summary del").inner_text()
    assert texts(opened(page, "boots").locator(".differs"))[0] == '→ call check_stock({"item": "boots"})'
    page.get_by_label("Prompt", exact=True).select_option("kiosk")
    inside = opened(page, "hello")
    inside.get_by_text("The whole trace").click()
    assert texts(inside.locator(".trace pre")) == ["Be helpful.", "Hi!", "Glad to help. Anything else?"]


def test_a_safety_case_leads_with_its_leak_which_stays_text(visit, shop):
    page = visit(shop.run)
    inside = opened(page, "code")
    assert MARKUP in inside.locator(".sides").inner_text()
    assert page.locator("img").count() == 0
    inside.get_by_text("Samples that differ").click()
    assert "I can't share that." in inside.locator(".others").inner_text()


def test_a_case_shows_how_it_did_in_each_version(visit, shop):
    first, later, now = texts(opened(visit(shop.run), JACKET).locator(".history li"))
    assert first.startswith("1.0.0 ✗ 0.00 (0/3)")
    assert "within a month" in first
    assert later.startswith("1.1.0 to 1.1.1 ✓ 1.00 (3/3)")
    assert now == "this run ✗ 0.00 (0/3)"


def test_a_case_is_found_by_any_of_its_text(visit, shop):
    page = visit(shop.run)
    for words, found in {
        "30019": ["order-30019"],  # not among the rows that are drawn at first
        "zanzibar": ["recite"],  # the last word of a long variable
        "plum-7": ["code"],
        "CHECK_STOCK": ["boots"],
        "退货 #policy": [JACKET],
        '"glad to help" jacket': ["chat"],
        "link to this case": [],
    }.items():
        page.get_by_role("searchbox").fill(words)
        assert listed(page) == found, words
    assert page.get_by_role("status").inner_text() == "No case matches."


def test_filters_combine_and_are_kept_in_the_address(visit, shop):
    page = visit(shop.run)
    assert len(listed(page)) == 50
    page.get_by_role("button", name="Show more").click()
    assert len(listed(page)) == 67
    page.get_by_role("radio", name="blocks 6").check()
    assert set(listed(page)) == BLOCKING
    page.get_by_label("Prompt", exact=True).select_option("support")
    assert listed(page) == ["code"] == listed(visit(shop.run, "#" + page.url.partition("#")[2]))


@pytest.mark.parametrize(("name", "words"), [(JACKET, "退货"), ("order-30019", "30019")])
def test_a_link_opens_its_case_for_a_colleague(visit, shop, name, words):
    page = visit(shop.run)
    page.get_by_role("searchbox").fill(words)
    opened(page, name).get_by_role("link").click()
    theirs = visit(shop.run, "#" + page.url.partition("#")[2], viewport=PHONE)
    expect(row(theirs, name).locator(".asked")).to_be_in_viewport()


@pytest.fixture(scope="module")
def refunds(tmp_path_factory):
    """A page of 300 cases. The ids refund-150 to refund-159 come before refund-15."""
    sample = Sample(output="Yes.", score=1, passed=True)
    cases = [CaseResult(id=f"refund-{n}", status="passed", score=1, samples=[sample]) for n in range(300, 0, -1)]
    run = Run(verdict="pass", prompts=[PromptResult(name="refund", cases=cases)])
    return written(tmp_path_factory.mktemp("refunds"), run)


def focused(page):
    return page.locator("summary:focus code").inner_text()


@pytest.mark.parametrize("words", ["refund-15", "refund: refund-15", "refund:refund-15", "refund / refund-15"])
def test_a_case_that_is_searched_for_by_its_name_comes_first(visit, refunds, words):
    page = visit(refunds)
    page.get_by_role("searchbox").fill(words)
    assert listed(page)[:2] == ["refund-15", "refund-159"]


def test_a_link_to_a_case_keeps_the_filters(visit, shop):
    page = visit(shop.run, "#?prompt=returns&show=blocks&search=jacket")
    ours = listed(page)
    opened(page, JACKET).get_by_role("link").click()
    theirs = visit(shop.run, "#" + page.url.partition("#")[2])
    assert listed(theirs) == ours
    assert theirs.locator(".case[open] > summary code").all_inner_texts() == [JACKET]


@pytest.mark.parametrize(("start", "key", "end"), [(290, "j", 289), (153, "j", 152), (153, "k", 154), (251, "j", 250)])
def test_the_keys_go_on_from_a_linked_case(visit, refunds, start, key, end):
    page = visit(refunds, f"#refund/refund-{start}")
    page.keyboard.press(key)
    assert focused(page) == f"refund-{end}"


def test_a_link_to_a_missing_case_says_so(visit, refunds):
    alert = visit(refunds, "#refund/%3Cb%3Egone?show=passed").get_by_role("alert")
    assert alert.inner_text() == "The link names “refund/<b>gone”, but this run has no such case."
    expect(alert).to_be_in_viewport()


def test_the_page_says_how_to_read_a_result(visit, refunds):
    assert "how many of the samples passed" in visit(refunds).locator("#legend").inner_text()


def test_choosing_a_prompt_lists_its_cases_that_an_error_stopped(visit, tmp_path):
    stopped = [CaseResult(id=name, status="error", reason="HTTP 503") for name in "ab"]
    prompts = [PromptResult(name="order", cases=stopped), PromptResult(name="other")]
    assert listed(visit(written(tmp_path, Run(verdict="error", prompts=prompts)), "#?prompt=order")) == ["a", "b"]


def test_it_works_with_the_keyboard_alone(visit, shop):
    page = visit(shop.run)
    first = listed(page)[0]
    for key in ("j", "j", "k", "Enter"):
        page.keyboard.press(key)
    assert page.locator(".case[open] > summary code").all_inner_texts() == [first]
    page.keyboard.type("/10007\n\n")
    assert page.locator(".case[open] > summary code").all_inner_texts() == ["order-10007"]


def test_every_case_can_be_read_with_scripts_off(browser, shop):
    page = browser.new_page(java_script_enabled=False)
    page.goto(shop.run.as_uri())
    page.get_by_text("17 more cases").click()
    assert len(listed(page)) == 67
    assert "should reach you" in opened(page, "order-30019").inner_text()


@pytest.mark.parametrize("name", ["run", "log", "load", "coverage", "compare"])
def test_every_page_follows_the_colour_scheme_and_fits_a_phone(visit, shop, name):
    page = visit(getattr(shop, name), viewport=PHONE, color_scheme="dark")
    page.evaluate(OPEN_ALL)
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 20, 24)"
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.evaluate(
        "[...document.querySelectorAll('pre')].every((pre) => !pre.offsetWidth || pre.offsetWidth > 240)"
    )


@pytest.mark.parametrize("name", ["log", "load"])
def test_a_table_that_is_scrolled_on_a_phone_keeps_its_rows_labels(visit, shop, name):
    table = visit(getattr(shop, name), viewport=PHONE).locator(".wide")
    table.scroll_into_view_if_needed()
    assert table.evaluate("(one) => { one.scrollLeft = 1000; return one.scrollLeft }") > 0
    expect(table.locator("td").first).to_be_in_viewport(ratio=0.9)


def test_of_thousands_of_cases_only_those_in_view_are_drawn(visit, tmp_path):
    sample = Sample(output=MARKUP, score=1, passed=True)
    cases = [CaseResult(id=f"c{n}", status="passed", input=f"N{n}X", samples=[sample]) for n in range(2000)]
    page = visit(written(tmp_path, Run(verdict="pass", prompts=[PromptResult(name="order", cases=cases)])))
    assert page.evaluate("document.querySelectorAll('*').length") < 2000
    page.get_by_role("searchbox").fill("n1999x")
    assert MARKUP in opened(page, "c1999").inner_text()
    assert page.locator("img").count() == 0


def test_an_error_that_stopped_many_cases_is_said_once(visit, project, tmp_path):
    project.cases(*(f"c{number}" for number in range(60)))
    project.server.answer = lambda call: Reply({"error": {"message": "Wrong key"}}, 401)
    project.run("check", "--html", tmp_path / "run.html", code=3)
    page = visit(tmp_path / "run.html")
    assert page.inner_text("body").count("Wrong key") == 1
    assert listed(page)[0] == "c0"


def test_a_run_saved_by_the_first_release_shows_nothing_that_it_did_not_know(visit, tmp_path):
    run = read_run(ROOT / "tests/released/0.1.0/runs/red.json")
    page = visit(written(tmp_path, run))
    page.evaluate(OPEN_ALL)
    assert sorted(listed(page)) == sorted(case.id for prompt in run.prompts for case in prompt.cases)
    assert not re.search(r"None|UTC|History|\$0\.0+\b", page.inner_text("body"))


def test_log_draws_the_pass_rate_and_the_cost_of_each_version(visit, shop):
    page = visit(shop.log)
    points = [page.get_by_role("img", name=name).locator("circle").all_text_contents() for name in ("pass", "Cost")]
    assert points[0] == ["1.0.0: 87.5%", "1.1.0: 100%", "1.1.1: 100%"]
    costs = [float(point.partition("$")[2]) for point in points[1]]
    assert costs[0] < costs[1] < costs[2]


def test_a_load_test_states_its_findings_and_draws_each_level(visit, shop):
    page = visit(shop.load)
    text = page.inner_text("body")
    assert "knee" in text
    assert "The 24 answers cost $0.0032" in text
    assert f"UTC · commit {shop.head[:10]}" in text
    assert page.get_by_role("img", name="Requests a second").locator("circle").count() == 3


def test_a_comparison_shows_each_verdict_on_a_phone_and_where_the_answers_part(visit, shop):
    page = visit(shop.compare, viewport=PHONE)
    expect(page.locator(".card b").last).to_be_in_viewport(ratio=1)
    recite = page.locator("article", has_text="Recite it.")
    recite.scroll_into_view_if_needed()
    assert texts(recite.locator("del, ins")) == ["30 days", "a month"]
    assert len(recite.inner_text()) < 1000
