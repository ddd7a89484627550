"""A whole promptfoo config as the files of a project."""

import itertools
import re
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any, NamedTuple

from promptreg.authoring.promptfoo.prompts import Imported, convert_prompts
from promptreg.authoring.promptfoo.providers import convert_provider
from promptreg.authoring.promptfoo.source import DATA_SUFFIXES, Place, Source, mapping
from promptreg.authoring.promptfoo.tests import convert_checks, convert_test, read_tests
from promptreg.errors import ProjectError
from promptreg.formats.fingerprints import default_id
from promptreg.project.config import CONFIG_NAME
from promptreg.project.documents import to_yaml

_CARRIED = ("prompts", "providers", "targets", "tests", "defaultTest", "evaluateOptions", "description", "$schema")
_PLACEHOLDER = {"provider": "openai", "base_url": "${BASE_URL}", "model": "${MODEL}"}


class Converted(NamedTuple):
    files: dict[str, str]
    omissions: list[str]
    prompts: int
    cases: int


def convert_project(file: Path, target: Path) -> Converted:
    if not file.name.lower().endswith(DATA_SUFFIXES):
        raise ProjectError(f"{file}: only a promptfoo config in YAML or JSON can be imported.")
    source, top = Source(file), Place(file.resolve().name, 1)
    document = mapping(source.data(top.path, top), top, "a promptfoo config")

    def place(key: str) -> Place:
        return top.at(document, key)

    source.omit_keys(document, _CARRIED, top, "the setting")
    prompts = list(convert_prompts(source, document.get("prompts"), place("prompts")))
    if not prompts:
        why = " ".join(what for _, what in source.omissions)
        raise ProjectError(f"{file}: it has no prompt that can be carried over. {why}".strip())
    defaults, at = next(iter(source.entries(document.get("defaultTest"), place("defaultTest"))), ({}, top))
    defaults = mapping(defaults, at, '"defaultTest"')
    source.omit_keys(defaults, ("vars", "assert", "threshold", "metadata", "options"), at, "defaultTest's")
    shared: dict[str, Any] = {"assert": convert_checks(source, defaults.get("assert"), at)}
    shared |= {key: defaults.get(key) for key in ("threshold", "metadata")}
    tests = list(read_tests(source, document.get("tests"), place("tests"))) or [({}, place("tests"))]
    cases = _cases(source, tests, defaults, prompts, shared["assert"])
    types = {check["type"].removeprefix("not-") for case in (shared, *cases) for check in case.get("assert", [])}
    config = _config(source, document, place, mapping(defaults.get("options"), at, '"options"'), types)
    body = to_yaml(
        {"defaults": kept, "cases": cases} if (kept := {key: to for key, to in shared.items() if to}) else cases
    )
    omissions = [f"{at.path}:{at.line}: {what}" for at, what in sorted(source.omissions)]
    return Converted(
        _files(config, prompts, body, document.get("description"), target), omissions, len(prompts), len(cases)
    )


def _unique(name: str, taken: Container[str]) -> str:
    return next(
        candidate
        for candidate in itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))
        if candidate not in taken
    )


def _cases(
    source: Source, tests: list[tuple[Any, Place]], defaults: dict[str, Any], prompts: list[Imported], shared: list[Any]
) -> list[dict[str, Any]]:
    cases: dict[str, dict[str, Any]] = {}
    for test, place in tests:
        for case in convert_test(source, test, defaults, place):
            in_checks = re.findall(r"\{\{\s*(\w+)\s*\}\}", str([case.get("assert"), shared]))
            for name in sorted(
                {*in_checks, *(name for prompt in prompts for name in prompt.variables)} - case["vars"].keys()
            ):
                case["vars"][name] = ""
                source.omit(
                    place, f'the variable "{name}" is not given. It is now "", which is what promptfoo renders.'
                )
            described = "-".join(re.findall(r"\w+", str(case.get("description", "")).lower()))[:50].strip("-")
            case_id = _unique(described or default_id(case["vars"], []), cases)
            cases[case_id] = {"id": case_id, **case}
    return list(cases.values())


def _config(
    source: Source, document: dict[str, Any], place: Callable[[str], Place], options: dict[str, Any], types: set[str]
) -> dict[str, Any]:
    key = "targets" if "targets" in document else "providers"
    converted = [convert_provider(source, *entry) for entry in source.entries(document.get(key), place(key))]
    models: dict[str, Any] = {}
    for name, model in filter(None, converted):
        models[_unique(name if models else "default", models)] = model
    if not models:
        models["default"] = _PLACEHOLDER
        source.omit(place(key), f"no provider was carried over. Fill in the model in {CONFIG_NAME}.")
    elif len(models) > 1:
        source.omit(place(key), f"a run uses one model, the first. Choose another with --model {list(models)[1]}.")
    config: dict[str, Any] = {"models": models}
    at = place("defaultTest")
    source.omit_keys(options, ("provider", "disableVarExpansion"), at, "defaultTest's option")
    if types & {"llm-rubric", "factuality"}:
        given = options.get("provider")
        given = given.get("text", given) if isinstance(given, dict) else given
        if judge := given and convert_provider(source, given, at):
            config["judge"] = _unique("judge", models)
            models[config["judge"]] = judge[1]
        else:
            config["judge"] = "default"
            source.omit(at, "promptfoo's default grader is not carried over: the model under test judges. Set `judge`.")
    if "similar" in types:
        source.omit(
            at, "`similar` now uses a local embedding model, so its thresholds may need tuning. See `embeddings`."
        )
    evaluation = mapping(document.get("evaluateOptions"), place("evaluateOptions"), '"evaluateOptions"')
    names = {"maxConcurrency": "concurrency", "repeat": "samples"}
    source.omit_keys(evaluation, names, place("evaluateOptions"), "the option")
    return (
        config | {names[key]: to for key, to in evaluation.items() if key in names} | {"gate": {"require_bless": True}}
    )


def _files(
    config: dict[str, Any], prompts: list[Imported], cases: str, description: Any, target: Path
) -> dict[str, str]:
    folders = {kind: kind for kind in ("prompts", "cases", "baselines")}
    if any((target / kind).exists() for kind in folders):  # promptfoo's own files there would be read as ours
        folders = config["paths"] = {kind: f"promptreg/{kind}" for kind in folders}
    names: dict[str, Imported] = {}
    for prompt in prompts:
        names[_unique("readme-prompt" if prompt.name == "readme" else prompt.name, names)] = prompt
    about = {"description": description} if isinstance(description, str) else {}
    files = {
        f"{folders['prompts']}/{name}.yaml": to_yaml({"version": "1.0.0", **about, "messages": prompt.messages})
        for name, prompt in names.items()
    }
    case_file = f"{folders['cases']}/{next(iter(names)) if len(names) == 1 else '_shared'}.yaml"
    if len(names) > 1:
        config["links"] = {case_file: list(names)}
    return {CONFIG_NAME: to_yaml(config), **files, case_file: cases}
