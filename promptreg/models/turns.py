"""Sending a model's earlier turns back to its service as they came.

A turn holds more than its text and its tool calls. Services sign the model's reasoning, and refuse a tool's result
unless that comes back unchanged.
"""

from typing import Any

from msgspec import UNSET, UnsetType, structs

from promptreg.core.data import fingerprint
from promptreg.core.message import Message, RawTurn
from promptreg.core.trace import Request

_ONLY_IN_REPLIES = ("annotations", "executed_tools")  # the keys of a chat's message that no request takes
_ID_LENGTH = 9  # some services refuse any id but one of nine letters and digits


def conversation_to_send(request: Request) -> list[Message]:
    """Return a request's messages with their raw turns, and with each tool call under the service's own id."""
    own_ids: dict[str | None, str] = {}
    messages = []
    for index, message in enumerate(request.conversation):
        raw_turn = request.raw_turns.get(index)
        if raw_turn:
            own_ids.update(zip(message.tool_calls, raw_turn.call_ids, strict=True))
            calls = {own_ids[call_id]: call for call_id, call in message.tool_calls.items()}
            message = structs.replace(message, tool_calls=calls, raw_turn=raw_turn)
        elif message.tool_call_id in own_ids:
            message = structs.replace(message, tool_call_id=own_ids[message.tool_call_id])
        messages.append(message)
    return messages


def raw_chat_turn(message: dict[str, Any]) -> RawTurn | UnsetType:
    """Return the turn in a message of OpenAI's chat protocol or of Ollama's, unless its text is all that it holds."""
    kept = {key: value for key, value in message.items() if value not in (None, []) and key not in _ONLY_IN_REPLIES}
    turn: dict[str, Any] = {"role": "assistant", "content": ""} | kept
    is_only_text = turn.keys() == {"role", "content"} and isinstance(turn["content"], str)
    if is_only_text:
        return UNSET
    calls = [_with_id(call, number) for number, call in enumerate(turn.get("tool_calls", []))]
    if calls:
        turn["tool_calls"] = calls
        turn.pop("function_call", None)
    elif "function_call" in turn:  # the protocol's older form has no id for a result to name
        return UNSET
    return RawTurn([turn], [call["id"] for call in calls])


def _with_id(call: dict[str, Any], number: int) -> dict[str, Any]:
    """Return a tool call with an id for its result to name, which some servers leave out."""
    if call.get("id"):
        return call
    return call | {"id": fingerprint(ascii(call), number)[:_ID_LENGTH]}
