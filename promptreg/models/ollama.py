"""Ollama's own API, which unlike its /v1 can set the context size and refuse to cut a prompt."""

import json
from typing import Any

from msgspec import structs

from promptreg.core.data import fingerprint
from promptreg.core.errors import FatalError, RejectedError, TransientError
from promptreg.core.formats.identity import Identity
from promptreg.core.message import Message, Picture, ToolCall
from promptreg.core.trace import Answer, Request
from promptreg.models import servers
from promptreg.models.replies import expecting, text_of
from promptreg.models.turns import conversation_to_send, raw_chat_turn
from promptreg.models.web import WebProvider

# The parameters that are keys of the request itself. All others go under its `options`.
_TOP_LEVEL = ("format", "tools", "think", "keep_alive", "truncate", "shift", "logprobs", "top_logprobs")


class Ollama(WebProvider):
    """The provider `ollama`."""

    default_url = "http://127.0.0.1:11434"

    def identify(self, known: Identity) -> Identity:
        shown = self.web.probe("POST", "../api/show", {"model": self.model}, report_redirect=True)
        if not shown:
            raise FatalError(f"{self.web.origin} has no model {self.model}. Run `ollama pull {self.model}`.")
        return servers.identify_ollama(self.web, shown, known)

    def complete(self, request: Request) -> Answer:
        reply = self.web.json("POST", "../api/chat", _request_body(self.model, request))
        with expecting("a chat reply", reply):
            return answer_of(reply)

    def embed(self, texts: list[str]) -> tuple[list[list[float]], int]:
        reply = self.web.json("POST", "../api/embed", {"model": self.model, "input": texts})
        with expecting("a list of embeddings", reply):
            return reply["embeddings"], reply.get("prompt_eval_count") or 0


def _request_body(model: str, request: Request) -> dict[str, Any]:
    """Return the body of a chat. OpenAI's spellings of parameters are translated, so that one prompt serves both."""
    options = dict(request.params.get("options") or {})
    body: dict[str, Any] = {
        "model": model,
        "messages": _messages(conversation_to_send(request)),
        "stream": False,
        "truncate": False,  # by default Ollama cuts a prompt that is too long, so a different prompt would be tested
        "options": options,
    }
    for key, value in request.params.items():
        if key in _TOP_LEVEL:
            body[key] = value
        elif key == "response_format":
            body["format"] = _translate_response_format(value)
        elif key == "reasoning_effort":
            body.setdefault("think", False if value == "none" else value)
        elif key in ("max_tokens", "max_completion_tokens"):
            options["num_predict"] = value
        elif key == "stop" and isinstance(value, str):
            options[key] = [value]
        elif key != "options":
            options[key] = value
    if request.seed is not None:
        options["seed"] = request.seed
    if request.schema:
        body["format"] = request.schema
    return body


def _messages(conversation: list[Message]) -> list[dict[str, Any]]:
    tool_names = {call_id: call.name for message in conversation for call_id, call in message.tool_calls.items()}
    messages = []
    for message in conversation:
        messages += message.raw_turn.items if message.raw_turn else [_message(message, tool_names)]
    return messages


def _message(message: Message, tool_names: dict[str, str]) -> dict[str, Any]:
    """Return a message in Ollama's form.

    Pictures stand beside the text, a call's arguments are an object, and a result names its tool for the chat template.
    """
    images = [_image_data(picture) for picture in message.pictures]
    texts = [part for part in message.parts if isinstance(part, str)]
    sent = structs.replace(message, parts=texts).as_dict()
    if message.role == "developer":
        sent["role"] = "system"
    if message.tool_calls:
        sent["tool_calls"] = [
            {"id": call_id, "function": {"name": call.name, "arguments": call.arguments}}
            for call_id, call in message.tool_calls.items()
        ]
    if images:
        sent["images"] = images
    tool_name = tool_names.get(message.tool_call_id or "")
    if tool_name:
        sent["tool_name"] = tool_name
    return sent


def _image_data(picture: Picture) -> str:
    if not picture.inline:
        raise RejectedError("Ollama fetches no picture from an address. Name a file with file:// instead.")
    _, data = picture.inline
    return data


def _translate_response_format(response_format: Any) -> Any:
    """Return the value of Ollama's `format` for OpenAI's `response_format`: a schema, "json", or None."""
    if not isinstance(response_format, dict):
        return response_format
    named_schema = response_format.get("json_schema") or {}
    if named_schema.get("schema"):
        return named_schema["schema"]
    return "json" if response_format.get("type") == "json_object" else None


def messages_of(body: dict[str, Any]) -> list[Message]:
    """Return the conversation in an app's request for a chat or a text. A result belongs to the next open call."""
    written = body.get("messages") or [
        {"role": "system", "content": body.get("system")},
        {"role": "user", "content": body.get("prompt"), "images": body.get("images")},
    ]
    messages = []
    open_calls: list[str] = []
    for place, item in enumerate(written):
        pictures = [f"[image {fingerprint(image)}]" for image in item.get("images") or []]
        text = "".join([item.get("content") or "", *pictures])
        made = item.get("tool_calls") or []
        calls = {call.get("id") or f"{place}.{number}": ToolCall.from_dict(call) for number, call in enumerate(made)}
        open_calls = list(calls) or open_calls
        if item["role"] == "tool":
            next_open = open_calls.pop(0) if open_calls else "?"
            messages.append(Message("tool", [text], tool_call_id=item.get("tool_call_id") or next_open))
        elif text or calls:
            messages.append(Message(item["role"], [text], calls))
    return messages


def whole_reply(content: str) -> dict[str, Any]:
    """Return the reply to a request for a chat or a text as a chat's, joined if it came as lines of JSON."""
    try:
        events = [json.loads(content)]
    except ValueError:
        events = [json.loads(line) for line in content.split("\n") if line.strip()]
    pieces = [event.get("message") or {"content": event.get("response")} for event in events]
    text = "".join(piece.get("content") or "" for piece in pieces)
    calls = [call for piece in pieces for call in piece.get("tool_calls") or []]
    return {**events[-1], "message": {"content": text, "tool_calls": calls}}


def answer_of(reply: dict[str, Any]) -> Answer:
    """Return the answer in the reply to a chat."""
    if reply.get("done") is False:
        raise TransientError("the answer broke off before Ollama was done.")
    message = reply["message"]
    calls = [ToolCall.from_dict(call) for call in message.get("tool_calls") or []]
    return Answer(
        output=text_of(message.get("content")),
        tool_calls=calls,
        finish_reason="tool_calls" if calls else reply.get("done_reason"),
        model=reply.get("model"),
        input_tokens=reply.get("prompt_eval_count"),
        output_tokens=reply.get("eval_count"),
        raw_turn=raw_chat_turn(message),
    )
