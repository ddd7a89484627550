"""A whole promptfoo config as the files of a project."""

import itertools
from pathlib import Path
from typing import Any, NamedTuple

from promptreg.authoring.promptfoo.cases import Cases, Setting
from promptreg.authoring.promptfoo.models import Models
from promptreg.authoring.promptfoo.prompts import read_prompts
from promptreg.authoring.promptfoo.source import DATA_SUFFIXES, LostError, Place, Source, mapping
from promptreg.authoring.promptfoo.tests import read_tests
from promptreg.errors import ProjectError
from promptreg.project.config import CONFIG_NAME, parse_config
from promptreg.project.documents import to_yaml

_READ = (
    "prompts", "providers", "targets", "tests", "defaultTest", "scenarios", "assert", "env", "evaluateOptions",
    "commandLineOptions", "description", "$schema",
)  # fmt: skip
_LEFT_OUT = {
    "extensions": "no hooks are run.",
    "redteam": "no attacks are generated. Import the file that `promptfoo redteam generate` writes.",
    "nunjucksFilters": "a template has only the built-in filters.",
    "derivedMetrics": "scores are not summed up by `metric`.",
    "tracing": "the calls of `apps` are recorded instead.",
    "outputPath": "`check --json`, `--html` and `--junit` write the results.",
    "sharing": "nothing is uploaded.",
}
_OPTIONS = {"maxConcurrency": "concurrency", "repeat": "samples"}


class Count(NamedTuple):
    carried: int
    written: int


class Converted(NamedTuple):
    """`lost` and `changed` are lines that start with a place. `to_compare` has the arguments of `compare`, if any."""

    files: dict[str, bytes]
    lost: list[str]
    changed: list[str]
    counts: dict[str, Count]
    cases: int
    quarantined: int
    to_compare: list[str]


def convert_project(file: Path, target: Path) -> Converted:
    if not file.name.lower().endswith(DATA_SUFFIXES):
        raise ProjectError(f"{file}: only a promptfoo config in YAML or JSON can be imported.")
    source = Source(file, target)
    top = Place(file.resolve().name, 1)
    try:
        document = mapping(source.data(top.path), top, "a promptfoo config")
    except LostError as error:
        raise ProjectError(f"{file}: {error}") from None
    settings = _settings(source, document, top)
    prompts, prompts_written = read_prompts(source, document.get("prompts"), top.at(document, "prompts"))
    key = "targets" if "targets" in document else "providers"
    models = Models(source, document.get(key), top.at(document, key))
    cases = Cases(source, models, prompts, read_tests(source, document, top) if prompts else [])
    lost = [f"{place}: {what}" for place, what in sorted(source.lost)]
    if not cases.cases:
        raise ProjectError("\n  ".join([f"{file}: no prompt with a test can be carried over.", *lost[:20]]))
    files = _files(models.config | settings, cases, target)
    parse_config(files[CONFIG_NAME], f"{file}: the new {CONFIG_NAME}")
    carried = [is_carried for _, is_carried in cases.tally.carried.values()]
    counts = {
        "prompt": Count(len({setting.prompt.name for setting in cases.settings.values()}), prompts_written),
        "provider": Count(models.carried, models.written),
        "assertion": Count(sum(carried), len(carried)),
    }
    return Converted(
        {name: text.encode() for name, text in files.items()} | source.copies,
        lost,
        [f"{place}: {what}" for what, place in sorted(source.changed.items(), key=lambda change: change[1])],
        counts,
        len(cases.cases),
        sum("quarantine" in case for case, _ in cases.cases.values()),
        _to_compare([provider.name for provider in models.tested], cases.settings),
    )


def _to_compare(models: list[str], settings: dict[str, Setting]) -> list[str]:
    """Without the entries that are tied to another provider than the first."""
    free = [name for name, setting in settings.items() if setting.model == models[0]]
    flags = [word for name in models for word in ("--model", name)]
    return (free if len(free) < len(settings) else []) + flags if models[1:] and free else []


def _settings(source: Source, document: dict[str, Any], top: Place) -> dict[str, Any]:
    """Any other key may be there only for `$ref` or a YAML alias to point to."""
    text = source.text(top.path)
    for key in (key for key in document if key not in _READ):
        if key in _LEFT_OUT:
            source.lose(top.at(document, key), f'"{key}": {_LEFT_OUT[key]}')
        elif f"#/{key}" not in text and "&" not in text.partition(f"{key}:")[2][:200]:
            source.lose(top.at(document, key), f'the setting "{key}" is left out.')
    env = mapping(document.get("env"), top.at(document, "env"), '"env"')
    if env:
        source.env = env
        source.change(top.at(document, "env"), '"env" gives defaults to the config, but for keys. It sets no variable.')
    settings: dict[str, Any] = {}
    for key in ("commandLineOptions", "evaluateOptions"):
        options = mapping(document.get(key), top.at(document, key), f'"{key}"')
        source.lose_keys(options, (*_OPTIONS, "showProgressBar", "cache"), top, "the option")
        settings |= {_OPTIONS[name]: value for name, value in options.items() if name in _OPTIONS and value}
    return settings | {"gate": {"require_bless": True}}


def _files(config: dict[str, Any], cases: Cases, target: Path) -> dict[str, str]:
    folders = {kind: kind for kind in ("prompts", "cases", "baselines")}
    if any((target / kind).exists() for kind in folders):  # promptfoo's own files there would be read as ours
        folders = config["paths"] = {kind: f"promptreg/{kind}" for kind in folders}
    files = {}
    for name, setting in cases.settings.items():
        prompt = setting.prompt
        path = prompt.path or f"{folders['prompts']}/{name}{prompt.suffix}"
        if not (prompt.path or prompt.function):
            files[path] = prompt.text + "\n" * (prompt.suffix == ".txt")
        config.setdefault("apps" if prompt.function else "prompts", {})[name] = _entry(setting, path)
    groups: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for case, names in cases.cases.values():
        groups.setdefault(names, []).append(case)
    for names, group in groups.items():
        links = config.get("links", {})
        path = f"{folders['cases']}/{f'_shared{len(links) + 1 if links else str()}' if names[1:] else names[0]}.yaml"
        if names[1:]:
            config["links"] = links | {path: list(names)}
        files[path] = to_yaml(_with_defaults(group))
    return {CONFIG_NAME: to_yaml(config), **files}


def _entry(setting: Setting, path: str) -> dict[str, Any]:
    function = setting.prompt.function
    entry = {"function": function, "returns": "prompt"} if function else {"file": path, "format": "promptfoo"}
    given: dict[str, Any] = {"model": setting.model != "default" and setting.model, "params": setting.params}
    return entry | {key: value for key, value in given.items() if value}


def _with_defaults(cases: list[dict[str, Any]]) -> dict[str, Any]:
    """What all of them start with is written once. Variables keep their order, which code can see."""
    variables = _common_start([list(case.get("vars", {}).items()) for case in cases])
    checks = _common_start([case.get("assert", []) for case in cases])
    defaults = {"dialect": "promptfoo"}
    for key in ("transform", "threshold", "samples"):
        defaults |= dict(_common_start([[(key, case[key])] if key in case else [] for case in cases]))

    def own(case: dict[str, Any]) -> dict[str, Any]:
        rest = {
            "vars": dict(list(case.get("vars", {}).items())[len(variables) :]),
            "assert": case.get("assert", [])[len(checks) :],
        }
        return {key: rest.get(key, value) for key, value in case.items() if key not in defaults and rest.get(key, True)}

    shared = {key: part for key, part in {"vars": dict(variables), "assert": checks}.items() if part}
    return {"defaults": defaults | shared, "cases": list(map(own, cases))}


def _common_start(lists: list[list[Any]]) -> list[Any]:
    """By their spelling, since 1 equals true."""
    alike = itertools.takewhile(lambda items: len(set(map(repr, items))) == 1, zip(*lists, strict=False))
    return [items[0] for items in alike] if lists[1:] else []
