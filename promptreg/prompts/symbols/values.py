"""Working out the value of a symbol, whichever language it is written in, and the limits on that."""

import contextlib
import enum
import functools
import itertools
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from promptreg.core.errors import MissingError, ProjectError, suggest
from promptreg.prompts.symbols import SUFFIXES, symbols_of
from promptreg.prompts.symbols.modules import Read, find_imported
from promptreg.prompts.symbols.outline import TOP_LEVEL, Content, Outline, Reference
from promptreg.prompts.symbols.passages import Passage, by_symbol
from promptreg.prompts.symbols.text import (
    HOLE,
    Filling,
    Text,
    Value,
    is_list_of_texts,
    joined,
    name_for,
    without_spans,
)

MAX_EXPRESSIONS = 50_000  # for one symbol; constants that each use the one before twice would never end
_CHARACTERS_PER_EXPRESSION = 4_000  # a long text counts as many expressions, so that the limit bounds memory too


class DynamicError(Exception):
    """The error for a value that only running the code could give."""

    def __init__(self, what: str, line: int) -> None:
        super().__init__(what)
        self.line = line


class Reading(enum.Enum):
    """What becomes a variable where the code puts it into a text, each taking in more than the one before."""

    NAMES = enum.auto()  # a parameter, an import, or a local that is computed
    IN_FUNCTIONS = enum.auto()  # any expression in a function
    EVERYWHERE = enum.auto()  # also what a module or a class computes


class Symbols(ABC):
    """The names in one file, by their dotted paths, and their values."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.lines = text.split("\n")
        self._expressions = 0
        self._read: Read | None = None
        self._reading = Reading.NAMES

    @abstractmethod
    def names(self) -> dict[str, int]:
        """Return each name that could hold a prompt, with its line."""

    @functools.cached_property
    def passages(self) -> dict[str, Passage]:
        """Each text that is written in the file's code, by its symbol. Most have no name that `names` could list."""
        return by_symbol(self._passages())

    def _passages(self) -> Iterator[Passage]:
        return iter(())

    def _passage_value(self, passage: Passage) -> Value:
        raise NotImplementedError

    @abstractmethod
    def _value(self, name: str) -> Value:
        """Work out a value. Raise KeyError for a name that is not there, DynamicError, or OverflowError at a limit."""

    @functools.cached_property
    def outline(self) -> Outline:
        return self._outline()

    def _outline(self) -> Outline:
        return Outline()

    def _exported(self, name: str) -> Value:
        """Work out a value for another file that imports it. Raises as `_value` does."""
        return self._value(name)

    def value(self, name: str, read: Read | None = None) -> Value:
        """Return a symbol's value. Imports are followed only with a way to `read` the other files."""
        self._expressions = 0
        self._read = read
        try:
            return self._least_variable(name)
        except KeyError:
            known = self.passages if ":" in name and self.passages else self.names()
            raise MissingError(f'{self.path}:1: there is no symbol "{name}". {suggest(name, known)}') from None
        except DynamicError as error:
            problem = f"depends on {error}, which cannot be read without running the code"
            raise self._unreadable(name, problem, error.line) from None
        except OverflowError as error:
            raise self._unreadable(name, str(error)) from None
        except RecursionError:
            raise self._unreadable(name, f"depends on itself, or is {too_deep()}") from None

    def _least_variable(self, name: str) -> Value:
        """Work out a value by the first way of reading that gives one. Baselines depend on that order."""
        if ":" in name and name in self.passages:
            self._reading = Reading.EVERYWHERE
            value = self._passage_value(self.passages[name])
            return joined(value, "\n") if isinstance(value, list) and is_list_of_texts(value) else value
        self._reading = Reading.NAMES
        with contextlib.suppress(DynamicError):
            return self._value(name)
        self._reading = Reading.IN_FUNCTIONS
        return self._value(name)

    def line_of(self, name: str) -> int:
        return self._lines_of_names.get(name, 1)

    @functools.cached_property
    def _lines_of_names(self) -> dict[str, int]:
        return self.names()

    def _may_compute(self, *, in_function: bool) -> bool:
        """True if an expression that only running the code could work out becomes a variable at such a place."""
        return self._reading is Reading.EVERYWHERE or (self._reading is Reading.IN_FUNCTIONS and in_function)

    def _variable(self, name: str, line: int) -> Text:
        """Return the text that stands for a name whose value the cases give."""
        return self._computed(line, Content(references=[Reference((name,), line)]), name)

    def _computed(self, line: int, content: Content, name: str = "") -> Text:
        """Return the text that stands for an expression, as a variable such as `book_title` for `book.title`."""
        name = name or name_for(content)
        return Text(f"{HOLE}{name}{HOLE}", fillings=(Filling(self, name, line, content),))

    def _with_additions(self, name: str, text: Text, additions: Iterable[Text | Content], line: int) -> Text:
        """Return a text with what `+=` adds to it. What is added in an `if` or a loop comes as its `Content`.

        Each run of those becomes one variable, since only running the code tells how much is added.
        """
        parts = [text]
        runs = 0
        for is_sure, run in itertools.groupby(additions, lambda addition: isinstance(addition, Text)):
            items: list[Any] = list(run)
            if is_sure:
                parts += items
                continue
            runs += 1
            literals = [literal for content in items for literal in content.literals]
            references = [reference for content in items for reference in content.references]
            variable = f"added_to_{name}" if runs == 1 else f"added_to_{name}_{runs}"
            parts.append(self._computed(line, Content(literals, references), variable))
        return joined(parts)

    def _imported(self, keys: Sequence[str], line: int) -> Value | None:
        """Return the value of a dotted name that this file imports, or None if that cannot be read."""
        if not self._read or not keys:
            return None
        reference = Reference(tuple(keys), line)
        definitions = self.outline.seen_by(reference)
        if not all(definition.imported for definition in definitions):
            return None
        found = [find_imported(self.path, definition, reference, self._read) for definition in definitions]
        if len(found) != 1 or not found[0]:  # of several imports, only running the code tells which one counts
            return None
        path, text, inner_keys = found[0]
        if not path.lower().endswith(SUFFIXES):
            return None
        value = symbols_of(path, text)._value_for(self, inner_keys)
        return None if value is None else without_spans(value)

    def _value_for(self, importer: "Symbols", keys: Sequence[str]) -> Value | None:
        """Return a value that another file imports, within that file's limit of steps."""
        self._read = importer._read
        self._reading = Reading.NAMES
        self._expressions = importer._expressions
        try:
            return self._exported(".".join(keys))
        except KeyError:
            return self._imported(keys, TOP_LEVEL)
        except DynamicError:
            return None
        finally:
            importer._expressions = self._expressions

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
