"""Importing promptfoo projects. benchmarks/parity.py holds the same projects against the real promptfoo."""

import pytest
import yaml
from projects import Project
from promptfoo_projects import PROJECTS, shouting

KEY = "sk-test-0123456789abcdef"


@pytest.fixture
def theirs(tmp_path, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.answer = shouting
    project = Project(tmp_path / "repo", server)
    project.git("init", "-q", "-b", "main")
    return project


@pytest.mark.parametrize("name", PROJECTS)
def test_an_imported_project_sends_the_same_messages_and_passes_the_same_cases(theirs, name):
    files, expected = PROJECTS[name]
    for path, text in files.items():
        theirs.write(path, text.replace("URL", theirs.server.url))
    assert "Not carried over" not in theirs.run("import", "promptfooconfig.yaml", code=0).out
    result = theirs.check()
    passed = {case["output"]: case["passed"] for prompt in result.run["prompts"] for case in prompt["cases"]}
    assert passed == expected


CONFIG = f"""\
prompts:
  - "Say {{{{ word }}}}"
  - file://make.js
providers:
  - id: openai:chat:m
    config:
      apiBaseUrl: URL/v1
      apiKey: {KEY}
      headers: {{X-Api-Key: {KEY}}}
  - exec:./run.sh
sharing: true
tests:
  - vars: {{word: a}}
    assert:
      - {{type: javascript, value: output.length > 1}}
      - {{type: icontains, value: a, metric: has-a}}
    options: {{transform: output.trim()}}
  - vars: {{wrod: b}}
"""


def test_all_that_is_not_carried_over_is_listed_with_its_place_and_no_key_is_copied(theirs):
    theirs.write("promptfooconfig.yaml", CONFIG.replace("URL", theirs.server.url))
    out = theirs.run("import", "promptfooconfig.yaml", code=0).out
    listed = {
        1: "a prompt made by code", 8: "the key was not copied", 9: "the header X-Api-Key was not copied",
        4: 'the provider "exec"', 11: 'the setting "sharing"', 15: 'the check "javascript"',
        16: 'the check\'s "metric"',
        17: 'the test\'s option "transform"', 18: 'the variable "word" is not given',
    }  # fmt: skip
    for line, what in listed.items():
        assert f"promptfooconfig.yaml:{line}: {what}" in out
    assert KEY not in out + theirs.read("promptreg.yaml")
    assert yaml.safe_load(theirs.read("promptreg.yaml"))["models"]["default"]["api_key_env"] == "OPENAI_API_KEY"


def test_no_file_is_overwritten(theirs):
    theirs.write("promptfooconfig.yaml", CONFIG)
    theirs.write("promptreg.yaml", "Mine")
    assert "nothing was written" in theirs.run("import", "promptfooconfig.yaml", code=2).out
    assert theirs.read("promptreg.yaml") == "Mine" and not (theirs.folder / "prompts").exists()


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        ("- a", "must be a mapping"),
        ("tests: []", "no prompt that can be carried over"),
        ("prompts: [file://absent.txt]", "promptfooconfig.yaml:1: absent.txt does not exist"),
        ("prompts: [file://../outside.txt]", "outside the repository"),
        ("prompts: [a b]\ntests: [{assert: [5]}]", "promptfooconfig.yaml:2: an assertion must be a mapping"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(theirs, config, problem):
    theirs.write("promptfooconfig.yaml", config)
    assert problem in theirs.run("import", "promptfooconfig.yaml", code=2).out
