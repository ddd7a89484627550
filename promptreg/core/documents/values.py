"""The values that the YAML and JSON readers give, and what the two have in common."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from promptreg.core.data import SpelledFloat
from promptreg.core.errors import ProjectError
from promptreg.core.text import conflict_line

# Values are walked by recursion everywhere. No real file is this deep, and Python's stack is much deeper.
MAX_DEPTH = 64
TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep. Flatten them."
# What a chat window or a web page leaves in text that is copied from it.
_PASTED = {
    r"\A\s*```": "a Markdown fence. Remove the lines with ```.",
    r"(?m)^[ -]*(?:[\w\"]+:)?\xa0": "a no-break space. Type an ordinary one.",
}


class Map(dict[str, Any]):
    """A mapping that knows where it was written.

    `line` is its own line, and `lines` has each key's. `starts` has the line on which a block of text begins.
    """

    __slots__ = ("line", "lines", "starts")

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}
        self.starts: dict[str, int] = {}

    def put(self, key: str, value: Any, line: int) -> None:
        self[key] = value
        self.lines[key] = line


class Unreadable(NamedTuple):
    """A part of another program's file that only that program understands."""

    error: ProjectError


def line_of(value: Any, key: str | None = None, default: int = 1) -> int:
    """The line of a mapping or of one of its keys. Any other value has the `default`."""
    return value.lines.get(key or "", value.line) if isinstance(value, Map) else default


def list_under(mapping: Mapping[str, Any], key: str) -> list[Any]:
    """The entries under a key. A single entry need not be written as a list."""
    value = mapping.get(key)
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def is_too_deep(value: Any, room: int = MAX_DEPTH) -> bool:
    """Whether a value is nested deeper than a file may be. It is for those that came from some other parser."""
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return any(room == 0 or is_too_deep(item, room - 1) for item in items)


def spelled_float(spelling: str) -> float:
    """The number, which prints as it was written."""
    number = float(spelling)
    return number if repr(number) == spelling else SpelledFloat(spelling)


def leftover_error(text: str, path: str, first_line: int) -> ProjectError | None:
    """The error for what a merge or a paste left in a file that does not parse, if there is such a thing."""
    line = conflict_line(text)
    if line:
        return ProjectError(f"{path}:{line + first_line - 1}: a merge conflict. Resolve it.")
    for pattern, problem in _PASTED.items():
        match = re.search(pattern, text)
        if match:
            line = text.count("\n", 0, match.end()) + first_line
            return ProjectError(f"{path}:{line}: {problem}")
    return None
