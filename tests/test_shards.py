import json

import pytest
from projects import PROMPT


@pytest.fixture
def three(project):
    """Prompts of 3, 6 and 2 cases, all edited; one case of `order` breaks."""
    for name, cases in (("big", "defghi"), ("small", "jk")):
        project.write(f"prompts/{name}.yaml", PROMPT)
        project.cases(*cases, prompt=name)
    project.release()
    for name in ("order", "big", "small"):
        project.edit("BREAK b.", name)
    return project


def shards(project, count):
    files = [project.folder.parent / f"shard-{index}-of-{count}.json" for index in range(1, count + 1)]
    for index, file in enumerate(files, 1):
        project.run("check", "--shard", f"{index}/{count}", "--json", file)
    return files


def test_shards_are_balanced_by_calls_and_merge_into_the_unsharded_run(three, tmp_path):
    files = shards(three, 2)
    assert [[one["name"] for one in json.loads(file.read_text())["prompts"]] for file in files] == [
        ["big"],
        ["order", "small"],
    ]
    out = three.run("report", *files, "--json", tmp_path / "merged.json", code=1).out
    merged, whole = json.loads((tmp_path / "merged.json").read_text()), three.check("--no-cache", code=1).run
    assert "fail · 1 regressed, 10 passed" in out

    def evidence(run):
        return [(case["id"], case["status"], case["evidence"]) for one in run["prompts"] for case in one["cases"]]

    # The same pairs were needed, so each shard held its suspects to the whole run's bar.
    assert evidence(merged) == evidence(whole)
    assert merged["calls"] == whole["calls"]


def test_more_shards_than_prompts_and_shards_of_no_change_merge(three):
    three.run("report", *shards(three, 5), code=1)
    three.git("checkout", ".")
    assert "no prompt is affected" in three.run("report", *shards(three, 2), code=0).out


def test_a_missing_repeated_or_mismatched_shard_is_refused(three):
    first, second, third = shards(three, 3)
    assert "shard 2/3 is missing" in three.run("report", first, third, code=2).out
    assert "given twice" in three.run("report", first, second, third, third, code=2).out
    assert "do not match" in three.run("report", first, second, shards(three, 2)[1], code=2).out
    three.edit("Really.", "small")
    three.run("check", "--shard", "3/3", "--json", third)
    assert "do not match" in three.run("report", first, second, third, code=2).out


@pytest.mark.parametrize(
    ("content", "problem"), [("{", "cannot be read"), ("[]", "cannot be read"), ('{"format": 2}', "format 2")]
)
def test_a_file_that_is_no_saved_run_is_refused(project, content, problem):
    project.write("run.json", content)
    assert problem in project.run("report", "run.json", code=2).out


@pytest.mark.parametrize("flags", [["--shard", "0/2"], ["--shard", "3/2"], ["--shard", "1/2", "--comment"]])
def test_bad_shard_flags_are_bad_usage(project, flags):
    project.run("check", *flags, code=2)
