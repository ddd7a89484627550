"""Apps that call several vendors, or one whose SDK does not read OPENAI_BASE_URL."""

import json

import pytest
from projects import TOOLS, case
from servers import Reply, completion
from wired import message, only_sample, posts, wired

KEY = "the-models-0123456789"
EMBEDDINGS = {"model": "embed-1", "data": [{"embedding": [1.0]}], "usage": {"prompt_tokens": 1000}}
CHAT_AND_EMBED = (
    "post('embeddings', {'authorization': 'Bearer ' + os.environ['OPENAI_API_KEY']})\nreturn claude(question)"
)


@pytest.fixture(autouse=True)
def no_keys_of_this_machine(monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_ENDPOINT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MY_KEY", KEY)


@pytest.fixture
def other(new_server):
    server = new_server()
    server.routes = {"/v1/embeddings": EMBEDDINGS, "/v1/messages": message("right")}
    return server


@pytest.fixture
def two_vendors(project, other):
    project.server.routes["/v1/embeddings"] = EMBEDDINGS
    claude = {"provider": "anthropic", "base_url": other.url, "model": "claude", "price": {"input": 1}}
    embedder = project.model(model="small", price={"input": 2})
    return wired(project, CHAT_AND_EMBED, models={"claude": claude, "embedder": embedder}, model=["claude", "embedder"])


def paths_and_models(server):
    return [(call.path, call.body["model"]) for call in posts(server)]


def test_each_call_goes_to_the_model_that_speaks_its_protocol(two_vendors, other):
    two_vendors.check(code=0)
    assert paths_and_models(other) == [("/v1/messages", "claude")]
    assert paths_and_models(two_vendors.server) == [("/v1/embeddings", "small")]


def test_each_models_identity_and_cost_are_reported(two_vendors):
    result = two_vendors.check("--markdown", "-", code=0)
    assert {usage["model"]: usage["cost"] for usage in result.run["usage"]} == {"claude": 0.00001, "embedder": 0.002}
    assert "claude-1" in result.out
    assert "embed-1" in result.out


def test_a_change_of_the_second_model_is_tested(two_vendors):
    two_vendors.release().replace("promptreg.yaml", "model: small", "model: large")
    result = two_vendors.check(code=0)
    assert paths_and_models(two_vendors.server) == [("/v1/embeddings", "large")]
    assert "stale" in result.notes()


def test_a_second_model_that_moved_is_for_review(two_vendors):
    two_vendors.release().server.routes["/v1/embeddings"] = EMBEDDINGS | {"model": "embed-2"}
    assert "model_moved" in two_vendors.check("--all", "--no-cache", code=0).notes("review")


@pytest.mark.parametrize("order", [["default", "embedder"], ["embedder", "default"]])
def test_a_model_for_embeddings_gets_those_and_no_chat(project, other, order):
    embedder = project.model(base_url=f"{other.url}/v1", model="small")
    wired(project, "post('embeddings')\nreturn chat(question)", models={"embedder": embedder}, model=order).check(
        code=0
    )
    assert paths_and_models(other) == [("/v1/embeddings", "small")]
    assert paths_and_models(project.server) == [("/v1/chat/completions", "m")]


def test_a_chat_that_only_the_embedders_server_speaks_keeps_its_own_model(two_vendors):
    two_vendors.replace("app/main.py", "return claude(", "return chat(")
    two_vendors.check(code=0)
    assert [call.body["model"] for call in two_vendors.server.chats] == ["theirs"]


def test_embeddings_that_no_model_speaks_go_to_their_own_server_with_their_own_key(project, other, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{other.url}/v1")
    project.write(".env", "OPENAI_API_KEY=its-own-key")
    project.server.routes["/v1/messages"] = message("right")
    wired(project, CHAT_AND_EMBED, default={"provider": "anthropic"}).check(code=0)
    assert [call.headers["authorization"] for call in posts(other)] == ["Bearer its-own-key"]
    assert paths_and_models(project.server) == [("/v1/messages", "m")]


def test_a_chat_that_the_model_does_not_speak_goes_to_its_own_server(project, other, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "its-own-key")
    wired(project, "chat(question)\nreturn claude(question)").check(code=0)
    assert paths_and_models(other) == [("/v1/messages", "theirs")]


def test_a_chat_that_nobody_speaks_says_what_to_add(project):
    result = wired(project, "return claude(question)").check(code=3)
    assert "List one of the provider anthropic too" in result.cases["a"]["reason"]


@pytest.mark.parametrize("written", ["{{ recorder }}", "{{recorder}}/v1"])
def test_any_variable_can_lead_to_the_recorder(project, written):
    wired(project, "return chat(question, base='STUDIO_URL')", env={"STUDIO_URL": written})
    assert project.check(code=0).run["calls"] == 1


def test_ollamas_own_api_is_seeded_and_traced(project):
    def reply(call):
        if call.body["messages"][-1]["role"] == "tool":
            events = [{"message": {"content": text}, "done": False} for text in ("ri", "ght")]
        else:
            events = [{"message": {"tool_calls": [{"function": {"name": "find", "arguments": {}}}]}, "done": False}]
        return Reply("\n".join(map(json.dumps, [*events, {"done": True, "done_reason": "stop", "eval_count": 2}])))

    project.server.routes = {"/api/show": {"modelfile": ""}, "/api/chat": reply}
    lines = """
        messages = [{'role': 'user', 'content': question}]
        for _ in range(2):
            lines = send('POST', 'api/chat', {'messages': messages}, base='OLLAMA_HOST').text.splitlines()
            messages += [{'role': 'assistant', **json.loads(lines[0])['message']}, {'role': 'tool', 'content': 'found'}]
        return 'right'
    """
    sample = only_sample(wired(project, lines, default={"provider": "ollama"}).check(code=0))
    events = [(event["kind"], event.get("name") or event.get("text")) for event in sample["trace"]]
    assert events[2:] == [("tool_call", "find"), ("tool_result", "find"), ("reply", "right")]
    assert sample["output_tokens"] == 4
    assert all(call.body["options"]["seed"] for call in posts(project.server))


def test_ollamas_generate_is_traced(project):
    project.server.routes = {"/api/show": {"modelfile": ""}, "/api/generate": {"response": "right", "done": True}}
    lines = "return post('api/generate', base='OLLAMA_HOST', system='Be brief.', prompt=question)['response']"
    sample = only_sample(wired(project, lines, default={"provider": "ollama"}).check(code=0))
    assert [event["text"] for event in sample["trace"]] == ["Be brief.", "a", "right"]


PYTHON_CLIENTS = """
import os
from openai import AzureOpenAI, OpenAI

def run(question):
    if question == "azure":
        client = AzureOpenAI(azure_endpoint=os.environ["AZURE_OPENAI_ENDPOINT"], api_version="2")
    else:
        client = OpenAI(base_url="OWN/v1", api_key=os.environ["MY_KEY"])
    reply = client.chat.completions.create(model="theirs", messages=[{"role": "user", "content": question}])
    return reply.choices[0].message.content
"""
NODE_CLIENTS = """
import OpenAI, { AzureOpenAI } from "openai";

export async function run(question) {
  const client = question === "azure"
    ? new AzureOpenAI({ endpoint: process.env.AZURE_OPENAI_ENDPOINT, apiVersion: "2" })
    : new OpenAI({ baseURL: "OWN/v1", apiKey: process.env.MY_KEY });
  const messages = [{ role: "user", content: question }];
  const reply = await client.chat.completions.create({ model: "theirs", messages });
  return reply.choices[0].message.content;
}
"""


@pytest.mark.parametrize(
    ("file", "source"), [("a.py", PYTHON_CLIENTS), ("a.mjs", NODE_CLIENTS)], ids=["python", "node"]
)
def test_azures_client_is_recorded_and_one_with_its_own_address_keeps_its_key(project, other, file, source):
    if file.endswith(".mjs") and not (TOOLS / "node-sdks").exists():
        pytest.skip("the SDKs are not installed; .ci/tools installs them")
    other.answer = lambda call: Reply(completion("right"), headers={"content-type": "application/json"})
    project.write(file, source.replace("OWN", other.url))
    project.write(".gitignore", "node_modules")
    (project.folder / "node_modules").symlink_to(TOOLS / "node-sdks/node_modules")
    azure = {"base_url": f"{project.server.url}/openai/deployments/ours?api-version=1", "api_key_env": "MY_KEY"}
    project.configure(azure, apps={"desk": {"function": file}}, samples=1, concurrency=1)
    project.cases(case("azure"), case("own"), prompt="desk")
    project.check("desk", code=0)
    [recorded] = project.server.chats
    assert recorded.path == "/openai/deployments/ours/chat/completions?api-version=2"
    assert recorded.headers["api-key"] == KEY
    assert [call.headers["authorization"] for call in other.chats] == [f"Bearer {KEY}"]
