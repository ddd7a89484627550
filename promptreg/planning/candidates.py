"""Narrowing the prompts to those that a changed file could affect, so that the rest are never parsed.

This may name too many, since fingerprints decide afterwards, but never too few.
"""

import contextlib
import os
import posixpath
import re

import msgspec

from promptreg.core.code import CODE_SUFFIX, JAVASCRIPT
from promptreg.errors import ProjectError
from promptreg.project import pictures
from promptreg.project.config import CONFIG_NAME, is_partial
from promptreg.project.locations import Location
from promptreg.project.project import Project
from promptreg.project.sources import is_foreign
from promptreg.project.sources.app import APP
from promptreg.repo.trees import glob_pattern
from promptreg.schema import App

_CODE = CODE_SUFFIX.encode() + rb"\b"
_IMPORTED = {".py": (".py",)} | dict.fromkeys(JAVASCRIPT, (*JAVASCRIPT, ".json"))  # by the suffix of what imports it


def candidates(head: Project, changed: set[str]) -> set[str] | None:
    """The names of prompts, present or deleted. None means that any could be affected."""
    if not changed:
        return set()
    if head.tree.resolve(head.in_tree(CONFIG_NAME)) in changed or head.in_tree(CONFIG_NAME) in changed:
        return None
    patterns = [pattern for model in head.config.models.values() for pattern in head.watched.patterns(model).values()]
    if any(pattern.fullmatch(path) for pattern in patterns for path in changed):
        return None
    if any(head.watched.weights_path(model) in changed for model in head.config.models):
        return None
    if any(head.tree.resolve(head.in_tree(path)) in changed for path in head.config.links):
        return None
    config = head.config
    shared = msgspec.json.encode(
        [config.categories, config.classifier, [model.function for model in config.models.values()]], enc_hook=repr
    )
    if any(_refers_to(head, content, changed) for content in (shared, *map(head.searchable, config.links))):
        return None
    touched = {kind: _touched(head, kind, changed) for kind in head.files}
    if any("." not in posixpath.basename(file) for files in touched.values() for file in files):
        return None  # a link to a folder
    touched["cases"] |= {
        file for file in head.files["cases"] if _refers_to(head, head.searchable(head.path("cases", file)), changed)
    }
    names = {name for files in touched.values() for file in files for name in _possible_owners(file)}
    return names | _includers(head, touched["prompts"]) | _elsewhere(head, changed) | _apps(head, changed)


def _apps(head: Project, changed: set[str]) -> set[str]:
    def is_touched(app: App) -> bool:
        may_import = bool(_importable(f"{app.function} {app.command}".encode(), changed))
        watched = any(pattern.fullmatch(path) for pattern in head.watched.patterns(app).values() for path in changed)
        return watched or may_import or not changed.isdisjoint(map(head.in_tree, app.command))

    return {name for name, app in head.config.apps.items() if is_touched(app)}


def _elsewhere(head: Project, changed: set[str]) -> set[str]:
    """Those with an entry or in another format whose file changed, or one that it names or may include."""
    if not (head.config.prompts or any(map(is_foreign, head.files["prompts"]))):
        return set()
    if any(
        "*" in name and glob_pattern(head.in_tree(entry.file)).fullmatch(path)
        for name, entry in head.config.prompts.items()
        for path in changed
        if not head.tree.has(path)
    ):
        return set(head.prompt_files)  # the deleted one is found by comparing the two lists
    names = {os.fsencode(posixpath.basename(path)) for path in changed}
    partials = {posixpath.splitext(path)[1] for path in changed if is_partial(posixpath.basename(path))}

    if any(path.lower().endswith(pictures.SUFFIXES) for path in changed):
        names.add(b"")  # a sample may name it
    if any(path.lower().endswith((".json", ".yaml", ".yml")) for path in changed):
        names.add(b"${file:")  # a file that Prompty reads may name another

    def is_touched(location: Location) -> bool:
        if location.source is APP:
            return False
        path = head.in_tree(location.path)
        if path in changed or head.tree.resolve(path) in changed:
            return True
        content = head.read(location.path) or b"" if location.source.dialect else b""
        return bool(content) and (posixpath.splitext(path)[1] in partials or any(name in content for name in names))

    return {name for name, location in head.prompt_files.items() if is_touched(location)}


def _touched(head: Project, kind: str, changed: set[str]) -> set[str]:
    """The changed files of one of the three folders, by their names in it."""
    named = head.in_tree(getattr(head.config.paths, kind))
    folders = {"" if folder in ("", ".") else f"{folder}/" for folder in (named, head.tree.resolve(named))}
    inside = {path.removeprefix(folder) for folder in folders for path in changed if f"{path}/".startswith(folder)}
    return inside | {file for file, real in head.files[kind].items() if real in changed}


def _possible_owners(file: str) -> list[str]:
    """`a/b.c.json` may belong to the prompts `a`, `a/b` or `a/b.c`."""
    return [file[: cut.start()] for cut in re.finditer(r"[./]", file)]


def _importable(content: bytes, changed: set[str]) -> list[str]:
    """The changed files that code which is named here could import."""
    suffixes = tuple(suffix for own in set(re.findall(_CODE, content)) for suffix in _IMPORTED[own.decode()])
    return [path for path in changed if path.endswith(suffixes)]


def _refers_to(head: Project, content: bytes | None, changed: set[str]) -> bool:
    if not content or (b"file:" not in content and not re.search(_CODE, content)):
        return False
    code = _importable(content, changed)
    if code:
        functions = set(re.findall(rb"[^\s\"',:{}\[\]]+" + _CODE, content.replace(b"file://", b"")))
        deleted = not all(map(head.tree.has, code))
        if any(deleted or changed & head.watched.imports(os.fsdecode(function)).keys() for function in functions):
            return True
    for reference in re.findall(rb"file://([^\r\n\"',:}\]]+)", content):
        with contextlib.suppress(ProjectError):
            if head.tree.resolve(head.in_tree(os.fsdecode(reference.strip()))) in changed:
                return True
    return any(os.fsencode(posixpath.basename(name)) in content or not name.isascii() for name in changed)


def _includers(head: Project, files: set[str]) -> set[str]:
    if not files:
        return set()
    if any(file not in head.files["prompts"] and is_partial(file) for file in files):
        return set(head.prompt_files)  # a computed include may have used the partial that is gone
    paths = [
        *(head.path("prompts", file) for file in head.files["prompts"]),
        *(entry.file for entry in head.config.prompts.values()),
    ]
    everything = b"".join(head.read(path) or b"" for path in paths)
    if not any(is_partial(file) or os.fsencode(file) in everything for file in files):
        return set()
    return {name for name in head.prompt_files if files & head.prompt(name).template.text.partials.keys()}
