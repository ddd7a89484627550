"""Checks for all cases, the instructions that checks guard, and the checks of labels, lines and language."""

import pytest
from projects import case

SHARED = "all_cases:\n  - {type: not-contains, value: wrong, guards: Be helpful.}\n"


def types_of(result, case_id):
    return [check["type"] for check in result.cases[case_id]["samples"][0]["checks"]]


def test_all_cases_reach_other_files_but_no_safety_case_and_none_that_opts_out(project):
    project.cases("a", case("out", all_cases=False), case("safe", kind="safety"))
    project.write("cases/order/shared.yaml", SHARED)
    result = project.check(code=0)
    assert {key: types_of(result, key) for key in result.cases} == {
        "a": ["contains", "not-contains"],
        "out": ["contains"],
        "safe": ["contains"],
    }


def test_a_new_check_for_all_cases_runs_the_cases_of_other_files(project):
    project.release()
    project.write("cases/order/shared.yaml", "all_cases: [{type: is-json}]")
    assert set(project.check(code=1).cases) == {"a", "b", "c"}


def test_a_bad_check_for_all_cases_is_named_at_its_own_line(project):
    project.write("cases/order/shared.yaml", "all_cases:\n  - {type: is-json}\n  - {type: regex, value: (}\n")
    assert "cases/order/shared.yaml:3: regex has a bad pattern" in project.run("check", code=2).out


def test_a_failure_shows_what_its_check_guards(project):
    project.cases({"id": "a", "input": "a"})
    project.write("cases/order/shared.yaml", SHARED)
    project.release()
    project.edit("BAD")
    assert project.check(code=1).cases["a"]["reason"].endswith('it guards "Be helpful."')


def test_a_new_quotation_or_author_makes_nothing_stale(project):
    project.write("cases/order/shared.yaml", SHARED)
    project.release()
    project.replace("cases/order/shared.yaml", "guards: Be helpful.", "guards: helpful, written_by: m")
    assert project.check(code=0).cases == {}


def test_the_cases_that_guard_an_edited_line_are_run_first(project):
    project.configure(concurrency=1, samples=1)
    project.cases("a", "b", case("c", {"type": "contains", "value": "right", "guards": "be  helpful."}))
    project.release()
    project.replace("prompts/order.yaml", "Be helpful.", "Be kind.")
    project.check(code=0)
    assert [call.input for call in project.server.chats] == ["c", "a", "b"]


@pytest.mark.parametrize(("text", "is_listed"), [("Be helpful. Be kind.", False), ("Be kind.", True)])
def test_the_audit_lists_a_check_whose_instruction_is_gone(project, text, is_listed):
    project.write("cases/order/shared.yaml", SHARED)
    project.replace("prompts/order.yaml", "Be helpful.", text)
    assert ('a check guards "Be helpful."' in project.run("audit").out) == is_listed


def test_a_run_in_which_no_check_can_fail_is_conditional_and_names_suggest(project):
    project.cases({"id": "a", "input": "a"})
    project.release()
    project.edit("BAD")
    result = project.check(code=0)
    assert result.run["verdict"] == "conditional"
    assert "Nothing was tested" in result.out
    assert "promptreg suggest order" in result.out


def test_labels_lines_and_languages(project):
    labels = {"type": "one-of", "value": ["billing", "other"]}
    french = {"type": "language", "value": "FR"}
    examples = [
        (labels, " billing\n", True),
        (labels, "It is billing", False),
        (labels | {"path": "team"}, '{"team": "other"}', True),
        (labels | {"path": "team", "type": "not-one-of"}, "{}", False),
        ({"type": "line-count", "value": 2}, "a\n\nb\n", True),
        ({"type": "line-count", "max": 1}, "a\nb", False),
        (french, "Votre commande est partie ce matin et arrivera demain.", True),
        (french, "Your order left this morning and will arrive tomorrow.", False),
    ]
    project.server.answer = lambda call: examples[int(call.input)][1]
    project.cases(*(case(str(number), check) for number, (check, _, _) in enumerate(examples)))
    assert [row["passed"] for row in project.check().cases.values()] == [passes for _, _, passes in examples]


def test_a_language_is_named_by_its_code(project):
    project.cases(case("a", {"type": "language", "value": "French"}))
    assert 'takes two-letter codes, such as fr, not "french"' in project.run("check", code=2).out
