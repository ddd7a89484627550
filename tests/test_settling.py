"""`bless` settles a baseline's merge conflict, and calls no model for what a side has run."""

import random

import pytest
from projects import case
from servers import obedient
from test_merging import BASELINE, add, as_format, assert_settled, branch, calls_of_bless, conflict, land
from test_merging import team as team
from wired import wired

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


@pytest.fixture
def app(project, monkeypatch):
    """An app that reads a file for each case, and its instructions from another. It watches neither."""
    monkeypatch.setenv("CI", "true")
    for name in "bmx":
        project.write(f"data/{name}.txt", name)
    project.write("data/rules.txt", "Be brief.\n\n\nBe kind.")
    lines = 'return chat(open("data/rules.txt").read() + open(f"data/{question}.txt").read())'
    wired(project, lines, "bmx", default={"cache": False}, settings={"gate": {"require_bless": True}}).bless()
    project.commit()
    return project


def test_cases_added_to_a_refactored_app_are_settled_with_the_files_that_each_reads(app):
    app.write("app/main.py", app.read("app/main.py") + "# A comment.\n")
    app.commit()
    for name in "cd":
        app.write(f"data/{name}.txt", name)
        branch(app, name, adds=name)
    conflict(app, "merge", "c")
    assert calls_of_bless(app) == 0
    assert {"data/c.txt", "data/d.txt"} <= set(app.baseline()["uses"])
    assert_settled(app, "bcdmx")


def test_two_edits_of_what_an_app_sends_conflict_and_are_run_together(app):
    app.server.answer = lambda call: "wrong" if "curt" in call.text and "cold" in call.text else "right"
    for old, new in (("brief", "curt"), ("kind", "cold")):
        app.git("switch", "-q", "main")
        app.replace("data/rules.txt", old, new)
        branch(app, new)
    conflict(app, "merge", "curt")
    assert "did worse" in app.run("bless", code=1).out
