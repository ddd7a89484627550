"""Real pushes to a bare repository."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from projects import RIGHT, ROOT, Project
from servers import Reply, free_port


@pytest.fixture
def hooked(blessed):
    blessed.add_remote()
    blessed.run("hook", "install", code=0)
    return blessed


def push(project, *refs):
    """As a GUI client would: no virtual environment is active."""
    git = str(Path(shutil.which("git")).parent)
    env = {key: value for key, value in os.environ.items() if key != "VIRTUAL_ENV"} | {"PATH": f"{git}:/usr/bin:/bin"}
    project.server.requests.clear()
    return project.git("push", "origin", *(refs or ["HEAD"]), check=False, env=env)


def pushed(project):
    return [line.split("/", 2)[2] for line in project.git("ls-remote", "--refs", "origin").splitlines()]


def commit_edit(project, words):
    project.edit(words)
    project.commit()


def test_a_regression_stops_the_push_with_a_short_table_and_the_next_command(hooked):
    commit_edit(hooked, "BREAK b.")
    result = push(hooked)
    assert result.code == 1
    assert pushed(hooked) == ["main"]
    assert "❌" in result.out
    assert "regressed" in result.out
    assert "promptreg fix order" in result.out
    assert "✅" not in result.out
    assert len(result.out.splitlines()) < 16


def test_the_pushed_commit_is_checked_not_the_working_tree(hooked):
    commit_edit(hooked, "BAD")
    hooked.replace("prompts/order.yaml", "BAD", "Good.")
    assert push(hooked).code == 1
    hooked.commit()
    hooked.edit("BAD")
    assert push(hooked).code == 0
    assert pushed(hooked) == ["change", "main"]


def test_an_unrelated_push_and_a_deletion_are_silent_and_contact_no_server(hooked):
    hooked.write("notes.txt", "x")
    hooked.commit()
    for refs in ("HEAD", ":change"):
        result = push(hooked, refs)
        assert result.code == 0
        assert "promptreg" not in result.out
        assert not hooked.server.requests


@pytest.mark.parametrize(
    "refs", [["good", "change"], ["change", "good"], ["v1"], ["change:refs/heads/other"], ["--all"]]
)
@pytest.mark.slow
def test_every_ref_of_a_push_is_checked(hooked, refs):
    commit_edit(hooked, "BAD")
    hooked.git("tag", "-a", "v1", "-m", "One")
    hooked.git("switch", "-q", "-c", "good", "main")
    commit_edit(hooked, "Really.")
    assert push(hooked, *refs).code == 1
    assert pushed(hooked) == ["main"]


def test_a_bad_edit_pushed_straight_to_main_is_stopped_even_after_a_later_commit(hooked):
    hooked.git("switch", "-q", "main")
    commit_edit(hooked, "BAD")
    assert push(hooked).code == 1
    assert push(hooked, "--no-verify", "main").code == 0
    hooked.commit("Nothing")
    assert push(hooked).code == 1


def test_a_forced_push_over_a_commit_unknown_here_is_checked(hooked):
    other = hooked.clone("other")
    other.commit("Theirs")
    other.git("push", "-q")
    hooked.git("switch", "-q", "main")
    commit_edit(hooked, "BAD")
    result = push(hooked, "--force", "main")
    assert result.code == 1
    assert "3 regressed" in result.out


def test_a_project_in_a_subfolder_of_a_linked_worktree_is_checked(tmp_path, server):
    top = Project(tmp_path / "repo", server)
    top.git("init", "-q", "-b", "main")
    inner = Project(top.folder / "apps/bot", server).fill().release()
    top.add_remote()
    inner.run("hook", "install", code=0)
    top.git("worktree", "add", "-q", "-b", "linked", str(tmp_path / "linked"))
    linked = Project(tmp_path / "linked/apps/bot", server)
    commit_edit(linked, "BAD")
    result = push(linked)
    assert result.code == 1
    assert "3 regressed" in result.out


def test_the_next_step_works_from_the_folder_of_the_push(tmp_path, server):
    top = Project(tmp_path / "repo", server)
    top.git("init", "-q", "-b", "main")
    inner = Project(top.folder / "apps/bot", server).fill().release()
    top.add_remote()
    inner.run("hook", "install", code=0)
    commit_edit(inner, "BAD")
    advice = [re.search("`(promptreg [^`]*)fix order`", push(place).out)[1] for place in (top, inner)]
    assert advice == ["promptreg -C apps/bot ", "promptreg "]


@pytest.mark.parametrize("shell", ["/bin/sh", "/usr/bin/env bash"])
@pytest.mark.parametrize("folder", [".git/hooks", ".githooks"])
def test_an_existing_hook_is_kept_chained_and_put_back(blessed, folder, shell):
    blessed.add_remote()
    if folder == ".githooks":
        blessed.git("config", "core.hooksPath", folder)
    script = f'#!{shell}\necho "theirs $1 $(cat)"\n[ ! -e refuse ]\n'
    blessed.write(f"{folder}/pre-push", script)
    (blessed.folder / folder / "pre-push").chmod(0o755)
    for _ in range(2):
        blessed.run("hook", "install", code=0)
    commit_edit(blessed, "BAD")
    result = push(blessed)
    assert result.code == 1
    assert result.out.count("theirs origin HEAD") == 1
    assert "3 regressed" in result.out
    blessed.write("refuse", "")
    assert push(blessed).code == 1
    assert not blessed.server.requests
    blessed.run("hook", "uninstall", code=0)
    assert blessed.read(f"{folder}/pre-push") == script
    assert not list((blessed.folder / folder).glob("*promptreg*"))
    assert "promptreg" not in blessed.read(".git/config")


@pytest.mark.parametrize(
    ("on_error", "require_bless", "code"), [("warn", False, 0), ("block", False, 1), ("warn", True, 1)]
)
def test_an_unreachable_model_warns_unless_that_or_a_stale_baseline_is_to_block(hooked, on_error, require_bless, code):
    down = {"base_url": f"http://127.0.0.1:{free_port()}/v1"}
    hooked.configure(down, hook={"on_error": on_error}, gate={"require_bless": require_bless})
    hooked.commit()
    result = push(hooked)
    assert result.code == code
    assert "cannot be reached" in result.out
    assert ("goes ahead unchecked" in result.out) == (code == 0)
    assert ("order: a stale baseline" in result.out) == require_bless


def test_the_hook_can_be_limited_to_a_tag(project):
    project.cases({"id": "a", "input": "a", "assert": RIGHT, "tags": ["core"]}, "b", "c")
    project.configure(hook={"tag": "core"})
    project.release().add_remote()
    project.run("hook", "install", code=0)
    commit_edit(project, "BREAK b.")
    assert push(project).code == 0
    assert {call.input for call in project.server.chats} == {"a"}


def test_a_stale_baseline_is_stopped_and_the_push_after_bless_pays_nothing(project):
    project.configure(gate={"require_bless": True})
    project.release().add_remote()
    project.run("hook", "install", code=0)
    commit_edit(project, "Really.")
    result = push(project)
    assert result.code == 1
    assert "Its baseline is stale" in result.out
    assert "regressed" not in result.out
    project.bless()
    project.commit()
    assert push(project).code == 0
    assert not project.server.chats


def test_the_hook_runs_the_pushed_commits_code(project):
    model = {"provider": "python", "function": "app/main.py", "watch": ["app"]}
    project.write("promptreg.yaml", yaml.safe_dump({"models": {"default": model}}))
    project.write("app/words.py", "WORD = 'right'\n")
    project.write("app/main.py", "from words import WORD\n\ndef answer(messages, context):\n    return WORD\n")
    project.release().add_remote()
    project.run("hook", "install", code=0)
    project.write("app/words.py", "WORD = 'wrong'\n")
    project.commit()
    project.write("app/words.py", "WORD = 'right'\n")
    result = push(project)
    assert result.code == 1
    assert "3 regressed" in result.out


def test_a_bad_file_in_the_pushed_commit_stops_the_push(hooked):
    hooked.replace("cases/order.yaml", "contains", "contians")
    hooked.commit()
    result = push(hooked)
    assert result.code == 1
    assert 'Did you mean "contains"?' in result.out
    assert "Traceback" not in result.out


@pytest.mark.online
@pytest.mark.slow
def test_the_pre_commit_framework_installs_and_runs_the_hook(project, source_repository, tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    source = {"repo": str(source_repository.folder), "rev": source_repository.git("rev-parse", "HEAD")}
    project.write(".pre-commit-config.yaml", yaml.safe_dump({"repos": [source | {"hooks": [{"id": hook["id"]}]}]}))
    install = [sys.executable, "-m", "pre_commit", "install", "--hook-type", "pre-push"]
    subprocess.run(install, cwd=project.folder, check=True)
    project.release().add_remote()  # pushes the root commit, for which the framework names no refs
    commit_edit(project, "BREAK b.")
    result = project.git("push", "origin", "HEAD", check=False)
    assert result.code == 1
    assert "1 regressed" in result.out
    project.replace("prompts/order.yaml", "BREAK b.", "Really.")
    project.commit()
    assert project.git("push", "origin", "HEAD", check=False).code == 0


def test_a_request_that_the_model_rejects_stops_the_push(hooked):
    hooked.server.answer = lambda call: Reply({"error": "the prompt is too long"}, 400)
    commit_edit(hooked, "Kindly.")
    assert "too long" in push(hooked).out
    assert pushed(hooked) == ["main"]


def test_a_tag_of_a_published_commit_is_not_checked_again(hooked):
    hooked.git("tag", "old", "main")
    assert push(hooked, "old").code == 0
    assert not hooked.server.requests


def test_a_project_that_moved_away_from_the_hook_is_a_warning(hooked):
    (hooked.folder / "llm").mkdir()
    hooked.git("mv", "promptreg.yaml", "prompts", "cases", "baselines", "llm")
    hooked.commit()
    assert "run `promptreg hook install` there" in push(hooked).out


@pytest.mark.parametrize(
    ("body", "stopped"), [("return (", True), ("return nowhere", True), ("raise ConnectionError", False)]
)
@pytest.mark.parametrize("role", ["check", "provider"])
def test_a_bug_in_the_projects_code_stops_the_push_and_an_outage_does_not(hooked, role, body, stopped):
    hooked.write("app.py", f"def run(given, context):\n    {body}\n")
    if role == "check":
        hooked.cases({"id": "a", "input": "a", "assert": [{"type": "python", "value": "file://app.py:run"}]})
    else:
        hooked.configure({"provider": "python", "function": "app.py:run"})
    hooked.commit()
    result = push(hooked)
    assert bool(result.code) == stopped
    assert "Error" in result.out
    assert "has no attribute" not in result.out


def test_advice_for_a_branch_that_is_not_checked_out_says_so(hooked):
    commit_edit(hooked, "BREAK b.")
    hooked.git("switch", "-q", "main")
    assert "not the commit that you are on" in push(hooked, "change").out
