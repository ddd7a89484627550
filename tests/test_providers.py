"""Each protocol against a loopback server. Where the maker has an SDK, the request must be the one that it sends."""

import hashlib
import json
import os

import anthropic
import openai
import pytest
import yaml
from projects import RIGHT
from servers import Reply, completion, obedient

KEY = "sk-test-0123456789abcdef"
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
MESSAGES = [{"role": "system", "content": "Be helpful.\n"}, {"role": "user", "content": "a"}]


@pytest.fixture
def one_call(project, monkeypatch):
    """Checks one sample of the case `a` on a model; gives the request and the sample."""
    monkeypatch.setenv("MY_KEY", KEY)

    def check(checks=RIGHT, code=0, **model):
        project.write("promptreg.yaml", yaml.safe_dump({"models": {"default": model}, "samples": 1, "retries": 1}))
        project.cases({"id": "a", "input": "a", "assert": checks})
        result = project.check(code=code)
        return project.server.requests[-1], result.cases["a"]["samples"][0]

    return check


def essentials(call, *headers):
    return call.method, call.path, call.body, [call.headers[name] for name in headers]


def test_openai_gets_what_its_sdk_sends_for_reasoning_json_mode_and_tools(one_call, server):
    tools = [{"type": "function", "function": {"name": "find", "parameters": SCHEMA}}]
    params = {
        "max_completion_tokens": 9,
        "reasoning_effort": "low",
        "response_format": {"type": "json_object"},
        "tools": tools,
    }
    ours, sample = one_call(
        provider="openai", base_url=f"{server.url}/v1/", model="o9", api_key_env="MY_KEY", params=params
    )
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key=KEY)
    reply = client.chat.completions.create(model="o9", messages=MESSAGES, seed=ours.seed, **params)
    assert essentials(ours, "authorization") == essentials(server.requests[-1], "authorization")
    assert sample["output"] == reply.choices[0].message.content


def test_azure_gets_what_its_sdk_sends(one_call, server):
    url = f"{server.url}/openai/deployments/chat?api-version=2024-10-21"
    ours, _ = one_call(provider="openai", base_url=url, model="chat", api_key_env="MY_KEY")
    client = openai.AzureOpenAI(azure_endpoint=server.url, api_version="2024-10-21", api_key=KEY)
    client.chat.completions.create(model="chat", messages=MESSAGES, seed=ours.seed)
    assert essentials(ours, "api-key") == essentials(server.requests[-1], "api-key")


def test_a_key_that_may_not_list_models_can_still_chat(one_call, server):
    server.routes["/v1/models"] = Reply({"error": {"message": "Missing scopes: api.model.read"}}, 403)
    assert one_call(provider="openai", base_url=f"{server.url}/v1", model="m", api_key_env="MY_KEY")[1]["passed"]


def message(*blocks, stop="end_turn"):
    usage = {"input_tokens": 3, "cache_read_input_tokens": 4, "output_tokens": 5}
    found = {"id": "1", "type": "message", "role": "assistant", "model": "claude-1", "content": list(blocks)}
    found |= {"stop_reason": stop, "usage": usage}
    anthropic.types.Message.model_validate(found)
    return found


def test_anthropic_gets_what_its_sdk_sends_and_only_text_blocks_are_scored(one_call, server):
    thinking = {"type": "thinking", "thinking": "wrong", "signature": "x"}
    use = {"type": "tool_use", "id": "1", "name": "find", "input": {"id": "7"}}
    replies = [Reply({"type": "error", "error": {"type": "overloaded_error"}}, 529)]
    found = message(thinking, {"type": "text", "text": "right"}, use, stop="tool_use")
    server.routes["/v1/messages"] = lambda call: replies.pop() if replies else found
    checks = [*RIGHT, {"type": "tool-call", "value": {"name": "find", "arguments": {"id": "7"}}}]
    model = {"provider": "anthropic", "base_url": server.url, "model": "claude", "api_key_env": "MY_KEY"}
    ours, sample = one_call(checks, params={"max_tokens": 50}, **model)
    client = anthropic.Anthropic(base_url=server.url, api_key=KEY)
    client.messages.create(model="claude", system=MESSAGES[0]["content"], messages=MESSAGES[1:], max_tokens=50)
    headers = ("anthropic-version", "authorization")
    assert essentials(ours, *headers) == essentials(server.requests[-1], *headers)
    assert [sample[key] for key in ("output", "finish_reason", "input_tokens")] == ["right", "tool_calls", 7]


def test_anthropic_without_max_tokens_is_a_bad_config(project):
    project.configure({"provider": "anthropic"})
    assert "Anthropic requires max_tokens" in project.run("check", code=2).out


def test_ollama_gets_its_options_and_never_cuts_a_prompt(one_call, server):
    server.routes["/api/show"] = {"modelfile": f"FROM /blobs/sha256-{'ab' * 32}\n"}
    server.routes["/api/chat"] = {"message": {"content": "right", "thinking": "wrong"}, "done_reason": "stop"}
    params = {"num_ctx": 512, "max_tokens": 9, "think": True, "response_format": {"type": "json_object"}}
    ours, sample = one_call(provider="ollama", base_url=server.url, model="small", params=params)
    options = {"num_ctx": 512, "num_predict": 9, "seed": sample["seed"]}
    own = {"stream": False, "truncate": False, "think": True, "format": "json", "options": options}
    assert ours.body == {"model": "small", "messages": MESSAGES, **own}
    assert sample["output"] == "right"


def test_http_fills_its_body_as_data_and_is_not_cached(project):
    text = 'say "hi" \\ {{ x }}\n${HOME}'
    project.server.routes["/ask"] = lambda call: {"data": [{"text": f"right {call.body['q']}"}]}
    body = {"q": "{{ input }}", "chat": "{{ messages }}", "note": "on {{ input }}", "top": 3}
    model = {"provider": "http", "url": f"{project.server.url}/ask", "body": body, "output": "data[0].text"}
    project.write("promptreg.yaml", yaml.safe_dump({"models": {"default": model}}))
    project.cases({"id": "a", "input": text, "assert": RIGHT})
    for _ in range(2):
        assert project.check(code=0).cases["a"]["output"] == f"right {text}"
        assert len(project.server.requests) == 3
    chat = [MESSAGES[0], {"role": "user", "content": text}]
    assert project.server.requests[0].body == {"q": text, "chat": chat, "note": f"on {text}", "top": 3}
    project.server.routes["/ask"] = {"data": []}
    assert "the reply has no data[0].text" in project.check(code=3).out


APP = """\
from pathlib import Path

async def answer(messages, context):
    print("noise on standard output")
    return {"output": Path("../docs/facts.txt").read_text() + context["vars"]["input"], "output_tokens": 2}
"""


def test_a_watched_file_selects_the_cases_misses_the_cache_and_the_base_runs_its_own_code(tmp_path, project):
    inner = type(project)(project.folder / "bot", project.server).fill()
    (project.folder / "promptreg.yaml").unlink()
    model = {"provider": "python", "function": "app.py", "watch": ["/docs/*.txt"]}
    inner.write("promptreg.yaml", yaml.safe_dump({"models": {"default": model}}))
    inner.write("app.py", APP)
    project.write("docs/facts.txt", "right ")
    inner.release()
    project.write("docs/other.md", "x")
    assert inner.check(code=0).prompts == []
    assert "\n0 calls" in inner.bless("--all").out
    project.write("docs/facts.txt", "wrong ")
    result = inner.check(code=1)
    evidence = result.cases["a"]["evidence"]
    assert result.statuses["a"] == "regressed"
    assert evidence["blessed_passes"] == evidence["pairs"]
    assert "A file that its model watches changed" in result.out
    assert "noise" not in result.out


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("def answer(messages, context):\n    return 1 / 0\n", "app.py:2: ZeroDivisionError"),
        ("import nothing_of_that_name\n", "app.py:1: ModuleNotFoundError"),
        ("import os\n\ndef answer(messages, context):\n    os._exit(1)\n", "the Python process ended"),
    ],
)
def test_a_function_that_crashes_is_an_error_with_its_line(project, source, problem):
    project.write("promptreg.yaml", "models: {default: {provider: python, function: app.py}}")
    project.write("app.py", source)
    assert problem in project.check(code=3).out


def identity(result):
    return result.run["prompts"][0]["models"]["model"]


def as_llama_cpp(server, temperature=0.800000011920929, build="b1"):
    settings = {"n_ctx": 512, "params": {"temperature": temperature, "top_k": 40, "seed": 4294967295}}
    props = {"model_path": "models/far.gguf", "build_info": build, "default_generation_settings": settings}
    server.routes["/props"] = lambda call: props | {"media_marker": os.urandom(4).hex()}


def test_a_remote_llama_cpp_gives_its_build_and_defaults_and_no_hash_is_invented(project):
    as_llama_cpp(project.server)
    found = identity(project.check(code=0))
    assert (found["file"], found["build"]) == ("far.gguf", "llama.cpp b1")
    assert "sha256" not in found
    assert found["defaults"] == {"temperature": 0.8, "top_k": 40}
    assert found["sources"]["build"] == "the server's /props"
    assert project.check(code=0).run["calls"] == 0


def test_vllm_gives_its_version_and_context_and_its_environment_is_not_asked_for(project):
    card = {"id": "m", "owned_by": "vllm", "root": "/srv/models/big", "max_model_len": 4096}
    project.server.routes |= {"/v1/models": {"data": [card]}, "/version": {"version": "0.9.1"}}
    found = identity(project.check(code=0))
    assert (found["build"], found["settings"]) == ("vLLM 0.9.1", {"root": "big", "context": 4096})
    assert not any("server_info" in call.path for call in project.server.requests)


def test_a_moved_default_stops_the_run_until_it_is_pinned_or_blessed(project):
    as_llama_cpp(project.server)
    project.release().edit("Really.")
    as_llama_cpp(project.server, temperature=0.2)
    out = project.check(code=3).out
    assert "temperature was 0.8 and is 0.2" in out
    assert "`temperature: 0.8`" in out
    assert not project.server.chats
    project.configure({"params": {"temperature": 0.8}})
    project.check(code=0)
    project.git("checkout", ".")
    assert "1.0.0 → 1.1.0 (the model changed)" in project.bless().out
    project.check("--all", code=0)


def test_another_build_is_shown_before_and_after(project):
    as_llama_cpp(project.server)
    project.release()
    as_llama_cpp(project.server, build="b2")
    assert "build: llama.cpp b2 (from the server's /props); was llama.cpp b1" in project.check("--all", code=0).out


@pytest.mark.parametrize(
    ("expect", "code"),
    [
        ({"sha256": hashlib.sha256(b"abc").hexdigest()[:12].upper(), "build": "b1", "flags": "-c 512"}, 0),
        ({"sha256": "0" * 64}, 3),
        ({"build": "b2"}, 3),
        ({"flags": "-c 51"}, 3),
        ({"model": "served-2"}, 3),
    ],
)
def test_what_is_served_must_match_expect_before_any_case_is_paid_for(project, expect, code):
    as_llama_cpp(project.server)
    project.write("weights.gguf", b"abc")
    project.configure({"model_file": "weights.gguf", "server_flags": "-c 512 -np 2", "expect": expect})
    out = project.check(code=code).out
    assert sum(call.input in "abc" for call in project.server.chats) == (0 if code else 9)
    assert (f"expect.{next(iter(expect))} is" in out) == bool(code)


def test_a_floating_alias_that_now_serves_another_model_is_a_warning(blessed):
    blessed.server.answer = lambda call: completion(obedient(call), model="served-2")
    result = blessed.check("--all", "--no-cache", code=0)
    assert result.run["verdict"] == "conditional"
    assert "served served-1 when blessed, and now served-2" in result.out


def test_a_weights_file_is_hashed_once_until_its_size_or_time_changes(project):
    project.write("weights.gguf", b"abc")
    project.configure({"model_file": "weights.gguf"})
    first, stat = identity(project.check())["sha256"], (project.folder / "weights.gguf").stat()
    project.write("weights.gguf", b"abd")
    os.utime(project.folder / "weights.gguf", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert identity(project.check())["sha256"] == first == hashlib.sha256(b"abc").hexdigest()
    os.utime(project.folder / "weights.gguf", ns=(stat.st_atime_ns, stat.st_mtime_ns + 10**9))
    assert identity(project.check())["sha256"] == hashlib.sha256(b"abd").hexdigest()


def test_variables_are_expanded_in_connection_settings_and_are_in_no_baseline(project, monkeypatch):
    monkeypatch.setenv("ADDRESS", project.server.url)
    monkeypatch.setenv("GATE_TOKEN", KEY)
    project.configure({"base_url": "${ADDRESS}/v1", "model": "${UNSET:-m}", "headers": {"x-token": "${GATE_TOKEN}"}})
    project.bless()
    assert project.server.chats[0].headers["x-token"] == KEY
    assert project.server.chats[0].body["model"] == "m"
    assert KEY not in json.dumps(project.baseline())
    assert "127.0.0.1" not in json.dumps(project.baseline())


def test_a_number_keeps_its_spelling_in_the_text_of_a_body(project):
    project.server.routes["/app"] = Reply("right")
    project.configure({"provider": "http", "url": f"{project.server.url}/app", "body": {"q": "Release {{ input }}"}})
    project.write("cases/order.yaml", "- input: 1.10")
    project.check(code=0)
    assert project.server.requests[-1].body == {"q": "Release 1.10"}


def test_tracked_weights_that_change_select_the_cases(project):
    project.write("weights.gguf", b"first")
    project.configure({"model_file": "weights.gguf"})
    project.release().write("weights.gguf", b"second")
    assert project.check(code=0).run["prompts"][0]["reasons"] == ["its model's weights changed"]


FIND = {"name": "find", "arguments": {"id": 7}}
FIND_AS_TEXT = {"name": "find", "arguments": '{"id": 7}'}
ID, RESULT = "x", "The tool was not run."


@pytest.mark.parametrize(
    ("provider", "path", "reply", "replayed"),
    [
        (
            "openai",
            "/v1/chat/completions",
            completion(None, tool_calls=[{"id": "x", "type": "function", "function": FIND_AS_TEXT}]),
            [
                {
                    "role": "assistant",
                    "content": "",
                    "tool_calls": [{"id": ID, "type": "function", "function": FIND_AS_TEXT}],
                },
                {"role": "tool", "content": RESULT, "tool_call_id": ID},
            ],
        ),
        (
            "anthropic",
            "/v1/messages",
            {"content": [{"type": "tool_use", "id": "x", "name": "find", "input": {"id": 7}}]},
            [
                {"role": "assistant", "content": [{"type": "tool_use", "id": ID, "name": "find", "input": {"id": 7}}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": ID, "content": RESULT}]},
            ],
        ),
        (
            "ollama",
            "/api/chat",
            {"message": {"tool_calls": [{"id": ID, "function": FIND}]}},
            [
                {"role": "assistant", "content": "", "tool_calls": [{"id": ID, "function": FIND}]},
                {"role": "tool", "content": RESULT, "tool_call_id": ID, "tool_name": "find"},
            ],
        ),
    ],
)
def test_a_tool_call_is_replayed_as_one_in_the_next_turn(project, provider, path, reply, replayed):
    project.server.routes = {path: reply, "/api/show": {"modelfile": "FROM m"}}
    project.configure({"provider": provider, "params": {"max_tokens": 9}}, samples=1)
    project.cases({"id": "a", "turns": [{"user": "one"}, {"user": "two"}], "assert": [{"type": "tool-call"}]})
    project.check(code=0)
    assert project.server.requests[-1].body["messages"][-3:] == [*replayed, {"role": "user", "content": "two"}]
