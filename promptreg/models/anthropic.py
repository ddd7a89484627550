"""Anthropic's Messages API."""

import itertools
from typing import Any
from urllib.parse import quote

from promptreg.core.errors import ProjectError, RejectedError
from promptreg.core.formats.identity import Identity
from promptreg.core.message import Message, Picture, ToolCall
from promptreg.core.trace import Answer, Request
from promptreg.models.replies import expecting, text_of
from promptreg.models.web import WebProvider

API_VERSION = "2026-10-21"  # as the maker's SDK sends it, with the key as a bearer token
_FINISH_REASONS = {  # each stop reason in the words of OpenAI's chat protocol
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
    "refusal": "content_filter",
}
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")  # they do not overlap


class Anthropic(WebProvider):
    """The provider `anthropic`."""

    default_url = "https://api.anthropic.com"
    takes_empty_answers = False

    def protocol_headers(self, url: str) -> dict[str, str]:
        return {"anthropic-version": API_VERSION, **super().protocol_headers(url)}

    def identify(self, known: Identity) -> Identity:
        card = self.web.probe("GET", f"../v1/models/{quote(self.model)}")
        return known.learn("the server's /v1/models", served=card.get("id"))

    def complete(self, request: Request) -> Answer:
        if "max_tokens" not in request.params:
            raise ProjectError(f'model "{self.setup.name}": Anthropic requires max_tokens. Add it under params.')
        reply = self.web.json("POST", "../v1/messages", _request_body(self.model, request))
        with expecting("a message", reply):
            return answer_of(reply)


def _request_body(model: str, request: Request) -> dict[str, Any]:
    conversation = request.conversation
    if any(message.pictures for message in conversation if _is_system(message)):
        raise RejectedError("Anthropic takes no picture in a system message. Move it to a user message.")
    # A later system message stays in its place. A model that takes none there refuses the request.
    system = list(itertools.takewhile(_is_system, conversation))
    messages = [_message(message) for message in conversation[len(system) :]]
    body: dict[str, Any] = {"model": model, "messages": messages, **request.params}
    if system:
        body["system"] = "\n\n".join(message.text for message in system)
    if request.schema:
        structured = {"format": {"type": "json_schema", "schema": request.schema}}
        body["output_config"] = body.get("output_config", {}) | structured
    return body


def _is_system(message: Message) -> bool:
    return message.role in ("system", "developer")


def _message(message: Message) -> dict[str, Any]:
    if _is_system(message):
        return {"role": "system", "content": message.text}
    if message.tool_call_id:
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.text}
        return {"role": "user", "content": [result]}
    if not message.tool_calls:
        return {"role": message.role, "content": message.blocks(_image_block)}
    blocks: list[dict[str, Any]] = []
    if message.text.strip():
        blocks.append({"type": "text", "text": message.text})
    for call_id, call in message.tool_calls.items():
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        blocks.append({"type": "tool_use", "id": call_id, "name": call.name, "input": arguments})
    return {"role": message.role, "content": blocks}


def _image_block(picture: Picture) -> dict[str, Any]:
    if not picture.inline:
        return {"type": "image", "source": {"type": "url", "url": picture.url}}
    media_type, data = picture.inline
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def answer_of(reply: dict[str, Any]) -> Answer:
    """Return the answer in a reply of the Messages API."""
    stop_reason: Any = reply.get("stop_reason")
    usage = reply.get("usage") or {}
    return Answer(
        output=text_of(reply["content"]),
        tool_calls=[tool_call_of(block) for block in reply["content"] if block["type"] == "tool_use"],
        refused=stop_reason == "refusal",
        finish_reason=_FINISH_REASONS.get(stop_reason, stop_reason),
        model=reply.get("model"),
        input_tokens=sum(usage.get(key) or 0 for key in _INPUT_COUNTS) if usage else None,
        output_tokens=usage.get("output_tokens"),
        cached_input_tokens=usage.get("cache_read_input_tokens") or None,
        cache_write_tokens=usage.get("cache_creation_input_tokens") or None,
    )


def tool_call_of(block: dict[str, Any]) -> ToolCall:
    """Return the call in a `tool_use` block."""
    return ToolCall(name=block["name"], arguments=block.get("input"))
