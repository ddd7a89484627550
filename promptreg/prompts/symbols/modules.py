"""Finding the file of the repository that an import names."""

import posixpath
import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from promptreg.core.errors import ProjectError
from promptreg.core.module_files import javascript_files, python_files, python_folders
from promptreg.prompts.symbols import JAVASCRIPT_SUFFIXES
from promptreg.prompts.symbols.outline import EVERY_NAME, Definition, Reference

Read = Callable[[str], str]  # gives a file's text by its path from the project's folder, or raises ProjectError
_ALIAS = re.compile(r"^([@~#]/|#)")  # such as `@/lib/rules`, which starts at the app's folder or its src/
_MOST_FOLDERS_ABOVE = 4  # how far above the project's folder a module is looked for


class Imported(NamedTuple):
    """The file from which a name is imported, and the keys that lead to its value there."""

    path: str
    text: str
    keys: tuple[str, ...]


def keys_imported(definition: Definition, reference: Reference) -> tuple[str, ...]:
    """Return the keys that a reference takes from the module of an import."""
    assert definition.imported
    if definition.name == EVERY_NAME:
        return reference.keys
    return definition.imported.keys + reference.keys[1:]


def find_imported(importer: str, definition: Definition, reference: Reference, read: Read) -> Imported | None:
    """Return where a reference to an imported name leads, or None if no file of the repository is that module."""
    assert definition.imported
    module = definition.imported.module
    keys = keys_imported(definition, reference)
    candidates = _python_files if importer.lower().endswith(".py") else _javascript_files
    for candidate, inner_keys in candidates(importer, module, keys):
        path = posixpath.normpath(candidate)
        try:
            return Imported(path, read(path), inner_keys)
        except ProjectError:
            continue
    return None


def _python_files(importer: str, module: str, keys: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield each file that a module may be, with the keys into it. A key may itself be a module of a package."""
    name = module.lstrip(".")
    dots = len(module) - len(name)
    for folder in python_folders(importer, dots, _roots(importer)):
        for taken in range(len(keys), -1, -1):
            for path in python_files(folder, [*name.split("."), *keys[:taken]]):
                yield path, keys[taken:]


def _javascript_files(importer: str, module: str, keys: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield each file that a module may be. Bundlers add to its name such as `?raw`."""
    name = _ALIAS.sub("", module.partition("?")[0])
    folders = [posixpath.dirname(importer)] if name.startswith(".") else _roots(importer)
    for folder in folders:
        for path in javascript_files(posixpath.join(folder, name), JAVASCRIPT_SUFFIXES):
            yield path, keys


def _roots(importer: str) -> list[str]:
    """Return the folders from which an absolute import may start: those above the importer, and their src/."""
    above = [parent.as_posix() for parent in PurePosixPath(importer).parents]
    above += ["../" * count for count in range(1, _MOST_FOLDERS_ABOVE + 1)]
    return [posixpath.join(folder, source) for folder in above for source in ("", "src")]
