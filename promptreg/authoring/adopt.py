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
from promptreg.authoring.scan import is_system, scan
from promptreg.authoring.starter import new_config
from promptreg.core.documents import to_yaml
from promptreg.core.errors import ProjectError
from promptreg.core.schema import CONFIG_NAME
from promptreg.core.text import decode
from promptreg.git.repo import Repo
from promptreg.git.trees import WorkTree
from promptreg.git.write import write_together
from promptreg.project.locations import Location
from promptreg.project.project import Project
from promptreg.project.prompts import Prompt
from promptreg.project.wording import untested_wording
from promptreg.prompts.symbols import names_of
from promptreg.prompts.template import Template
from promptreg.targets.variant import variant_for

_EXAMPLE = "An example"
_OWN_FOLDER = "promptreg/prompts"  # for a repository whose own prompts folder holds other files too
_CASES = """\
# A starter case. Give it a real input and a check: until it has one, its answer is only watched.
{case}  # assert:
  #   - {{type: contains, value: what a right answer must say}}
"""
_MOST_TRIES = 500  # at values that a template can be filled in with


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
    own_files: Entries = {}
    if is_new and not _all_load(project):  # the repository has a prompts folder of its own, with other files in it
        loading = _loading(project)
        own_files = {name: {"file": place.path} for name, place in loading.items() if not place.dialect}
        config += f"\npaths: {{prompts: {_OWN_FOLDER}}}\n"
        project = project_with(config)
    scanned = scan(project)
    entries = _new_entries(project, own_files, scanned.entries)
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

    usable, cases, problems = _try_prompts(project, entries)
    unread = scanned.unread + problems
    had_prompts = bool(project.prompt_files.keys() - entries.keys())
    if not (usable or cases or had_prompts):
        yield from (f"Could not read {problem}" for problem in unread)
        raise ProjectError("no prompt was found that can be read. `promptreg init` writes an example to start from.")
    new_files = {root / path: text.encode() for path, text in cases.items() if not os.path.lexists(root / path)}
    if is_new or usable:
        new_files[file] = encoded_like(file, with_entries(config, usable))
    write_together(new_files, obsolete=[])
    warnings = [text for name in usable for text in untested_wording(project, name)]
    warnings += [line_on_its_model(project, name, model) for name, model in named.items()]
    if is_new and given and keeps_named and runs_on_the_embedded_model(project):
        warnings.append("The prompts that name no model run on the embedded one. Change `default` under `models`.")
    yield from _summary(usable, unread, warnings, [os.path.relpath(path) for path in new_files], is_new=is_new)


def _new_entries(project: Project, own_files: Entries, found: list[tuple[str, dict[str, Any]]]) -> Entries:
    """Return `own_files` and the found entries that the project does not have yet, each under a free name."""
    whole_files = {entry["file"] for entry in own_files.values()}
    known_symbols: set[tuple[str, str]] = set()
    for place in project.prompt_files.values():
        if not place.entry.symbol:
            whole_files.add(place.path)
        known_symbols.update((place.path, symbol) for symbol in names_of(place.entry.symbol))
    proposed = list(own_files.items())
    proposed += [(name, entry) for name, entry in found if entry["file"] not in whole_files]
    entries: Entries = {}
    for name, entry in proposed:
        is_known = any((entry["file"], symbol) in known_symbols for symbol in names_of(entry.get("symbol")))
        if not is_known:
            taken = {*project.prompt_files, *entries}
            entries[_free_name(name, entry["file"], taken)] = entry
    return entries


def _free_name(name: str, path: str, taken: set[str]) -> str:
    """Return the name, or if it is taken the name with its file's folder, or with a number."""
    folder = posixpath.basename(posixpath.dirname(path))
    numbered = (f"{name}-{number}" for number in itertools.count(2))
    candidates = map(_as_prompt_name, itertools.chain([name, f"{folder}-{name}"], numbered))
    return next(candidate for candidate in candidates if candidate not in taken)


def _as_prompt_name(text: str) -> str:
    return re.sub(r"[^\w/-]+", "-", text).strip("-_") or "prompt"


def _try_prompts(project: Project, entries: Entries) -> tuple[Entries, dict[str, str], list[str]]:
    """Fill in each prompt. Return the entries that work, the starter cases by path, and the problems of the rest."""
    usable = {}
    cases = {}
    problems = []
    for name in project.prompt_files:
        try:
            starter = _starter(project, name)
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
                    _starter(project, name)
                loading[name] = place
    return loading


def _all_load(project: Project) -> bool:
    with contextlib.suppress(ProjectError):
        return _loading(project).keys() == project.prompt_files.keys()
    return False


def _needs_judge(project: Project, name: str) -> bool:
    try:
        project.cases(name)
    except ProjectError as error:
        return "needs a judge" in str(error)
    return False


def _starter(project: Project, name: str) -> str | None:
    """Return the text of a case that the prompt can be filled in with, or None if it has cases already.

    Raises ProjectError if the prompt cannot be filled in.
    """
    prompt = project.prompt(name)
    own = project.cases(name)
    if own:
        for case in own.values():
            variant_for(project, prompt).script(case)
        return None
    template = prompt.template if isinstance(prompt, Prompt) else None
    variables = _examples(template) if template else {}
    symbol = project.prompt_files[name].entry.symbol
    is_system_text = isinstance(symbol, str) and is_system(symbol)
    starter: dict[str, Any] = {"id": "example"}
    if list(variables) == ["input"]:
        starter["input"] = variables.pop("input")
    elif template and template.is_text and "input" not in variables and is_system_text:
        starter["input"] = _EXAMPLE  # without one, the text would be the user message
    if variables:
        starter["vars"] = variables
    return _CASES.format(case=to_yaml([starter]))


def _examples(template: Template) -> dict[str, Any]:
    """Return a value for each variable, with which the template can be filled in."""
    names = sorted(template.variables or template.inputs)
    for variables in itertools.islice(_guesses(names), _MOST_TRIES):
        with contextlib.suppress(ProjectError):
            messages = template.render(variables)
            if not any(message.pictures for message in messages):
                return variables
    template.render(dict.fromkeys(names, _EXAMPLE))  # raises the template's own error, if it has one
    raise ProjectError(f"{template.places.path}:1: it needs a picture. Add its entry and a case with one by hand.")


def _guesses(names: list[str]) -> Iterator[dict[str, Any]]:
    """Yield values for the variables: first a text for each, then a list, a mapping or a number for more and more."""
    texts = dict.fromkeys(names, _EXAMPLE)
    others: list[Any] = [[], {}, 1]
    for count in range(len(names) + 1):
        for chosen in itertools.combinations(names, count):
            for values in itertools.product(others, repeat=count):
                yield texts | dict(zip(chosen, values, strict=True))


def _without_unseen_tools(project: Project, name: str, entry: dict[str, Any]) -> dict[str, Any]:
    """Return the entry with its tools unset if its model is the embedded one, where they would stop every run."""
    prompt = project.prompt(name)
    tools = [key for key in ("tools", "tool_choice") if key in prompt.stored.params]
    if tools and project.config.model(prompt.model).provider == "local":
        return entry | {"params": dict.fromkeys(tools)}
    return entry


def _summary(
    entries: Entries, unread: list[str], warnings: list[str], written: list[str], *, is_new: bool
) -> Iterator[str]:
    for name, entry in entries.items():
        symbols = f" ({', '.join(names_of(entry['symbol']))})" if "symbol" in entry else ""
        tools = ", without its tools, which the embedded model cannot see" if "params" in entry else ""
        yield f"Found {name}: {entry['file']}{symbols}{tools}"
    for problem in dict.fromkeys(unread):
        yield f"Could not read {problem}"
    yield from warnings
    for path in written:
        was_extended = path.endswith(CONFIG_NAME) and not is_new
        yield f"Added entries to {path}" if was_extended else f"Wrote {path}"
    if written:
        yield "Next: write checks, or have `promptreg suggest` do it. Then run `promptreg bless`, and commit."
    else:
        yield "No new prompt was found."
