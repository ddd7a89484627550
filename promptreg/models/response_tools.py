"""The tool calls among the items of the Responses API: those for the client, and those that the service ran."""

from typing import Any

from msgspec import structs

from promptreg.core.message import ToolCall
from promptreg.core.trace import Event
from promptreg.models.replies import result_text

Item = dict[str, Any]

_OWN_TOOLS = ("function_call", "custom_tool_call")  # the tools that a request defines
_LEFT_TO_CLIENT = (
    *_OWN_TOOLS, "computer_call", "local_shell_call", "shell_call", "apply_patch_call", "mcp_approval_request",
)  # fmt: skip
_RESULT_KEYS = ("error", "output", "outputs", "results", "result", "tools")
_BOOKKEEPING_KEYS = ("type", "id", "call_id", "status", "execution", "caller", "created_by", "container_id")


def is_call(item: Item) -> bool:
    """True for a call of any tool. The API keeps adding tools, and names nearly all their items alike."""
    kind = item.get("type", "")
    return kind.endswith("_call") or kind in ("mcp_approval_request", "program")


def is_result(item: Item) -> bool:
    return bool(item.get("type", "").endswith("_output"))


def client_calls(output: list[Item]) -> list[Item]:
    """Return the calls in a reply's output that the client is to answer."""
    answered = {item.get("call_id") for item in output if is_result(item)} - {None}
    unanswered = [item for item in output if is_call(item) and item.get("call_id") not in answered]
    return [item for item in unanswered if item["type"] in _LEFT_TO_CLIENT or item.get("execution") == "client"]


def hosted_events(output: list[Item]) -> list[Event]:
    """Return the calls that the service ran itself, and their results, in order."""
    for_client = client_calls(output)
    names: dict[str | None, str] = {}  # of the tools, by their calls' ids
    events = []
    for item in output:
        if is_call(item) and item not in for_client:
            call = tool_call_of(item)
            names[item.get("call_id")] = call.name
            was_counted_as_request = bool(item.get("approval_request_id"))
            if not was_counted_as_request:
                events.append(Event(kind="tool_call", name=call.name, arguments=call.arguments))
        elif not is_result(item):
            continue
        result = _result_of(item)
        if result:
            events.append(Event(kind="tool_result", name=names.get(item.get("call_id")), text=result))
    return events


def tool_call_of(item: Item) -> ToolCall:
    """Return the call in an item. A built-in tool is named after the item's type, as `web_search` is."""
    if item["type"] == "custom_tool_call":
        return ToolCall.from_dict({"custom": item})
    name = item.get("name") or item["type"].removesuffix("_call")
    call = ToolCall.from_dict({"name": name, "arguments": _arguments_of(item)})
    return structs.replace(call, built_in=item["type"] not in _OWN_TOOLS)


def _arguments_of(item: Item) -> Any:
    if "arguments" in item or item["type"] in _OWN_TOOLS:
        return item.get("arguments")
    for key in ("action", "operation"):
        if isinstance(item.get(key), dict):
            return item[key]
    ignored = (*_BOOKKEEPING_KEYS, *_RESULT_KEYS)
    return {key: value for key, value in item.items() if key not in ignored and value is not None}


def _result_of(item: Item) -> str:
    """Return what a tool gave, if the item says. Some tools' results are in their call, and others follow it."""
    if item["type"] == "image_generation_call" and item.get("result"):
        return "[picture]"
    for key in _RESULT_KEYS:
        if item.get(key):
            return result_text(item[key])
    return ""
