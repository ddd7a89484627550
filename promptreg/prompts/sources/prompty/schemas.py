"""Version 2's tools and outputs, as the JSON Schema that its library sends to OpenAI."""

from typing import Any

from promptreg.core.documents import MAX_DEPTH
from promptreg.prompts.sources.prompty.references import Node

_TYPES = {kind: kind for kind in ("string", "integer", "number", "boolean", "array", "object")} | {"float": "number"}
_CLOSED = {"additionalProperties": False}
_SHORTHANDS = {bool: "boolean", int: "integer", float: "number", str: "string"}


def tools(node: Node) -> list[dict[str, Any]]:
    return [{"type": "function", "function": _function(name, tool)} for name, tool in node.named().items()]


def response_format(node: Node) -> dict[str, Any]:
    schema = _object(node.named(), strict=True, depth=0) | _CLOSED
    return {"type": "json_schema", "json_schema": {"name": "structured_output", "strict": True, "schema": schema}}


def _function(name: str, tool: Node) -> dict[str, Any]:
    kind = tool.get("kind").text()
    if kind != "function":
        raise tool.error(
            f'the tool "{name}" is of kind "{kind}", and only `kind: function` is supported. '
            'Give "tools" under `params` in the prompt\'s entry in the config.'
        )
    function: dict[str, Any] = {"name": name}
    strict = bool(tool.get("strict").data())
    description = tool.get("description").data()
    if description:
        function["description"] = description
    parameters = tool.get("parameters").named()
    if parameters:
        bound = tool.get("bindings").named()  # the application fills these in, so the model never sees them
        free = {key: parameter for key, parameter in parameters.items() if key not in bound}
        function["parameters"] = _object(free, strict, 0)
        if strict:
            function["parameters"] |= _CLOSED
    if strict:
        function["strict"] = True
    return function


def _object(properties: dict[str, Node], strict: bool, depth: int) -> dict[str, Any]:
    """Return the schema of an object. A strict one must require every property, so an optional one may be null."""
    needed = [name for name, node in properties.items() if isinstance(node.value, dict) and node.get("required").data()]
    schemas = {
        name: _schema(node, strict, depth + 1, optional=strict and name not in needed)
        for name, node in properties.items()
    }
    required = list(properties) if strict else needed
    schema: dict[str, Any] = {"type": "object", "properties": schemas}
    if required:
        schema["required"] = required
    return schema


def _schema(node: Node, strict: bool, depth: int, *, optional: bool = False) -> dict[str, Any]:
    if depth > MAX_DEPTH:
        raise node.error(f"the schema is nested more than {MAX_DEPTH} deep. Flatten it.")
    node = node.followed()
    if not isinstance(node.value, dict):
        shorthand = _SHORTHANDS.get(type(node.data()), "string")
        return {"type": [shorthand, "null"] if optional else shorthand}
    kind = node.get("kind").text()
    schema: dict[str, Any] = {"type": _TYPES[kind]} if kind in _TYPES else {}
    description = node.get("description").data()
    if description:
        schema["description"] = description
    choices = node.get("enumValues").items()
    if choices:
        schema["enum"] = [choice.data() for choice in choices]
    if kind == "array":
        schema["items"] = _schema(node.get("items"), strict, depth + 1)
    elif kind == "object":
        schema |= _object(node.get("properties").named(), strict, depth) | _CLOSED
    elif kind == "union":
        branches = node.get("anyOf").items()
        if not branches:
            raise node.error('a union without "anyOf" is not supported. List its kinds under "anyOf".')
        schema["anyOf"] = [_schema(branch, strict, depth + 1) for branch in branches]
    return _or_null(schema) if optional or node.get("nullable").data() else schema


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    """Return a schema that allows null too."""
    if "type" in schema:
        schema = schema | {"type": [schema["type"], "null"]}
    elif schema:
        schema = schema | {"anyOf": [*schema.get("anyOf", [schema]), {"type": "null"}]}
    if "enum" in schema and None not in schema["enum"]:
        schema = schema | {"enum": [*schema["enum"], None]}
    return schema
