"""Blame names the commit that broke a case, when this change did not."""

import asyncio
import random

import pytest
from projects import case
from servers import Reply, obedient
from test_kept_drift import drift, recover, ship
from test_ways import WAYS, place_of, released  # noqa: F401 (a fixture)

from promptreg.check.planning.workspace import open_project
from promptreg.gate.bisect import Break, newest_break
from promptreg.git.log import first_parent_log
from promptreg.git.repo import Repo
from promptreg.questions.blame.versions import CommitHistory
from promptreg.targets.variant import variant_of

PROMPT = "prompts/order.yaml"


def bisected(rates, seed=0):
    """Search versions that pass at these rates. One of None does not run."""
    rng = random.Random(seed)

    async def draw(version, numbers):
        return [] if rates[version] is None else [rng.random() < rates[version] for _ in numbers]

    return asyncio.run(newest_break(len(rates), draw))


@pytest.mark.parametrize(
    ("rates", "found"),
    [
        ([1, 0], Break(0, 1)),
        ([1] + [0] * 64, Break(0, 1)),
        ([1] * 64 + [0], Break(63, 64)),
        ([0] * 30 + [1] * 5 + [0] * 30, Break(34, 35)),
        ([0, 0, 0, 0, 1, 0, 0, 0], Break(4, 5)),
        ([1] * 10 + [0] * 20 + [1] * 20 + [0] * 10, Break(49, 50)),
        ([None, 1, None, None, 0, 0], Break(1, 4)),
    ],
    ids=["two", "first", "last", "late feature", "one passes", "broken twice", "some do not run"],
)
def test_the_search_finds_the_newest_break(rates, found):
    assert bisected(rates)[:2] == ("found", found)


@pytest.mark.parametrize(
    ("rates", "outcome"),
    [([0], "none passes"), ([0] * 9, "none passes"), ([None, None], "none passes"), ([0, 1, 1], "newest passes")],
)
def test_the_search_names_no_version_without_a_break(rates, outcome):
    assert bisected(rates)[:2] == (outcome, None)


def test_the_search_is_nearly_always_right_on_a_noisy_case():
    right = [bisected([0.9] * seed + [0.1] * (65 - seed), seed).found.failing == seed for seed in range(1, 65)]
    assert sum(right) >= 62


def test_a_case_that_was_always_flaky_hardly_ever_gets_a_commit():
    assert sum(bisected([0.5] * 9, seed).outcome == "found" for seed in range(60)) <= 2


def reword(project, words, path=PROMPT):
    project.replace(path, "Be helpful.", f"Be helpful.\n      {words}")
    return project.commit(f"Say {words}")


def blame(project, *args, name="order", code=0):
    project.server.requests.clear()
    return project.run("blame", name, *args, code=code).out


def names(out, commit):
    return out.startswith(f"Commit {commit[:7]} of ")


@pytest.fixture
def started(project):
    """The prompt has two harmless commits on main, and no baseline."""
    project.commit("Start")
    reword(project, "One.")
    return project


@pytest.fixture
def guilty(started):
    """The commit that breaks the case `b`. A harmless one follows."""
    commit = reword(started, "BREAK b.")
    reword(started, "Two.")
    return commit


def test_blame_names_the_commit_and_its_line(started):
    started.replace(PROMPT, "One.", "Uno.\n      BREAK b.\n      Dos.")
    commit = started.commit("Add three rules")
    reword(started, "Two.")
    date = started.git("log", "-1", "--format=%cs", commit)
    assert blame(started).startswith(f"Commit {commit[:7]} of {date}: Add three rules\n{PROMPT}:7\n  +BREAK b.\n")


def test_a_known_case_is_searched(started, guilty):
    started.release()
    assert names(blame(started), guilty)


def test_an_accepted_regression_is_searched(started):
    started.release()
    commit = reword(started, "BREAK b.")
    started.bless("--accept", "Meant")
    assert names(blame(started), commit)


def test_a_new_case_is_tried_on_versions_from_before_it(started):
    commit = reword(started, "BREAK new.")
    started.release().cases("a", "b", "c", "new")
    assert names(blame(started), commit)


@pytest.mark.parametrize("branch", [False, True], ids=["on main", "under a harmless edit"])
def test_a_break_that_was_committed_without_a_bless_gets_its_commit(started, branch):
    started.bless()
    started.commit("Bless")
    commit = reword(started, "BREAK b.")
    if branch:
        started.git("switch", "-q", "-c", "change")
    reword(started, "Two.")
    assert names(blame(started), commit)


def test_a_regression_of_this_change_costs_no_search(blessed):
    reword(blessed, "BREAK b.")
    assert "today's model" not in blame(blessed)


def test_check_with_blame_searches_no_history(started, guilty):
    started.release()
    assert started.check("--all", "--blame", code=0).run["prompts"][0]["blame"] is None


def test_an_uncommitted_edit_can_be_the_culprit(started):
    started.edit("BREAK b.")
    assert "before the uncommitted edit" in blame(started)


def test_drift_passes_on_no_version(started):
    drift(started.release(), "c")
    assert "No version passes c on today's model: 0 of " in blame(started, "--no-cache")


def test_a_drifted_case_that_an_older_version_survives_gets_its_commit(started):
    commit = reword(started, "Risky.")
    started.release()
    started.server.answer = lambda call: "wrong" if "Risky." in call.text and call.input == "c" else "right"
    assert names(blame(started, "--no-cache"), commit)


@pytest.fixture
def hidden(blessed):
    """The commit that broke `c` while drift hid it. The drift has ended."""
    drift(blessed, "c")
    for words in ("Kindly.", "BREAK c."):
        commit = reword(blessed, words)
        blessed.bless("--no-cache")
        ship(blessed)
    recover(blessed)
    return commit


def test_a_break_that_drift_hid_gets_its_commit_in_every_report(blessed, hidden, tmp_path):
    result = blessed.check("--all", "--blame", "--markdown", tmp_path / "a.md", "--html", tmp_path / "a.html", code=1)
    reports = [result.out, (tmp_path / "a.md").read_text(), (tmp_path / "a.html").read_text()]
    assert [f"Commit {hidden[:7]} of " in report for report in reports] == [True] * 3


def test_a_break_that_drift_hid_is_searched_once(blessed, hidden):
    assert blame(blessed).count(f"samples before {hidden[:7]}") == 1


def test_case_picks_among_the_failing_cases(started, guilty):
    later = reword(started, "BREAK c.")
    assert "Also failing: c. Pick one with `--case`." in blame(started)
    assert names(blame(started, "--case", "c"), later)


def test_a_passing_case_has_nothing_to_blame(started, guilty):
    assert "nothing to blame" in blame(started, "--case", "a")


def test_an_outage_is_not_called_nothing_to_blame(started):
    started.server.answer = lambda call: Reply("down", 503)
    assert "no line was looked for" in blame(started, "--no-cache", code=3)


def test_a_case_that_failed_once_by_chance_gets_no_commit(started):
    started.cases("a")
    answers = iter(["wrong"])
    started.server.answer = lambda call: next(answers, "right")
    assert "a passes 12 of 12 fresh samples, too many to blame a commit." in blame(started)


def test_versions_from_before_a_feature_do_not_mislead(started):
    started.server.answer = lambda call: obedient(call) if "Feature." in call.text else "wrong"
    commits = [reword(started, words) for words in ("Two.", "Three.", "Feature.", "BAD", "Four.")]
    assert names(blame(started), commits[3])


def rename_files(project):
    for folder in ("prompts", "cases"):
        project.git("mv", f"{folder}/order.yaml", f"{folder}/parcel.yaml")


def test_a_rename_is_followed(started, guilty):
    rename_files(started)
    started.commit("Rename")
    assert names(blame(started, name="parcel"), guilty)


def test_a_move_of_the_project_is_followed(started, guilty):
    (started.folder / "llm").mkdir()
    started.git("mv", "prompts", "cases", "promptreg.yaml", "llm")
    started.commit("Move")
    assert names(started.run("-C", "llm", "blame", "order", code=0).out, guilty)


def test_commits_from_before_the_config_are_searched(project):
    project.git("add", "prompts")
    project.git("commit", "-q", "-m", "Start")
    project.edit("BREAK b.")
    project.git("commit", "-q", "-a", "-m", "Break")
    assert names(blame(project), project.git("rev-parse", "HEAD"))


def test_a_commit_of_a_partial_is_a_version(started):
    started.write("prompts/_tone.md", "Be kind.\n")
    reword(started, '{% include "_tone.md" %}')
    started.write("prompts/_tone.md", "BREAK b.\n")
    commit = started.commit("Change the tone")
    reword(started, "Two.")
    assert blame(started).splitlines()[:2] == [
        f"Commit {commit[:7]} of {started.git('log', '-1', '--format=%cs', commit)}: Change the tone",
        "prompts/_tone.md:1",
    ]


def test_commits_that_leave_the_prompt_as_it_was_are_no_versions(started):
    started.write("README.md", "Hello")
    started.commit("Add a README")
    started.configure(samples=5)
    started.replace(PROMPT, "messages:", "# A comment\nmessages:")
    started.commit("Tidy up")
    versions = CommitHistory(variant_of(open_project(started.folder), "order")).versions()
    assert [version.commit.subject for version in versions] == ["Start", "Say One."]


def test_a_constant_that_uses_an_installed_package_has_a_history(project):
    project.write("texts.py", 'from installed import NAME\n\nRULES = f"You are {NAME}. Be brief."\n')
    project.configure(prompts={"rules": {"file": "texts.py", "symbol": "RULES", "follow_imports": True}})
    project.commit("Add the rules")
    versions = CommitHistory(variant_of(open_project(project.folder), "rules")).versions()
    assert [version.commit.subject for version in versions] == ["Add the rules"]


def merge_a_branch(project, *words):
    """Make commits on a branch, and merge it into a main that has moved on. Returns them, and the merge."""
    project.git("switch", "-q", "-c", "side")
    commits = [reword(project, one) for one in words]
    project.git("switch", "-q", "main")
    project.replace(PROMPT, "version: 1.0.0", "version: 1.0.0\nparams: {temperature: 2}")
    project.commit("Warm it up")
    project.git("merge", "-q", "--no-edit", "side")
    return commits, project.git("rev-parse", "HEAD")


def test_a_commit_inside_a_merged_branch_is_named(started):
    commits, merge = merge_a_branch(started, "Two.", "BREAK b.", "Three.")
    out = blame(started)
    assert names(out, commits[1])
    assert f"It came in with the merge {merge[:7]}." in out


def test_a_merge_of_two_harmless_sides_is_named_itself(started):
    started.server.answer = lambda call: "wrong" if "Two." in call.text and call.body.get("temperature") else "right"
    _, merge = merge_a_branch(started, "Two.")
    assert names(blame(started), merge)


def test_a_commit_that_does_not_load_is_passed_over_and_named_if_it_may_be_guilty(started):
    started.replace(PROMPT, "messages:", "messages: [")
    unloadable = started.commit("Slip")
    started.replace(PROMPT, "messages: [", "messages:")
    commit = reword(started, "BREAK b.")
    out = blame(started)
    assert names(out, commit)
    assert f"The break may also be in {unloadable[:7]}" in out


def test_versions_that_need_another_variable_are_counted(started):
    started.replace(PROMPT, "{{ input }}", "{{ question }}")
    started.cases({"id": "b", "vars": {"question": "BAD"}, "assert": case("b")["assert"]})
    started.commit("Rename the variable")
    assert "The case cannot be run on 2 other versions." in blame(started)


def test_a_shallow_clone_says_so(started, guilty):
    started.add_remote()
    assert "This clone is shallow" in blame(started.clone("ci", "--depth", "1"))


def test_a_repository_without_commits_has_one_version(project):
    project.edit("BAD")
    assert "samples passed, on 1 version. Also" in blame(project)


def test_max_calls_ends_the_search(started, guilty):
    assert "The search could not finish" in blame(started, "--max-calls", "12", code=3)
    assert len(started.server.chats) == 12


def test_a_case_that_cannot_be_evaluated_still_ends_with_3(started, guilty):
    started.release()
    started.server.answer = lambda call: Reply("down", 500) if call.input == "a" else obedient(call)
    blame(started, "--no-cache", code=3)


@pytest.mark.parametrize("way", [WAYS["constant"], WAYS["function"]], ids=["constant", "function"])
def test_code_is_searched_on_todays_model_and_leaves_the_files_alone(way, released):  # noqa: F811
    released.git("rm", "-q", "-r", "baselines")
    released.replace(way.edited, "Be helpful.", "Be kind.")
    released.replace(way.edited, "Be brief.", "Be BAD.")
    commit = released.commit("Break")
    path, line = place_of(released, way.edited, "Be BAD.")
    released.replace(way.edited, "in a shop", "in a store")
    released.configure(models={"default": way.model or released.model(model="new")}, concurrency=1, **way.config)
    released.git("commit", "-q", "-a", "-m", "Switch")
    released.git("branch", "-f", "main")
    index = (released.folder / ".git/index").read_bytes()

    out = blame(released)

    assert names(out, commit)
    assert out.splitlines()[1] == f"{path}:{line}"
    assert {call.body["model"] for call in released.server.chats} <= {"new"}
    assert (released.folder / ".git/index").read_bytes() == index
    assert released.git("status", "--porcelain") == ""


def test_the_log_keeps_odd_subjects_and_paths_whole(project):
    project.commit("Start")
    project.git("commit", "-q", "--allow-empty", "--allow-empty-message", "-m", "")
    project.write("é b\n.txt", "x")
    project.commit("Grüße \x01 %H")
    commits = first_parent_log(Repo(project.folder), "HEAD", most=2)
    assert [(commit.subject, commit.paths) for commit in commits] == [("Grüße \x01 %H", ["é b\n.txt"]), ("", [])]
