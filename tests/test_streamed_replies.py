"""A service's streamed reply is joined into one answer."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from servers import Reply
from test_endpoint import ask, use

from promptreg.core.errors import EvaluationError

SSE = {"content-type": "text/event-stream; charset=utf-8"}
VERCEL_4 = {"x-vercel-ai-data-stream": "v1"}


def events(*values, end="\n\n"):
    return "".join(f"data: {json.dumps(value, ensure_ascii=False)}{end}" for value in values)


def delta(text):
    return {"type": "text-delta", "delta": text}


STREAMS = {
    "events": (events({"type": "start"}, delta("ca"), delta(None), delta("fé")) + "data: [DONE]\n\n", SSE, "delta"),
    "no content type": (events(delta("ca"), delta("fé")), {}, "delta"),
    "no blank lines": (events(delta("ca"), delta("fé"), end="\n"), SSE, "delta"),
    "one event on several lines": ('data: {"delta":\ndata: "café"}\n\n', SSE, "delta"),
    "names, comments and pings": (
        ': hello\r\n\r\nevent: ping\r\ndata: ping\r\n\r\nid: 1\r\nevent: text\r\ndata:{"a": [{"b": "café"}]}\r\n\r\n',
        SSE,
        "a[0].b",
    ),
    "reasoning": (events({"type": "reasoning-delta", "delta": "Hm."}, delta("café")), SSE, "delta"),
    "JSON lines": ('{"m": {"t": "ca"}}\n{"m": {"t": "fé"}}\n{"done": true, "error": null}\n', {}, "m.t"),
    "the Vercel AI SDK before version 5": ('f:{"messageId":"1"}\n0:"ca"\n0:"fé"\nd:{}\n', VERCEL_4, "0"),
    "events of plain text": ("data: ca\n\ndata: fé\n\ndata: [DONE]\n\n", SSE, None),
    "events of JSON texts": (events("ca", "fé"), SSE, None),
    "plain text under the name of events": ("café", SSE, None),
}


@pytest.mark.parametrize(("stream", "headers", "output"), STREAMS.values(), ids=STREAMS)
def test_a_stream_is_joined(server, stream, headers, output):
    assert ask(server, Reply(stream, headers=headers), output=output) == "café"


def test_events_of_plain_text_keep_their_spaces_numbers_and_line_breaks(server):
    stream = "data: It is\n\ndata:  42\n\ndata: .\ndata: \n\ndata: Yes\n\n"
    assert ask(server, Reply(stream, headers=SSE)) == "It is 42.\nYes"


def test_events_of_json_are_left_whole_without_an_output(server):
    assert ask(server, Reply(events(delta("a")), headers=SSE)) == events(delta("a"))


def test_any_text_survives_being_streamed(server):
    @settings(max_examples=30)
    @given(st.lists(st.text(st.characters(codec="utf-8")) | st.sampled_from(["\u2028", "\x85", "[DONE]"]), min_size=2))
    def holds(pieces):
        lines = "\n".join(json.dumps(delta(piece), ensure_ascii=False) for piece in pieces)
        for stream in (events(*map(delta, pieces)), lines):
            assert ask(server, Reply(stream), output="delta") == "".join(pieces)

    holds()


@pytest.mark.parametrize(
    ("stream", "headers", "said"),
    [
        (events(delta("half"), {"type": "error", "errorText": "It broke."}), SSE, "reports an error: .*It broke"),
        (events(delta("half")) + "event: error\ndata: It broke.\n\n", SSE, "reports an error: It broke"),
        ('{"delta": "half"}\n{"error": "It broke."}\n', {}, "reports an error: .*It broke"),
        ('0:"half"\n3:"It broke."\n', VERCEL_4, "reports an error: .*It broke"),
        (events(delta("half")) + 'data: {"delta": "cut', SSE, "not whole JSON"),
        ('{"delta": "half"}\n{"delta": "cut', {}, "not whole JSON"),
        (events({"text": "elsewhere"}), SSE, "no event of the reply has delta: .*elsewhere"),
    ],
)
def test_a_stream_without_a_whole_answer_is_an_error(server, stream, headers, said):
    with pytest.raises(EvaluationError, match=said):
        ask(server, Reply(stream, headers=headers), output="delta")


def test_the_provider_http_reads_a_stream(project):
    project.server.routes["/ask"] = Reply(events(delta("ca"), delta("fé")), headers=SSE)
    use(project, {"provider": "http", "url": f"{project.server.url}/ask", "output": "delta"})
    assert project.check(code=0).cases["a"]["output"] == "café"
