"""Telling whether a line teaches to the test, by quoting a case's input or its expected answer."""

from collections.abc import Iterable, Iterator
from typing import Any

from promptreg.core.case import Case
from promptreg.core.text import tokens

_RUN = 4  # so many words in a row are a quotation
_SHORTEST_TEXT = 3  # letters; a shorter input or answer, such as "a", is in any sentence
_SHORTEST_NUMBER = 3  # digits; a longer number of a case is its own, wherever it stands
# The values of these checks describe an answer, and are none.
_DESCRIPTIONS = ("llm-rubric", "g-eval", "is-json", "contains-json", "language")

Words = tuple[str, ...]


class Quotes:
    """The words of a suite that a new line may not have. What the `prompt` says already, such as a label, is free."""

    def __init__(self, cases: Iterable[Case], prompt: str) -> None:
        texts = {text for case in cases for text in _texts_in([_asked(case), _expected(case)])}
        self._forbidden = {piece for text in texts for piece in _pieces(_words(text))} - _runs(_words(prompt))

    def are_in(self, line: str) -> bool:
        return not self._forbidden.isdisjoint(_runs(_words(line)))


def _asked(case: Case) -> list[Any]:
    return [case.vars, case.follow_ups, case.later_turns, [message.content for message in case.spec.history]]


def _expected(case: Case) -> list[Any]:
    checks = [check for check in case.spec.all_checks if not check.type.startswith("not-")]
    values = [check.value for check in checks if check.type not in _DESCRIPTIONS]
    return [case.spec.reference, values, [relation.value for relation in case.spec.relations]]


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _texts_in(item)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield str(value)


def _words(text: str) -> Words:
    return tuple(token for token in tokens(text.casefold()) if any(map(str.isalnum, token)))


def _pieces(words: Words) -> Iterator[Words]:
    """Yield what counts as a quotation of a text: all of a short one, a run of a long one, and its long numbers."""
    whole = "".join(words)
    if len(whole) >= _SHORTEST_TEXT or not (whole.isascii() and whole.isalpha()):
        yield from (words[start : start + _RUN] for start in range(max(1, len(words) - _RUN + 1)))
    yield from ((word,) for word in words if sum(map(str.isdigit, word)) >= _SHORTEST_NUMBER)


def _runs(words: Words) -> set[Words]:
    return {words[start : start + length] for start in range(len(words)) for length in range(1, _RUN + 1)}
