"""What an app sends arrives as it was sent, and what the server answers comes back as it came."""

import itertools
import json

import httpx
import pytest
from projects import case
from servers import Reply, completion
from wired import message, only_sample, posts, response, wired

from promptreg.core.app_calls import AppRequest
from promptreg.models.routes import target_of
from promptreg.targets.app.masks import masked

DATE = r"\d{4}-\d\d-\d\d"
AZURE = "https://shop.openai.azure.com/openai"
DEPLOYMENT = f"{AZURE}/deployments/ours?api-version=1"


def test_other_requests_arrive_with_their_method_path_query_and_headers(project):
    project.server.fallback = lambda call: {}
    sent = [("GET", "files?after=x&a=%2F+b&a=2"), ("DELETE", "files/a%2Fb"), ("PUT", "odd/"), ("HEAD", "models/m")]
    lines = f"for method, path in {sent}: send(method, path, headers={{'x-team': 'café'}})\nreturn 'right'"
    wired(project, lines).check(code=0)
    arrived = [(call.method, call.path) for call in project.server.requests if call.headers.get("x-team") == "café"]
    assert arrived == [(method, f"/v1/{path}") for method, path in sent]


def test_a_call_differs_only_by_the_key_the_seed_and_the_model(project, monkeypatch):
    monkeypatch.setenv("MY_KEY", "the-models-key")
    project.server.answer = lambda call: Reply('data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\n\n')
    body = {"model": "theirs", "messages": [{"role": "user", "content": "cut \ud83d"}], "stream": True, "top_p": 1.0}
    lines = f"send('POST', 'chat/completions?x=1', {body!r}, {{'api-key': 'other', 'x-team': 'blue'}})\nreturn 'right'"
    wired(project, lines, default={"api_key_env": "MY_KEY"}).check(code=0)
    [call] = project.server.chats
    assert call.body == body | {"model": "m", "seed": call.seed}
    assert call.path == "/v1/chat/completions?x=1"
    headers = [call.headers.get(name) for name in ("authorization", "api-key", "x-team")]
    assert headers == ["Bearer the-models-key", None, "blue"]


def test_a_reply_from_the_cache_is_the_reply_that_came(project):
    content = json.dumps(completion("right, café"), indent=1, ensure_ascii=False)
    project.server.answer = lambda call: Reply(content, 201, {"x-request-id": "req_7"})
    lines = """
        reply = send('POST', 'chat/completions', {'messages': []})
        return json.dumps([reply.status, reply.headers['x-request-id'], reply.text])
    """
    wired(project, lines).check(code=0)
    again = project.check(code=0)
    assert again.run["calls"] == 0
    assert json.loads(only_sample(again)["output"]) == [201, "req_7", content]


@pytest.mark.parametrize(("status", "code"), [(400, "context_length_exceeded"), (404, "model_not_found")])
def test_an_app_gets_an_error_as_it_came_and_may_try_another_way(project, status, code):
    error = Reply({"error": {"message": "No.", "code": code}}, status, {"x-request-id": "req_7"})
    project.server.answer = lambda call: "right" if call.body["messages"] else error
    lines = """
        reply = send('POST', 'chat/completions', {'messages': []})
        return json.dumps([reply.status, reply.headers['x-request-id'], json.loads(reply.text), chat('shorter')])
    """
    output = only_sample(wired(project, lines).check(code=0))["output"]
    assert json.loads(output) == [status, "req_7", error.body, "right"]


def test_a_body_that_is_no_json_is_for_the_server_to_refuse(project):
    project.server.answer = lambda call: Reply({"error": "bad JSON"}, 400)
    result = wired(project, "send('POST', 'chat/completions', b'oops')\nreturn 'right'").check(code=3)
    assert "HTTP 400: bad JSON" in result.cases["a"]["reason"]


def test_a_redirect_of_a_download_leads_where_the_server_meant(project):
    project.server.routes["/v1/files/1/content"] = Reply("", 302, {"location": "/blobs/right"})
    result = wired(project, "return send('GET', 'files/1/content').headers['location']").check(code=0)
    assert only_sample(result)["output"] == f"{project.server.url}/blobs/right"


def test_a_paused_turn_is_the_apps_to_resume_and_is_cached(project):
    replies = iter([message("", "pause_turn"), message("right")])
    project.server.routes["/v1/messages"] = lambda call: next(replies)
    lines = "return post('messages', messages=[])['stop_reason'] + ' ' + claude('go on')"
    assert only_sample(wired(project, lines).check(code=0))["output"] == "pause_turn right"
    assert project.check(code=0).run["calls"] == 0


def test_a_response_in_the_background_is_traced_and_counted_once_it_is_fetched(project):
    polls = iter([response("", status="in_progress"), response("right")])
    project.server.routes["/v1/responses"] = response("", status="queued")
    project.server.routes["/v1/responses/resp_1"] = lambda call: next(polls)
    lines = """
        reply = post('responses', input=question, background=True)
        while reply['status'] != 'completed':
            reply = json.loads(send('GET', 'responses/' + reply['id']).text)
        return reply['output'][0]['content'][0]['text']
    """
    result = wired(project, lines).check(code=0)
    assert len(posts(project.server)) == 1
    assert [event["text"] for event in only_sample(result)["trace"]] == ["a", "right"]
    assert result.run["usage"][0]["input_tokens"] == 10


@pytest.mark.parametrize("sent", ["{'anthropic-beta': 'HOW'}", "{'x-tenant': 'HOW'}", "path='chat/completions?v=HOW'"])
def test_a_header_or_query_that_breaks_the_answer_is_a_regression(project, sent):
    project.server.answer = lambda call: "wrong" if "BAD" in f"{call.headers} {call.path}" else "right"
    wired(project, f"return chat(question, {sent})").release().replace("app/main.py", "HOW", "BAD")
    result = project.check(code=1)
    assert result.statuses == {"a": "regressed"}
    assert only_sample(result)["requests"] != project.baseline()["cases"]["a"]["requests"]


def test_headers_that_differ_on_every_run_cost_no_call(project):
    lines = """
        names = ['traceparent', 'x-request-id', 'idempotency-key', 'x-stainless-retry-count', 'user-agent']
        return chat(question, dict.fromkeys(names, str(time.time())) | {'x-now': time.time_ns()})
    """
    wired(project, lines, volatile=[r"\d{19}"])
    first = project.check(code=0)
    again = project.check(code=0)
    assert again.run["calls"] == 0
    assert only_sample(again)["requests"] == only_sample(first)["requests"]


def test_a_date_of_the_case_that_the_app_garbles_is_a_regression(project):
    project.server.answer = lambda call: "right" if "2026-03-04" in call.text else "wrong"
    booking = case("book", input="Book 2026-03-04")
    wired(project, "return chat(question)", [booking], volatile=[DATE]).release()
    project.replace("app/main.py", "chat(question)", r"chat(re.sub(r'-(\d\d)-(\d\d)', r'-\2-\1', question))")
    assert project.check(code=1).statuses == {"book": "regressed"}


@pytest.mark.parametrize(
    "inputs", [("2026-03-04", "2026-03-05"), ("2026/03/04", "2026/03/05")], ids=["sent", "derived"]
)
def test_cases_that_differ_only_in_volatile_text_get_their_own_answers(project, inputs):
    cases = [case(str(number), input=text) for number, text in enumerate(inputs)]
    result = wired(project, "return chat(question.replace('/', '-'))", cases, volatile=[DATE]).check(code=0)
    assert [row["output"] for row in result.cases.values()] == ["right about 2026-03-04", "right about 2026-03-05"]


def test_the_apps_own_date_is_masked_beside_the_cases(project, monkeypatch):
    monkeypatch.setenv("TODAY", "2026-01-01")
    booking = case("book", input="Book 2026-03-04")
    wired(project, "return chat(os.environ['TODAY'] + ' ' + question)", [booking], volatile=[DATE]).check(code=0)
    monkeypatch.setenv("TODAY", "2026-01-02")
    assert project.check(code=0).run["calls"] == 0


def test_a_part_of_a_number_of_the_case_is_not_the_cases():
    assert masked("12 and 1234", [r"\d+"], supplied="order 1234") == "<volatile> and 1234"


@pytest.mark.parametrize(
    ("status", "follow_up"),
    [
        (400, "post('responses', input='HOW', previous_response_id=first)"),
        (404, "post('responses', input=[{'type': 'item_reference', 'id': first}], user='HOW')"),
        (404, "json.loads(send('GET', 'responses/' + first + '?HOW').text)"),
    ],
)
def test_a_cached_reply_that_the_server_has_forgotten_is_asked_afresh(project, status, follow_up):
    ids = (f"resp_{number}" for number in itertools.count(100))
    known = []

    def respond(call):
        sent = f"{call.path} {call.body}"
        if "resp_" in sent and not any(each in sent for each in known):
            return Reply({"error": {"message": "Previous response not found."}}, status)
        known.append(next(ids))
        return response("right", known[-1])

    project.server.fallback = respond
    wired(project, f"first = post('responses', input=question)['id']\nreturn str({follow_up}['output'])").check(code=0)
    known.clear()
    project.replace("app/main.py", "HOW", "again")
    assert project.check(code=0).cases["a"]["passed"]


def test_a_call_in_a_conversation_that_the_server_keeps_is_never_cached(project):
    project.server.routes["/v1/responses"] = response("right")
    wired(project, "return str(post('responses', input=question, conversation='conv_1'))").check(code=0)
    assert project.check(code=0).run["calls"] == 1


@pytest.mark.parametrize(
    ("server", "sent", "model", "arrives"),
    [
        ("http://h/v1", "chat/completions", "m", "/v1/chat/completions"),
        ("http://h/v1", "openai/v1/chat/completions", "m", "/v1/chat/completions"),
        ("http://h/v1", "openai/deployments/theirs/embeddings?v=2", None, "/v1/embeddings?v=2"),
        ("http://h/v1", "api/chat", "m", "/api/chat"),
        ("http://h/v1?key=k&team=a", "v1/files?key=x&team=b", None, "/v1/files?team=b&key=k"),
        (DEPLOYMENT, "v1/chat/completions", "m", "/openai/deployments/ours/chat/completions?api-version=1"),
        (DEPLOYMENT, "v1/responses", "m", "/openai/responses?api-version=1"),
        (DEPLOYMENT, "openai/responses?api-version=2", "m", "/openai/responses?api-version=2"),
        (DEPLOYMENT, "openai/deployments/x/embeddings", None, "/openai/deployments/x/embeddings?api-version=1"),
        (f"{AZURE}/v1", "openai/deployments/x/chat/completions", "m", "/openai/deployments/m/chat/completions"),
        (f"{AZURE}/v1", "openai/deployments/x/chat/completions", None, "/openai/deployments/x/chat/completions"),
        (f"{AZURE}/v1", "v1/responses", "m", "/openai/v1/responses"),
    ],
)
def test_a_route_is_found_at_each_kind_of_server(server, sent, model, arrives):
    path, _, query = sent.partition("?")
    request = AppRequest("POST", path, query, {}, b"")
    assert target_of(request, httpx.URL(server), adds_v1=False, model=model) == arrives
