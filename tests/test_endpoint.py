"""Asking a web service: every provider reads a reply's charset, and names the address that a redirect leads to."""

import contextlib
import json

import pytest
import yaml
from forges import GitLab
from servers import Reply, completion

from promptreg.core.errors import EvaluationError, FatalError
from promptreg.models.endpoint import EndpointSettings, HttpEndpoint

MOVED = Reply("", 307, {"location": "/new/ask?token=hunter2"})


def ask(server, reply, **settings):
    """Returns the answer of an endpoint that belongs to no model, as an app's service would."""
    server.routes["/ask"] = reply
    usual = {"owner": 'app "shop"', "method": "POST", "headers": {}, "body": {}, "output": None, "timeout": 5}
    endpoint = HttpEndpoint(f"{server.url}/ask", EndpointSettings(**usual | settings))
    with contextlib.closing(endpoint):
        return endpoint.ask({"input": "café"}).output


def use(project, model):
    project.write("promptreg.yaml", yaml.safe_dump({"models": {"default": model}, "samples": 1, "retries": 0}))
    project.cases({"id": "a", "input": "a", "assert": [{"type": "contains", "value": "caf"}]})


def test_an_endpoint_sends_its_method_headers_and_body(new_server):
    server = new_server()
    ask(server, Reply("fine"), method="PUT", headers={"X-Team": "blue"}, body={"message": "A {{ input }}"})
    (call,) = server.requests
    assert (call.method, call.headers["x-team"], call.body) == ("PUT", "blue", {"message": "A café"})


@pytest.mark.parametrize(
    ("content_type", "encoding"),
    [
        ("text/plain; charset=iso-8859-1", "latin-1"),
        ('text/plain;Charset="Windows-1252"', "cp1252"),
        ("text/plain; charset=utf-16", "utf-16"),
        ("text/plain; charset=utf-8", "utf-8-sig"),
        ("text/plain; charset=unheard-of", "utf-8"),
        ("text/plain", "utf-8"),
    ],
)
@pytest.mark.parametrize(("text", "output"), [("café", None), ('{"answer": {"text": "café"}}', "answer.text")])
def test_a_reply_is_read_in_the_charset_that_it_names(new_server, content_type, encoding, text, output):
    reply = Reply(text.encode(encoding), headers={"content-type": content_type})
    assert ask(new_server(), reply, output=output) == "café"


def test_an_error_is_read_in_its_charset_too(new_server):
    reply = Reply("trop pressé".encode("latin-1"), 400, {"content-type": "text/plain; charset=iso-8859-1"})
    with pytest.raises(EvaluationError, match="HTTP 400: trop pressé"):
        ask(new_server(), reply)


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_is_not_followed_and_names_the_new_address_without_its_query(new_server, status):
    server = new_server()
    with pytest.raises(FatalError) as raised:
        ask(server, Reply("", status, MOVED.headers))
    assert str(raised.value) == (
        f"HTTP {status}: the server redirects to {server.url}/new/ask, and promptreg follows no redirect. "
        "Correct `url`."
    )


@pytest.mark.parametrize(("status", "advice"), [(400, "`body`"), (401, "`headers`"), (404, "`url`")])
def test_advice_names_a_key_that_an_endpoint_has(new_server, status, advice):
    with pytest.raises(EvaluationError, match=advice):
        ask(new_server(), Reply("bad seed", status))


@pytest.mark.parametrize("provider", ["http", "promptfoo", "openai"])
def test_each_provider_reads_the_charset(project, provider):
    is_endpoint = provider != "openai"
    text = "café" if is_endpoint else json.dumps(completion("café"), ensure_ascii=False)
    reply = Reply(text.encode("latin-1"), headers={"content-type": "text/plain; charset=iso-8859-1"})
    project.server.routes = {"/ask": reply, "/v1/chat/completions": reply}
    use(project, {"provider": provider, "url": f"{project.server.url}/ask"} if is_endpoint else project.model())
    assert project.check(code=0).cases["a"]["output"] == "café"


@pytest.mark.parametrize(
    ("provider", "key"),
    [("http", "url"), ("promptfoo", "url"), ("openai", "base_url"), ("anthropic", "base_url"), ("ollama", "base_url")],
)
def test_each_provider_names_the_new_address_and_its_own_key(project, provider, key):
    project.server.answer = project.server.fallback = lambda call: MOVED
    model = {"provider": provider, key: project.server.url}
    if key == "base_url":
        model |= {"model": "m", "params": {"max_tokens": 9}}
    use(project, model)
    said = " ".join(project.check(code=3).out.split())
    assert f"redirects to {project.server.url}/new/ask, and promptreg follows no redirect. Correct `{key}`." in said


def test_a_forge_s_redirect_names_the_new_address(project, new_server, monkeypatch):
    server = new_server()
    for name, value in GitLab(server).env.items():
        monkeypatch.setenv(name, value)
    server.reply = lambda call: MOVED
    assert f"{server.url}/new/ask" in project.run("check", "--comment", code=0).out
