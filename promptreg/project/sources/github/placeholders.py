"""`{{name}}`, as `gh models` fills it in: with no spaces inside the braces, and left alone if it is not given."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from promptreg.data import plain

_PLACEHOLDER = re.compile(r"\{\{(?!\s)([^{}\n]+)(?<!\s)\}\}")


def names(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(name for text in texts for name in _PLACEHOLDER.findall(text))


def fill(text: str, values: Mapping[str, Any]) -> str:
    """In one pass, so that a placeholder inside a value stays as it is."""
    return _PLACEHOLDER.sub(lambda match: printed(values[match[1]]) if match[1] in values else match[0], text)


def printed(value: Any) -> str:
    """As Go prints it."""
    value = plain(value)
    if isinstance(value, dict):
        return f"map[{' '.join(f'{key}:{printed(value[key])}' for key in sorted(value))}]"
    if isinstance(value, list):
        return f"[{' '.join(map(printed, value))}]"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool):
        return str(value).lower()
    return "<nil>" if value is None else str(value)
