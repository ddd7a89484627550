"""One message of a conversation."""

import contextlib
import json
from typing import Any, Self

from msgspec import Struct

from promptreg.data import Sparse, as_text


class ToolCall(Sparse, frozen=True, kw_only=True):
    name: str
    arguments: Any = None

    @classmethod
    def from_dict(cls, call: dict[str, Any]) -> Self:
        """From OpenAI's form of a call, or from its bare name and arguments.

        Arguments may be missing or encoded twice. Those that are no JSON stay text, and fail a check of them.
        """
        if custom := call.get("custom"):
            return cls(name=custom["name"], arguments=custom.get("input"))
        function = call.get("function") or call
        arguments = function.get("arguments")
        with contextlib.suppress(ValueError, RecursionError):
            while isinstance(arguments, str):
                arguments = json.loads(arguments.strip() or "{}")
        return cls(name=function["name"], arguments={} if arguments is None else arguments)

    def __str__(self) -> str:
        return f"{self.name}({as_text(self.arguments)})"


class Message(Struct, frozen=True):
    """`tool_calls` are by their ids. A message with a `tool_call_id` is the result of that call."""

    role: str
    parts: list[str]
    tool_calls: dict[str, ToolCall] = {}
    tool_call_id: str | None = None

    @property
    def text(self) -> str:
        return "".join(self.parts)

    def as_dict(self) -> dict[str, Any]:
        """As OpenAI's chat protocol writes it, which is how plugins and applications get it too."""
        calls = [
            {"id": key, "type": "function", "function": {"name": call.name, "arguments": as_text(call.arguments)}}
            for key, call in self.tool_calls.items()
        ]
        tools = {"tool_calls": calls, "tool_call_id": self.tool_call_id}
        return {"role": self.role, "content": self.text} | {key: value for key, value in tools.items() if value}

    @classmethod
    def from_dict(cls, message: dict[str, Any]) -> Self:
        calls = {call["id"]: ToolCall.from_dict(call) for call in message.get("tool_calls", [])}
        return cls(message["role"], [message["content"]], calls, message.get("tool_call_id"))
