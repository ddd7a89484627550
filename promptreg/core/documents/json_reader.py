"""Reading JSON, with each key's line, no repeated keys, and a limit on depth."""

import bisect
import json
import json.decoder
import json.scanner
import math
import re
from collections.abc import Callable
from typing import Any

from promptreg.core.documents.values import MAX_DEPTH, TOO_DEEP, Map, leftover_error, spelled_float
from promptreg.core.errors import ProjectError
from promptreg.core.text import well_formed

Position = tuple[str, int]  # the text and an offset in it, as the standard library's parsers take them


def parse_json(text: str, path: str, first_line: int = 1) -> Any:
    """The value of a JSON text, which starts on `first_line` of its file."""
    reader = _JsonReader(text, path, first_line)
    try:
        return reader.document()
    except ValueError as error:
        line = reader.line_at(getattr(error, "pos", 0))
        remedy = "JSON takes straight double quotes, and no comments or trailing commas."
        problem = ProjectError(f"{path}:{line}: bad JSON: {getattr(error, 'msg', error)}. {remedy}")
        raise leftover_error(text, path, first_line) or problem from None


class _JsonReader:
    """Hooks into the standard library's decoder in Python. The one in C does not tell where a value stands."""

    def __init__(self, text: str, path: str, first_line: int) -> None:
        self._text = text
        self._path = path
        self._first_line = first_line
        self._line_breaks = [match.start() for match in re.finditer("\n", text)]
        self._depth = 0

    def document(self) -> Any:
        decoder: Any = json.JSONDecoder(object_pairs_hook=list, parse_float=self._float, parse_constant=self._float)
        decoder.parse_object = self._object
        decoder.parse_array = self._array
        decoder.parse_string = self._string
        decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
        return decoder.decode(self._text)

    def line_at(self, offset: int) -> int:
        return bisect.bisect_left(self._line_breaks, offset) + self._first_line

    def _object(self, position: Position, *rest: Any) -> tuple[Map, int]:
        pairs, end = self._nested(json.decoder.JSONObject, position, *rest)  # type: ignore[attr-defined]
        start = position[1]
        mapping = Map(self.line_at(start))
        for key, value in pairs:
            offset = max(self._text.find(f'"{key}"', start, end), start)
            if key in mapping:
                raise json.JSONDecodeError(f'"{key}" is repeated', self._text, offset)
            mapping.put(key, value, self.line_at(offset))
        return mapping, end

    def _array(self, position: Position, *rest: Any) -> Any:
        return self._nested(json.decoder.JSONArray, position, *rest)  # type: ignore[attr-defined]

    def _nested(self, parse: Callable[..., Any], position: Position, *rest: Any) -> Any:
        """Parse an object or an array, one level deeper."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ProjectError(f"{self._path}:{self.line_at(position[1])}: {TOO_DEEP}")
        parsed = parse(position, *rest)
        self._depth -= 1
        return parsed

    def _string(self, *args: Any) -> tuple[str, int]:
        string, end = json.decoder.scanstring(*args)  # type: ignore[attr-defined]
        return well_formed(string), end

    def _float(self, spelling: str) -> float:
        if not math.isfinite(float(spelling)):
            line = self.line_at(self._text.find(spelling))
            raise ProjectError(f"{self._path}:{line}: {spelling} is no number in JSON. Write null.")
        return spelled_float(spelling)
