"""Filling in `{{name}}` as `gh models` does: with no spaces inside the braces, and only if the name is given."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from promptreg.core.data import plain

_PLACEHOLDER = re.compile(r"\{\{(?!\s)([^{}\n]+)(?<!\s)\}\}")


def names(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(name for text in texts for name in _PLACEHOLDER.findall(text))


def fill(text: str, values: Mapping[str, Any]) -> str:
    """Fill in the placeholders in one pass, so that one inside a value stays as it is."""
    return _PLACEHOLDER.sub(lambda match: printed(values[match[1]]) if match[1] in values else match[0], text)


def printed(value: Any) -> str:
    """Return a value as Go prints it."""
    value = plain(value)
    if isinstance(value, dict):
        pairs = " ".join(f"{key}:{printed(value[key])}" for key in sorted(value))
        return f"map[{pairs}]"
    if isinstance(value, list):
        items = " ".join(printed(item) for item in value)
        return f"[{items}]"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool):
        return str(value).lower()
    return "<nil>" if value is None else str(value)
