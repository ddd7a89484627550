"""The shapes that values take in a promptfoo config: lists, mappings, references to files, and names."""

import re
from collections.abc import Container
from typing import Any

from promptreg.core.errors import ProjectError
from promptreg.core.schema import FILE_PREFIX
from promptreg.promptfoo.importer.notes import Place

DATA_SUFFIXES = (".yaml", ".yml", ".json")
# `{{ env.NAME }}`, perhaps with `| default("TEXT")` or `or "TEXT"`. The groups are the name and the default.
FROM_ENV = r"\{\{\s*env\.(\w+)\s*(?:(?:\|\s*default\(|or )\s*['\"]([^'\"}]*)['\"][^}]*)?\}\}"
_END_OF_CODE_REFERENCE = r"(?i)\.([cm]?[jt]s|py|rb|go|sh)(:[\w.$]+)?$"


def listed(value: Any) -> list[Any]:
    """Return the value as a list, since promptfoo takes one item in a list's place."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def mapping(value: Any, place: Place, what: str) -> dict[str, Any]:
    """Return a value that must be a mapping if it is given. `what` names it in the error."""
    if value is not None and not isinstance(value, dict):
        raise ProjectError(f"{place}: {what} must be a mapping of `key: value` lines.")
    return value or {}


def without_empty(given: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in given.items() if value}


def names_file(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(FILE_PREFIX)


def is_code(value: Any) -> bool:
    """True if the value names a file of code, or a function in one, in any language that promptfoo runs."""
    return isinstance(value, str) and "\n" not in value and bool(re.search(_END_OF_CODE_REFERENCE, value))


def unique(name: str, taken: Container[str]) -> str:
    """Return the name, with a number after it if it is taken."""
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{name}-{number}"
    return candidate


def is_selected(selection: Any, *names: Any) -> bool:
    """True if a list of labels and ids selects a prompt or provider with one of these names. No list selects all."""
    if selection is None:
        return True
    given_names = [str(name) for name in names if name]
    for wanted in map(str, listed(selection)):
        prefix = wanted[:-1] if wanted.endswith("*") else f"{wanted}:"
        if any(name == wanted or name.startswith(prefix) for name in given_names):
            return True
    return False
