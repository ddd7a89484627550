"""Reading a case file of any kind into mappings, one for each case, as a YAML file would have them."""

import functools
import io
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from promptreg.core.documents import Map, YamlKind, line_of, list_under, parse_json, parse_yaml
from promptreg.core.documents.convert import convert
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.schema import CaseSpec, Check
from promptreg.project.casechecks import SharedCheck
from promptreg.project.cases import without_aliases
from promptreg.project.datasets import PromptInputs
from promptreg.project.exports import with_our_keys
from promptreg.project.files import ProjectFiles
from promptreg.project.records import holds_records
from promptreg.project.rows import case_of_row, is_known_column
from promptreg.project.tables import CSV_FILES, SHEETS, read_sheets, read_table, refuse_error_cells

_FILE_KEYS = ("defaults", "cases", "all_cases")


class FileParts(NamedTuple):
    """The parts of a case file, as they are written."""

    defaults: Any
    cases: list[Any]
    all_cases: list[Any]


class WrittenCases(NamedTuple):
    """The cases of a file, each with the file's defaults merged in, and the checks that it has for all cases."""

    cases: list[Any]
    shared: list[SharedCheck]


def written_cases(project: ProjectFiles, path: str, inputs: PromptInputs) -> WrittenCases:
    """Read a case file. `inputs` are those of the prompt that its cases test."""
    if path.lower().endswith(SHEETS):
        parts = FileParts(None, _read_spreadsheet(project.content(path), path, inputs.variables), [])
    else:
        parts = read_case_file(project.text(path), path, inputs.variables, strict=project.strict)
    if parts.defaults is not None:
        convert(parts.defaults, CaseSpec, path, '"defaults"')
    cases = [_with_defaults(case, parts.defaults) for case in with_our_keys(parts.cases, inputs, path)]
    shared = [
        SharedCheck(convert(check, Check, path, 'each entry of "all_cases"'), f"{path}:{line_of(check)}")
        for check in parts.all_cases
    ]
    return WrittenCases(cases, shared)


def _read_spreadsheet(content: bytes, path: str, variables: Collection[str]) -> list[Any]:
    rows = list(read_sheets(content, path, functools.partial(is_known_column, variables)))
    refuse_error_cells(content, path)
    return [without_aliases(case_of_row(row, path), path) for row in rows]


def read_case_file(text: str, path: str, variables: Collection[str] = (), *, strict: bool = True) -> FileParts:
    """The parts of a text file. The prompt's `variables` help to find a table's header."""
    if not text.strip():
        return FileParts(None, [], [])
    name = path.lower()
    defaults = None
    all_cases: list[Any] = []
    cases: Iterable[Any]
    if name.endswith(CSV_FILES):
        rows = read_table(io.StringIO(text), path, functools.partial(is_known_column, variables))
        cases = (case_of_row(row, path) for row in rows)
    elif name.endswith((".jsonl", ".ndjson")):
        cases = _json_lines(text, path)
    elif name.endswith(".json"):
        document = parse_json(text, path)
        is_another_tools = (
            isinstance(document, dict) and document.keys().isdisjoint(_FILE_KEYS) and holds_records(document)
        )
        defaults, cases, all_cases = _parts_of([document] if is_another_tools else document, path)
    else:
        kind: YamlKind = "ours" if strict else "foreign"
        defaults, cases, all_cases = _parts_of(parse_yaml(text, path, kind=kind), path)
    return FileParts(without_aliases(defaults, path), [without_aliases(case, path) for case in cases], all_cases)


def _json_lines(text: str, path: str) -> list[Any]:
    if text.lstrip().startswith("["):
        raise ProjectError(f"{path}:1: this is one JSON list, not a case a line. Rename the file to .json.")
    return [parse_json(line, path, number) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def _parts_of(document: Any, path: str) -> FileParts:
    """The parts of a YAML or JSON file, which is a list of cases or a mapping that has them under `cases`."""
    defaults = None
    all_cases = []
    cases = document or []
    if isinstance(document, dict):
        for key in document:
            if key and key not in (*_FILE_KEYS, "$schema"):
                raise ProjectError(
                    f'{path}:{line_of(document, key)}: unknown key "{key}". {suggest(key, _FILE_KEYS)} '
                    "A file of cases is a list, or has them under `cases`."
                )
        defaults = document.get("defaults")
        all_cases = list_under(document, "all_cases")
        cases = document.get("cases") or []
    if not isinstance(cases, list):
        raise ProjectError(f"{path}:{line_of(cases)}: the cases must be a list. Start each with `- `.")
    return FileParts(defaults, cases, all_cases)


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
