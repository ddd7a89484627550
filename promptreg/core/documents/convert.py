"""Turning a parsed document into the schema's records, with errors that name the file and the line."""

import functools
import math
import re
import unicodedata
from typing import Any, TypeVar, cast

from msgspec import inspect

from promptreg.core.data import as_text
from promptreg.core.documents import line_of
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.redact import SECRET_NAME
from promptreg.core.text import quote

T = TypeVar("T")
# A spreadsheet writes TRUE and FALSE in its own language.
TRUTH = dict.fromkeys(("true", "yes", "y", "on", "1", "1.0", "wahr", "vrai", "verdadero", "verdadeiro", "vero"), True)
TRUTH |= dict.fromkeys(("false", "no", "n", "off", "0", "0.0", "falsch", "faux", "falso"), False)
# A key with nothing after it is unset. Under these keys it is null, which a check may expect and a tool may give.
_NULLABLE_KEYS = ("value", "result")
_DECIMAL_COMMA = r"-?(0,\d+|\d+,\d\d?)\s?%?"  # but not 1,000, which may be a thousand


@functools.cache
def _described(kind: type) -> inspect.Type:
    return inspect.type_info(kind)


def convert(value: Any, kind: type[T], path: str, name: str = "the file", line: int = 1) -> T:
    """A parsed value as a record of the schema. `name` is what errors call it, and `line` where it stands.

    Unlike msgspec's own conversion, it takes what people type: a number as text, or one entry for a list.
    """
    return cast(T, _convert(value, _described(cast(Any, kind)), path, line_of(value, default=line), name))


def _convert(value: Any, kind: inspect.Type, path: str, line: int, name: str) -> Any:

    def wrong(wanted: str) -> ProjectError:
        return ProjectError(f"{path}:{line}: {name} must be {wanted}.")

    match kind:
        case inspect.AnyType():
            return value
        case inspect.UnionType():
            # Every union in the schema is `X | None` or `X | list[X] | None`.
            lists = [each for each in kind.types if isinstance(each, inspect.ListType) and isinstance(value, list)]
            return _convert(value, (lists or kind.types)[0], path, line, name)
        case inspect.StrType():
            if value is None or isinstance(value, dict | list):
                raise wrong("text. If it starts with { or [, put it in quotes")
            if kind.pattern and not re.search(kind.pattern, as_text(value)):
                raise wrong(f"text that matches {kind.pattern}")
            return as_text(value)
        case inspect.BoolType():
            truth = TRUTH.get(as_text(value).strip().lower())
            if truth is None:
                raise wrong("true or false")
            return truth
        case inspect.IntType() | inspect.FloatType():
            number = _number(value, kind)
            if number is None:
                raise wrong(f"{_describe_number(kind)}, not {quote(as_text(value), 30)}")
            return number
        case inspect.LiteralType():
            word = as_text(value).strip()
            if word not in kind.values:
                raise ProjectError(f'{path}:{line}: {name} cannot be "{word}". {suggest(word, map(str, kind.values))}')
            return word
        case inspect.ListType():
            items = value if isinstance(value, list) else [value]
            return [
                _convert(item, kind.item_type, path, line_of(item, default=line), f"each entry of {name}")
                for item in items
            ]
        case inspect.DictType() if isinstance(value, dict):
            return {
                key: _convert(item, kind.value_type, path, line_of(value, key, line), f'"{key}"')
                for key, item in value.items()
            }
        case inspect.StructType() if isinstance(value, dict):
            return _struct(value, kind, path, line)
    raise wrong("a mapping of `key: value` lines")


def _struct(value: dict[str, Any], kind: inspect.StructType, path: str, line: int) -> Any:
    """A mapping as a record, with no unknown key and none missing."""
    fields = {field.encode_name: field for field in kind.fields}
    given = {}
    for key, item in value.items():
        key_line = line_of(value, key, line)
        if key not in fields:
            remedy = suggest(key, fields)
            if "api_key_env" in fields and re.search(SECRET_NAME, key):
                remedy = "Keys stay out of files: name its variable with api_key_env."
            raise ProjectError(f'{path}:{key_line}: unknown key "{key}". {remedy}')
        if item is not None or key in _NULLABLE_KEYS:
            given[fields[key].name] = _convert(item, fields[key].type, path, key_line, f'"{key}"')
    for key, field in fields.items():
        if field.required and field.name not in given:
            raise ProjectError(f'{path}:{line}: "{key}" is missing. Add it.')
    return kind.cls(**given)


def _number(value: Any, kind: inspect.IntType | inspect.FloatType) -> float | None:
    """A number as people type it, or None if it is none or out of bounds. A share may be a percentage."""
    written = unicodedata.normalize("NFKC", as_text(value)).strip()
    if re.fullmatch(_DECIMAL_COMMA, written):
        written = written.replace(",", ".")
    if kind.le == 1 and written.endswith("%"):
        written = f"{written[:-1].strip()}e-2"
    try:
        number = float(written)
    except ValueError:
        return None
    if not math.isfinite(number) or not _is_within_bounds(number, kind):
        return None
    if isinstance(kind, inspect.IntType):
        return int(number) if number.is_integer() else None
    return number


def _is_within_bounds(number: float, kind: inspect.IntType | inspect.FloatType) -> bool:
    if kind.ge is not None and number < kind.ge:
        return False
    if kind.gt is not None and number <= kind.gt:
        return False
    return kind.le is None or number <= kind.le


def _describe_number(kind: inspect.IntType | inspect.FloatType) -> str:
    bounds = {"at least": kind.ge, "above": kind.gt, "at most": kind.le}
    limits = " and ".join(f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None)
    noun = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
    return f"{noun}, {limits}" if limits else noun
