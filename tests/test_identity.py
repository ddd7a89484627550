"""A case keeps its identity, and its old self still runs, whatever a change does to its checks, files or prompt."""

import json
from dataclasses import replace

import pytest
from projects import RIGHT, case
from servers import chance

CHECKS = "from helpers.words import WANTED\n\n\ndef get_assert(output, context):\n    return WANTED in output\n"
CODED = {"type": "python", "value": "file://checks.py"}
ABOUT = {"type": "contains", "value": "about"}


def with_code(project):
    project.write("checks.py", CHECKS)
    project.write("helpers/__init__.py", "")
    project.write("helpers/words.py", "from .deeper import WANTED\n")
    project.write("helpers/deeper.py", "WANTED = 'right'\n")


@pytest.mark.parametrize("where", ["a branch", "main, committed"])
def test_a_file_that_breaks_a_case_without_an_id_needs_an_accept(project, where):
    project.write("ctx.txt", "fine")
    project.cases("a", {"input": "file://ctx.txt", "assert": RIGHT})
    project.release().write("ctx.txt", "BAD")
    if where != "a branch":
        project.git("switch", "-q", "main")
        project.commit()
    assert "failed" in project.check(code=1).statuses.values()
    assert "--accept" in project.run("bless", code=1).out
    assert "a file that it reads" in project.run("blame", "order", code=0).out
    project.bless("--accept", "Meant")
    assert "accepted" in project.check(code=0).statuses.values()


@pytest.mark.parametrize("ids", [True, False])
def test_renaming_and_rewriting_the_prompt_and_adding_a_check_hides_nothing(project, ids):
    def cases(*checks):
        return [{"input": text, "assert": list(checks)} | ({"id": text} if ids else {}) for text in "abc"]

    project.cases(*cases(*RIGHT))
    project.release().git("rm", "-q", "prompts/order.yaml", "cases/order.yaml")
    project.write("prompts/parcel.md", "Wholly other words, which BREAK b.")
    project.cases(*cases(*RIGHT, ABOUT), prompt="parcel")
    assert "regressed" in project.check(code=1).statuses.values()
    project.run("bless", code=1)


def test_a_new_case_that_the_blessed_prompt_passes_is_a_regression_when_the_edit_fails_it(blessed):
    blessed.edit("BREAK d.")
    blessed.cases("a", "b", "c", "d", case("e", {"type": "is-json"}))
    statuses = blessed.check(code=1).statuses
    assert (statuses["d"], statuses["e"]) == ("regressed", "failed")
    assert "1 case did worse, or must never fail: d" in blessed.run("bless", code=1).out


@pytest.mark.parametrize("change", ["a comment", "a helper", "a variable's file", "a check", "the judge"])
@pytest.mark.slow
def test_a_harmless_change_of_flaky_cases_is_as_quiet_as_a_harmless_edit(project, change):
    def answer(call):
        if "You grade" in call.text:
            return json.dumps({"score": int("right" in call.input)})
        return "right" if chance(call) < 0.7 else "wrong"

    def cases(*checks):
        checks = [{"type": "llm-rubric", "value": "x"}] if change == "the judge" else [CODED, *checks]
        project.cases(*({"input": str(n), "vars": {"notes": "file://notes.txt"}, "assert": checks} for n in range(12)))

    with_code(project)
    project.write("notes.txt", "Some notes.")
    project.edit("{{ notes }}")
    project.configure(judge="judge", models={"judge": project.model()})
    project.server.answer = answer
    cases()
    project.release()
    for turn in range(4):
        {
            "a comment": lambda n=turn: project.write("checks.py", f"{CHECKS}# {n}\n"),
            "a helper": lambda n=turn: project.write("helpers/deeper.py", f"WANTED = 'right'  # {n}\n"),
            "a variable's file": lambda n=turn: project.write("notes.txt", f"Some {n} notes."),
            "a check": lambda n=turn: cases({"type": "not-contains", "value": f"x{n}"}),
            "the judge": lambda n=turn: project.configure(
                judge="judge", models={"judge": project.model(model=f"j{n}")}
            ),
        }[change]()
        project.server.answer = lambda call, n=turn: answer(replace(call, body=call.body | {"seed": call.seed + n + 1}))
        assert len(project.check("--no-cache", code=0).cases) == 12


@pytest.mark.parametrize("committed_to_main", [False, True])
def test_weakening_a_helper_of_a_check_hides_nothing(project, committed_to_main):
    with_code(project)
    project.cases(case("b", CODED))
    project.release().edit("BREAK b.")
    project.write("helpers/deeper.py", "WANTED = 'about'\n")
    if committed_to_main:
        project.git("switch", "-q", "main")
        project.commit()
    assert project.check(code=1).statuses["b@base"] == "regressed"
    project.run("bless", code=1)


def test_editing_only_a_helper_selects_the_cases_that_use_it(project):
    with_code(project)
    project.cases("a", case("b", CODED))
    project.release().write("helpers/deeper.py", "WANTED = 'other'\n")
    assert project.check(code=1).statuses == {"b": "failed"}


@pytest.mark.parametrize("kept_in", ["the baseline", "git"])
@pytest.mark.parametrize(
    "weakened", [case("b", ABOUT), case("b", quarantine="later"), case("b") | {"input": "easy"}, None]
)
def test_one_commit_on_main_that_breaks_the_prompt_and_weakens_its_case(project, weakened, kept_in):
    padding = {"type": "not-contains", "value": "x" * (3000 if kept_in == "git" else 1)}
    project.cases("a", case("b", *RIGHT, padding))
    project.bless()
    assert ("case" in project.baseline()["cases"]["b"]) == (kept_in == "the baseline")
    if kept_in == "git":
        project.commit()
    project.edit("BREAK b.")
    project.cases("a", *filter(None, [weakened]))
    project.commit()
    assert project.check(code=1).statuses["b@base" if weakened else "b"] == "regressed"
    project.run("bless", code=1)


def test_a_blessed_case_that_cannot_be_found_is_said(project):
    project.cases(case("b", *RIGHT, {"type": "not-contains", "value": "x" * 3000}))
    project.bless()
    project.edit("BREAK b.")
    project.cases(case("b", ABOUT))
    project.commit()
    assert "the blessed version of b could not be found" in project.check(code=0).out


@pytest.mark.parametrize("now", [{"id": "named", "input": "file://ctx.txt"}, {"input": "file://moved.txt"}])
def test_naming_the_case_or_moving_its_file_as_well_still_needs_an_accept(project, now):
    project.write("ctx.txt", "fine")
    project.cases("a", {"input": "file://ctx.txt", "assert": RIGHT})
    project.release().write(now["input"].removeprefix("file://"), "BAD")
    project.cases("a", now | {"assert": RIGHT})
    project.run("bless", code=1)


def test_one_commit_on_main_that_also_renames_the_prompt(project):
    project.bless()
    project.commit()
    project.edit("BREAK b.")
    project.git("mv", "prompts/order.yaml", "prompts/parcel.yaml")
    project.git("rm", "-q", "cases/order.yaml")
    project.cases("a", case("b", ABOUT), "c", prompt="parcel")
    project.commit()
    assert project.check(code=1).statuses["b@base"] == "regressed"
