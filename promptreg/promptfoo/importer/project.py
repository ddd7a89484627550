"""Converting a whole promptfoo config into a project."""

from pathlib import Path
from typing import Any, NamedTuple

from promptreg.core.errors import ProjectError
from promptreg.core.schema import CONFIG_NAME
from promptreg.project.config import parse_config
from promptreg.promptfoo.importer.cases import ImportedEntry, ImportedSuite
from promptreg.promptfoo.importer.layout import project_files
from promptreg.promptfoo.importer.models import ImportedModels
from promptreg.promptfoo.importer.notes import LostError, Place
from promptreg.promptfoo.importer.original import Original
from promptreg.promptfoo.importer.prompts import read_prompts
from promptreg.promptfoo.importer.tests import read_tests
from promptreg.promptfoo.importer.values import DATA_SUFFIXES, mapping

_CARRIED_KEYS = (
    "prompts", "providers", "targets", "tests", "defaultTest", "scenarios", "assert", "env", "evaluateOptions",
    "commandLineOptions", "description", "$schema",
)  # fmt: skip
_WHY_LEFT_OUT = {
    "extensions": "no hooks are run.",
    "redteam": "no attacks are generated. Import the file that `promptfoo redteam generate` writes.",
    "nunjucksFilters": "a template has only the built-in filters.",
    "derivedMetrics": "scores are not summed up by `metric`.",
    "tracing": "the calls of `apps` are recorded instead.",
    "outputPath": "`check --json`, `--html` and `--junit` write the results.",
    "sharing": "nothing is uploaded.",
}
_SETTING_FOR_OPTION = {"maxConcurrency": "concurrency", "repeat": "samples"}
_OPTIONS_WITHOUT_EFFECT = ("showProgressBar", "cache")
_MOST_LOSSES_IN_ERROR = 20
_ANCHOR_REACH = 200  # characters after a key, within which a YAML anchor is taken to be under that key


class Count(NamedTuple):
    """How many things of one kind were carried over, and how many the promptfoo project has."""

    carried: int
    written: int


class Converted(NamedTuple):
    """The new project's files, and the account of the import.

    `lost` and `changed` are lines that start with a place. `to_compare` has the arguments with which `compare` runs
    all providers, if there are several.
    """

    files: dict[str, bytes]
    lost: list[str]
    changed: list[str]
    counts: dict[str, Count]
    cases: int
    quarantined: int
    to_compare: list[str]


def convert_project(file: Path, destination: Path) -> Converted:
    """Convert the promptfoo config in `file` for the folder `destination`. Nothing is written."""
    if not file.name.lower().endswith(DATA_SUFFIXES):
        raise ProjectError(f"{file}: only a promptfoo config in YAML or JSON can be imported.")
    original = Original(file, destination)
    top = Place(file.resolve().name, 1)
    try:
        document = mapping(original.data(top.path), top, "a promptfoo config")
    except LostError as error:
        raise ProjectError(f"{file}: {error}") from None
    _note_unread_keys(original, document, top)
    _read_env(original, document, top)
    settings = _settings(original, document, top)
    prompts, prompts_written = read_prompts(original, document.get("prompts"), top.at(document, "prompts"))
    providers_key = "targets" if "targets" in document else "providers"
    models = ImportedModels(original, document.get(providers_key), top.at(document, providers_key))
    tests = read_tests(original, document, top) if prompts else []
    suite = ImportedSuite(original, models, prompts, tests)
    lost = original.notes.lost_lines()
    if not suite.cases:
        headline = f"{file}: no prompt with a test can be carried over."
        raise ProjectError("\n  ".join([headline, *lost[:_MOST_LOSSES_IN_ERROR]]))
    files = project_files(models.config | settings, suite, destination)
    parse_config(files[CONFIG_NAME], f"{file}: the new {CONFIG_NAME}")  # refuses a config that would not load
    prompts_carried = {entry.prompt.name for entry in suite.entries.values()}
    return Converted(
        files={name: text.encode() for name, text in files.items()} | original.copies,
        lost=lost,
        changed=original.notes.changed_lines(),
        counts={
            "prompt": Count(len(prompts_carried), prompts_written),
            "provider": Count(models.carried, models.written),
            "assertion": Count(suite.tally.carried, suite.tally.written),
        },
        cases=len(suite.cases),
        quarantined=sum("quarantine" in case.fields for case in suite.cases.values()),
        to_compare=_compare_arguments([provider.name for provider in models.tested], suite.entries),
    )


def _compare_arguments(models: list[str], entries: dict[str, ImportedEntry]) -> list[str]:
    """Return the arguments that run all models side by side. Entries tied to a later provider are left out."""
    comparable = [name for name, entry in entries.items() if entry.model == models[0]]
    if len(models) < 2 or not comparable:
        return []
    arguments = comparable if len(comparable) < len(entries) else []
    for name in models:
        arguments += ["--model", name]
    return arguments


def _note_unread_keys(original: Original, document: dict[str, Any], top: Place) -> None:
    text = original.text(top.path)
    for key in document:
        if key in _WHY_LEFT_OUT:
            original.notes.lose(top.at(document, key), f'"{key}": {_WHY_LEFT_OUT[key]}')
        elif key not in _CARRIED_KEYS and not _is_pointed_to(key, text):
            original.notes.lose(top.at(document, key), f'the setting "{key}" is left out.')


def _is_pointed_to(key: str, config_text: str) -> bool:
    """True if the key seems to be there only for a `$ref` or a YAML alias to point to."""
    after_key = config_text.partition(f"{key}:")[2]
    return f"#/{key}" in config_text or "&" in after_key[:_ANCHOR_REACH]


def _read_env(original: Original, document: dict[str, Any], top: Place) -> None:
    place = top.at(document, "env")
    original.env = mapping(document.get("env"), place, '"env"')
    if original.env:
        original.notes.change(place, '"env" gives defaults to the config, but for keys. It sets no variable.')


def _settings(original: Original, document: dict[str, Any], top: Place) -> dict[str, Any]:
    """Return the new config's own settings, from promptfoo's options."""
    settings: dict[str, Any] = {}
    for key in ("commandLineOptions", "evaluateOptions"):
        options = mapping(document.get(key), top.at(document, key), f'"{key}"')
        original.notes.lose_keys(options, (*_SETTING_FOR_OPTION, *_OPTIONS_WITHOUT_EFFECT), top, "the option")
        for option, value in options.items():
            if option in _SETTING_FOR_OPTION and value:
                settings[_SETTING_FOR_OPTION[option]] = value
    return settings | {"gate": {"require_bless": True}}
