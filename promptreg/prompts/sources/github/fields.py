"""Reading the values of a `.prompt.yml` file, with an error at the line of one that has the wrong shape."""

from typing import Any

from promptreg.core.data import as_text
from promptreg.core.documents import Map, line_of
from promptreg.core.errors import ProjectError


class Fields:
    """One mapping of a file. A key that is null counts as left out."""

    def __init__(self, value: Any, path: str, line: int, what: str) -> None:
        self.path = path
        self.line = line_of(value, default=line)
        if value is not None and not isinstance(value, Map):
            raise ProjectError(f"{path}:{line}: {what} must be a mapping. Write it as `key: value` lines.")
        self.values: Map = value or Map(line)

    def has(self, key: str) -> bool:
        return self.values.get(key) is not None

    def error(self, key: str, problem: str) -> ProjectError:
        return ProjectError(f"{self.path}:{line_of(self.values, key)}: {problem}")

    def text(self, key: str) -> str:
        value = self.values.get(key)
        if isinstance(value, dict | list):
            raise self.error(key, f'"{key}" must be a text. Put it in quotes.')
        return "" if value is None else as_text(value)

    def mapping(self, key: str) -> "Fields":
        return Fields(self.values.get(key), self.path, line_of(self.values, key), f'"{key}"')

    def listed(self, key: str) -> list["Fields"]:
        items = self.values.get(key) or []
        if not isinstance(items, list):
            raise self.error(key, f'"{key}" must be a list. Start each item with `- `.')
        return [Fields(item, self.path, line_of(self.values, key), f'each item of "{key}"') for item in items]
