"""The values in a log's file, read as they are needed: rows, pieces of JSON or lines of text."""

import functools
import gzip
import itertools
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptreg.checks.jsontext import MISSING
from promptreg.core.documents import TOO_DEEP, is_too_deep
from promptreg.core.errors import ProjectError
from promptreg.core.text import not_utf8
from promptreg.project.tables import CSV_FILES, SHEETS, IsColumn, read_sheets, read_table

JSON_FILES = (".json", ".jsonl", ".ndjson")
START_OF_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
MAX_LINE = 4 * 2**20  # characters; it keeps memory bounded when a log has no newlines
MAX_DOCUMENT = 128 * 2**20  # characters of a log that is one JSON value, and so is read whole
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_NOT_SPACE = re.compile(r"\S")


class LogFile:
    """A log, which may be gzipped. A line of JSON Lines that is no JSON comes as MISSING.

    `is_column` tells a table's header. `has_lines` turns false for JSON that is not one record a line.
    """

    def __init__(self, path: Path, is_column: IsColumn) -> None:
        self._path = path
        self._is_column = is_column
        self.has_lines = True

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        """Yield each value with its line: a table's row, a piece of JSON, or a line of text."""
        suffix = Path(self._path.name.lower().removesuffix(".gz")).suffix
        if suffix in SHEETS:
            for row in read_sheets(self._path.read_bytes(), str(self._path), self._is_column):
                yield row.line, row
        elif suffix in CSV_FILES:
            for row in read_table(self._whole_lines(self._pieces()), str(self._path), self._is_column):
                yield row.line, row
        else:
            yield from self._text_values(suffix)

    def _text_values(self, suffix: str) -> Iterator[tuple[int, Any]]:
        """Yield the values of a file that is JSON, JSON Lines or plain lines. Its first line decides which."""
        pieces = self._pieces()
        start = []
        for piece in pieces:
            start.append(piece)
            if piece.strip():
                break
        first = "".join(start).strip()
        looks_like_json = first in ("{", "[") or START_OF_JSON.match(first)
        is_json = suffix in JSON_FILES or (suffix != ".txt" and looks_like_json)
        pieces = itertools.chain(start, pieces)
        if is_json and (first.startswith("[") or first.endswith(("{", "[")) or MAX_LINE in map(len, start)):
            self.has_lines = False
            yield from enumerate(json_values(self._document(pieces), str(self._path)), 1)
            return
        for number, line in enumerate(map(str.strip, self._whole_lines(pieces)), 1):
            if line:
                yield number, _parsed(line) if is_json else line

    def _pieces(self) -> Iterator[str]:
        """Yield the file's lines, a long one in several pieces."""
        opener: Any = gzip.open if self._path.suffix.lower() == ".gz" else open
        try:
            with opener(self._path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
                read_line = functools.partial(file.readline, MAX_LINE)
                for number, line in enumerate(iter(read_line, ""), 1):
                    if "\0" in line or (not line.isascii() and _UNDECODED_BYTE.search(line)):
                        raise not_utf8(str(self._path), number)
                    yield line
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ProjectError(f"{self._path}: it cannot be unpacked: {error}.") from None

    def _whole_lines(self, pieces: Iterator[str]) -> Iterator[str]:
        for number, line in enumerate(pieces, 1):
            if len(line) == MAX_LINE:
                megabytes = MAX_LINE // 2**20
                raise ProjectError(f"{self._path}:{number}: the line is over {megabytes} MB. Write one record a line.")
            yield line

    def _document(self, pieces: Iterator[str]) -> str:
        kept = []
        size = 0
        for piece in pieces:
            kept.append(piece)
            size += len(piece)
            if size > MAX_DOCUMENT:
                remedy = "Write one record a line: jq -c '.[]'"
                raise ProjectError(f"{self._path}: it is JSON of over {MAX_DOCUMENT // 2**20} MB. {remedy}")
        return "".join(kept)


def json_values(text: str, path: str) -> Iterator[Any]:
    """Yield each value of a text in which JSON values follow each other, however their lines are broken."""
    decoder = json.JSONDecoder()
    position = len(text) - len(text.lstrip())
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
        except RecursionError:
            raise ProjectError(f"{path}: {TOO_DEEP}") from None
        except ValueError as error:
            line = getattr(error, "lineno", 1)
            raise ProjectError(f"{path}:{line}: bad JSON: {getattr(error, 'msg', error)}. Export it again.") from None
        if is_too_deep(value):
            raise ProjectError(f"{path}: {TOO_DEEP}")
        yield value
        following = _NOT_SPACE.search(text, end)
        position = following.start() if following else len(text)


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return MISSING
