import json

import pytest
import yaml
from projects import Project

PATH = "prompts/triage.prompt.yml"
TRIAGE = """\
name: Triage
model: openai/gpt-4o-mini
modelParameters:
  maxTokens: 40
  topP: 0.5
  frequency_penalty: 0.1
messages:
  - role: System
    content: |
      Sort the ticket.
      Be brief.
  - role: user
    content: "{{input}}"
testData:
  - input: The printer is on fire
    expected: urgent
  - input: The lift is stuck
    expected: urgent
evaluators:
  - name: names the label
    string:
      contains: "{{expected}}"
"""
CHOICES = [{"choice": "rude", "score": 0}, {"choice": "plain", "score": 2}, {"choice": "warm", "score": 4}]


@pytest.fixture
def project(tmp_path, server):
    project = Project(tmp_path / "repo", server)
    project.git("init", "-q", "-b", "main")
    project.configure()
    project.write(PATH, TRIAGE)
    server.answer = lambda call: "later" if "BAD" in call.text else "Urgent!"
    return project


def rewrite(project, **keys):
    project.write(PATH, yaml.safe_dump(yaml.safe_load(TRIAGE) | keys, sort_keys=False))


def passes(project, evaluator, expected):
    rewrite(project, testData=[{"input": "Help", "expected": expected}], evaluators=[evaluator])
    output = project.run("check").out
    assert "Its one case" in output, output
    return "Its one case passes" in output


def test_the_files_messages_parameters_and_model_are_sent(project):
    project.configure(model={"model": None})
    project.bless()
    request = project.server.chats[0].body
    assert request["messages"][0] == {"role": "system", "content": "Sort the ticket.\nBe brief.\n"}
    assert {call.input for call in project.server.chats} == {"The printer is on fire", "The lift is stuck"}
    expected = {"model": "openai/gpt-4o-mini", "max_tokens": 40, "top_p": 0.5, "frequency_penalty": 0.1}
    assert request.items() >= expected.items()


def test_its_own_tests_catch_a_regression_and_blame_the_line(project):
    project.release()
    project.replace(PATH, "Be brief.", "Be BAD.")
    project.check(code=1)
    assert f"{PATH}:11" in project.run("blame", "triage").out


def test_editing_its_name_selects_nothing(project):
    project.release()
    project.replace(PATH, "name: Triage", "name: Sorting\ndescription: Sorts.")
    assert project.check(code=0).prompts == []


def test_a_test_keeps_its_id_when_it_moves_or_expects_something_else(project):
    project.release()
    rows = yaml.safe_load(TRIAGE)["testData"]
    rewrite(project, testData=[rows[1], rows[0] | {"expected": "urge"}])
    [changed] = project.check().cases.keys() & project.baseline("triage")["cases"].keys()
    assert changed.startswith("the-printer")


def test_two_tests_with_one_input_are_numbered(project):
    rewrite(project, testData=[{"input": "Help", "expected": "urgent"}, {"input": "Help", "expected": "!"}])
    project.bless()
    first, second = project.baseline("triage")["cases"]
    assert second == f"{first}-2"


def test_placeholders_are_filled_in_as_gh_models_does(project):
    content = "{{a}} {{ a }} {{absent}} {{b-c}} {{d}} {% if %}"
    row = {"a": "{{d}}", "b-c": [1.0, True, None], "d": {"y": 2, "x": "z"}}
    rewrite(project, messages=[{"role": "user", "content": content}], testData=[row], evaluators=[])
    project.bless()
    assert project.server.chats[0].input == "{{d}} {{ a }} {{absent}} [1 true <nil>] map[x:z y:2] {% if %}"


def test_a_file_without_tests_takes_its_cases_from_a_case_file(project):
    project.write(".github/sort.prompt.yaml", TRIAGE.partition("testData")[0])
    project.configure(prompts={"sort": {"file": ".github/sort.prompt.yaml"}})
    project.cases({"id": "leak", "input": "A leak"}, prompt="sort")
    project.bless("sort")
    assert list(project.baseline("sort")["cases"]) == ["leak"]


def test_a_json_schema_is_the_response_format(project):
    schema = {"name": "label", "strict": True, "schema": {"type": "object"}}
    rewrite(project, responseFormat="json_schema", jsonSchema=json.dumps(schema))
    project.bless()
    assert project.server.chats[0].body["response_format"] == {"type": "json_schema", "json_schema": schema}


@pytest.mark.parametrize(
    ("string", "answer", "passed"),
    [
        ({"equals": "Yes"}, " Yes\n", True),
        ({"equals": "Yes"}, "yes", False),
        ({"contains": "YES"}, "Oh yes.", True),
        ({"startsWith": "yes (a"}, "Yes (a lot)", True),
        ({"startsWith": "yes"}, "No\nyes", False),
        ({"endsWith": "DONE."}, "All done.\n", True),
        ({"endsWith": "done."}, "All done!", False),
        ({"endsWith": "never", "contains": "yes"}, "yes", True),
        ({"equals": "{{expected}}"}, 'Write {{ "é" }}\nor {% if %}', True),
        ({"contains": "{{absent}}"}, "An {{absent}} one", True),
        ({"contains": "file://notes"}, "See file://notes", True),
    ],
)
def test_a_string_evaluator_passes_when_gh_models_would(project, string, answer, passed):
    project.server.answer = lambda call: answer
    assert passes(project, {"string": string}, answer) == passed


@pytest.mark.parametrize(
    ("evaluator", "asked"),
    [
        ({"uses": "github/similarity"}, "in whatever words:\nurgent"),
        ({"uses": "github/groundedness"}, "this source:\nurgent"),
        ({"uses": "github/relevance"}, "what was asked"),
        ({"uses": "github/coherence"}, "sensible order"),
        ({"uses": "github/fluency"}, "natural language"),
        ({"llm": {"prompt": "Is {{completion}} kind about {{input}}?", "choices": CHOICES}}, "kind about Help?"),
    ],
)
@pytest.mark.parametrize(("vote", "passed"), [(0.25, True), (0, False)])
def test_a_judged_evaluator_passes_every_grade_but_the_lowest(project, new_server, evaluator, asked, vote, passed):
    judge = new_server()
    judge.answer = lambda call: json.dumps({"reason": "So.", "score": vote})
    project.configure(models={"judge": project.model(base_url=f"{judge.url}/v1")}, judge="judge")
    assert passes(project, evaluator, "urgent") == passed
    assert asked in judge.chats[0].text


@pytest.mark.parametrize(
    ("old", "new", "line", "problem"),
    [
        (TRIAGE, "- a", 1, "must be a mapping"),
        ("messages:", "notes:", 1, '"messages" is missing'),
        ("role: user", "role: usr", 12, 'Did you mean "user"'),
        ('"{{input}}"', "[a]", 13, '"content" must be a text'),
        ("name: Triage", "responseFormat: json", 1, 'unknown responseFormat "json"'),
        ("name: Triage", "responseFormat: json_schema", 1, 'needs "jsonSchema"'),
        ("name: Triage", "responseFormat: json_schema\njsonSchema: '{'", 2, "bad JSON"),
        ("maxTokens: 40", "maxTokens: many", 4, "would be sent as text"),
        ("testData:", "testData: a\nnotes:", 14, '"testData" must be a list'),
        ("contains:", "matches:", 22, "compares with nothing"),
        ("string:", "notes:", 20, "checks nothing"),
        ("string:", "uses: acme/tone\n    notes:", 21, '"acme/tone" is not supported'),
        ("string:", "uses: github/fluency\n    notes:", 15, "needs a judge"),
        ("string:\n      contains:", "llm:\n      prompt:", 22, "nothing could pass"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_is_an_error_at_its_line(project, old, new, line, problem):
    project.replace(PATH, old, new)
    output = project.run("bless", code=2).out
    assert f"{PATH}:{line}: " in output
    assert problem in output
