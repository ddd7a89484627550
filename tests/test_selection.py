import json

import pytest
from projects import PROMPT, RIGHT, Project


@pytest.fixture
def two(project):
    project.write("prompts/_shared/tone.md", "Be kind.\n")
    project.write("prompts/support/router.md", 'Route it.\n{% include "_shared/tone.md" %}\n')
    project.write("prompts/README.md", "Not a prompt {{")
    project.cases("x", "y", prompt="support/router/main")
    return project.release()


def test_an_unrelated_change_parses_only_the_config_and_contacts_no_server(project):
    project.write("cases/other.yaml", "not: [valid")
    project.write("prompts/other.yaml", "not: [valid")
    project.commit()
    project.git("switch", "-qc", "change")
    project.write("src/app.py", "print()")
    result = project.check(code=0)
    assert result.prompts == []
    assert project.server.requests == []
    assert "no prompt is affected" in result.out


def test_editing_a_prompt_reruns_only_its_cases(two):
    two.edit("Really.")
    result = two.check(code=0)
    assert result.statuses == {"a": "passed", "b": "passed", "c": "passed"}
    assert result.run["calls"] == len(two.server.chats) == 9


def test_editing_a_partial_reruns_only_its_users(two):
    two.write("prompts/_shared/tone.md", "BAD\n")
    assert two.check(code=1).statuses == {"x": "regressed", "y": "regressed"}


def test_a_prompt_that_includes_another_prompt_is_rerun_with_it(project):
    project.write("prompts/inner.md", "Inner.")
    project.edit('{% include "inner.md" %}')
    project.release().write("prompts/inner.md", "BAD")
    assert project.check(code=1).statuses["a"] == "regressed"


def test_a_comment_or_a_version_selects_nothing(two):
    for name in ("promptreg.yaml", "prompts/order.yaml", "cases/order.yaml"):
        two.write(name, "# a comment\n" + two.read(name))
    two.replace("prompts/order.yaml", "1.0.0", "3.0.0")
    assert two.check(code=0).prompts == []
    assert two.server.requests == []


@pytest.mark.parametrize("setting", [{"params": {"temperature": 0.1}}, {"model": "other"}, {"server_flags": "-c 1"}])
def test_a_models_settings_select_all_its_prompts(two, setting):
    two.configure(setting)
    assert two.check(code=0).prompts == ["order", "support/router"]
    assert len(two.server.chats) == 15


def test_a_price_or_a_timeout_selects_nothing(two):
    two.configure({"price": {"input": 1}}, timeout=5)
    assert two.check(code=0).prompts == []


def test_editing_or_adding_a_case_selects_only_that_case(two):
    two.cases("a", {"id": "b", "input": "other", "assert": RIGHT}, "c", "d")
    assert two.check(code=0).statuses == {"b": "new", "d": "new"}


def test_editing_a_record_selects_its_case(two):
    baseline = two.baseline()
    baseline["cases"]["b"]["score"] = 0.2
    two.write("baselines/order.json", json.dumps(baseline))
    assert two.check(code=0).statuses == {"b": "passed"}


def test_a_categorys_checks_select_its_cases(project):
    project.configure(categories={"polite": {"assert": RIGHT}})
    project.cases("a", {"id": "b", "input": "b", "category": "polite"})
    project.release().configure(categories={"polite": {"assert": [{"type": "contains", "value": "please"}]}})
    assert project.check(code=1).statuses == {"b": "failed"}


def test_a_file_that_a_case_reads_selects_it(project):
    project.write("data/long input.txt", "hello")
    project.cases("a", {"id": "b", "input": "file://data/long input.txt", "assert": RIGHT})
    project.release().write("data/long input.txt", "BAD")
    assert project.check(code=1).statuses == {"b": "failed"}


def test_a_shared_case_file_selects_every_prompt_linked_to_it(project):
    project.write("prompts/second.yaml", PROMPT)
    project.configure(links={"cases/_all.yaml": ["*"]})
    project.cases("s", prompt="_all")
    project.release().cases("s", "t", prompt="_all")
    result = project.check(code=0)
    assert result.prompts == ["order", "second"]
    assert result.statuses == {"t": "new"}


def test_a_linked_prompt_follows_its_target(project):
    project.write("app/prompt.yaml", PROMPT)
    (project.folder / "prompts/order.yaml").unlink()
    (project.folder / "prompts/order.yaml").symlink_to("../app/prompt.yaml")
    project.release().replace("app/prompt.yaml", "helpful", "BAD")
    assert project.check(code=1).statuses["a"] == "regressed"


def test_a_prompt_renamed_and_worsened_is_still_compared_with_its_baseline(blessed):
    blessed.git("mv", "prompts/order.yaml", "prompts/orders.yaml")
    blessed.git("mv", "cases/order.yaml", "cases/orders.yaml")
    blessed.edit("BAD", "orders")
    result = blessed.check(code=1)
    assert result.prompts == ["orders"]
    assert set(result.statuses.values()) == {"regressed"}
    blessed.bless("--accept", "Meant")
    assert [path.name for path in (blessed.folder / "baselines").iterdir()] == ["orders.json"]
    assert blessed.baseline("orders")["version"] == "2.0.0"


def test_a_renamed_case_keeps_its_record(blessed):
    blessed.cases("a", "b", {"id": "z", "input": "c", "assert": RIGHT})
    blessed.edit("BREAK c.")
    assert blessed.check(code=1).statuses == {"a": "passed", "b": "passed", "z": "regressed"}


def test_a_deleted_case_is_listed(blessed):
    blessed.cases("a", "b")
    result = blessed.check(code=0)
    assert result.statuses == {"c": "removed"}
    assert result.run["verdict"] == "conditional"


def test_a_deleted_prompt_is_listed_and_bless_removes_its_baseline(two):
    two.git("rm", "-q", "prompts/order.yaml", "cases/order.yaml")
    result = two.check(code=0)
    assert set(result.statuses.values()) == {"removed"}
    assert "was deleted" in result.out
    two.bless()
    assert not (two.folder / "baselines/order.json").exists()


def test_a_loosened_gate_is_listed(project):
    project.configure(gate={"min_pass_rate": 0.9})
    project.release().configure(gate={"tolerance": 0.5})
    result = project.check(code=0)
    assert result.run["verdict"] == "conditional"
    assert "min_pass_rate was 0.9 and is unset" in result.out
    assert "tolerance was 0.1 and is 0.5" in result.out


@pytest.mark.parametrize(
    ("weakened", "row"),
    [
        ([{"id": "c", "input": "c", "assert": [{"type": "contains", "value": "about"}]}], "c@base"),
        ([{"id": "c", "input": "c", "assert": RIGHT, "quarantine": "noisy"}], "c@base"),
        ([], "c"),
    ],
)
def test_a_change_does_not_set_its_own_exam(blessed, weakened, row):
    blessed.edit("BREAK c.")
    blessed.cases("a", "b", *weakened)
    assert blessed.check(code=1).statuses[row] == "regressed"
    blessed.run("bless", code=1)
    blessed.bless("--accept", "The rule changed")
    assert blessed.check(code=0).statuses[row] == "accepted"


def test_a_bad_edit_committed_to_the_default_branch_is_selected_as_stale(blessed):
    blessed.git("switch", "-q", "main")
    blessed.edit("BAD")
    blessed.commit()
    assert blessed.check(code=1).statuses["a"] == "regressed"


def test_the_base_is_the_fork_point_not_the_default_branchs_tip(two):
    two.git("switch", "-q", "main")
    two.edit("Moved on.")
    two.commit()
    two.git("switch", "-q", "change")
    assert two.check(code=0).prompts == []


def test_a_depth_one_clone_fetches_the_base(two):
    two.edit("BAD")
    two.bless("--accept", "Hidden")
    two.commit()
    two.commit()
    two.add_remote()
    two.git("push", "-q", "origin", "change")
    result = two.clone("shallow", "--depth=1", "--branch=change").check("--base", "main", code=0)
    assert result.prompts == ["order"]
    assert result.statuses["a"] == "accepted"


def test_without_a_base_everything_runs_and_the_report_says_so(two):
    two.commit()
    two.add_remote()
    two.git("push", "-q", "origin", "change")
    result = two.clone("shallow", "--depth=1", "--branch=change").check(code=0)
    assert result.prompts == ["order", "support/router"]
    assert "No base to compare with" in result.out


def test_a_base_that_does_not_load_runs_everything(project):
    project.bless()
    project.write("promptreg.yaml", "models: [")
    project.commit()
    project.git("switch", "-qc", "fix")
    project.configure()
    result = project.check(code=0)
    assert len(result.cases) == 3
    assert "the base does not load" in result.out


def test_an_unknown_base_prompt_model_or_tag_is_bad_usage(blessed):
    assert 'no commit "nope"' in blessed.run("check", "--base", "nope", code=2).out
    assert 'Did you mean "order"?' in blessed.run("check", "ordr", code=2).out
    assert 'unknown model "big"' in blessed.run("check", "--model", "big", code=2).out
    assert 'no case has the tag "core"' in blessed.run("check", "--all", "--tag", "core", code=2).out


def test_a_repository_without_a_commit_works(project):
    assert set(project.check(code=0).statuses.values()) == {"new"}
    project.bless()
    project.edit("BAD")
    assert project.check(code=1).statuses["a"] == "regressed"


def test_a_project_in_a_subfolder_works_from_any_folder_in_it(tmp_path, server):
    Project(tmp_path / "repo", server).git("init", "-q", "-b", "main")
    project = Project(tmp_path / "repo/services/bot", server).fill().release()
    project.edit("BAD")
    assert "3 regressed" in project.run("-C", "prompts", "check", code=1).out


def test_a_linked_worktree_shares_the_cache(blessed, tmp_path):
    blessed.git("worktree", "add", "-q", "-b", "other", str(tmp_path / "linked"))
    linked = Project(tmp_path / "linked", blessed.server)
    assert "\n0 calls" in linked.bless("--all").out
    linked.edit("BAD")
    linked.check(code=1)


def test_a_sha256_repository_works(tmp_path, server):
    project = Project(tmp_path / "repo", server).start("--object-format=sha256").release()
    project.edit("BAD")
    assert len(project.check(code=1).run["base"]) == 64


def test_a_checkout_with_crlf_line_ends_is_no_change(blessed):
    for name in ("promptreg.yaml", "prompts/order.yaml", "cases/order.yaml", "baselines/order.json"):
        blessed.write(name, blessed.read(name).replace("\n", "\r\n").encode())
    assert blessed.check(code=0).prompts == []


def test_cases_of_no_prompt_are_pointed_out(blessed):
    blessed.cases("x", prompt="ordre")
    assert "cases/ordre.yaml belongs to no prompt" in blessed.check(code=0).out


def test_diff_says_what_would_run_and_calls_no_model(project):
    project.configure({"price": {"input": 1000, "output": 2000}})
    project.release().edit("Really.")
    out = project.run("diff", code=0).out
    assert "-  Be helpful.\n" in out.replace("system: ", "  ")
    assert "3 cases, 9 calls: a, b, c" in out
    assert "about $0." in out
    assert project.server.requests == []


def test_a_file_that_prompty_reaches_through_another_selects_its_prompt(project):
    project.write("prompts/x.prompty", "---\nmodel: ${file:../cfg/a.json}\n---\nuser:\n{{input}}\n")
    project.write("cfg/a.json", '{"api": "chat", "parameters": "${file:../cfg/b.json}"}')
    project.write("cfg/b.json", '{"temperature": 0.1}')
    project.cases("a", prompt="x")
    project.release().write("cfg/b.json", '{"temperature": 1.9}')
    assert project.check(code=0).prompts == ["x"]
