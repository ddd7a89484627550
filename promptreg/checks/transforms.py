"""Mechanical, deterministic changes to an input, for metamorphic cases."""

import json
import re
from collections.abc import Callable
from typing import Any

from promptreg.core.schema import Relation


def follow_up(relation: Relation, variables: dict[str, Any]) -> dict[str, Any]:
    """Return the variables of a relation's follow-up. Raises ValueError for a relation that is written wrongly."""
    if not relation.transform and not relation.vars:
        raise ValueError('a relation needs a "transform", or "vars" for its follow-up.')
    changed = variables | relation.vars
    if relation.transform:
        if relation.var not in changed:
            raise ValueError(f'there is no variable "{relation.var}" to transform. Name one with "var".')
        changed[relation.var] = _TRANSFORMS[relation.transform](changed[relation.var], relation)
    return changed


def replace_entities(text: str, table: dict[str, str]) -> str:
    """Replace the table's names in a text all at once, so that two names can swap."""
    longest_first = sorted((name for name in table if name), key=len, reverse=True)
    if not longest_first:
        return text
    any_name = "|".join(map(_whole_name_pattern, longest_first))
    return re.sub(any_name, lambda match: table[match[0]], text)


def _whole_name_pattern(name: str) -> str:
    """Return a pattern for a name that is not inside a longer word or number. Other scripts may have no spaces."""
    pattern = re.escape(name)
    if name[0].isascii():
        pattern = f"(?<![A-Za-z0-9]){pattern}"
    if name[-1].isascii():
        pattern = f"{pattern}(?![A-Za-z0-9])"
    return pattern


def _required(relation: Relation, key: str) -> Any:
    value = getattr(relation, key)
    if not value:
        raise ValueError(f'the transform {relation.transform} needs "{key}". Add it.')
    return value


def _on_text(change: Callable[[str, Relation], str]) -> Callable[[Any, Relation], Any]:
    """Return a transform that refuses any value but a text."""

    def apply(value: Any, relation: Relation) -> str:
        if not isinstance(value, str):
            raise ValueError(f'the transform {relation.transform} works on text, and "{relation.var}" is none.')
        return change(value, relation)

    return apply


def _on_data(change: Callable[[Any, Relation], Any]) -> Callable[[Any, Relation], Any]:
    """Return a transform of data that also takes JSON text. Text whose data does not change keeps its spelling."""

    def apply(value: Any, relation: Relation) -> Any:
        if not isinstance(value, str):
            return change(value, relation)
        try:
            parsed = json.loads(value)
        except ValueError:
            return _reorder_lines(value) if relation.transform == "reorder" else value
        before = json.dumps(parsed, ensure_ascii=False)
        after = json.dumps(change(parsed, relation), ensure_ascii=False)
        return value if before == after else after

    return apply


def _reorder_lines(text: str) -> str:
    """Reverse the bulleted lines, or all lines when there are no bullets."""
    lines = text.split("\n")
    filled = [index for index, line in enumerate(lines) if line.strip()]
    bulleted = [index for index in filled if re.match(r"\s*([-*•]|\d+[.)])\s", lines[index])]
    items = bulleted or filled
    moved = dict(zip(items, reversed(items), strict=True))
    return "\n".join(lines[moved.get(index, index)] for index in range(len(lines)))


def _change_at(value: Any, path: list[str], change: Callable[[Any], Any]) -> Any:
    """Return a copy of the data with the part at a path changed. A list on the way stands for each of its items."""
    if not path:
        return change(value)
    if isinstance(value, list):
        return [_change_at(item, path, change) for item in value]
    if isinstance(value, dict) and path[0] in value:
        return {**value, path[0]: _change_at(value[path[0]], path[1:], change)}
    return value


def _reorder(value: Any, relation: Relation) -> Any:
    path = relation.field.split(".") if relation.field else []
    return _change_at(value, path, _reversed)


def _reversed(data: Any) -> Any:
    if isinstance(data, dict):
        return dict(reversed(data.items()))
    if isinstance(data, list):
        return data[::-1]
    return data


def _rename_or_remove(value: Any, relation: Relation) -> Any:
    *path, name = _required(relation, "field").split(".")
    new_name = _required(relation, "to") if relation.transform == "rename" else None

    def change(data: Any) -> Any:
        if isinstance(data, list):
            return [change(item) for item in data]
        if not isinstance(data, dict):
            return data
        if new_name is None:
            return {key: item for key, item in data.items() if key != name}
        return {new_name if key == name else key: item for key, item in data.items()}

    return _change_at(value, path, change)


def _replace(value: Any, relation: Relation) -> Any:
    if isinstance(value, dict):
        return {key: _replace(item, relation) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace(item, relation) for item in value]
    return replace_entities(value, _required(relation, "table")) if isinstance(value, str) else value


_TRANSFORMS: dict[str, Callable[[Any, Relation], Any]] = {
    "whitespace": _on_text(lambda text, _: f"  {text.replace(' ', '  ')} \n"),
    "preamble": _on_text(lambda text, relation: f"{relation.text or 'Hello, I hope you are well.'} {text}"),
    "signature": _on_text(lambda text, relation: text + "\n\n" + (relation.text or "Kind regards,\nA customer")),
    "append": _on_text(lambda text, relation: f"{text} {_required(relation, 'text')}"),
    "replace": _replace,
    "reorder": _on_data(_reorder),
    "rename": _on_data(_rename_or_remove),
    "remove": _on_data(_rename_or_remove),
}
