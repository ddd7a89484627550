"""Reading a file that an earlier run wrote."""

import json
from typing import TypeVar

import msgspec

from promptreg.errors import ProjectError
from promptreg.text import conflict_line, decode

T = TypeVar("T")


class DamagedError(ProjectError):
    """Blessing again mends it."""


def parse_stored(content: bytes, kind: type[T], newest: int, path: str, remedy: str) -> T:
    """Read a baseline or a saved run. A newer format is refused by name, never guessed at or overwritten."""
    text = decode(content, path)
    try:
        document = json.loads(text)
        if isinstance(document, dict) and isinstance(number := document.get("format"), int) and number > newest:
            raise ProjectError(f"{path}: it has format {number}, and this promptreg reads up to {newest}. Upgrade it.")
        return msgspec.convert(document, kind)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        line = conflict_line(text)
        problem = "it has a merge conflict" if line else f"it cannot be read ({getattr(error, 'msg', error)})"
        raise DamagedError(f"{path}:{line or getattr(error, 'lineno', 1)}: {problem}. {remedy}") from None
