"""Mechanical, deterministic changes to an input, for metamorphic cases."""

import json
import re
from collections.abc import Callable
from typing import Any

from promptreg.schema import Relation


def follow_up(relation: Relation, variables: dict[str, Any]) -> dict[str, Any]:
    """The follow-up's variables. Raises ValueError with what is wrong."""
    if not relation.transform and not relation.vars:
        raise ValueError('a relation needs a "transform", or "vars" for its follow-up.')
    changed = variables | relation.vars
    if relation.transform:
        if relation.var not in changed:
            raise ValueError(f'there is no variable "{relation.var}" to transform. Name one with "var".')
        changed[relation.var] = _TRANSFORMS[relation.transform](changed[relation.var], relation)
    return changed


def replace_entities(text: str, table: dict[str, str]) -> str:
    """All at once, so that two names can swap, and never inside a longer word or number."""
    names = "|".join(
        ("(?<![A-Za-z0-9])" if name[0].isascii() else "")
        + re.escape(name)
        + ("(?![A-Za-z0-9])" if name[-1].isascii() else "")
        for name in sorted(filter(None, table), key=len, reverse=True)
    )
    return re.sub(names, lambda match: table[match[0]], text) if names else text


def _needs(relation: Relation, key: str) -> Any:
    value = getattr(relation, key)
    if not value:
        raise ValueError(f'the transform {relation.transform} needs "{key}". Add it.')
    return value


def _on_text(change: Callable[[str, Relation], str]) -> Callable[[Any, Relation], Any]:
    def apply(value: Any, relation: Relation) -> str:
        if not isinstance(value, str):
            raise ValueError(f'the transform {relation.transform} works on text, and "{relation.var}" is none.')
        return change(value, relation)

    return apply


def _on_data(change: Callable[[Any, Relation], Any]) -> Callable[[Any, Relation], Any]:
    """Structured values and JSON text alike; text that the change leaves alone keeps its spelling."""

    def apply(value: Any, relation: Relation) -> Any:
        if not isinstance(value, str):
            return change(value, relation)
        try:
            parsed = json.loads(value)
        except ValueError:
            return _reorder_lines(value) if relation.transform == "reorder" else value
        before, after = (json.dumps(data, ensure_ascii=False) for data in (parsed, change(parsed, relation)))
        return value if before == after else after

    return apply


def _reorder_lines(text: str) -> str:
    """Reverse the bulleted lines, or all lines when there are no bullets."""
    lines = text.split("\n")
    filled = [index for index, line in enumerate(lines) if line.strip()]
    items = [index for index in filled if re.match(r"\s*([-*•]|\d+[.)])\s", lines[index])] or filled
    moved = dict(zip(items, reversed(items), strict=True))
    return "\n".join(lines[moved.get(index, index)] for index in range(len(lines)))


def _at(value: Any, path: list[str], change: Callable[[Any], Any]) -> Any:
    if not path:
        return change(value)
    if isinstance(value, list):
        return [_at(item, path, change) for item in value]
    if isinstance(value, dict) and path[0] in value:
        return {**value, path[0]: _at(value[path[0]], path[1:], change)}
    return value


def _reorder(value: Any, relation: Relation) -> Any:
    def reverse(data: Any) -> Any:
        return (
            dict(reversed(data.items())) if isinstance(data, dict) else data[::-1] if isinstance(data, list) else data
        )

    return _at(value, relation.field.split(".") if relation.field else [], reverse)


def _rename_or_remove(value: Any, relation: Relation) -> Any:
    *path, name = _needs(relation, "field").split(".")
    to = _needs(relation, "to") if relation.transform == "rename" else None

    def change(data: Any) -> Any:
        if isinstance(data, list):
            return [change(item) for item in data]
        if not isinstance(data, dict):
            return data
        return {to if key == name else key: item for key, item in data.items() if key != name or to}

    return _at(value, path, change)


def _replace(value: Any, relation: Relation) -> Any:
    if isinstance(value, dict):
        return {key: _replace(item, relation) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace(item, relation) for item in value]
    return replace_entities(value, _needs(relation, "table")) if isinstance(value, str) else value


_TRANSFORMS: dict[str, Callable[[Any, Relation], Any]] = {
    "whitespace": _on_text(lambda text, _: f"  {text.replace(' ', '  ')} \n"),
    "preamble": _on_text(lambda text, relation: f"{relation.text or 'Hello, I hope you are well.'} {text}"),
    "signature": _on_text(lambda text, relation: text + "\n\n" + (relation.text or "Kind regards,\nA customer")),
    "append": _on_text(lambda text, relation: f"{text} {_needs(relation, 'text')}"),
    "replace": _replace,
    "reorder": _on_data(_reorder),
    "rename": _on_data(_rename_or_remove),
    "remove": _on_data(_rename_or_remove),
}
