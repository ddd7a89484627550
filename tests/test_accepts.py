"""An accept belongs to one step, and a version to one text."""

import json

import pytest
from projects import case

import promptreg


def merge(project):
    project.commit()
    project.git("branch", "-f", "main")


@pytest.fixture
def accepted(blessed):
    blessed.edit("BREAK c.")
    blessed.bless("--accept", "C is retired")
    return blessed


@pytest.mark.parametrize("fix", ["a new text", "the first text", "a revert"])
@pytest.mark.parametrize("shallow", [False, True])
def test_reverting_a_fix_is_not_excused_by_the_accept_that_it_brings_back(accepted, fix, shallow):
    merge(accepted)
    if fix == "a revert":
        accepted.git("revert", "--no-edit", "HEAD")
    else:
        accepted.replace("prompts/order.yaml", " BREAK c.", " Mended." if fix == "a new text" else "")
        accepted.bless()
        accepted.commit()
    accepted.git("branch", "-f", "main")
    accepted.git("revert", "--no-edit", "HEAD")
    project = accepted
    if shallow:
        accepted.add_remote()
        accepted.git("push", "-q", "origin", "change")
        project = accepted.clone("ci", "--depth", "1", "--branch", "change")
    assert project.check("--base", "main", code=1).statuses["c"] == "regressed"
    accepted.run("bless", code=1)
    accepted.bless("--accept", "C is retired")
    assert accepted.check(code=0).statuses["c"] == "accepted"


def test_an_accept_survives_a_new_case_a_later_bless_and_a_stacked_branch(accepted):
    accepted.commit()
    accepted.cases("a", "b", "c", "d")
    assert accepted.check(code=0).statuses["c"] == "accepted"
    accepted.bless()
    accepted.commit()
    accepted.git("switch", "-q", "-c", "stacked")
    accepted.cases("a", "b", "c", "d", "e")
    accepted.bless("--base", "change")
    result = accepted.check(code=0)
    assert result.statuses["c"] == "accepted"
    assert "C is retired" in result.out


def test_an_accept_survives_a_conflict_with_a_bless_that_left_the_text_alone(accepted):
    accepted.commit()
    accepted.git("switch", "-q", "main")
    accepted.cases("a", "b", "c", "d")
    accepted.bless()
    accepted.commit()
    accepted.git("switch", "-q", "change")
    assert accepted.git("merge", "main", check=False).code == 1
    accepted.git("checkout", "--ours", "prompts")
    accepted.bless()
    assert accepted.check(code=0).statuses["c"] == "accepted"
    assert accepted.baseline()["version"] == "2.0.0"


def test_a_merged_accept_raises_no_further_version(accepted):
    merge(accepted)
    accepted.cases("a", "b", "c", "d")
    accepted.bless()
    assert accepted.baseline()["version"] == "2.0.1"
    assert accepted.run("log", "order").out.count("C is retired") == 1


def test_case_accepts_the_named_cases_only(project):
    project.cases(*"abcdef")
    project.release().edit("BREAK a. BREAK b. BREAK c. BREAK d. BREAK e.")
    assert (
        "4 cases did worse, or must never fail: b, c, d, e"
        in project.run("bless", "--accept", "A", "--case", "a", code=1).out
    )
    assert 'no case "aa" was run' in project.run("bless", "--accept", "A", "--case", "aa", code=2).out
    assert "--accept" in project.run("bless", "--case", "a", code=2).out
    project.replace("prompts/order.yaml", " BREAK c. BREAK d. BREAK e.", "")
    project.cases(case("a", {"type": "contains", "value": "about"}), *"bcdef")
    project.bless("--accept", "Both", "--case", "a", "--case", "b", "--case", "f")
    assert project.baseline()["accepted"][0]["cases"] == ["a@base", "b"]
    project.check(code=0)


@pytest.mark.parametrize("landing", ["--ff-only", "--no-ff"])
@pytest.mark.parametrize("stored_format", [1, 2])
def test_a_version_that_two_branches_blessed_names_the_text_that_shipped(blessed, landing, stored_format, monkeypatch):
    def bless(words, day):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2030-01-0{day}T00:00:00Z")
        blessed.edit(words)
        blessed.bless()
        if stored_format == 1:
            baseline = {key: value for key, value in blessed.baseline().items() if key != "follows"}
            blessed.write("baselines/order.json", json.dumps(baseline | {"format": 1}, indent=2))
        blessed.commit()

    blessed.git("switch", "-q", "main")
    bless("Shipped.", 1)
    blessed.git("switch", "-q", "change")
    bless("Never.", 2)
    assert blessed.git("merge", "main", check=False).code == 1
    blessed.git("checkout", "--theirs", "prompts")
    bless("Both.", 3)
    if stored_format == 2 or landing == "--no-ff":  # after a fast-forward, only format 2 knows
        blessed.git("switch", "-q", "main")
        blessed.git("merge", "-q", landing, "--no-edit", "change")
    assert (
        promptreg.load("order@1.0.1", root=blessed.folder).render(input="x")[0]["content"] == "Be helpful. Shipped.\n"
    )
    assert blessed.run("log", "order", code=0).out.count("1.0.1 (replaced)") == 1


def test_a_revert_on_main_with_no_remote_is_compared_with_its_parent(accepted):
    merge(accepted)
    accepted.git("switch", "-q", "main")
    accepted.replace("prompts/order.yaml", " BREAK c.", "")
    accepted.bless()
    accepted.commit()
    accepted.git("revert", "--no-edit", "HEAD")
    assert accepted.check(code=1).statuses["c"] == "regressed"


@pytest.mark.parametrize("step", ["the prompt is renamed", "the case is renamed", "another model is tried"])
def test_an_accept_survives_what_leaves_the_text_alone(accepted, step):
    accepted.configure(models={"ci": accepted.model(model="other")})
    if step == "the prompt is renamed":
        for folder in ("prompts", "cases"):
            accepted.git("mv", f"{folder}/order.yaml", f"{folder}/parcel.yaml")
    elif step == "the case is renamed":
        accepted.cases("a", "b", case("c") | {"id": "renamed"})
    accepted.bless()
    assert "accepted" in accepted.check(*["--model", "ci"] * step.endswith("tried"), code=0).statuses.values()


def test_an_id_that_blocks_in_two_prompts_is_named_with_its_prompt(project):
    project.write("prompts/other.yaml", project.read("prompts/order.yaml"))
    project.cases("a", prompt="other")
    project.release().edit("BREAK a.")
    project.edit("BREAK a.", "other")
    assert 'as in "order:a"' in project.run("bless", "--accept", "A", "--case", "a", code=2).out
    assert "other: 1 case did worse" in project.run("bless", "--accept", "A", "--case", "order:a", code=1).out
    project.bless("--accept", "A", "--case", "order:a", "--case", "other:a")


def test_accepting_the_cases_that_miss_a_threshold_blesses_and_says_that_it_still_blocks(project):
    project.configure(gate={"min_pass_rate": 0.9})
    project.release().edit("BREAK a.")
    assert "still fails on min_pass_rate" in project.bless("--accept", "Meant", "--case", "a").out
    assert project.check(code=1).notes("block") == ["min_pass_rate"]
