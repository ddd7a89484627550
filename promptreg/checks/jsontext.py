"""Finding JSON in an answer, and fields in JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

from promptreg.data import plain

MISSING: Any = object()
_MAX_ATTEMPTS = 2000


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse)


def parse_strict(text: str) -> Any:
    """The value, when the whole text is JSON; else MISSING."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return MISSING


def embedded(text: str) -> Iterator[Any]:
    """Each outermost object or array in a text that may wrap it in prose or a fence."""
    end = 0
    for attempt, start in enumerate(re.finditer(r"[{\[]", text)):
        if start.start() >= end and attempt < _MAX_ATTEMPTS:
            try:
                value, end = _DECODER.raw_decode(text, start.start())
            except json.JSONDecodeError as error:
                # What lies inside JSON that was cut off is no answer of its own.
                if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
                    return
            except (ValueError, RecursionError):
                return
            else:
                yield value


def field(value: Any, path: str) -> Any:
    """The value at `a.b[0].c`, or MISSING."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in re.findall(r"[^.\[\]]+", path.removeprefix("$")):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and re.fullmatch(r"-?[0-9]+", step) and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            return MISSING
    return value


def field_in_text(text: str, path: str) -> Any:
    return next((part for value in embedded(text) if (part := field(value, path)) is not MISSING), MISSING)


def same_json(a: Any, b: Any) -> bool:
    """Equality in which true is not 1."""
    a, b = plain(a), plain(b)
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same_json(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same_json, a, b))
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)
