"""CSV files as spreadsheets export them."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator

from promptreg.errors import ProjectError
from promptreg.project.documents import Map
from promptreg.repo.trees import MAX_FILE_BYTES

_DELIMITERS = ",;\t|"


def read_table(lines: Iterable[str], path: str) -> Iterator[Map]:
    """Each row that is not empty, by the header's names. The lines are read as they are needed."""
    csv.field_size_limit(MAX_FILE_BYTES)
    lines = iter(lines)
    start = list(itertools.islice(lines, 20))
    first = next((line for line in start if line.strip()), "")
    if hint := re.fullmatch(r'"?sep=(.)"?\s*', first):
        start[start.index(first)] = "\n"
    delimiter = hint[1] if hint else max(_DELIMITERS, key=re.sub(r'"[^"]*"', "", first).count)
    spaced = delimiter != "\t" and first.count(delimiter + " ") == first.count(delimiter) > 0
    reader = csv.reader(itertools.chain(start, lines), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    header: list[str] = []
    line = header_line = 1
    try:
        for cells in reader:
            if not any(cell.strip() for cell in cells) or [cell.strip() for cell in cells] == header:
                pass
            elif header:
                yield _row(header, header_line, cells, path, line)
            else:
                header, header_line = _header(cells, path, line), line
            line = reader.line_num + 1
    except csv.Error as error:
        raise ProjectError(f'{path}:{line}: bad CSV: {error}. Close each quote, and write " in a cell as "".') from None


def _header(cells: list[str], path: str, line: int) -> list[str]:
    names = [cell.strip() for cell in cells]
    folded = [name.casefold() for name in names if name]
    if repeated := [name for name in folded if folded.count(name) > 1]:
        raise ProjectError(f'{path}:{line}: the column "{repeated[0]}" is repeated. Keep one.')
    return names


def _row(header: list[str], header_line: int, cells: list[str], path: str, line: int) -> Map:
    if len(cells) < len(header) and sum(map(bool, header)) > len(cells) == 1:
        raise ProjectError(f"{path}:{line}: this row has one cell, like a title or a note. Remove it, or fill it in.")
    row = Map(line)
    for index, (name, cell) in enumerate(itertools.zip_longest(header, cells, fillvalue="")):
        if name:
            row.put(name, cell, line)
        elif cell.strip() and not (index == 0 and cell.isdigit()):  # data frames export a nameless row number
            raise ProjectError(
                f"{path}:{line}: column {index + 1} has no name in the header (line {header_line}). If that line is a "
                "title, remove it; if a cell holds the separator, put the cell in quotes."
            )
    return row
