"""promptfoo's tests, wherever they are written, with `defaultTest` and scenarios merged in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from promptreg.core.documents import parse_json
from promptreg.promptfoo.importer.notes import LostError, Place
from promptreg.promptfoo.importer.original import Original
from promptreg.promptfoo.importer.rows import tests_in_table
from promptreg.promptfoo.importer.values import DATA_SUFFIXES, is_code, listed, mapping
from promptreg.promptfoo.importer.variables import combinations, read_variables

_SETTINGS = ("description", "threshold", "provider", "providers", "prompts")
# These keys decide how a test ends, and have no counterpart. A test that has one is quarantined.
_WHY_LOST = {
    "providerOutput": "a fixed answer tests no prompt.",
    "assertScoringFunction": "a case's score is the weighted mean of its checks.",
    "transformVars": "variables are data here. Write out what it makes.",
}
_KNOWN_KEYS = ("vars", "assert", "options", "metadata", *_SETTINGS, *_WHY_LOST)


@dataclass(frozen=True)
class PromptfooTest:
    """One test, with its files read in. `lost` has the reasons why it cannot run as it did."""

    place: Place
    vars: dict[str, Any]
    assertions: list[tuple[Any, Place]]
    options: dict[str, Any]
    metadata: dict[str, Any]
    settings: dict[str, Any]
    lost: list[str]

    def over(self, defaults: "PromptfooTest") -> "PromptfooTest":
        """Return this test with all that it inherits from `defaults`."""
        inherited = [] if self.options.get("disableDefaultAsserts") else defaults.assertions
        return PromptfooTest(
            place=self.place,
            vars=defaults.vars | self.vars,
            assertions=inherited + self.assertions,
            options=defaults.options | self.options,
            metadata=defaults.metadata | self.metadata,
            settings=defaults.settings | self.settings,
            lost=defaults.lost + self.lost,
        )


def read_tests(original: Original, document: dict[str, Any], top: Place) -> list[PromptfooTest]:
    """Return the config's tests, one for each case that is to be written."""
    defaults = _default_test(original, document, top)
    tests = list(_tests(original, document.get("tests"), top.at(document, "tests")))
    for scenario, place in original.entries(document.get("scenarios"), top.at(document, "scenarios")):
        tests += _tests_of_scenario(original, mapping(scenario, place, "a scenario"), place)
    if not (document.get("tests") or document.get("scenarios")):
        tests = [_test(original, {}, top)]
    return [expanded for test in tests for expanded in _expanded(original, test.over(defaults))]


def _default_test(original: Original, document: dict[str, Any], top: Place) -> PromptfooTest:
    entries = original.entries(document.get("defaultTest"), top.at(document, "defaultTest"))
    written, place = entries[0] if entries else ({}, top)
    defaults = _test(original, written, place)
    if not document.get("assert"):
        return defaults
    place = top.at(document, "assert")
    original.notes.change(place, 'promptfoo ignores an "assert" here. It now applies to each case.')
    return replace(defaults, assertions=defaults.assertions + original.entries(document["assert"], place))


def _tests_of_scenario(original: Original, scenario: dict[str, Any], place: Place) -> list[PromptfooTest]:
    """Return each of the scenario's tests under each of its configs."""
    original.notes.lose_keys(scenario, ("config", "tests", "description"), place, "the scenario's")
    own_tests = list(_tests(original, scenario.get("tests", [{}]), place.at(scenario, "tests")))
    tests = []
    for config, config_place in original.entries(scenario.get("config"), place.at(scenario, "config")):
        shared = _test(original, config, config_place)
        tests += [test.over(shared) for test in own_tests]
    return tests


def _tests(original: Original, value: Any, place: Place) -> Iterator[PromptfooTest]:
    """Yield the tests of a list, whose entries are tests, lists of tests, or references to files."""
    for entry in listed(value):
        entry_place = original.place_of(entry, place)
        reference = entry.get("path") if isinstance(entry, dict) else entry
        if isinstance(entry, list):
            yield from _tests(original, entry, place)
        elif isinstance(reference, str):
            yield from _tests_in_files(original, reference, entry_place)
        else:
            yield _test(original, entry, entry_place)


def _tests_in_files(original: Original, reference: str, place: Place) -> Iterator[PromptfooTest]:
    try:
        if is_code(reference) or re.match(r"(?!file:)\w+://", reference):
            raise LostError("they are generated or fetched. Save them as JSON or CSV, and name that file.")
        files = {path: _written_in_file(original, path) for path in original.paths(reference)}
    except LostError as error:
        original.notes.lose(place, f"these tests: {error}")
        return
    for path, tests in files.items():
        for written in tests:
            yield _test(original, written, Place(path, 1).at(written))


def _written_in_file(original: Original, path: str) -> list[Any]:
    if re.search(r"(?i)\.(csv|xlsx?(#.*)?)$", path):
        return tests_in_table(original, path)
    if path.lower().endswith(".jsonl"):
        lines = original.text(path).split("\n")
        return [parse_json(line, path, number) for number, line in enumerate(lines, 1) if line.strip()]
    if not path.lower().endswith(DATA_SUFFIXES):
        raise LostError(f"{path} is no YAML, JSON, CSV or Excel file.")
    return listed(original.data(path))


def _test(original: Original, written: Any, place: Place) -> PromptfooTest:
    test = mapping(written, place, "a test")
    options = mapping(test.get("options"), place.at(test, "options"), '"options"')
    original.notes.lose_keys(test, _KNOWN_KEYS, place, "the test's")
    lost = []
    for owner in (test, options):
        for key, why in _WHY_LOST.items():
            if owner.get(key) is not None:
                lost.append(original.notes.lose(place.at(owner, key), f'"{key}": {why}'))
    try:
        variables = read_variables(original, test.get("vars"), place)
    except LostError as error:
        variables = {}
        lost.append(original.notes.lose(place.at(test, "vars"), f"the variables: {error}"))
    return PromptfooTest(
        place=place,
        vars=variables,
        assertions=original.entries(test.get("assert"), place.at(test, "assert")),
        options={key: value for key, value in options.items() if key not in _WHY_LOST},
        metadata=dict(mapping(test.get("metadata"), place.at(test, "metadata"), '"metadata"')),
        settings={key: test[key] for key in _SETTINGS if test.get(key) is not None},
        lost=lost,
    )


def _expanded(original: Original, test: PromptfooTest) -> list[PromptfooTest]:
    """Return the test once for each combination of its variables."""
    if test.options.get("disableVarExpansion"):
        return [test]
    return [replace(test, vars=variables) for variables in combinations(original, test.vars, test.place)]
