"""Anthropic's Messages API."""

import itertools
from typing import Any
from urllib.parse import quote

from msgspec import UNSET, UnsetType, structs

from promptreg.core.errors import EvaluationError, ProjectError, RejectedError
from promptreg.core.formats.identity import Identity
from promptreg.core.message import Message, Picture, RawTurn, ToolCall
from promptreg.core.trace import Answer, Event, Request, totals
from promptreg.models.replies import expecting, extra_usage, result_text, text_of
from promptreg.models.turns import conversation_to_send
from promptreg.models.web import WebProvider
from promptreg.project.provider_params import for_provider

API_VERSION = "2026-10-21"  # as the maker's SDK sends it, with the key as a bearer token
_VERSION_WITH_SAMPLING = "2023-06-01"  # the last that takes the parameters below
_SAMPLING_PARAMS = {"temperature", "top_p", "top_k"}
_PAUSES = ("pause_turn", "compaction")  # the stop reasons after which a turn is sent back to be continued
_MOST_PARTS = 10  # the requests that one turn may take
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
        body = _request_body(self.model, request)
        if "max_tokens" not in body:
            raise ProjectError(f'model "{self.setup.name}": Anthropic requires max_tokens. Add it under params.')
        return self._whole_turn(body)

    def _whole_turn(self, body: dict[str, Any]) -> Answer:
        """Return the answer to a request. A turn that the service pauses, while it runs its tools, is continued."""
        blocks: list[dict[str, Any]] = []
        parts: list[Answer] = []
        while len(parts) < _MOST_PARTS:
            messages = body["messages"]
            if parts:
                self.setup.count_call()
                messages = [*messages, _assistant_message(blocks)]
            reply = self.web.json("POST", "../v1/messages", body | {"messages": messages}, self._version_for(body))
            with expecting("a message", reply):
                blocks += reply["content"]
                parts.append(answer_of(reply | {"content": blocks}))
            if reply.get("stop_reason") not in _PAUSES:
                return structs.replace(parts[-1], **totals(parts))
        raise EvaluationError(f"the turn still ends with {parts[-1].finish_reason} after {_MOST_PARTS} requests.")

    def _version_for(self, body: dict[str, Any]) -> dict[str, str]:
        """Return the header that asks for the older version, if the request needs it and the config names none."""
        is_configured = "anthropic-version" in map(str.lower, self.settings.headers)
        if is_configured or _SAMPLING_PARAMS.isdisjoint(body):
            return {}
        return {"anthropic-version": _VERSION_WITH_SAMPLING}


def _request_body(model: str, request: Request) -> dict[str, Any]:
    conversation = conversation_to_send(request)
    if any(message.pictures for message in conversation if _is_system(message)):
        raise RejectedError("Anthropic takes no picture in a system message. Move it to a user message.")
    # A later system message stays in its place. A model that takes none there refuses the request.
    system = list(itertools.takewhile(_is_system, conversation))
    messages = [_message(message) for message in conversation[len(system) :]]
    body: dict[str, Any] = {"model": model, "messages": messages, **_own_params(request.params)}
    if system:
        body["system"] = "\n\n".join(message.text for message in system)
    if request.schema:
        structured = {"format": {"type": "json_schema", "schema": request.schema}}
        body["output_config"] = body.get("output_config", {}) | structured
    return body


def _own_params(written: dict[str, Any]) -> dict[str, Any]:
    """Return the parameters with OpenAI's spellings translated, so that one prompt serves both services."""
    params = for_provider(written, "anthropic")
    if "output_config" in written:  # a translated response_format joins it
        params["output_config"] = written["output_config"] | params["output_config"]
    is_parallel = params.pop("parallel_tool_calls", True)
    tool_choice = params.get("tool_choice", {"type": "auto"})
    if not is_parallel and params.get("tools") and tool_choice.get("type") != "none":
        params["tool_choice"] = tool_choice | {"disable_parallel_tool_use": True}
    return params


def _is_system(message: Message) -> bool:
    return message.role in ("system", "developer")


def _message(message: Message) -> dict[str, Any]:
    if message.raw_turn:
        return message.raw_turn.items[0]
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
    finish_reason = _FINISH_REASONS.get(stop_reason, stop_reason)
    blocks = reply["content"]
    usage = reply.get("usage") or {}
    cache_writes = usage.get("cache_creation") or {}
    tool_use = usage.get("server_tool_use") or {}
    return Answer(
        output=text_of(blocks),
        tool_calls=[tool_call_of(block) for block in blocks if block["type"] == "tool_use"],
        refused=stop_reason == "refusal",
        finish_reason=finish_reason,
        model=reply.get("model"),
        input_tokens=sum(usage.get(key) or 0 for key in _INPUT_COUNTS) if usage else None,
        output_tokens=usage.get("output_tokens"),
        cached_input_tokens=usage.get("cache_read_input_tokens") or None,
        cache_write_tokens=usage.get("cache_creation_input_tokens") or None,
        hosted=_hosted_events(blocks) or UNSET,
        raw_turn=UNSET if finish_reason == "length" else _raw_turn(blocks),  # half a block would be refused
        extra_usage=extra_usage(
            cache_write_1h_tokens=cache_writes.get("ephemeral_1h_input_tokens"),
            web_searches=tool_use.get("web_search_requests"),
        ),
    )


def tool_call_of(block: dict[str, Any]) -> ToolCall:
    """Return the call in a block that uses a tool."""
    return ToolCall.from_dict({"name": block["name"], "arguments": block.get("input")})


def _hosted_events(blocks: list[dict[str, Any]]) -> list[Event]:
    """Return the calls that the service ran itself, in blocks such as `mcp_tool_use`, and their results."""
    names = {}  # of the tools, by their calls' ids
    events = []
    for block in blocks:
        if block["type"].endswith("_tool_use"):
            call = tool_call_of(block)
            names[block.get("id")] = call.name
            events.append(Event(kind="tool_call", name=call.name, arguments=call.arguments))
        elif block["type"].endswith("_tool_result"):
            name = names.get(block.get("tool_use_id"))
            events.append(Event(kind="tool_result", name=name, text=result_text(block.get("content"))))
    return events


def _raw_turn(blocks: list[dict[str, Any]]) -> RawTurn | UnsetType:
    """Return the turn that these blocks make, unless it is only text."""
    if all(block["type"] == "text" and not block.get("citations") for block in blocks):
        return UNSET
    call_ids = [block.get("id", "") for block in blocks if block["type"] == "tool_use"]
    return RawTurn([_assistant_message(blocks)], call_ids) if all(call_ids) else UNSET


def _assistant_message(blocks: list[dict[str, Any]]) -> dict[str, Any]:
    """Return a reply's blocks as a message. A reply may hold an empty text, and a request may not."""
    return {"role": "assistant", "content": [block for block in blocks if block.get("text") != ""]}
