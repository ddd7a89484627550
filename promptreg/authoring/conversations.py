"""Reading one logged conversation: a chat request in any of three protocols, or an OpenTelemetry GenAI span."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptreg.core.documents import parse_json
from promptreg.core.errors import ProjectError
from promptreg.core.message import Message
from promptreg.core.text import decode
from promptreg.models.protocols import CHAT, RESPONSES, messages_of

# Older instrumentations number each field of each message.
_NUMBERED = re.compile(r"(?:gen_ai\.prompt|llm\.input_messages)\.(\d+)\.(?:message\.)?(role|content)")
_EVENT = re.compile(r"gen_ai\.(system|user|assistant)\.message")
_START_OF_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_DEEPEST = 20  # levels of a document that are searched


def read_conversation(path: Path, content: bytes) -> list[Message]:
    """Return the file's conversation. A file that is not JSON is one user message.

    Each request of a trace repeats the one before, so the longest is taken.
    """
    text = decode(content, str(path))
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or _START_OF_JSON.match(text)
    if not is_json:
        return [Message("user", [text.strip()])]
    found = [messages for messages in _conversations(_parsed(text, str(path)), 0) if _questions(messages)]
    if not found:
        raise ProjectError(
            f"{path}: it has no user message. Give a chat request with `messages`, or a span with "
            "`gen_ai.input.messages`, which is only recorded when content capture is on."
        )
    openings = {_questions(messages)[0] for messages in found}
    if len(openings) > 1:
        remedy = "Keep one, or choose among many with `promptreg mine`."
        raise ProjectError(f"{path}: it has {len(openings)} different conversations. {remedy}")
    return max(found, key=len)


def _parsed(text: str, path: str) -> Any:
    """Return the JSON document, or the list of them if each line is one."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if all(line.startswith("{") for _, line in lines):
        return [parse_json(line, path, number) for number, line in lines]
    return parse_json(text, path)


def _questions(messages: list[Message]) -> list[str]:
    return [message.text for message in messages if message.role == "user" and message.text.strip()]


def _conversations(value: Any, depth: int) -> Iterator[list[Message]]:
    """Yield each conversation in the value, wherever it is nested."""
    value = _unwrapped(value)
    try:
        messages = _messages(value)
    except (LookupError, TypeError, AttributeError):  # something else, which only looks like a conversation
        messages = []
    if messages:
        yield messages
    elif depth < _DEEPEST and isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        for item in items:
            yield from _conversations(item, depth + 1)


def _unwrapped(value: Any) -> Any:
    """Return the value inside one of OTLP's typed values or lists of keys, or inside a string of JSON."""
    if isinstance(value, dict) and len(value) == 1:
        ((key, inner),) = value.items()
        if key.endswith("Value"):
            value = inner.get("values", []) if isinstance(inner, dict) else inner
    if isinstance(value, list) and value and all(map(_is_key_and_value, value)):
        return {str(pair["key"]): pair["value"] for pair in value}
    if isinstance(value, str) and value.startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _is_key_and_value(item: Any) -> bool:
    return isinstance(item, dict) and item.keys() == {"key", "value"}


def _plain(value: Any) -> Any:
    """Return a span's attribute, unwrapped at every depth. A message's own text stays text, even if it is JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict) and list(value) == ["stringValue"]:
        return value["stringValue"]
    value = _unwrapped(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value


def _messages(value: Any) -> list[Message]:
    """Return the messages of a list of messages or events, of a span's attributes, or of a request."""
    if isinstance(value, list):
        return _listed_messages(value)
    attribute = value.get("gen_ai.input.messages")
    if attribute is not None:
        return _messages(_plain(_unwrapped(attribute)))
    numbered = _numbered_messages(value)
    if numbered:
        return _listed_messages(numbered)
    if isinstance(value.get("messages"), list):
        return messages_of(CHAT, value)
    if isinstance(value.get("input"), str | list):
        return messages_of(RESPONSES, value)
    return []


def _listed_messages(items: list[Any]) -> list[Message]:
    if any(_EVENT.fullmatch(str(item.get("name"))) for item in items):
        items = list(_messages_in_events(items))
    messages = [message for item in items for message in _without_parts(item)]
    return messages_of(CHAT, {"messages": messages})


def _messages_in_events(events: list[Any]) -> Iterator[dict[str, Any]]:
    for event in events:
        named = _EVENT.fullmatch(event["name"])
        if named:
            attributes = _plain(event.get("attributes"))
            yield {"role": named[1], "content": attributes["content"]}


def _numbered_messages(attributes: dict[str, Any]) -> list[dict[str, Any]]:
    messages: dict[int, dict[str, Any]] = {}
    for name, value in attributes.items():
        numbered = _NUMBERED.fullmatch(name)
        if numbered:
            number, field = numbered.groups()
            messages.setdefault(int(number), {})[field] = _plain(value)
    return [messages[number] for number in sorted(messages)]


def _without_parts(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the chat protocol's messages for one of OpenTelemetry's, which has `parts`. Any other stays as it is."""
    parts = message.get("parts")
    if not isinstance(parts, list):
        yield message
        return
    for part in parts:
        if part.get("type") == "tool_call_response":
            result = part.get("response", part.get("result"))
            yield {"role": "tool", "tool_call_id": part.get("id") or "?", "content": result}
    text = "\n".join(part["content"] for part in parts if part.get("type") == "text")
    calls = [part for part in parts if part.get("type") == "tool_call"]
    yield {"role": message["role"], "content": text, "tool_calls": calls}
