"""Branches that add cases merge, and nothing merges into a green that nobody ran."""

import json

import pytest
import yaml
from msgspec import structs
from projects import case
from servers import completion, obedient

import promptreg
from promptreg.core.formats.baseline import dump, parse

BASELINE = "baselines/order.json"
JUDGED = {"type": "llm-rubric", "value": "Is right"}


@pytest.fixture
def team(project, monkeypatch):
    """The cases b, m and x are blessed on main. Every check is CI's, and no answer is kept between commands."""
    monkeypatch.setenv("CI", "true")
    project.configure({"cache": False}, gate={"require_bless": True})
    project.cases("b", "m", "x")
    project.bless()
    project.commit("First")
    project.git("tag", "first")
    return project


def add(project, name, *checks):
    project.write(f"cases/order/{name}.yaml", yaml.safe_dump([case(name, *checks)]))


def branch(project, name, *bless, adds=(), says="", start="main"):
    """Commit a blessed change on a new branch."""
    project.git("switch", "-q", "-c", name, start)
    for added in adds:
        add(project, added)
    if says:
        project.edit(says)
    project.bless(*bless)
    project.commit(name)


def land(project, *branches):
    project.git("switch", "-q", "main")
    for name in branches:
        project.git("merge", "-q", "--no-ff", "--no-edit", name)


def conflict(project, *command):
    assert "Merge conflict in baselines/order" in project.git(*command, check=False).out


def calls_of_bless(project, *flags):
    project.server.requests.clear()
    project.bless(*flags)
    return len(project.server.chats)


def assert_settled(project, cases):
    assert "".join(project.baseline()["cases"]) == cases
    assert "stale" not in project.check("--all", code=0).notes()


def test_two_branches_that_add_cases_merge_and_nothing_is_stale(team):
    branch(team, "one", adds="c")
    branch(team, "two", adds="n")
    land(team, "one", "two")
    assert team.check(code=0).prompts == []
    assert "Nothing to bless" in team.bless().out


def test_a_branch_that_adds_cases_merges_however_many_others_did_since_it_started(team):
    branch(team, "slow", adds="a")
    for name in "cny":
        branch(team, name, adds=name)
        land(team, name)
    land(team, "slow")
    assert_settled(team, "abcmnxy")


def test_added_cases_raise_the_version_once_for_each_prompt(team):
    versions = []
    for name, change in enumerate([{"adds": "c"}, {"adds": "n"}, {"says": "Kindly."}, {"adds": "y"}]):
        branch(team, f"change-{name}", **change)
        land(team, f"change-{name}")
        versions.append(team.baseline()["version"])
    assert versions == ["1.0.1", "1.0.1", "1.0.2", "1.0.3"]


def test_bump_still_raises_the_version_for_added_cases(team):
    branch(team, "one", adds="c")
    land(team, "one")
    branch(team, "two", "--bump", "patch", adds="n")
    assert promptreg.load("order", root=team.folder).version == "1.0.2"


def test_a_version_that_branches_share_names_the_baseline_with_all_their_cases(team):
    branch(team, "one", adds="c")
    branch(team, "two", adds="n")
    land(team, "one", "two")
    branch(team, "edit", says="Kindly.")
    assert set(team.check("order@1.0.1", code=0).statuses.values()) == {"passed"}
    log = team.run("log", "order", code=0).out
    assert [line.split()[:2] for line in log.splitlines()[2:4]] == [["1.0.2", "5/5"], ["1.0.1", "5/5"]]
    assert "replaced" not in log


@pytest.mark.parametrize("flags", [(), ("order",)])
def test_what_varies_by_run_and_by_machine_does_not_keep_branches_from_merging(team, flags):
    for name in "cn":
        team.server.answer = lambda call, name=name: completion(f"right, {name}") | {"system_fingerprint": name}
        branch(team, name, *flags, adds=name)
    land(team, "c", "n")
    assert_settled(team, "bcmnx")


def test_the_first_judged_case_merges_with_a_plain_one(team):
    team.server.answer = lambda call: '{"score": 1}' if "You grade" in call.text else obedient(call)
    team.configure({"cache": False}, gate={"require_bless": True}, judge="default")
    team.commit()
    branch(team, "plain", adds="c")
    team.git("switch", "-q", "main")
    add(team, "n", JUDGED)
    branch(team, "judged")
    land(team, "plain", "judged")
    assert_settled(team, "bcmnx")


def test_branches_of_a_branch_that_edits_the_prompt_merge_too(team):
    branch(team, "feature", says="Kindly.")
    branch(team, "one", adds="c", start="feature")
    branch(team, "two", adds="n", start="feature")
    team.git("merge", "-q", "--no-edit", "one")
    assert_settled(team, "bcmnx")


def as_format(project, number):
    """Amend the last commit's baseline to what an earlier release wrote."""
    baseline = parse(project.read(BASELINE).encode(), BASELINE)
    absent = {"history": None, "tokens": None, "case": None} if number == 1 else {}
    cases = {key: structs.replace(record, seal="", **absent) for key, record in baseline.cases.items()}
    follows = "" if number == 1 else baseline.follows
    project.write(BASELINE, dump(structs.replace(baseline, format=number, follows=follows, cases=cases).sealed()))
    project.git("commit", "-q", "-a", "--amend", "--no-edit")


def test_branches_of_a_baseline_of_format_1_merge(team):
    as_format(team, 1)
    branch(team, "one", adds="c")
    branch(team, "two", "order", adds="n")
    land(team, "one", "two")
    assert_settled(team, "bcmnx")


@pytest.mark.parametrize("added_before", ["", "c"])
def test_two_edits_of_one_prompt_conflict_and_are_run_together(team, added_before):
    branch(team, "before", adds=added_before)
    land(team, "before")
    team.server.answer = lambda call: "wrong" if "Kindly" in call.text and "Now" in call.text else "right"
    branch(team, "one", says="Kindly.")
    team.git("switch", "-q", "main")
    team.replace("prompts/order.yaml", "{{ input }}", "Now: {{ input }}")
    branch(team, "two")
    land(team, "one")
    team.git("switch", "-q", "two")
    conflict(team, "merge", "main")
    assert "did worse" in team.run("bless", code=1).out


@pytest.fixture(params=["", "y"], ids=["git conflicts", "git merges"])
def edit_and_case(team, request):
    """One branch has an edit that breaks the case c, which another adds."""
    branch(team, "before", adds=request.param)
    land(team, "before")
    branch(team, "edit", says="BREAK c.")
    branch(team, "case", adds="c")
    team.merges = bool(request.param)
    return team


@pytest.mark.parametrize(("first", "second"), [("edit", "case"), ("case", "edit")])
def test_an_edit_that_meets_a_new_case_is_red_until_it_is_accepted(edit_and_case, first, second):
    team = edit_and_case
    land(team, first)
    team.git("switch", "-q", second)
    assert (team.git("merge", "--no-edit", "main", check=False).code == 0) == team.merges
    team.run("check", code=1 if team.merges else 2)
    assert "1 case did worse, or must never fail: c" in team.run("bless", code=1).out
    team.run("check", code=1)
    team.bless("--accept", "Meant")
    assert team.check(code=0).statuses["c"] == "accepted"


def test_a_case_that_was_merged_past_an_edit_is_stale_on_main(team):
    branch(team, "before", adds="y")
    land(team, "before")
    branch(team, "edit", says="Kindly.")
    branch(team, "case", adds="c")
    land(team, "edit", "case")
    assert team.check(code=1).notes("block") == ["stale"]
    assert calls_of_bless(team) == 3
    team.check(code=0)


def test_an_added_record_that_is_edited_by_hand_is_stale(team):
    branch(team, "one", adds="c")
    baseline = team.baseline()
    baseline["cases"]["c"]["score"] = 0.5
    team.write(BASELINE, json.dumps(baseline))
    assert team.check(code=1).notes("block") == ["stale"]
