import json
import re

import pytest
import questions as simulation
from servers import Reply, obedient
from test_apps import app

CASES = [f"c{number}" for number in range(12)]


def answer(call):
    """The model `small` is wrong about all but c0 and c1."""
    return "wrong <b>" if call.body["model"] == "small" and call.input not in CASES[:2] else obedient(call)


@pytest.fixture
def models(project):
    project.server.answer = answer
    named = {
        "small": project.model(model="small", price={"input": 1, "output": 2}),
        "twin": project.model(model="twin"),
    }
    project.configure({"price": {"input": 10, "output": 20}}, models=named)
    project.cases(*CASES)
    return project.release()


def compare(project, *args, code=0):
    saved = project.folder.parent / "compare.json"
    project.server.requests.clear()
    result = project.run("compare", *args, "--json", saved, code=code)
    result.run = json.loads(saved.read_text())
    return result


def verdicts(result):
    return {side["name"]: side["verdict"] for side in result.run["sides"]}


def test_two_models_get_one_table_and_then_the_cases_on_which_they_differ(models, tmp_path):
    files = ["--markdown", tmp_path / "c.md", "--html", tmp_path / "c.html"]
    result = compare(models, "--model", "default", "--model", "small", *files)
    reference, small = result.run["sides"]
    assert (reference["verdict"], reference["pass_rate"], reference["cost"]) == ("reference", 1, 0.0002)
    assert (small["verdict"], small["difference"], small["cost"]) == ("worse", -0.8333, 0.00002)
    assert small["interval"][0] < small["difference"] < small["interval"][1] < 0
    assert small["latency"] > 0
    assert [case["id"] for case in result.run["cases"]] == CASES[2:]
    assert "right about c2" in result.out
    assert "wrong <b>" in result.out
    for text in ((tmp_path / "c.md").read_text(), re.sub("</?(ins|del)>", "", (tmp_path / "c.html").read_text())):
        assert "small is worse than default" in text
        assert "right about c2" in text
        assert "wrong &lt;b&gt;" in text
    assert models.git("status", "--porcelain") == ""
    assert {call.body["model"] for call in models.server.chats} == {"small"}
    assert compare(models, "--model", "default", "--model", "small").run["calls"] == 0


def test_few_cases_decide_nothing_and_it_says_how_many_more_would(models):
    result = compare(models, "--model", "default", "--model", "twin")
    more = result.run["sides"][1]["more_cases"]
    assert verdicts(result)["twin"] == "undecided"
    assert f"about {more} more cases would tell" in result.out
    assert result.run["cost_unit"] == "tokens"
    assert "15 tokens" in result.out
    assert verdicts(compare(models, "--model", "default", "--model", "twin", "--margin", "0.3"))["twin"] == "no-worse"
    models.cases(*(f"c{number}" for number in range(len(CASES) + more + 2)))
    assert verdicts(compare(models, "--model", "default", "--model", "twin"))["twin"] == "no-worse"


def test_versions_commits_and_the_working_tree_are_sides(models):
    models.edit("BAD")
    models.bless("--accept", "on purpose")
    models.commit()
    models.replace("prompts/order.yaml", "BAD", "Fine.")
    result = compare(models, "order", "--at", "2.0.0", "--at", "main", "--at", ".", "--at", "HEAD")
    assert verdicts(result) == {"2.0.0": "reference", "main": "better", ".": "better", "HEAD": "undecided"}


def test_an_app_is_compared_across_models_and_commits(models):
    named = {"small": models.model(model="small")}
    app(models, cases=CASES[2:10], settings={"models": named, "samples": 1}).commit()
    assert verdicts(compare(models, "--model", "default", "--model", "small"))["small"] == "worse"
    models.replace("app/main.py", "Be brief.", "BAD")
    assert verdicts(compare(models, "--at", "HEAD", "--at", "."))["."] == "worse"


def test_a_side_that_cannot_answer_some_case_gets_no_verdict(models):
    models.server.answer = lambda call: Reply("down", 500) if call.input == "c5" else answer(call)
    result = compare(models, "--model", "default", "--model", "small", code=3)
    assert verdicts(result)["small"] == "undecided"
    assert "1 case could not be evaluated" in result.out


def test_bad_input_is_refused_before_any_call(models):
    for args, message in {
        "": "needs two sides",
        "--model small": "needs two sides",
        "--model small --model small": "is given twice",
        "--model default --model smal": 'Did you mean "small"',
        "--at . --at 9.9.9": "9.9.9",
        "--at . --at nowhere": "neither a version",
        "--model small --model twin --at . --at main": "either models or versions",
        "ordr --at . --at main": 'Did you mean "order"',
    }.items():
        assert message in models.run("compare", *args.split(), code=2).out
    assert models.server.chats == []


def test_equal_sides_are_seldom_told_apart_and_nine_points_are_shown():
    for alike in (True, False):
        equal = simulation.comparison(0, runs=150, alike=alike)
        assert equal["better"] + equal["worse"] <= 0.05
    assert simulation.comparison(0.09, runs=60)["better"] >= 0.9
