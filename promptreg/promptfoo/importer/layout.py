"""Laying out what was imported as files: the config, the prompts that need a file, and the cases."""

from pathlib import Path
from typing import Any

from promptreg.core.documents import to_yaml
from promptreg.core.schema import CONFIG_NAME
from promptreg.promptfoo.importer.cases import ImportedEntry, ImportedSuite

_FOLDERS = ("prompts", "cases", "baselines")


def project_files(settings: dict[str, Any], suite: ImportedSuite, destination: Path) -> dict[str, str]:
    """Return the text of each new file, by its path. `settings` start the config."""
    config = dict(settings)
    folders = {kind: kind for kind in _FOLDERS}
    if any((destination / kind).exists() for kind in _FOLDERS):  # promptfoo's own files there would be read as ours
        folders = {kind: f"promptreg/{kind}" for kind in _FOLDERS}
        config["paths"] = folders
    files = {}
    for name, entry in suite.entries.items():
        prompt = entry.prompt
        if prompt.function:
            app = {"function": prompt.function, "returns": "prompt"}
            config.setdefault("apps", {})[name] = app | _model_and_params(entry)
            continue
        path = prompt.path
        if not path:
            path = f"{folders['prompts']}/{name}{prompt.suffix}"
            files[path] = f"{prompt.text}\n" if prompt.suffix == ".txt" else prompt.text  # only a .txt is trimmed
        config.setdefault("prompts", {})[name] = {"file": path, "format": "promptfoo"} | _model_and_params(entry)
    case_files, links = _case_files(suite, folders["cases"])
    if links:
        config["links"] = links
    return {CONFIG_NAME: to_yaml(config), **files, **case_files}


def _model_and_params(entry: ImportedEntry) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    if entry.model != "default":
        keys["model"] = entry.model
    if entry.params:
        keys["params"] = entry.params
    return keys


def _case_files(suite: ImportedSuite, folder: str) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Return a file for the cases that run on the same entries, and the config's `links` for the shared files."""
    by_entries: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for case in suite.cases.values():
        by_entries.setdefault(case.entries, []).append(case.fields)
    files = {}
    links: dict[str, list[str]] = {}
    for entries, cases in by_entries.items():
        if len(entries) == 1:
            path = f"{folder}/{entries[0]}.yaml"
        else:
            path = f"{folder}/_shared{len(links) + 1 if links else ''}.yaml"
            links[path] = list(entries)
        files[path] = to_yaml(_with_defaults(cases))
    return files, links


def _with_defaults(cases: list[dict[str, Any]]) -> dict[str, Any]:
    """Return a case file in which what all cases share is written once.

    Of variables and checks, only a common start is shared. That keeps their order, which code can see.
    """
    defaults: dict[str, Any] = {"dialect": "promptfoo"}
    for key in ("transform", "threshold", "samples"):
        if all(key in case for case in cases) and _are_alike([case[key] for case in cases]):
            defaults[key] = cases[0][key]
    variables = _common_start([list(case.get("vars", {}).items()) for case in cases])
    if variables:
        defaults["vars"] = dict(variables)
    checks = _common_start([case.get("assert", []) for case in cases])
    if checks:
        defaults["assert"] = checks
    return {"defaults": defaults, "cases": [_without_defaults(case, defaults) for case in cases]}


def _without_defaults(case: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    own = {}
    for key, value in case.items():
        if key not in defaults:
            own[key] = value
        elif key == "vars" and len(value) > len(defaults["vars"]):
            own[key] = {name: value[name] for name in value if name not in defaults["vars"]}
        elif key == "assert" and len(value) > len(defaults["assert"]):
            own[key] = value[len(defaults["assert"]) :]
    return own


def _common_start(lists: list[list[Any]]) -> list[Any]:
    start = []
    for items in zip(*lists, strict=False):
        if not _are_alike(list(items)):
            break
        start.append(items[0])
    return start


def _are_alike(values: list[Any]) -> bool:
    """True if there are several values, all spelled the same. Being equal is not enough, since 1 equals true."""
    return len(values) > 1 and len({repr(value) for value in values}) == 1
