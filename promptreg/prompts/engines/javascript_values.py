"""Values as JavaScript has them, for the template languages whose makers' libraries run on it."""

import json
from decimal import Decimal
from typing import Any

from jinja2 import ChainableUndefined, Undefined

from promptreg.prompts.engines.template_limits import limited_text

_WIDEST_INDENT = 10  # JSON.stringify cuts a wider one
_SMALLEST_DECIMAL = 1e-6  # JavaScript writes a smaller number with an exponent


class JsArray(list[Any]):
    """A list that is true even when it is empty."""

    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return printed(self)


class JsObject(dict[str, Any]):
    """A mapping that is true even when it is empty."""

    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return printed(self)


class JsUndefined(ChainableUndefined):
    """A missing value, which prints as nothing and equals null."""

    def __eq__(self, other: object) -> bool:
        return is_missing(other)

    def __hash__(self) -> int:
        return hash(None)


def is_missing(value: Any) -> bool:
    return value is None or isinstance(value, Undefined)


def as_javascript(value: Any) -> Any:
    """Return a value with JavaScript's lists, mappings and numbers."""
    if isinstance(value, JsArray | JsObject):
        return value
    if isinstance(value, dict):
        return JsObject({key: as_javascript(item) for key, item in value.items()})
    if isinstance(value, list):
        return JsArray(as_javascript(item) for item in value)
    return with_whole_numbers(value)


def with_whole_numbers(value: Any) -> Any:
    """Return a value in which 2.0 is 2, since JavaScript has one kind of number."""
    if isinstance(value, dict):
        return {key: with_whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_whole_numbers(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def printed(value: Any) -> str:
    """Return a value as a template prints it, where a missing one is nothing."""
    if is_missing(value):
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list | tuple):
        return ",".join(printed(item) for item in value)
    if isinstance(value, dict):
        return "[object Object]"
    if isinstance(value, float) and _SMALLEST_DECIMAL <= abs(value) < 1:
        return format(Decimal(repr(value)), "f")
    return str(as_javascript(value))


def as_string(value: Any) -> str:
    """Return a value as it is added to a text, where a missing one is spelled out."""
    if value is None:
        return "null"
    return "undefined" if isinstance(value, Undefined) else printed(value)


def as_json(value: Any, indent: Any = None) -> str:
    """Return what JSON.stringify writes. `indent` is a number of spaces, or a text."""
    if isinstance(value, Undefined):
        return ""
    spaces = " " * min(indent, _WIDEST_INDENT) if isinstance(indent, int) else str(indent or "")[:_WIDEST_INDENT]
    separators = (",", ": " if spaces else ":")
    encoder = json.JSONEncoder(indent=spaces or None, separators=separators, ensure_ascii=False, default=str)
    return limited_text(encoder.iterencode(value))


def length_of(value: Any) -> int:
    """Return the length of a text or a list. JavaScript counts a character such as an emoji as two."""
    if isinstance(value, str):
        return len(value.encode("utf-16-le", "surrogatepass")) // 2
    return len(value)


def member_of(owner: Any, key: Any, missing: Any = None) -> Any:
    """Return `owner[key]`: a mapping's value, or an item or the length of a list or a text."""
    if isinstance(owner, dict):
        return owner.get(str(key), missing)
    if not isinstance(owner, list | tuple | str):
        return missing
    if key == "length":
        return length_of(owner)
    is_index = str(key).isdecimal() and int(key) < len(owner)
    return owner[int(key)] if is_index else missing
