"""Keys of YAML, JSON and TOML files."""

import itertools
import re
import tomllib
from typing import Any

from promptreg.core.documents import MAX_DEPTH, Map, Unreadable, line_of, parse_json, parse_yaml
from promptreg.core.errors import ProjectError
from promptreg.prompts.symbols.text import LineSpan, Text, Value, keys_of
from promptreg.prompts.symbols.values import Symbols


class DataSymbols(Symbols):
    """The values of a data file, each under the dotted path of its keys."""

    def __init__(self, path: str, text: str) -> None:
        super().__init__(path, text)
        self._first_lines: dict[str, int] = {}
        self._values: dict[str, Value] = {}
        self._errors: dict[str, ProjectError] = {}
        self._walk(self._parse(text), (), (1, len(self.lines)))

    def names(self) -> dict[str, int]:
        lines = self._first_lines.items()
        return {name: line for name, line in lines if name and not isinstance(self._values[name], dict)}

    def _value(self, name: str) -> Value:
        if name not in self._values:
            name = ".".join(keys_of(name))
        for unreadable, error in self._errors.items():
            is_inside = not unreadable or f"{name}.".startswith(f"{unreadable}.")
            if is_inside or unreadable.startswith(f"{name}."):
                raise error
        return self._values[name]

    def _parse(self, text: str) -> Any:
        if self.path.lower().endswith(".json"):
            return parse_json(text, self.path)
        if not self.path.lower().endswith(".toml"):
            return parse_yaml(text, self.path, kind="partly")
        try:
            return tomllib.loads(text)
        except RecursionError:
            raise self._too_deep(1) from None
        except ValueError as error:  # also that of a number with too many digits
            named_line = re.search(r"line (\d+)", str(error))
            line = named_line[1] if named_line else len(self.lines)
            raise ProjectError(f"{self.path}:{line}: bad TOML: {error}. Mend it.") from None

    def _too_deep(self, line: int) -> ProjectError:
        return ProjectError(f"{self.path}:{line}: values are nested more than {MAX_DEPTH} deep. Flatten them.")

    def _walk(self, data: Any, keys: tuple[str, ...], span: LineSpan) -> Value:
        """Record the data that stands under those keys and between those lines, and all that it holds."""
        first, last = span
        if len(keys) > MAX_DEPTH:
            raise self._too_deep(first)
        name = ".".join(keys)
        value: Value = []  # stands for whatever can be no prompt, such as a number
        if isinstance(data, Unreadable):
            self._errors[name] = data.error
        elif isinstance(data, str):
            value = Text(data, (span,))
        elif isinstance(data, dict):
            spans = self._spans_of_keys(data, span)
            value = {key: self._walk(item, (*keys, key), spans[key]) for key, item in data.items()}
        elif isinstance(data, list):
            value = [
                self._walk(item, (*keys, str(index)), (line_of(item, default=first), last))
                for index, item in enumerate(data)
            ]
        self._first_lines[name] = first
        self._values[name] = value
        return value

    def _spans_of_keys(self, mapping: dict[str, Any], span: LineSpan) -> dict[str, LineSpan]:
        """Return the lines of each key's value, which ends where the next key starts."""
        starts = mapping.lines if isinstance(mapping, Map) else self._lines_of_toml_keys(mapping, span)
        next_starts = dict(itertools.pairwise(sorted(set(starts.values()))))
        spans = {}
        for key, start in starts.items():
            end = next_starts[start] - 1 if start in next_starts else span[1]
            spans[key] = (start, max(start, end))
        return spans

    def _lines_of_toml_keys(self, table: dict[str, Any], span: LineSpan) -> dict[str, int]:
        """Look for each key in the text, from the key before it on: TOML's reader keeps their order, but no lines."""
        line, last = span
        lines = {}
        for key in table:
            written = re.compile(rf"""(^|[\[.{{,])\s*["']?{re.escape(key)}["']?\s*[=.\]]""")
            matches = (number for number in range(line, last + 1) if written.search(self.lines[number - 1]))
            line = next(matches, line)
            lines[key] = line
        return lines
