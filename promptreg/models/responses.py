"""OpenAI's Responses API. A prompt keeps the chat protocol's spelling of its parameters, or uses this one's."""

from collections.abc import Iterator
from typing import Any

from promptreg.core.data import as_text
from promptreg.core.errors import TransientError
from promptreg.core.message import Message, Picture, ToolCall
from promptreg.core.trace import Answer, Request
from promptreg.models.replies import token_counts

TOOL_CALL_TYPES = ("function_call", "custom_tool_call")
# The reasons for an incomplete reply that still count as an answer, each in the words of the chat protocol.
_FINISH_REASONS = {"max_output_tokens": "length", "content_filter": "content_filter"}
_UNDER_TEXT = {"response_format": "format", "verbosity": "verbosity"}  # a chat's parameters, and their keys in `text`


def request_body(model: str, request: Request) -> dict[str, Any]:
    """Return the body of a request, with the chat protocol's parameters translated. The API takes no seed."""
    items = [item for message in request.conversation for item in _items(message)]
    body = {"model": model, "input": items, **request.params}
    for key in ("max_tokens", "max_completion_tokens"):
        if key in body:
            body["max_output_tokens"] = body.pop(key)
    if "reasoning_effort" in body:
        effort = body.pop("reasoning_effort")
        body["reasoning"] = body.get("reasoning", {}) | {"effort": effort}
    if request.schema:
        body["response_format"] = {"type": "json_schema", "name": "reply", "strict": True, "schema": request.schema}
    for key, key_in_text in _UNDER_TEXT.items():
        if key in body:
            value = _flattened(body.pop(key))
            body["text"] = body.get("text", {}) | {key_in_text: value}
    if "tools" in body:
        body["tools"] = [_tool(tool) for tool in body["tools"]]
    if "tool_choice" in body:
        body["tool_choice"] = _flattened(body["tool_choice"])
    return body


def _tool(tool: Any) -> Any:
    if "function" not in tool:
        return tool
    return {"strict": False} | _flattened(tool)  # a tool is strict by default here, and in a chat it is not


def _flattened(value: Any) -> Any:
    """Return the value with its fields beside its `type`. The chat protocol nests them under the type's name."""
    if not isinstance(value, dict):
        return value
    nested = value.get(value.get("type"))
    if not isinstance(nested, dict):
        return value
    return {"type": value["type"], **nested}


def _items(message: Message) -> Iterator[dict[str, Any]]:
    """Yield the input items of a message: its text or its tool's result, and then each of its tool calls."""
    if message.tool_call_id:
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": message.text}
    elif message.text or not message.tool_calls:
        yield {"role": message.role, "content": message.blocks(_image_block, "input_text")}
    for call_id, call in message.tool_calls.items():
        yield {"type": "function_call", "call_id": call_id, "name": call.name, "arguments": as_text(call.arguments)}


def _image_block(picture: Picture) -> dict[str, Any]:
    return {"type": "input_image", "image_url": picture.url, "detail": "auto"}


def answer_of(reply: dict[str, Any]) -> Answer:
    """Return the answer in a reply of the Responses API. The model's commentary is no part of it."""
    status = reply.get("status") or "completed"
    details = reply.get("incomplete_details") or {}
    reason = details.get("reason")
    if status != "completed" and reason not in _FINISH_REASONS:
        raise TransientError(f"the answer broke off with the status {status} ({reason or 'no reason is given'}).")
    blocks = []
    calls = []
    for item in reply["output"]:
        if item["type"] == "message" and item.get("phase") != "commentary":
            blocks.extend(item["content"])
        elif item["type"] in TOOL_CALL_TYPES:
            calls.append(tool_call_of(item))
    usual_finish = "tool_calls" if calls else "stop"
    return Answer(
        output="".join(block.get("text") or block.get("refusal") or "" for block in blocks),
        tool_calls=calls,
        refused=reason == "content_filter" or any(block["type"] == "refusal" for block in blocks),
        finish_reason=_FINISH_REASONS.get(str(reason), usual_finish),
        model=reply.get("model"),
        **token_counts(reply.get("usage") or {}, "input", "output"),
    )


def tool_call_of(item: dict[str, Any]) -> ToolCall:
    """Return the call in an item whose type is one of TOOL_CALL_TYPES."""
    if item["type"] == "function_call":
        return ToolCall.from_dict(item)
    return ToolCall.from_dict({"custom": item})
