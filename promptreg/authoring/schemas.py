"""JSON Schemas for editors, generated from the records that the files are read into."""

from typing import Any

import msgspec

from promptreg.checks import CHECKS
from promptreg.registry import PROVIDERS
from promptreg.schema import CASE_ALIASES, CaseFile, CaseSpec, Config, PromptFile

_KINDS = {"config": Config, "prompt": PromptFile, "cases": list[CaseSpec] | CaseFile}


def json_schema(kind: str) -> dict[str, Any]:
    schema = msgspec.json.schema(_KINDS[kind])
    definitions = schema["$defs"]
    for definition in definitions.values():
        definition["properties"] = {key: _as_typed(field) for key, field in definition["properties"].items()}
    checks = [prefix + name for prefix in ("", "not-") for name in CHECKS.built_in]
    for name, key, known in (("Check", "type", checks), ("Model", "provider", list(PROVIDERS.built_in))):
        if name in definitions:  # offered for completion; a plugin may add other names
            definitions[name]["properties"][key] = {"anyOf": [{"enum": known}, {"type": "string"}]}
    case = definitions.get("CaseSpec")
    if case:
        case["properties"] |= {alias: case["properties"][name] for alias, name in CASE_ALIASES.items()}
        definitions["CaseFile"]["properties"]["$schema"] = {"type": "string"}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _as_typed(field: Any) -> Any:
    """The reader also takes a number where text is meant, and one item where a list is."""
    if isinstance(field, list):
        return [_as_typed(option) for option in field]
    if not isinstance(field, dict):
        return field
    field = {
        key: _as_typed(part) if key in ("anyOf", "items") else part for key, part in field.items() if key != "default"
    }
    if field.get("type") == "string":
        return field | {"type": ["string", "number"]}
    return {"anyOf": [field, field["items"]]} if field.get("type") == "array" else field
