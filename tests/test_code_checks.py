"""Checks in JavaScript or a few lines of Python, and graded checks of retrieval."""

import json
import os
import shutil

import pytest
from projects import case

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")


def javascript(code, **keys):
    return {"type": "javascript", "value": code, **keys}


@needs_node
def test_all_javascript_of_a_run_shares_one_process(project):
    note = javascript("require('fs').appendFileSync('../pids', process.pid + ' '); return true;")
    project.cases(case("a", note), case("b", note))
    project.check(code=0)
    pids = project.read("../pids").split()
    assert len(pids) == 6
    assert len(set(pids)) == 1


@needs_node
@pytest.mark.parametrize("code", ["(() => { while (true); })()", "new Promise(() => {})"])
def test_javascript_that_never_ends_is_an_error_and_the_other_checks_still_run(project, code):
    project.configure(timeout=0.5, samples=1)
    project.cases(case("stuck", javascript(code)), case("fine", javascript("output.includes('right')")))
    result = project.check(code=3)
    assert result.statuses == {"stuck": "error", "fine": "new"}
    assert "did not return within 0.5 s" in result.out


def test_without_node_a_javascript_check_says_what_to_install(project, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    os.symlink(shutil.which("git"), tmp_path / "bin/git")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    project.cases(case("a", javascript("true")))
    assert "there is no `node` on the PATH. Install Node.js" in project.check(code=3).out


@needs_node
@pytest.mark.parametrize(
    "check",
    [javascript("outptu.length > 1"), javascript("output.length >"), {"type": "python", "value": "lne(output)"}],
)
def test_a_mistake_in_the_code_is_an_error_even_under_not(project, check):
    project.cases(case("a", check | {"type": f"not-{check['type']}"}))
    assert project.check(code=3).statuses == {"a": "error"}


@needs_node
def test_weakening_a_module_that_a_javascript_check_imports_hides_no_regression(project):
    project.write(
        "checks.js", "const { word } = require('./word.js');\nmodule.exports = (output) => output.includes(word);"
    )
    project.write("word.js", "exports.word = 'right';")
    project.cases(case("a", javascript("file://checks.js")))
    project.release().edit("BAD")
    project.write("word.js", "exports.word = 'about';")
    assert "regressed" in project.check(code=1).statuses.values()


def test_a_function_may_print_what_the_console_cannot_show(project, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    project.write("checks.py", "def get_assert(output, context):\n    print('订单 ✅')\n    return True\n")
    project.cases(case("a", {"type": "python", "value": "file://checks.py"}))
    project.check(code=0)


@pytest.mark.parametrize(
    ("check", "problem"),
    [
        ({"type": "python", "value": "output >"}, "is no Python"),
        ({"type": "python", "value": "checks.is_short"}, "never reads `output`"),
        (javascript("file://checks.py"), "names a function, such as file://checks.js"),
        ({"type": "assert-set"}, 'needs checks under "assert"'),
        ({"type": "contains", "value": "a", "assert": [{"type": "is-json"}]}, "holds no other checks"),
        ({"type": "contains", "value": "a", "transform": "file://notes.txt"}, 'takes JavaScript as its "transform"'),
        ({"type": "contains", "value": "a", "judge": "default"}, "asks no judge"),
        ({"type": "llm-rubric", "value": "a", "judge": "defualt"}, 'Did you mean "default"?'),
    ],
)
def test_a_check_that_is_written_wrongly_is_refused_with_its_place(project, check, problem):
    project.cases(case("a", check))
    out = project.run("check", code=2).out
    assert "cases/order.yaml:4: " in out
    assert problem in out


def test_a_column_named_like_a_key_for_promptfoo_stays_a_variable(project):
    project.write("cases/order.yaml", "[]")
    project.write(
        "cases/order.csv", "input,dialect,transform,__expected\nwales,Welsh,upper,not-contains: {{ dialect }}\n"
    )
    project.check(code=0)


@pytest.mark.parametrize(
    ("check", "shown", "hidden"),
    [
        ({"type": "answer-relevance"}, ["Where?", "right about"], ["Shelf 4"]),
        ({"type": "context-faithfulness"}, ["Shelf 4", "right about"], []),
        ({"type": "context-recall", "value": "It is upstairs."}, ["Shelf 4", "upstairs"], ["right about"]),
        ({"type": "context-relevance"}, ["Where?", "Shelf 4"], ["right about"]),
    ],
)
def test_a_check_of_retrieval_shows_the_judge_the_texts_that_it_is_about(project, check, shown, hidden):
    project.configure(samples=1, judge="judge", models={"judge": project.model(model="judge")})
    vote = json.dumps({"reason": "In part.", "score": 0.6})
    project.server.answer = lambda call: vote if call.body["model"] == "judge" else "right about that"
    given = {"vars": {"query": "Where?", "context": ["Shelf 4", "Shelf 5"]}}
    project.cases(case("low", check, **given), case("high", check | {"threshold": 0.7}, **given))
    assert project.check(code=1).statuses == {"low": "new", "high": "failed"}
    asked = next(call.text for call in project.server.chats if "You grade" in call.text)
    assert [text for text in shown + hidden if text in asked] == shown


@needs_node
def test_an_edit_of_json_that_a_check_requires_selects_its_case(project):
    project.write("check.js", "module.exports = (output) => output.includes(require('./want.json').word);")
    project.write("want.json", '{"word": "right"}')
    project.cases(case("a", {"type": "javascript", "value": "file://check.js"}))
    project.release().write("want.json", '{"word": "other"}')
    assert project.check(code=1).cases["a"]["blocks"]
