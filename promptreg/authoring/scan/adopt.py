"""`init --scan`: entries and starter cases for the prompts that a scan finds. No line of any file is changed."""

import contextlib
import itertools
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptreg.authoring.config_text import Entries, encoded_like, with_entries
from promptreg.authoring.named_models import (
    line_on_its_model,
    named_models,
    runs_on_the_embedded_model,
    server_for,
    with_servers,
)
from promptreg.authoring.scan.findings import Findings, FoundPrompt
from promptreg.authoring.scan.run import scan
from promptreg.authoring.scan.starter_cases import starter_case
from promptreg.authoring.starter import new_config
from promptreg.core.errors import ProjectError
from promptreg.core.schema import CONFIG_NAME
from promptreg.core.text import decode
from promptreg.git.repo import Repo
from promptreg.git.trees import WorkTree
from promptreg.git.write import write_together
from promptreg.project.locations import Location
from promptreg.project.project import Project
from promptreg.project.wording import untested_wording
from promptreg.prompts.symbols import names_of

_MOST_LINES_ON_WORDING = 6
_OTHER_PLACEHOLDER = re.compile(r"\$\{\w+\}|<<\w+>>|%(\(\w+\))?s\b|\{0\}")
_OWN_FOLDER = "promptreg/prompts"  # for a repository whose own prompts folder holds other files too


def adopt(root: Path, given: dict[str, str]) -> Iterator[str]:
    """Scan for prompts, write their entries and starter cases, and yield the lines to print.

    `given` has the settings of a model that the user gave. Unless they choose a model, a file's own is kept.
    """
    repo = Repo(root)
    file = root / CONFIG_NAME
    prefix = "/".join(root.resolve().relative_to(repo.top).parts)
    is_new = not file.exists()
    chooses_a_model = "model" in given or given.get("provider") == "local"
    first_config = new_config({"provider": "local"} | (given if chooses_a_model else {}))
    config = first_config if is_new else decode(file.read_bytes(), CONFIG_NAME)

    def project_with(text: str) -> Project:
        tree = WorkTree(repo.top, repo).with_files({posixpath.join(prefix, CONFIG_NAME): text.encode()})
        return Project(tree, prefix)

    project = project_with(config)
    findings = scan(project)
    found = findings.prompts
    of_folder = _prompts_of_folder(project, found) if is_new else None
    if of_folder is not None:
        own_files = [FoundPrompt(name, {"file": place.path}) for name, place in of_folder.items() if not place.dialect]
        found = own_files + found
        config += f"\npaths: {{prompts: {_OWN_FOLDER}}}\n"
        project = project_with(config)
    new_prompts = _new_prompts(project, found)
    entries = {name: prompt.entry for name, prompt in new_prompts.items()}
    project = project_with(with_entries(config, entries))
    if is_new and any(_needs_judge(project, name) for name in project.prompt_files):
        config += "\njudge: default\n"
        project = project_with(with_entries(config, entries))

    named = named_models(project, project.prompt_files if is_new else entries)
    keeps_named = not chooses_a_model and runs_on_the_embedded_model(project)
    if is_new and given and keeps_named and not named:
        raise ProjectError("no prompt's file names a model. Name the server's model with --model.")
    if named and keeps_named:
        servers = {name: server_for(model, given) for name, model in named.items()}
        config, entries = with_servers(project, config, first_config if is_new else None, entries, servers)
        project = project_with(with_entries(config, entries))

    system_texts = {name for name, prompt in new_prompts.items() if prompt.is_system}
    usable, cases, problems = _try_prompts(project, entries, system_texts)
    findings.unread += problems
    had_prompts = bool(project.prompt_files.keys() - entries.keys())
    if not (usable or cases or had_prompts):
        yield from _not_read(findings)
        raise ProjectError("no prompt was found that can be read. `promptreg init` writes an example to start from.")
    new_files = {root / path: text.encode() for path, text in cases.items() if not os.path.lexists(root / path)}
    if is_new or usable:
        new_files[file] = encoded_like(file, with_entries(config, usable))
    write_together(new_files, obsolete=[])
    warnings = [*_not_read(findings), *_on_placeholders(project, usable), *_on_wording(project, usable)]
    warnings += [line_on_its_model(project, name, model) for name, model in named.items()]
    if is_new and given and keeps_named and runs_on_the_embedded_model(project):
        warnings.append("The prompts that name no model run on the embedded one. Change `default` under `models`.")
    yield from _summary(usable, warnings, [os.path.relpath(path) for path in new_files], is_new=is_new)


def _new_prompts(project: Project, found: list[FoundPrompt]) -> dict[str, FoundPrompt]:
    """Return the found prompts that the project does not have yet, each under a free name."""
    whole_files = set()
    known_symbols: set[tuple[str, str]] = set()
    for place in project.prompt_files.values():
        if not place.entry.symbol:
            whole_files.add(place.path)
        known_symbols.update((place.path, symbol) for symbol in names_of(place.entry.symbol))
    new: dict[str, FoundPrompt] = {}
    for prompt in found:
        path = prompt.entry["file"]
        is_known = any((path, symbol) in known_symbols for symbol in names_of(prompt.entry.get("symbol")))
        if path not in whole_files and not is_known:
            new[_free_name(prompt.name, path, {*project.prompt_files, *new})] = prompt
        if "symbol" not in prompt.entry:
            whole_files.add(path)
    return new


def _prompts_of_folder(project: Project, found: list[FoundPrompt]) -> dict[str, Location] | None:
    """Return the prompts that load from the prompts folder, if that is the application's and cannot be ours.

    That is so if it holds other files too, or prompts with `{name}` placeholders, which we would send unfilled.
    """
    with_placeholders = {prompt.entry["file"] for prompt in found if prompt.entry.get("template") == "format"}
    loading = {name: place for name, place in _loading(project).items() if place.path not in with_placeholders}
    with contextlib.suppress(ProjectError):
        if loading.keys() == project.prompt_files.keys():
            return None
    return loading


def _free_name(name: str, path: str, taken: set[str]) -> str:
    """Return the name, or if it is taken the name with its file's folder, or with a number."""
    folder = posixpath.basename(posixpath.dirname(path))
    numbered = (f"{name}-{number}" for number in itertools.count(2))
    candidates = map(_as_prompt_name, itertools.chain([name, f"{folder}-{name}"], numbered))
    return next(candidate for candidate in candidates if candidate not in taken)


def _as_prompt_name(text: str) -> str:
    return re.sub(r"[^\w/-]+", "-", text).strip("-_") or "prompt"


def _try_prompts(
    project: Project, entries: Entries, system_texts: set[str]
) -> tuple[Entries, dict[str, str], list[str]]:
    """Fill in each prompt. Return the entries that work, the starter cases by path, and the problems of the rest."""
    usable = {}
    cases = {}
    problems = []
    for name in project.prompt_files:
        try:
            starter = starter_case(project, name, is_system=name in system_texts)
        except ProjectError as error:
            problems.append(str(error))
            continue
        if starter is not None:
            cases[project.path("cases", f"{name}.yaml")] = starter
        if name in entries:
            usable[name] = _without_unseen_tools(project, name, entries[name])
    return usable, cases, problems


def _loading(project: Project) -> dict[str, Location]:
    """Return the project's prompts that can be read and filled in."""
    loading = {}
    with contextlib.suppress(ProjectError):
        for name, place in project.prompt_files.items():
            with contextlib.suppress(ProjectError):
                if not _needs_judge(project, name):
                    starter_case(project, name)
                loading[name] = place
    return loading


def _needs_judge(project: Project, name: str) -> bool:
    try:
        project.cases(name)
    except ProjectError as error:
        return "needs a judge" in str(error)
    return False


def _without_unseen_tools(project: Project, name: str, entry: dict[str, Any]) -> dict[str, Any]:
    """Return the entry with its tools unset if its model is the embedded one, where they would stop every run."""
    prompt = project.prompt(name)
    tools = [key for key in ("tools", "tool_choice") if key in prompt.stored.params]
    if tools and project.config.model(prompt.model).provider == "local":
        return entry | {"params": dict.fromkeys(tools)}
    return entry


def _not_read(findings: Findings) -> Iterator[str]:
    for problem in dict.fromkeys(findings.unread):
        yield f"Could not read {problem}"
    yield from findings.remarks
    if findings.other_kinds:
        kinds = ", ".join(f"{kind} ({count})" for kind, count in findings.other_kinds.most_common())
        yield f"Did not read these kinds of file: {kinds}. Test any prompts in them under `apps`."


def _on_placeholders(project: Project, entries: Entries) -> Iterator[str]:
    """Yield a line for each prompt with placeholders in a syntax that no `template` fills in."""
    for name in entries:
        lines = [line for message in project.prompt(name).stored.messages for line in message.content]
        placeholder = _OTHER_PLACEHOLDER.search("\n".join(lines))
        if placeholder:
            yield f"{name} is sent with {placeholder[0]} unfilled. If your code fills that in, test it under `apps`."


def _on_wording(project: Project, entries: Entries) -> list[str]:
    """Return the lines on variables that stand for wording. The first check lists them all, so a few will do."""
    text_files = [path for path in project.listed("") if path.lower().endswith((".txt", ".md"))]
    lines = [line for name in entries for line in untested_wording(project, name, suspects=text_files)]
    if len(lines) <= _MOST_LINES_ON_WORDING:
        return lines
    shown = lines[: _MOST_LINES_ON_WORDING - 1]
    return [*shown, f"{len(lines) - len(shown)} more variables stand for wording that is not tested."]


def _summary(entries: Entries, warnings: list[str], written: list[str], *, is_new: bool) -> Iterator[str]:
    for name, entry in entries.items():
        symbols = f" ({', '.join(names_of(entry['symbol']))})" if "symbol" in entry else ""
        tools = ", without its tools, which the embedded model cannot see" if "params" in entry else ""
        yield f"Found {name}: {entry['file']}{symbols}{tools}"
    yield from warnings
    for path in written:
        was_extended = path.endswith(CONFIG_NAME) and not is_new
        yield f"Added entries to {path}" if was_extended else f"Wrote {path}"
    if written:
        yield "Next: write checks, or have `promptreg suggest` do it. Then run `promptreg bless`, and commit."
    else:
        yield "No new prompt was found."
