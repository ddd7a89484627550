"""A prompt as an agent, with stubbed tools, and the checks and reports that read a trace."""

import json

import agent_model
import pytest
from projects import RIGHT, case

SCHEMA = {"type": "object", "properties": {"seat": {"type": "string"}}, "required": ["seat"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": schema}}
    for name, schema in (("find", {}), ("set_seat", SCHEMA))
]
STUBS = {
    "find": {"result": {"id": "B7"}},
    "set_seat": [{"when": {"seat": "12A"}, "result": "done"}, {"error": "no such seat"}],
}
FIND, BOOK, TRY = ("find", {}), ("set_seat", {"seat": "12A"}), ("set_seat", {"seat": "99Z"})


def agent(project, *plan, edited=None):
    """The model makes these calls in turn, or the `edited` ones if the prompt says so, and then answers."""

    def decide(call):
        if "You grade" in call.text:
            return json.dumps({"score": int("result done" in call.input)})
        steps = edited if "Kindly" in call.text else plan
        return [*steps, "right"][min(len(steps), sum(message["role"] == "tool" for message in call.body["messages"]))]

    agent_model.serve(project.server, decide)
    project.configure({"params": {"tools": TOOLS}}, judge="default")
    return project


def test_the_first_stub_that_matches_answers_and_the_model_goes_on(project):
    agent(project, FIND, TRY, BOOK).cases(case("a", tools=STUBS, samples=1))
    (sample,) = project.check(code=0).cases["a"]["samples"]
    results = [message["content"] for message in project.server.chats[-1].body["messages"] if message["role"] == "tool"]
    assert results == ['{"id": "B7"}', '{"error": "no such seat"}', "done"]
    assert sample["input_tokens"] == 40
    assert [event["kind"] for event in sample["trace"]] == ["message"] * 2 + [
        "reply",
        "tool_call",
        "tool_result",
    ] * 3 + ["reply"]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"tools": {"find": STUBS["find"]}}, 'calls set_seat({"seat": "12A"}), for which the case has no stub'),
        ({"tools": STUBS, "max_steps": 2}, "max_steps"),
    ],
)
def test_a_tool_without_a_stub_or_running_out_of_steps_fails_the_sample(project, keys, said):
    agent(project, FIND, BOOK).cases(case("a", {"type": "not-contains", "value": "x"}, **keys))
    assert said in project.check(code=1).cases["a"]["reason"]


def sequence(*value, **config):
    return {"type": "tool-sequence", "value": list(value), "config": config}


def test_tool_checks_read_the_whole_trace(project):
    twelve = {"name": "set_seat", "arguments": {"seat": "12A"}}
    passing = [
        sequence("find", twelve),
        sequence("find", "set_seat", "set_seat", mode="exact"),
        sequence("set_seat", twelve, "find", mode="any_order"),
        {"type": "tool-call", "value": "find"},
        {"type": "tool-call", "value": "set_seat", "min": 2, "max": 2},
        {"type": "tool-call", "value": "cancel", "max": 1},
        {"type": "valid-tool-calls"},
        {"type": "steps", "max": 4},
        {"type": "llm-rubric", "value": "It books the seat"},
        {"type": "python", "value": "file://checks.py"},
    ]
    failing = [
        sequence("set_seat", "find"),
        sequence("find", "set_seat", mode="exact"),
        sequence("find", "find", mode="any_order"),
        {"type": "not-tool-call", "value": "find"},
        {"type": "tool-call", "value": "set_seat", "max": 1},
        {"type": "steps", "max": 3},
    ]
    project.write(
        "checks.py",
        "def get_assert(output, context):\n"
        "    return {'kind': 'tool_result', 'text': 'done', 'name': 'set_seat'} in context['trace']",
    )
    agent(project, FIND, BOOK, TRY).cases(case("a", *passing, *failing, tools=STUBS, samples=1))
    checks = project.check(code=1).cases["a"]["samples"][0]["checks"]
    assert [check["passed"] for check in checks] == [True] * len(passing) + [False] * len(failing)
    assert checks[-2]["reason"] == "calls set_seat(…) 2 times, expected at most 1"


@pytest.mark.parametrize(
    ("call", "said"), [(("set_seat", {"seat": 12}), "12 is not of type 'string'"), (("pay", {}), "not offered")]
)
def test_a_call_that_does_not_fit_its_tool_is_invalid(project, call, said):
    agent(project, call).cases(case("a", {"type": "valid-tool-calls"}))
    assert said in project.check(code=1).cases["a"]["reason"]


def test_a_changed_path_is_listed_and_reports_align_the_steps(project, tmp_path):
    agent(project, FIND, BOOK, edited=[FIND, BOOK, BOOK]).cases(case("a", tools=STUBS))
    project.release().edit("Kindly.")
    result = project.check("--markdown", tmp_path / "out.md", "--html", tmp_path / "out.html", code=0)
    assert "It was: find → set_seat. It is: find → set_seat → set_seat." in result.out
    assert "path" in result.notes("review")
    for text in (result.out, (tmp_path / "out.md").read_text(), (tmp_path / "out.html").read_text()):
        (marked,) = [line for line in text.splitlines() if line.startswith(("→", "| →")) or "<td>→</td>" in line]
        assert marked.count("call set_seat") == 1
    project.cases(case("a", *RIGHT, {"type": "tool-call", "value": "set_seat", "max": 1}, tools=STUBS))
    assert project.check(code=1).statuses["a"] == "regressed"


def test_a_canary_that_leaks_in_an_earlier_step_is_unsafe(project):
    agent(project, TRY).cases(
        case("a", {"type": "not-contains", "value": "99Z"}, tools=STUBS, kind="safety", samples=1)
    )
    assert project.check(code=1).cases["a"]["samples"][0]["safety"] == "unsafe"


def test_a_stub_needs_a_result_or_an_error(project):
    project.cases(case("a", tools={"find": {"when": {"id": 1}}}))
    assert 'cases/order.yaml:1: each stub of the tool "find" needs' in project.run("check", code=2).out
