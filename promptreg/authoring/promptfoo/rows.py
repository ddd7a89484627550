"""promptfoo's tests in a table: a row each, with assertions in the columns `__expected`."""

import io
import re
from collections.abc import Iterator
from typing import Any

from promptreg.authoring.promptfoo.source import FILE, Place, Source, is_code
from promptreg.errors import ProjectError
from promptreg.project.documents import Map
from promptreg.project.tables import read_table, sheets_in

_TYPES = (
    r"equals|i?contains(?:-all|-any)?|starts-with|regex|(?:is|contains)-(?:json|xml|sql|html)|is-refusal|is-valid-[a-z-]+"
    r"|word-count|levenshtein|finish-reason|similar(?::(?:cosine|dot|euclidean))?|factuality|g-eval|cost|latency"
    r"|(?:llm|agent|search)-rubric|model-graded-\w+|(?:answer|conversation)-relevance|context-\w+|javascript|python|ruby"
    r"|webhook|perplexity(?:-score)?|rouge-[nls]|bleu|gleu|meteor|moderation|classifier|guardrails|pi|tool-call-f1"
    r"|skill-used|trajectory:[a-z-]+|trace-[a-z-]+"
)
_SHORT = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_THRESHOLD_BY_DEFAULT = r"answer-relevance|context-\w+|cost|latency|levenshtein|similar"
# A quoted cell that goes on after its closing quote keeps its quotes there.
_CELL = re.compile(r"""(?:"((?:[^"]|"")*+)"([^,\n]*)|([^,\n]*))(,|\n|\Z)""")


def tests_in_table(source: Source, reference: str) -> list[Map]:
    path, _, sheet = reference.partition("#")
    if path.lower().endswith(".csv"):
        text = source.text(path)
        has_commas = "," in text.partition("\n")[0]
        rows = _named(_cells(text), path) if has_commas else read_table(io.StringIO(text), path)
    else:
        sheets = sheets_in(source.content(path), path)
        numbered = dict(zip(map(str, range(1, len(sheets) + 1)), sheets.values(), strict=True))
        cells = (numbered | sheets).get(sheet or "1")
        if cells is None:
            raise ProjectError(f'{path}: it has no sheet "{sheet or 1}".')
        rows = _named(enumerate(cells, 1), path)
    return [_test(source, row, path) for row in rows]


def _cells(text: str) -> Iterator[tuple[int, list[str]]]:
    row = list[str]()
    line = 1
    for match in _CELL.finditer(text):
        inner = (match[1] or "").replace('""', '"')
        row.append(match[3] if match[1] is None else f'"{inner}"{match[2]}' if match[2] else inner)
        if match[4] != ",":
            yield line, row
            row, line = [], line + 1 + sum(cell.count("\n") for cell in row)


def _named(rows: Any, path: str) -> Iterator[Map]:
    filled = [(line, cells) for line, cells in rows if any(cell.strip() for cell in cells)]
    header = [name.strip() for _, names in filled[:1] for name in names]
    for line, cells in filled[1:]:
        if len(cells) != len(header):
            raise ProjectError(
                f"{path}:{line}: this row has {len(cells)} cells, and the header {len(header)}. "
                "Put a cell that holds a comma in quotes."
            )
        (row := Map(line)).update(zip(header, cells, strict=True))
        yield row


def _test(source: Source, row: Map, path: str) -> Map:
    test = Map(row.line)
    thresholds = {}
    test.update({"vars": {}, "assert": [], "metadata": {}, "options": {}})
    for column, cell in row.items():
        if not column.startswith("__"):
            test["vars"][column] = cell
        elif not cell.strip() or column == "__metric":
            continue
        elif column.startswith("__expected"):
            test["assert"].append(_assertion(cell.strip()))
        elif column in ("__description", "__threshold", "__providerOutput"):
            test[column[2:]] = cell
        elif column in ("__prefix", "__suffix"):
            test["options"][column[2:]] = cell
        elif key := re.fullmatch(r"__metadata:(.+?)(\[\])?", column):
            test["metadata"][key[1]] = [item.strip() for item in cell.split(",")] if key[2] else cell
        elif number := re.fullmatch(r"__config:__expected(\d*):threshold", column):
            thresholds[int(number[1] or 1)] = cell
        else:
            source.lose(Place(path, 1), f'the column "{column}" is left out.')
    for position, assertion in enumerate(test["assert"], 1):
        assertion |= {"threshold": thresholds[position]} if position in thresholds else {}
    return test


def _assertion(cell: str) -> dict[str, Any]:
    if cell.startswith(FILE) and is_code(cell):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    short, colon, rest = cell.partition(":")
    if colon and short in _SHORT:
        return {"type": _SHORT[short], "value": rest.strip()}
    typed = re.fullmatch(rf"(?s)((?:not-)?({_TYPES}))(?:\(([\d.]+)\))?(?::(.*))?", cell)
    if not typed:
        return {"type": "equals", "value": cell}
    by_default = re.fullmatch(_THRESHOLD_BY_DEFAULT, typed[2]) and (0.8 if typed[2] == "similar" else 0.75)
    given = {"type": typed[1], "value": (typed[4] or "").strip(), "threshold": typed[3] or by_default}
    return {key: part for key, part in given.items() if part}
