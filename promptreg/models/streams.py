"""Joining the events of a streamed reply into the reply that would have come without streaming.

Servers stray from the protocols, and clients forgive much. What such a client would act on must not be lost here.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from promptreg.core.data import as_text
from promptreg.core.errors import TransientError
from promptreg.models.replies import text_of

_BROKE_OFF = "the stream broke off before its end."


def events_in(stream: str) -> list[Any]:
    """Return the JSON of each `data:` line in a stream of server-sent events."""
    events = []
    for line in re.split(r"\r?\n", stream):
        if line.startswith("data:"):
            data = line.removeprefix("data:").strip()
            if data not in ("", "[DONE]"):
                events.append(json.loads(data))
    return events


@dataclass
class _CallPart:
    """A piece of a tool call in a chat's stream, or the pieces so far."""

    index: int | None
    id: str | None
    name: str
    arguments: str
    is_custom: bool

    @classmethod
    def from_dict(cls, piece: dict[str, Any]) -> "_CallPart":
        body = piece.get("function") or piece.get("custom") or {}
        arguments = body.get("arguments") or body.get("input") or ""  # some servers send an object, and not its text
        name = body.get("name") or ""
        return cls(piece.get("index"), piece.get("id"), name, as_text(arguments), bool(piece.get("custom")))

    def as_dict(self) -> dict[str, Any]:
        if self.is_custom:
            return {"custom": {"name": self.name, "input": self.arguments}}
        return {"function": {"name": self.name, "arguments": self.arguments}}

    def is_continued_by(self, piece: "_CallPart") -> bool:
        """True if a piece at this call's place belongs to it. Some servers give every call the same index, or none."""
        if not piece.name or not self.name:
            return True
        if piece.name != self.name:  # it is another call, unless the name itself comes in pieces
            return not (piece.id or self.arguments or piece.index is None)
        has_other_id = bool(piece.id) and piece.id != self.id
        if _is_json(self.arguments):
            return not (has_other_id or piece.arguments.strip())
        return bool(self.arguments) or not has_other_id

    def extend(self, piece: "_CallPart") -> None:
        if piece.name != self.name:  # some servers repeat it in every piece
            self.name += piece.name
        self.arguments += piece.arguments


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def whole_chat(events: list[Any]) -> Any:
    """Join a stream of OpenAI's chat protocol. Only its first choice is kept."""
    reply: dict[str, Any] = {}
    texts = {"content": "", "refusal": ""}
    calls: list[_CallPart] = []
    finish_reason = None
    for event in events:
        reply |= {key: value for key, value in event.items() if value}
        for choice in event.get("choices") or []:
            if choice.get("index"):
                continue
            finish_reason = choice.get("finish_reason") or finish_reason
            delta = choice.get("delta") or {}
            for key in texts:
                texts[key] += text_of(delta.get(key))
            for piece in _call_pieces(delta):
                _add_piece(calls, piece)
    if finish_reason is None and "error" not in reply:
        raise TransientError(_BROKE_OFF)
    message = {**texts, "tool_calls": [call.as_dict() for call in calls]}
    return reply | {"choices": [{"message": message, "finish_reason": finish_reason}]}


def _call_pieces(delta: dict[str, Any]) -> list[_CallPart]:
    pieces = delta.get("tool_calls") or []
    if not pieces and delta.get("function_call"):  # the protocol's older form
        pieces = [{"function": delta["function_call"]}]
    return [_CallPart.from_dict(piece) for piece in pieces]


def _add_piece(calls: list[_CallPart], piece: _CallPart) -> None:
    """Add a piece to the call that it continues, or else start a call with it."""
    at_its_index = [call for call in calls if piece.index in (None, call.index)]
    with_its_id = [call for call in at_its_index if piece.id and call.id == piece.id]
    candidates = with_its_id or at_its_index
    if candidates and candidates[-1].is_continued_by(piece):
        candidates[-1].extend(piece)
    else:
        calls.append(piece)


def whole_response(events: list[Any]) -> Any:
    """Join a stream of the Responses API, which ends with the whole reply or an error."""
    finished_items = []
    for event in events:
        kind = event.get("type")
        if kind == "error":
            return {"error": event.get("error") or event}
        if kind == "response.output_item.done":
            finished_items.append(event["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            reply = event["response"]
            return reply | {"output": reply.get("output") or finished_items}  # some servers do not repeat them
    raise TransientError(_BROKE_OFF)


def whole_message(events: list[Any]) -> Any:
    """Join a stream of Anthropic's Messages API."""
    message: dict[str, Any] = {}
    latest_blocks = {}  # by their index, which a gateway may use twice
    for event in events:
        kind = event["type"]
        if kind == "error":
            return {"error": event["error"]}
        if kind == "message_start":
            message = event["message"]
            message["content"] = message.get("content") or []
        elif kind == "content_block_start":
            latest_blocks[event["index"]] = event["content_block"]
            message["content"].append(event["content_block"])
        elif kind == "content_block_delta":
            _extend_block(latest_blocks[event["index"]], event["delta"])
        elif kind == "message_delta":
            counts = {key: count for key, count in (event.get("usage") or {}).items() if count is not None}
            usage = message.get("usage", {}) | counts
            message |= {**event["delta"], "usage": usage}
        elif kind == "message_stop":
            return message
    raise TransientError(_BROKE_OFF)


def _extend_block(block: dict[str, Any], delta: dict[str, Any]) -> None:
    """Add a piece to a block's text, or to its tool's input. That starts as an object, and goes on as JSON text."""
    if "text" in delta:
        block["text"] = block.get("text", "") + delta["text"]
    elif delta.get("partial_json"):
        so_far = block["input"] if isinstance(block.get("input"), str) else ""
        block["input"] = so_far + delta["partial_json"]
