"""The action's shell steps on a simulated runner, and the linters of workflows."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from forges import TOKEN, GitHub
from projects import ROOT, Project, tool

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
BASH = os.environ.get("PROMPTREG_BASH", "bash")  # name a bash 3.2 here to play macOS


def run_steps(checkout, action, temp, env, steps, **inputs):
    """Runs the steps as the runner would. Returns the last one's result and outputs."""
    values = {name: one["default"] for name, one in ACTION["inputs"].items()} | {"token": TOKEN} | inputs

    def filled(text):
        return re.sub(r"\$\{\{ inputs\.([\w-]+) \}\}", lambda name: values[name[1]], text)

    for step in (step for step in ACTION["runs"]["steps"] if step.get("id") in steps):
        (outputs := temp / "outputs").write_text("")
        runner = {"GITHUB_ACTION_PATH": str(action), "RUNNER_TEMP": str(temp), "GITHUB_OUTPUT": str(outputs)}
        done = subprocess.run(
            [BASH, "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=checkout.folder / filled(step["working-directory"]),
            env=os.environ | env | runner | {name: filled(text) for name, text in step["env"].items()},
            capture_output=True,
            text=True,
        )
        assert step["id"] == "check" or done.returncode == 0, done.stderr
    return done, dict(line.split("=", 1) for line in outputs.read_text().splitlines())


def pull_request_checkout(project, tmp_path):
    """A depth-1 checkout of the merge commit, whose base has moved on since the event."""
    remote, lagging, head = project.add_remote(), project.git("rev-parse", "main"), project.commit()
    project.git("switch", "-q", "main")
    project.write("notes.txt", "x")
    base = project.commit()
    project.git("switch", "-q", "--detach")
    project.git("merge", "-q", "--no-ff", "--no-edit", "change")
    project.git("push", "-q", "origin", "main", "HEAD:refs/pull/7/merge")
    checkout = Project(tmp_path / "checkout", project.server)
    for step in ("init", f"fetch --depth=1 file://{remote} refs/pull/7/merge", "checkout FETCH_HEAD"):
        checkout.git(*step.split())
    checkout.git("remote", "add", "origin", f"file://{remote}")
    event = {"pull_request": {"number": 7, "head": {"sha": head}, "base": {"sha": lagging}}}
    (tmp_path / "event.json").write_text(json.dumps(event))
    return checkout, base, {
        "GITHUB_ACTIONS": "true", "GITHUB_BASE_REF": "main", "GITHUB_SHA": checkout.git("rev-parse", "HEAD"),
        "GITHUB_EVENT_PATH": str(tmp_path / "event.json"), "GITHUB_SERVER_URL": "http://127.0.0.1",
    }  # fmt: skip


@pytest.mark.online
@pytest.mark.slow
def test_the_action_installs_checks_comments_and_merges_shards(blessed, new_server, source_repository, tmp_path):
    blessed.edit("BREAK b.")
    checkout, base, env = pull_request_checkout(blessed, tmp_path)
    github = GitHub(new_server())

    def action(*steps, **inputs):
        return run_steps(checkout, source_repository.folder, tmp_path, env | github.env, steps, **inputs)

    # The application's own environment, with a package and an editable one.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "own"], check=True)
    packages = next(tmp_path.glob("own/lib/*/site-packages"))
    (tmp_path / "src").mkdir()
    for path, text in (
        (packages / "shop.py", ""),
        (tmp_path / "src/cart.py", ""),
        (packages / "a.pth", tmp_path / "src"),
    ):
        path.write_text(str(text))
    _, installed = action("install", extras="", python="../own/bin/python")
    subprocess.run([tmp_path / "promptreg-venv/bin/python", "-c", "import shop, cart"], check=True)
    assert not list(packages.glob("promptreg*"))
    done, outputs = action("check")
    assert done.returncode == 1, done.stderr
    assert (outputs["verdict"], outputs["regressed"]) == ("fail", "1"), done.stderr
    assert sorted(os.listdir(outputs["reports"])) == ["junit.xml", "report.html", "report.md", "run.json"]
    assert json.loads(Path(outputs["reports"], "run.json").read_text())["base"] == base
    assert Path(installed["samples"], "cache-1.sqlite").exists()
    assert checkout.git("status", "--porcelain") == ""
    assert "1 regressed" in github.comments[0]["body"]

    github.comments.clear()
    (tmp_path / "shards").mkdir()
    for index in (1, 2):
        Path(action("check", shard=f"{index}/2")[1]["reports"]).rename(tmp_path / f"shards/{index}")
    assert github.comments == []
    done, outputs = action("check", report=str(tmp_path / "shards"))
    assert done.returncode == 1
    assert outputs["calls"] == "0"
    assert "1 regressed" in github.comments[0]["body"]

    done, _ = action("check", tag='x"; touch spliced; $(touch spliced) --all')
    assert done.returncode == 2
    assert "no case has the tag" in done.stderr
    assert not (checkout.folder / "spliced").exists()
    assert github.violations == []


def test_the_action_finds_its_command_in_windowss_layout_and_passes_further_flags_on(project, tmp_path):
    command = tmp_path / "promptreg-venv/Scripts/promptreg"
    command.parent.mkdir(parents=True)
    command.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    command.chmod(0o755)
    project.write("saved runs/a b.json", "")

    def given(**inputs):
        done, _ = run_steps(project, ROOT, tmp_path, {}, ["check"], comment="false", **inputs)
        return done.stdout.splitlines()[9:]

    assert given() == []
    flags = given(tag="two words", args="--coverage\n--case * $(touch)\n")
    assert flags == ["--tag=two words", "--coverage", "--case", "*", "$(touch)"]
    assert given(report="saved runs") == ["--", "saved runs/a b.json"]


@pytest.mark.parametrize("event", ["push", "merge_group"])
def test_a_push_and_a_merge_queue_are_compared_with_the_commit_before(blessed, tmp_path, monkeypatch, event):
    before = blessed.git("rev-parse", "HEAD")
    blessed.git("switch", "-q", "main")
    blessed.edit("BREAK b.")
    blessed.bless("--accept", "Intended")
    blessed.commit()
    blessed.commit("Nothing")
    blessed.add_remote()
    payload = {"before": before} if event == "push" else {"merge_group": {"base_sha": before}}
    (tmp_path / "event.json").write_text(json.dumps(payload | {"repository": {"default_branch": "main"}}))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
    monkeypatch.setenv("GITHUB_REF", "refs/heads/main" if event == "push" else "refs/heads/gh-readonly-queue/main/1")
    result = blessed.clone("shallow", "--depth=1").check(code=0)
    assert result.run["base"] == before
    assert result.statuses["b"] == "accepted"


def test_no_input_is_spliced_into_a_script():
    scripts = [step["run"] for step in ACTION["runs"]["steps"] if "run" in step]
    assert len(scripts) == 2
    assert not any("${{" in script for script in scripts)


def test_the_scripts_use_nothing_that_came_with_bash_4():
    newer = r"mapfile|readarray|coproc|(declare|local) -[Agn]|\$\{\w+(,|\^|@|\[-)|&>>|\|&|;;?&|globstar|\[\[ -v"
    assert not any(re.search(newer, step.get("run", "")) for step in ACTION["runs"]["steps"])


def lint(folder):
    env = os.environ | {"PATH": f"{Path(tool('shellcheck')).parent}:{os.environ['PATH']}"}
    workflows = sorted(map(str, folder.glob(".github/workflows/*.yml")))
    actions = [str(path) for path in [folder / "action.yml"] if path.exists()]
    for command in ([tool("actionlint"), *workflows], [tool("zizmor"), "--offline", *workflows, *actions]):
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return len(workflows)


def test_this_repositorys_workflows_and_action_pass_the_linters():
    assert lint(ROOT) == 3


def test_the_workflows_that_init_writes_pass_the_linters_and_pass_the_key(project):
    project.configure({"api_key_env": "MY_KEY"})
    project.run("init", "--github", "--action", f"team/promptreg@{'a' * 40}", code=0)
    assert lint(project.folder) == 2
    check, nightly = (
        yaml.safe_load(project.read(f".github/workflows/promptreg{kind}.yml")) for kind in ("", "-nightly")
    )
    assert list(check[True]) == ["pull_request", "merge_group", "push"]  # YAML 1.1 reads the key `on` as true
    assert check["jobs"]["check"]["steps"][1]["env"] == {"MY_KEY": "${{ secrets.MY_KEY }}"}
    assert nightly["jobs"]["drift"]["steps"][1]["with"].items() >= {"all": True, "cache": False}.items()
