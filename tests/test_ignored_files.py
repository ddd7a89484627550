"""A prompt or a case may be generated into a file that git ignores, where no diff shows its edits."""

import pytest
from projects import PROMPT, RIGHT, case
from wired import wired


def in_the_prompts_folder(project):
    return "prompts/order.yaml", "prompts/order.yaml"


def through_an_entry(project):
    (project.folder / "prompts/order.yaml").unlink()
    project.write("build/texts/order.yaml", PROMPT)
    project.configure(prompts={"order": {"file": "build/texts/order.yaml"}})
    return "build/", "build/texts/order.yaml"


def as_a_partial(project):
    project.replace("prompts/order.yaml", "Be helpful.", '{% include "_rules.md" %}')
    project.write("prompts/_rules.md", "Be helpful.")
    return "_rules.md", "prompts/_rules.md"


def as_an_imported_constant(project):
    (project.folder / "prompts/order.yaml").unlink()
    project.write("texts.py", 'from made.rules import RULES\n\nSYSTEM = f"Hello. {RULES}"\n')
    project.write("made/rules.py", 'RULES = "Be helpful."\n')
    project.configure(prompts={"order": {"file": "texts.py", "symbol": "SYSTEM", "follow_imports": True}})
    return "made/", "made/rules.py"


def as_a_variable(project):
    project.write("build/question.txt", "Be helpful.")
    project.cases({"id": "a", "input": "file://build/question.txt", "assert": RIGHT})
    return "build/", "build/question.txt"


def as_cases(project):
    project.cases(case("a", input="Be helpful."))
    return "cases/", "cases/order.yaml"


@pytest.fixture(
    params=[in_the_prompts_folder, through_an_entry, as_a_partial, as_an_imported_constant, as_a_variable, as_cases]
)
def generated(request, project):
    """The path of an ignored file that says "Be helpful."."""
    pattern, path = request.param(project)
    project.write(".gitignore", pattern)
    return path


def test_a_break_in_an_ignored_file_is_red_on_the_branch(project, generated):
    project.release().replace(generated, "Be helpful.", "BAD")
    assert project.check(code=1).prompts == ["order"]


def test_an_ignored_file_that_is_as_blessed_runs_nothing(project, generated):
    assert project.release().check(code=0).prompts == []


def test_bless_warns_of_an_ignored_file(project, generated):
    assert f"Git ignores {generated}" in project.bless().out


def test_bless_warns_of_an_ignored_text_that_an_app_reads(project):
    read = ["made/rules.txt", ".env", "index.db", "env/lib/site-packages/shop/rules.txt"]
    project.write(".gitignore", "made/\n.env\n*.db\nenv/\n")
    for path in read:
        project.write(path, "")
    wired(project, f"return chat(''.join(open(path).read() for path in {read}) + question)")
    assert "Git ignores made/rules.txt, so" in project.bless().out


def test_other_ignored_files_do_not_bring_mains_stale_prompt_into_a_branch(project):
    project.write(".gitignore", "scratch*")
    project.bless()
    project.edit("BAD")
    project.commit()
    project.git("switch", "-q", "-c", "change")
    project.write("prompts/scratch", "Notes")
    project.write("prompts/scratch.yaml", PROMPT)
    assert project.check(code=0).prompts == []
