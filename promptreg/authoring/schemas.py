"""JSON Schemas for editors, generated from the records that the files are read into."""

from typing import Any

import msgspec

from promptreg.checks import CHECKS
from promptreg.core.registry import PROVIDERS
from promptreg.core.schema import CASE_ALIASES, CaseFile, CaseSpec, Config, PromptFile

_KINDS = {"config": Config, "prompt": PromptFile, "cases": list[CaseSpec] | CaseFile}


def json_schema(kind: str) -> dict[str, Any]:
    """Return the schema of one kind of file: "config", "prompt" or "cases"."""
    schema = msgspec.json.schema(_KINDS[kind])
    definitions = schema["$defs"]
    for definition in definitions.values():
        definition["properties"] = {key: _lenient(field) for key, field in definition["properties"].items()}
    if "Check" in definitions:
        inverses = [f"not-{name}" for name in CHECKS.built_in]
        definitions["Check"]["properties"]["type"] = _suggesting([*CHECKS.built_in, *inverses])
    if "Model" in definitions:
        definitions["Model"]["properties"]["provider"] = _suggesting(list(PROVIDERS.built_in))
    case = definitions.get("CaseSpec")
    if case:
        case["properties"] |= {alias: case["properties"][name] for alias, name in CASE_ALIASES.items()}
        definitions["CaseFile"]["properties"]["$schema"] = {"type": "string"}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _suggesting(names: list[str]) -> dict[str, Any]:
    """Return a schema that offers the names for completion, but takes any text, since a plugin may add a name."""
    return {"anyOf": [{"enum": names}, {"type": "string"}]}


def _lenient(field: Any) -> Any:
    """Return a field's schema as lenient as the reader, which takes a number for a text, and one item for a list."""
    if isinstance(field, list):
        return [_lenient(option) for option in field]
    if not isinstance(field, dict):
        return field
    field = {key: part for key, part in field.items() if key != "default"}
    for key in ("anyOf", "items"):
        if key in field:
            field[key] = _lenient(field[key])
    if field.get("type") == "string":
        return field | {"type": ["string", "number"]}
    if field.get("type") == "array":
        return {"anyOf": [field, field["items"]]}
    return field
