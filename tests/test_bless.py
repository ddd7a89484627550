import json
import re

import pytest
from projects import PROMPT, RIGHT
from servers import Reply, obedient

import promptreg


def test_a_baseline_is_stable_readable_and_free_of_volatile_facts(project):
    project.server.answer = lambda call: "right 你好\nsecond line"
    project.cases("c", "a")
    project.bless()
    text, baseline = project.read("baselines/order.json"), project.baseline()
    assert list(baseline)[:3] == ["format", "version", "fingerprint"]
    assert baseline["format"] == 2
    assert list(baseline["cases"]) == ["a", "c"]
    assert baseline["cases"]["a"]["output"] == ["right 你好", "second line"]
    assert "你好" in text
    assert '"scores": [1.0, 1.0, 1.0]' in text
    assert not re.search(r"latency|time|127\.0\.0\.1|/tmp", text)
    project.bless("--all", "--no-cache")
    assert project.read("baselines/order.json") == text


def test_check_then_bless_pay_once(blessed):
    blessed.edit("Really.")
    blessed.check(code=0)
    blessed.bless()
    assert len(blessed.server.chats) == 9


@pytest.mark.parametrize(
    ("old", "new", "version"),
    [
        ("Be helpful.", "Be very helpful.", "1.0.1"),
        ("messages:", "params: {temperature: 0.2}\nmessages:", "1.1.0"),
        ("messages:", "params: {response_format: {type: json_object}}\nmessages:", "2.0.0"),
        ("Be helpful.", "Be helpful. {{ tone | default('') }}", "2.0.0"),
    ],
)
def test_the_version_follows_from_the_change(blessed, old, new, version):
    blessed.replace("prompts/order.yaml", old, new)
    blessed.bless()
    assert blessed.baseline()["version"] == version
    assert blessed.read("prompts/order.yaml") == PROMPT.replace(old, new).replace("1.0.0", version)


def test_blessing_twice_on_a_branch_raises_the_version_once(blessed):
    for words in ("One.", "Two."):
        blessed.edit(words)
        blessed.bless()
        blessed.commit()
    assert blessed.baseline()["version"] == "1.0.1"


def test_a_higher_version_set_by_hand_is_kept_and_bump_overrides(blessed):
    blessed.edit("One.")
    blessed.bless("--bump", "minor")
    assert blessed.baseline()["version"] == "1.1.0"
    blessed.replace("prompts/order.yaml", "1.1.0", "4.0.0")
    blessed.bless()
    blessed.bless()
    assert blessed.baseline()["version"] == "4.0.0"


def test_the_version_line_is_the_only_byte_that_changes(project):
    source = '\ufeff---\r\n# version: 1.0.0\r\nversion:  "1.0.0"  # keep\r\n---\r\nBe helpful. version: 1.0.0\r\n'
    (project.folder / "prompts/order.yaml").unlink()
    project.write("prompts/order.md", source.encode())
    project.release().write("prompts/order.md", (source + "More.").encode())
    project.bless()
    assert (project.folder / "prompts/order.md").read_bytes() == (
        source.replace('"1.0.0"', '"1.0.1"') + "More."
    ).encode()


def test_a_case_that_never_passed_is_known_and_later_fixed(project):
    project.edit("BREAK c.")
    project.release()
    assert project.check("--all", code=0).statuses["c"] == "known"
    project.replace("prompts/order.yaml", "BREAK c.", "")
    assert project.check(code=0).statuses["c"] == "fixed"
    project.bless()
    assert project.baseline()["version"] == "1.1.0"


def test_a_first_baseline_in_which_most_cases_fail_is_refused(project):
    project.edit("BAD")
    assert "3 of its 3 cases fail" in project.run("bless", code=1).out
    assert not (project.folder / "baselines").exists()
    project.bless("--accept", "Work in progress")


def test_a_regression_needs_a_reason_which_reviewers_then_see(blessed):
    before = blessed.read("baselines/order.json")
    blessed.edit("BREAK c.")
    assert "--accept" in blessed.run("bless", code=1).out
    assert blessed.read("baselines/order.json") == before
    blessed.bless("--accept", "C is retired")
    result = blessed.check(code=0)
    assert result.statuses["c"] == "accepted"
    assert result.run["verdict"] == "conditional"
    assert "C is retired" in result.out
    assert blessed.baseline()["version"] == "2.0.0"


def test_a_reason_covers_only_its_cases_and_only_while_the_baseline_is_fresh(blessed):
    blessed.edit("BREAK c.")
    blessed.bless("--accept", "C is retired")
    blessed.edit("BREAK b.")
    assert blessed.check(code=1).statuses == {"a": "passed", "b": "regressed", "c": "regressed"}


def test_a_reason_lapses_once_it_is_merged(blessed):
    blessed.edit("BREAK c.")
    blessed.bless("--accept", "C is retired")
    blessed.commit()
    blessed.git("switch", "-q", "main")
    blessed.git("merge", "-q", "change")
    assert blessed.check("--all", code=0).statuses["c"] == "known"
    blessed.edit("Reworded.")
    blessed.bless()
    assert "accepted" not in blessed.baseline()
    assert blessed.baseline()["version"] == "2.0.1"


def test_a_branch_cannot_hide_a_regression_by_editing_its_baseline(blessed):
    blessed.edit("BREAK c.")
    blessed.bless("--accept", "x")
    baseline = blessed.baseline()
    del baseline["accepted"]
    blessed.write("baselines/order.json", json.dumps(baseline))
    assert blessed.check(code=1).statuses["c"] == "regressed"


def test_a_run_with_an_error_writes_nothing(blessed):
    before = blessed.read("baselines/order.json")
    blessed.edit("Really.")
    blessed.server.answer = lambda call: Reply("boom", 500) if call.input == "b" else obedient(call)
    blessed.run("bless", "--accept", "Anyway", code=3)
    assert blessed.read("baselines/order.json") == before
    assert "version: 1.0.0" in blessed.read("prompts/order.yaml")


def test_a_subset_neither_drops_records_nor_passes_them_off_as_new(project):
    core = {"id": "a", "input": "a", "assert": RIGHT, "tags": ["core"]}
    project.cases(core, "b")
    project.release().cases(core | {"input": "other"}, "b")
    project.bless("--tag", "core")
    before = project.baseline()
    assert list(before["cases"]) == ["a", "b"]
    project.edit("Really.")
    assert "without --tag" in project.run("bless", "--tag", "core", code=2).out
    assert project.baseline() == before


def test_two_branches_that_add_neighbouring_records_conflict_and_bless_mends_it(blessed):
    blessed.cases("a", "b", "c", "z")
    blessed.bless()
    blessed.commit()
    blessed.git("switch", "-q", "main")
    blessed.cases("y", "a", "b", "c")
    blessed.bless()
    blessed.commit()
    blessed.git("switch", "-q", "change")
    assert "CONFLICT (content): Merge conflict in baselines/order.json" in blessed.git("merge", "main", check=False).out
    assert re.search(
        r"baselines/order.json:\d+: it has a merge conflict.*promptreg bless", blessed.run("check", code=2).out
    )
    blessed.bless()
    assert list(blessed.baseline()["cases"]) == ["a", "b", "c", "y", "z"]


@pytest.mark.parametrize("command", ["check", "bless", "log"])
def test_a_baseline_of_a_newer_format_is_refused_by_name(blessed, command):
    blessed.replace("baselines/order.json", '"format": 2', '"format": 4')
    assert "baselines/order.json: it has format 4" in blessed.run(command, "order", code=2).out
    assert '"format": 4' in blessed.read("baselines/order.json")


def test_disagreeing_samples_are_sampled_further_before_they_are_recorded(project):
    answers = iter(["right", "wrong", "wrong"])
    project.server.answer = lambda call: next(answers, "right")
    project.cases("a")
    project.bless()
    record = project.baseline()["cases"]["a"]
    assert (record["status"], record["passes"], len(record["scores"])) == ("passed", 7, 9)


def test_each_model_can_have_a_baseline_of_its_own(project, new_server):
    other = new_server()
    other.answer = lambda call: "wrong" if call.input == "c" else "right"
    project.configure(models={"ci": project.model(base_url=other.url)})
    project.release()
    assert project.check("--model", "ci", code=1).statuses["c"] == "regressed"
    project.bless("--model", "ci")
    assert project.baseline("order.ci")["cases"]["c"]["status"] == "known"
    assert project.check("--model", "ci", code=0).statuses["c"] == "known"
    project.edit("Really.")
    project.bless()
    project.bless("--model", "ci")
    assert project.baseline()["version"] == project.baseline("order.ci")["version"] == "1.0.1"


def test_log_against_and_load_name_older_versions(project):
    project.bless()
    first = project.commit("First")
    project.edit("BREAK c.")
    project.bless("--accept", "Meant")
    project.commit("Second")
    rows = project.run("log", "order", code=0).out.splitlines()[2:]
    assert rows[0].split()[:3] == ["2.0.0", "2/3", "0.67"]
    assert "accepted: Meant" in rows[0]
    assert rows[1].split()[:5] == ["1.0.0", "3/3", "1.00", "served-1", first[:8]]
    assert project.check("order", "--against", "1.0.0").cases["c"]["blessed"]["status"] == "passed"
    assert "BREAK c." in project.run("diff", "order@1.0.0", code=0).out
    assert "Choose from: 1.0.0, 2.0.0" in project.run("check", "--against", "order@9.0.0", code=2).out
    assert promptreg.load("order@1.0.0", root=project.folder).render(input="x")[0]["content"] == "Be helpful.\n"


def test_log_forgets_a_version_that_a_reset_removed(project):
    project.bless()
    project.commit("First")
    first = project.run("log", "order", code=0).out
    project.edit("BREAK c.")
    project.bless("--accept", "Meant")
    project.commit("Second")
    assert [row.split()[:2] for row in project.run("log", "order", code=0).out.splitlines()[2:]] == [
        ["2.0.0", "2/3"],
        ["1.0.0", "3/3"],
    ]
    project.git("reset", "--hard", "HEAD~")
    assert project.run("log", "order", code=0).out == first


def test_a_saved_run_is_blessed_without_a_model_if_its_fingerprints_match(blessed, tmp_path):
    blessed.edit("Really.")
    blessed.run("check", "--json", tmp_path / "ci.json", code=0)
    blessed.server.stop()
    blessed.edit("More.")
    assert "does not match the prompt" in blessed.run("bless", "--from", tmp_path / "ci.json", code=2).out
    blessed.replace("prompts/order.yaml", " More.", "")
    blessed.bless("--from", tmp_path / "ci.json")
    assert blessed.baseline()["version"] == "1.0.1"
    assert blessed.baseline()["model"]["served"] == "served-1"


def test_a_nightly_drift_is_blessed_from_its_run(blessed, tmp_path):
    blessed.server.answer = lambda call: "wrong" if call.input == "c" else "right"
    blessed.run("check", "--all", "--no-cache", "--json", tmp_path / "night.json", code=1)
    blessed.run("bless", "--from", tmp_path / "night.json", code=1)
    blessed.bless("--from", tmp_path / "night.json", "--accept", "The model moved")
    assert blessed.baseline()["cases"]["c"]["status"] == "known"


def test_require_bless_stops_a_stale_baseline_in_ci_only(project, monkeypatch):
    project.configure(gate={"require_bless": True})
    project.release().edit("Really.")
    assert project.check(code=0).run["verdict"] == "pass"
    monkeypatch.setenv("CI", "true")
    assert "baseline is stale" in project.check(code=1).out
    project.bless()
    project.check(code=0)


def test_a_threshold_is_not_blessed_away(project):
    project.configure(gate={"min_pass_rate": 1})
    project.edit("BREAK b.")
    refusal = project.run("bless", code=1).out
    assert "min_pass_rate is 1" in refusal
    assert "--accept" not in refusal
    assert "`check` still fails on min_pass_rate" in project.bless("--accept", "For now").out


def test_answers_that_moved_away_can_be_accepted(project):
    project.configure(gate={"max_dissimilar": 0.5})
    project.release().edit("Kindly.")
    project.server.answer = lambda call: "With pleasure, and you are right to ask"
    project.run("bless", code=1)
    project.bless("--accept", "A new tone")
    assert project.check(code=0).notes("block") == []


def test_an_accepted_drop_in_score_is_still_recorded_as_passing(project):
    graded = [{"type": "contains", "value": "right"}, {"type": "contains", "value": "about"}]
    project.cases({"id": "a", "input": "a", "threshold": 0.5, "assert": graded})
    project.release().edit("BAD")
    project.bless("--accept", "Terser")
    assert project.baseline()["cases"]["a"]["status"] == "passed"
    assert project.check(code=0).statuses["a"] == "accepted"


def test_a_quarantined_case_that_cannot_be_evaluated_does_not_stop_bless(project):
    project.cases("a", {"id": "b", "input": "b", "quarantine": "The server hangs up", "assert": RIGHT})
    project.server.answer = lambda call: Reply("down", 500) if call.input == "b" else "right"
    project.bless()
    assert list(project.baseline()["cases"]) == ["a"]
    assert "stale" not in project.check("--all", code=0).notes()


def test_a_model_that_watches_everything_is_not_made_stale_by_bless(project):
    project.configure({"watch": ["."]})
    project.release().edit("Kindly.")
    project.bless()
    assert project.baseline()["version"] != "1.0.0"
    assert "stale" not in project.check(code=0).notes()


def test_an_edited_case_outside_the_blessed_tag_stays_stale(project):
    core = {"id": "a", "input": "a", "tags": ["core"], "assert": RIGHT}
    project.cases(core, "b")
    project.release().cases(core | {"input": "a2"}, {"id": "b", "input": "b2", "assert": RIGHT})
    project.bless("--tag", "core")
    assert "1 case changed since it was blessed" in project.check(code=0).out


def test_a_conflicted_baseline_of_a_prompt_without_cases_is_deleted(blessed):
    blessed.write("baselines/order.json", "<<<<<<< ours\n=======\n>>>>>>> theirs\n")
    blessed.cases()
    blessed.bless()
    assert not (blessed.folder / "baselines/order.json").exists()


def test_a_version_is_neither_given_to_bless_nor_made_up_by_log(blessed):
    assert "derives the version" in blessed.run("bless", "order@1.0.0", code=2).out
    assert "Choose from: 1.0.0" in blessed.run("log", "order@9.0.0", code=2).out


def test_blessing_during_a_merge_builds_on_what_is_merged_in(blessed):
    blessed.replace("prompts/order.yaml", "{{ input }}", "{{ input }}{# ours #}")
    blessed.bless()
    blessed.commit()
    blessed.git("switch", "-q", "main")
    blessed.edit("BREAK b.")
    blessed.bless("--accept", "Intended")
    blessed.commit()
    blessed.git("switch", "-q", "change")
    assert blessed.git("merge", "main", check=False).code == 1
    blessed.git("checkout", "main", "--", "prompts")
    blessed.replace("prompts/order.yaml", "{{ input }}", "{{ input }}{# ours #}")
    assert "2.0.0 → 2.0.1" in blessed.bless().out


def test_a_flaky_case_that_passed_is_not_blessed_as_failing_by_bad_luck(project):
    project.configure(concurrency=1)
    project.cases("a")
    answers = iter(["right", "wrong", "right"] * 3 + ["right", "right", "wrong", "right", *["wrong"] * 5])
    project.server.answer = lambda call: next(answers)
    project.release().edit("Kindly.")
    project.bless()
    record = project.baseline()["cases"]["a"]
    assert (record["status"], record["passes"], len(record["scores"])) == ("passed", 3, 9)


def test_a_first_baseline_for_another_model_keeps_the_version(project):
    project.configure(models={"ci": project.model(params={"temperature": 0})})
    project.release().bless("--model", "ci")
    assert project.baseline("order.ci")["version"] == "1.0.0"
    assert "version: 1.0.0" in project.read("prompts/order.yaml")


@pytest.fixture
def broken_again(project):
    """The case c fails in 1.0.0, is fixed in 1.1.0, and fails on the branch."""
    project.edit("BREAK c.")
    project.bless()
    project.commit()
    project.replace("prompts/order.yaml", " BREAK c.", "")
    project.release().edit("Again, BREAK c.")
    return project


def test_a_run_against_an_older_version_meets_the_refusals_of_bless(broken_again, tmp_path):
    broken_again.run("check", "--against", "order@1.0.0", "--json", tmp_path / "run.json", code=0)
    assert "1 case did worse" in broken_again.run("bless", "--from", tmp_path / "run.json", code=1).out
    broken_again.bless("--from", tmp_path / "run.json", "--accept", "Meant")
    assert broken_again.check(code=0).statuses["c"] == "accepted"
    assert broken_again.baseline()["version"] == "2.0.0"


def test_a_saved_run_that_left_out_the_bases_cases_is_refused(blessed, tmp_path):
    blessed.edit("BREAK b.")
    blessed.cases("a", {"id": "b", "input": "b", "assert": [{"type": "contains", "value": "about"}]}, "c")
    blessed.commit()
    blessed.run("check", "order@1.0.0", "--base", "HEAD", "--json", tmp_path / "run.json", code=0)
    assert "lacks b@base" in blessed.run("bless", "--from", tmp_path / "run.json", code=2).out


def test_the_model_named_beside_a_saved_run_is_used_or_refused(project, tmp_path):
    project.configure(models={"ci": project.model(model="other")})
    project.release().edit("Really.")
    project.run("check", "--json", tmp_path / "usual.json", code=0)
    project.run("check", "--model", "ci", "--json", tmp_path / "ci.json", code=0)
    out = project.run("bless", "--from", tmp_path / "usual.json", "--model", "ci", code=2).out
    assert 'the saved run is of the model "default"' in out
    project.bless("--from", tmp_path / "ci.json", "--model", "ci")
    assert project.baseline("order.ci")["model"]["model"] == "other"


def test_a_first_baseline_for_a_model_that_needs_more_parameters(project):
    reply = {"content": [{"type": "text", "text": "right"}], "stop_reason": "end_turn"}
    project.server.routes["/v1/messages"] = reply
    project.configure(models={"ci": project.model(provider="anthropic", params={"max_tokens": 9})})
    project.release().bless("--model", "ci")
    assert project.baseline("order.ci")["cases"]["a"]["status"] == "passed"
