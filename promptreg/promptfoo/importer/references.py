"""Replacing each `$ref` of a promptfoo file by what it points to."""

from collections.abc import Callable
from typing import Any

from promptreg.core.documents import Map
from promptreg.core.errors import ProjectError
from promptreg.core.schema import FILE_PREFIX
from promptreg.promptfoo.importer.notes import LostError

_MOST_VALUES = 2_000_000  # a few lines of nested references can expand beyond any memory
_TOOL_SCHEMA_KEYS = ("parameters", "input_schema")
_NOWHERE = object()


class RefResolver:
    """Follows the `$ref`s of one project. `read` returns a file's parsed content.

    A `$ref` stays if it lies in a tool's schema, points nowhere, or points to itself. Those belong to a JSON Schema.
    """

    def __init__(self, read: Callable[[str], Any]) -> None:
        self._read = read
        self._expanded = 0

    def resolved(self, value: Any, path: str, within: tuple[str, ...] = ()) -> Any:
        """Return a value of the file at `path`, resolved. `within` has the `$ref`s that led to the value."""
        if within:
            self._expanded += 1
        if self._expanded > _MOST_VALUES:
            raise ProjectError(f"{path}: its `$ref`s expand to more than {_MOST_VALUES:,} values. Use fewer.")
        if isinstance(value, list):
            return [self.resolved(item, path, within) for item in value]
        if not isinstance(value, Map):
            return value
        result = Map(value.line)
        result.lines = dict(value.lines)
        own = dict(value)
        target = self._target(value.get("$ref"), path, within)
        if target is not _NOWHERE:
            if not isinstance(target, dict):
                return target
            result.update(target)
            del own["$ref"]
        for key, item in own.items():
            result[key] = item if key in _TOOL_SCHEMA_KEYS else self.resolved(item, path, within)
        return result

    def _target(self, ref: Any, path: str, within: tuple[str, ...]) -> Any:
        """Return what a `$ref` points to, resolved in its turn, or _NOWHERE."""
        if not isinstance(ref, str) or ref in within:
            return _NOWHERE
        file, _, pointer = ref.removeprefix(FILE_PREFIX).partition("#")
        file = file or path
        try:
            target = _follow(pointer, self._read(file))
            return self.resolved(target, file, (*within, ref))
        except (LostError, LookupError, TypeError, ValueError):
            return _NOWHERE


def _follow(pointer: str, value: Any) -> Any:
    """Return the part of a value that a JSON Pointer names."""
    for part in pointer.split("/")[1:]:
        key = int(part) if isinstance(value, list) else part.replace("~1", "/").replace("~0", "~")
        value = value[key]
    return value
