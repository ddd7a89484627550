"""`init --scan`: entries and starter cases for the prompts that a scan finds. No line of any file is changed."""

import contextlib
import itertools
import os
import posixpath
import re
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml

from promptreg.authoring.scan import is_system, scan
from promptreg.errors import ProjectError
from promptreg.project.config import CONFIG_NAME
from promptreg.project.documents import to_yaml
from promptreg.project.locations import Location
from promptreg.project.project import Project
from promptreg.project.template import Template
from promptreg.project.variant import Variant
from promptreg.repo.git import Repo
from promptreg.repo.trees import WorkTree
from promptreg.repo.write import write_files
from promptreg.text import decode

_EXAMPLE = "An example"
_OWN_FOLDER = "promptreg/prompts"
_CASES = """\
# A starter case. Give it a real input and a check: until it has one, its answer is only watched.
{case}  # assert:
  #   - {{type: contains, value: what a right answer must say}}
"""


class _WithConfig(WorkTree):
    """The working tree, as it would be with this config."""

    def __init__(self, repo: Repo, path: str, config: str) -> None:
        super().__init__(repo.top, repo)
        self._config = {path: config.encode()}

    def read(self, path: str) -> bytes | None:
        return self._config.get(path) or super().read(path)


def adopt(root: Path, new_config: str) -> Iterator[str]:
    """`new_config` is written if the project has none yet."""
    repo = Repo(root)
    file = root / CONFIG_NAME
    prefix = "/".join(root.resolve().relative_to(repo.top).parts)
    is_new = not file.exists()
    config = new_config if is_new else decode(file.read_bytes(), CONFIG_NAME)

    def project_with(text: str) -> Project:
        return Project(_WithConfig(repo, posixpath.join(prefix, CONFIG_NAME), text), prefix)

    config, entries, unread = _entries(project_with, config, is_new=is_new)
    project = project_with(_with_entries(config, entries))
    cases = {}
    usable = dict[str, dict[str, Any]]()
    if is_new and any(_needs_judge(project, name) for name in project.prompt_files):
        project = project_with(_with_entries(config := f"{config}\njudge: default\n", entries))
    for name in project.prompt_files:
        try:
            starter = _starter(project, name)
            if starter is not None:
                cases[project.path("cases", f"{name}.yaml")] = starter
        except ProjectError as error:
            unread.append(str(error))
        else:
            usable |= {name: _as_tested(project, name, entries[name])} if name in entries else {}
    if not (usable or cases or (project.prompt_files.keys() - entries.keys())):
        yield from (f"Could not read {problem}" for problem in unread)
        raise ProjectError("no prompt was found that can be read. `promptreg init` writes an example to start from.")
    new_files = {root / path: text.encode() for path, text in cases.items() if not os.path.lexists(root / path)}
    if is_new or usable:
        new_files[file] = _as_saved(_with_entries(config, usable), file)
    write_files(new_files)
    yield from _summary(usable, unread, [os.path.relpath(path) for path in new_files], is_new=is_new)


def _entries(
    project_with: Callable[[str], Project], config: str, *, is_new: bool
) -> tuple[str, dict[str, dict[str, Any]], list[str]]:
    """The config, the entries to add to it, and what could not be read."""
    project = project_with(config)
    proposed = list[tuple[str, dict[str, Any]]]()
    if is_new and not _all_load(project):  # the repository has a prompts folder of its own, with other files in it
        proposed = [
            (name, {"file": place.path}) for name, place in _loading(project).items() if not place.source.dialect
        ]
        project = project_with(config := f"{config}\npaths: {{prompts: {_OWN_FOLDER}}}\n")
    scanned = scan(project)
    taken = set(project.prompt_files)
    whole = {place.path for place in project.prompt_files.values() if not place.entry.symbol} | {
        entry["file"] for _, entry in proposed
    }
    covered = {(place.path, name) for place in project.prompt_files.values() for name in _symbols(place.entry.symbol)}
    entries = {}
    for name, entry in (*proposed, *(pair for pair in scanned.entries if pair[1]["file"] not in whole)):
        if covered.isdisjoint((entry["file"], symbol) for symbol in _symbols(entry.get("symbol"))):
            folder = posixpath.basename(posixpath.dirname(entry["file"]))
            names = itertools.chain([name, f"{folder}-{name}"], (f"{name}-{number}" for number in itertools.count(2)))
            taken.add(
                name := next(
                    free
                    for text in names
                    if (free := re.sub(r"[^\w/-]+", "-", text).strip("-_") or "prompt") not in taken
                )
            )
            entries[name] = entry
    return config, entries, scanned.unread


def _symbols(symbol: Any) -> list[str]:
    return list(symbol.values()) if isinstance(symbol, dict) else [symbol] if symbol else []


def _loading(project: Project) -> dict[str, Location]:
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
    """The text of a case that the prompt can be filled in with. None if it has cases already."""
    prompt = project.prompt(name)
    own = project.cases(name)
    if own:
        for case in own.values():
            Variant(project, prompt.model, prompt.template).script(case)
        return None
    variables = _examples(prompt.template)
    symbol = project.prompt_files[name].entry.symbol
    starter = dict[str, Any](id="example")
    if list(variables) == ["input"]:
        starter["input"] = variables.pop("input")
    elif prompt.template.is_text and "input" not in variables and isinstance(symbol, str) and is_system(symbol):
        starter["input"] = _EXAMPLE  # without one, the text would be the user message
    starter |= {"vars": variables} if variables else {}
    return _CASES.format(case=to_yaml([starter]))


def _examples(template: Template) -> dict[str, Any]:
    """Text for each variable or, where the template then fails, a list, a mapping or a number for some of them."""
    names = sorted(template.variables or template.inputs)
    others: list[Any] = [[], {}, 1]
    tries = (
        dict.fromkeys(names, _EXAMPLE) | dict(zip(chosen, values, strict=True))
        for count in range(len(names) + 1)
        for chosen in itertools.combinations(names, count)
        for values in itertools.product(others, repeat=count)
    )
    for variables in itertools.islice(tries, 500):
        with contextlib.suppress(ProjectError):
            messages = template.render(variables)
            if not any(message.pictures for message in messages):
                return variables
    template.render(variables := dict.fromkeys(names, _EXAMPLE))
    raise ProjectError(f"{template.places.path}:1: it needs a picture. Add its entry and a case with one by hand.")


def _as_tested(project: Project, name: str, entry: dict[str, Any]) -> dict[str, Any]:
    """The embedded model is never shown tools, which would stop every run."""
    prompt = project.prompt(name)
    tools = [key for key in ("tools", "tool_choice") if key in prompt.template.text.params]
    return entry | (
        {"params": dict.fromkeys(tools)} if tools and project.config.model(prompt.model).provider == "local" else {}
    )


def _with_entries(config: str, entries: dict[str, dict[str, Any]]) -> str:
    if not entries:
        return config
    flow = {
        name: yaml.safe_dump(entry, default_flow_style=True, sort_keys=False, allow_unicode=True, width=2**20)
        for name, entry in entries.items()
    }
    lines = "".join(f"{to_yaml([name])[2:-1]}: {entry}" for name, entry in flow.items())
    key = re.search(r"(?m)^prompts:(.*)\n?(?=(?:\s*#.*\n|\s*\n)*( *))", config)
    if not key:
        return f"{config.rstrip()}\n\nprompts:\n{textwrap.indent(lines, '  ')}"
    if key[1].partition("#")[0].strip():
        raise ProjectError(
            f'{CONFIG_NAME}: put the entries of "prompts" on lines of their own, so that more can be added.'
        )
    return config[: key.end()].rstrip("\n") + "\n" + textwrap.indent(lines, key[2] or "  ") + config[key.end() :]


def _as_saved(text: str, file: Path) -> bytes:
    old = file.read_bytes() if file.exists() else b""
    return text.replace("\n", "\r\n" if b"\r\n" in old else "\n").encode(
        "utf-8-sig" if old.startswith(b"\xef") else "utf-8"
    )


def _summary(
    entries: dict[str, dict[str, Any]], unread: list[str], written: list[str], *, is_new: bool
) -> Iterator[str]:
    for name, entry in entries.items():
        symbols = f" ({', '.join(_symbols(entry['symbol']))})" if "symbol" in entry else ""
        tools = ", without its tools, which the embedded model cannot see" if "params" in entry else ""
        yield f"Found {name}: {entry['file']}{symbols}{tools}"
    yield from (f"Could not read {problem}" for problem in dict.fromkeys(unread))
    yield from (
        f"{'Added entries to' if path.endswith(CONFIG_NAME) and not is_new else 'Wrote'} {path}" for path in written
    )
    yield (
        "Next: give the cases real inputs and checks, run `promptreg bless`, and commit."
        if written
        else "No new prompt was found."
    )
