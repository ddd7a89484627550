"""Somebody else's server, as an app or behind `provider: http`: it has no old side, so no cause is named."""

import pytest
import yaml
from app_services import service
from servers import Reply

FELL = "It fell; the old code could not be run"
CAUSES = ("the cause is the change", "the cause is its model", "The model moved", "Find the line")


@pytest.fixture
def database(project):
    """The one row that the server at /chat answers with."""
    row = {"text": "right"}
    project.server.routes["/chat"] = lambda call: row
    project.write("app/main.py", "serve()\n")
    return row


def as_app(project, **settings):
    """The config has no model at all."""
    entry = {"url": f"{project.server.url}/chat", "output": "text", "watch": ["app"]}
    (project.folder / "prompts/order.yaml").unlink()
    project.write("promptreg.yaml", yaml.safe_dump({"apps": {"order": entry}, **settings}))
    return project


def as_provider(project):
    model = {"provider": "http", "url": f"{project.server.url}/chat", "output": "text", "watch": ["app"]}
    project.write("promptreg.yaml", yaml.safe_dump({"models": {"default": model}}))
    return project


@pytest.mark.parametrize("has_comment", [True, False], ids=["with a comment", "with no edit"])
@pytest.mark.parametrize("configure", [as_app, as_provider])
def test_a_fall_is_red_and_no_cause_is_named(project, database, configure, has_comment):
    configure(project).release()
    database["text"] = "wrong"
    if has_comment:
        project.write("app/main.py", "serve()  # a comment\n")
    said = " ".join(project.check("--all", "--blame", code=1).out.split())
    assert FELL in said
    assert [cause for cause in CAUSES if cause in said] == []


def test_no_pair_is_drawn_with_an_app_that_is_not_started(project, database):
    as_app(project).release().write("app/main.py", "serve()  # a comment\n")
    database["text"] = "wrong"
    assert project.check(code=1).cases["a"]["evidence"].get("blessed_passes") is None


def test_a_server_that_still_answers_well_is_a_plain_pass(project, database):
    assert as_app(project).release().check("--all", code=0).run["verdict"] == "pass"


def test_compare_says_that_the_old_code_cannot_be_run(project, database):
    out = as_app(project).release().run("compare", "order", "--at", "main", "--at", ".", code=2).out
    assert "its old code cannot be run" in out


def test_a_request_that_fails_is_tried_again(project, database):
    replies = [database, Reply("busy", 503)]
    project.server.routes["/chat"] = lambda call: replies.pop()
    as_app(project, samples=1, retries=1).cases("a")
    assert project.check(code=0).statuses == {"a": "new"}


def test_a_server_that_is_down_is_an_error_that_names_the_app(project, database):
    project.server.routes["/chat"] = Reply("down", 500)
    assert 'app "order": HTTP 500: down.' in as_app(project, retries=0).check(code=3).cases["a"]["reason"]


def test_its_requests_count_against_max_calls(project, database):
    as_app(project).check("--max-calls", 2, code=3)
    assert len(project.server.requests) == 2


def test_a_load_test_tries_no_request_again(project, database):
    project.server.routes["/chat"] = Reply("down", 500)
    as_app(project).run("load", "order", "--requests", 4, "--concurrency", 2)
    assert len(project.server.requests) == 4


def test_a_load_test_is_refused_where_it_would_measure_the_wait_for_a_process(project):
    assert "takes 2 samples at a time, not 4" in service(project).run("load", "order", "--concurrency", 4, code=2).out


def test_an_edit_outside_its_watch_does_not_run_it(project, database):
    as_app(project).release().write("README.md", "Other")
    assert project.check(code=0).prompts == []
