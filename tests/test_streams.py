"""A stream is joined as tolerant clients join it."""

import pytest
from projects import case
from replies import message, response, said, stream, text
from servers import Reply
from test_apps import app, doing

from promptreg.core.errors import TransientError
from promptreg.models import protocols


def chat_stream(*deltas):
    events = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    return stream(*events, {"choices": [{"index": 0, "finish_reason": "stop"}]})


def piece(name=None, arguments="", **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


def joined(protocol, events):
    return protocols.answer_of(protocol, events, streamed=True).shown.splitlines()


TWO = ['find({"id": 7})', "refund({})"]
CHATS = {
    "interleaved": (
        [
            piece("find", '{"id"', index=0),
            piece("refund", "{", index=1),
            piece(None, ": 7}", index=0),
            piece(None, "}", index=1),
        ],
        TWO,
    ),
    "one index": ([piece("find", '{"id": 7}', index=0, id="a"), piece("refund", "{}", index=0, id="b")], TWO),
    "one index and no id": ([piece("find", '{"id": 7}', index=0), piece("refund", "{}", index=0)], TWO),
    "one index and one id": ([piece("find", '{"id": 7}', index=0, id="a"), piece("refund", index=0, id="a")], TWO),
    "one index, interleaved by id": (
        [
            piece("find", '{"id"', index=0, id="a"),
            piece("refund", index=0, id="b"),
            piece(None, ": 7}", index=0, id="a"),
        ],
        TWO,
    ),
    "no index": ([piece("find", id="a"), piece(None, '{"id": 7}'), piece("refund", id="b")], TWO),
    "the same tool twice": ([piece("find", '{"id": 7}', index=0)] * 2, ['find({"id": 7})'] * 2),
    "twice without arguments": ([piece("find", index=0, id="a"), piece("find", index=0, id="b")], ["find({})"] * 2),
    "the name in every piece": (
        [piece("find", part, index=0, id="a") for part in ("", '{"id"', ": 7}", "")],
        ['find({"id": 7})'],
    ),
    "a new id in every piece": (
        [piece("find", '{"id"', index=0, id="a"), piece(None, ": 7}", index=0, id="b")],
        ['find({"id": 7})'],
    ),
    "the name in pieces": ([piece("fi", index=0, id="a"), piece("nd", "{}", index=0)], ["find({})"]),
    "arguments as an object": ([piece("find", {"id": 7}, index=0), piece("refund", {}, index=0)], TWO),
    "a custom tool": (
        [{"tool_calls": [{"index": 0, "custom": part}]} for part in ({"name": "sql", "input": "DR"}, {"input": "OP"})],
        ["sql(DROP)"],
    ),
    "the older form": ([{"function_call": {"name": "find"}}, {"function_call": {"arguments": "{}"}}], ["find({})"]),
    "lists of content": (
        [{"content": [{"type": "thinking", "thinking": [text("Hm.")]}]}, {"content": [text("ri")]}, {"content": "ght"}],
        ["right"],
    ),
}


@pytest.mark.parametrize(("deltas", "expected"), CHATS.values(), ids=CHATS)
def test_a_chat_is_joined(deltas, expected):
    assert joined(protocols.CHAT, chat_stream(*deltas)) == expected


def test_the_second_of_two_calls_with_one_index_fails_not_tool_call(project):
    project.server.answer = lambda call: Reply(chat_stream(*CHATS["one index"][0]))
    source = doing(["return post('chat/completions', messages=[], stream=True)"])
    app(project, source, cases=[case("a", {"type": "not-tool-call", "value": "refund"})], settings={"samples": 1})
    assert "refund({})" in project.check(code=1).cases["a"]["reason"]


def test_a_response_whose_end_does_not_repeat_its_items_is_joined():
    done = {"type": "response.output_item.done", "item": said()}
    events = stream(done, {"type": "response.completed", "response": response()}, {"type": "ping"})
    assert joined(protocols.RESPONSES, events) == ["right"]


def test_a_message_keeps_the_blocks_of_its_start_and_those_that_share_an_index():
    uses = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in "abc"]
    starts = [{"type": "content_block_start", "index": 0, "content_block": use} for use in uses[1:]]
    events = stream({"type": "message_start", "message": message(uses[0])}, *starts, {"type": "message_stop"})
    assert joined(protocols.MESSAGES, events) == ["a({})", "b({})", "c({})"]


@pytest.mark.parametrize(
    ("protocol", "last"),
    [
        (protocols.CHAT, {"choices": [{"delta": {"content": "right"}}]}),
        (protocols.RESPONSES, {"type": "response.created", "response": response(status="in_progress")}),
        (protocols.MESSAGES, {"type": "message_start", "message": message()}),
    ],
)
def test_a_stream_without_its_end_is_worth_another_try(protocol, last):
    with pytest.raises(TransientError, match="broke off"):
        joined(protocol, stream(last))
