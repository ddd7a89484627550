"""Reading production inputs from a log of any size."""

import functools
import gzip
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from promptreg.checks.jsontext import MISSING, field
from promptreg.core.data import as_text
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.text import not_utf8, well_formed
from promptreg.project.tables import SHEETS, column_key, read_sheets, read_table

MAX_LINE = 4 * 2**20  # characters; it keeps memory bounded when a log has no newlines
MAX_INPUT = 20_000  # characters; a longer input makes no case that a person would read
_MAX_LABEL = 100  # characters
_INPUT_FIELDS = ("input", "prompt", "query", "question", "message", "text")
_LABEL_FIELDS = ("label", "category", "intent")
_WRAPPERS = ("request", "body", "payload", "vars")  # fields that may hold the record proper
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


class LoggedInput(NamedTuple):
    """One record of a log: the prompt's variables, and the label and the right answer if it has them."""

    vars: dict[str, str]
    label: str | None = None
    reference: str | None = None

    @property
    def text(self) -> str:
        return "\n".join(self.vars.values())


class LogReader:
    """The inputs of a log, read one by one, with a count of the records that were read and skipped.

    `fields` has the field of each of the prompt's variables; None looks under the usual names. `label` and
    `reference` are fields too. `skipped` counts by reason, and `first_skipped` has each reason's first line.
    """

    def __init__(self, path: Path, fields: dict[str, str | None], label: str | None, reference: str | None) -> None:
        self._path = path
        self._fields = fields
        self._label = label
        self._reference = reference
        self.read = 0
        self.skipped: Counter[str] = Counter()
        self.first_skipped: dict[str, int] = {}

    def __iter__(self) -> Iterator[LoggedInput]:
        keys: set[str] = set()  # of the first record, to suggest in an error
        found_fields = set()
        for line, record in self._records():
            self.read += 1
            if not keys and isinstance(record, dict):
                keys = set(record)
            logged = self._input_of(record)
            if isinstance(logged, str):
                self.skipped[logged] += 1
                self.first_skipped.setdefault(logged, line)
                continue
            if logged.label is not None:
                found_fields.add(self._label)
            if logged.reference is not None:
                found_fields.add(self._reference)
            yield logged
        if self.read == self.skipped.total():
            remedy = f"Name its field with --field. It has: {', '.join(sorted(keys))}." if keys else "Check the file."
            raise ProjectError(f"{self._path}: no line gives {' and '.join(self._fields)}. {remedy}")
        for name in (self._label, self._reference):
            if name and name not in found_fields:
                raise ProjectError(f'{self._path}: no line has the field "{name}". {suggest(name, keys)}')

    def _lines(self) -> Iterator[str]:
        opener: Any = gzip.open if self._path.suffix.lower() == ".gz" else open
        try:
            with opener(self._path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
                read_line = functools.partial(file.readline, MAX_LINE)
                for number, line in enumerate(iter(read_line, ""), 1):
                    self._check_line(line, number)
                    yield line
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ProjectError(f"{self._path}: it cannot be unpacked: {error}.") from None

    def _check_line(self, line: str, number: int) -> None:
        if len(line) == MAX_LINE:
            megabytes = MAX_LINE // 2**20
            raise ProjectError(f"{self._path}:{number}: the line is over {megabytes} MB. Write one record a line.")
        if "\0" in line or (not line.isascii() and _UNDECODED_BYTE.search(line)):
            raise not_utf8(str(self._path), number)

    def _is_column(self, name: str) -> bool:
        """True if a table's cell names a field that is looked for, which tells that its row is the header."""
        wanted = [*self._fields, *self._fields.values(), self._label, self._reference, *_INPUT_FIELDS, *_LABEL_FIELDS]
        return any(column_key(name) == column_key(column) for column in wanted if column)

    def _records(self) -> Iterator[tuple[int, Any]]:
        """Yield each record with its line: a table's row, a line's JSON, or a line of text."""
        suffix = Path(self._path.name.lower().removesuffix(".gz")).suffix
        if suffix in SHEETS:
            for row in read_sheets(self._path.read_bytes(), str(self._path), self._is_column):
                yield row.line, row
        elif suffix in (".csv", ".tsv"):
            for row in read_table(self._lines(), str(self._path), self._is_column):
                yield row.line, row
        else:
            yield from self._line_records(suffix)

    def _line_records(self, suffix: str) -> Iterator[tuple[int, Any]]:
        is_json = None  # the first line decides
        for number, line in enumerate(map(str.strip, self._lines()), 1):
            if not line:
                continue
            if is_json is None:
                is_json = suffix in (".jsonl", ".ndjson", ".json") or (suffix != ".txt" and line.startswith('{"'))
                if is_json and (line in ("{", "[") or line.startswith("[{")):
                    remedy = "Convert it: jq -c '.[]'"
                    raise ProjectError(f"{self._path}:{number}: a log has one JSON record a line. {remedy}")
            yield number, _parsed(line) if is_json else line

    def _input_of(self, record: Any) -> LoggedInput | str:
        """Return the record's input, or the reason why it is skipped."""
        if record is MISSING:
            return "not JSON"
        is_only = len(self._fields) == 1
        values = {name: _find(record, place, name, is_only) for name, place in self._fields.items()}
        variables = {name: well_formed(text).strip() for name, text in values.items() if text is not None}
        if len(variables) < len(values) or not any(variables.values()):
            return "without an input"
        if any(len(text) > MAX_INPUT or text.startswith("file://") for text in variables.values()):
            return f"over {MAX_INPUT:,} characters, or starting with file://"
        if not isinstance(record, dict):
            return LoggedInput(variables)
        label = _first(record, [self._label] if self._label else _LABEL_FIELDS)
        if label:
            label = label.strip()[:_MAX_LABEL]
        reference = _first(record, [self._reference]) if self._reference else None
        return LoggedInput(variables, label, reference)


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return MISSING


def _first(record: dict[str, Any], names: Sequence[str]) -> str | None:
    """Return the text of the first of these fields that has a value. A name may be a path, such as `user.text`."""
    folded = {key.strip().lower(): value for key, value in record.items()}
    for name in names:
        value = folded.get(name.lower(), MISSING)
        if value is MISSING and re.search(r"[.\[]", name):
            value = field(record, name)
        if value is not MISSING and value not in (None, ""):
            return well_formed(as_text(value))
    return None


def _find(record: Any, place: str | None, name: str, is_only: bool) -> str | None:
    """Return the record's text for the variable `name`, from the field `place` if one is given.

    If it is the prompt's only variable, it is also looked for in a chat's messages and under the usual names.
    """
    if not isinstance(record, dict):
        return record if isinstance(record, str) and is_only else None
    if place:
        return _first(record, [place])
    if is_only and isinstance(record.get("messages"), list):
        return _last_user_message(record["messages"])
    texts = {key: value for key, value in record.items() if not isinstance(value, dict | list) or key == name}
    text = _first(texts, [name, *_INPUT_FIELDS] if is_only else [name])
    if text is not None:
        return text
    for wrapper in _WRAPPERS:
        inner = record.get(wrapper)
        if isinstance(inner, str):
            inner = _parsed(inner)
        text = _find(inner, None, name, is_only) if isinstance(inner, dict) else None
        if text:
            return text
    return None


def _last_user_message(messages: list[Any]) -> str | None:
    for message in reversed(messages):
        if isinstance(message, dict) and str(message.get("role")).lower() == "user":
            return _text_of(message.get("content"))
    return None


def _text_of(content: Any) -> str | None:
    if isinstance(content, list):
        return "\n".join(str(part["text"]) for part in content if isinstance(part, dict) and "text" in part)
    return content if isinstance(content, str) else None
