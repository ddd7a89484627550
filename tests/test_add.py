import json

import pytest
import yaml
from projects import PROMPT
from servers import Reply

from promptreg.authoring.logs import open_log
from promptreg.check.planning.workspace import open_project

NEW = ("--input", "Where is #48213?", "--expect", "contains: 48213", "--id", "new")
BLOCK = "- id: new\n  input: 'Where is #48213?'\n  assert:\n    - type: contains\n      value: \"48213\"\n"
FLOW = "- {id: new, input: 'Where is #48213?', assert: [{type: contains, value: '48213'}]}\n"
JSON = '{"id": "new", "input": "Where is #48213?", "assert": [{"type": "contains", "value": "48213"}]}'


def indented(text):
    return "".join(f"  {line}" for line in text.splitlines(keepends=True))


def add(project, *args, code=0):
    project.server.requests.clear()
    return project.run("add", "order", *args, code=code).out


def test_a_bug_report_becomes_a_case_that_is_run_and_shown(blessed):
    out = add(blessed, *NEW[:4])
    assert {call.input for call in blessed.server.chats} == {"Where is #48213?"}
    assert 'Added "where-is-48213-' in out
    assert "today │ right about Where is #48213?" in out
    assert "It passes" in out
    assert "It fails" in add(blessed, "--input", "Another", "--expect", "is-json", "--id", "json")
    assert blessed.check("--failed", code=1).statuses == {"json": "failed"}
    assert "only watched" in add(blessed, "--input", "A third")


@pytest.mark.parametrize(
    ("name", "before", "addition", "after"),
    [
        ("order.yaml", "# Top.\n- id: a   # why\n  input: a\n# End.\n", BLOCK, ""),
        ("order.yaml", "\ufeff- id: a\r\n  input: a", "\r\n" + BLOCK.replace("\n", "\r\n"), ""),
        ("order.yaml", "- input: a\n\n- input: |\n    b\n", "\n" + BLOCK, ""),
        ("order.yml", "cases:\n  - {input: a}\n", indented(FLOW), "\n# For all.\ndefaults:\n  tags: [x]\n"),
        ("order.yaml", "# None yet.\n", BLOCK, ""),
        ("order.yaml", "cases:", "\n" + indented(BLOCK).rstrip(), "\ndefaults: {tags: [x]}\n"),
        ("order.yaml", "cases: [", JSON, "]\n"),
        ("order.json", '[\n\t{"input": "a"}', f",\n\t{JSON}", "\n]\n"),
        ("order/all.jsonl", '{"input": "a"}', f"\n{JSON}\n", ""),
    ],
)
def test_the_files_comments_and_layout_stay(project, name, before, addition, after):
    (project.folder / "cases/order.yaml").unlink()
    project.write(f"cases/{name}", (before + after).encode())
    add(project, *NEW)
    assert (project.folder / "cases" / name).read_bytes().decode() == before + addition + after


def test_beside_a_spreadsheet_it_starts_a_file(project):
    (project.folder / "cases/order.yaml").unlink()
    project.write("cases/order.csv", "input\na\n")
    add(project, *NEW)
    assert (project.read("cases/order.csv"), project.read("cases/order.yaml")) == ("input\na\n", BLOCK)


def test_personal_data_is_masked_before_it_is_written_or_sent(project):
    said = "I am jo@example.com, call +44 20 7946 0958"
    assert "add --no-mask" in add(project, "--input", "Order 4155550123", "--expect", "contains: 4155550123", code=2)
    assert "masked" in add(project, "--input", said)
    assert project.server.chats[0].input == "I am [email], call [phone]"
    assert "example" not in project.read("cases/order.yaml")
    assert "masked" not in add(project, "--input", said, "--no-mask")
    assert project.server.chats[0].input == said


def test_bad_input_changes_nothing_and_calls_nothing(project):
    project.write("junk.json", '{"hello": 1}')
    project.write("two.jsonl", "\n".join(json.dumps({"messages": [user(text)]}) for text in "xy"))
    before = project.read("cases/order.yaml")
    for args, message in {
        ("--input", " B "): 'cases/order.yaml:6: the case "b" already asks that',
        ("--input", "z", "--id", "a"): 'the id "a" is taken',
        ("--input", "z", "--expect", "contians: x"): 'Did you mean "contains"',
        ("--input", "z", "--expect", "regex: ("): "the case was not added",
        ("--input", "file://secret.txt"): "would be read as a file",
        ("--input", " "): "the input is empty",
        ("--input", "z", "--var", "inpt=1"): 'no variable "inpt"',
        ("--from", "junk.json"): "no user message",
        ("--from", "two.jsonl"): "2 different conversations",
        (): "--input TEXT or --from FILE",
    }.items():
        assert message in add(project, *args, code=2)
        assert project.read("cases/order.yaml") == before
        assert project.server.chats == []


def test_a_case_that_cannot_be_run_stays(project):
    project.server.answer = lambda call: Reply("down", 500)
    assert "stays in its file" in add(project, *NEW, code=3)
    assert "48213" in project.read("cases/order.yaml")


def user(text):
    return {"role": "user", "content": text}


def typed(value):
    """As OTLP writes a structured attribute."""
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": key, "value": typed(item)} for key, item in value.items()]}}
    return {"arrayValue": {"values": list(map(typed, value))}} if isinstance(value, list) else {"stringValue": value}


SAID = [user("Hi"), {"role": "assistant", "content": "Hello"}, user('{"mail": "jo@example.com"}')]
OLD = [{"role": "system", "content": "Old words."}, *SAID]
PARTS = [{"role": one["role"], "parts": [{"type": "text", "content": one["content"]}]} for one in SAID]
KEY = "gen_ai.input.messages"


def otlp(value):
    spans = [{"name": "GET /"}, {"name": "chat", "attributes": [{"key": KEY, "value": value}]}]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


LOGGED = {
    "chat": {"model": "x", "messages": [*OLD, {"role": "assistant", "content": "The bad answer."}]},
    "messages alone": OLD,
    "wrapped": {"time": 1, "request": {"body": json.dumps({"messages": OLD})}},
    "anthropic": {
        "system": "Old.",
        "messages": [{**one, "content": [{"type": "text", "text": one["content"]}]} for one in SAID],
    },
    "responses": {"instructions": "Old.", "input": SAID},
    "span": {"name": "chat", "attributes": {KEY: json.dumps(PARTS)}},
    "otlp": otlp(typed(json.dumps(PARTS))),
    "otlp, structured": otlp(typed(PARTS)),
    "numbered": {
        "attributes": {f"gen_ai.prompt.{n}.{key}": text for n, one in enumerate(OLD) for key, text in one.items()}
    },
    "events": {"events": [{"name": f"gen_ai.{one['role']}.message", "attributes": one} for one in OLD]},
}


@pytest.mark.parametrize("kind", LOGGED)
def test_a_logged_conversation_is_sent_again_under_todays_prompt(project, kind):
    project.write("log.json", json.dumps(LOGGED[kind], indent=1))
    add(project, "--from", "log.json")
    system, *said = project.server.chats[0].body["messages"]
    assert (system["content"].strip(), said) == ("Be helpful.", [*SAID[:2], user('{"mail": "[email]"}')])


def test_a_spans_tool_calls_stay_tool_calls(project):
    call = {"role": "assistant", "parts": [{"type": "tool_call", "id": "c1", "name": "find", "arguments": {"id": 7}}]}
    result = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "found"}]}
    project.write("span.json", json.dumps({"attributes": {KEY: [PARTS[0], call, result, *PARTS[1:]]}}))
    add(project, "--from", "span.json")
    sent = project.server.chats[0].body["messages"]
    assert sent[2]["tool_calls"][0]["function"]["name"] == "find"
    assert sent[3]["tool_call_id"] == "c1"


def test_what_the_prompt_itself_adds_is_taken_out_again(project):
    example = "  - {role: user, content: One}\n  - {role: assistant, content: Two}\n  - role: user\n"
    text = PROMPT.replace("  - role: user\n", example).replace("helpful.", "helpful at {{ shop }}.")
    project.write("prompts/order.yaml", text.replace('"{{ input }}"', '"Customer: {{ input }} (end)"'))
    project.cases()
    logged = [
        {"role": "system", "content": "Be helpful at Mugs."},
        user("One"),
        {"role": "assistant", "content": "Two"},
    ]
    project.write("log.json", json.dumps({"messages": [*logged, user("Customer: Late! (end)")]}))
    add(project, "--from", "log.json")
    assert [one["content"].strip() for one in project.server.chats[0].body["messages"]] == [
        "Be helpful at Mugs.", "One", "Two", "Customer: Late! (end)",
    ]  # fmt: skip
    project.write("report.txt", "It broke.\n")
    add(project, "--from", "report.txt", "--var", "shop=Cups")
    assert project.server.chats[0].input == "Customer: It broke. (end)"


@pytest.fixture
def sent_alone(project):
    """A text with a variable of its own, whose case gives no `input`. `init --scan` leaves an f-string so."""
    project.write("prompts/triage.md", "Classify this: {{ message }}")
    project.cases({"id": "example", "vars": {"message": "An example"}}, prompt="triage")
    return project


def test_input_fills_the_variable_of_a_text_that_is_sent_alone(sent_alone):
    sent_alone.run("add", "triage", "--input", "Charged twice", code=0)
    assert yaml.safe_load(sent_alone.read("cases/triage.yaml"))[-1]["vars"] == {"message": "Charged twice"}


@pytest.mark.parametrize(
    "record",
    [
        {"message": "Charged twice"},
        {"query": "Charged twice"},
        {"messages": [{"role": "user", "content": "Classify this: Charged twice"}]},
    ],
)
def test_a_log_fills_the_variable_of_a_text_that_is_sent_alone(sent_alone, record):
    sent_alone.write("log.jsonl", json.dumps(record))
    reader = open_log(open_project(sent_alone.folder), "triage", sent_alone.folder / "log.jsonl")
    assert [logged.vars for logged in reader] == [{"message": "Charged twice"}]
