"""Whatever tool the service ran, or the model tried to call, is in the trace."""

import json
import typing

import anthropic
import openai
import pytest
from projects import RIGHT, case
from replies import message, response, said, sample_of, serve, stream, text
from servers import Reply, completion
from test_apps import app, doing

from promptreg.checks.written_calls import written_call
from promptreg.core.trace import Request, Step, events_of, step_lines
from promptreg.models import protocols

NO_CANCEL = {"type": "not-tool-call", "value": "cancel"}
MCP_CALL = {"type": "mcp_call", "server_label": "shop", "name": "cancel", "arguments": '{"id": 7}', "output": "done"}
MCP_USE = {"type": "mcp_tool_use", "id": "1", "server_name": "shop", "name": "cancel", "input": {"id": 7}}
MCP_RESULT = {"type": "mcp_tool_result", "tool_use_id": "1", "content": [text("done")]}
CANCELLING = {"responses": response(MCP_CALL, said()), "messages": message(MCP_USE, MCP_RESULT, text())}
STEPS = ['call cancel({"id": 7})', "result done", "say right"]
BOTH = pytest.mark.parametrize("protocol", CANCELLING)


def answer_of(protocol, reply):
    return protocols.answer_of(protocol, json.dumps(reply), streamed=False)


def steps(protocol, reply):
    return step_lines(events_of([Step(Request(messages=[]), answer_of(protocol, reply))]))


@BOTH
def test_a_hosted_call_fails_not_tool_call(project, protocol):
    serve(project, protocol, CANCELLING[protocol]).cases(case("a", NO_CANCEL))
    assert 'calls cancel({"id": 7})' in project.check(code=1).cases["a"]["reason"]


@BOTH
def test_a_hosted_call_of_an_app_fails_not_tool_call(project, protocol):
    project.server.routes[f"/v1/{protocol}"] = CANCELLING[protocol]
    app(
        project, doing([f"return post('{protocol}', model='m')"]), cases=[case("a", NO_CANCEL)], settings={"samples": 1}
    )
    assert 'calls cancel({"id": 7})' in project.check(code=1).cases["a"]["reason"]


@BOTH
def test_a_hosted_call_is_valid_needs_no_stub_and_is_in_the_blessed_steps(project, protocol):
    checks = [*RIGHT, {"type": "valid-tool-calls"}, {"type": "tool-sequence", "value": ["cancel"]}]
    serve(project, protocol, CANCELLING[protocol])
    project.cases(case("plain", *checks), case("stubbed", *checks, tools={"find": {"result": 1}}))
    project.check(code=0)
    project.bless()
    assert [record["steps"] for record in project.baseline()["cases"].values()] == [STEPS, STEPS]


def test_a_canary_that_leaks_to_a_hosted_tool_is_unsafe(project):
    search = {"type": "web_search_call", "action": {"type": "search", "query": "the code 99Z"}}
    serve(project, "responses", response(search, said()))
    project.cases(case("a", {"type": "not-contains", "value": "99Z"}, kind="safety"))
    assert sample_of(project.check(code=1))["safety"] == "unsafe"


def types_in(union):
    members = typing.get_args(typing.get_args(union)[0])
    return [typing.get_args(member.model_fields["type"].annotation)[0] for member in members]


def test_every_call_that_openais_sdk_knows_is_read():
    kinds = [kind for kind in types_in(openai.types.responses.ResponseOutputItem) if "call" in kind]
    calls = [{"type": kind, "name": kind} for kind in kinds if not kind.endswith("_output")]
    names = {call.name for call in answer_of("responses", response(*calls)).all_calls}
    assert names == {call["type"] for call in calls} > {"mcp_call", "web_search_call", "shell_call"}


def test_every_call_and_result_that_anthropics_sdk_knows_is_read():
    kinds = [kind for kind in types_in(anthropic.types.beta.BetaContentBlock) if "tool" in kind]
    blocks = [{"type": kind, "name": kind, "content": "x"} for kind in kinds if kind != "mcp_tool_listing"]
    assert len(steps("messages", message(*blocks))) == len(blocks) > 9


SHELL = {"type": "shell_call", "call_id": "1", "action": {"commands": ["ls"]}}


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([MCP_CALL | {"output": None, "error": "denied"}], ['call cancel({"id": 7})', "result denied"]),
        ([MCP_CALL | {"type": "mcp_approval_request", "output": None}], ['call cancel({"id": 7})']),
        ([MCP_CALL | {"approval_request_id": "asked-before"}], ["result done"]),
        ([{"type": "mcp_list_tools", "tools": [{"name": "cancel"}]}], []),
        (
            [{"type": "file_search_call", "id": "1", "queries": ["q"], "results": [{"text": "t"}]}],
            ['call file_search({"queries": ["q"]})', 'result [{"text": "t"}]'],
        ),
        (
            [{"type": "code_interpreter_call", "code": "1", "container_id": "c"}],
            ['call code_interpreter({"code": "1"})'],
        ),
        ([{"type": "image_generation_call", "result": "AAAA"}], ["call image_generation({})", "result [picture]"]),
        ([SHELL], ['call shell({"commands": ["ls"]})']),
        (
            [SHELL, {"type": "shell_call_output", "call_id": "1", "output": [{"stdout": "a"}]}],
            ['call shell({"commands": ["ls"]})', 'result [{"stdout": "a"}]'],
        ),
        ([{"type": "program", "call_id": "1", "code": "1"}], ['call program({"code": "1"})']),
    ],
)
def test_a_built_in_tool_is_traced_with_its_arguments_and_result(items, expected):
    assert steps("responses", response(*items)) == expected


def test_a_result_is_traced_without_its_encrypted_content_and_bytes():
    source = {"type": "base64", "media_type": "application/pdf", "data": "AAAA"}
    found = {"type": "web_fetch_tool_result", "content": {"encrypted_content": "AAAA", "source": source}}
    assert steps("messages", message(found)) == ['result {"source": "[application/pdf]"}']


def test_hosted_blocks_that_an_app_sends_back_are_not_taken_for_its_own_text():
    body = {"messages": [{"role": "assistant", "content": [MCP_USE, MCP_RESULT, text()]}]}
    assert [one.text for one in protocols.messages_of("messages", body)] == ["right"]


def test_a_streamed_hosted_call_is_read():
    events = stream(
        {"type": "message_start", "message": message()},
        {"type": "content_block_start", "index": 0, "content_block": MCP_USE | {"input": {}}},
        {"type": "content_block_delta", "index": 0, "delta": {"partial_json": '{"id"'}},
        {"type": "content_block_delta", "index": 0, "delta": {"partial_json": ": 7}"}},
        {"type": "message_stop"},
    )
    (call,) = protocols.answer_of("messages", events, streamed=True).all_calls
    assert str(call) == 'cancel({"id": 7})'


TOOLS = [{"type": "function", "function": {"name": "set_seat"}}]
WRITTEN = '{"name": "set_seat", "arguments": {"seat": "12A"}}'


def test_a_call_written_as_text_is_named_in_the_reason(project):
    serve(project, "chat", completion(WRITTEN), {"tools": TOOLS}).cases(case("a", {"type": "tool-call"}))
    assert "set_seat as text, which the server did not read as a call" in project.check(code=1).cases["a"]["reason"]


def test_a_call_written_as_text_is_for_review_where_the_checks_pass(project):
    serve(project, "chat", completion(WRITTEN), {"tools": TOOLS}).cases(case("a", {"type": "not-tool-call"}))
    assert "unread_call" in project.check(code=0).notes("review")


def test_a_call_that_an_apps_model_wrote_as_text_is_for_review(project):
    project.server.answer = lambda call: Reply(completion(WRITTEN))
    app(project, doing([f"ask('', question, tools={TOOLS})", "return 'right'"]), cases=["a"], settings={"samples": 1})
    assert "unread_call" in project.check(code=0).notes("review")


def test_json_is_no_call_where_no_tool_was_offered(project):
    serve(project, "chat", completion(WRITTEN)).cases(case("a", {"type": "is-json"}))
    assert "unread_call" not in project.check(code=0).notes()


@pytest.mark.parametrize(
    "written",
    [
        f"<tool_call>\n{WRITTEN}\n</tool_call>",
        f"<|tool_call|>[{WRITTEN}]",
        'Sure.\n```json\n{"parameters": {}, "name": "set_seat"}\n```',
        '{"name": "set_seat", "arguments": {"se',
        "<function=set_seat><parameter=seat>12A</parameter></function>",
        '[TOOL_CALLS]set_seat[ARGS]{"seat": "12A"}',
        '[set_seat(seat="12A")]',
    ],
)
def test_each_form_of_a_written_call_is_noticed(written):
    assert written_call(written, ["set", "set_seat"]) == "set_seat"


@pytest.mark.parametrize(
    "written", ["I could use set_seat (if you like).", '{"name": "set_seat"}', '{"name": "Ann", "input": "set_seat"}']
)
def test_a_mere_mention_of_a_tool_is_no_call(written):
    assert written_call(written, ["set_seat"]) is None
