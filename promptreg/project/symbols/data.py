"""Keys of YAML, JSON and TOML files."""

import re
import tomllib
from typing import Any

from promptreg.errors import ProjectError
from promptreg.project.documents import Map, Unreadable, line_of, parse_json, parse_yaml
from promptreg.project.symbols.values import Symbols, Text, Value, steps_of


class Reader(Symbols):
    def __init__(self, path: str, text: str) -> None:
        super().__init__(path, text)
        self._names: dict[str, int] = {}
        self._values: dict[str, Value] = {}
        self._unreadable: dict[str, ProjectError] = {}
        self._walk(self._parse(text), "", 1, len(self.lines))

    def _parse(self, text: str) -> Any:
        if self.path.lower().endswith(".json"):
            return parse_json(text, self.path)
        if not self.path.lower().endswith(".toml"):
            return parse_yaml(text, self.path, kind="partly")
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            line = match[1] if (match := re.search(r"line (\d+)", str(error))) else len(self.lines)
            raise ProjectError(f"{self.path}:{line}: bad TOML: {error}. Mend it.") from None

    def _walk(self, data: Any, name: str, first: int, last: int) -> Value:
        """`first` and `last` are the lines between which the data stands."""
        value: Value
        if isinstance(data, Unreadable):
            self._unreadable[name[1:]] = data.error
        if isinstance(data, dict):
            starts = {key: self._line_of(data, key, first, last) for key in data}
            ends = {
                key: min((line - 1 for line in starts.values() if line > start), default=last)
                for key, start in starts.items()
            }
            value = {
                key: self._walk(item, f"{name}.{key}", starts[key], max(starts[key], ends[key]))
                for key, item in data.items()
            }
        elif isinstance(data, list):
            value = [
                self._walk(item, f"{name}.{index}", line_of(item, default=first), last)
                for index, item in enumerate(data)
            ]
        else:
            value = Text(data, ((first, last),)) if isinstance(data, str) else []
        self._names[name[1:]] = first
        self._values[name[1:]] = value
        return value

    def _line_of(self, mapping: dict[str, Any], key: str, first: int, last: int) -> int:
        """TOML's reader keeps no lines, so there the key is looked for."""
        if isinstance(mapping, Map):
            return line_of(mapping, key)
        written = re.compile(rf"""(^|[\[.{{,])\s*["']?{re.escape(key)}["']?\s*[=.\]]""")
        return next((number for number in range(first, last + 1) if written.search(self.lines[number - 1])), first)

    def names(self) -> dict[str, int]:
        return {name: line for name, line in self._names.items() if name and not isinstance(self._values[name], dict)}

    def _value(self, name: str) -> Value:
        name = name if name in self._values else ".".join(steps_of(name))
        for part, error in self._unreadable.items():
            if not part or f"{name}.".startswith(f"{part}.") or part.startswith(f"{name}."):
                raise error
        return self._values[name]
