"""Importing promptfoo projects. benchmarks/parity.py holds the same projects against the real promptfoo."""

import shutil
from pathlib import Path

import pytest
import yaml
from projects import Project
from promptfoo_projects import PROJECTS, expected, outcomes, runs_after, serve

KEY = "sk-test-0123456789abcdef"
ONE_PROVIDER = "providers: [openai:chat:m]\n"


@pytest.fixture
def theirs(tmp_path, server, monkeypatch):
    for name, value in serve(server).items():
        monkeypatch.setenv(name, value)
    project = Project(tmp_path / "repo", server)
    project.git("init", "-q", "-b", "main")
    return project


def imported(project, config=None, path="promptfooconfig.yaml", code=0):
    if config:
        project.write(path, config)
    return project.run("import", path, code=code).out


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
@pytest.mark.parametrize("name", PROJECTS)
def test_each_case_of_an_imported_project_ends_as_it_does_in_promptfoo(theirs, name):
    shutil.copytree(PROJECTS[name], theirs.folder, dirs_exist_ok=True)
    out = imported(theirs)
    assert "Quarantined" not in out
    assert ("Not carried over" in out) == (name == "trajectory")
    theirs.write("promptreg.yaml", theirs.read("promptreg.yaml") + "samples: 1\nretries: 0\n")
    for arguments in runs_after(out):
        result = theirs.check(*arguments)
        assert result.code in (0, 1), result.out
        assert result.cases, result.out
        for description, passed in outcomes(result.run["prompts"]).items():
            assert set(passed) == expected(description), result.out


PARTLY = f"""\
prompts:
  - "Say {{{{ word }}}}"
  - langfuse://greeting
providers:
  - id: openai:chat:m
    config:
      apiKey: {KEY}
      headers: {{X-Api-Key: {KEY}}}
  - bedrock:some-model
  - {{id: "file://own.py", config: {{accessToken: {KEY}}}}}
extensions: [file://hooks.js:before]
tests:
  - description: whole
    vars: {{word: a}}
    assert:
      - {{type: icontains, value: a, metric: has-a}}
      - {{type: bleu, value: a, weight: 0}}
  - description: partly
    vars: {{word: b}}
    assert:
      - {{type: icontains, value: b}}
      - {{type: rouge-n, value: b}}
  - description: nothing left
    assert:
      - type: assert-set
        assert: [{{type: moderation}}]
  - description: made by code
    vars: {{word: "file://own.py"}}
    assert: [{{type: icontains, value: say}}]
  - description: own spans
    provider: file://own.py
    assert: [{{type: "not-trajectory:tool-used", value: delete}}]
  - file://own.py:more_tests
"""


@pytest.fixture
def partly(theirs):
    theirs.write("own.py", "def call_api(prompt, options, context):\n    return {'output': prompt}\n")
    return imported(theirs, PARTLY)


def test_all_that_is_left_out_is_listed_with_its_line_and_the_rest_is_counted(partly):
    listed = {
        3: "this prompt", 9: 'the provider "bedrock:some-model"', 11: '"extensions"', 17: 'the assertion "bleu"',
        22: 'the assertion "rouge-n"', 26: 'the assertion "moderation"', 27: 'the variable "word"',
        32: 'the assertion "not-trajectory:tool-used"', 33: "these tests",
        7: "The key was not copied", 8: "The header X-Api-Key was not copied", 16: "Scores are not summed up",
    }  # fmt: skip
    assert [line for line, what in listed.items() if f"promptfooconfig.yaml:{line}: {what}" not in partly] == []
    assert "Imported 1 of 2 prompts, 2 of 3 providers and 3 of 7 assertions, in 5 cases." in partly
    assert "Quarantined: 4 cases" in partly
    assert "promptreg compare prompt --model m --model own" in partly


def test_no_key_is_copied(theirs, partly):
    assert KEY not in partly + theirs.read("promptreg.yaml")
    models = yaml.safe_load(theirs.read("promptreg.yaml"))["models"]
    assert models["m"]["api_key_env"] == "OPENAI_API_KEY"
    assert models["own"]["config"]["accessToken"] == "${ACCESS_TOKEN}"


def test_a_case_that_lost_a_check_is_quarantined_with_the_reason_and_cannot_pass(theirs, partly, monkeypatch):
    monkeypatch.setenv("X_API_KEY", "unused")
    statuses = theirs.check(code=0).statuses
    assert statuses.pop("whole") == "new"
    assert set(statuses.values()) == {"quarantined"}
    assert len(statuses) == 4
    assert 'Not carried over from promptfooconfig.yaml:22: the assertion "rouge-n"' in theirs.read("cases/prompt.yaml")


def test_a_grader_that_cannot_be_carried_over_is_not_replaced(theirs):
    config = "defaultTest: {options: {provider: 'vertex:gemini'}, assert: [{type: llm-rubric, value: Is kind}]}"
    out = imported(theirs, ONE_PROVIDER + config)
    assert "0 of 1 assertion" in out
    assert "Quarantined: 1 case" in out
    assert "judge" not in theirs.read("promptreg.yaml")


@pytest.mark.parametrize(("provider", "grader"), [("openai:chat:m", "gpt-6-sol"), ("anthropic:m", "claude-sonnet-5")])
def test_without_a_grader_promptfoos_default_judges_and_never_the_model_under_test(theirs, provider, grader):
    out = imported(theirs, f"providers: [{provider}]\nassert: [{{type: llm-rubric, value: Is kind}}]")
    config = yaml.safe_load(theirs.read("promptreg.yaml"))
    judge = config["models"][config["judge"]]
    assert judge["model"] == grader
    assert "temperature" not in judge.get("params", {})
    assert grader in out
    assert 'promptfoo ignores an "assert" here' in out


def test_a_reasoning_model_is_sent_no_parameter_that_it_refuses(theirs):
    shutil.copytree(PROJECTS["services"], theirs.folder, dirs_exist_ok=True)
    imported(theirs)
    params = {name: model["params"] for name, model in yaml.safe_load(theirs.read("promptreg.yaml"))["models"].items()}
    assert params["plain"] == params["claude"] == {"temperature": 0, "max_tokens": 1024}
    assert params["reasoning"] == {"reasoning_effort": "low"}
    assert params["opus"] == {"max_tokens": 99}


def test_a_test_with_none_of_the_prompts_variables_is_named_and_still_runs(theirs):
    out = imported(theirs, ONE_PROVIDER + "prompts: ['Say {{ word }}']\ntests: [{vars: {wrod: a}}]")
    theirs.check(code=0)
    assert 'yaml:3: The prompt "prompt" uses none of the variables' in out
    assert theirs.server.chats[-1].input == "Say "


def test_a_provider_that_reads_only_the_variables_may_have_a_blank_prompt(theirs):
    theirs.write(
        "own.py", "def call_api(prompt, options, context):\n    return {'output': prompt + context['vars']['q']}"
    )
    tests = "tests: [{vars: {q: a}, assert: [{type: equals, value: ' a'}]}]"
    imported(theirs, f"prompts: [' ']\nproviders: [file://own.py]\n{tests}")
    assert list(theirs.check(code=0).statuses.values()) == ["new"]


def test_files_as_windows_saves_them_give_the_same_project(theirs, tmp_path):
    windows = Project(tmp_path / "windows", None)
    for path in filter(Path.is_file, PROJECTS["files"].rglob("*")):
        theirs.write(name := path.relative_to(PROJECTS["files"]), path.read_bytes())
        windows.write(name, b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert imported(windows) == imported(theirs)
    assert windows.read("promptreg/cases/chat.yaml") == theirs.read("promptreg/cases/chat.yaml")


def test_compare_runs_the_providers_side_by_side(theirs):
    out = imported(
        theirs,
        "providers: [openai:chat:a, openai:chat:b]\ntests: [{vars: {prompt: x}, assert: [{type: equals, value: X}]}]",
    )
    theirs.run(*out.split("`promptreg ")[-1].partition("`")[0].split())
    assert {call.body["model"] for call in theirs.server.chats} == {"a", "b"}


IN_A_FOLDER = {
    "evals/promptfooconfig.yaml": ONE_PROVIDER
    + "prompts: [file://../app/ask.txt, file://chat.json]\n"
    + "tests: [{vars: {name: file://name.txt}, assert: [{type: python, value: 'file://checks.py'}]}]\n",
    "evals/chat.json": '[{"role": "user", "content": "file://../app/ask.txt"}]',
    "evals/name.txt": "Ada",
    "evals/checks.py": "from words import WORD\n\ndef get_assert(output, context):\n    return WORD in output\n",
    "evals/words.py": "WORD = 'GREET ADA'\n",
    "app/ask.txt": "Greet {{ name }}.\n",
}


def test_files_stay_where_they_are_so_an_edit_of_the_real_prompt_is_caught(theirs):
    for path, text in IN_A_FOLDER.items():
        theirs.write(path, text)
    imported(theirs, path="evals/promptfooconfig.yaml")
    theirs.release().write("app/ask.txt", "Ignore {{ name }}.\n")
    result = theirs.check(code=1)
    assert [case["status"] for prompt in result.run["prompts"] for case in prompt["cases"]] == ["regressed"] * 2


def test_from_another_repository_the_files_are_copied(theirs, tmp_path):
    other = Project(tmp_path / "other", None)
    other.git("init", "-q")
    for path, text in IN_A_FOLDER.items():
        other.write(path, text)
    imported(theirs, path=other.folder / "evals/promptfooconfig.yaml")
    shutil.rmtree(other.folder)
    assert theirs.check(code=0).prompts == ["ask", "chat"]


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_an_edit_of_a_module_that_builds_the_prompt_is_caught(theirs):
    shutil.copytree(PROJECTS["built"], theirs.folder, dirs_exist_ok=True)
    imported(theirs, theirs.read("promptfooconfig.yaml").replace(", 'file://texts.py:formal', file://script.py", ""))
    theirs.server.answer = lambda call: "ADA" if call.text == "Be brief.\nGreet Ada,36." else "who?"
    theirs.release().replace("rules.js", "brief", "rude")
    assert list(theirs.check(code=1).statuses.values()) == ["regressed"]


def test_no_file_is_overwritten(theirs):
    theirs.write("promptreg.yaml", "Mine")
    assert "nothing was written" in imported(theirs, ONE_PROVIDER, code=2)
    assert theirs.read("promptreg.yaml") == "Mine"
    assert not (theirs.folder / "prompts").exists()


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        ("- a", "must be a mapping"),
        ("prompts: [file://absent.txt]", "promptfooconfig.yaml:1: this prompt: absent.txt does not exist"),
        ("prompts: [file://../outside.txt]", "outside the repository"),
        ("prompts: ['{{ a | shout }}']", "shout"),
        ("tests: [file://make.js]", "generated or fetched"),
        ("tests: [{assert: [5]}]", "promptfooconfig.yaml:1: an assertion must be a mapping"),
        ("providers: [5]", "a provider must be a mapping"),
        ("tests: [{assert: [file://absent.yaml]}]", "absent.yaml does not exist"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(theirs, config, problem):
    assert problem in imported(theirs, config, code=2)
    assert not (theirs.folder / "promptreg.yaml").exists()
