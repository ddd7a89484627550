"""Branches that add cases merge, `bless` settles what git cannot, and nothing merges into a green that nobody ran."""

import json
import random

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


WAYS = {
    "squash": ["merge", "--squash", "one"],
    "cherry-pick": ["cherry-pick", "one"],
    "merge, diff3": ["-c", "merge.conflictStyle=diff3", "merge", "one"],
    "rebase, zdiff3": ["-c", "merge.conflictStyle=zdiff3", "rebase", "one"],
    "merge, CRLF": ["-c", "core.autocrlf=true", "merge", "one"],
}


def make_neighbours(project, stored_format=3):
    """Make two branches whose new records lie side by side, and stay on the second."""
    for name, added in (("one", "c"), ("two", "d")):
        branch(project, name, adds=added)
        if stored_format == 2:
            as_format(project, 2)


@pytest.mark.parametrize(("way", "stored_format"), [*((way, 3) for way in WAYS), ("squash", 2)])
def test_bless_settles_neighbouring_records_with_no_call(team, way, stored_format):
    make_neighbours(team, stored_format)
    conflict(team, *WAYS[way])
    assert calls_of_bless(team) == 0
    assert_settled(team, "bcdmx")


@pytest.mark.parametrize(("way", "stored_format"), [("merge", 3), ("rebase", 2)])
def test_bless_settles_markers_that_were_committed(team, way, stored_format, monkeypatch):
    monkeypatch.setenv("GIT_EDITOR", "true")
    make_neighbours(team, stored_format)
    conflict(team, way, "one")
    team.git("add", "-A")
    team.git(way, "--continue")
    land(team, "two")
    assert calls_of_bless(team, "order") == 0
    assert_settled(team, "bcdmx")


@pytest.fixture
def conflicted(team):
    make_neighbours(team)
    conflict(team, "merge", "one")
    return team


def test_the_markers_alone_are_enough_where_git_has_neither_side(conflicted):
    conflicted.git("add", "-A")
    conflicted.git(
        "update-ref", "refs/heads/main", conflicted.git("commit-tree", conflicted.git("write-tree"), "-m", "All")
    )
    conflicted.add_remote()
    clone = conflicted.clone("clone")
    assert calls_of_bless(clone) == 0
    assert_settled(clone, "bcdmx")


def test_keeping_both_sides_in_an_editor_is_settled_too(conflicted):
    lines = conflicted.read(BASELINE).splitlines(keepends=True)
    conflicted.write(BASELINE, "".join(line for line in lines if line[0] not in "<=>").encode())
    assert calls_of_bless(conflicted) == 0
    assert_settled(conflicted, "bcdmx")


def test_other_commands_name_the_cure(conflicted):
    for command in ("check", "diff", "log order", "audit", "blame order"):
        assert "`promptreg bless" in conflicted.run(*command.split()).out, command


def test_a_settled_baseline_merges_with_a_further_branch(conflicted):
    conflicted.bless()
    conflicted.commit()
    branch(conflicted, "three", adds="y", start="first")
    land(conflicted, "two", "three")
    assert_settled(conflicted, "bcdmxy")


def test_a_case_that_neither_side_ran_is_run_without_the_bases_cases(conflicted):
    add(conflicted, "y")
    conflicted.server.requests.clear()
    conflicted.bless("--base", "one")
    assert {call.input for call in conflicted.server.chats} == {"d", "y"}
    assert_settled(conflicted, "bcdmxy")


def test_a_record_that_was_edited_between_the_markers_is_not_believed(conflicted):
    conflicted.git("merge", "--quit")
    conflicted.git("branch", "-D", "one")
    conflicted.replace(BASELINE, "right about c", "made up")
    conflicted.bless()
    assert conflicted.baseline()["cases"]["c"]["output"] == ["right about c"]


def test_one_bless_settles_the_baselines_of_every_model(team):
    team.configure({"cache": False}, models={"ci": team.model(model="other", cache=False)})
    team.bless("--model", "ci")
    team.commit()
    for name in "cd":
        branch(team, name, adds=name)
        team.bless("--model", "ci")
        team.commit()
    conflict(team, "merge", "c")
    assert "promptreg bless --model ci" in team.run("check", "--model", "ci", code=2).out
    assert calls_of_bless(team) == 0
    assert "stale" not in team.check("--all", "--model", "ci", code=0).notes()


def test_edits_and_removals_of_different_cases_are_settled_with_no_call(team):
    team.cases(case("b", {"type": "contains", "value": "about"}), "m", "x")
    branch(team, "one", adds="c")
    team.git("switch", "-q", "main")
    team.cases("b", "m")
    branch(team, "two", adds="d")
    conflict(team, "merge", "one")
    assert calls_of_bless(team) == 0
    assert_settled(team, "bcdm")


def test_an_accept_and_its_record_survive_the_settling(team):
    branch(team, "one", adds="c")
    team.server.answer = lambda call: "wrong" if call.input == "m" else obedient(call)
    branch(team, "two", "--all", "--accept", "The model moved")
    team.git("merge", "one", check=False)
    assert calls_of_bless(team) == 0
    assert team.check(code=0).statuses["m"] == "accepted"
    assert team.baseline()["cases"]["m"]["status"] == "known"


def test_a_conflict_on_the_prompts_version_alone_is_settled_for_the_higher(team):
    text = team.read("prompts/order.yaml").replace("\n", "\r\n")
    team.write("prompts/order.yaml", text.encode())
    team.commit()
    branch(team, "one", "--bump", "minor", adds="c")
    branch(team, "two", adds="n")
    conflict(team, "merge", "one")
    assert "its `version:` has a merge conflict. Run `promptreg bless`" in team.run("check", code=2).out
    assert calls_of_bless(team) == 0
    assert (team.folder / "prompts/order.yaml").read_bytes() == text.replace("1.0.0", "1.1.0").encode()
    assert team.baseline()["version"] == "1.1.0"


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


def test_any_order_of_branches_that_add_cases_ends_settled_with_no_further_call(team):
    dice = random.Random(1)
    team.server.answer = lambda call: "\n".join(["right", *dice.choices(["", "}", "],", "=======", call.input], k=3)])
    names = dice.sample("acdeknopyz", 6)
    waiting = []
    for name in names:
        branch(team, name, adds=name)
        waiting.append(name)
        while waiting and (dice.random() < 0.4 or name == names[-1]):
            team.git("switch", "-q", "main")
            team.git("merge", "--no-edit", waiting.pop(dice.randrange(len(waiting))), check=False)
            assert calls_of_bless(team) == 0
            team.commit()
    assert_settled(team, "".join(sorted([*"bmx", *names])))
    assert team.baseline()["version"] == "1.0.1"
