"""Tables as people keep them: CSV files as spreadsheets export them, and the spreadsheets themselves."""

import contextlib
import csv
import datetime
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator

from promptreg.core.documents import Map
from promptreg.core.errors import ProjectError
from promptreg.git.trees import MAX_FILE_BYTES

CSV_FILES = (".csv", ".tsv")
SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (*CSV_FILES, *SHEETS)
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20  # the rows among which the header is looked for
# Every cell up to a sheet's last row and column takes memory, even an empty one. This is ten full columns.
MAX_CELLS = 10 * 2**20
# A spreadsheet is an archive of XML, which takes several times the room of the same table as CSV.
MAX_UNPACKED_BYTES = 8 * MAX_FILE_BYTES
_CELL = rb'<c r="(?P<column>[A-Z]{1,3})(?P<row>\d{1,9})"[^<>]*'
_FILLED_CELL = re.compile(_CELL + rb"(?<!/)>(?!</c>)")
_ERROR_CELL = re.compile(_CELL + rb' t="e"')

Rows = list[list[str]]
IsColumn = Callable[[str], bool]


def column_key(name: str) -> str:
    """A column's name in its plain form: `Case ID` and `case-id` are both `case_id`."""
    return re.sub(r"[\s-]", "_", name.strip().lower())


def read_table(lines: Iterable[str], path: str, is_column: IsColumn = lambda name: False) -> Iterator[Map]:
    """Each row that is not empty, by the header's names. The lines are read as they are needed.

    `is_column` knows names that only a header has, by which a title above it is told.
    """
    csv.field_size_limit(MAX_FILE_BYTES)
    lines = iter(lines)
    start = list(itertools.islice(lines, _HEADER_WITHIN))
    hint = re.fullmatch(r'"?sep=(.)"?\s*', _first_filled(start))  # Excel's way to name the delimiter
    if hint:
        start[start.index(hint[0])] = "\n"
    for index in range(_title_lines(start, is_column)):
        start[index] = "\n"  # blanked, not removed, so that the other lines keep their numbers
    header = _first_filled(start)
    outside_quotes = re.sub(r'"[^"]*"', "", header)
    delimiter = hint[1] if hint else max(_DELIMITERS, key=outside_quotes.count)
    is_spaced = delimiter != "\t" and delimiter in header and header.count(delimiter + " ") == header.count(delimiter)
    rows = _numbered(itertools.chain(start, lines), path, delimiter, spaced=is_spaced)
    yield from _named(rows, path)


def _first_filled(lines: list[str]) -> str:
    return next(filter(str.strip, lines), "")


def _title_lines(start: list[str], is_column: IsColumn) -> int:
    """How many lines stand above the header. The delimiter is not known yet, so each is tried."""
    found = []
    for delimiter in _DELIMITERS:
        rows = [next(csv.reader([line], delimiter=delimiter), []) for line in start]
        index = _header_at(rows, is_column)
        if index is not None:
            found.append(index)
    return min(found, default=0)


def _numbered(lines: Iterable[str], path: str, delimiter: str, *, spaced: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the line on which it starts. `spaced` says that a space follows each delimiter."""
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
    found = {name: _header_at(rows[:_HEADER_WITHIN], is_column) for name, rows in sheets.items()}
    headers = {name: index for name, index in found.items() if index is not None}
    if sheets and not headers:
        headers = {next(iter(sheets)): 0}
    for name, index in headers.items():
        rows = enumerate(sheets[name][index:], index + 1)
        yield from _named(rows, f"{path}[{name}]" if len(sheets) > 1 else path)


def sheets_in(content: bytes, path: str) -> dict[str, Rows]:
    """The sheets that are neither hidden nor empty, with each cell as text."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    _refuse_huge_sheets(content, path)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        cells = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in shown}
    except CalamineError as error:
        raise ProjectError(f"{path}:1: bad spreadsheet: {error}. Save it as .xlsx, without a password.") from None
    return {name: [list(map(_cell_text, row)) for row in rows] for name, rows in cells.items() if rows}


def _sheets_as_xml(content: bytes, path: str) -> Iterator[bytes]:
    """The XML of each sheet of an .xlsx file. Other spreadsheets have none, but an .ods file's size is checked too."""
    import zipfile

    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as book:  # .xls is no archive
        if sum(part.file_size for part in book.infolist()) > MAX_UNPACKED_BYTES:
            raise ProjectError(f"{path}:1: it unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MB. Split it.")
        for name in book.namelist():
            if name.startswith("xl/worksheets/"):
                yield book.read(name)


def _refuse_huge_sheets(content: bytes, path: str) -> None:
    """Raise ProjectError for a sheet that would fill the memory, as one stray value in its far corner does."""
    for sheet in _sheets_as_xml(content, path):
        rows = 0
        columns = 0
        for cell in _FILLED_CELL.finditer(sheet):
            rows = max(rows, int(cell["row"]))
            columns = max(columns, _column_number(cell["column"]))
        if rows * columns > MAX_CELLS:
            raise ProjectError(
                f"{path}:{rows}: a sheet spans more than {MAX_CELLS:,} cells. Clear those beyond the table."
            )


def _column_number(letters: bytes) -> int:
    """The number of a column, which is 1 for A and 27 for AA."""
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number


def refuse_error_cells(content: bytes, path: str) -> None:
    """Raise ProjectError for a cell with #N/A or #REF!. It is read as empty, which would silently drop a check."""
    for sheet in _sheets_as_xml(content, path):
        cell = _ERROR_CELL.search(sheet)
        if cell:
            where = f"{path}:{int(cell['row'])}: column {cell['column'].decode()}"
            raise ProjectError(f"{where} holds an error, such as #N/A. Mend its formula, or empty it.")


def _cell_text(value: object) -> str:
    """A cell as the spreadsheet shows it. It keeps 48213 as a float, and shows 15 digits of one."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return f"{value:.15g}" if isinstance(value, float) else str(value).replace("\r\n", "\n")


def _header_at(rows: Rows, is_column: IsColumn) -> int | None:
    """The index of the first row with a known name, or None.

    It is 0 when a row above that one is too wide for a title, and so may be the header itself.
    """
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    for index, names in enumerate(filled):
        if not any(map(is_column, names)):
            continue
        above = [row for row in filled[:index] if row]
        is_surely_header = all(map(is_column, names)) and (len(names) > 1 or len(above) == 1)
        for row in above:
            is_title = len(row) < len(names) or (is_surely_header and " " in row[0])
            if not is_title:
                return 0
        return index
    return None


def _named(rows: Iterable[tuple[int, list[str]]], path: str) -> Iterator[Map]:
    """Each row under the first, by the first one's names. Empty rows and repeats of the header are left out."""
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
    named_columns = [name for name in header if name]
    if len(cells) == 1 and len(named_columns) > 1:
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
