"""What a symbol is worth, whichever language it is written in."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from promptreg.errors import MissingError, ProjectError, suggest

_HOLE = "\ufdd0"  # Unicode keeps it for a program's own use, so no prompt holds it


@dataclass(frozen=True)
class Text:
    """A string, with its variables between marks. `spans` are the first and last lines of the literals in it."""

    text: str
    spans: tuple[tuple[int, int], ...] = ()

    @classmethod
    def variable(cls, name: str) -> "Text":
        return cls(f"{_HOLE}{name}{_HOLE}")

    @property
    def pieces(self) -> list[str]:
        """Literal text and the names of variables, in turn."""
        return self.text.split(_HOLE)

    def changed(self, change: Callable[[str], str]) -> "Text":
        return Text(change(self.text), self.spans)


def joined(texts: Iterable[Text], between: str = "") -> Text:
    texts = list(texts)
    return Text(between.join(text.text for text in texts), tuple(span for text in texts for span in text.spans))


Value = Text | list[Any] | dict[str, Any]


class DynamicError(Exception):
    """Only running the code could give this value."""

    def __init__(self, what: str, line: int) -> None:
        super().__init__(what)
        self.line = line


class Symbols(ABC):
    """One file's names, by their dotted paths."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.lines = text.split("\n")

    @abstractmethod
    def names(self) -> dict[str, int]:
        """Each name that could hold a prompt, with its line."""

    def written(self, keys: str) -> Iterator[tuple[str, int, str]]:
        """Each name, key or argument that matches, even where no symbol reaches it: its line, and its literal text."""
        return iter(())

    @abstractmethod
    def _value(self, name: str) -> Value:
        """Raises DynamicError, or KeyError for a name that is not there."""

    def value(self, name: str) -> Value:
        try:
            return self._value(name)
        except KeyError:
            raise MissingError(f'{self.path}:1: there is no symbol "{name}". {suggest(name, self.names())}') from None
        except (DynamicError, RecursionError) as error:
            what, line = (
                (error, error.line) if isinstance(error, DynamicError) else ("itself", self.names().get(name, 1))
            )
            raise ProjectError(
                f"{self.path}:{line}: {name} depends on {what}, which cannot be read without running the code. "
                "Make it a plain string, or test the code that builds it under `apps`."
            ) from None


def step_into(value: Any, steps: Sequence[str]) -> Any:
    """Raises KeyError where the way ends."""
    for step in steps:
        if isinstance(value, list) and step.isdigit() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, dict):
            value = value[step]
        else:
            raise KeyError(step)
    return value


def steps_of(name: str) -> list[str]:
    return re.findall(r"[^.\[\]]+", name)
