"""The formats of a case file, each read into the same documents."""

import copy
import functools
import io
import itertools
import re
from collections.abc import Collection
from typing import Any

from promptreg.checks import CHECKS
from promptreg.errors import ProjectError, suggest
from promptreg.project.datasets import OTHER_NAMES
from promptreg.project.documents import Kind, Map, line_of, parse_json, parse_yaml
from promptreg.project.tables import column_key, read_sheets, read_table, refuse_error_cells
from promptreg.schema import CASE_ALIASES, CaseSpec

_COLUMNS = {*CaseSpec.__struct_fields__, *CASE_ALIASES} - {
    "vars",
    "checks",
    "turns",
    "relations",
    "metadata",
    "history",
    "tools",
    "max_steps",
    "transform",
    "dialect",
}
_MEASURES = ("cost", "latency", "steps")  # checks only in lower case and with a number: "Cost: 5 euros" is an answer
_ALSO_LABELS = (*_MEASURES, "number", "keywords", "python", "javascript")
_TYPED_CELL = re.compile(r"\s*([A-Za-z-]+)\s*(?:\(([^)]*)\))?\s*(?::\s*(.*))?", re.DOTALL)


def _is_column(variables: Collection[str], name: str) -> bool:
    key = column_key(name)
    return key in map(column_key, variables) or key in _COLUMNS or key in OTHER_NAMES or key.startswith("__expected")


def read_case_sheets(content: bytes, path: str, variables: Collection[str]) -> list[Any]:
    rows = list(read_sheets(content, path, functools.partial(_is_column, variables)))
    refuse_error_cells(content, path)
    return [_from_row(row, path) for row in rows]


def read_case_file(
    text: str, path: str, variables: Collection[str] = (), *, strict: bool = True
) -> tuple[Any, list[Any]]:
    """The file's defaults and its cases. The prompt's `variables` help to find a table's header."""
    suffix = path[path.rfind(".") :].lower()
    if not text.strip():
        return None, []
    if suffix in (".csv", ".tsv"):
        rows = read_table(io.StringIO(text), path, functools.partial(_is_column, variables))
        return None, [_from_row(row, path) for row in rows]
    if suffix in (".jsonl", ".ndjson"):
        if text.lstrip().startswith("["):
            raise ProjectError(f"{path}:1: this is one JSON list, not a case a line. Rename the file to .json.")
        lines = enumerate(text.split("\n"), 1)
        return None, [_renamed(parse_json(line, path, number), path) for number, line in lines if line.strip()]
    kind: Kind = "ours" if strict else "foreign"
    document = (parse_json(text, path) if suffix == ".json" else parse_yaml(text, path, kind=kind)) or []
    defaults = None
    if isinstance(document, dict):
        key = next((key for key in document if key not in ("defaults", "cases", "$schema")), None)
        if key:
            raise ProjectError(
                f'{path}:{line_of(document, key)}: unknown key "{key}". {suggest(key, ["defaults", "cases"])} '
                "A file of cases is a list, or has them under `cases`."
            )
        defaults = _renamed(document.get("defaults"), path)
        document = document.get("cases") or []
    if not isinstance(document, list):
        raise ProjectError(f"{path}:{line_of(document)}: the cases must be a list. Start each with `- `.")
    return defaults, [_renamed(case, path) for case in document]


def _renamed(case: Any, path: str) -> Any:
    if not isinstance(case, Map) or not CASE_ALIASES.keys() & case.keys():
        return case
    renamed = Map(case.line)
    for key, value in case.items():
        name = CASE_ALIASES.get(key, key)
        if name != key and name in case:
            raise ProjectError(f'{path}:{case.lines[key]}: "{key}" is another name for "{name}". Keep one.')
        renamed.put(name, value, case.lines[key])
    return renamed


def _from_row(row: Map, path: str) -> Any:
    case = Map(row.line)
    case.put("vars", {}, row.line)
    case.put("assert", [], row.line)
    for (earlier, before), (column, cell) in itertools.pairwise([("__", ""), *row.items()]):
        name = column_key(column)
        if re.fullmatch(r"__expected\d*", name):
            if not (cell.strip() or earlier.startswith("__")) and _is_check(before):
                raise ProjectError(
                    f'{path}:{row.line}: "{earlier}" has a check and "{column}" has none. Is a cell missing before it?'
                )
            case["assert"] += [parse_check_cell(cell, f"{path}:{row.line}")] if cell.strip() else []
        elif name.startswith("__") or name == "assert":
            raise ProjectError(f'{path}:1: unknown column "{column}". Checks go in __expected, __expected1 and so on.')
        elif name == "metadata":
            case.put(name, {"text": cell} if cell.strip() else None, row.line)
        elif name not in _COLUMNS:
            case["vars"][column] = cell
        elif cell.strip():
            case.put(name, _cell_value(CASE_ALIASES.get(name, name), cell), row.line)
    return _renamed(case, path)


def _is_check(cell: str) -> bool:
    typed = _TYPED_CELL.fullmatch(cell)
    name = typed[1].removeprefix("not-") if typed and (typed[3] or "-" in typed[1]) else None
    return bool(name and name not in _ALSO_LABELS and name in CHECKS.built_in)


def _cell_value(name: str, cell: str) -> Any:
    if name == "tags":
        return [tag.strip() for tag in re.split("[,;]", cell) if tag.strip()]
    return cell if name in ("input", "reference") else cell.strip()


def parse_check_cell(cell: str, where: str) -> dict[str, Any]:
    """`contains: Paris`, `similar(0.8): Hello` or `is-json`. A cell with no type is the whole expected answer."""
    typed = _TYPED_CELL.fullmatch(cell)
    if typed and (typed[1].lower() not in _MEASURES or re.fullmatch(r"\s*[a-z]+: *[\d.]+\s*", cell)):
        name = typed[1].lower()
        threshold = typed[2]
        value = typed[3]
        bare = name.removeprefix("not-")
        try:
            CHECKS.target(bare)
        except ProjectError as error:
            if value is not None and typed[1].islower() and _is_misspelt(bare):
                raise ProjectError(f"{where}: {error} For plain text, start the cell with `equals:`.") from None
        else:
            if value is not None or threshold or "-" in name:  # a lone word such as "number" is an answer
                given = {"threshold": threshold, "value": value.strip() if value else None}
                return {"type": name} | {key: part for key, part in given.items() if part}
    return {"type": "equals", "value": cell.strip()}


def with_plain_measures(row: Map) -> Map:
    """The row with `steps: 3` as the whole expected answer."""
    if not any(check["type"] in _MEASURES for check in row["assert"]):
        return row
    plain = copy.copy(row)
    plain["assert"] = [
        {"type": "equals", "value": f"{check['type']}: {check['value']}"} if check["type"] in _MEASURES else check
        for check in row["assert"]
    ]
    return plain


def _is_misspelt(name: str) -> bool:
    import difflib

    return bool(difflib.get_close_matches(name, CHECKS.built_in.keys() - {*_MEASURES}, cutoff=0.8))
