"""OpenAI's Responses API. A prompt keeps the chat protocol's spelling of its parameters, or uses this one's."""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET, UnsetType

from promptreg.core.data import as_text
from promptreg.core.errors import RejectedError, TransientError
from promptreg.core.message import Message, Picture, RawTurn
from promptreg.core.trace import Answer, Request
from promptreg.models.replies import extra_usage, token_counts
from promptreg.models.response_tools import Item, client_calls, hosted_events, tool_call_of
from promptreg.models.turns import conversation_to_send

# The reasons for an incomplete reply that still count as an answer, each in the words of the chat protocol.
_FINISH_REASONS = {"max_output_tokens": "length", "content_filter": "content_filter"}
_LIMITS_OF_REQUEST = ("max_messages", "reasoning_deadline_exceeded")  # the other reasons that a retry would meet again
_RESULT_TYPES = {"function_call": "function_call_output", "custom_tool_call": "custom_tool_call_output"}
_UNDER_TEXT = {"response_format": "format", "verbosity": "verbosity"}  # a chat's parameters, and their keys in `text`


def request_body(model: str, request: Request) -> dict[str, Any]:
    """Return the body of a request, with the chat protocol's parameters translated. The API takes no seed."""
    items: list[Item] = []
    for message in conversation_to_send(request):
        items += message.raw_turn.items if message.raw_turn else list(_items(message, earlier=items))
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


def _items(message: Message, earlier: list[Item]) -> Iterator[Item]:
    """Yield the input items of a message: its text or its tool's result, and then each of its tool calls."""
    if message.tool_call_id:
        call_types = {item["call_id"]: item["type"] for item in earlier if item.get("type") in _RESULT_TYPES}
        result_type = _RESULT_TYPES[call_types.get(message.tool_call_id, "function_call")]
        yield {"type": result_type, "call_id": message.tool_call_id, "output": message.text}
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
    _require_an_answer(status, reason)
    output = reply["output"]
    blocks = []
    for item in output:
        if item["type"] == "message" and item.get("phase") != "commentary":
            blocks.extend(item["content"])
    calls = [tool_call_of(item) for item in client_calls(output)]
    usual_finish = "tool_calls" if calls else "stop"
    return Answer(
        output="".join(block.get("text") or block.get("refusal") or "" for block in blocks),
        tool_calls=calls,
        refused=reason == "content_filter" or any(block["type"] == "refusal" for block in blocks),
        finish_reason=_FINISH_REASONS.get(str(reason), usual_finish),
        model=reply.get("model"),
        hosted=hosted_events(output) or UNSET,
        raw_turn=_raw_turn(reply),
        extra_usage=_searches(output),
        **token_counts(reply.get("usage") or {}, "input", "output"),
    )


def _require_an_answer(status: str, reason: str | None) -> None:
    """Raise unless a reply with this status holds an answer. Only what may end otherwise next time is retried."""
    if status == "completed" or reason in _FINISH_REASONS:
        return
    if status in ("queued", "in_progress"):
        raise RejectedError(f"the response is still {status}. Remove `background` from params.")
    if reason in _LIMITS_OF_REQUEST:
        raise RejectedError(f"the response is incomplete ({reason}). Raise that limit in params.")
    raise TransientError(f"the answer broke off with the status {status} ({reason or 'no reason is given'}).")


def _raw_turn(reply: dict[str, Any]) -> RawTurn | UnsetType:
    """Return a reply's turn, unless it is only text, or the service would not take it back."""
    output = reply["output"]
    if all(item["type"] == "message" and not item.get("phase") for item in output):
        return UNSET
    calls = client_calls(output)
    # A stub has no result of the shape that a built-in tool needs, such as a screenshot. It goes back as a function.
    if not all(call["type"] in _RESULT_TYPES and call.get("call_id") for call in calls):
        return UNSET
    if reply.get("store") is False and any(map(_is_only_a_reference, output)):
        return UNSET
    is_cut_off_in_reasoning = output[-1]["type"] == "reasoning"  # which is refused without the item that it led to
    if is_cut_off_in_reasoning:
        return UNSET
    return RawTurn(output, [call["call_id"] for call in calls])


def _is_only_a_reference(item: Item) -> bool:
    """True for reasoning that the service would have to look up by its id."""
    return item["type"] == "reasoning" and not (item.get("encrypted_content") or item.get("content"))


def _searches(output: list[Item]) -> dict[str, int] | UnsetType:
    """Count the searches that are paid for one by one. Opening a page that was found is none."""
    web_actions = [item.get("action") or {} for item in output if item["type"] == "web_search_call"]
    return extra_usage(
        web_searches=sum(action.get("type", "search") == "search" for action in web_actions),
        file_searches=sum(item["type"] == "file_search_call" for item in output),
    )
