"""Prompts that match their baselines are not parsed again, and nothing that changes escapes through that."""

import importlib.util
import os
import subprocess
import sys

import pytest
from projects import PROMPT, case

from promptreg.check.planning.up_to_date import UpToDate

APP = "def answer(messages, context):\n    return 'right'\n"


@pytest.fixture
def parsed(monkeypatch):
    """The names of the prompts that had to be parsed."""
    names, parse = [], UpToDate._parse
    monkeypatch.setattr(UpToDate, "_parse", lambda self, name: names.append(name) or parse(self, name))
    return names


def on_main(project):
    project.bless()
    project.commit()
    return project


def two_prompts(project):
    project.write("prompts/other.yaml", PROMPT)
    project.write(
        "cases/other.csv", "input,ground_truth,__expected\na,right,contains: right\n"
    )  # reading such columns looks at baselines
    return project


def test_after_a_bless_no_command_parses_the_prompts_that_it_has_nothing_to_do_with(project, parsed):
    on_main(two_prompts(project))
    parsed.clear()
    assert project.check(code=0).prompts == []
    assert parsed == []
    project.edit("Really.")
    assert project.check(code=0).prompts == ["order"]
    assert parsed == []
    on_main(project)
    assert project.check(code=0).prompts == []
    assert parsed == ["order"]
    assert project.check("--all", code=0).prompts == ["order", "other"]
    project.write("prompts/third.yaml", PROMPT)
    assert project.check(code=0).prompts == ["third"]
    assert parsed == ["order"]


def test_every_kind_of_edit_that_was_committed_without_a_bless_is_found(project):
    project.write("app.py", APP)
    project.write("check.py", "def check(output, context):\n    return True\n")
    project.write("notes.txt", "one")
    project.write("linked.txt", "one")
    project.write("other.txt", "two")
    project.write("prompts/_tone.md", "Kind.")
    (project.folder / "link.txt").symlink_to("linked.txt")
    project.configure({"watch": ["app.py"]}, samples=1)
    two_prompts(project).edit("{% include '_' ~ 'tone.md' %}")
    notes = {"id": "a", "vars": {"input": "file://notes.txt", "more": "file://link.txt"}}
    project.cases(notes, case("b", {"type": "python", "value": "file://check.py:check"}))
    project.cases({"id": "b", "input": "file://notes.txt"}, prompt="other")
    blessed = on_main(project).git("rev-parse", "HEAD")

    def relink():
        (project.folder / "link.txt").unlink()
        (project.folder / "link.txt").symlink_to("other.txt")

    for edit, stale in [
        (lambda: project.edit("More."), ["order"]),
        (lambda: project.write("prompts/_tone.md", "Curt."), ["order"]),
        (lambda: project.write("prompts/_late.md", "New."), ["order"]),
        (lambda: project.write("notes.txt", "two"), ["order", "other"]),
        (relink, ["order"]),
        (lambda: project.replace("check.py", "True", "bool(output)"), ["order"]),
        (lambda: project.write("cases/other/more.yaml", "- input: c"), ["other"]),
        (lambda: project.replace("app.py", "right", "left"), ["order", "other"]),
        (lambda: project.replace("promptreg.yaml", "model: m", "model: n"), ["order", "other"]),
        (lambda: project.replace("baselines/other.json", '"score": 1.0', '"score": 0.5'), ["other"]),
        (lambda: (project.folder / "baselines/other.json").unlink(), ["other"]),
    ]:
        project.git("reset", "-q", "--hard", blessed)
        assert project.check(code=0).prompts == []
        edit()
        project.commit()
        assert project.check().prompts == stale


def test_an_edit_that_git_cannot_see_is_found_though_size_and_time_stay(project):
    project.write(".gitignore", "notes.txt")
    project.write("notes.txt", "one")
    project.cases({"id": "a", "input": "file://notes.txt"})
    assert on_main(project).check(code=0).prompts == []
    before = (project.folder / "notes.txt").stat()
    project.write("notes.txt", "two")
    os.utime(project.folder / "notes.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.check().prompts == ["order"]


def test_an_app_whose_watched_folder_gains_a_file_is_found(project):
    project.write("app/main.py", "def run(question):\n    return 'right'\n")
    project.configure(apps={"shop": {"function": "app/main.py:run", "watch": ["app"]}}, samples=1)
    project.cases("a", prompt="shop")
    assert on_main(project).check(code=0).prompts == []
    project.write("app/rules.txt", "new")
    project.commit()
    assert project.check().prompts == ["shop"]


def test_a_damaged_note_costs_only_the_parsing(project, parsed):
    on_main(project)
    (note,) = project.folder.glob(".git/promptreg/up-to-date-*")
    whole = note.read_bytes()
    for damaged in (b"", whole[:-9], whole.replace(b"read", b"walk"), whole.replace(b"default", b"another")):
        note.write_bytes(damaged)
        parsed.clear()
        assert project.check(code=0).prompts == []
        assert parsed == ["order"]
    note.unlink()
    note.mkdir()
    assert project.check(code=0).prompts == []


def imported(project, *command):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from promptreg.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, *command], cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_a_plain_project_imports_no_feature_that_it_does_not_use(project):
    on_main(project)
    assert not {"httpx", "jinja2", "asyncio", "sqlite3", "promptreg.engine"} & imported(project, "check")
    project.edit("Really.")
    modules = imported(project, "check") | imported(project, "bless")
    libraries = """chevron dotpromptz_handlebars handlebarrz genai_prices jsonschema numpy psutil py3langid
        python_calamine tabulate tree_sitter watchfiles"""
    ours = """authoring reports.forges questions.compare questions.coverage questions.load promptfoo models.relay
        prompts.engines.nunjucks_sandbox prompts.symbols.python prompts.symbols.javascript reports.html
        prompts.sources.prompty.reading prompts.sources.dotprompt.reading prompts.sources.github.reading
        targets.app.runtime targets.app.recorder"""
    features = {f"promptreg.{name}" for name in ours.split()}
    assert all(map(importlib.util.find_spec, features))
    assert modules & {*libraries.split(), *features} == set()
