"""promptfoo's tests in a table: a row each, with assertions in the `__expected` columns."""

import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from promptreg.core.documents import Map
from promptreg.core.errors import ProjectError
from promptreg.project.tables import read_table, sheets_in
from promptreg.promptfoo.importer.notes import Place
from promptreg.promptfoo.importer.original import Original
from promptreg.promptfoo.importer.values import is_code, names_file, without_empty

_TYPES = (
    r"equals|i?contains(?:-all|-any)?|starts-with|regex|(?:is|contains)-(?:json|xml|sql|html)|is-refusal|is-valid-[a-z-]+"
    r"|word-count|levenshtein|finish-reason|similar(?::(?:cosine|dot|euclidean))?|factuality|g-eval|cost|latency"
    r"|(?:llm|agent|search)-rubric|model-graded-\w+|(?:answer|conversation)-relevance|context-\w+|javascript|python|ruby"
    r"|webhook|perplexity(?:-score)?|rouge-[nls]|bleu|gleu|meteor|moderation|classifier|guardrails|pi|tool-call-f1"
    r"|skill-used|trajectory:[a-z-]+|trace-[a-z-]+"
)
_TYPED_CELL = rf"(?s)(?P<type>(?:not-)?(?:{_TYPES}))(?:\((?P<threshold>[\d.]+)\))?(?::(?P<value>.*))?"
_SHORT_TYPES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
# The thresholds that promptfoo gives to a cell which has none.
_SIMILAR_THRESHOLD = 0.8
_OTHER_THRESHOLD = 0.75
_TYPES_WITH_OTHER_THRESHOLD = r"answer-relevance|context-\w+|cost|latency|levenshtein"
_CSV_CELL = re.compile(r"""(?:"(?P<quoted>(?:[^"]|"")*+)"(?P<rest>[^,\n]*)|(?P<bare>[^,\n]*))(?P<end>,|\n|\Z)""")


def tests_in_table(original: Original, reference: str) -> list[Map]:
    """Return the tests of a CSV file or of `FILE.xlsx#SHEET`, as a YAML file would have them."""
    path, _, sheet = reference.partition("#")
    rows = _csv_rows(original, path) if path.lower().endswith(".csv") else _sheet_rows(original, path, sheet or "1")
    return [_test(original, row, path) for row in rows]


def _csv_rows(original: Original, path: str) -> Iterable[Map]:
    text = original.text(path)
    header = text.partition("\n")[0]
    if "," in header:
        return _under_header(_csv_cells(text), path)
    return read_table(io.StringIO(text), path)


def _sheet_rows(original: Original, path: str, sheet: str) -> Iterable[Map]:
    """Return the rows of the sheet with that name or number."""
    by_name = sheets_in(original.content(path), path)
    by_number = {str(number): cells for number, cells in enumerate(by_name.values(), 1)}
    cells = (by_number | by_name).get(sheet)
    if cells is None:
        raise ProjectError(f'{path}: it has no sheet "{sheet}".')
    return _under_header(enumerate(cells, 1), path)


def _csv_cells(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's first line and its cells, as promptfoo reads them."""
    row: list[str] = []
    line = 1
    for match in _CSV_CELL.finditer(text):
        row.append(_cell_text(match))
        if match["end"] != ",":
            yield line, row
            line += 1 + sum(cell.count("\n") for cell in row)
            row = []


def _cell_text(match: re.Match[str]) -> str:
    """Return a cell's text. A quoted cell that goes on after its closing quote keeps its quotes."""
    if match["quoted"] is None:
        return match["bare"]
    quoted = match["quoted"].replace('""', '"')
    return f'"{quoted}"{match["rest"]}' if match["rest"] else quoted


def _under_header(rows: Iterable[tuple[int, list[str]]], path: str) -> Iterator[Map]:
    """Yield each row after the header, with its cells under their columns' names. Blank rows are skipped."""
    header = None
    for line, cells in rows:
        if not any(cell.strip() for cell in cells):
            continue
        if header is None:
            header = [name.strip() for name in cells]
            continue
        if len(cells) != len(header):
            raise ProjectError(
                f"{path}:{line}: this row has {len(cells)} cells, and the header {len(header)}. "
                "Put a cell that holds a comma in quotes."
            )
        row = Map(line)
        row.update(zip(header, cells, strict=True))
        yield row


def _test(original: Original, row: Map, path: str) -> Map:
    test = Map(row.line)
    test.update({"vars": {}, "assert": [], "metadata": {}, "options": {}})
    thresholds = {}
    for column, cell in row.items():
        if not column.startswith("__"):
            test["vars"][column] = cell
            continue
        if not cell.strip() or column == "__metric":
            continue
        metadata = re.fullmatch(r"__metadata:(?P<key>.+?)(?P<is_list>\[\])?", column)
        threshold = re.fullmatch(r"__config:__expected(?P<position>\d*):threshold", column)
        if column.startswith("__expected"):
            test["assert"].append(_assertion(cell.strip()))
        elif column in ("__description", "__threshold", "__providerOutput"):
            test[column.removeprefix("__")] = cell
        elif column in ("__prefix", "__suffix"):
            test["options"][column.removeprefix("__")] = cell
        elif metadata:
            items = [item.strip() for item in cell.split(",")]
            test["metadata"][metadata["key"]] = items if metadata["is_list"] else cell
        elif threshold:
            thresholds[int(threshold["position"] or 1)] = cell
        else:
            original.notes.lose(Place(path, 1), f'the column "{column}" is left out.')
    for position, assertion in enumerate(test["assert"], 1):
        if position in thresholds:
            assertion["threshold"] = thresholds[position]
    return test


def _assertion(cell: str) -> dict[str, Any]:
    """Return the assertion in a cell such as `similar(0.8): Hello`. A cell with no type is the expected answer."""
    if names_file(cell) and is_code(cell):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    short, colon, rest = cell.partition(":")
    if colon and short in _SHORT_TYPES:
        return {"type": _SHORT_TYPES[short], "value": rest.strip()}
    typed = re.fullmatch(_TYPED_CELL, cell)
    if not typed:
        return {"type": "equals", "value": cell}
    value = (typed["value"] or "").strip()
    threshold = typed["threshold"] or _default_threshold(typed["type"].removeprefix("not-"))
    return without_empty({"type": typed["type"], "value": value, "threshold": threshold})


def _default_threshold(kind: str) -> float | None:
    if kind == "similar":
        return _SIMILAR_THRESHOLD
    return _OTHER_THRESHOLD if re.fullmatch(_TYPES_WITH_OTHER_THRESHOLD, kind) else None
