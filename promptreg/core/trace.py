"""What is asked of a model, what it answers, and the trace of both in one sample."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, Self

from msgspec import UNSET, Struct, UnsetType, structs

from promptreg.core.data import Sparse, as_text
from promptreg.core.errors import EvaluationError
from promptreg.core.message import Message, RawTurn, ToolCall
from promptreg.core.text import clip


class Request(Sparse, frozen=True, kw_only=True):
    """One call to a model. `schema` asks for structured output, where the provider has it.

    `raw_turns` are the model's own earlier turns as they came, by their place among the messages.
    """

    messages: list[dict[str, Any]]
    params: dict[str, Any] = {}
    vars: dict[str, Any] = {}
    seed: int | None = None
    schema: dict[str, Any] | None = None
    raw_turns: dict[int, RawTurn] = {}

    def with_conversation(self, conversation: Sequence[Message]) -> Self:
        messages = [message.as_dict() for message in conversation]
        raw_turns = {index: message.raw_turn for index, message in enumerate(conversation) if message.raw_turn}
        return structs.replace(self, messages=messages, raw_turns=raw_turns)

    @property
    def identity(self) -> object:
        """What makes it this request, for its seed."""
        return self

    @property
    def cache_key(self) -> object:
        """All about it that can change the answer."""
        return self.identity

    @property
    def conversation(self) -> list[Message]:
        return [Message.from_dict(message) for message in self.messages]


class Event(Sparse, frozen=True, kw_only=True):
    """One thing that happened in a sample. A `message` is one that a request is the first to hold."""

    kind: Literal["message", "reply", "tool_call", "tool_result"]
    text: str = ""
    role: str | None = None
    name: str | None = None
    arguments: Any = None
    input_tokens: int | None = None
    output_tokens: int | None = None


class Answer(Sparse, frozen=True, kw_only=True):
    """What a model replied, without its reasoning.

    Tokens read from the server's cache or written to it are part of `input_tokens`, and reasoning of `output_tokens`.
    `metadata` and `output_data`, an output that was no text, are what an application gives for checks in code.
    `hosted` has the calls and results of the tools that the service ran itself, while `tool_calls` await a result.
    `extra_usage` counts what has a price of its own: `cache_write_1h_tokens`, `web_searches` and `file_searches`.
    """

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
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost: float | None = None
    metadata: Any = UNSET
    output_data: Any = UNSET
    hosted: list[Event] | UnsetType = UNSET
    raw_turn: RawTurn | UnsetType = UNSET
    extra_usage: dict[str, int] | UnsetType = UNSET

    @property
    def all_calls(self) -> list[ToolCall]:
        """The calls that the service ran itself, and then those that await a result."""
        ran = [
            ToolCall(name=str(event.name), arguments=event.arguments, built_in=True)
            for event in self.hosted or []
            if event.kind == "tool_call"
        ]
        return [*ran, *self.tool_calls]

    @property
    def is_empty(self) -> bool:
        """Whether the model neither said anything, nor called a tool, nor refused."""
        return not (self.output.strip() or self.tool_calls or self.refused)

    @property
    def shown(self) -> str:
        """The answer's text and its tool calls, as reports and baselines have them."""
        return "\n".join(filter(None, [self.output, *map(str, self.tool_calls)]))


_AMOUNTS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_tokens", "reasoning_tokens", "cost")


def totals(answers: Sequence[Answer]) -> dict[str, Any]:
    """The tokens and cost of several answers together. What none of them knows stays unknown."""
    sums: dict[str, Any] = {}
    for key in _AMOUNTS:
        amounts = [getattr(answer, key) for answer in answers]
        known = [amount for amount in amounts if amount is not None]
        sums[key] = round(sum(known), 9) if known else None
    extra_usage: Counter[str] = Counter()
    for answer in answers:
        extra_usage.update(answer.extra_usage or {})
    sums["extra_usage"] = dict(extra_usage) or UNSET
    return sums


class Step(Struct, frozen=True):
    """A question and its answer. If an app or a tool loop gave that, `inner` has the model calls that it took.

    `failure` says why a tool loop could not go on.
    """

    request: Request
    answer: Answer
    cached: bool = False
    inner: "list[Step] | None" = None
    failure: str | None = None

    @property
    def calls(self) -> "list[Step]":
        """The calls to the model that this step took."""
        return [self] if self.inner is None else self.inner

    @classmethod
    def of_many(cls, request: Request, answer: Answer, inner: "list[Step]", failure: str | None = None) -> "Step":
        """A step that took several calls. Its answer has the tokens and cost of them all."""
        cached = bool(inner) and all(step.cached for step in inner)
        amounts = totals([step.answer for step in inner])
        return cls(request, structs.replace(answer, **amounts), cached, inner, failure)


def events_of(calls: Sequence[Step]) -> list[Event]:
    """What happened in a sample, in order, from the calls that it made."""
    events: list[Event] = []
    seen: set[tuple[object, ...]] = set()
    for call in calls:
        events += _new_messages(call.request.conversation, seen, is_first_call=call is calls[0])
        answer = call.answer
        events += answer.hosted or []
        reply = Event(
            kind="reply", text=answer.output, input_tokens=answer.input_tokens, output_tokens=answer.output_tokens
        )
        events.append(reply)
        events += [Event(kind="tool_call", name=tool.name, arguments=tool.arguments) for tool in answer.tool_calls]
    return events


def _new_messages(messages: list[Message], seen: set[tuple[object, ...]], *, is_first_call: bool) -> list[Event]:
    """An event for each of a request's messages that is not `seen` yet, which it then is."""
    tools: dict[str, ToolCall] = {}
    for message in messages:
        tools |= message.tool_calls
    events = []
    for index, message in enumerate(messages):
        key = (index, message.role, message.tool_call_id, message.text)
        if key in seen:
            continue
        seen.add(key)
        if message.tool_call_id:
            tool = tools.get(message.tool_call_id)
            events.append(Event(kind="tool_result", name=tool.name if tool else None, text=message.text))
        elif message.role != "assistant" or is_first_call:  # later on, the assistant's words are an earlier reply
            events.append(Event(kind="message", role=message.role, text=message.text))
    return events


def step_lines(events: Sequence[Event], limit: int | None = 120) -> list[str]:
    """What was done, a line each: the tools' calls and results, and what the model said."""
    lines = []
    for event in events:
        if event.kind == "tool_call":
            lines.append(f"call {event.name}({as_text(event.arguments)})")
        elif event.kind == "tool_result":
            lines.append(f"result {event.text}")
        elif event.kind == "reply" and event.text.strip():
            lines.append(f"say {event.text}")
    lines = [" ".join(line.split()) for line in lines]
    return [clip(line, limit) for line in lines] if limit else lines


class Trace(Struct, frozen=True):
    """All that happened in one sample. With an `error`, `steps` has those that came before it.

    A trace that was made up around a labelled answer names what it lacks in `missing`.
    """

    steps: list[Step]
    error: EvaluationError | None = None
    missing: tuple[str, ...] = ()

    @property
    def answers(self) -> list[Answer]:
        return [step.answer for step in self.steps]

    @property
    def calls(self) -> list[Step]:
        """The calls to the model, in all its steps."""
        return [call for step in self.steps for call in step.calls]
