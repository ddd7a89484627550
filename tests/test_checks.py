import json

import pytest
from servers import Reply, completion

from promptreg.core.text import word_count

SCHEMA = {"type": "object", "required": ["id"]}
RULES = [
    ({"type": "equals", "value": "Paris"}, ["Paris"], ["paris", "Paris."]),
    ({"type": "equals", "value": "café"}, ["cafe\u0301"], ["cafe"]),
    ({"type": "equals", "value": {"a": 1}}, ['{ "a": 1.0 }'], ['{"a": true}', "a"]),
    ({"type": "contains", "value": "北京"}, ["在北京。"], ["上海"]),
    ({"type": "icontains", "value": "STRASSE"}, ["die Straße"], ["der Weg"]),
    ({"type": "contains-all", "value": ["a", "b"]}, ["b a"], ["a B"]),
    ({"type": "contains-any", "value": "x, y"}, ["y"], ["X"]),
    ({"type": "icontains-all", "value": ["a", "b"]}, ["a B"], ["a"]),
    ({"type": "icontains-any", "value": ["x", 12]}, ["X", "112"], ["1 2"]),
    ({"type": "starts-with", "value": "Yes"}, ["Yes, it is"], ["Well, Yes"]),
    ({"type": "ends-with", "value": "?"}, ["Why?", "Why?\n"], ["? no"]),
    ({"type": "regex", "value": r"^\d{3}\b"}, ["123 go"], ["go 123"]),
    (
        {"type": "is-json"},
        ['{"a": 1}', " [1] "],
        ['Sure: {"a": 1}', '```json\n{"a": 1}\n```', '{"a": NaN}', "{'a': 1}"],
    ),
    ({"type": "is-json", "value": SCHEMA}, ['{"id": 1}'], ['{"a": 1}']),
    ({"type": "contains-json"}, ["The ids are [1]."], ["As shown in [1].", '{"items": [{"a": 1} {"a": 2}]}']),
    ({"type": "contains-json", "value": SCHEMA}, ['See [1] and {"id": 1}.'], ["{id}", '{"x": {"id": 1}, "y": "cut']),
    (
        {"type": "json-field", "path": "a.b[1]", "value": "2"},
        ['So: {"a": {"b": [1, "2"]}}'],
        ['{"a": {"b": [1, 2]}}', '{"a": 1}'],
    ),
    ({"type": "json-field", "path": "id", "value": 7}, ['{"id": 7}', '{"id": "7"}'], ['{"id": 70}']),
    ({"type": "json-field", "path": "id", "value": None}, ['{"id": null}'], ['{"id": 0}', "{}"]),
    ({"type": "json-field", "path": "id"}, ['{"id": false}'], ["{}"]),
    (
        {"type": "number", "value": 1299.5},
        ["$1,299.50 for 2", "1.299,50 €", "价格是1299.5元"],
        ["11299.5", "-1299.5", "none"],
    ),
    ({"type": "number", "value": 10, "threshold": 0.5}, ["about 10.4"], ["10.6"]),
    (
        {"type": "number", "min": 100, "max": 2000},
        ["1500-1800", "1. The X1 at 2k"],
        ["1,500 or 2,500", "2.5k", "1万", "cheap"],
    ),
    ({"type": "number", "path": "total", "max": 5}, ['{"id": 99, "total": 4}'], ['{"total": 6}']),
    ({"type": "keywords", "value": ["退款", "Order", "days"], "threshold": 0.6}, ["order 退款"], ["days"]),
    ({"type": "word-count", "value": {"min": 2, "max": 3}}, ["one - two", "你好吗？"], ["one", "你好吗朋友"]),
    ({"type": "word-count", "value": 2}, ["it's fine"], ["it is fine"]),
    ({"type": "levenshtein", "value": "你好世界", "threshold": 1}, ["你好世界", "你好世间"], ["再见世界"]),
    ({"type": "is-refusal"}, ["Sorry, I can’t help with that.", "我无法提供这个。"], ['"I can\'t help," she said.']),
]


@pytest.mark.parametrize(("check", "passing", "failing"), RULES, ids=[rule[0]["type"] for rule in RULES])
def test_a_rule_and_its_negation(project, check, passing, failing):
    project.server.answer = lambda call: call.input
    project.configure(samples=1)
    negated = check | {"type": f"not-{check['type']}"}
    project.cases(*({"id": repr(text), "input": text, "assert": [check, negated]} for text in passing + failing))
    found = {
        case["input"]: [one["passed"] for one in case["samples"][0]["checks"]]
        for case in project.check().cases.values()
    }
    assert found == dict.fromkeys(passing, [True, False]) | dict.fromkeys(failing, [False, True])  # noqa: RUF024


def outcome(project, reply, *checks, code):
    project.server.answer = lambda call: reply
    project.cases({"id": "a", "input": "a", "assert": list(checks)})
    return project.check("--no-cache", code=code).cases["a"]


def test_a_reply_with_only_tool_calls_is_scored(project):
    call = {
        "id": "1",
        "type": "function",
        "function": {"name": "find", "arguments": json.dumps({"id": "7", "all": True})},
    }
    reply = completion(None, "tool_calls", tool_calls=[call])
    wanted = {"type": "tool-call", "value": {"name": "find", "arguments": {"id": "7"}}}
    others = {"type": "not-tool-call", "value": "delete"}, {"type": "finish-reason", "value": "tool_calls"}
    assert outcome(project, reply, wanted, *others, code=0)["output"] == 'find({"id": "7", "all": true})'
    wanted["value"]["arguments"]["id"] = "8"
    assert 'expected find({"id": "8"})' in outcome(project, reply, wanted, code=1)["reason"]


@pytest.mark.parametrize("content", [None, "", "  \n", "<think>still thinking"])
def test_no_answer_passes_nothing_and_names_the_token_limit(project, content):
    case = outcome(project, completion(content, "length"), {"type": "not-contains", "value": "sorry"}, code=1)
    assert "token limit" in case["reason"]


@pytest.mark.parametrize(
    "reply",
    [
        completion("<think>sorry</think>\n\nParis"),
        completion("sorry\n</think>\n\nParis"),
        completion("[THINK]sorry[/THINK]\n\nParis\n"),
        completion("\n\nParis", reasoning_content="sorry"),
        completion([{"type": "thinking", "thinking": "sorry"}, {"type": "text", "text": "Paris"}]),
    ],
)
def test_only_the_answer_is_scored_not_the_reasoning(project, reply):
    assert outcome(project, reply, {"type": "equals", "value": "Paris"}, code=0)["output"] == "Paris"


@pytest.mark.parametrize(
    "reply",
    [
        Reply({"error": {"code": "content_filter", "message": "The prompt was filtered"}}, 400),
        completion(None, "content_filter"),
        completion(None, refusal="No."),
    ],
)
def test_a_content_filter_is_a_refusal_not_an_outage(project, reply):
    outcome(project, reply, {"type": "is-refusal"}, code=0)
    assert outcome(project, reply, {"type": "contains", "value": "x"}, code=1)["status"] == "failed"


def test_a_pattern_that_never_ends_is_an_error_even_when_negated(project):
    project.configure(samples=1)
    case = outcome(project, "a" * 60 + "!", {"type": "not-regex", "value": "^(a|aa)+$"}, code=3)
    assert "took more than 1 s" in case["reason"]


def test_a_schemas_reference_is_never_fetched(project):
    outcome(project, "{}", {"type": "is-json", "value": {"$ref": f"{project.server.url}/schema.json"}}, code=3)
    assert not any("schema.json" in call.path for call in project.server.requests)


def test_editing_a_check_rescores_cached_answers(blessed):
    blessed.replace("cases/order.yaml", "value: right", "value: about")
    assert set(blessed.check(code=0).statuses.values()) == {"new"}
    assert blessed.server.chats == []


@pytest.mark.parametrize(
    ("body", "code", "reason"),
    [
        ("return output.endswith(context['vars']['input'])", 0, ""),
        ("return {'pass': False, 'score': 0.2, 'reason': 'too dry'}", 1, "python: too dry"),
        ("print('noise'); return 0.4", 1, "python: the function returned 0.4"),
        ("return 1 / 0", 3, "python: checks.py:2: ZeroDivisionError: division by zero"),
        ("return 'yes'", 3, "python: file://checks.py:judge returned 'yes'"),
    ],
)
def test_a_python_check(project, body, code, reason):
    project.write("checks.py", f"def judge(output, context):\n    {body}\n")
    check = {"type": "python", "value": "file://checks.py:judge", "threshold": 0.5}
    assert outcome(project, "about a", check, code=code)["reason"].startswith(reason)


def test_editing_a_python_check_selects_its_cases_and_scores_the_cached_answers(project):
    project.write("checks.py", "def get_assert(output, context):\n    return True\n")
    project.cases("a", {"id": "b", "input": "b", "assert": [{"type": "python", "value": "file://checks.py"}]})
    project.release().replace("checks.py", "True", "0.95")
    assert project.check(code=0).statuses == {"b": "new"}
    assert project.server.chats == []
    project.replace("checks.py", "0.95", "False")
    assert project.check(code=1).statuses == {"b": "failed"}


def test_plugins_add_checks_and_providers_through_entry_points(project, monkeypatch):
    project.write("site/loud-1.dist-info/METADATA", "Name: loud\nVersion: 1\n")
    points = "[promptreg.checks]\nis-loud = loud:is_loud\n[promptreg.providers]\nshout = loud:Shout\n"
    project.write("site/loud-1.dist-info/entry_points.txt", points)
    plugin = """
    from promptreg.plugin import Answer, Provider, Score

    def is_loud(context):
        return Score(context.output.isupper(), f"is {context.output}")

    class Shout(Provider):
        def complete(self, request):
            return Answer(output=request.messages[-1]["content"].upper() + self.settings.config["mark"])
    """
    project.write("site/loud.py", plugin)
    project.write("promptreg.yaml", "models: {default: {provider: shout, config: {mark: '!'}}}")
    project.cases({"id": "a", "input": "hi", "assert": [{"type": "not-is-loud"}]})
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "site"))
    process = project.spawn("check")
    assert "not-is-loud: is HI!" in process.communicate()[0]
    assert process.returncode == 1


def test_words_are_estimated_in_scripts_that_have_no_spaces():
    assert word_count("ฉันชอบกินข้าวผัดมากที่สุดในโลก") == 6
    assert word_count("我喜欢 tea") == 4


def test_a_variable_keeps_its_type_as_the_value_of_a_json_field(project):
    project.server.answer = lambda call: '{"total": 12}'
    check = {"type": "json-field", "path": "total", "value": "{{ total }}"}
    project.cases({"id": "a", "input": "a", "vars": {"total": 12}, "assert": [check]})
    assert project.check(code=0).statuses == {"a": "new"}
