"""For generated requests and replies, the real SDKs see through the recorder what they see without it."""

import json

import agent_model
import anthropic
import ollama
import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import case
from servers import Reply, wait_until
from wired import wired

TEXT = st.text(max_size=20)
WORD = st.text("abcXYZ019-._~ /%&=+", min_size=1, max_size=8).map(lambda word: f"w{word}w")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)
HEADERS = st.dictionaries(st.sampled_from(["anthropic-beta", "openai-beta", "x-team", "x-request-id"]), WORD)
ERRORS = st.builds(
    lambda status, text, code: Reply({"error": {"message": text, "code": code, "type": "invalid"}}, status),
    st.sampled_from([400, 404, 413, 422]),
    TEXT,
    st.sampled_from(["context_length_exceeded", "content_filter", None]),
)
DECISIONS = TEXT | st.tuples(st.just("find"), st.dictionaries(TEXT, JSON, max_size=2)) | ERRORS
KEYS = ("authorization", "x-api-key", "api-key")
OF_THE_CONNECTION = ("host", "content-length", "accept-encoding", "connection")


@pytest.fixture
def recorder(project, tmp_path):
    """The recorder's address for an app that only waits, so that the test can make its calls."""
    address = tmp_path / "address"
    lines = f"""
        print(os.environ['ANTHROPIC_BASE_URL'], file=open({str(address)!r}, 'w'), flush=True)
        while os.path.exists({str(address)!r}):
            time.sleep(0.05)
    """
    wired(project, lines, [case("a", max_steps=1000)], default={"model": None, "seed": False})
    process = project.spawn("check")
    wait_until(lambda: address.exists() and address.read_text().endswith("\n"))
    yield address.read_text().strip()
    address.unlink()
    process.communicate()


def calls_to(address):
    """Return a function for each route of each SDK. It takes a text, whether to stream, and extra parts to send."""
    gpt = openai.OpenAI(base_url=f"{address}/v1", api_key="key", max_retries=0)
    claude = anthropic.Anthropic(base_url=address, api_key="key", max_retries=0)
    llama = ollama.Client(address)

    def asking(text):
        return {"model": "theirs", "messages": [{"role": "user", "content": text}]}

    return {
        "chat": lambda text, stream, more: gpt.chat.completions.with_raw_response.create(
            **asking(text), stream=stream, **more
        ),
        "responses": lambda text, stream, more: gpt.responses.with_raw_response.create(
            model="theirs", input=text, stream=stream, **more
        ),
        "embeddings": lambda text, stream, more: gpt.embeddings.with_raw_response.create(model="e", input=text, **more),
        "files": lambda text, stream, more: gpt.files.with_raw_response.list(after=text, **more | {"extra_body": None}),
        "messages": lambda text, stream, more: claude.messages.with_raw_response.create(
            **asking(text), max_tokens=9, stream=stream, **more
        ),
        "ollama": lambda text, stream, more: llama.chat(**asking(text), stream=stream),
    }


def seen_by_the_sdk(call, *arguments):
    """Return all that an SDK makes of a reply: its headers and what it parses, or the error that it raises."""
    try:
        result = call(*arguments)
        headers = dict(getattr(result, "headers", {}))
        parsed = result.parse() if headers else result
        events = [parsed] if hasattr(parsed, "model_dump") else list(parsed)
        return headers | {"date": None}, [event.model_dump(warnings=False) for event in events]
    except (openai.APIStatusError, anthropic.APIStatusError) as error:
        return type(error), error.body, dict(error.response.headers) | {"date": None}
    except ollama.ResponseError as error:
        return error.status_code, error.error


def seen_by_the_server(server):
    [call] = server.requests
    server.requests.clear()
    headers = {name: value for name, value in call.headers.items() if name not in (*KEYS, *OF_THE_CONNECTION)}
    return call.method, call.path, headers, json.dumps(call.body)


def play(server, decision, headers):
    """Have the server answer every route with one decision, and with these headers."""

    def from_ollama(call):
        said = {"content": decision}
        if not isinstance(decision, str):
            said = {"tool_calls": [{"function": {"name": decision[0], "arguments": decision[1]}}]}
        events = [{"message": {"role": "assistant", **said}, "done": done} for done in (False, True)]
        return Reply("\n".join(map(json.dumps, events if call.body["stream"] else events[1:])))

    def with_headers(route):
        def reply(call):
            made = decision if isinstance(decision, Reply) else route(call)
            return Reply(made.body, made.status, {"content-type": "application/json", **made.headers, **headers})

        return reply

    server.routes = {
        "/api/chat": from_ollama,
        "/v1/embeddings": lambda call: Reply({"data": [{"embedding": [0.5]}], "model": str(decision)}),
        "/v1/files": lambda call: Reply({"data": [{"id": str(decision)}], "has_more": False}),
    }
    agent_model.serve(server, lambda call: decision)
    server.routes = {path: with_headers(route) for path, route in server.routes.items()}
    server.requests.clear()


def test_the_sdks_and_the_server_see_the_same_with_and_without_the_recorder(project, recorder):
    direct = calls_to(project.server.url)
    recorded = calls_to(recorder)
    extras = st.fixed_dictionaries(
        {
            "extra_headers": HEADERS,
            "extra_query": st.dictionaries(WORD, TEXT, max_size=2),
            "extra_body": st.dictionaries(WORD, JSON, max_size=2),
        }
    )

    @settings(max_examples=120)
    @given(st.sampled_from(list(direct)), TEXT, st.booleans(), extras, DECISIONS, HEADERS)
    def sees_the_same(route, text, stream, more, decision, reply_headers):
        play(project.server, decision, reply_headers)
        without = seen_by_the_sdk(direct[route], text, stream, more), seen_by_the_server(project.server)
        through = seen_by_the_sdk(recorded[route], text, stream, more), seen_by_the_server(project.server)
        assert through == without

    sees_the_same()


def test_an_outage_reaches_the_sdk_as_it_came(project, recorder):
    play(project.server, Reply({"error": {"message": "Slow down.", "code": "rate_limit"}}, 429), {"retry-after": "1"})
    kind, body, headers = seen_by_the_sdk(calls_to(recorder)["chat"], "Hello", False, {})
    assert (kind, body["code"], headers["retry-after"]) == (openai.RateLimitError, "rate_limit", "1")
