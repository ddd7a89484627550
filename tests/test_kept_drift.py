"""Drift that a change did not cause does not hold the change up, and is not lost."""

import pytest
from projects import case
from servers import chance, completion, obedient
from test_loop import Terminal


def drift(project, cases):
    """From now on the model fails these cases, whatever the prompt says."""
    project.server.answer = lambda call: "wrong" if call.input in cases else obedient(call)


def recover(project):
    """End the drift, and let the day pass for which its answers are cached."""
    drift(project, "")
    for file in project.folder.glob(".git/promptreg/cache*"):
        file.unlink()


def ship(project):
    project.commit()
    project.git("branch", "-f", "main")


def nightly(project, code):
    return project.check("--all", "--no-cache", code=code)


@pytest.fixture
def team(project, monkeypatch):
    monkeypatch.setenv("CI", "true")
    project.configure(gate={"require_bless": True})
    return project.release()


@pytest.fixture
def reworded(team):
    """The model has drifted on c, and the branch rewords the prompt."""
    drift(team, "c")
    team.edit("Kindly.")
    return team


@pytest.fixture
def shipped(reworded):
    reworded.bless()
    ship(reworded)
    return reworded


def test_bless_keeps_a_drifted_record_as_it_was(reworded):
    before = reworded.baseline()["cases"]
    reworded.bless()
    after = reworded.baseline()["cases"]
    assert [name for name in after if after[name] == before[name]] == ["c"]


def test_bless_lists_what_it_kept(reworded):
    assert "1 drifted, and kept as blessed for `check --all` to report: c" in reworded.bless().out
    assert reworded.baseline()["drifted"] == {"c": "1.0.0"}
    assert "(1 drifted)" in reworded.run("log", "order", code=0).out


@pytest.mark.parametrize("served", ["served-1", "served-2"], ids=["the same name", "the alias moved"])
def test_ci_is_green_after_the_bless_and_the_nightly_run_is_red(reworded, served):
    reworded.server.answer = lambda call: completion("wrong" if call.input == "c" else "right", model=served)
    reworded.bless()
    assert reworded.check(code=0).statuses["c"] == "drifted"
    ship(reworded)
    assert nightly(reworded, code=1).statuses == {"a": "passed", "b": "passed", "c": "drifted"}


def test_blessing_again_changes_nothing(reworded):
    reworded.bless()
    reworded.commit()
    for flags in ([], ["order"], ["--all"]):
        reworded.bless(*flags)
    assert reworded.git("status", "--porcelain") == ""


def test_later_branches_go_on_and_the_nightly_run_still_reports_it(shipped):
    shipped.edit("Gently.")
    shipped.bless()
    ship(shipped)
    shipped.cases("a", "b", "c", "d")
    shipped.bless()
    shipped.check(code=0)
    ship(shipped)
    assert shipped.baseline()["drifted"] == {"c": "1.0.0"}
    assert nightly(shipped, code=1).statuses["c"] == "drifted"


def test_a_break_after_the_drift_has_ended_is_a_regression(shipped):
    recover(shipped)
    shipped.edit("BREAK c.")
    assert shipped.check(code=1).statuses["c"] == "regressed"


def test_a_break_that_the_drift_hid_is_listed_and_is_a_regression_once_the_drift_ends(shipped):
    shipped.edit("BREAK c.")
    shipped.bless()
    assert "drifted" in shipped.check(code=0).notes("review")
    ship(shipped)
    recover(shipped)
    result = nightly(shipped, code=1)
    assert result.statuses["c"] == "regressed"
    assert "promptreg diff order@1.0.0" in result.out


def test_a_shallow_clone_says_that_it_cannot_tell_drift_from_a_hidden_break(shipped):
    shipped.add_remote()
    assert "It last passed with 1.0.0" in nightly(shipped.clone("ci", "--depth", "1"), code=1).out


def test_a_case_that_passes_again_is_no_longer_listed(shipped):
    recover(shipped)
    nightly(shipped, code=0)
    shipped.edit("Gently.")
    shipped.bless()
    assert "drifted" not in shipped.baseline()


def test_with_no_change_to_bless_drift_still_needs_a_reason(shipped):
    shipped.run("bless", "--all", code=1)
    shipped.bless("--all", "--accept", "The model moved")
    assert shipped.baseline()["cases"]["c"]["status"] == "known"
    assert "drifted" not in shipped.baseline()


def test_the_reason_for_a_regression_does_not_record_the_drift_beside_it(reworded):
    reworded.edit("BREAK a.")
    assert "1 case did worse, or must never fail: a." in reworded.run("bless", code=1).out
    for _ in range(2):
        reworded.bless("--accept", "A is retired")
    assert [accepted["cases"] for accepted in reworded.baseline()["accepted"]] == [["a"]]
    assert reworded.baseline()["cases"]["c"]["status"] == "passed"


@pytest.mark.parametrize("flags", [[], ["--case", "c"]])
def test_drift_can_still_be_accepted_with_an_edit(reworded, flags):
    reworded.bless("--accept", "The model moved", *flags)
    assert reworded.baseline()["cases"]["c"]["status"] == "known"


def test_drift_under_a_change_of_the_model_is_refused(team):
    drift(team, "c")
    team.configure({"model": "other"})
    team.run("bless", code=1)


def test_review_blesses_when_only_drift_is_skipped(reworded):
    terminal = Terminal(reworded, "review")
    terminal.answer("[s]kip: ", "s")
    assert terminal.end("1 drifted, and kept") == 0


def test_a_saved_run_with_drift_is_blessed(reworded, tmp_path):
    reworded.run("check", "--json", tmp_path / "ci.json", code=1)
    reworded.server.stop()
    reworded.bless("--from", tmp_path / "ci.json")
    assert reworded.baseline()["drifted"] == {"c": "1.0.0"}


def test_deepening_passes_over_a_drifted_case(reworded):
    reworded.bless("--samples", "9")
    assert [record["history"]["samples"] for record in reworded.baseline()["cases"].values()] == [9, 9, 3]


def rename_the_prompt(project):
    for folder in ("prompts", "cases"):
        project.git("mv", f"{folder}/order.yaml", f"{folder}/parcel.yaml")


CHANGES = {
    "a new case": lambda project: project.cases("a", "b", "c", "d"),
    "a new id": lambda project: project.cases("a", "b", case("c") | {"id": "renamed"}),
    "more samples": lambda project: project.configure(gate={"require_bless": True}, samples=4),
    "a new name": rename_the_prompt,
    "an edit of another case": lambda project: project.cases(case("a", {"type": "contains", "value": "a"}), "b", "c"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_no_kind_of_change_is_held_up(team, change):
    recover(team)
    drift(team, "c")
    CHANGES[change](team)
    team.bless()
    team.check(code=0)
    ship(team)
    assert "drifted" in nightly(team, code=1).statuses.values()


def test_naming_the_prompt_does_not_let_drift_hold_a_new_case_up(team):
    recover(team)
    drift(team, "c")
    team.cases("a", "b", "c", "d")
    team.bless("order")
    assert team.check(code=0).statuses == {"d": "new"}


def test_an_alias_that_moved_does_not_hold_a_new_case_up_and_is_still_reported(team):
    team.server.answer = lambda call: completion("right", model="served-2")
    team.cases("a", "b", "c", "d")
    team.bless()
    ship(team)
    assert "model_moved" in nightly(team, code=0).notes("review")


def test_drifted_answers_do_not_count_as_moved_by_the_edit(project):
    project.configure(gate={"max_dissimilar": 0.2})
    project.release().edit("Kindly.")
    drift(project, "c")
    project.bless()
    project.check(code=0)


APP = """
import json, os, urllib.request

def answer(input):
    messages = [{"role": "system", "content": "Be helpful."}, {"role": "user", "content": input}]
    body = json.dumps({"model": "m", "messages": messages}).encode()
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
"""


def test_edits_of_an_app_go_on_and_a_break_among_them_is_found_once_the_drift_ends(project, monkeypatch):
    monkeypatch.setenv("CI", "true")
    (project.folder / "prompts/order.yaml").unlink()
    project.write("app.py", APP)
    project.cases("a", "c")
    project.configure(gate={"require_bless": True}, apps={"order": {"function": "app.py:answer"}}, concurrency=1)
    drift(project.release(), "c")
    for words in ("Kindly.", "BREAK c."):
        project.replace("app.py", "Be helpful.", f"Be helpful. {words}")
        project.bless()
        assert project.check(code=0).statuses["c"] == "drifted"
        ship(project)
    recover(project)
    assert "promptreg diff order@1.0.0" in nightly(project, code=1).out


def test_bless_right_after_a_check_that_found_drift_takes_few_calls(project):
    project.cases(*"abcdefghijkl")
    project.release().edit("Kindly.")
    project.server.answer = lambda call: "wrong" if call.input in "abcd" or chance(call) < 0.1 else "right"
    assert list(project.check(code=0).statuses.values()).count("drifted") == 4
    project.server.requests.clear()
    project.bless()
    assert len(project.server.chats) <= 40
