"""Real pushes beside the real husky, lefthook and pre-commit."""

import os
import shlex
import subprocess
import sys

import pytest
import yaml
from projects import TOOLS, Project

ENTRY = {"promptreg.sh": {"runner": "sh", "use_stdin": True}}

pytestmark = pytest.mark.slow


@pytest.fixture
def broken(blessed, tmp_path, monkeypatch):
    """A branch with a regression, ready to be pushed."""
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    blessed.add_remote()
    blessed.edit("BREAK b.")
    blessed.commit()
    return blessed


def run(project, *command):
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def npm_program(pattern):
    if not (path := next(TOOLS.glob(f"hook-managers/node_modules/{pattern}"), None)):
        pytest.skip(f"{pattern} is not installed; .ci/tools installs it")
    return path


def hook(project, verb="install"):
    return project.run("hook", verb, code=0).out


def push(project, *refs):
    return project.git("push", "origin", *(refs or ["change"]), check=False)


def stopped_once(project, *refs):
    result = push(project, *refs)
    assert result.code == 1, result.out
    assert result.out.count("promptreg checked") == 1, result.out
    assert "1 regressed" in result.out, result.out
    return result.out


def test_husky_keeps_the_hook_when_it_installs_again_and_its_script_still_gets_gits_input(broken):
    husky = npm_program("husky/bin.js")
    broken.write(".husky/pre-push", 'echo "theirs $1 $(cat)"\nexit 0')
    assert "Wrote .husky/pre-push for husky" in hook(broken)
    stopped_once(broken)  # husky is not set up in this clone yet
    run(broken, "node", husky)
    script = broken.read(".husky/pre-push")
    assert "Installed through husky" in hook(broken)
    assert broken.read(".husky/pre-push") == script
    run(broken, "node", husky)
    stopped_once(broken)
    assert "removed" in hook(broken, "uninstall")
    result = push(broken)
    assert result.code == 0
    assert "theirs origin refs/heads/change" in result.out


def test_a_script_of_husky_8_is_entered_after_the_line_that_starts_it_again(project):
    start = '#!/usr/bin/env sh\n. "$(dirname -- "$0")/_/husky.sh"\n'
    project.git("config", "core.hooksPath", ".husky")
    project.write(".husky/pre-push", f"{start}\nnpm test\n")
    hook(project)
    before, _, after = project.read(".husky/pre-push").partition("# Written by")
    assert before == start
    assert after.endswith("\nnpm test\n")
    assert os.listdir(project.folder / ".husky") == ["pre-push"]


def test_lefthook_runs_the_hook_once_even_for_a_branch_that_is_not_checked_out(broken, monkeypatch):
    lefthook = npm_program("lefthook-*/bin/lefthook")
    monkeypatch.setenv("LEFTHOOK_BIN", str(lefthook))
    hook(broken)
    broken.write("lefthook.yml", "# Ours\npre-push:\n  commands:\n    theirs:\n      run: echo theirs-$((1 + 1))\n")
    run(broken, lefthook, "install")  # which moves the plain hook aside
    out = hook(broken)
    assert "Wrote .lefthook/pre-push/promptreg.sh and lefthook.yml" in out
    assert "through lefthook" in out
    assert "Wrote" not in hook(broken)
    assert not list(broken.folder.glob(".git/hooks/pre-push.[ob]*"))
    run(broken, lefthook, "install", "--force")
    assert "theirs-2" in stopped_once(broken)
    broken.git("switch", "-q", "main")
    stopped_once(broken)
    hook(broken, "uninstall")
    assert push(broken).code == 0


@pytest.mark.parametrize(
    "config",
    [
        "",
        "# Only a note",
        "pre-commit:\n  jobs:\n    - run: |\n        lint\n",
        "pre-push:\r\n    # Why\r\n    jobs:\r\n    - run: test\r\n",
        "pre-push:\n  parallel: true\n  scripts:\n    own.sh:\n      runner: sh\ncolors: false\n",
    ],
)
def test_lefthooks_config_only_gains_lines(project, config):
    project.write("lefthook.yml", config.encode())
    assert "warning" not in hook(project)
    edited, expected = (project.folder / "lefthook.yml").read_bytes().decode(), yaml.safe_load(config) or {}
    expected.setdefault("pre-push", {}).setdefault("scripts", {}).update(ENTRY)
    assert yaml.safe_load(edited) == expected
    assert set(config.split("\n")) <= set(edited.split("\n"))


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("lefthook.toml", "colors = false\n"),
        (".lefthook.yaml", "pre-push: {jobs: [{run: test}]}\n"),
        ("lefthook.yml", "pre-commit: &all\n  parallel: true\npre-push: *all\n"),
        ("lefthook.yml", "pre-push:\n  jobs:\n    - run: promptreg hook run {1}\n"),
    ],
)
def test_an_entry_that_cannot_be_written_is_printed_and_the_plain_hook_stands_in(project, name, config):
    project.write(name, config)
    out = hook(project)
    assert f"Add this to {name}" in out
    assert "use_stdin: true" in out
    assert "Installed .git/hooks/pre-push" in out
    assert project.read(name) == config


@pytest.mark.parametrize("steps", ["ours theirs", "theirs ours theirs"])
def test_with_pre_commit_each_runs_once_in_either_order(broken, steps):
    common = {"language": "system", "stages": ["pre-push"], "always_run": True, "pass_filenames": False}
    entries = {"theirs": "true", "promptreg": shlex.join([sys.executable, "-m", "promptreg", "hook", "run"])}
    hooks = [{"id": name, "name": name, "entry": entry, **common} for name, entry in entries.items()]
    broken.write(".pre-commit-config.yaml", yaml.safe_dump({"repos": [{"repo": "local", "hooks": hooks}]}))
    broken.commit()
    for step in steps.split():
        hook(broken) if step == "ours" else run(broken, sys.executable, "-m", "pre_commit", "install", "-t", "pre-push")
    assert stopped_once(broken).count("theirs...") == 1
    hook(broken, "uninstall")
    assert [path.name for path in broken.folder.glob(".git/hooks/pre-push*") if path.suffix != ".sample"] == [
        "pre-push"
    ]
    assert "generated by pre-commit" in broken.read(".git/hooks/pre-push")


def test_installing_again_untangles_a_pre_commit_that_the_hook_had_wrapped(project):
    install = [sys.executable, "-m", "pre_commit", "install", "-t", "pre-push"]
    hook(project)
    run(project, *install)
    project.write(".git/hooks/pre-push.before-promptreg", project.read(".git/hooks/pre-push"))
    assert "Installed .git/hooks/pre-push.legacy" in hook(project)
    assert not (project.folder / ".git/hooks/pre-push.before-promptreg").exists()


def test_uninstalling_under_a_shared_hooks_folder_leaves_the_others_their_hook(broken, tmp_path):
    other = Project(tmp_path / "other", broken.server).start()
    for project in (broken, other):
        project.git("config", "core.hooksPath", str(tmp_path / "hooks"))
        hook(project)
    assert "stays, since other repositories may use it" in hook(other, "uninstall")
    assert "promptreg" not in other.read(".git/config")
    stopped_once(broken)
