"""A change that worsens a prompt cannot get a green by also changing how the prompt is tested."""

import pytest
from projects import RIGHT

B = {"id": "b", "input": "b", "assert": RIGHT}


def review(result):
    return " ".join(note["text"] for one in result.run["prompts"] for note in one["notes"]) + str(result.run["notes"])


@pytest.mark.parametrize("excuse", [{"quarantine": "later"}, {"id": "other", "quarantine": "later"}, {"assert": []}])
def test_excusing_the_case_that_shows_it(blessed, excuse):
    blessed.edit("BREAK b.")
    blessed.cases("a", B | excuse, "c")
    assert blessed.check(code=1).statuses["b@base"] == "regressed"
    blessed.run("bless", code=1)


def test_dropping_hard_from_a_case_that_now_fails_at_times(project):
    project.cases("a", B | {"hard": True})
    project.release().edit("Now and then.")
    project.cases("a", "b")
    seen = []

    def answer(call):
        seen.append(call.input == "b" and "Now" in call.text)
        return "wrong" if seen[-1] and sum(seen) % 3 == 1 else "right"

    project.configure(concurrency=1)
    project.server.answer = answer
    result = project.check(code=1)
    assert result.statuses["b@base"] == "failed"
    assert "is no longer hard" in review(result)


def test_moving_the_case_to_a_category_with_a_looser_gate(project):
    project.configure(categories={"lax": {"gate": {"tolerance": 0.9}}})
    graded = {"id": "b", "input": "b", "threshold": 0.1, "assert": [*RIGHT, {"type": "contains", "value": "about"}]}
    project.cases(graded)
    project.release().cases(graded | {"category": "lax"})
    assert "moved to a category with a looser gate" in review(project.check(code=0))
    project.edit("BAD")
    assert project.check(code=1).statuses["b@base"] == "regressed"


def test_untagging_the_case_in_a_run_limited_to_the_tag(project):
    project.cases({"id": "a", "input": "a", "tags": ["core"], "assert": RIGHT}, B | {"tags": ["core"]})
    project.release().edit("BREAK b.")
    project.cases({"id": "a", "input": "a", "tags": ["core"], "assert": RIGHT}, B)
    assert project.check("--tag", "core", code=1).statuses["b"] == "regressed"


def test_renaming_the_variable_of_cases_that_have_no_ids(project):
    project.cases(*({"input": text, "assert": RIGHT} for text in "abc"))
    project.release().edit("BREAK b.")
    project.replace("prompts/order.yaml", "{{ input }}", "{{ message }}")
    project.cases(*({"vars": {"message": text}, "assert": RIGHT} for text in "abc"))
    project.check(code=1)
    assert "--accept" in project.run("bless", code=1).out


def test_blessing_it_under_a_model_that_has_no_baseline_yet(project):
    project.configure(models={"ci": project.model(model="other")})
    project.release().edit("BREAK b.")
    project.run("bless", "--model", "ci", code=1)
    assert not (project.folder / "baselines/order.ci.json").exists()


def test_moving_the_project_to_another_folder(blessed):
    (blessed.folder / "llm").mkdir()
    blessed.edit("BREAK b.")
    blessed.git("mv", "promptreg.yaml", "prompts", "cases", "baselines", "llm")
    assert "1 regressed" in blessed.run("-C", "llm", "check", code=1).out


def test_naming_the_default_branch_as_its_own_base(project):
    project.bless()
    project.edit("BREAK b.")
    project.commit()
    assert project.check("--base", "main", code=1).statuses["b"] == "regressed"


def test_renaming_the_prompt_and_blessing_only_a_tag(project):
    project.cases({"id": "a", "input": "a", "tags": ["core"], "assert": RIGHT}, "b")
    project.release().edit("BREAK b.")
    project.git("mv", "prompts/order.yaml", "prompts/parcel.yaml")
    project.git("mv", "cases/order.yaml", "cases/parcel.yaml")
    assert "without --tag" in project.run("bless", "--tag", "core", code=2).out


def test_a_shared_case_file_does_not_make_a_new_prompt_the_rename_of_a_deleted_one(project):
    project.configure(links={"cases/_all.yaml": ["*"]})
    (project.folder / "cases/order.yaml").rename(project.folder / "cases/_all.yaml")
    project.release().git("rm", "-q", "prompts/order.yaml")
    project.write("prompts/poem.md", "Write a poem of fourteen lines on whatever the user names.")
    result = project.check(code=0)
    assert [one["reasons"] for one in result.run["prompts"]] == [["it is new"], ["it was deleted"]]


@pytest.mark.parametrize(
    ("path", "old", "new", "said"),
    [
        ("prompts/order.yaml", "min_pass_rate: 1", "min_pass_rate: 0.5", "min_pass_rate was 1.0 and is 0.5"),
        ("promptreg.yaml", "max_flaky: 0.1", "max_flaky: 0.9", "for the category firm: max_flaky was 0.1"),
        ("cases/order.yaml", "samples: 5", "samples: 1", "takes 1 samples, not 5"),
        ("cases/order.yaml", "samples: 5", "samples: 5\n  quarantine: later", "is now quarantined"),
    ],
)
def test_a_looser_exam_is_listed_wherever_it_is_set(project, path, old, new, said):
    project.configure(categories={"firm": {"gate": {"max_flaky": 0.1}}})
    project.replace("prompts/order.yaml", "messages:", "gate: {min_pass_rate: 1}\nmessages:")
    project.cases(B | {"category": "firm", "samples": 5})
    project.release().replace(path, old, new)
    result = project.check(code=0)
    assert result.run["verdict"] == "conditional"
    assert said in review(result)


def test_deleting_the_case_after_the_bad_edit_was_committed_to_main(project):
    project.bless()
    project.edit("BREAK b.")
    project.commit()
    project.cases("a", "c")
    assert project.check(code=1).statuses["b"] == "regressed"
