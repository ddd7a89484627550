"""What earlier releases stored still opens whole. Each folder under formats/ is a project as such a release left it.

Never edit those folders: a new format gets a new one.
"""

import json
import shutil
from pathlib import Path

import msgspec
import pytest
from projects import ROOT, Project

from promptreg.check.planning.workspace import open_project
from promptreg.core.formats.baseline import Baseline, Record, parse
from promptreg.core.formats.calibration import Calibration
from promptreg.core.formats.compare import SideBySide
from promptreg.core.formats.coverage import Coverage
from promptreg.core.formats.load import LoadRun
from promptreg.core.formats.run import EXIT_CODES, read_run
from promptreg.core.formats.shown import Shown

FOLDERS = sorted((ROOT / "tests/formats").iterdir())

RESULTS = ROOT / "tests/formats/3/results"
KINDS = {"calibrate": Calibration, "compare": SideBySide, "coverage": Coverage, "load": LoadRun, "show": Shown}


def holds(read, stored):
    """Later releases may add fields, and lose none."""
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_baseline_and_run_open_whole_and_are_not_stale(folder, tmp_path):
    for stored in map(Path.read_bytes, folder.glob("baselines/*.json")):
        assert holds(msgspec.to_builtins(parse(stored, "baseline.json")), json.loads(stored))
    run = folder / "run.json"
    assert holds(msgspec.to_builtins(read_run(run)), json.loads(run.read_bytes()))
    project = Project(shutil.copytree(folder, tmp_path / "repo"), None)
    project.git("init", "-q", "-b", "main")
    project.commit()
    assert project.run("diff", code=0).out == "No prompt is affected.\n"
    assert "1 regressed" in project.run("report", "run.json", "--html", tmp_path / "run.html", code=1).out


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_load_result_keeps_every_field(folder):
    stored = (folder / "load.json").read_bytes()
    assert holds(msgspec.to_builtins(msgspec.json.decode(stored, type=LoadRun)), json.loads(stored))


@pytest.mark.parametrize(("name", "kind"), [("coverage", Coverage), ("compare", SideBySide), ("show", Shown)])
def test_the_other_results_keep_every_field(name, kind):
    stored = (ROOT / f"tests/formats/2/{name}.json").read_bytes()
    assert holds(msgspec.to_builtins(msgspec.json.decode(stored, type=kind)), json.loads(stored))


def test_each_field_of_a_baseline_is_in_a_stored_one():
    """A new field needs a frozen file, and a place in `Baseline.lowest_format`."""
    stored = [json.loads(path.read_bytes()) for folder in FOLDERS for path in folder.glob("baselines/*.json")]
    records = [record for baseline in stored for record in baseline["cases"].values()]
    assert set(Baseline.__struct_fields__) - {key for baseline in stored for key in baseline} == set()
    assert set(Record.__struct_fields__) - {key for record in records for key in record} == set()


def test_a_calibration_keeps_every_field():
    stored = (ROOT / "tests/formats/3/calibrate.json").read_bytes()
    assert holds(msgspec.to_builtins(msgspec.json.decode(stored, type=Calibration)), json.loads(stored))


@pytest.mark.parametrize("name", [*KINDS, "show-causes"])
def test_a_later_result_keeps_every_field(name):
    stored = (RESULTS / f"{name}.json").read_bytes()
    read = msgspec.json.decode(stored, type=KINDS[name.partition("-")[0]])
    assert holds(json.loads(msgspec.json.encode(read)), json.loads(stored))


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("causes", "HTTP 503: Overloaded"),
        ("causes", "BREAK a."),
        ("history", "Say BREAK c."),
        ("rewrite", "model-written patch"),
        ("stopped", "1 not run"),
        ("hosted", "cancel"),
        ("app", "Be kind."),
    ],
)
def test_a_run_with_causes_a_patch_a_commit_or_cases_left_out_opens_whole(tmp_path, name, shown):
    saved = RESULTS / f"run-{name}.json"
    stored = json.loads(saved.read_bytes())
    assert holds(msgspec.to_builtins(read_run(saved)), stored)
    project = Project(tmp_path, None)
    code = EXIT_CODES[stored["verdict"]]
    project.run("report", saved, "--html", "run.html", "--markdown", "run.md", "--junit", "run.xml", code=code)
    assert shown in project.read("run.md")


def test_a_suggested_file_keeps_its_cases_and_its_check(tmp_path):
    project = Project(shutil.copytree(ROOT / "tests/formats/3", tmp_path / "repo"), None)
    project.git("init", "-q", "-b", "main")
    cases = open_project(project.folder).cases("reply")
    blessed = {name: record["fingerprint"] for name, record in project.baseline("reply")["cases"].items()}
    assert {name: case.fingerprint for name, case in cases.items()} == blessed
    marks = {(case.spec.written_by, check.guards) for case in cases.values() for check in case.spec.checks}
    assert marks == {("writer-1", "Make no promises.")}
