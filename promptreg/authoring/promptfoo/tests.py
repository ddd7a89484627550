"""promptfoo's tests and assertions as cases and checks."""

import contextlib
import io
import itertools
import json
import math
import re
from collections.abc import Iterator
from typing import Any

from promptreg import checks
from promptreg.authoring.promptfoo.prompts import to_jinja
from promptreg.authoring.promptfoo.source import DATA_SUFFIXES, FILE, Place, Source, is_code, listed, mapping
from promptreg.data import plain
from promptreg.errors import ProjectError
from promptreg.project.convert import convert
from promptreg.project.documents import Map, parse_json
from promptreg.project.syntax import Renderer, TemplateError
from promptreg.project.tables import read_table
from promptreg.schema import Check

_SAME = (
    "equals", "contains", "icontains", "contains-all", "contains-any", "icontains-all", "icontains-any", "starts-with",
    "regex", "is-json", "contains-json", "word-count", "levenshtein", "finish-reason", "is-refusal", "similar",
    "llm-rubric", "factuality",
)  # fmt: skip
_RENAMED = {"model-graded-closedqa": "llm-rubric", "model-graded-factuality": "factuality", "grade": "llm-rubric"}
_NOT_HERE = (
    r"javascript|python|ruby|fn|eval|webhook|cost|latency|perplexity.*|rouge-n|bleu|gleu|meteor|moderation|classifier"
    r"|g-eval|answer-relevance|context-\w+|select-best|max-score|(is|contains)-(xml|sql|html)|is-valid-.*"
)
_INSTEAD = {"latency": "`promptreg load` has thresholds for it.", "cost": "Reports give it for a model with a `price`."}
_MOST_EXPANDED = 10_000


def read_tests(source: Source, value: Any, place: Place) -> Iterator[tuple[dict[str, Any], Place]]:
    for entry in listed(value):
        if isinstance(entry, dict) and "path" not in entry:
            yield entry, place.at(entry)
        elif not isinstance(entry, str) or is_code(entry) or re.match(r"(?!file:)\w+://", entry):
            source.omit(place.at(entry), "tests that are generated or fetched are not carried over.")
        else:
            for path in source.paths(entry, place):
                yield from (
                    (mapping(test, Place(path, 1), "a test"), Place(path, 1).at(test))
                    for test in _test_file(source, path, place)
                )


def _test_file(source: Source, path: str, place: Place) -> list[Any]:
    if path.lower().endswith(".csv"):
        return [_from_row(source, row, path) for row in read_table(io.StringIO(source.text(path, place)), path)]
    if path.lower().endswith(".jsonl"):
        lines = enumerate(source.text(path, place).split("\n"), 1)
        return [parse_json(line, path, number) for number, line in lines if line.strip()]
    if path.lower().endswith(DATA_SUFFIXES):
        return listed(source.data(path, place))
    source.omit(place, f"{path} is of a kind that is not carried over. Save it as CSV.")
    return []


def _from_row(source: Source, row: Map, path: str) -> Map:
    test = Map(row.line)
    test.update({"vars": {}, "assert": [], "metadata": {}})
    for column, cell in row.items():
        if not column.startswith("__"):
            test["vars"][column] = cell
        elif not cell.strip():
            continue
        elif re.fullmatch(r"__expected\d*", column):
            test["assert"].append(_from_cell(cell.strip()))
        elif column in ("__description", "__threshold"):
            test[column[2:]] = cell
        elif column.startswith("__metadata:"):
            test["metadata"][column.partition(":")[2]] = cell
        else:
            source.omit(Place(path, 1), f'the column "{column}" is not carried over.')
    return test


def _from_cell(cell: str) -> dict[str, Any]:
    names = "|".join([*_SAME, *_RENAMED, _NOT_HERE])
    typed = re.fullmatch(rf"(?s)(?P<type>(?:not-)?(?:{names}))(?:\((?P<threshold>[\d.]+)\))?(?::(?P<value>.*))?", cell)
    if not typed:
        return (
            {"type": "python", "value": cell}
            if is_code(cell) and cell.startswith(FILE)
            else {"type": "equals", "value": cell}
        )
    return {key: part.strip() for key, part in typed.groupdict().items() if part}


def convert_checks(source: Source, value: Any, place: Place) -> list[dict[str, Any]]:
    converted = []
    for entry, at in source.entries(value, place):
        entry = mapping(entry, at, "an assertion")
        if entry.get("type") == "assert-set" and "threshold" not in entry:
            converted += convert_checks(source, entry.get("assert"), at)
        elif check := _check(source, entry, at):
            converted.append(check)
    return converted


def _check(source: Source, entry: dict[str, Any], place: Place) -> dict[str, Any] | None:
    written = str(entry.get("type", "$ref"))
    bare = written.removeprefix("not-")
    kind, value = _RENAMED.get(bare, bare), entry.get("value")
    if (
        kind not in _SAME
        or (is_code(value) and str(value).startswith(FILE))
        or {"transform", "contextTransform"} & entry.keys()
    ):
        how = " with a transform" if "transform" in entry else ""
        instead = _INSTEAD.get(kind, "A `python` check can do its work.")
        source.omit(place, f'the check "{written}"{how} is not carried over. {instead}')
        return None
    source.omit_keys(entry, ("type", "value", "threshold", "weight"), place, "the check's")
    if isinstance(value, str) and value.startswith(FILE):
        value = source.data(value, place) if value.endswith(DATA_SUFFIXES) else source.text(value, place).strip()
    value = to_jinja(value) if isinstance(value, str) else value
    given = {"value": value, "threshold": entry.get("threshold"), "weight": entry.get("weight")}
    check = {"type": written.removesuffix(bare) + kind} | {key: part for key, part in given.items() if part is not None}
    try:
        parsed = convert(check, Check, place.path, line=place.line)
        if "{{" not in str(value):
            checks.kind_of(parsed).prepare(parsed)
    except (ProjectError, ValueError) as error:
        source.omit(place, f'the check "{written}" is not carried over: it {str(error).rpartition(": ")[2]}')
        return None
    return check | {key: getattr(parsed, key) for key in ("threshold", "weight") if key in check}


def convert_test(
    source: Source, test: dict[str, Any], defaults: dict[str, Any], place: Place
) -> Iterator[dict[str, Any]]:
    """A case for each combination of the list-valued variables. Its checks do not include the defaults'."""
    source.omit_keys(test, ("description", "vars", "assert", "threshold", "metadata", "options"), place, "the test's")
    options = mapping(test.get("options"), place, '"options"')
    source.omit_keys(options, ("disableVarExpansion",), place, "the test's option")
    variables = _variables(source, defaults, place) | _variables(source, test, place)
    expands = not (options.get("disableVarExpansion") or (defaults.get("options") or {}).get("disableVarExpansion"))
    choices = [
        to if expands and isinstance(to, list) and to and isinstance(to[0], str) else [to] for to in variables.values()
    ]
    if math.prod(map(len, choices)) > _MOST_EXPANDED:
        raise ProjectError(f"{place.path}:{place.line}: this test expands to more than {_MOST_EXPANDED:,} cases.")
    rest = {key: test.get(key) for key in ("description", "threshold", "metadata")}
    rest["assert"] = convert_checks(source, test.get("assert"), place)
    for values in itertools.product(*choices):
        chosen = {name: _value(source, name, value, place) for name, value in zip(variables, values, strict=True)}
        yield {"vars": _filled_in(chosen)} | {key: part for key, part in rest.items() if part}


def _variables(source: Source, test: dict[str, Any], place: Place) -> dict[str, Any]:
    written = test.get("vars")
    if isinstance(written, str | list):
        files = [path for entry in listed(written) for path in source.paths(str(entry), place)]
        return {key: to for path in files for key, to in mapping(source.data(path, place), place, '"vars"').items()}
    return mapping(written, place, '"vars"')


def _value(source: Source, name: str, value: Any, place: Place) -> Any:
    if not (isinstance(value, str) and value.startswith(FILE)):
        return "" if value is None else value
    if is_code(value) or re.search(r"(?i)\*|\.(pdf|png|jpe?g|gif|webp|mp[34]|wav)$", value):
        source.omit(place, f'the variable "{name}" comes from code, a glob or a binary file, and is left empty.')
        return ""
    if value.lower().endswith((".yaml", ".yml")):
        return json.dumps(plain(source.data(value, place)), ensure_ascii=False, separators=(",", ":"))
    return source.text(value, place).strip()


def _filled_in(variables: dict[str, Any]) -> dict[str, Any]:
    """promptfoo renders a variable's value as a template too. Here a value is data, so that is done once, now."""
    for name, value in variables.items():
        if isinstance(value, str) and "{{" in value:
            with contextlib.suppress(TemplateError):
                variables[name] = Renderer().render(to_jinja(value), variables)
    return {name: to.removesuffix("\n") if isinstance(to, str) else to for name, to in variables.items()}
