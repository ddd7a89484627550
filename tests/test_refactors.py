"""An app is judged by what it sends: a refactor needs no bless, and any other edit does."""

import itertools
import json
import shutil

import pytest
from app_services import service
from projects import case
from servers import Reply, Server, obedient
from test_apps import COMMAND, FUNCTION, MAIN, app, doing
from test_golden_entries import open_release, run_json

BUILDER = """\
GREETING = "Hello"


def build(context):
    return [{"role": "system", "content": "Be brief."}, {"role": "user", "content": context["vars"]["input"]}]
"""
AGENT = doing(
    [
        'draft = ask("Plan it.", question)["content"]',
        'return ask("Be brief.", draft.upper())["content"]',
    ]
)
KINDS = {
    "function": (MAIN, FUNCTION),
    "command": (MAIN, COMMAND),
    "built": (BUILDER, {"function": "app/main.py:build", "returns": "prompt"}),
}
BLESSED = {}  # the folder of each app that was blessed already, by its settings
NUMBERS = itertools.count()


@pytest.fixture(autouse=True)
def in_ci(clean_environment, monkeypatch):
    monkeypatch.setenv("CI", "1")


@pytest.fixture(scope="module")
def one_server():
    server = Server()
    yield server
    server.stop()
    BLESSED.clear()


@pytest.fixture
def server(one_server):
    """All tests share a server, so that an app which one has blessed can be copied for the next, with its cache."""
    one_server.answer = obedient
    one_server.requests.clear()
    return one_server


def gated(project, source=MAIN, start=FUNCTION, cases=("a",), settings=None, **keys):
    """An app under require_bless, which is blessed on main and now on a branch."""
    settings = {"gate": {"require_bless": True}, "samples": 1, "concurrency": 1, **(settings or {})}
    key = repr((source, start, cases, settings, keys))
    if key in BLESSED:
        shutil.rmtree(project.folder)
        shutil.copytree(BLESSED[key], project.folder)
    else:
        app(project, source, start, cases, settings=settings, **keys).release()
        BLESSED[key] = shutil.copytree(project.folder, project.folder.with_name("blessed"))
    return project


def refactor(project, name="app/main.py"):
    project.write(name, project.read(name) + "\n# A comment.\n")
    return project


def forget_earlier_runs(project):
    shutil.rmtree(project.folder / ".git/promptreg")


def is_baseline_untouched(project):
    return project.git("status", "--porcelain", "baselines") == ""


def merge(project, *branches):
    project.git("switch", "-q", "main")
    for branch in branches:
        project.git("merge", "-q", "--no-edit", branch)


def with_a_merged_refactor(project):
    refactor(project).commit()
    merge(project, "change")
    return project


def never_the_same_answer(project):
    project.server.answer = lambda call: f"{obedient(call)}, number {next(NUMBERS)}"
    return project


def shallow_clone(project):
    """A depth-1 clone of the branch and of main, as CI has it."""
    project.add_remote()
    project.git("push", "-q", "origin", "HEAD")
    return project.clone("ci", "--depth=1", "--no-single-branch", "--branch", project.git("branch", "--show-current"))


@pytest.mark.parametrize(("source", "start"), KINDS.values(), ids=KINDS)
def test_a_refactor_is_green_with_no_model_call(project, source, start):
    result = refactor(gated(project, source, start)).check(code=0)
    assert result.statuses == {"a": "passed"}
    assert result.run["verdict"] == "pass"
    assert project.server.chats == []


def test_bless_writes_nothing_for_a_refactor(project):
    assert "Nothing to bless" in refactor(gated(project)).bless().out
    assert is_baseline_untouched(project)


def test_a_services_refactor_needs_no_bless(project):
    settings = {"gate": {"require_bless": True}}
    refactor(service(project, cases=["a"], settings=settings, processes=1).release())
    assert project.check(code=0).run["prompts"][0]["sends"] == "same"


def test_a_refactor_of_an_app_that_the_last_release_blessed_needs_no_bless(tmp_path, server, monkeypatch):
    released = refactor(open_release(tmp_path / "repo", server, monkeypatch), "apps/desk.py")
    assert run_json(released, "check python-app")["prompts"][0]["sends"] == "same"


def test_an_edit_of_a_file_that_it_reads_is_stale_until_it_is_blessed(project):
    project.write("rules.txt", "Be brief.")
    gated(project, doing(["return ask(open('rules.txt').read(), question)['content']"]), watch=[])
    project.write("rules.txt", "Be short.")
    assert project.check(code=1).notes("block") == ["stale"]
    assert "1.0.0 → 1.0.1 (what it sends changed)" in project.bless().out
    project.check(code=0)


def test_a_new_wording_is_stale_until_it_is_blessed(project):
    gated(project).replace("app/main.py", "Be brief.", "Be short.")
    assert "it sends other requests than when it was blessed" in project.check(code=1).out
    assert "1.0.0 → 1.0.1 (what it sends changed)" in project.bless().out
    project.check(code=0)


def test_a_built_prompts_new_wording_is_stale(project):
    gated(project, *KINDS["built"]).replace("app/main.py", "Be brief.", "Be short.")
    assert project.check(code=1).notes("block") == ["stale"]


def test_a_new_parameter_is_stale(project):
    gated(project).replace("app/main.py", ', question)["content"]', ', question, temperature=1)["content"]')
    assert project.check(code=1).notes("block") == ["stale"]


def test_a_renamed_function_is_a_refactor(project):
    gated(project).replace("app/main.py", "run(", "answer(")
    project.replace("promptreg.yaml", ":run", ":answer")
    assert "stale" not in project.check(code=0).notes()


def test_the_hook_lets_a_refactor_through_though_it_runs_only_some_cases(project, monkeypatch):
    monkeypatch.delenv("CI")
    gated(project, cases=[case("a", tags=["core"]), "b"], settings={"hook": {"tag": "core"}}).add_remote()
    project.run("hook", "install", code=0)
    refactor(project).commit()
    pushed = project.git("push", "origin", "HEAD", check=False)
    assert pushed.code == 0, pushed.out


def test_two_refactors_merge_and_main_is_green(project):
    refactor(gated(project)).bless()
    project.commit()
    project.git("switch", "-q", "-c", "other", "main")
    refactor(project, "app/llm.py").bless()
    project.commit()
    merge(project, "change", "other")
    assert project.check(code=0).run["verdict"] == "pass"


def test_main_runs_a_merged_refactor_only_once(project):
    with_a_merged_refactor(gated(project)).check(code=0)
    assert project.check(code=0).prompts == []


def test_an_unrelated_change_after_a_merged_refactor_runs_nothing(project):
    with_a_merged_refactor(gated(project)).git("switch", "-q", "-c", "later")
    project.write("promptreg.yaml", project.read("promptreg.yaml") + "# A comment.\n")
    assert project.check(code=0).prompts == []


def test_audit_does_not_call_a_merged_refactor_stale(project):
    assert "stale" not in with_a_merged_refactor(gated(project)).run("audit").out


def test_a_drift_after_a_merged_refactor_still_blocks_a_run_of_everything(project):
    with_a_merged_refactor(gated(project)).server.answer = lambda call: "wrong"
    assert project.check("--all", "--no-cache", code=1).statuses == {"a": "drifted"}


def test_a_new_wording_that_reached_main_is_stale_there(project):
    gated(project).replace("app/main.py", "Be brief.", "Be short.")
    project.commit()
    merge(project, "change")
    assert project.check(code=1).notes("block") == ["stale"]


def test_a_regression_after_a_merged_refactor_is_blamed_in_a_clone_that_lacks_the_blessed_commit(project):
    with_a_merged_refactor(gated(project)).git("switch", "-q", "-c", "later")
    project.replace("app/main.py", "Be brief.", "BAD")
    project.commit()
    [prompt] = shallow_clone(project).check("--blame", "--base", "origin/main", code=1).run["prompts"]
    assert [(hunk["path"], hunk["line"]) for hunk in prompt["blame"]["hunks"]] == [("app/main.py", 4)]


def test_the_same_requests_with_a_fixed_case_need_a_bless(project):
    gated(project, cases=["a", "b", case("loud", {"type": "contains", "value": "LOUD"})])
    project.replace("app/main.py", '["content"]', '["content"].replace("loud", "LOUD")')
    assert "and so did the status of loud" in project.check(code=1).out
    assert "a failing case is fixed" in project.bless().out


def test_an_outage_is_not_called_stale(project):
    refactor(gated(project)).server.answer = lambda call: Reply("down", 500)
    assert "stale" not in project.check("--no-cache", code=3).notes()


def test_an_accept_outlasts_a_refactor(project):
    gated(project).replace("app/main.py", "Be brief.", "BAD")
    project.bless("--accept", "Meant")
    assert refactor(project).check(code=0).statuses == {"a": "accepted"}


def test_an_accept_does_not_outlast_a_new_wording(project):
    gated(project).replace("app/main.py", "Be brief.", "BAD")
    project.bless("--accept", "Meant")
    project.replace("app/main.py", "BAD", "Very BAD")
    assert project.check(code=1).statuses == {"a": "regressed"}


def test_an_agents_refactor_is_green_although_the_model_answers_otherwise(project):
    refactor(gated(never_the_same_answer(project), AGENT))
    assert "the recorded requests are the same" in project.check("--no-cache", code=0).out


def test_bless_writes_nothing_for_an_agents_refactor_although_the_model_answers_otherwise(project):
    forget_earlier_runs(refactor(gated(never_the_same_answer(project), AGENT)))
    project.bless()
    assert is_baseline_untouched(project)


def test_an_agents_later_prompt_is_stale_although_the_model_answers_otherwise(project):
    gated(never_the_same_answer(project), AGENT).replace("app/main.py", '"Be brief.", draft', '"Be short.", draft')
    assert project.check("--no-cache", code=1).notes("block") == ["stale"]


def test_an_agents_second_refactor_is_green_in_a_clone_that_lacks_the_blessed_commit(project):
    with_a_merged_refactor(gated(never_the_same_answer(project), AGENT)).git("switch", "-q", "-c", "later")
    refactor(project).commit()
    shallow_clone(project).check("--base", "origin/main", code=0)


def test_an_agents_merged_refactor_is_green_in_a_clone_that_lacks_the_blessed_commit(project):
    with_a_merged_refactor(gated(never_the_same_answer(project), AGENT))
    shallow_clone(project).check(code=0)


def test_a_bless_settles_an_agent_whose_blessed_code_was_never_committed(project):
    gated(never_the_same_answer(project), AGENT).replace("app/main.py", "Plan it.", "Plan.")
    project.bless()
    refactor(project).bless()
    project.check("--no-cache", code=0)


def test_an_app_of_which_nothing_was_recorded_is_judged_by_its_files(project):
    refactor(gated(project, doing(["return 'right'"])))
    assert project.check(code=1).notes("block") == ["stale"]
    assert "its code changed" in project.bless().out


def test_a_case_of_which_nothing_was_recorded_must_give_the_blessed_answer(project):
    source = doing(["return 'right away' if question == 'b' else ask('x', question)['content']"])
    gated(project, source, cases=["a", "b"]).replace("app/main.py", "right away", "right now")
    assert project.check(code=1).notes("block") == ["stale"]


def test_the_report_claims_only_the_recorded_requests(project):
    unrecorded = [
        f"os.environ['OPENAI_BASE_URL'], recorder = '{project.server.url}/v1', os.environ['OPENAI_BASE_URL']",
        "ask('Unseen.', question)",
        "os.environ['OPENAI_BASE_URL'] = recorder",
        "return 'right' if question == 'b' else ask('x', question)['content']",
    ]
    gated(project, doing(unrecorded), cases=["a", "b"]).replace("app/main.py", "Unseen.", "Changed.")
    [note] = [note for note in project.check(code=0).run["prompts"][0]["notes"] if note["kind"] == "recorded"]
    assert "the recorded requests are the same in 1 of its 2 cases" in note["text"]


def test_two_branches_that_each_refactor_and_add_a_case_merge(project):
    gated(project, cases=["a", "m", "z"])
    for branch, name, file in (("one", "b", "app/main.py"), ("two", "n", "app/llm.py")):
        project.git("switch", "-q", "-c", branch, "main")
        project.write(f"cases/order/{name}.yaml", json.dumps([case(name)]))
        refactor(project, file).bless()
        project.commit()
    merge(project, "one", "two")
    assert project.check(code=0).run["verdict"] == "pass"


@pytest.mark.parametrize("edited", ["app/main.py", "elsewhere/ending.txt"])
def test_an_edit_that_misses_a_threshold_on_main_is_red_a_second_time(project, edited):
    source = doing(["ending = open('elsewhere/ending.txt').read()", "return ask('x', question)['content'] + ending"])
    project.write("elsewhere/ending.txt", "")
    gated(project, source, settings={"gate": {"max_dissimilar": 0}})
    if edited == "app/main.py":
        project.replace(edited, "+ ending", "+ ' and so on' * 20")
    else:
        project.write(edited, " and so on" * 20)
    project.commit()
    merge(project, "change")
    project.check(code=1)
    assert project.check(code=1).notes("block") == ["max_dissimilar"]


def test_two_branches_that_add_a_case_merge_although_the_blessed_code_is_at_no_commit(project):
    gated(project, cases=["a", "m", "z"]).replace("app/main.py", "Be brief.", "Be short.")
    project.bless()
    with_a_merged_refactor(project)
    for branch, name in (("one", "b"), ("two", "n")):
        project.git("switch", "-q", "-c", branch, "main")
        project.write(f"cases/order/{name}.yaml", json.dumps([case(name)]))
        project.bless()
        project.commit()
    merge(project, "one", "two")
    assert project.check(code=0).run["verdict"] == "pass"


def test_a_refactor_is_not_remembered_from_a_run_that_stopped_early(project):
    refactor(gated(project)).commit()
    project.write("prompts/zebra.md", "BAD")
    project.cases("x", "y", prompt="zebra")
    stopped = project.check("--fail-fast", code=1)
    assert stopped.statuses == {"a": "passed", "x": "failed"}
    project.git("clean", "-fdq")
    merge(project, "change")
    assert project.check(code=0).statuses == {"a": "passed"}
