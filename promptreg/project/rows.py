"""A row of a table as a case: its columns are keys or variables, and its `__expected` cells are checks."""

import csv
import re
from collections.abc import Collection
from typing import Any

from promptreg.checks import CHECKS
from promptreg.checks.base import many_texts, many_texts_and_share
from promptreg.core.documents import Map
from promptreg.core.errors import ProjectError
from promptreg.core.schema import CASE_ALIASES, CaseSpec
from promptreg.project.fields import ANSWERS, QUESTIONS, field_key
from promptreg.project.tables import column_key

# A column with one of these names is no key of the case: a cell cannot hold it, or released tables use the name freely.
_NOT_COLUMNS = {
    "vars", "checks", "turns", "relations", "metadata", "history", "tools", "max_steps", "transform", "dialect",
    "labelled", "written_by", "all_cases",
}  # fmt: skip
_KEY_COLUMNS = {*CaseSpec.__struct_fields__, *CASE_ALIASES} - _NOT_COLUMNS
# These are checks only in lower case and with a number: "Cost: 5 euros" is an answer.
MEASURES = ("cost", "latency", "steps")
# So is "Language: French". A check names languages by their codes.
_LANGUAGE_CELL = re.compile(r"\s*language: *[a-z]{2}( *, *[a-z]{2})*\s*")
# A cell that starts with one of these checks' names may as well be ordinary text.
_ALSO_LABELS = (*MEASURES, "language", "number", "keywords", "python", "javascript")
_TYPED_CELL = re.compile(r"\s*(?P<type>[A-Za-z-]+)\s*(?:\((?P<threshold>[^)]*)\))?\s*(?::\s*(?P<value>.*))?", re.DOTALL)
_MEASURE_CELL = re.compile(r"\s*[a-z]+: *[\d.]+\s*")
# A type that is this much like a check's name is taken for a slip of the hand.
_MISSPELT_CHECK = 0.8
_QUOTED_ITEM = r'(^|,)\s*["“][^"“”]*["”]\s*(,|$)'


class QuotedItems(list[str]):
    """The items of a cell's list, some of which stand in double quotes as in CSV. `written` is the list as typed."""

    def __init__(self, written: str) -> None:
        straight = re.sub("[“”]", '"', written)
        rows = csv.reader(straight.splitlines(keepends=True), skipinitialspace=True)
        super().__init__(item.strip() for row in rows for item in row if item.strip())
        self.written = written


class CellCheck(dict[str, Any]):
    """A check that a cell names by its type. `written` is the cell as typed."""

    def __init__(self, written: str, name: str) -> None:
        super().__init__(type=name)
        self.written = written


def is_known_column(variables: Collection[str], name: str) -> bool:
    """Whether a table of cases may have a column of this name, for a prompt with these variables."""
    key = column_key(name)
    if key in _KEY_COLUMNS or field_key(name) in (*QUESTIONS, *ANSWERS) or key.startswith("__expected"):
        return True
    return key in map(column_key, variables)


def case_of_row(row: Map, path: str) -> Map:
    """The mapping that a YAML file would have for this row."""
    where = f"{path}:{row.line}"
    case = Map(row.line)
    case.put("vars", {}, row.line)
    case.put("assert", [], row.line)
    previous = None
    for column, cell in row.items():
        name = column_key(column)
        if re.fullmatch(r"__expected\d*", name):
            if cell.strip():
                case["assert"].append(parse_check_cell(cell, where))
            elif previous and not previous.startswith("__") and _looks_like_check(row[previous]):
                raise ProjectError(
                    f'{where}: "{previous}" has a check and "{column}" has none. Is a cell missing before it?'
                )
        elif name.startswith("__") or name == "assert":
            raise ProjectError(f'{path}:1: unknown column "{column}". Checks go in __expected, __expected1 and so on.')
        elif name == "metadata":
            case.put(name, {"text": cell} if cell.strip() else None, row.line)
        elif name not in _KEY_COLUMNS:
            case["vars"][column] = cell
        elif cell.strip():
            case.put(name, _cell_value(CASE_ALIASES.get(name, name), cell), row.line)
        previous = column
    references = [column_key(column) for column in row if column_key(column) in ("reference", "expected")]
    if references and case.keys().isdisjoint(references):
        case.put("reference", None, row.line)  # so that a column `answer` does not stand in for it
    return case


def _looks_like_check(cell: str) -> bool:
    typed = _TYPED_CELL.fullmatch(cell)
    if not typed or not (typed["value"] or "-" in typed["type"]):
        return False
    name = typed["type"].removeprefix("not-")
    return name not in _ALSO_LABELS and name in CHECKS.built_in


def _cell_value(key: str, cell: str) -> Any:
    if key == "tags":
        return [tag.strip() for tag in re.split("[,;]", cell) if tag.strip()]
    return cell if key in ("input", "reference") else cell.strip()


def parse_check_cell(cell: str, where: str) -> dict[str, Any]:
    """The check in a cell such as `contains: Paris`, `similar(0.8): Hello` or `is-json`.

    A cell with no type is the whole expected answer.
    """
    whole_answer = {"type": "equals", "value": cell.strip()}
    typed = _TYPED_CELL.fullmatch(cell)
    if not typed:
        return whole_answer
    name = typed["type"].lower()
    if name in MEASURES and not _MEASURE_CELL.fullmatch(cell):
        return whole_answer
    if name == "language" and not _LANGUAGE_CELL.fullmatch(cell):
        return whole_answer
    positive = name.removeprefix("not-")
    try:
        CHECKS.require(positive)
    except ProjectError as error:
        if typed["value"] is not None and typed["type"].islower() and _is_misspelt(positive):
            raise ProjectError(f"{where}: {error} For plain text, start the cell with `equals:`.") from None
        return whole_answer
    if typed["value"] is None and not typed["threshold"] and "-" not in name:
        return whole_answer  # a lone word, such as "number"
    check = CellCheck(cell.strip(), name)
    if typed["threshold"]:
        check["threshold"] = typed["threshold"]
    value = (typed["value"] or "").strip()
    if re.search(_QUOTED_ITEM, value) and _takes_a_list(positive):
        check["value"] = QuotedItems(value)
    elif value:
        check["value"] = value
    return check


def _takes_a_list(name: str) -> bool:
    """Whether a check's value is a list with commas between its items."""
    return getattr(CHECKS.get(name), "prepare", None) in (many_texts, many_texts_and_share)


def _is_misspelt(name: str) -> bool:
    import difflib

    names = CHECKS.built_in.keys() - {*MEASURES, "language"}
    return bool(difflib.get_close_matches(name, names, cutoff=_MISSPELT_CHECK))
