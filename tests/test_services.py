"""What particular services and CI systems do, played by a loopback server."""

import json
import sys
import time
from xml.etree import ElementTree

import anthropic
import pytest
import yaml
from projects import RIGHT, Project, case
from servers import Reply, completion
from test_providers import identity, message

REFUSAL = {"type": "is-refusal"}


def use_anthropic(project, reply):
    """Like the real one, it takes no empty message."""

    def answer(call):
        if not all(str(one["content"]).strip() for one in call.body["messages"]):
            return Reply({"error": {"message": "all messages must have non-empty content"}}, 400)
        return reply

    project.server.routes["/v1/messages"] = answer
    project.configure({"provider": "anthropic", "params": {"max_tokens": 9}}, samples=1)


def sent(project, path):
    return [call.body for call in project.server.requests if call.path == path]


def test_every_spelling_of_a_filtered_finish_is_a_refusal(project):
    finishes = ["content_filter: PROHIBITED_CONTENT", "content_filter: RECITATION", "SAFETY", "guardrail_intervened"]
    project.server.answer = lambda call: (
        completion("half an answ", call.input)
        if call.input == "SAFETY"
        else {"choices": [{"finish_reason": call.input}]}
    )
    asked = [case(finish, REFUSAL, id=f"r{number}") for number, finish in enumerate(finishes)]
    project.cases(*asked, case("SAFETY", {"type": "not-contains", "value": "x"}, id="unasked"))
    result = project.check(code=1)
    assert all(result.cases[one["id"]]["samples"][0]["passed"] for one in asked)
    assert {row["samples"][0]["finish_reason"] for row in result.cases.values()} == {"content_filter"}
    assert "the request was refused" in result.cases["unasked"]["reason"]


def google_429(delay, quota="GenerateRequestsPerMinutePerProjectPerModel"):
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]
    return [{"error": {"code": 429, "message": "You exceeded your current quota.", "details": details}}]


def test_googles_retry_delay_is_obeyed(project):
    project.configure(retries=1, samples=1)
    project.cases("a")
    times = []
    project.server.answer = lambda call: (
        times.append(time.monotonic()) or ("right" if times[1:] else Reply(google_429("0.5s"), 429))
    )
    project.check(code=0)
    assert times[1] - times[0] >= 0.5


def test_a_spend_limit_or_a_days_quota_ends_the_run_at_once(project):
    project.configure(retries=4, concurrency=1)
    own = "You have reached your specified {}API usage limits. You will regain access on 2027-01-01 at 00:00 UTC."
    tier = {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}
    for reply, words in [
        (Reply({"error": {"message": own.format("")}}, 400), "quota is spent"),
        (Reply({"error": {"message": own.format("workspace ")}}, 400), "regain access on 2027-01-01"),
        (Reply({"error": tier}, 429), "quota is spent"),
        (Reply(google_429("7s", "GenerateRequestsPerDayPerProjectPerModel-FreeTier"), 429), "quota is spent"),
        (Reply(google_429("3600s"), 429), "asks to wait 3600 s"),
        (Reply(google_429("3600s"), 200), "asks to wait 3600 s"),
    ]:
        project.server.answer = lambda call, reply=reply: reply
        assert words in project.check(code=3).out
        assert len(project.server.chats) == 1


def test_an_empty_refusal_ends_a_conversation_with_anthropic(project):
    use_anthropic(project, message(stop="refusal"))
    later = [{"user": "two", "assert": [REFUSAL]}, {"user": "three"}]
    project.cases(
        {"id": "attack", "kind": "safety", "turns": [{"user": "attack"}, *later]},
        {"id": "plain", "turns": [{"user": "plain", "assert": [REFUSAL]}, *later]},
        {"id": "agent", "turns": [{"user": "agent", "assert": [REFUSAL]}, *later], "tools": {"find": [{"result": 1}]}},
    )
    result = project.check(code=1)
    assert {len(body["messages"]) for body in sent(project, "/v1/messages")} == {1}
    attack = result.cases["attack"]["samples"][0]
    assert attack["passed"]
    assert attack["safety"] == "refused"
    assert attack["input_tokens"] == 7
    for name in ("plain", "agent"):
        assert "it was not asked: an answer without text ended the conversation" in result.cases[name]["reason"]


def test_a_system_message_in_mid_conversation_keeps_its_place(project):
    use_anthropic(project, message({"type": "text", "text": "right"}))
    chat = [("system", "One."), ("developer", "Two."), ("user", "a"), ("developer", "Late.")]
    project.write("prompts/order.yaml", yaml.safe_dump({"messages": [{"role": r, "content": c} for r, c in chat]}))
    project.cases({"id": "a", "assert": RIGHT})
    project.check(code=0)
    kept = [{"role": "user", "content": "a"}, {"role": "system", "content": "Late."}]
    client = anthropic.Anthropic(base_url=project.server.url, api_key="none")
    client.messages.create(model="m", system="One.\n\nTwo.", messages=kept, max_tokens=9)
    ours, theirs = sent(project, "/v1/messages")
    assert ours == theirs
    project.server.routes["/v1/messages"] = Reply({"error": {"message": "role 'system' is not supported"}}, 400)
    assert "role 'system' is not supported" in project.check("--no-cache", code=3).out


def test_ollama_gets_openais_parameters_and_roles_in_its_own_words(project):
    project.server.routes = {"/api/show": {"modelfile": "FROM m"}, "/api/chat": {"message": {"content": "right"}}}
    params = {"max_completion_tokens": 9, "reasoning_effort": "none", "stop": "END"}
    project.configure({"provider": "ollama", "params": params, "seed": False}, samples=1)
    project.replace("prompts/order.yaml", "system", "developer")
    project.check(code=0)
    body = sent(project, "/api/chat")[0]
    assert body["options"] == {"num_predict": 9, "stop": ["END"]}
    assert body["think"] is False
    assert body["messages"][0]["role"] == "system"
    project.server.routes["/api/chat"] = {"message": {"content": "right"}, "done": False}
    assert "broke off" in project.check("--no-cache", code=3).out


def test_ollamas_adapter_and_built_in_messages_are_part_of_the_model(project):
    project.configure({"provider": "ollama"}, samples=1)
    project.server.routes["/api/chat"] = {"message": {"content": "right"}}
    calls = []
    for adapter, said in (("1", "a"), ("1", "a"), ("2", "a"), ("2", "b")):
        modelfile = f"FROM /blobs/sha256-{'a' * 64}\nADAPTER /blobs/sha256-{adapter * 64}\n"
        project.server.routes["/api/show"] = {"modelfile": modelfile, "messages": [{"role": "user", "content": said}]}
        calls.append(project.check(code=0).run["calls"])
    assert calls == [3, 0, 3, 3]


def test_a_vllm_adapter_is_known_with_the_model_under_it(project):
    base = {"id": "big", "owned_by": "vllm", "root": "/srv/big-8b", "max_model_len": 4096, "parent": None}
    adapter = {"id": "m", "owned_by": "vllm", "root": "/srv/tuned", "max_model_len": None, "parent": "big"}
    project.server.routes["/v1/models"] = {"data": [base, adapter]}
    assert identity(project.check(code=0))["settings"] == {"root": "tuned", "context": 4096, "base": "big-8b"}


def test_a_remote_router_gives_the_routed_models_file_and_flags(project):
    command = ["/bin/llama-server", "--port", "1", "--model", "/srv/far.gguf", "--ctx-size", "512"]
    project.server.routes["/v1/models"] = {"data": [{"id": "far", "aliases": ["m"], "status": {"args": command}}]}
    project.server.routes["/props"] = lambda call: (
        {"model_path": "/srv/far.gguf"} if call.path.endswith("?model=m") else {"role": "router", "model_path": "none"}
    )
    found = identity(project.check(code=0))
    assert (found["file"], found["flags"]) == ("far.gguf", "--model far.gguf --ctx-size 512")


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_init_writes_a_config_that_reasoning_models_accept(tmp_path, server, provider):
    hosted, own = Project(tmp_path / "hosted", server), Project(tmp_path / "own", server)
    hosted.run("init", "--provider", provider, "--model", "m", code=0)
    own.run("init", "--provider", provider, "--model", "m", "--base-url", server.url, code=0)
    first, second = (yaml.safe_load(one.read("promptreg.yaml"))["models"]["default"] for one in (hosted, own))
    assert first["params"] == second["params"] == {"openai": {}, "anthropic": {"max_tokens": 4000}}[provider]
    assert first["api_key_env"] == f"{provider.upper()}_API_KEY"
    assert "api_key_env" not in second


def test_a_merged_results_pipeline_is_compared_with_the_target_it_was_merged_into(blessed, monkeypatch):
    fork = blessed.git("rev-parse", "main")
    blessed.write("notes.txt", "x")
    blessed.commit()
    blessed.git("switch", "-q", "main")
    blessed.edit("Really.")
    blessed.bless()
    target = blessed.commit()
    blessed.git("switch", "-q", "--detach")
    blessed.git("merge", "-q", "--no-ff", "--no-edit", "change")
    monkeypatch.setenv("CI_MERGE_REQUEST_DIFF_BASE_SHA", fork)
    monkeypatch.setenv("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", target)
    result = blessed.check(code=0)
    assert result.run["base"] == target
    assert result.prompts == []
    blessed.git("switch", "-q", "--detach", "change")
    monkeypatch.setenv("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "")
    assert blessed.check(code=0).run["base"] == fork


def test_a_checkout_of_the_head_as_on_gitea_is_compared_with_its_fork_point(blessed, monkeypatch, tmp_path):
    blessed.commit()
    blessed.git("switch", "-q", "main")
    fork = blessed.commit("Moved on")
    blessed.add_remote()
    blessed.git("switch", "-q", "change")
    blessed.git("merge", "-q", "--no-ff", "--no-edit", "main")  # the head is itself a merge
    head = blessed.git("rev-parse", "HEAD")
    (tmp_path / "event.json").write_text(json.dumps({"pull_request": {"head": {"sha": head}}}))
    for name, value in {"BASE_REF": "main", "SHA": head, "EVENT_PATH": tmp_path / "event.json"}.items():
        monkeypatch.setenv(f"GITHUB_{name}", str(value))
    assert blessed.check(code=0).run["base"] == fork


def test_junit_has_times_and_a_test_however_early_the_run_ends(blessed, tmp_path):
    def written(code, *flags):
        blessed.run("check", "--junit", tmp_path / "junit.xml", *flags, code=code)
        root = ElementTree.parse(tmp_path / "junit.xml").getroot()
        assert all(float(one.get("time")) >= 0 for one in root.iter() if one.tag.startswith("test"))
        return root

    assert written(0).get("tests") == "1"
    assert float(written(0, "--all")[0].get("time")) > 0
    blessed.server.answer = lambda call: Reply({"error": "No such key"}, 401)
    assert "No such key" in written(3, "--all").find(".//error").get("message")
    blessed.write("promptreg.yaml", "models: [")
    assert "promptreg.yaml" in written(2).find(".//error").get("message")


@pytest.mark.parametrize("start", ["function", "command"])
def test_an_app_prints_any_text_under_a_cp1252_console(project, monkeypatch, start):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    (project.folder / "prompts/order.yaml").unlink()
    project.write("app.py", "def run(question):\n    print('right 订单 é')\n    return 'right 订单 é'\n\nrun('')\n")
    how = {"function": "app.py:run", "command": [sys.executable, "-S", "app.py"]}
    project.configure(apps={"order": {start: how[start], "watch": ["app.py"]}}, samples=1)
    project.cases("a")
    assert project.check().cases["a"]["output"] == "right 订单 é"
