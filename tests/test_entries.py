"""Prompts under `prompts:` in the config: all that works for the prompts folder works for them."""

import subprocess
import sys

import pytest
import yaml
from projects import PROMPT, ROOT

import promptreg

SOURCE = 'OTHER = 1\nSUMMARY = "Be helpful."\n'
SUMMARY = {"file": "app/prompts.py", "symbol": "SUMMARY"}
PROMPTY = "---\nmodel: {id: gpt-x}\n---\nsystem:\nBe helpful.\n\nuser:\n{{ input }}\n"


@pytest.fixture
def listed(project):
    project.write("app/prompts.py", SOURCE)
    project.configure(prompts={"summary": SUMMARY})
    project.cases("a", "b", prompt="summary")
    return project.release()


def test_bless_versions_it_in_the_baseline_and_never_writes_to_its_file(listed):
    listed.replace("app/prompts.py", "helpful", "kind")
    before = listed.read("app/prompts.py")
    listed.bless()
    listed.commit()
    assert listed.read("app/prompts.py") == before
    assert "1.0.1" in listed.run("log", "summary", code=0).out
    now, then = (promptreg.load(name, root=listed.folder) for name in ("summary", "summary@1.0.0"))
    assert (now.version, now.render(input="x")[0]["content"]) == ("1.0.1", "Be kind.")
    assert then.render(input="x")[0]["content"] == "Be helpful."


def test_moving_the_file_or_renaming_the_symbol_selects_nothing(listed):
    listed.git("mv", "app/prompts.py", "app/texts.py")
    listed.replace("app/texts.py", "SUMMARY", "DIGEST")
    listed.configure(prompts={"summary": {"file": "app/texts.py", "symbol": "DIGEST"}})
    assert listed.check(code=0).prompts == []


def test_a_prompt_that_is_renamed_is_held_against_its_old_baseline(listed):
    listed.git("mv", "cases/summary.yaml", "cases/digest.yaml")
    listed.configure(prompts={"digest": SUMMARY})
    listed.replace("app/prompts.py", "helpful.", "helpful. BREAK b.")
    assert listed.check(code=1).statuses == {"a": "passed", "b": "regressed"}


def test_a_prompt_that_moves_out_of_the_prompts_folder_keeps_its_baseline(blessed):
    blessed.git("mv", "prompts/order.yaml", "order.yaml")
    blessed.configure(prompts={"order": {"file": "order.yaml"}})
    assert blessed.check(code=0).prompts == []
    blessed.replace("order.yaml", "helpful.", "helpful. Kindly.")
    blessed.bless()
    assert blessed.baseline()["version"] == "1.0.1"
    assert "version: 1.0.0" in blessed.read("order.yaml")


@pytest.mark.parametrize("at_the_base", ["OTHER = 1\n", None])
def test_a_base_without_the_symbol_or_the_file_makes_it_a_new_prompt(blessed, at_the_base):
    blessed.configure(prompts={"summary": SUMMARY})
    if at_the_base:
        blessed.write("app/prompts.py", at_the_base)
    blessed.commit()
    blessed.git("branch", "-f", "main")
    blessed.write("app/prompts.py", SOURCE)
    blessed.cases("a", prompt="summary")
    result = blessed.check(code=0)
    assert result.run["prompts"][0]["reasons"] == ["it is new"]
    assert result.run["verdict"] == "pass"


def test_a_file_that_is_gone_or_outside_the_repository_is_an_error(listed):
    listed.git("rm", "-q", "app/prompts.py")
    assert "promptreg.yaml:9: app/prompts.py does not exist" in listed.run("check", code=2).out
    (listed.folder.parent / "outside.py").write_text(SOURCE)
    listed.configure(prompts={"summary": SUMMARY | {"file": "../outside.py"}})
    assert "leads outside the repository" in listed.run("check", code=2).out
    listed.configure(prompts={"../summary": SUMMARY})
    assert "a prompt's name becomes that of its files" in listed.run("check", code=2).out


def test_an_entry_takes_a_prompts_own_keys(listed):
    keys = {"model": "other", "params": {"temperature": 0}, "samples": 1, "gate": {"min_pass_rate": 1}}
    listed.configure(prompts={"summary": SUMMARY | keys}, models={"other": listed.model(model="o")})
    listed.cases("a", {"id": "z", "input": "z", "assert": [{"type": "is-json"}]}, prompt="summary")
    result = listed.check(code=1)
    assert result.notes("block") == ["min_pass_rate"]
    assert len(result.cases["a"]["samples"]) == 1
    assert {"model": "o", "temperature": 0}.items() <= listed.server.chats[0].body.items()


def test_a_pattern_names_each_file_that_it_matches(project):
    for name in ("a", "b", "_part", "deep/c"):
        project.write(f"flows/{name}.yaml", PROMPT)
    project.configure(prompts={"flows/*": {"file": "flows/*.yaml"}})
    project.cases("x", prompt="flows/a")
    project.cases("x", prompt="flows/b")
    project.release().replace("flows/b.yaml", "helpful.", "BAD")
    assert project.check(code=1).prompts == ["flows/b"]
    project.git("checkout", ".")
    project.git("rm", "-q", "flows/a.yaml")
    assert project.check(code=0).run["prompts"][0]["reasons"] == ["it was deleted"]


def test_the_configs_model_replaces_the_files_and_without_one_the_files_is_sent(project):
    project.write("prompts/chat.prompty", PROMPTY)
    project.cases("a", prompt="chat")
    assert "Its file names the model gpt-x" in project.check("chat", code=0).out
    assert {call.body["model"] for call in project.server.chats} == {"m"}
    project.configure({"model": None})
    assert 'needs "model"' in project.run("check", "order", code=2).out
    (project.folder / "prompts/order.yaml").unlink()
    project.release().replace("prompts/chat.prompty", "gpt-x", "gpt-y")
    project.server.answer = lambda call: "right" if call.body["model"] == "gpt-x" else "wrong"
    assert project.check(code=1).cases["a"]["evidence"]["blessed_passes"] > 0


def test_another_formats_parameters_reach_anthropic_in_its_own_spelling(project):
    tools = "[{type: function, function: {name: find, parameters: {type: object}}}]"
    settings = f"model: {{api: chat, parameters: {{max_tokens: 9, stop: END, tool_choice: required, tools: {tools}}}}}"
    project.write("prompts/chat.prompty", PROMPTY.replace("model: {id: gpt-x}", settings))
    project.cases("a", prompt="chat")
    project.configure({"provider": "anthropic"})
    project.server.routes["/v1/messages"] = {"content": [{"type": "text", "text": "right"}]}
    project.check("chat", code=0)
    expected = {
        "stop_sequences": ["END"],
        "tool_choice": {"type": "any"},
        "tools": [{"name": "find", "input_schema": {"type": "object"}}],
    }
    assert expected.items() <= project.server.requests[-1].body.items()


@pytest.mark.parametrize("file", ["src/chat.prompty", "flows/a.prompt", ".github/prompts/a.prompt.yml"])
def test_a_changed_prompt_file_that_no_entry_covers_is_listed(blessed, file):
    blessed.write(file, "x")
    result = blessed.check(code=0)
    assert result.run["verdict"] == "conditional"
    assert f"{file} changed, and no entry" in result.out


def test_a_prompt_of_ours_that_is_called_x_prompt_stays_ours(project):
    project.write("prompts/x.prompt.yaml", PROMPT)
    project.cases("a", prompt="x.prompt")
    assert "x.prompt" in project.check(code=0).prompts


def test_the_hook_reads_the_symbol_of_the_pushed_commit(listed):
    listed.add_remote()
    listed.run("hook", "install", code=0)
    listed.replace("app/prompts.py", "helpful", "BAD")
    listed.commit()
    listed.write("app/prompts.py", SOURCE)
    assert "2 regressed" in listed.git("push", "origin", "HEAD", check=False).out


def test_the_action_annotates_the_real_line_and_no_workflow_filters_by_path(listed, monkeypatch):
    listed.run("init", "--github", code=0)
    for path in (*listed.folder.glob(".github/workflows/*"), ROOT / ".pre-commit-hooks.yaml"):
        assert not {"paths:", "paths-ignore:", "files:"} & set(path.read_text().split())
    assert yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())[0]["always_run"]
    listed.replace("app/prompts.py", "helpful", "BAD")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    assert "::error file=app/prompts.py,line=2," in listed.check("--blame", "--base", "main", code=1).out


def test_a_branch_that_touches_no_prompt_file_parses_none(listed):
    listed.write("src/chat.prompty", PROMPTY)
    listed.configure(prompts={"chat": {"file": "src/chat.prompty"}})
    listed.commit()
    listed.git("branch", "-f", "main")
    listed.write("app/other.py", "x = 1")
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "promptreg", "check"],
        cwd=listed.folder,
        capture_output=True,
        text=True,
    )
    assert "no prompt is affected" in done.stdout
    assert [
        name for name in ("jinja2", "httpx", "tree_sitter", "symbols.python", "chevron") if name in done.stderr
    ] == []


def test_a_change_in_a_short_piece_of_a_joined_text_is_shown_at_its_line(project):
    project.write("app.py", 'TEXT = (\n    "Be helpful and "\n    "very "\n    "calm"\n)\n')
    project.configure(prompts={"desk": {"file": "app.py", "symbol": "TEXT"}})
    project.cases("a", prompt="desk")
    project.release().replace("app.py", "very", "so")
    assert "@@ app.py:3 @@" in project.run("diff", code=0).out
