"""What a check is given, what it gives back, and the ways to prepare one that several types share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from msgspec import UNSET, Struct, structs

from promptreg.core.case import GRADING
from promptreg.core.code import Code
from promptreg.core.data import as_text
from promptreg.core.message import Message, Picture, ToolCall
from promptreg.core.schema import JUDGE_VOTES, CaseSpec, Check
from promptreg.core.trace import Answer, Event, Step, events_of

_NO_VALUE = 'needs a "value". Add one, in quotes if it starts with #.'
_ROUNDING = 1e-9  # a mean of floats may fall this far short of a threshold that it meets on paper


class Score(Struct, frozen=True):
    """The result of a check on one answer.

    `reason` states what was found, so that it also reads well under `not-`. `score` defaults to 1 or 0.
    `disputed` is true if the judge's votes disagree, and `unseen` names what it had to grade without.
    """

    passed: bool
    reason: str = ""
    score: float | None = None
    disputed: bool = False
    unseen: tuple[str, ...] = ()


def amount_of(score: Score) -> float:
    """Return a result as a number from 0 to 1."""
    return float(score.passed if score.score is None else score.score)


def compared(passed: bool, found: str, expected: str) -> Score:
    """Return a result whose reason says what was found and, if it fails, what was expected."""
    return Score(passed, found if passed else f"{found}, expected {expected}")


class Vote(Struct, frozen=True):
    """One answer of the judge."""

    score: float
    reason: str


class Services(Protocol):
    """The models and code that a check may call. Each raises EvaluationError when it cannot answer."""

    def judge(
        self,
        task: str,
        data: dict[str, str],
        model: str | None = None,
        *,
        rubric: str = "",
        pictures: Sequence[Picture] = (),
        numbers: Sequence[int] = range(JUDGE_VOTES),
    ) -> list[Vote]:
        """Return the judge's votes of these numbers, on a task about the named texts in `data`.

        `rubric` is the user's own part of the task, which a `judge_template` gets in its place.
        """

    def similarity(self, a: str, b: str) -> float:
        """Return the cosine of two texts' embeddings."""

    def call(self, target: str, default_name: str, *args: Any) -> Any:
        """Return the result of the project's function that `target` names, as FILE or FILE:NAME."""

    def run(self, code: Code, *args: Any) -> Any:
        """Return the result of a function, which may also be written in a case."""


class UnmetError(Exception):
    """The answer is such that the check cannot be applied to it. That fails the check, with `not-` too."""


class Context(Struct, frozen=True, kw_only=True):
    """Everything that a check is given.

    `messages` are those that led to the answer, and `prompt_messages` counts those that the prompt gave.
    `calls` are the model calls that the check is about: those of its turn, or else of the whole sample. `answers`
    are those of the same turns. `data` is the answer as code gets it, where that is not its text.

    The fields from `earlier` on are for the judge. `earlier` has the case's history and earlier turns, and
    `user_message` is that of this turn. `pictures` are those that were sent. `missing` names what the trace lacks.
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
    earlier: list[Message] = []
    user_message: str | None = None
    pictures: list[Picture] = []
    calls_so_far: list[Step] = []
    missing: tuple[str, ...] = ()
    grading: int = GRADING

    @property
    def trace(self) -> list[Event]:
        return events_of(self.calls)

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [tool for call in self.calls for tool in call.answer.all_calls]

    @property
    def output(self) -> str:
        return self.answer.output

    @property
    def value(self) -> Any:
        return None if self.check.value is UNSET else self.check.value


def as_given(check: Check) -> Check:
    """Prepare a check that can be written in any way."""
    return check


@dataclass(frozen=True)
class CheckKind:
    """A type of check, such as `contains`.

    `prepare` runs when cases are read. It returns the check in the form that `run` expects, and raises ValueError
    for one that is written wrongly. With `takes_reference`, the case's `reference` stands in for a missing `value`.
    """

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
    """Return a decorator that makes a type of check of a function. `CheckKind` describes the arguments."""
    return lambda run: CheckKind(run, prepare, needs, takes_reference)


def _text(value: Any) -> str:
    if value is UNSET or value is None or value == "":
        raise ValueError(_NO_VALUE)
    if isinstance(value, dict | list):
        raise ValueError('takes one text as its "value". Put it in quotes, or use the -all or -any form for a list.')
    return as_text(value)


def one_text(check: Check) -> Check:
    """Prepare a check whose value is one text."""
    return structs.replace(check, value=_text(check.value))


def many_texts(check: Check) -> Check:
    """Prepare a check whose value is a list of texts, or one text with commas between the items."""
    items = check.value
    if not isinstance(items, list):
        items = [item.strip() for item in _text(items).split(",") if item.strip()]
    if not items:
        raise ValueError(_NO_VALUE)
    return structs.replace(check, value=[_text(item) for item in items])


def share(check: Check) -> Check:
    """Prepare a check whose `threshold` is a share, from 0 to 1."""
    if check.threshold is not None and check.threshold > 1:
        raise ValueError('takes a "threshold" from 0 to 1.')
    return check


def many_texts_and_share(check: Check) -> Check:
    """Prepare a check that takes a list of texts, and the share of them that must be met."""
    return many_texts(share(check))


def threshold(context: Context, default: float) -> float:
    """Return the check's `threshold`, or the default if it has none."""
    return default if context.check.threshold is None else context.check.threshold


def reaches(mean: float, limit: float) -> bool:
    """True if a mean of scores is at least the limit, but for rounding."""
    return mean >= limit - _ROUNDING
