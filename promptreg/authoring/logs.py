"""Reading production inputs from a log of any size."""

import functools
import gzip
import itertools
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from promptreg.checks.jsontext import MISSING, field
from promptreg.data import as_text
from promptreg.errors import ProjectError, suggest
from promptreg.project.tables import SHEETS, column_key, read_sheets, read_table
from promptreg.text import not_utf8, well_formed

MAX_LINE = 4 * 2**20
MAX_INPUT = 20_000
_INPUT_FIELDS = ("input", "prompt", "query", "question", "message", "text")
_LABEL_FIELDS = ("label", "category", "intent")
_WRAPPERS = ("request", "body", "payload", "vars")


class LoggedInput(NamedTuple):
    vars: dict[str, str]
    label: str | None = None
    reference: str | None = None

    @property
    def text(self) -> str:
        return "\n".join(self.vars.values())


class LogReader:
    """`fields` maps each variable of the prompt to its place in a record; None looks under the usual names."""

    def __init__(self, path: Path, fields: dict[str, str | None], label: str | None, reference: str | None) -> None:
        self._path = path
        self._fields = fields
        self._label = label
        self._reference = reference
        self.read = 0
        self.skipped: Counter[str] = Counter()
        self.first_skipped: dict[str, int] = {}

    def __iter__(self) -> Iterator[LoggedInput]:
        keys: set[str] = set()
        values = dict.fromkeys(filter(None, [self._label, self._reference]), False)
        for line, record in self._records():
            self.read += 1
            if not keys and isinstance(record, dict):
                keys = set(record)
            logged = self._logged(record)
            if isinstance(logged, str):
                self.skipped[logged] += 1
                self.first_skipped.setdefault(logged, line)
                continue
            for name, value in ((self._label, logged.label), (self._reference, logged.reference)):
                if name and value is not None:
                    values[name] = True
            yield logged
        if self.read == self.skipped.total():
            remedy = f"Name its field with --field. It has: {', '.join(sorted(keys))}." if keys else "Check the file."
            raise ProjectError(f"{self._path}: no line gives {' and '.join(self._fields)}. {remedy}")
        absent = next((name for name, seen in values.items() if not seen), None)
        if absent:
            raise ProjectError(f'{self._path}: no line has the field "{absent}". {suggest(absent, keys)}')

    def _lines(self) -> Iterator[str]:
        opener: Any = gzip.open if self._path.suffix.lower() == ".gz" else open
        try:
            with opener(self._path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
                for number, line in enumerate(iter(functools.partial(file.readline, MAX_LINE), ""), 1):
                    if len(line) == MAX_LINE:
                        raise ProjectError(
                            f"{self._path}:{number}: the line is over {MAX_LINE >> 20} MB. Write one record a line."
                        )
                    if "\0" in line or (not line.isascii() and re.search("[\udc80-\udcff]", line)):
                        raise not_utf8(str(self._path), number)
                    yield line
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ProjectError(f"{self._path}: it cannot be unpacked: {error}.") from None

    def _is_column(self, name: str) -> bool:
        named = filter(None, [*self._fields, *self._fields.values(), self._label, self._reference])
        return column_key(name) in map(column_key, (*named, *_INPUT_FIELDS, *_LABEL_FIELDS))

    def _records(self) -> Iterator[tuple[int, Any]]:
        suffix = Path(self._path.name.lower().removesuffix(".gz")).suffix
        if suffix in SHEETS:
            rows = read_sheets(self._path.read_bytes(), str(self._path), self._is_column)
            yield from ((row.line, row) for row in rows)
            return
        if suffix in (".csv", ".tsv"):
            yield from ((row.line, row) for row in read_table(self._lines(), str(self._path), self._is_column))
            return
        lines = ((number, line.strip()) for number, line in enumerate(self._lines(), 1) if line.strip())
        for number, first in itertools.islice(lines, 1):
            is_json = suffix in (".jsonl", ".ndjson", ".json") or (suffix != ".txt" and first.startswith('{"'))
            if is_json and (first == "{" or first == "[" or first.startswith("[{")):
                raise ProjectError(f"{self._path}:{number}: a log has one JSON record a line. Convert it: jq -c '.[]'")
            yield from (
                (at, _parsed(line) if is_json else line) for at, line in itertools.chain([(number, first)], lines)
            )

    def _logged(self, record: Any) -> LoggedInput | str:
        """The record's input, or why it has none."""
        if record is MISSING:
            return "not JSON"
        values = {name: _find(record, place, name, len(self._fields) == 1) for name, place in self._fields.items()}
        if None in values.values() or not any(map(str.strip, filter(None, values.values()))):
            return "without an input"
        variables = {name: well_formed(str(value)).strip() for name, value in values.items()}
        if any(len(text) > MAX_INPUT or text.startswith("file://") for text in variables.values()):
            return f"over {MAX_INPUT:,} characters, or starting with file://"
        if not isinstance(record, dict):
            return LoggedInput(variables)
        label = _first(record, [self._label] if self._label else _LABEL_FIELDS)
        return LoggedInput(
            variables, label and label.strip()[:100], _first(record, [self._reference] if self._reference else [])
        )


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return MISSING


def _first(record: dict[str, Any], names: Any) -> str | None:
    folded = {key.strip().lower(): value for key, value in record.items()}
    for name in names:
        value = folded.get(name.lower(), field(record, name) if re.search(r"[.\[]", name) else MISSING)
        if value is not MISSING and value not in (None, ""):
            return well_formed(as_text(value))
    return None


def _find(record: Any, place: str | None, name: str, is_only: bool) -> str | None:
    if not isinstance(record, dict):
        return record if isinstance(record, str) and is_only else None
    if place:
        return _first(record, [place])
    if is_only and isinstance(messages := record.get("messages"), list):
        return _last_user_message(messages)
    texts = {key: value for key, value in record.items() if not isinstance(value, dict | list) or key == name}
    text = _first(texts, [name, *_INPUT_FIELDS] if is_only else [name])
    if text is not None:
        return text
    inner = (_parsed(wrapped) if isinstance(wrapped, str) else wrapped for wrapped in map(record.get, _WRAPPERS))
    return next(
        (text for wrapper in inner if isinstance(wrapper, dict) and (text := _find(wrapper, None, name, is_only))), None
    )


def _last_user_message(messages: list[Any]) -> str | None:
    said = [
        message.get("content")
        for message in messages
        if isinstance(message, dict) and str(message.get("role")).lower() == "user"
    ]
    if said and isinstance(said[-1], list):
        return "\n".join(str(part["text"]) for part in said[-1] if isinstance(part, dict) and "text" in part)
    return said[-1] if said and isinstance(said[-1], str) else None
