"""A repository as release 0.1.0 left it, with its baselines, saved runs, a plugin and a program, needs no change.

Never edit the folders under released/.
"""

import json
import shutil
import subprocess
import sys

import pytest
from projects import ROOT, Project
from test_formats import holds
from test_golden import serve


@pytest.fixture
def released(tmp_path, server, monkeypatch):
    serve(server)
    project = Project(shutil.copytree(ROOT / "tests/released/0.1.0", tmp_path / "repo"), server)
    settings = {"URL": server.url, "GOLDEN_KEY": "key", "PYTHONPATH": "site", "PYTHONDONTWRITEBYTECODE": "1", "CI": "1"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    project.git("init", "-q", "-b", "main")
    project.commit()
    return project


def run(project, command, code=0):
    """In a process of its own, which finds the plugin."""
    process = project.spawn(*command.split())
    out = process.communicate()[0]
    assert process.returncode == code, out
    return out


def test_nothing_is_stale_or_selected_and_no_call_is_made(released):
    assert "pass · no prompt is affected" in run(released, "check")
    assert "stale" not in run(released, "audit")
    for model in ("anthropic", "ollama", "http", "python"):
        assert "notes 1.0.0" not in run(released, f"diff --model {model}")
    assert released.server.requests == []
    assert released.git("status", "--porcelain") == ""


def test_blessing_again_rewrites_nothing(released):
    run(released, "bless order notes loud")
    run(released, "bless --from runs/green.json")
    assert released.git("status", "--porcelain") == ""


def test_an_edit_is_held_against_the_old_baseline(released):
    released.git("switch", "-q", "-c", "change")
    released.edit("BREAK judged. BREAK graded.")
    assert "fail · 1 regressed, 2 known" in run(released, "check", code=1)
    assert "2.0.0" in run(released, "log order")
    assert "accepted: Meant" in run(released, "log order")


def test_saved_runs_open_whole(released, tmp_path):
    for name, code in (("red", 1), ("green", 0)):
        run(released, f"report runs/{name}.json --json {tmp_path}/out.json --html {tmp_path}/out.html", code)
        assert holds(json.loads((tmp_path / "out.json").read_text()), json.loads(released.read(f"runs/{name}.json")))
    assert "pass · 2 passed" in run(released, "report runs/shard-1.json runs/shard-2.json")


def test_its_plugin_is_given_what_it_was_given(released, tmp_path):
    run(released, f"check loud --json {tmp_path}/out.json")
    now, then = (json.loads(path.read_text()) for path in (tmp_path / "out.json", released.folder / "runs/green.json"))
    assert now["prompts"][0]["models"] == then["prompts"][0]["models"]
    for key in ("checks", "transcript", "tool_calls"):
        assert now["prompts"][0]["cases"][0]["samples"][0][key] == then["prompts"][0]["cases"][0]["samples"][0][key]


def test_its_program_loads_the_same_prompts(released):
    done = subprocess.run([sys.executable, "program.py"], cwd=released.folder, capture_output=True, text=True)
    assert done.stdout == released.read("program.txt"), done.stderr
