"""Each next step of a red run works when it is typed."""

import json

import pytest
from five_causes import break_shop, clerk, open_shop
from projects import Project, case, commands
from servers import completion


def follow(project, cause, kind):
    """Types each command of a cause's next step, and returns their names."""
    assert cause["kind"] == kind
    typed = commands(cause["next_step"])
    for words in typed:
        project.run(*words, code=0)
    return [words[0] for words in typed]


def test_each_step_of_five_causes_works_from_another_folder_while_the_outage_lasts(project, new_server):
    other = new_server()
    for name in ("promptreg.yaml", "prompts/order.yaml", "cases/order.yaml"):
        (project.folder / name).unlink()
    break_shop(open_shop(Project(project.folder / "svc", project.server).fill(), other), other)
    out = project.run("-C", "svc", "check", code=1).out
    steps = [commands(line) for line in out.split("\n") if "next │" in line]
    assert [[words[2] for words in step] for step in steps] == [["fix"], *[["fix", "bless"]] * 3, ["check"]]
    shown = json.loads(project.run("-C", "svc", "show", "--causes", "--json", "-", code=0).out)
    assert [commands(cause["next_step"]) for cause in shown["causes"]] == steps
    assert shown["prompts"] == []
    [fix_leak], *regressions, [run_again] = steps
    project.run(*fix_leak, "--write", code=0)
    for fix, accept in regressions:
        project.run(*fix, code=0)
        project.run(*accept, code=0)
    other.answer = clerk
    project.run(*run_again, code=0)
    project.run("-C", "svc", "check", code=0)


def test_a_saved_runs_commands_work_from_the_top_of_the_repository(project, tmp_path):
    (project.folder / "promptreg.yaml").unlink()
    inner = Project(project.folder / "svc", project.server).fill()
    inner.cases("a")
    inner.release().edit("BAD")
    inner.run("check", "--json", tmp_path / "run.json", code=1)
    assert commands(project.run("report", tmp_path / "run.json", code=1).out)[0] == ["-C", "svc", "fix", "order"]


def test_a_patch_is_applied(blessed):
    blessed.edit("BREAK c.")
    [cause] = blessed.check("--fix", code=1).run["causes"]
    blessed.run(*commands(cause["next_step"])[0], code=0)
    blessed.check(code=0)


def test_drift_is_searched_in_the_history_or_recorded(blessed):
    blessed.server.answer = lambda call: "wrong" if call.input == "c" else "right"
    [cause] = blessed.check("--all", "--no-cache", code=1).run["causes"]
    blame, _, accept = commands(cause["next_step"])
    assert blame == ["blame", "order", "--case", "c"]
    blessed.run(*blame, code=0)
    blessed.run(*accept, code=0)
    blessed.check("--all", code=0)


@pytest.mark.parametrize("is_blessed", [True, False], ids=["in a blessed prompt", "in a first baseline"])
def test_new_cases_that_fail_are_recorded(project, is_blessed):
    if is_blessed:
        project.release()
    project.cases("a", "b", "c", *(case(name, {"type": "is-json"}) for name in "wxyz"))
    [cause] = project.check(code=1).run["causes"]
    bless = commands(cause["next_step"])[-1]
    assert ("--accept" in bless) != is_blessed
    project.run(*bless, code=0)
    project.check(code=0)


def test_a_stale_baseline_is_blessed_while_another_prompt_is_red(project, monkeypatch):
    project.write("prompts/other.yaml", project.read("prompts/order.yaml"))
    project.cases("a", prompt="other")
    project.configure(gate={"require_bless": True})
    project.release().edit("Kindly.")
    project.edit("BAD", "other")
    monkeypatch.setenv("CI", "true")
    _, stale = project.check("--base", "main", code=1).run["causes"]
    assert follow(project, stale, "stale") == ["bless"]
    assert [cause["prompt"] for cause in project.check("--base", "main", code=1).run["causes"]] == ["other"]


def test_a_growth_in_cost_is_accepted(project):
    def metered(call):
        return completion("right") | {"usage": {"prompt_tokens": 10 * len(call.text), "completion_tokens": 5}}

    project.server.answer = metered
    project.configure(gate={"max_cost_growth": 0.2})
    project.release().edit("And be very, very kind to everybody.")
    [cause] = project.check(code=1).run["causes"]
    assert follow(project, cause, "max_cost_growth") == ["bless"]
    project.check(code=0)


def test_a_run_that_ran_out_of_calls_is_run_again(blessed):
    blessed.edit("Kindly.")
    [cause] = blessed.check("--max-calls", "2", code=3).run["causes"]
    assert follow(blessed, cause, "max_calls") == ["check"]


def test_each_report_says_once_how_to_apply_a_patch(blessed, tmp_path):
    blessed.edit("BREAK c.")
    comment, page = tmp_path / "run.md", tmp_path / "run.html"
    out = blessed.check("--fix", "--markdown", comment, "--html", page, code=1).out
    reports = [out, comment.read_text(), page.read_text()]
    assert [report.count("promptreg fix order --write") for report in reports] == [1, 1, 1]
