"""Anthropic's Messages API."""

import itertools
from typing import Any
from urllib.parse import quote

from promptreg.core.message import Message, Picture, ToolCall
from promptreg.core.trace import Answer, Request
from promptreg.errors import ProjectError, RejectedError
from promptreg.formats.identity import Identity
from promptreg.providers.replies import expecting, text_of
from promptreg.providers.web import WebProvider

API_VERSION = "2026-10-21"  # as the maker's SDK sends it, with the key as a bearer token
_FINISH = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
    "refusal": "content_filter",
}


def _image(picture: Picture) -> dict[str, Any]:
    inline = picture.inline
    if inline:
        return {"type": "image", "source": {"type": "base64", "media_type": inline[0], "data": inline[1]}}
    return {"type": "image", "source": {"type": "url", "url": picture.url}}


def _is_system(message: Message) -> bool:
    return message.role in ("system", "developer")


def _message(message: Message) -> dict[str, Any]:
    if _is_system(message):
        return {"role": "system", "content": message.text}
    if message.tool_call_id:
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.text}
        return {"role": "user", "content": [result]}
    if not message.tool_calls:
        return {"role": message.role, "content": message.blocks(_image)}
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    calls = message.tool_calls.items()
    uses = [
        {
            "type": "tool_use",
            "id": key,
            "name": call.name,
            "input": call.arguments if isinstance(call.arguments, dict) else {},
        }
        for key, call in calls
    ]
    return {"role": message.role, "content": [*text, *uses]}


class Anthropic(WebProvider):
    default_url = "https://api.anthropic.com"
    takes_empty_answers = False

    def headers(self, url: str) -> dict[str, str]:
        return {"anthropic-version": API_VERSION, **super().headers(url)}

    def identify(self, known: Identity) -> Identity:
        served = self.web.probe(f"../v1/models/{quote(self.model)}").get("id")
        return known.learn("the server's /v1/models", served=served)

    def complete(self, request: Request) -> Answer:
        if "max_tokens" not in request.params:
            raise ProjectError(f'model "{self.setup.name}": Anthropic requires max_tokens. Add it under params.')
        conversation = request.conversation
        if any(message.pictures for message in conversation if _is_system(message)):
            raise RejectedError("Anthropic takes no picture in a system message. Move it to a user message.")
        # A later system message stays in its place. A model that takes none there refuses the request.
        system = list(itertools.takewhile(_is_system, conversation))
        chat = [_message(message) for message in conversation[len(system) :]]
        body: dict[str, Any] = {"model": self.model, "messages": chat, **request.params}
        if system:
            body["system"] = "\n\n".join(message.text for message in system)
        if request.schema:
            structured = {"format": {"type": "json_schema", "schema": request.schema}}
            body["output_config"] = body.get("output_config", {}) | structured
        reply = self.web.json("POST", "../v1/messages", body)
        with expecting("a message", reply):
            return answer_of(reply)


def answer_of(reply: dict[str, Any]) -> Answer:
    stop: Any = reply.get("stop_reason")
    usage = reply.get("usage") or {}
    read = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return Answer(
        output=text_of(reply["content"]),
        tool_calls=[
            ToolCall(name=block["name"], arguments=block.get("input"))
            for block in reply["content"]
            if block["type"] == "tool_use"
        ],
        refused=stop == "refusal",
        finish_reason=_FINISH.get(stop, stop),
        model=reply.get("model"),
        input_tokens=sum(usage.get(key) or 0 for key in read) if usage else None,
        output_tokens=usage.get("output_tokens"),
        cached_input_tokens=usage.get("cache_read_input_tokens") or None,
        cache_write_tokens=usage.get("cache_creation_input_tokens") or None,
    )
