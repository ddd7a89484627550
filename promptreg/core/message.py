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
    def from_dict(cls, function: dict[str, Any]) -> Self:
        arguments = function.get("arguments")
        if isinstance(arguments, str):
            with contextlib.suppress(ValueError):  # arguments that are not JSON stay text, and fail a check of them
                arguments = json.loads(arguments or "{}")
        return cls(name=function["name"], arguments=arguments)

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
        calls = {call["id"]: ToolCall.from_dict(call["function"]) for call in message.get("tool_calls", [])}
        return cls(message["role"], [message["content"]], calls, message.get("tool_call_id"))
