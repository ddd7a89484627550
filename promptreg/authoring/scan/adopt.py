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
    chooses_a_model,
    line_on_its_model,
    named_models,
    runs_on_the_embedded_model,
    server_for,
    with_servers,
)
from promptreg.authoring.scan.findings import FoundPrompt
from promptreg.authoring.scan.run import scan
from promptreg.authoring.scan.starter_cases import starter_case
from promptreg.authoring.scan.summary import on_placeholders, on_unread, on_wording, summary
from promptreg.authoring.starter import new_config, project_with
from promptreg.core.errors import NoJudgeError, ProjectError
from promptreg.core.schema import CONFIG_NAME
from promptreg.core.text import decode
from promptreg.git.repo import Repo
from promptreg.git.write import write_together
from promptreg.project.locations import Location
from promptreg.project.project import Project
from promptreg.prompts.symbols import names_of

_OWN_FOLDER = "promptreg/prompts"  # for a repository whose own prompts folder holds other files too


class _Config:
    """The config's text while a scan adds to it. `entries` go under `prompts` once they are known to work.

    `first_text` is how a new config begins, and None if the project has one already.
    """

    def __init__(self, root: Path, model: dict[str, str]) -> None:
        self._repo = Repo(root)
        self.file = root / CONFIG_NAME
        self.first_text = None if self.file.exists() else new_config({"provider": "local"} | model)
        self.text = self.first_text or decode(self.file.read_bytes(), CONFIG_NAME)
        self.entries: Entries = {}

    @property
    def is_new(self) -> bool:
        return self.first_text is not None

    def project(self) -> Project:
        """Return the project as it would be with this text and all the entries."""
        return project_with(self.file.parent, self._repo, {CONFIG_NAME: with_entries(self.text, self.entries)})


def adopt(root: Path, given: dict[str, str]) -> Iterator[str]:
    """Scan for prompts, write their entries and starter cases, and yield the lines to print.

    `given` has the settings of a model that the user gave. Unless they choose a model, a file's own is kept.
    """
    config = _Config(root, given if chooses_a_model(given) else {})
    findings = scan(config.project())
    new_prompts = _add_entries(config, findings.prompts)
    lines_on_models = _add_servers(config, given)

    project = config.project()
    system_texts = {name for name, prompt in new_prompts.items() if prompt.is_system}
    usable, cases, problems = _try_prompts(project, config.entries, system_texts)
    findings.unread += problems
    had_prompts = bool(project.prompt_files.keys() - config.entries.keys())
    if not (usable or cases or had_prompts):
        yield from on_unread(findings)
        raise ProjectError("no prompt was found that can be read. `promptreg init` writes an example to start from.")

    new_files = {root / path: text.encode() for path, text in cases.items() if not os.path.lexists(root / path)}
    if config.is_new or usable:
        new_files[config.file] = encoded_like(config.file, with_entries(config.text, usable))
    write_together(new_files, obsolete=[])
    warnings = [*on_unread(findings), *on_placeholders(project, usable), *on_wording(project, usable)]
    written = [os.path.relpath(path) for path in new_files]
    yield from summary(usable, warnings + lines_on_models, written, is_new=config.is_new)


def _add_entries(config: _Config, found: list[FoundPrompt]) -> dict[str, FoundPrompt]:
    """Give each new prompt an entry, and return those prompts. A new config gets the folder and judge they need."""
    project = config.project()
    of_folder = _prompts_of_folder(project, found) if config.is_new else None
    if of_folder is not None:
        own_files = [FoundPrompt(name, {"file": place.path}) for name, place in of_folder.items() if not place.dialect]
        found = own_files + found
        config.text += f"\npaths: {{prompts: {_OWN_FOLDER}}}\n"
        project = config.project()
    new_prompts = _new_prompts(project, found)
    config.entries = {name: prompt.entry for name, prompt in new_prompts.items()}
    project = config.project()
    if config.is_new and any(_needs_judge(project, name) for name in project.prompt_files):
        config.text += "\njudge: default\n"
    return new_prompts


def _add_servers(config: _Config, given: dict[str, str]) -> list[str]:
    """Give a server to each prompt whose file names its model, and return the lines that say what runs where."""
    project = config.project()
    named = named_models(project, project.prompt_files if config.is_new else config.entries)
    keeps_named = not chooses_a_model(given) and runs_on_the_embedded_model(project)
    gives_only_a_server = config.is_new and bool(given) and keeps_named
    if gives_only_a_server and not named:
        raise ProjectError("no prompt's file names a model. Name the server's model with --model.")
    if named and keeps_named:
        servers = {name: server_for(model, given) for name, model in named.items()}
        config.text, config.entries = with_servers(project, config.text, config.first_text, config.entries, servers)
        project = config.project()
    lines = [line_on_its_model(project, name, model) for name, model in named.items()]
    if gives_only_a_server and runs_on_the_embedded_model(project):
        lines.append("The prompts that name no model run on the embedded one. Change `default` under `models`.")
    return lines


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
        return isinstance(error, NoJudgeError)
    return False


def _without_unseen_tools(project: Project, name: str, entry: dict[str, Any]) -> dict[str, Any]:
    """Return the entry with its tools unset if its model is the embedded one, where they would stop every run."""
    prompt = project.prompt(name)
    tools = [key for key in ("tools", "tool_choice") if key in prompt.stored.params]
    if tools and project.config.model(prompt.model).provider == "local":
        return entry | {"params": dict.fromkeys(tools)}
    return entry
