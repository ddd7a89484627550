"""Reading a file that an earlier run wrote."""

import json
from typing import TypeVar

import msgspec

from promptreg.core.errors import ProjectError
from promptreg.core.text import conflict_line, decode

T = TypeVar("T")


class DamagedError(ProjectError):
    """A stored file cannot be read. If it is a baseline, blessing again mends it."""


def parse_stored(content: bytes, kind: type[T], newest: int, path: str, remedy: str) -> T:
    """Read a baseline or a saved run. `remedy` tells the user what to do if the file is damaged.

    A format above `newest` is refused, and does not count as damage, so that such a file is never overwritten.
    """
    text = decode(content, path)
    try:
        document = json.loads(text)
        number = document.get("format") if isinstance(document, dict) else None
        if isinstance(number, int) and number > newest:
            raise ProjectError(f"{path}: it has format {number}, and this promptreg reads up to {newest}. Upgrade it.")
        return msgspec.convert(document, kind)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        line, problem = _damage(text, error)
        raise DamagedError(f"{path}:{line}: {problem}. {remedy}") from None


def _damage(text: str, error: Exception) -> tuple[int, str]:
    """Return the line at which a file is damaged, and what is wrong."""
    conflict = conflict_line(text)
    if conflict:
        return conflict, "it has a merge conflict"
    if isinstance(error, json.JSONDecodeError):
        return error.lineno, f"it cannot be read ({error.msg})"
    return 1, f"it cannot be read ({error})"
