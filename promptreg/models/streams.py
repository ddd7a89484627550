"""Joining the events of a streamed reply into the reply that would have come without streaming."""

import json
import re
from typing import Any

from promptreg.core.errors import TransientError


def events_in(stream: str) -> list[Any]:
    """Return the JSON of each `data:` line in a stream of server-sent events."""
    events = []
    for line in re.split(r"\r?\n", stream):
        if line.startswith("data:"):
            data = line.removeprefix("data:").strip()
            if data not in ("", "[DONE]"):
                events.append(json.loads(data))
    return events


def whole_chat(events: list[Any]) -> Any:
    """Join a stream of OpenAI's chat protocol. Only its first choice is kept."""
    reply: dict[str, Any] = {}
    message = {"content": "", "refusal": ""}
    calls: dict[int, dict[str, str]] = {}
    finish_reason = None
    for event in events:
        reply |= {key: value for key, value in event.items() if value}
        for choice in event.get("choices") or []:
            if choice.get("index"):
                continue
            finish_reason = choice.get("finish_reason") or finish_reason
            delta = choice.get("delta") or {}
            _append_texts(message, delta)
            for piece in delta.get("tool_calls") or []:
                index = piece.get("index", len(calls))
                call = calls.setdefault(index, {"name": "", "arguments": ""})
                _append_texts(call, piece.get("function") or {})
    if finish_reason is None and "error" not in reply:
        raise TransientError("the stream broke off before its end.")
    whole = {**message, "tool_calls": list(calls.values())}
    return reply | {"choices": [{"message": whole, "finish_reason": finish_reason}]}


def _append_texts(so_far: dict[str, str], delta: dict[str, Any]) -> None:
    for key in so_far:
        so_far[key] += delta.get(key) or ""


def whole_response(events: list[Any]) -> Any:
    """Join a stream of the Responses API, whose last event holds the whole reply or an error."""
    last = events[-1]
    if last.get("type") == "error":
        return {"error": last.get("error") or last}
    return last["response"]


def whole_message(events: list[Any]) -> Any:
    """Join a stream of Anthropic's Messages API."""
    last = events[-1]
    if last["type"] != "message_stop":
        return {"error": last.get("error") or {"message": "the stream broke off before its end"}}
    starts = [event for event in events if event["type"] == "message_start"]
    message = starts[0]["message"]
    blocks = {event["index"]: event["content_block"] for event in events if event["type"] == "content_block_start"}
    for event in events:
        if event["type"] == "content_block_delta":
            block = blocks[event["index"]]
            for key in ("text", "partial_json"):
                block[key] = block.get(key, "") + event["delta"].get(key, "")
        elif event["type"] == "message_delta":
            counts = {key: count for key, count in (event.get("usage") or {}).items() if count is not None}
            usage = message.get("usage", {}) | counts
            message |= {**event["delta"], "usage": usage}
    for block in blocks.values():
        block["input"] = block.get("partial_json") or block.get("input")
    return message | {"content": list(blocks.values())}
