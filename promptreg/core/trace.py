"""What is asked of a model, and what it answers."""

from typing import Any

from msgspec import Struct

from promptreg.core.message import Message, ToolCall
from promptreg.data import Sparse
from promptreg.errors import EvaluationError


class Request(Sparse, frozen=True, kw_only=True):
    """One call to a model. `schema` asks for structured output, where the provider has it."""

    messages: list[dict[str, Any]]
    params: dict[str, Any] = {}
    vars: dict[str, Any] = {}
    seed: int | None = None
    schema: dict[str, Any] | None = None

    @property
    def conversation(self) -> list[Message]:
        return [Message.from_dict(message) for message in self.messages]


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

    @property
    def is_empty(self) -> bool:
        return not (self.output.strip() or self.tool_calls or self.refused)

    @property
    def shown(self) -> str:
        """Its text and its tool calls, as reports and baselines have them."""
        return "\n".join(filter(None, [self.output, *map(str, self.tool_calls)]))


class Step(Struct, frozen=True):
    request: Request
    answer: Answer
    cached: bool = False


class Trace(Struct, frozen=True):
    """All that happened in one sample. With an `error`, `steps` has those that came before it."""

    steps: list[Step]
    error: EvaluationError | None = None

    @property
    def answers(self) -> list[Answer]:
        return [step.answer for step in self.steps]
