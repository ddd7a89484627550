"""Where a project's prompts are, in the prompts folder or as the config says, and which case files belong to each."""

import fnmatch
import posixpath
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from promptreg.core.documents import line_of
from promptreg.core.errors import ProjectError
from promptreg.core.schema import CONFIG_NAME, PromptEntry
from promptreg.project.config import is_partial
from promptreg.project.files import ProjectFiles
from promptreg.project.tables import CSV_FILES, SHEETS, TABLES
from promptreg.prompts.sources import Dialect, Source, is_foreign, source_for, source_named
from promptreg.prompts.sources.text import TEXT
from promptreg.prompts.symbols import NEED_SYMBOLS, SYMBOLS

# A name becomes a path. A backslash cannot be in one, and : and @ part it from a case and from a version.
_NAME = r"[\w*][^/\\:@]*(/[\w*][^/\\:@]*)*"
_CASE_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl", ".ndjson", *TABLES)


class Location(NamedTuple):
    """Where a prompt or an app is defined. `written` is its entry as the config has it, with its lines."""

    path: str
    source: Source | None  # what reads a prompt; an app is run and not read
    entry: PromptEntry
    written: Any = None

    @property
    def dialect(self) -> Dialect | None:
        return self.source.dialect if self.source else None


def locate_prompts(project: ProjectFiles) -> dict[str, Location]:
    """Every prompt and app, by its name. A file that has an entry is not also a prompt under its own name."""
    in_config = _in_config(project)
    taken = {project.in_tree(CONFIG_NAME), *project.files["cases"].values()}
    taken |= {project.in_tree(location.path) for location in in_config.values()}
    files = {
        file: project.path("prompts", file)
        for file, in_tree in project.files["prompts"].items()
        if in_tree not in taken
    }
    tested = {posixpath.splitext(file)[0] for file in [*project.files["cases"], *project.files["baselines"]]}
    in_folder = _in_folder(files, tested)
    clash = min(in_folder.keys() & in_config.keys(), default=None)
    if clash:
        where = f"{CONFIG_NAME}:{line_of(in_config[clash].written)}"
        raise ProjectError(f'{where}: {in_folder[clash].path} is the prompt "{clash}" already. Rename one.')
    return in_folder | in_config


def _in_folder(files: Mapping[str, str], tested: Collection[str]) -> dict[str, Location]:
    """The prompts among the prompts folder's `files`. `tested` are the names that have cases or a baseline."""
    prompts: dict[str, Location] = {}
    for file in sorted(files, key=is_foreign):  # of two files with one name, ours is the prompt
        found = _name_and_source(file, tested)
        if not found:
            continue
        name, source = found
        if name not in prompts:
            prompts[name] = Location(files[file], source, PromptEntry(file=files[file]))
        elif bool(source.dialect) == bool(prompts[name].dialect):
            raise ProjectError(f'{prompts[name].path} and {files[file]} are both the prompt "{name}". Rename one.')
    return prompts


def _name_and_source(file: str, tested: Collection[str]) -> tuple[str, Source] | None:
    """The name and source of a file in the prompts folder, or None if it is no prompt."""
    if posixpath.basename(file).lower().partition(".")[0] == "readme":
        return None
    found = source_for(file, foreign=False)
    if not found or found[0] not in tested:  # a tested prompt of ours may happen to be called x.prompt, and stays ours
        found = source_for(file)
    return None if not found or is_partial(found[0]) else found


def _in_config(project: ProjectFiles) -> dict[str, Location]:
    """The apps, and the prompts that have an entry. An entry with a * leaves alone the names that are taken."""
    prompts = _apps(project)
    for name, entry in project.config.prompts.items():
        written = project.config_document["prompts"][name]
        where = f"{CONFIG_NAME}:{line_of(project.config_document['prompts'], name)}"
        for own_name, path in _files_of_entry(name, entry, project, where).items():
            if own_name not in prompts or "*" not in name:
                prompts[own_name] = Location(path, _source_of_entry(entry, path, where), entry, written)
    return prompts


def _apps(project: ProjectFiles) -> dict[str, Location]:
    apps = {}
    for name in project.config.apps:
        written = project.config_document["apps"]
        if name in project.config.prompts or "*" in name or not re.fullmatch(_NAME, name):
            raise ProjectError(
                f"{CONFIG_NAME}:{line_of(written, name)}: "
                "an app needs a name that no prompt has, of letters, digits, dots, dashes and slashes."
            )
        apps[name] = Location(CONFIG_NAME, None, PromptEntry(file=CONFIG_NAME), written[name])
    return apps


def _files_of_entry(name: str, entry: PromptEntry, project: ProjectFiles, where: str) -> dict[str, str]:
    """The paths of an entry's prompts, by their names. What the file's * stands for replaces the * in the name."""
    if not re.fullmatch(_NAME, name):
        raise ProjectError(
            f"{where}: a prompt's name becomes that of its files. Use letters, digits, dots, dashes and slashes."
        )
    pattern = posixpath.normpath(entry.file.replace("\\", "/"))
    wildcards = len(re.findall(r"\*+", pattern.replace("**/*", "*")))
    if wildcards > 1 or name.count("*") != wildcards:
        raise ProjectError(f'{where}: put one * in both the name and the file, or in neither, as in "flows/*".')
    if not wildcards:
        return {name: pattern}
    before = pattern.partition("*")[0]
    after = pattern.rpartition("*")[2]
    files: dict[str, str] = {}
    for path in project.matching(pattern):
        rest = path.removeprefix(before)
        if not is_partial(rest):
            files.setdefault(name.replace("*", rest.removesuffix(after)), path)
    return files


def _source_of_entry(entry: PromptEntry, path: str, where: str) -> Source:
    if entry.format:
        return source_named(entry.format)
    if entry.symbol:
        return SYMBOLS
    if path.lower().endswith(NEED_SYMBOLS):
        raise ProjectError(f'{where}: say which name in {path} is the prompt, with "symbol".')
    by_suffix = source_for(path)
    return by_suffix[1] if by_suffix else TEXT


def locate_case_files(project: ProjectFiles, prompts: Collection[str]) -> dict[str | None, list[str]]:
    """Each prompt's case files: those under its name in the cases folder, and those that `links` gives it.

    Files that belong to no prompt are under None.
    """
    owned: dict[str | None, list[str]] = {}
    links = {posixpath.normpath(path): patterns for path, patterns in project.config.links.items()}
    for file in project.files["cases"]:
        if not _holds_cases(file, project.files["cases"]):
            continue
        path = project.path("cases", file)
        owner = _owner_of(file, prompts)
        if owner or path not in links:
            owned.setdefault(owner, []).append(path)
    for path, patterns in links.items():
        if project.read(path) is None:
            where = f"{CONFIG_NAME}:{line_of(project.config_document, 'links')}"
            raise ProjectError(f"{where}: {path} does not exist. Mend or remove the link.")
        linked: list[str | None] = [name for pattern in patterns for name in fnmatch.filter(prompts, pattern)]
        for name in linked or [None]:
            paths = owned.setdefault(name, [])
            if path not in paths:
                paths.append(path)
    return owned


def _holds_cases(file: str, folder: Collection[str]) -> bool:
    """Whether a file of the cases folder is read. A spreadsheet is not, if its export lies beside it."""
    stem, suffix = posixpath.splitext(file)
    if suffix.lower() in SHEETS and any(stem + exported in folder for exported in CSV_FILES):
        return False
    return suffix.lower() in _CASE_SUFFIXES and not is_partial(file)


def _owner_of(file: str, prompts: Collection[str]) -> str | None:
    """The prompt that has the name of a case file, or of the nearest folder above it."""
    name = posixpath.splitext(file)[0]
    while name and name not in prompts:
        name = posixpath.dirname(name)
    return name or None


def holders_of(
    case_files: Mapping[str | None, list[str]], prompts: Collection[str], baselines: Mapping[str, str]
) -> dict[str, list[str]]:
    """The baselines that may hold each case file's cases: its prompts', and any that a rename left behind."""
    owned: dict[str | None, list[str]] = {}
    for file, path in baselines.items():
        stem = file.removesuffix(".json")
        without_model = stem.rpartition(".")[0]
        owner = next((name for name in (stem, without_model) if name in prompts), None)
        owned.setdefault(owner, []).append(path)
    left_behind = owned.get(None, [])
    holders: dict[str, list[str]] = {}
    for name, paths in case_files.items():
        for path in paths:
            holders.setdefault(path, list(left_behind))
            holders[path] += owned.get(name, [])
    return holders
