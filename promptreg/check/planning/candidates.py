"""Narrowing the prompts to those that a changed file could affect, so that the rest are never parsed.

This may name too many, since fingerprints decide afterwards, but never too few.
"""

import contextlib
import os
import posixpath
import re
from collections.abc import Collection, Iterable

import msgspec

from promptreg.core.code import CODE_SUFFIX, JAVASCRIPT
from promptreg.core.errors import ProjectError
from promptreg.core.schema import CONFIG_NAME, FILE_PREFIX
from promptreg.git.trees import glob_pattern
from promptreg.project.config import is_partial
from promptreg.project.footprint import Footprint
from promptreg.project.locations import Location
from promptreg.project.project import Project
from promptreg.prompts import pictures, symbols
from promptreg.prompts.sources import is_foreign

_CODE = CODE_SUFFIX.encode() + rb"\b"
_CODE_PATH = rb"[^\s\"',:{}\[\]]+" + _CODE
_FILE_REFERENCE = rb"file://([^\r\n\"',:}\]]+)"
# The suffixes of the files that code can import, by the suffix of that code.
_IMPORTED = {".py": (".py",)} | dict.fromkeys(JAVASCRIPT, (*JAVASCRIPT, ".json"))


def candidates(head: Project, changed: set[str]) -> set[str] | None:
    """The names of the prompts, present or deleted, that the changed paths could affect. None stands for all."""
    if not changed:
        return set()
    if _redirects_paths(head, changed) or _touches_what_all_share(head, changed):
        return None
    touched = {kind: _touched(head, kind, changed) for kind in head.files}
    files = set().union(*touched.values())
    if any("." not in posixpath.basename(file) for file in files):
        return None  # a link to a folder
    for file in head.files["cases"]:
        if _refers_to(head, head.searchable(head.path("cases", file)), changed):
            files.add(file)
    owners = {name for file in files for name in _possible_owners(file)}
    return owners | _includers(head, touched["prompts"]) | _elsewhere(head, changed) | _apps(head, changed)


def _redirects_paths(head: Project, changed: set[str]) -> bool:
    """Whether the change touches a link or a submodule. Git names none of the files behind it."""
    return ".gitmodules" in changed or any(map(head.tree.leads_on, changed))


def _touches_what_all_share(head: Project, changed: set[str]) -> bool:
    """Whether the change touches the config, a model's files, linked cases, or a file that one of these names."""
    config = head.config
    config_path = head.in_tree(CONFIG_NAME)
    if head.tree.resolve(config_path) in changed or config_path in changed:
        return True
    if config.judge_template:
        template_path = head.in_tree(config.judge_template.removeprefix(FILE_PREFIX))
        if head.tree.resolve(template_path) in changed or template_path in changed:
            return True
    for name, model in config.models.items():
        if _any_matches(head.watched.patterns(model).values(), changed):
            return True
        if model.is_application and _may_use(head, head.model_footprint(name), changed):
            return True
        if head.watched.weights_path(name) in changed:
            return True
    if any(head.tree.resolve(head.in_tree(path)) in changed for path in config.links):
        return True
    functions = [model.function for model in config.models.values()]
    settings = msgspec.json.encode([config.categories, config.classifier, functions], enc_hook=repr)
    linked = [head.searchable(path) for path in config.links]
    return any(_refers_to(head, content, changed) for content in (settings, *linked))


def _any_matches(patterns: Iterable[re.Pattern[str]], paths: Collection[str]) -> bool:
    return any(pattern.fullmatch(path) for pattern in patterns for path in paths)


def _apps(head: Project, changed: set[str]) -> set[str]:
    """The apps that may use a changed file."""
    return {name for name in head.config.apps if _may_use(head, head.app_footprint(name), changed)}


def _may_use(head: Project, footprint: Footprint, changed: set[str]) -> bool:
    """Whether a footprint has a changed file. Only the base's can tell that of a deleted one."""
    return any(footprint.has(path) or not head.tree.has(path) for path in changed)


def _elsewhere(head: Project, changed: set[str]) -> set[str]:
    """The prompts with an entry, or in another tool's file, whose file changed or may read one that did."""
    has_foreign_files = any(is_foreign(file) for file in head.files["prompts"])
    if not head.config.prompts and not has_foreign_files:
        return set()
    if _deletes_from_a_glob(head, changed):
        return set(head.prompt_files)  # the deleted one is found by comparing the two lists
    mentions = _mentions(changed)
    partial_suffixes = {posixpath.splitext(path)[1] for path in changed if is_partial(posixpath.basename(path))}

    def is_touched(location: Location) -> bool:
        if location.source is None:
            return False
        path = head.in_tree(location.path)
        if path in changed or head.tree.resolve(path) in changed:
            return True
        if location.entry.follow_imports:
            return any(other.lower().endswith(symbols.SUFFIXES) for other in changed)
        if not location.dialect:
            return False
        content = head.read(location.path)
        if not content:
            return False
        may_include = posixpath.splitext(path)[1] in partial_suffixes
        return may_include or any(mention in content for mention in mentions)

    return {name for name, location in head.prompt_files.items() if is_touched(location)}


def _deletes_from_a_glob(head: Project, changed: set[str]) -> bool:
    """Whether the change deletes a file that an entry with `*` in its name stood for."""
    globs = [glob_pattern(head.in_tree(entry.file)) for name, entry in head.config.prompts.items() if "*" in name]
    if not globs:
        return False
    deleted = [path for path in changed if not head.tree.has(path)]
    return _any_matches(globs, deleted)


def _mentions(changed: set[str]) -> set[bytes]:
    """The bytes to look for in another tool's prompt file. If it holds any of them, it may read a changed file."""
    mentions = {os.fsencode(posixpath.basename(path)) for path in changed}
    if any(path.lower().endswith(pictures.SUFFIXES) for path in changed):
        mentions.add(b"")  # which every file holds, since a prompt's sample values may name the picture
    if any(path.lower().endswith((".json", ".yaml", ".yml")) for path in changed):
        mentions.add(b"${file:")  # a file that Prompty reads may name another
    return mentions


def _touched(head: Project, kind: str, changed: set[str]) -> set[str]:
    """The changed files of the folder of prompts, cases or baselines, by their names in that folder."""
    configured = head.in_tree(getattr(head.config.paths, kind))
    files = {file for file, real_path in head.files[kind].items() if real_path in changed}
    for folder in (configured, head.tree.resolve(configured)):
        prefix = "" if folder in ("", ".") else f"{folder}/"
        files |= {path.removeprefix(prefix) for path in changed if f"{path}/".startswith(prefix)}
    return files


def _possible_owners(file: str) -> list[str]:
    """The prompts that a file may belong to: for `a/b.c.json` they are `a`, `a/b` and `a/b.c`."""
    return [file[: cut.start()] for cut in re.finditer(r"[./]", file)]


def _importable(content: bytes, changed: set[str]) -> list[str]:
    """The changed files that the code named in this content could import, going by their suffixes alone."""
    suffixes: set[str] = set()
    for code_suffix in set(re.findall(_CODE, content)):
        suffixes.update(_IMPORTED[code_suffix.decode()])
    return [path for path in changed if path.endswith(tuple(suffixes))]


def _refers_to(head: Project, content: bytes | None, changed: set[str]) -> bool:
    """Whether the content of a cases file, or of settings, may name a changed file or code that imports one."""
    if not content:
        return False
    if b"file:" not in content and not re.search(_CODE, content):
        return False
    if _names_changed_code(head, content, changed):
        return True
    for reference in re.findall(_FILE_REFERENCE, content):
        with contextlib.suppress(ProjectError):
            path = head.in_tree(os.fsdecode(reference.strip()))
            if head.tree.resolve(path) in changed:
                return True
    if not all(path.isascii() for path in changed):
        return True  # the content may spell such a name with escapes
    return any(os.fsencode(posixpath.basename(path)) in content for path in changed)


def _names_changed_code(head: Project, content: bytes, changed: set[str]) -> bool:
    """Whether the content names code that imports a changed file, or that may have imported a deleted one."""
    importable = _importable(content, changed)
    if not importable:
        return False
    is_any_deleted = not all(head.tree.has(path) for path in importable)
    for code_path in set(re.findall(_CODE_PATH, content.replace(b"file://", b""))):
        if is_any_deleted or changed & head.watched.imports(os.fsdecode(code_path)).keys():
            return True
    return False


def _includers(head: Project, files: set[str]) -> set[str]:
    """The prompts that include one of these changed files of the prompts folder."""
    if not files:
        return set()
    if any(is_partial(file) and file not in head.files["prompts"] for file in files):
        return set(head.prompt_files)  # a computed include may have used the partial that is gone
    paths = [head.path("prompts", file) for file in head.files["prompts"]]
    paths += [entry.file for entry in head.config.prompts.values()]
    all_text = b"".join(head.read(path) or b"" for path in paths)
    if not any(is_partial(file) or os.fsencode(file) in all_text for file in files):
        return set()
    return {name for name in head.prompt_files if files & head.prompt(name).stored.partials.keys()}
