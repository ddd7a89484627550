"""OpenAI's Responses API. A prompt keeps the chat protocol's spelling of its parameters, or uses this one's."""

from collections.abc import Iterator
from typing import Any

from promptreg.core.message import Message, ToolCall
from promptreg.core.trace import Answer, Request
from promptreg.data import as_text
from promptreg.errors import TransientError
from promptreg.providers.replies import token_counts

_FINISH = {"max_output_tokens": "length", "content_filter": "content_filter"}


def request_body(model: str, request: Request) -> dict[str, Any]:
    """The API takes no seed."""
    body = {
        "model": model,
        "input": [item for message in request.conversation for item in _items(message)],
        **request.params,
    }
    for limit in ("max_tokens", "max_completion_tokens"):
        body |= {"max_output_tokens": body.pop(limit)} if limit in body else {}
    if "reasoning_effort" in body:
        body["reasoning"] = body.get("reasoning", {}) | {"effort": body.pop("reasoning_effort")}
    if request.schema:
        body["response_format"] = {"type": "json_schema", "name": "reply", "strict": True, "schema": request.schema}
    for key, name in (("response_format", "format"), ("verbosity", "verbosity")):
        body |= {"text": body.get("text", {}) | {name: _flat(body.pop(key))}} if key in body else {}
    if "tools" in body:  # a chat's tools are not strict unless they say so, and these are
        body["tools"] = [{"strict": False} | _flat(tool) if "function" in tool else tool for tool in body["tools"]]
    return body | ({"tool_choice": _flat(body["tool_choice"])} if "tool_choice" in body else {})


def _flat(value: Any) -> Any:
    """A chat nests a thing's fields under the name of its type."""
    nested = value.get(value.get("type")) if isinstance(value, dict) else None
    return {"type": value["type"], **nested} if isinstance(nested, dict) else value


def _items(message: Message) -> Iterator[dict[str, Any]]:
    if message.tool_call_id:
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": message.text}
    elif message.text or not message.tool_calls:
        content = message.blocks(
            lambda picture: {"type": "input_image", "image_url": picture.url, "detail": "auto"}, "input_text"
        )
        yield {"role": message.role, "content": content}
    for key, call in message.tool_calls.items():
        yield {"type": "function_call", "call_id": key, "name": call.name, "arguments": as_text(call.arguments)}


def answer_of(reply: dict[str, Any]) -> Answer:
    status = reply.get("status") or "completed"
    usage = reply.get("usage") or {}
    reason = (reply.get("incomplete_details") or {}).get("reason")
    if status != "completed" and reason not in _FINISH:
        raise TransientError(f"the answer broke off with the status {status} ({reason or 'no reason is given'}).")
    messages = [item for item in reply["output"] if item["type"] == "message" and item.get("phase") != "commentary"]
    blocks = [block for item in messages for block in item["content"]]
    calls = [
        ToolCall.from_dict(item if item["type"] == "function_call" else {"custom": item})
        for item in reply["output"]
        if item["type"] in ("function_call", "custom_tool_call")
    ]
    return Answer(
        output="".join(block.get("text") or block.get("refusal") or "" for block in blocks),
        tool_calls=calls,
        refused=reason == "content_filter" or any(block["type"] == "refusal" for block in blocks),
        finish_reason=_FINISH.get(str(reason), "tool_calls" if calls else "stop"),
        model=reply.get("model"),
        **token_counts(usage, "input", "output"),
    )
