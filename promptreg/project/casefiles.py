"""Reading a case file of any kind into mappings, one for each case, as a YAML file would have them."""

import functools
import io
from collections.abc import Collection, Iterable
from typing import Any

from promptreg.core.documents import Kind, Map, line_of, list_under, parse_json, parse_yaml
from promptreg.core.documents.convert import convert
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.schema import CaseSpec
from promptreg.project.cases import without_aliases
from promptreg.project.datasets import PromptInputs, with_our_keys
from promptreg.project.files import ProjectFiles
from promptreg.project.rows import case_of_row, is_known_column
from promptreg.project.tables import CSV_FILES, SHEETS, read_sheets, read_table, refuse_error_cells


def written_cases(project: ProjectFiles, path: str, inputs: PromptInputs) -> list[Any]:
    """The cases of a file, each with the file's defaults merged in. `inputs` are those of the prompt that they test."""
    if path.lower().endswith(SHEETS):
        defaults = None
        cases = _read_spreadsheet(project.content(path), path, inputs.variables)
    else:
        defaults, cases = read_case_file(project.text(path), path, inputs.variables, strict=project.strict)
    if defaults is not None:
        convert(defaults, CaseSpec, path, '"defaults"')
    return [_with_defaults(with_our_keys(case, inputs, path), defaults) for case in cases]


def _read_spreadsheet(content: bytes, path: str, variables: Collection[str]) -> list[Any]:
    rows = list(read_sheets(content, path, functools.partial(is_known_column, variables)))
    refuse_error_cells(content, path)
    return [without_aliases(case_of_row(row, path), path) for row in rows]


def read_case_file(
    text: str, path: str, variables: Collection[str] = (), *, strict: bool = True
) -> tuple[Any, list[Any]]:
    """A text file's defaults and its cases. The prompt's `variables` help to find a table's header."""
    if not text.strip():
        return None, []
    name = path.lower()
    defaults = None
    cases: Iterable[Any]
    if name.endswith(CSV_FILES):
        rows = read_table(io.StringIO(text), path, functools.partial(is_known_column, variables))
        cases = (case_of_row(row, path) for row in rows)
    elif name.endswith((".jsonl", ".ndjson")):
        cases = _json_lines(text, path)
    elif name.endswith(".json"):
        defaults, cases = _defaults_and_cases(parse_json(text, path), path)
    else:
        kind: Kind = "ours" if strict else "foreign"
        defaults, cases = _defaults_and_cases(parse_yaml(text, path, kind=kind), path)
    return without_aliases(defaults, path), [without_aliases(case, path) for case in cases]


def _json_lines(text: str, path: str) -> list[Any]:
    if text.lstrip().startswith("["):
        raise ProjectError(f"{path}:1: this is one JSON list, not a case a line. Rename the file to .json.")
    return [parse_json(line, path, number) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def _defaults_and_cases(document: Any, path: str) -> tuple[Any, list[Any]]:
    """The two parts of a YAML or JSON file, which is a list of cases or a mapping with `defaults` and `cases`."""
    defaults = None
    cases = document or []
    if isinstance(document, dict):
        for key in document:
            if key and key not in ("defaults", "cases", "$schema"):
                raise ProjectError(
                    f'{path}:{line_of(document, key)}: unknown key "{key}". {suggest(key, ["defaults", "cases"])} '
                    "A file of cases is a list, or has them under `cases`."
                )
        defaults = document.get("defaults")
        cases = document.get("cases") or []
    if not isinstance(cases, list):
        raise ProjectError(f"{path}:{line_of(cases)}: the cases must be a list. Start each with `- `.")
    return defaults, cases


def _with_defaults(case: Any, defaults: Any) -> Any:
    """A case on top of its file's defaults. Lists are joined and mappings merged; any other key is replaced."""
    if not defaults or not isinstance(case, Map):
        return case
    merged = Map(case.line)
    merged.update(defaults | case)
    merged.lines = defaults.lines | case.lines
    for key in ("assert", "tags", "relations"):
        merged[key] = list_under(defaults, key) + list_under(case, key)
    for key in ("vars", "metadata", "tools"):
        own = case.get(key) or {}
        if isinstance(defaults.get(key), dict) and isinstance(own, dict):
            merged[key] = defaults[key] | own
    default_vars = defaults.get("vars") or {}
    own_vars = case.get("vars") or {}
    if "input" in case and "input" in default_vars and isinstance(own_vars, dict) and "input" not in own_vars:
        del merged["vars"]["input"]  # the case's own input replaces the default one
    return merged
