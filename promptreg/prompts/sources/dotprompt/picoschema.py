"""Picoschema, dotprompt's short way to write a JSON Schema."""

import re
from typing import Any

from promptreg.core.data import plain
from promptreg.core.documents import line_of

_SCALARS = ("any", "boolean", "integer", "null", "number", "string")
_FIELD = re.compile(r"(?P<name>[^(]*?)(?P<optional>\?)?(?:\((?P<kind>.*)\))?", re.DOTALL)
_OTHER_FIELDS = "(*)"


class SchemaError(Exception):
    """A schema cannot be read, at that line."""

    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line


class NamedSchemaError(SchemaError):
    """The schema is, or holds, a name that the application registers."""


def json_schema(written: Any, line: int) -> dict[str, Any]:
    """Return the JSON Schema for a schema that is written as Picoschema, or in full."""
    if _is_full(written):
        return {**plain(written), "type": written.get("type", "object")}
    return _type(written, line)


def fields(written: Any) -> dict[str, bool]:
    """Return the top-level names, each with whether it is required. A schema that is only a name has none."""
    if not isinstance(written, dict):
        return {}
    if not _is_full(written):
        parsed = [_field(key, line_of(written, key)) for key in written if key != _OTHER_FIELDS]
        return {field["name"]: not field["optional"] for field in parsed}
    properties = written.get("properties")
    required = written.get("required")
    names = dict.fromkeys(properties, False) if isinstance(properties, dict) else {}
    if isinstance(required, list):
        names |= {str(name): True for name in required}
    return names


def _is_full(written: Any) -> bool:
    """Return whether this is a JSON Schema. Dotprompt takes a field called `type` with a bare type for one too."""
    if not isinstance(written, dict):
        return False
    return written.get("type") in (*_SCALARS, "object", "array") or isinstance(written.get("properties"), dict)


def _field(key: str, line: int) -> re.Match[str]:
    field = _FIELD.fullmatch(key)
    if not field:
        raise SchemaError(f'the bracket in "{key}" is not closed at its end. Write it like `tags(array, why)`.', line)
    return field


def _described(text: str) -> tuple[str, dict[str, str]]:
    """Split `string, the name` into its type, and its description as part of a schema."""
    kind, _, description = text.partition(",")
    return kind.strip(), {"description": description.strip()} if description.strip() else {}


def _type(written: Any, line: int) -> dict[str, Any]:
    if isinstance(written, dict):
        return _object(written)
    if not isinstance(written, str):
        raise SchemaError("a type is missing here. Write one such as `string`, or `name(enum): [a, b]`.", line)
    kind, description = _described(written)
    if kind not in _SCALARS:
        raise NamedSchemaError(kind, line)
    return description if kind == "any" else {"type": kind} | description


def _object(written: dict[str, Any]) -> dict[str, Any]:
    properties = {}
    optional = set()
    others: dict[str, Any] | bool = False
    for key, value in written.items():
        line = line_of(written, key)
        if key == _OTHER_FIELDS:
            others = _type(value, line)
        else:
            field = _field(key, line)
            properties[field["name"]] = _property(field, value, line)
            if field["optional"]:
                optional.add(field["name"])
    schema: dict[str, Any] = {"type": "object", "properties": properties}
    required = [name for name in properties if name not in optional]
    if required:
        schema["required"] = required
    schema["additionalProperties"] = others
    return schema


def _property(field: re.Match[str], value: Any, line: int) -> dict[str, Any]:
    kind, description = _described(field["kind"] or "object")
    if kind == "enum" and isinstance(value, list):
        choices = list(plain(value))
        if field["optional"] and None not in choices:
            choices.append(None)
        return {"enum": choices} | description
    if kind not in ("array", "object"):
        raise SchemaError(f'"{field[0]}" is no Picoschema. Use (array), (object), or (enum) with a list.', line)
    schema: dict[str, Any] = {"type": "array", "items": _type(value, line)} if kind == "array" else _type(value, line)
    if field["optional"] and "type" in schema and schema["type"] != "null":
        schema["type"] = [schema["type"], "null"]
    return schema | description
