"""`check --fail-fast` and `hook.fail_fast`: where a run stops, what it says, and what cannot be made of it."""

import asyncio
import random
from xml.etree import ElementTree as XML

import gate as simulation
import pytest
from projects import case

from promptreg.core.formats.run import PromptResult
from promptreg.gate.verdict import verdict_of

IDS = list("abcdefgh")


@pytest.fixture
def suite(project):
    """Eight blessed cases, which begin one at a time."""
    project.configure(concurrency=1)
    project.cases(*IDS)
    return project.release()


def saved(project):
    return project.folder.parent / f"{project.folder.name}-run.json"


def test_it_stops_at_a_confirmed_red_and_every_report_says_what_was_left_out(suite, tmp_path):
    suite.edit("BREAK b.")
    files = {kind: tmp_path / f"report.{kind}" for kind in ("markdown", "html", "junit")}
    result = suite.check("--fail-fast", *(f"--{kind}={path}" for kind, path in files.items()), code=1)
    assert result.statuses == {"b": "regressed"}
    assert result.run["prompts"][0]["not_run"] == list("acdefgh")
    assert result.run["prompts"][0]["summary"] is None
    for text in (result.out, files["markdown"].read_text(), files["html"].read_text()):
        assert "7 not run" in text
        assert "left out 7 cases" in text
    junit = XML.parse(files["junit"]).getroot().attrib
    assert (junit["tests"], junit["failures"], junit["errors"], junit["skipped"]) == ("8", "1", "0", "7")


def test_the_pairs_that_stop_a_run_are_paid_for_once_without_a_cache(suite):
    suite.edit("BREAK b.")
    suite.check("--fail-fast", "--no-cache", code=1)
    assert len({call.seed for call in suite.server.chats}) == len(suite.server.chats)


def test_drift_that_does_not_block_stops_nothing(suite):
    suite.edit("Really.")
    suite.server.answer = lambda call: "wrong" if call.input == "a" else "right"
    result = suite.check("--fail-fast", code=0)
    assert result.statuses == dict.fromkeys(IDS, "passed") | {"a": "drifted"}


def test_empty_answers_of_a_hard_case_stop_nothing(suite):
    suite.cases(case("a", hard=True), *IDS[1:])
    suite.edit("Really.")
    suite.server.answer = lambda call: ""
    assert "not_run" not in suite.check("--fail-fast", code=3).notes()


def test_a_new_case_that_fails_stops_the_run(project):
    project.configure(concurrency=1)
    project.edit("BAD")
    assert project.check("--fail-fast", code=1).statuses == {"a": "failed"}


def test_suspects_that_wait_for_their_turn_get_no_pairs(project):
    project.configure(concurrency=3)
    project.cases(*IDS)
    project.release().edit("BAD")
    result = project.check("--fail-fast", code=1)
    assert sorted(result.statuses.values()) == ["regressed", "suspect", "suspect"]


def test_a_red_after_the_last_case_began_leaves_a_whole_run(blessed):
    blessed.edit("BREAK b.")
    blessed.check("--fail-fast", code=1)
    blessed.bless("--from", saved(blessed), "--accept", "Meant")
    assert blessed.baseline()["cases"]["b"]["status"] == "known"


def test_the_small_json_says_that_more_may_be_broken(suite):
    suite.edit("BREAK b.")
    suite.check("--fail-fast", code=1)
    assert "left out 7 cases" in suite.run("show", "--causes", "--json", "-", code=0).out


def test_a_run_that_stopped_gets_a_patch_for_the_cases_that_it_left_out_too(suite):
    suite.edit("BREAK b.")
    suite.replace("prompts/order.yaml", "BREAK b.", "BREAK b. BREAK h.")
    assert "BREAK h." in suite.check("--fail-fast", "--fix", code=1).run["prompts"][0]["fix"]["patch"]


def test_a_run_that_stopped_cannot_be_blessed(suite):
    suite.edit("BREAK b.")
    suite.check("--fail-fast", code=1)
    assert "stopped early" in suite.run("bless", "--from", saved(suite), "--accept", "Meant", code=2).out


def test_a_shard_that_stopped_merges_into_a_red_that_says_so(suite, tmp_path):
    suite.edit("BREAK b.")
    shards = [tmp_path / "1.json", tmp_path / "2.json"]
    for number, path in enumerate(shards, 1):
        suite.run("check", "--fail-fast", "--shard", f"{number}/2", "--json", path)
    assert "7 not run" in suite.run("report", *shards, code=1).out


def test_cases_that_were_left_out_are_never_green():
    assert verdict_of([PromptResult(name="order", not_run=["a"])], []) == "error"


def test_failed_after_a_stop_also_runs_what_was_left_out(suite):
    suite.edit("BREAK b. BREAK h.")
    suite.check("--fail-fast", code=1)
    suite.replace("prompts/order.yaml", "BREAK b.", "")
    assert suite.check("--failed", code=1).statuses == dict.fromkeys(IDS, "passed") | {"h": "regressed"}


def test_the_order_is_guards_then_what_failed_then_what_is_near_the_edit(project):
    guard = case("guard", {"type": "contains", "value": "right", "guards": "Be helpful."})
    project.configure(concurrency=1)
    project.cases("other", "refunded", "failed", guard)
    project.release().edit("BREAK failed.")
    project.check(code=1)
    project.git("checkout", "prompts")
    project.replace("prompts/order.yaml", "Be helpful.", "Mind refunds.")
    project.check("--fail-fast", code=0)
    assert [call.input for call in project.server.chats[::3]] == ["guard", "failed", "refunded", "other"]


def test_a_stop_does_not_forget_what_failed_before_and_was_left_out(suite):
    suite.server.answer = lambda call: "wrong" if call.input in broken and "Really" in call.text else "right"
    broken = {"c", "g"}
    suite.edit("Really.")
    suite.check(code=1)
    suite.check("--fail-fast", code=1)
    broken = {"g"}
    assert suite.check("--fail-fast", "--no-cache", code=1).statuses == {"c": "passed", "g": "regressed"}


def test_the_hook_stops_early_if_the_config_says_so(project):
    project.configure(concurrency=1, hook={"fail_fast": True})
    project.release().add_remote()
    project.run("hook", "install", code=0)
    project.edit("BAD")
    project.commit()
    pushed = project.git("push", "origin", "change", check=False)
    assert pushed.code == 1
    assert "2 not run" in pushed.out


def test_it_is_red_in_just_those_runs_in_which_the_whole_run_is():
    scenario = simulation.Scenario("any", simulation.steady_fall(1, 0.6), cases=20, flaky=0.5)

    async def reds(fail_fast):
        runs = [await simulation.simulate(scenario, 3, random.Random(seed), fail_fast=fail_fast) for seed in range(60)]
        return [run.red for run in runs]

    whole = asyncio.run(reds(fail_fast=False))
    assert asyncio.run(reds(fail_fast=True)) == whole
    assert 0 < sum(whole) < len(whole)
