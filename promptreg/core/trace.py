"""What is asked of a model, and what it answers."""

from collections.abc import Callable
from typing import Any

from promptreg.core.message import ToolCall
from promptreg.data import Sparse


class Request(Sparse, frozen=True, kw_only=True):
    """One call to a model. `schema` asks for structured output, where the provider has it."""

    messages: list[dict[str, str]]
    params: dict[str, Any] = {}
    vars: dict[str, Any] = {}
    seed: int | None = None
    schema: dict[str, Any] | None = None


class Answer(Sparse, frozen=True, kw_only=True):
    """What a model replied, without its reasoning."""

    output: str = ""
    tool_calls: list[ToolCall] = []
    refused: bool = False
    finish_reason: str | None = None
    model: str | None = None
    system_fingerprint: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    latency: float | None = None
    time: str | None = None
    seed: int | None = None


Progress = Callable[[str, int, int], None]  # the stage, how many are done, and of how many
