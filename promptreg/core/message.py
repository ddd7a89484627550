"""One message of a conversation."""

from typing import Any

from promptreg.data import Sparse


class ToolCall(Sparse, frozen=True, kw_only=True):
    name: str
    arguments: Any = None
