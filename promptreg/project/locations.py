"""Where a project's prompts are: in the prompts folder, and wherever the config's `prompts` say."""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from promptreg.errors import ProjectError
from promptreg.project.config import CONFIG_NAME, is_partial
from promptreg.project.documents import line_of
from promptreg.project.sources import Source, is_foreign, source_for
from promptreg.project.sources.app import APP
from promptreg.project.sources.promptfoo import PROMPTFOO
from promptreg.project.sources.text import TEXT
from promptreg.project.symbols import NEED_SYMBOLS, SYMBOLS
from promptreg.schema import Config, PromptEntry

_NAME = r"[\w*][^/\\:@]*(/[\w*][^/\\:@]*)*"


class Location(NamedTuple):
    """`written` is the `entry` as the config has it, for its lines."""

    path: str
    source: Source
    entry: PromptEntry
    written: Any = None


def in_folder(files: Mapping[str, str], tested: Collection[str]) -> dict[str, Location]:
    """`files` has the folder's files with their paths. `tested` are the names that have cases or a baseline."""
    prompts: dict[str, Location] = {}
    for file in sorted(files, key=is_foreign):
        ours = source_for(file, foreign=False)
        is_readme = posixpath.basename(file).lower().partition(".")[0] == "readme"
        # A prompt of ours may happen to be called x.prompt, and stays ours.
        known = ours if ours and ours[0] in tested else source_for(file)
        if not known or is_readme or is_partial(known[0]):
            continue
        name, source = known
        if name in prompts and bool(source.dialect) == bool(prompts[name].source.dialect):
            raise ProjectError(f'{prompts[name].path} and {files[file]} are both the prompt "{name}". Rename one.')
        prompts.setdefault(name, Location(files[file], source, PromptEntry(file=files[file])))
    return prompts


def in_config(config: Config, document: Any, matching: Callable[[str], list[str]]) -> dict[str, Location]:
    """`matching` gives the files of a pattern. What its `*` stands for takes the place of that in the name."""
    prompts = {
        name: Location(CONFIG_NAME, APP, PromptEntry(file=CONFIG_NAME), document["apps"][name]) for name in config.apps
    }
    bad = next(
        (name for name in config.apps if name in config.prompts or "*" in name or not re.fullmatch(_NAME, name)), None
    )
    if bad:
        where = f"{CONFIG_NAME}:{line_of(document['apps'], bad)}"
        raise ProjectError(
            f"{where}: an app needs a name that no prompt has, of letters, digits, dots, dashes and slashes."
        )
    for name, entry in config.prompts.items():
        written = document["prompts"][name]
        file = posixpath.normpath(entry.file.replace("\\", "/"))
        where = f"{CONFIG_NAME}:{line_of(document['prompts'], name)}"
        if not re.fullmatch(_NAME, name):
            raise ProjectError(
                f"{where}: a prompt's name becomes that of its files. Use letters, digits, dots, dashes and slashes."
            )
        if ("*" in name, len(re.findall(r"\*+", file.replace("**/*", "*")))) not in (
            (True, 1),
            (False, 0),
        ) or name.count("*") > 1:
            raise ProjectError(f'{where}: put one * in both the name and the file, or in neither, as in "flows/*".')
        before = file.partition("*")[0]
        after = file.rpartition("*")[2]
        paths = (
            [path for path in matching(file) if not is_partial(path.removeprefix(before))] if "*" in name else [file]
        )
        for path in paths:
            own = name.replace("*", path.removeprefix(before).removesuffix(after))
            if own in prompts and "*" in name:
                continue
            if not (entry.symbol or entry.format) and path.lower().endswith(NEED_SYMBOLS):
                raise ProjectError(f'{where}: say which name in {path} is the prompt, with "symbol".')
            by_suffix = known[1] if (known := source_for(path)) else TEXT
            prompts[own] = Location(
                path, PROMPTFOO if entry.format else SYMBOLS if entry.symbol else by_suffix, entry, written
            )
    return prompts


def holders_of(
    case_files: Mapping[str | None, list[str]], prompts: Collection[str], baselines: Mapping[str, str]
) -> dict[str, list[str]]:
    """For each case file, the baselines that may hold its cases: its prompts', and any that a rename left behind."""
    owned: dict[str | None, list[str]] = {}
    for file, path in baselines.items():
        stem = file.removesuffix(".json")
        owner = next((name for name in (stem, stem.rpartition(".")[0]) if name in prompts), None)
        owned.setdefault(owner, []).append(path)
    holders: dict[str, list[str]] = {}
    for name, paths in case_files.items():
        for path in paths:
            holders.setdefault(path, [*owned.get(None, [])]).extend(owned.get(name, []))
    return holders
