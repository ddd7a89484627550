"""Reading the three protocols that an app may speak: its requests, and the replies to them, streamed or not."""

import json
import re
from collections.abc import Iterator
from typing import Any

from promptreg.core.message import Message, ToolCall
from promptreg.core.trace import Answer
from promptreg.data import as_text, fingerprint
from promptreg.errors import TransientError
from promptreg.providers import anthropic, openai, responses
from promptreg.providers.replies import expecting

CHAT = "chat/completions"
RESPONSES = "responses"
MESSAGES = "messages"


def protocol_of(path: str) -> str | None:
    return next(
        (name for name in (CHAT, RESPONSES, MESSAGES) if path == name or (name == CHAT and path.endswith(f"/{name}"))),
        None,
    )


def messages_of(protocol: str, body: dict[str, Any]) -> list[Message]:
    system = body.get("instructions") or body.get("system")
    items = body.get("input" if protocol == RESPONSES else "messages") or []
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    return [
        *([Message("system", [_text(system)])] if system else []),
        *(message for item in items for message in _messages(item)),
    ]


def _messages(item: dict[str, Any]) -> Iterator[Message]:
    kind = item.get("type", "")
    content = item.get("content")
    if kind.endswith("_call_output"):
        yield Message("tool", [_text(item.get("output"))], tool_call_id=item.get("call_id") or "?")
    elif kind in ("function_call", "custom_tool_call"):
        call = ToolCall.from_dict(item if kind == "function_call" else {"custom": item})
        yield Message("assistant", [], {item.get("call_id", ""): call})
    elif "role" in item:
        blocks = content if isinstance(content, list) else []
        for block in (block for block in blocks if block.get("type") == "tool_result"):
            yield Message("tool", [_text(block.get("content"))], tool_call_id=block["tool_use_id"])
        calls = {call.get("id", ""): ToolCall.from_dict(call) for call in item.get("tool_calls") or []}
        calls |= {
            block["id"]: ToolCall(name=block["name"], arguments=block.get("input"))
            for block in blocks
            if block.get("type") == "tool_use"
        }
        text = _text(content)
        if text or calls or item.get("tool_call_id"):
            yield Message(item["role"], [text], calls, item.get("tool_call_id"))


def _text(content: Any) -> str:
    """Pictures and files are named, never kept."""
    if not isinstance(content, list):
        return "" if content is None else as_text(content)
    others = ("tool_use", "tool_result", "thinking", "redacted_thinking")
    return "".join(
        block.get("text") or f"[{block.get('type')} {fingerprint(block)}]"
        for block in content
        if block.get("type") not in others and block.get("text") != ""
    )


def answer_of(protocol: str, content: str, *, streamed: bool) -> Answer:
    with expecting("a whole reply", content):
        reply = _FROM_EVENTS[protocol](stream_events(content)) if streamed else json.loads(content)
        openai.raise_inner_error(reply)
        return {CHAT: openai.answer_of, RESPONSES: responses.answer_of, MESSAGES: anthropic.answer_of}[protocol](reply)


def stream_events(content: str) -> list[Any]:
    lines = [line[5:].strip() for line in re.split(r"\r?\n", content) if line.startswith("data:")]
    return [json.loads(line) for line in lines if line not in ("", "[DONE]")]


def _whole_chat(events: list[Any]) -> Any:
    reply: dict[str, Any] = {}
    message = {"content": "", "refusal": ""}
    calls = dict[int, dict[str, str]]()
    finish = None
    for event in events:
        reply |= {key: value for key, value in event.items() if value}
        for choice in (choice for choice in event.get("choices") or [] if not choice.get("index")):
            delta = choice.get("delta") or {}
            finish = choice.get("finish_reason") or finish
            message = {key: text + (delta.get(key) or "") for key, text in message.items()}
            for part in delta.get("tool_calls") or []:
                call = calls.get(index := part.get("index", len(calls)), {"name": "", "arguments": ""})
                calls[index] = {key: text + ((part.get("function") or {}).get(key) or "") for key, text in call.items()}
    if finish is None and "error" not in reply:
        raise TransientError("the stream broke off before its end.")
    return reply | {"choices": [{"message": {**message, "tool_calls": list(calls.values())}, "finish_reason": finish}]}


def _whole_response(events: list[Any]) -> Any:
    last = events[-1]
    return {"error": last.get("error") or last} if last.get("type") == "error" else last["response"]


def _whole_message(events: list[Any]) -> Any:
    if events[-1]["type"] != "message_stop":
        return {"error": events[-1].get("error") or {"message": "the stream broke off before its end"}}
    message = next(event["message"] for event in events if event["type"] == "message_start")
    blocks = {event["index"]: event["content_block"] for event in events if event["type"] == "content_block_start"}
    for event in events:
        if event["type"] == "content_block_delta":
            block = blocks[event["index"]]
            block |= {key: block.get(key, "") + event["delta"].get(key, "") for key in ("text", "partial_json")}
        elif event["type"] == "message_delta":
            counted = {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
            message |= {**event["delta"], "usage": message.get("usage", {}) | counted}
    return message | {
        "content": [block | {"input": block.get("partial_json") or block.get("input")} for block in blocks.values()]
    }


_FROM_EVENTS = {CHAT: _whole_chat, RESPONSES: _whole_response, MESSAGES: _whole_message}
