"""What promptreg sends, stores and exits with, for every provider and kind of case.

The files under golden/ are its contract with servers and scripts. They change only with the behaviour, on purpose and
in a commit of their own: PROMPTREG_GOLDEN=write pytest tests/test_golden.py
"""

import hashlib
import json
import os
import shutil

import pytest
import yaml
from projects import ROOT, Project
from servers import Reply, completion

GOLDEN = ROOT / "tests/golden"
WEB = {"base_url": "${URL}/v1", "model": "m", "api_key_env": "GOLDEN_KEY"}
MODELS = {
    "openai": {"provider": "openai", **WEB, "server_flags": "-c 512", "price": {"input": 1, "output": 2}},
    "anthropic": {"provider": "anthropic", **WEB, "params": {"max_tokens": 50}},
    "ollama": {"provider": "ollama", **WEB, "params": {"max_tokens": 50, "num_ctx": 512}},
    "http": {"provider": "http", "url": "${URL}/app", "output": "output", "headers": {"x-team": "blue"}},
    "python": {"provider": "python", "function": "app.py:answer", "watch": ["letter.txt"]},
}
HEADERS = ("authorization", "anthropic-version", "x-team")
VOLATILE = ("latency", "time", "seconds", "base", "head", "date")
# How many pairs a verdict takes, and so what it costs, is free to improve.
EFFORT = ("further", "confirmations", "evidence", "calls", "cached", "usage")


def said(call):
    text, question = json.dumps(call.body), call.body["messages"][-1]["content"]
    if "You grade" in text:
        return json.dumps({"reason": "fine", "score": 0.9})
    return f"{'wrong' if f'BREAK {question}.' in text else 'right'} about {question}"


def calls_tool(call):
    return call.body["messages"][-1]["content"] == "CALL"


def openai(call):
    function = {"name": "find", "arguments": '{"id": 7}'}
    tool = completion(None, "tool_calls", tool_calls=[{"id": "1", "type": "function", "function": function}])
    return tool if calls_tool(call) else said(call)


def anthropic(call):
    tool = {"type": "tool_use", "id": "1", "name": "find", "input": {"id": 7}}
    block, stop = (tool, "tool_use") if calls_tool(call) else ({"type": "text", "text": said(call)}, "end_turn")
    return {"model": "m-1", "content": [block], "stop_reason": stop, "usage": {"input_tokens": 9, "output_tokens": 4}}


def ollama(call):
    tool = {"tool_calls": [{"function": {"name": "find", "arguments": {"id": 7}}}]}
    message = tool if calls_tool(call) else {"content": said(call)}
    return {"model": "m", "message": message, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 4}


def application(call):
    return {"output": said(call), "tool_calls": [{"name": "find", "arguments": {"id": 7}}] * calls_tool(call)}


def embeddings(call):
    vectors = [[byte - 128 for byte in hashlib.sha256(text.encode()).digest()[:4]] for text in call.body["input"]]
    return {"data": [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]}


def serve(server):
    server.answer = openai
    server.routes = {
        "/v1/messages": anthropic,
        "/api/chat": ollama,
        "/app": application,
        "/function": application,
        "/v1/embeddings": embeddings,
        "/api/show": {"modelfile": f"FROM /blobs/sha256-{'ab' * 32}", "parameters": "top_k 40"},
    }


@pytest.fixture(params=MODELS)
def golden(request, tmp_path, server, monkeypatch):
    monkeypatch.setenv("URL", server.url)
    monkeypatch.setenv("GOLDEN_KEY", "golden-key")
    serve(server)
    project = Project(shutil.copytree(GOLDEN / "project", tmp_path / request.param), server)
    config = {
        "models": {"default": MODELS[request.param], "scorer": {"provider": "openai", **WEB, "model": "scorer"}},
        "judge": "scorer",
        "embeddings": "scorer",
        "retries": 0,
        "categories": {"short": {"assert": [{"type": "word-count", "max": 9}], "weights": {"word-count": 2}}},
    }
    project.write("promptreg.yaml", yaml.safe_dump(config, sort_keys=False))
    project.git("init", "-q", "-b", "main")
    return project


def holds(project, name, text):
    path = GOLDEN / project.folder.name / name
    if os.environ.get("PROMPTREG_GOLDEN") == "write":
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
    assert text == path.read_bytes().decode()


def lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def sent(calls):
    """In no order of time. Texts to embed may be batched in any way."""
    asked = [call for call in calls if call.path != "/v1/embeddings"]
    requests = [[call.method, call.path, [call.headers.get(name) for name in HEADERS], call.body] for call in asked]
    texts = [text for call in calls if call.path == "/v1/embeddings" for text in call.body["input"]]
    return lines([*sorted(requests, key=json.dumps), sorted(texts)])


def without(value, keys):
    if isinstance(value, dict):
        return {key: "…" if key in keys else without(item, keys) for key, item in value.items()}
    return [without(item, keys) for item in value] if isinstance(value, list) else value


def saved(run, *keys):
    """A line for the run, for each prompt and for each case."""
    run = without(run, keys)
    del run["causes"]  # which came after the pinned release
    parts = [part for prompt in run["prompts"] for part in (prompt | {"cases": "…"}, *prompt["cases"])]
    return lines([run | {"prompts": "…"}, *parts])


def test_a_first_run_and_its_baselines(golden):
    result = golden.check(code=1)
    holds(golden, "first-requests.jsonl", sent(golden.server.requests))
    holds(golden, "first-run.jsonl", saved(result.run, *VOLATILE))
    golden.bless()
    for name in ("order.json", "notes.json"):
        holds(golden, name, golden.read(f"baselines/{name}"))


def test_a_regression_and_its_accept(golden):
    golden.release().edit("BREAK plain.")
    result = golden.check(code=1)
    holds(golden, "red-run.jsonl", saved(result.run, *VOLATILE, *EFFORT))
    asked = [call for call in golden.server.requests if "plain" in json.dumps(call.body) and "messages" in call.body]
    sides = {json.dumps(without(call.body, ["seed"]), ensure_ascii=False) + "\n" for call in asked}
    holds(golden, "red-sides.jsonl", "".join(sorted(sides)))
    golden.run("bless", code=1)
    golden.bless("--accept", "Meant")
    stored = golden.baseline()
    stored["cases"]["plain"] = without(stored["cases"]["plain"], ["scores", "history"])
    holds(golden, "accepted.jsonl", lines(without(stored, ["fingerprint"]).items()))


@pytest.mark.parametrize("golden", ["openai"], indirect=True)
def test_exit_codes(golden, tmp_path):
    def codes(*commands):
        return [golden.run(*command.split()).code for command in commands]

    golden.release()
    assert codes("check", "check --all", "diff", "bless", "log order", "audit", "blame order") == [0] * 7
    assert codes("check nothing", "check --tag none --all", "check --model none", "check --no-such-flag") == [2] * 4
    assert codes("load notes --requests 2 --concurrency 1", "load notes --requests 2 --min-rps 1e9") == [0, 1]
    golden.edit("BREAK plain.")
    run = tmp_path / "run.json"
    assert codes("check --max-calls 0", f"check --json {run}", f"report {run}", "blame order") == [3, 1, 1, 0]
    assert codes("bless", f"bless --from {run}") == [1, 1]
    golden.server.answer = lambda call: Reply("down", 500)
    assert codes("check --no-cache", "bless --no-cache --accept Anyway", "blame order --no-cache") == [3, 3, 3]
    golden.write("cases/order.yaml", "- {asert: []}")
    assert codes("check", "diff", "bless") == [2, 2, 2]
