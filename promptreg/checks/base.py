"""What a check is given and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from msgspec import UNSET, Struct, structs

from promptreg.core.code import Code
from promptreg.core.message import ToolCall
from promptreg.core.trace import Answer, Event, Step, events_of
from promptreg.data import as_text
from promptreg.schema import CaseSpec, Check


class Score(Struct, frozen=True):
    """`reason` states what was found, so that it also reads well under `not-`. `score` defaults to 1 or 0."""

    passed: bool
    reason: str = ""
    score: float | None = None
    disputed: bool = False


class Vote(Struct, frozen=True):
    score: float
    reason: str


class Services(Protocol):
    """The models and code that a check may call. Each raises EvaluationError when it cannot answer."""

    def judge(self, task: str, data: dict[str, str], model: str | None = None) -> list[Vote]: ...

    def similarity(self, a: str, b: str) -> float: ...

    def call(self, target: str, default_name: str, *args: Any) -> Any: ...

    def run(self, code: Code, *args: Any) -> Any: ...


class UnmetError(Exception):
    """The answer is such that the check cannot be applied to it. That fails the check, with `not-` too."""


class Context(Struct, frozen=True, kw_only=True):
    """`messages` are those that led to the answer; `prompt_messages` counts those that the prompt gave.

    `calls` are the model calls that the check is about: those of its turn, or else of the whole sample. `answers`
    are those of the same turns. `data` is the answer as code gets it, where that is not its text.
    """

    check: Check
    answer: Answer
    vars: dict[str, Any]
    reference: Any
    messages: list[dict[str, str]]
    prompt_messages: int
    services: Services
    calls: list[Step] = []
    is_agent: bool = False
    answers: list[Answer] = []
    data: Any = UNSET
    case: CaseSpec = CaseSpec()

    @property
    def trace(self) -> list[Event]:
        return events_of(self.calls)

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [tool for call in self.calls for tool in call.answer.tool_calls]

    @property
    def output(self) -> str:
        return self.answer.output

    @property
    def value(self) -> Any:
        return None if self.check.value is UNSET else self.check.value


def as_given(check: Check) -> Check:
    return check


@dataclass(frozen=True)
class CheckKind:
    """`prepare` runs when cases are read, and raises ValueError for a check that is written wrongly."""

    run: Callable[[Context], Score]
    prepare: Callable[[Check], Check] = as_given
    needs: Literal["judge", "embeddings", "code"] | None = None
    takes_reference: bool = False


def check(
    prepare: Callable[[Check], Check] = as_given,
    *,
    needs: Literal["judge", "embeddings", "code"] | None = None,
    takes_reference: bool = False,
) -> Callable[[Callable[[Context], Score]], CheckKind]:
    return lambda run: CheckKind(run, prepare, needs, takes_reference)


def _text(value: Any) -> str:
    if value is UNSET or value is None or value == "":
        raise ValueError('needs a "value". Add one, in quotes if it starts with #.')
    if isinstance(value, dict | list):
        raise ValueError('takes one text as its "value". Put it in quotes, or use the -all or -any form for a list.')
    return as_text(value)


def one_text(check: Check) -> Check:
    return structs.replace(check, value=_text(check.value))


def many_texts(check: Check) -> Check:
    """A list, or one text with commas between the items."""
    items = check.value
    if not isinstance(items, list):
        items = [item.strip() for item in _text(items).split(",") if item.strip()]
    return structs.replace(check, value=[_text(item) for item in items or [UNSET]])


def share(check: Check) -> Check:
    if check.threshold is not None and check.threshold > 1:
        raise ValueError('takes a "threshold" from 0 to 1.')
    return check


def threshold(context: Context, default: float) -> float:
    return default if context.check.threshold is None else context.check.threshold
