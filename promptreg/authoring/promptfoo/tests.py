"""promptfoo's tests, wherever they are written, with `defaultTest` and scenarios merged in."""

import itertools
import math
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from promptreg.authoring.promptfoo.rows import tests_in_table
from promptreg.authoring.promptfoo.source import (
    DATA_SUFFIXES,
    FILE,
    FROM_ENV,
    LostError,
    Place,
    Source,
    is_code,
    listed,
    mapping,
    names_file,
)
from promptreg.errors import ProjectError
from promptreg.project.documents import parse_json
from promptreg.redact import SECRET_NAME

_PLAIN = ("description", "threshold", "provider", "providers", "prompts")
_DECIDING = {
    "providerOutput": "a fixed answer tests no prompt.",
    "assertScoringFunction": "a case's score is the weighted mean of its checks.",
    "transformVars": "variables are data here. Write out what it makes.",
}
_MOST_EXPANDED = 10_000


@dataclass(frozen=True)
class Test:
    """`lost` has the reasons why it cannot run as it did."""

    place: Place
    vars: dict[str, Any]
    assertions: list[tuple[Any, Place]]
    options: dict[str, Any]
    metadata: dict[str, Any]
    settings: dict[str, Any]
    lost: list[str]

    def over(self, other: "Test") -> "Test":
        inherited = [] if self.options.get("disableDefaultAsserts") else other.assertions
        return Test(
            self.place,
            other.vars | self.vars,
            inherited + self.assertions,
            other.options | self.options,
            other.metadata | self.metadata,
            other.settings | self.settings,
            other.lost + self.lost,
        )


def read_tests(source: Source, document: dict[str, Any], top: Place) -> list[Test]:
    written, at = next(iter(source.entries(document.get("defaultTest"), top.at(document, "defaultTest"))), ({}, top))
    defaults = _test(source, written, at)
    if document.get("assert"):
        source.change(
            at := top.at(document, "assert"), 'promptfoo ignores an "assert" here. It now applies to each case.'
        )
        defaults = replace(defaults, assertions=defaults.assertions + source.entries(document["assert"], at))
    tests = list(_tests(source, document.get("tests"), top.at(document, "tests")))
    for scenario, at in source.entries(document.get("scenarios"), top.at(document, "scenarios")):
        scenario = mapping(scenario, at, "a scenario")
        source.lose_keys(scenario, ("config", "tests", "description"), at, "the scenario's")
        own = list(_tests(source, scenario.get("tests", [{}]), at.at(scenario, "tests")))
        for data, place in source.entries(scenario.get("config"), at.at(scenario, "config")):
            shared = _test(source, data, place)
            tests += [test.over(shared) for test in own]
    if not (document.get("tests") or document.get("scenarios")):
        tests = [_test(source, {}, top)]
    return [each for test in tests for each in _expanded(source, test.over(defaults))]


def _tests(source: Source, value: Any, place: Place) -> Iterator[Test]:
    for entry in listed(value):
        at = source.place_of(entry, place)
        if isinstance(entry, list):
            yield from _tests(source, entry, place)
        elif not isinstance(reference := entry.get("path") if isinstance(entry, dict) else entry, str):
            yield _test(source, entry, at)
        else:
            try:
                files = {path: _tests_in_file(source, path) for path in _test_files(source, reference)}
            except LostError as error:
                source.lose(at, f"these tests: {error}")
            else:
                for path, tests in files.items():
                    yield from (_test(source, test, Place(path, 1).at(test)) for test in tests)


def _test_files(source: Source, reference: str) -> list[str]:
    if is_code(reference) or re.match(r"(?!file:)\w+://", reference):
        raise LostError("they are generated or fetched. Save them as JSON or CSV, and name that file.")
    return source.paths(reference)


def _tests_in_file(source: Source, path: str) -> list[Any]:
    if re.search(r"(?i)\.(csv|xlsx?(#.*)?)$", path):
        return tests_in_table(source, path)
    if path.lower().endswith(".jsonl"):
        lines = enumerate(source.text(path).split("\n"), 1)
        return [parse_json(line, path, number) for number, line in lines if line.strip()]
    if not path.lower().endswith(DATA_SUFFIXES):
        raise LostError(f"{path} is no YAML, JSON, CSV or Excel file.")
    return listed(source.data(path))


def _test(source: Source, written: Any, place: Place) -> Test:
    test = mapping(written, place, "a test")
    options = mapping(test.get("options"), place.at(test, "options"), '"options"')
    known = ("vars", "assert", "options", "metadata", *_PLAIN, *_DECIDING)
    source.lose_keys(test, known, place, "the test's")
    lost = [
        source.lose(place.at(owner, key), f'"{key}": {why}')
        for owner in (test, options)
        for key, why in _DECIDING.items()
        if owner.get(key) is not None
    ]
    variables = {}
    try:
        variables = _variables(source, test.get("vars"), place)
    except LostError as error:
        lost.append(source.lose(place.at(test, "vars"), f"the variables: {error}"))
    return Test(
        place,
        variables,
        source.entries(test.get("assert"), place.at(test, "assert")),
        {key: value for key, value in options.items() if key not in _DECIDING},
        dict(mapping(test.get("metadata"), place.at(test, "metadata"), '"metadata"')),
        {key: test[key] for key in _PLAIN if test.get(key) is not None},
        lost,
    )


def _variables(source: Source, written: Any, place: Place) -> dict[str, Any]:
    """Files of variables are looked for beside the test's own file first."""
    if not isinstance(written, str | list):
        return dict(mapping(written, place, '"vars"'))
    variables: dict[str, Any] = {}
    for reference in map(str, listed(written)):
        beside = posixpath.join(posixpath.dirname(place.path), reference.removeprefix(FILE))
        for path in source.paths(beside if source.has(beside) else reference):
            variables |= mapping(source.data(path), Place(path, 1), '"vars"')
    return variables


def _expanded(source: Source, test: Test) -> Iterator[Test]:
    """One for each combination of the lists of texts and the globs among its variables."""

    def choices(value: Any) -> list[Any]:
        if names_file(value) and "*" in value:
            try:
                return [FILE + path for path in source.paths(value)]
            except LostError:
                return [value]
        return value if isinstance(value, list) and value and isinstance(value[0], str) else [value]

    each = [[value] if test.options.get("disableVarExpansion") else choices(value) for value in test.vars.values()]
    if math.prod(map(len, each)) > _MOST_EXPANDED:
        raise ProjectError(f"{test.place}: this test expands to more than {_MOST_EXPANDED:,} cases.")
    for values in itertools.product(*each):
        yield replace(test, vars=dict(zip(test.vars, values, strict=True)))


def variable_of(source: Source, value: Any) -> tuple[Any, Any]:
    """As the case holds it, and with its file read. Raises LostError."""
    if isinstance(value, str):
        value = re.sub(FROM_ENV, lambda match: _from_env(source, match), value)
    if not names_file(value):
        return value, value
    if "\n" in value.strip():
        raise LostError("it starts with file://, so all of it is taken for a file's name.")
    if is_code(value):
        raise LostError(f"code makes it, in {value.removeprefix(FILE)}. Write out what it returns.")
    if re.search(r"(?i)\.(pdf|mp[34]|wav|webm|ogg|m4a|flac|mov|svg|bmp|tiff?)$", value):
        raise LostError("only text files and PNG, JPEG, GIF and WebP pictures can be read.")
    is_picture = re.search(r"(?i)\.(png|jpe?g|gif|webp)$", value)
    return FILE + source.kept(value), "[picture 0]" if is_picture else source.text(value)


def _from_env(source: Source, match: re.Match[str]) -> str:
    if re.search(SECRET_NAME, match[1]) or (value := source.env.get(match[1], match[2])) is None:
        raise LostError(f"a case cannot read the environment. Write out the value of {match[1]}.")
    return str(value)
