"""Reading one logged conversation: a chat request in any of three protocols, or an OpenTelemetry GenAI span."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptreg.core.message import Message
from promptreg.errors import ProjectError
from promptreg.project.documents import parse_json
from promptreg.providers.protocols import CHAT, RESPONSES, messages_of
from promptreg.text import decode

# Older instrumentations number each field of each message.
_NUMBERED = re.compile(r"(?:gen_ai\.prompt|llm\.input_messages)\.(\d+)\.(?:message\.)?(role|content)")
_EVENT = re.compile(r"gen_ai\.(system|user|assistant)\.message")


def read_conversation(path: Path, content: bytes) -> list[Message]:
    """The longest in the file, since each request of a trace repeats the one before. Other text is one user message."""
    text = decode(content, str(path))
    if not (path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\[\s*)?\{\s*"', text)):
        return [Message("user", [text.strip()])]
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    is_lines = all(line.startswith("{") for _, line in lines)
    documents = [parse_json(line, str(path), at) for at, line in lines] if is_lines else parse_json(text, str(path))
    found = [messages for messages in _conversations(documents, 0) if _questions(messages)]
    if not found:
        raise ProjectError(
            f"{path}: it has no user message. Give a chat request with `messages`, or a span with "
            "`gen_ai.input.messages`, which is only recorded when content capture is on."
        )
    openings = list(dict.fromkeys(_questions(messages)[0] for messages in found))
    if openings[1:]:
        remedy = "Keep one, or choose among many with `promptreg mine`."
        raise ProjectError(f"{path}: it has {len(openings)} different conversations. {remedy}")
    return max(found, key=len)


def _questions(messages: list[Message]) -> list[str]:
    return [message.text for message in messages if message.role == "user" and message.text.strip()]


def _conversations(value: Any, depth: int) -> Iterator[list[Message]]:
    value = _unwrapped(value)
    with contextlib.suppress(LookupError, TypeError, AttributeError):  # something else that looks like one
        messages = _messages(value)
        if messages:
            yield messages
            return
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    for item in inner if depth < 20 else ():
        yield from _conversations(item, depth + 1)


def _unwrapped(value: Any) -> Any:
    """JSON within a string, and OTLP's typed values and lists of keys, as plain values."""
    if isinstance(value, dict) and len(value) == 1 and (key := next(iter(value))).endswith("Value"):
        value = value[key].get("values", []) if isinstance(value[key], dict) else value[key]
    if (
        isinstance(value, list)
        and value
        and all(isinstance(one, dict) and one.keys() == {"key", "value"} for one in value)
    ):
        return {str(one["key"]): one["value"] for one in value}
    if isinstance(value, str) and value.startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _plain(value: Any) -> Any:
    """Of a structured attribute. A message's own text stays text, even if it is JSON."""
    if isinstance(value, dict) and list(value) == ["stringValue"]:
        return value["stringValue"]
    value = value if isinstance(value, str) else _unwrapped(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value


def _messages(value: Any) -> list[Message]:
    if isinstance(value, list):
        if any(_EVENT.fullmatch(str(event.get("name"))) for event in value):
            said = ((_EVENT.fullmatch(event["name"]), _plain(event.get("attributes"))) for event in value)
            value = [{"role": role[1], "content": fields["content"]} for role, fields in said if role]
        return messages_of(CHAT, {"messages": [new for item in value for new in _without_parts(item)]})
    attribute = value.get("gen_ai.input.messages")
    if attribute is not None:
        return _messages(_plain(_unwrapped(attribute)))
    numbered: dict[int, dict[str, Any]] = {}
    for field in filter(None, map(_NUMBERED.fullmatch, value)):
        numbered.setdefault(int(field[1]), {})[field[2]] = _plain(value[field[0]])
    if numbered:
        return _messages([numbered[place] for place in sorted(numbered)])
    if isinstance(value.get("messages"), list):
        return messages_of(CHAT, value)
    return messages_of(RESPONSES, value) if isinstance(value.get("input"), str | list) else []


def _without_parts(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """OpenTelemetry's message, which has `parts`, as the chat protocol's."""
    parts = message.get("parts")
    if not isinstance(parts, list):
        yield message
        return
    for part in parts:
        if part.get("type") == "tool_call_response":
            yield {
                "role": "tool",
                "tool_call_id": part.get("id") or "?",
                "content": part.get("response", part.get("result")),
            }
    text = "\n".join(part["content"] for part in parts if part.get("type") == "text")
    yield {"role": message["role"], "content": text, "tool_calls": [p for p in parts if p.get("type") == "tool_call"]}
