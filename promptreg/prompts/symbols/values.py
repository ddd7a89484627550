"""The value of a symbol, whichever language it is written in, and the limits on working it out."""

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from promptreg.core.errors import MissingError, ProjectError, suggest
from promptreg.prompts.engines.template_limits import MAX_OUTPUT

MAX_EXPRESSIONS = 50_000  # for one symbol; constants that each use the one before twice would never end
_CHARACTERS_PER_EXPRESSION = 4_000  # a long text counts as many expressions, so that the limit bounds memory too
_HOLE = "\ufdd0"  # Unicode keeps it for a program's own use, so no prompt holds it

Span = tuple[int, int]  # the first and last line of a literal


class DynamicError(Exception):
    """Only running the code could give this value."""

    def __init__(self, what: str, line: int) -> None:
        super().__init__(what)
        self.line = line


@dataclass(frozen=True)
class Text:
    """A string, with the names of its variables between marks, and the lines of the literals that it is made of."""

    text: str
    spans: tuple[Span, ...] = ()

    @classmethod
    def variable(cls, name: str) -> "Text":
        return cls(f"{_HOLE}{name}{_HOLE}")

    @property
    def pieces(self) -> list[str]:
        """Literal text and the names of variables, in turn."""
        return self.text.split(_HOLE)

    @property
    def literals(self) -> list[str]:
        return self.pieces[::2]

    @property
    def variables(self) -> list[str]:
        return self.pieces[1::2]

    def changed(self, change: Callable[[str], str]) -> "Text":
        return Text(change(self.text), self.spans)

    def repeated(self, times: int) -> "Text":
        check_length(len(self.text) * times)
        return Text(self.text * times, self.spans)

    def inside(self, span: Span) -> "Text":
        """Return the text as that of a literal at `span`, which goes on after the constants that were put into it."""
        spans = (span, *self.spans, span) if self.spans else (span,)
        return Text(self.text, spans)


Value = Text | list[Any] | dict[str, Any]


def check_length(characters: int) -> None:
    """Refuse a text that is too long, before it is made."""
    if characters > MAX_OUTPUT:
        raise OverflowError(f"makes more than {MAX_OUTPUT:,} characters")


def joined(texts: Iterable[Text], between: str = "") -> Text:
    texts = list(texts)
    strings = [text.text for text in texts]
    check_length(sum(map(len, strings)) + len(between) * (len(strings) - 1))
    spans = tuple(span for text in texts for span in text.spans)
    return Text(between.join(strings), spans)


def is_list_of_texts(value: Value) -> bool:
    return isinstance(value, list) and all(isinstance(item, Text) for item in value)


class Symbols(ABC):
    """The names in one file, by their dotted paths, and their values."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.lines = text.split("\n")
        self._expressions = 0

    @abstractmethod
    def names(self) -> dict[str, int]:
        """Return each name that could hold a prompt, with its line."""

    def written(self, keys: str) -> Iterator[tuple[str, int, str]]:
        """Yield each name, key or argument that matches the pattern `keys`, with its line and its literal text.

        This finds those that no symbol reaches too.
        """
        return iter(())

    @abstractmethod
    def _value(self, name: str) -> Value:
        """Work out a value. Raise KeyError for a name that is not there, DynamicError, or OverflowError at a limit."""

    def value(self, name: str) -> Value:
        self._expressions = 0
        try:
            return self._value(name)
        except KeyError:
            raise MissingError(f'{self.path}:1: there is no symbol "{name}". {suggest(name, self.names())}') from None
        except DynamicError as error:
            problem = f"depends on {error}, which cannot be read without running the code"
            raise self._unreadable(name, problem, error.line) from None
        except OverflowError as error:
            raise self._unreadable(name, str(error)) from None
        except RecursionError:
            raise self._unreadable(name, f"depends on itself, or is {too_deep()}") from None

    def line_of(self, name: str) -> int:
        return self.names().get(name, 1)

    def _unreadable(self, name: str, problem: str, line: int | None = None) -> ProjectError:
        remedy = "Make it a plain string, or test the code that builds it under `apps`."
        return ProjectError(f"{self.path}:{line or self.line_of(name)}: {name} {problem}. {remedy}")

    def _count_expressions(self, count: int = 1) -> None:
        self._expressions += count
        if self._expressions > MAX_EXPRESSIONS:
            raise OverflowError(f"takes more than {MAX_EXPRESSIONS:,} steps to work out")

    def _counted(self, value: Value) -> Value:
        """Count the length of a value that becomes part of another, and return the value."""
        if isinstance(value, Text):
            self._count_expressions(len(value.text) // _CHARACTERS_PER_EXPRESSION)
        return value


def too_deep() -> str:
    """Name the limit that a RecursionError met."""
    return f"nested too deeply for the limit of {sys.getrecursionlimit():,} calls"


def value_at(value: Any, keys: Sequence[str]) -> Any:
    """Follow keys and indexes into a value. Raise KeyError at one that is not there."""
    for key in keys:
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        elif isinstance(value, dict):
            value = value[key]
        else:
            raise KeyError(key)
    return value


def keys_of(name: str) -> list[str]:
    """Split a symbol such as `TABLE.rules[0]` into its names, keys and indexes."""
    return re.findall(r"[^.\[\]]+", name)
