"""A repository as release 3953cb8 left it, with apps, entries, a plugin and programs, needs no change.

Never edit the folders under released/.
"""

import json
import re
import subprocess
import sys

import pytest
from projects import Project
from test_formats import holds
from test_golden_entries import RELEASE, needs_node, open_release, run_json
from test_upgrade import run

FLAGS = dict(line.split(":") for line in (RELEASE / "flags.txt").read_text().splitlines())


@pytest.fixture
def released(tmp_path, server, monkeypatch):
    monkeypatch.setenv("CI", "1")  # where require_bless holds
    return open_release(tmp_path / "repo", server, monkeypatch)


@pytest.fixture
def broken(released):
    """The same edits that the saved red run, `show` and `compare` were made from."""
    for path in ("src/texts.ts", "apps/notes/rules.txt"):
        released.replace(path, "Be helpful.", "Be helpful. BREAK a.")
    return released


def stored(name):
    return json.loads((RELEASE / f"runs/{name}.json").read_text())


def fields(value, path=""):
    """Return the path and the type of each value in the JSON that is not null, as in `.sides[].name: str`."""
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in fields(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {field for item in value for field in fields(item, f"{path}[]")}
    if value is None:
        return set()
    kind = "number" if type(value) in (int, float) else type(value).__name__
    return {f"{path}: {kind}"}


def test_nothing_is_selected_and_no_call_is_made(released):
    assert "pass · no prompt is affected" in run(released, "check")
    assert released.server.requests == []


def test_nothing_is_stale(released):
    assert "stale" not in run(released, "audit")


@needs_node
def test_blessing_again_rewrites_nothing(released, monkeypatch):
    monkeypatch.setenv("DATE", "2027-03-04")
    run(released, "bless --all")
    assert released.git("status", "--porcelain") == ""


def test_blessing_a_saved_run_rewrites_nothing(released):
    run(released, "bless --from runs/green.json")
    assert released.git("status", "--porcelain") == ""


def test_the_history_keeps_its_accept(released):
    assert "accepted: Meant" in run(released, "log order")


def test_an_edit_is_held_against_the_old_baseline_and_the_results_keep_their_fields(broken, monkeypatch):
    monkeypatch.delenv("CI")
    red = run_json(broken, "check --blame", code=1)
    today = {prompt["name"]: prompt for prompt in red["prompts"]}  # the apps with no `watch` now run as well
    for then in stored("red")["prompts"]:
        now = today[then["name"]]
        assert now["base_version"] == then["base_version"]
        assert [case["status"] for case in now["cases"]] == [case["status"] for case in then["cases"]]
        assert holds([case["blessed"] for case in now["cases"]], [case["blessed"] for case in then["cases"]])
    assert fields(stored("red")) - fields(red) == set()

    shown = run_json(broken, "show")
    assert holds(shown["prompts"], stored("show")["prompts"])
    assert fields(stored("show")) - fields(shown) == set()

    compared = run_json(broken, "compare typescript-constant python-app --at main --at .")
    assert holds(compared["cases"], stored("compare")["cases"])
    assert fields(stored("compare")) - fields(compared) == set()


@pytest.mark.parametrize("command", ["coverage python-constant", "load notes --requests 2 --concurrency 1"])
def test_the_other_results_keep_their_fields(released, command):
    then = stored(command.split()[0])
    assert fields(then) - fields(run_json(released, command)) == set()


@pytest.mark.parametrize(("name", "code"), [("red", 1), ("green", 0)])
def test_a_saved_run_opens_whole(tmp_path, name, code):
    saved = RELEASE / f"runs/{name}.json"
    Project(tmp_path, None).run("report", saved, "--json", "out.json", "--html", "out.html", code=code)
    assert holds(json.loads((tmp_path / "out.json").read_text()), stored(name))


def test_saved_shards_merge(tmp_path):
    shards = sorted(RELEASE.glob("runs/shard-*.json"))
    assert "pass · 4 passed, 1 watched" in Project(tmp_path, None).run("report", *shards, code=0).out


def test_its_plugin_is_given_what_it_was_given(released):
    def findings(prompt):
        keys = ("output", "checks", "tool_calls", "cost", "seed")
        samples = [sample for case in prompt["cases"] for sample in case["samples"]]
        return [prompt["models"], [[sample.get(key) for key in keys] for sample in samples]]

    [now] = run_json(released, "check mirrored")["prompts"]
    [then] = [prompt for prompt in stored("green")["prompts"] if prompt["name"] == "mirrored"]
    assert holds(findings(now), findings(then))


def test_its_program_loads_the_same_prompts(released):
    done = subprocess.run([sys.executable, "program.py"], cwd=released.folder, capture_output=True, text=True)
    assert done.stdout == released.read("program.txt"), done.stderr


def test_its_pytest_suite_passes(released):
    command = [sys.executable, "-m", "pytest", "-p", "promptreg.pytest_plugin", "-p", "no:cacheprovider", "suite.py"]
    flags = ["--disable-plugin-autoload", "--promptreg-root", ".", "--promptreg-base", "main"]
    released.replace("src/texts.ts", "Be brief.", "Be short.")
    released.replace("promptreg.yaml", "require_bless: true, ", "")
    done = subprocess.run([*command, *flags], cwd=released.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(tmp_path, command):
    usage = Project(tmp_path, None).run(*command.split()[1:], "--help", code=0).out
    listed = re.findall(r"(?m)^  (-[\w-]+)", usage)
    assert set(FLAGS[command].split()) - set(listed) == set()
