"""Reading the answer in a web service's streamed reply: server-sent events, or JSON lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

from promptreg.checks.jsontext import MISSING, field
from promptreg.core.data import as_text
from promptreg.core.errors import EvaluationError, TransientError
from promptreg.core.redact import scrub
from promptreg.core.text import clip
from promptreg.models.transport import HttpReply

_END_MARK = "[DONE]"
_SSE_LINE = re.compile(r"(?:data|event|id|retry|):")
_LINE_BREAK = re.compile(r"\r\n|\r|\n")  # `splitlines` would also break at characters that an answer may hold
_REASONING = re.compile(r"reasoning|thinking")  # in the type of an event that is no part of the answer
_VERCEL_HEADER = "x-vercel-ai-data-stream"
_VERCEL_ERROR_CODE = "3"


def is_stream(reply: HttpReply) -> bool:
    """True for events or several lines of JSON. Not every service names its content's type, so the text decides."""
    lines = _lines(reply)
    if not lines:
        return False
    is_json_lines = len(lines) > 1 and isinstance(_json_or_missing(lines[0]), dict | list)
    return is_json_lines or bool(_SSE_LINE.match(lines[0])) or _VERCEL_HEADER in reply.headers


def streamed_text(reply: HttpReply) -> str:
    """Return the joined texts of server-sent events that are plain text. Any other reply is returned whole."""
    is_named_sse = reply.headers.get("content-type", "").lower().startswith("text/event-stream")
    if not (is_named_sse and _SSE_LINE.match(reply.text().lstrip())):  # some give that name to any streamed text
        return reply.text()
    texts = list(_sse_data(reply.text()))
    values = list(map(_json_or_missing, texts))
    if any(isinstance(value, dict) for value in values):
        return reply.text()
    if all(isinstance(value, str) for value in values):
        return "".join(values)
    return "".join(texts)


def streamed_field(reply: HttpReply, path: str) -> str:
    """Return the values at a path in each event of a stream, joined. Events that lack the path are passed over."""
    pieces = []
    for event in _json_events(reply):
        piece = field(event, path)
        if piece is MISSING or piece is None:
            _raise_if_error(event)
        elif not _REASONING.search(str(field(event, "type"))):
            pieces.append(as_text(piece))
    if not pieces:
        raise EvaluationError(f"no event of the reply has {path}: {_shown(reply.text())}")
    return "".join(pieces)


def _json_events(reply: HttpReply) -> Iterator[Any]:
    lines = _lines(reply)
    if _SSE_LINE.match(lines[0]):
        for data in _sse_data(reply.text()):
            yield from _json_in_event(data)
    elif _VERCEL_HEADER in reply.headers:
        yield from map(_vercel_part, lines)
    else:
        yield from map(_whole_json, lines)


def _lines(reply: HttpReply) -> list[str]:
    return [line for line in _LINE_BREAK.split(reply.text()) if line.strip()]


def _sse_data(stream: str) -> Iterator[str]:
    """Yield the data of each server-sent event. One that is named `error` is raised."""
    name = ""
    lines: list[str] = []
    for line in [*_LINE_BREAK.split(stream), ""]:
        key, _, value = line.partition(":")
        if key == "data" and value.strip() != _END_MARK:
            lines.append(value.removeprefix(" "))
        elif key == "event":
            name = value.strip()
        elif not line:
            if name == "error":
                raise _stream_error("\n".join(lines))
            if lines:
                yield "\n".join(lines)
            name = ""
            lines = []


def _json_in_event(data: str) -> list[Any]:
    """Return an event's JSON. A word such as "ping" has none, and lines with no blank one between them have several."""
    value = _json_or_missing(data)
    if value is not MISSING:
        return [value]
    return [_whole_json(line) for line in data.split("\n") if line.startswith("{")]


def _vercel_part(line: str) -> dict[str, Any]:
    """Return a line such as `0:"Hello"`, which the Vercel AI SDK wrote before version 5, as {"0": "Hello"}."""
    code, _, value = line.partition(":")
    return {"error" if code == _VERCEL_ERROR_CODE else code: _whole_json(value)}


def _raise_if_error(event: Any) -> None:
    """Raise for an event that reports an error, since what came before it is only part of an answer."""
    if isinstance(event, dict) and (event.get("error") or event.get("type") == "error"):
        raise _stream_error(as_text(event))


def _stream_error(words: str) -> EvaluationError:
    return TransientError(f"the stream reports an error: {_shown(words)}")


def _whole_json(text: str) -> Any:
    value = _json_or_missing(text)
    if value is MISSING:
        raise TransientError(f"the reply is not whole JSON: {_shown(text)}")
    return value


def _json_or_missing(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return MISSING


def _shown(text: str) -> str:
    return clip(" ".join(scrub(text).split()), 200)
