"""Cases with a history or pictures, and the Responses API, held against the makers' SDKs."""

import base64
import hashlib
import json

import anthropic
import ollama
import openai
import pytest
from projects import RIGHT, case
from servers import Reply

import promptreg

PNG = b"\x89PNG\r\n\x1a\n" + b"the bytes of a picture" * 9
ENCODED = base64.b64encode(PNG).decode()
URL = f"data:image/png;base64,{ENCODED}"
SYSTEM = {"role": "system", "content": "Be helpful.\n"}


def response(*output, **fields):
    text = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "right"}]}
    return {
        "status": "completed",
        "output": list(output) or [text],
        "usage": {"input_tokens": 7, "output_tokens": 2},
        **fields,
    }


@pytest.fixture
def pictured(project):
    project.write("cat.PNG", PNG)
    project.replace("prompts/order.yaml", "{{ input }}", "Look: {{ photo }} What is it?")
    project.cases({"id": "a", "vars": {"photo": "file://cat.PNG"}, "assert": RIGHT})
    project.server.answer = lambda call: "right"
    project.server.routes = {
        "/v1/messages": {"content": [{"type": "text", "text": "right"}]},
        "/v1/responses": response(),
        "/api/chat": {"message": {"role": "assistant", "content": "right"}},
        "/api/show": {"modelfile": "FROM m"},
    }
    return project


def last_body(project, **model):
    project.configure({"seed": False, **model}, samples=1)
    project.check(code=0)
    return project.server.requests[-1].body


def around(picture, kind="text"):
    return {
        "role": "user",
        "content": [{"type": kind, "text": "Look: "}, picture, {"type": kind, "text": " What is it?"}],
    }


def test_openai_gets_a_picture_where_the_template_puts_it(pictured, server):
    ours = last_body(pictured)
    user = around({"type": "image_url", "image_url": {"url": URL}})
    openai.OpenAI(base_url=f"{server.url}/v1", api_key="k").chat.completions.create(model="m", messages=[SYSTEM, user])
    assert ours == server.requests[-1].body
    assert promptreg.load("order", root=pictured.folder).render(photo=PNG) == [SYSTEM, user]


def test_anthropic_gets_a_picture_as_its_sdk_sends_one(pictured, server):
    ours = last_body(pictured, provider="anthropic", params={"max_tokens": 9})
    user = around(
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": pictured.folder / "cat.PNG"}}
    )
    client = anthropic.Anthropic(base_url=server.url, api_key="k")
    client.messages.create(model="m", max_tokens=9, system=SYSTEM["content"], messages=[user])
    assert ours == server.requests[-1].body


def test_ollama_gets_a_picture_as_its_sdk_sends_one(pictured, server):
    ours = last_body(pictured, provider="ollama")
    ollama.Client(server.url).chat("m", [SYSTEM, {"role": "user", "content": "Look:  What is it?", "images": [PNG]}])
    assert ours["messages"] == server.requests[-1].body["messages"]


def test_an_application_gets_a_picture_as_a_data_url(pictured, server):
    server.routes["/app"] = Reply("right")
    assert last_body(pictured, provider="http", url=f"{server.url}/app")["vars"] == {"photo": URL}


def test_a_picture_is_kept_by_its_hash_and_a_new_one_selects_its_case(pictured, tmp_path):
    pictured.release().write("cat.PNG", PNG + b"!")
    result = pictured.check("--html", "-", code=0)
    assert hashlib.sha256(PNG + b"!").hexdigest()[:16] in result.cases["a"]["input"]
    pictured.bless()
    assert ENCODED[:40] not in result.out + json.dumps(result.run) + pictured.read("baselines/order.json")


@pytest.mark.parametrize(
    ("content", "said"),
    [(b"text", "is no PNG, JPEG"), (b"version https://git-lfs/v1\noid sha256:ab\nsize 9", "Git LFS pointer")],
)
def test_a_file_that_is_no_picture_is_an_error(pictured, content, said):
    pictured.write("cat.PNG", content)
    assert "cases/order.yaml:1: cat.PNG is" in (out := pictured.run("check", code=2).out)
    assert said in out


FIND = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"id": 7}'}}
HISTORY = [
    {"role": "user", "content": "Where is {{ 7 }}?"},
    {"role": "assistant", "content": "", "tool_calls": [FIND]},
    {"role": "tool", "content": "shipped", "tool_call_id": "c1"},
    {"role": "assistant", "content": "It has shipped."},
]


def test_a_history_is_sent_as_given_before_the_question_and_is_part_of_the_case(project):
    project.cases(
        {"input": "a", "history": HISTORY, "assert": RIGHT}, {"input": "a", "history": HISTORY[3:], "assert": RIGHT}
    )
    project.bless()
    assert [SYSTEM, *HISTORY, {"role": "user", "content": "a"}] in [
        call.body["messages"] for call in project.server.chats
    ]
    project.release().replace("cases/order.yaml", "Where is", "Where was")
    assert list(project.check(code=0).statuses.values()) == ["new", "removed"]


def test_a_history_that_no_service_would_take_is_an_error(project):
    for message in ({"role": "tool", "content": "x"}, {"role": "assistant", "tool_calls": [{"name": "find"}]}):
        project.cases(case("a", history=[message]))
        assert "cases/order.yaml:1: " in (out := project.run("check", code=2).out)
        assert '"history"' in out


def test_a_column_called_history_is_still_a_variable(project):
    (project.folder / "cases/order.yaml").unlink()
    project.write("cases/order.csv", "input,history,__expected\na,none so far,contains: right\n")
    project.edit("{{ history }}")
    project.check(code=0)
    assert "none so far" in project.server.chats[0].text


def test_the_responses_api_gets_what_its_sdk_sends(pictured, server):
    schema = {"name": "reply", "schema": {"type": "object"}}
    function = {"name": "find", "parameters": {"type": "object"}}
    params = {
        "max_tokens": 99,
        "reasoning_effort": "low",
        "response_format": {"type": "json_schema", "json_schema": schema},
        "tools": [{"type": "function", "function": function}],
        "tool_choice": {"type": "function", "function": {"name": "find"}},
    }
    pictured.cases({"id": "a", "vars": {"photo": "file://cat.PNG"}, "history": HISTORY, "assert": RIGHT})
    ours = last_body(pictured, api="responses", params=params, seed=True)
    reply = openai.OpenAI(base_url=f"{server.url}/v1", api_key="k").responses.create(
        model="m",
        input=[
            SYSTEM,
            HISTORY[0],
            {"type": "function_call", "call_id": "c1", "name": "find", "arguments": '{"id": 7}'},
            {"type": "function_call_output", "call_id": "c1", "output": "shipped"},
            HISTORY[3],
            around({"type": "input_image", "image_url": URL, "detail": "auto"}, "input_text"),
        ],
        max_output_tokens=99,
        reasoning={"effort": "low"},
        text={"format": {"type": "json_schema", **schema}},
        tools=[{"type": "function", "strict": False, **function}],
        tool_choice={"type": "function", "name": "find"},
    )
    assert ours == server.requests[-1].body
    assert reply.output_text == "right"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (response(), {"output": "right", "finish_reason": "stop", "input_tokens": 7, "output_tokens": 2, "seed": None}),
        (
            response(status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
            {"finish_reason": "length"},
        ),
        (
            response({"type": "reasoning"}, {"type": "function_call", "name": "find", "arguments": "{}"}),
            {"output": "", "tool_calls": [{"name": "find", "arguments": {}}], "finish_reason": "tool_calls"},
        ),
        (
            response({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}),
            {"refused": True, "passed": False},
        ),
        (response(status="failed", error={"code": "server_error", "message": "Down"}), {"score": None}),
        (response(status="cancelled"), {"score": None}),
    ],
)
def test_a_response_is_read_whole_or_is_an_error(project, reply, expected):
    project.server.routes["/v1/responses"] = reply
    project.configure({"api": "responses"}, samples=1)
    assert expected.items() <= project.check().cases["a"]["samples"][0].items()
