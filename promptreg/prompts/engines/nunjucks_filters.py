"""The filters of Nunjucks, and the methods of JavaScript's texts and lists that a template may call.

A filter that Jinja has too keeps Jinja's names of arguments, since a template may write them.
"""

import html
import json
import math
import re
import urllib.parse
from collections.abc import Callable, Iterable
from typing import Any

from markupsafe import Markup

from promptreg.prompts.engines import template_limits as limits
from promptreg.prompts.engines.javascript_values import as_json, as_string, is_missing, length_of, member_of, printed

# Jinja's filters of these names do what those of Nunjucks do.
SAME_AS_JINJA = (
    "abs", "batch", "d", "default", "dictsort", "first", "last", "reject", "rejectattr", "reverse", "select",
    "selectattr", "slice", "sort", "striptags", "sum",
)  # fmt: skip
_LEADING_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_LEADING_WHOLE_NUMBER = re.compile(r"\s*[-+]?\d+")
_MOST_DECIMALS = 308  # a float holds no larger power of ten


def _center(value: Any, width: int = 80) -> str:
    text = printed(value)
    spaces = max(width - len(text), 0)
    return " " * (spaces // 2) + text + " " * (spaces - spaces // 2)


def _escape(value: Any) -> Markup:
    """Escape a text for HTML, unless it is escaped already or is marked `safe`."""
    if isinstance(value, Markup):
        return value
    escaped = html.escape(printed(value)).replace("&#x27;", "&#39;").replace("\\", "&#92;")
    return Markup(escaped)


def _float(value: Any, default: Any = None) -> Any:
    number = _LEADING_NUMBER.match(printed(value))
    return float(number[0]) if number else default


def _int(value: Any, default: Any = None, base: int = 10) -> Any:
    if base != 10:
        return int(printed(value), base)
    number = _LEADING_WHOLE_NUMBER.match(printed(value))
    return int(number[0]) if number else default


def _group_by(items: Iterable[Any], attribute: str) -> dict[str, list[Any]]:
    """Group items in the order of a JavaScript object's keys: whole numbers by size, then the rest as they came."""
    groups: dict[str, list[Any]] = {}
    for item in items:
        key = item
        for name in str(attribute).split("."):
            key = member_of(key, name)
        groups.setdefault(as_string(key), []).append(item)
    numbers = sorted((key for key in groups if key.isdecimal()), key=int)
    return {key: groups[key] for key in numbers} | groups


def _indent(value: Any, width: int = 4, first: bool = False) -> str:
    """Indent every line after the first, blank ones too."""
    text = printed(value)
    spaces = " " * width
    indented = _replace(text, "\n", "\n" + spaces)
    return spaces + indented if first and text else indented


def _join(items: Iterable[Any], separator: str = "", attribute: str | None = None) -> str:
    values = [member_of(item, attribute) if attribute else item for item in items]
    limits.check_join(values, separator)
    return printed(separator).join(printed(value) for value in values)


def _length(value: Any) -> int:
    return 0 if is_missing(value) else length_of(value)


def _list(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [{"key": key, "value": item} for key, item in value.items()]
    return list(value)


def _replace(value: Any, old: Any, new: Any, count: int = -1) -> str:
    text = printed(value)
    limits.check_replace(text, printed(old), printed(new), count)
    return text.replace(printed(old), printed(new), count)


def _round(value: Any, precision: int = 0, method: str = "common") -> float:
    """Round a number, where a half goes up."""
    factor = 10.0 ** min(precision, _MOST_DECIMALS)
    scaled = float(value) * factor
    if method == "ceil":
        return math.ceil(scaled) / factor
    if method == "floor":
        return math.floor(scaled) / factor
    return math.floor(scaled + 0.5) / factor


def _title(value: Any) -> str:
    return " ".join(word.capitalize() for word in printed(value).split(" "))


def _truncate(value: Any, length: int = 255, killwords: bool = False, end: str = "...") -> str:
    """Cut a text at that length, or at the last space before it. The `end` comes on top of the length."""
    text = printed(value)
    if len(text) <= length:
        return text
    last_space = text.rfind(" ", 0, length + 1)
    cut = length if killwords or last_space < 0 else last_space
    return text[:cut] + end


def _url_encode(value: Any) -> str:
    if not isinstance(value, dict | list):
        return urllib.parse.quote(printed(value), safe="!'()*")
    pairs = value.items() if isinstance(value, dict) else value
    return "&".join(f"{_url_encode(printed(key))}={_url_encode(as_string(item))}" for key, item in pairs)


def _word_count(value: Any) -> int | None:
    return len(re.findall(r"\w+", printed(value), re.ASCII)) or None


FILTERS: dict[str, Callable[..., Any]] = {
    "capitalize": lambda value: printed(value).capitalize(),
    "center": _center,
    "dump": as_json,
    "e": _escape,
    "escape": _escape,
    "float": _float,
    "forceescape": lambda value: _escape(printed(value)),
    "groupby": _group_by,
    "indent": _indent,
    "int": _int,
    "join": _join,
    "length": _length,
    "list": _list,
    "load": json.loads,
    "lower": lambda value: printed(value).lower(),
    "replace": _replace,
    "round": _round,
    "safe": lambda value: Markup(printed(value)),
    "string": printed,
    "title": _title,
    "trim": lambda value, chars=None: printed(value).strip(chars),
    "truncate": _truncate,
    "upper": lambda value: printed(value).upper(),
    "urlencode": _url_encode,
    "wordcount": _word_count,
}


def _split(text: str, separator: str | None = None, limit: int | None = None) -> list[str]:
    if separator is None:
        return [text]
    pieces = text.split(separator) if separator else list(text)
    return pieces[:limit]


def _slice(whole: Any, start: int = 0, end: int | None = None) -> Any:
    return whole[start:end]


def _includes(whole: Any, part: Any) -> bool:
    return part in whole


def _join_method(items: Iterable[Any], separator: str = ",") -> str:
    return _join(items, separator)


TEXT_METHODS: dict[str, Callable[..., Any]] = {
    "endsWith": str.endswith,
    "includes": _includes,
    "replace": lambda text, old, new, *ignored: _replace(text, old, new, count=1),
    "slice": _slice,
    "split": _split,
    "startsWith": str.startswith,
    "toLowerCase": str.lower,
    "toUpperCase": str.upper,
    "trim": str.strip,
}
LIST_METHODS: dict[str, Callable[..., Any]] = {
    "includes": _includes,
    "join": _join_method,
    "slice": _slice,
}
