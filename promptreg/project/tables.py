"""Tables as people keep them: CSV files as spreadsheets export them, and the spreadsheets themselves."""

import contextlib
import csv
import datetime
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator

from promptreg.errors import ProjectError
from promptreg.project.documents import Map
from promptreg.repo.trees import MAX_FILE_BYTES

CSV_FILES = (".csv", ".tsv")
SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (*CSV_FILES, *SHEETS)
_DELIMITERS = ",;\t|"
_TOP = 20  # the rows among which the header is looked for

Rows = list[list[str]]
IsColumn = Callable[[str], bool]


def column_key(name: str) -> str:
    """`Case ID` and `case-id` are both `case_id`."""
    return re.sub(r"[\s-]", "_", name.strip().lower())


def read_table(lines: Iterable[str], path: str, is_column: IsColumn = lambda name: False) -> Iterator[Map]:
    """Each row that is not empty, by the header's names. The lines are read as they are needed.

    `is_column` knows names that only a header has, by which a title above it is told.
    """
    csv.field_size_limit(MAX_FILE_BYTES)
    lines = iter(lines)
    start = list(itertools.islice(lines, _TOP))
    hint = re.fullmatch(r'"?sep=(.)"?\s*', next(filter(str.strip, start), ""))
    if hint:
        start[start.index(hint[0])] = "\n"
    splits = ([next(csv.reader([line], delimiter=mark), []) for line in start] for mark in _DELIMITERS)
    title = min((at for rows in splits if (at := _header_at(rows, is_column)) is not None), default=0)
    start[:title] = ["\n"] * title
    first = next(filter(str.strip, start), "")
    delimiter = hint[1] if hint else max(_DELIMITERS, key=re.sub(r'"[^"]*"', "", first).count)
    spaced = delimiter != "\t" and first.count(delimiter + " ") == first.count(delimiter) > 0
    yield from _named(_numbered(itertools.chain(start, lines), path, delimiter, spaced=spaced), path)


def _numbered(lines: Iterable[str], path: str, delimiter: str, *, spaced: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ProjectError(f'{path}:{line}: bad CSV: {error}. Close each quote, and write " in a cell as "".') from None


def read_sheets(content: bytes, path: str, is_column: IsColumn) -> Iterator[Map]:
    """The rows of each sheet that has a known column, so that a cover or notes are left out; else of the first."""
    sheets = sheets_in(content, path)
    headers = {name: at for name, rows in sheets.items() if (at := _header_at(rows[:_TOP], is_column)) is not None}
    for name, at in (headers or dict.fromkeys(list(sheets)[:1], 0)).items():
        yield from _named(enumerate(sheets[name][at:], at + 1), f"{path}[{name}]" if len(sheets) > 1 else path)


def sheets_in(content: bytes, path: str) -> dict[str, Rows]:
    """Those that are neither hidden nor empty, with each cell as text."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        cells = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in shown}
    except CalamineError as error:
        raise ProjectError(f"{path}:1: bad spreadsheet: {error}. Save it as .xlsx, without a password.") from None
    return {name: [list(map(_cell_text, row)) for row in rows] for name, rows in cells.items() if rows}


def refuse_error_cells(content: bytes, path: str) -> None:
    """The reader gives #N/A or #REF! as an empty cell, which would silently drop a check."""
    import zipfile

    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as book:  # .xls is no archive
        for sheet in (name for name in book.namelist() if name.startswith("xl/worksheets/")):
            cell = re.search(rb'<c r="([A-Z]+)(\d+)"[^<>]* t="e"', book.read(sheet))
            if cell:
                where = f"{path}:{int(cell[2])}: column {cell[1].decode()}"
                raise ProjectError(f"{where} holds an error, such as #N/A. Mend its formula, or empty it.")


def _cell_text(value: object) -> str:
    """A spreadsheet keeps 48213 as a float, and shows 15 digits of one."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return f"{value:.15g}" if isinstance(value, float) else str(value).replace("\r\n", "\n")


def _header_at(rows: Rows, is_column: IsColumn) -> int | None:
    """The first row with a known name. It is 0 when a row above that is too wide for a title, and may be the header."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    for at, names in enumerate(filled):
        if any(map(is_column, names)):
            is_sure = all(map(is_column, names)) and (len(names) > 1 or sum(map(bool, filled[:at])) == 1)
            titles = (len(above) < len(names) or (is_sure and " " in above[0]) for above in filled[:at])
            return at if all(titles) else 0
    return None


def _named(rows: Iterable[tuple[int, list[str]]], path: str) -> Iterator[Map]:
    header: list[str] = []
    header_line = 1
    for line, cells in rows:
        if not any(cell.strip() for cell in cells) or [cell.strip() for cell in cells] == header:
            continue
        if header:
            yield _row(header, header_line, cells, path, line)
        else:
            header = _header(cells, path, line)
            header_line = line


def _header(cells: list[str], path: str, line: int) -> list[str]:
    names = [cell.strip() for cell in cells]
    folded = [name.casefold() for name in names if name]
    repeated = [name for name in folded if folded.count(name) > 1]
    if repeated:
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
