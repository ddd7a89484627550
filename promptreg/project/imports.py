"""The repository's modules that a Python or JavaScript file imports, found without running it."""

import ast
import contextlib
import functools
import itertools
import json
import os
import posixpath
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from promptreg.core.code import JAVASCRIPT
from promptreg.core.errors import ProjectError
from promptreg.core.module_files import javascript_files, python_files, python_folders
from promptreg.core.python_source import parse_python
from promptreg.git.trees import Tree

_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_ANY_JAVASCRIPT = (*JAVASCRIPT, ".jsx", ".tsx")
_IMPORTED_NAME = rb"""\b(?:from|import|require)\s*\(?\s*["'`]([^"'`\n]+)["'`]"""

_Candidates = Callable[[str, bytes], Iterable[str]]  # gives the paths that a file with this content may import


def import_roots(tree: Tree, prefix: str, own_python_path: str = "") -> list[str]:
    """The folders of the tree in which a worker's Python looks for modules. An app may set a PYTHONPATH of its own."""
    given = own_python_path or os.environ.get("PYTHONPATH", "")
    python_path = [folder for folder in given.split(os.pathsep) if folder]
    relative = [folder for folder in python_path if not os.path.isabs(folder)]
    roots = [posixpath.join(prefix, folder) for folder in ("", "src", *relative)]
    for entry in filter(os.path.isabs, [*python_path, *sys.path]):
        folder = Path(entry).resolve()
        if folder.is_relative_to(tree.top) and not folder.is_relative_to(sys.prefix):
            roots.append(folder.relative_to(tree.top).as_posix())
    return roots


def package_roots(tree: Tree) -> list[str]:
    """The folders from which the repository's Python packages are imported, if they are installed as editable."""
    folders = {posixpath.dirname(path) for path in tree.object_ids() if posixpath.basename(path) in _PYTHON_MANIFESTS}
    return [root for folder in sorted(folders) for root in (folder, posixpath.join(folder, "src"))]


def imported_files(tree: Tree, path: str, roots: Sequence[str]) -> dict[str, bytes]:
    """The other files that a file imports, directly or through one another. Fingerprints depend on this very set."""
    candidates: _Candidates = _javascript_candidates
    if not path.endswith(JAVASCRIPT):
        candidates = functools.partial(_python_candidates, roots=[_above_packages(tree, path), *roots])
    files = _reached(tree, [path], candidates)
    return {file: content for file, content in sorted(files.items()) if file != path}


def reached_by_python(tree: Tree, paths: Iterable[str], roots: Sequence[str]) -> Iterable[str]:
    """The Python files among these, and all that they import."""

    def candidates(path: str, content: bytes) -> Iterable[str]:
        return set(_python_candidates(path, content, [_above_packages(tree, path), *roots]))

    return _reached(tree, [path for path in paths if path.endswith(".py")], candidates)


def reached_by_javascript(tree: Tree, paths: Iterable[str]) -> Iterable[str]:
    """The JavaScript files among these, and all that they import. A workspace's package counts with all its files."""
    starts = [path for path in paths if path.endswith(_ANY_JAVASCRIPT)]
    packages = _workspace_packages(tree) if starts else {}

    def candidates(path: str, content: bytes) -> Iterator[str]:
        if not path.endswith(_ANY_JAVASCRIPT):
            return
        yield from _javascript_candidates(path, content)
        for name in re.findall(_IMPORTED_NAME, content):
            package = re.sub(r"^((?:@[^/]*/)?[^/]*).*", r"\1", os.fsdecode(name))
            folder = packages.pop(package, None)
            if folder:
                yield from (file for file in tree.object_ids() if file.startswith(f"{folder}/"))

    return _reached(tree, starts, candidates)


def _workspace_packages(tree: Tree) -> dict[str, str]:
    """The folder of each of the repository's JavaScript packages, by its name."""
    packages = {}
    for path in tree.object_ids():
        if path.endswith("/package.json"):
            with contextlib.suppress(ValueError, LookupError, TypeError):
                packages[json.loads(read_if_possible(tree, path) or b"")["name"]] = posixpath.dirname(path)
    return packages


def _above_packages(tree: Tree, path: str) -> str:
    """The folder that holds a file's outermost Python package, or the file's own folder if it is in none."""
    folder = posixpath.dirname(path)
    while folder and tree.has(f"{folder}/__init__.py"):
        folder = posixpath.dirname(folder)
    return folder


def _reached(tree: Tree, starts: list[str], candidates: _Candidates) -> dict[str, bytes]:
    """The files that are reached from these by imports, themselves included."""
    files: dict[str, bytes] = {}
    tried = set()
    waiting = list(starts)
    while waiting:
        path = waiting.pop()
        content = None if path in tried else read_if_possible(tree, path)
        tried.add(path)
        if content is not None:
            files[path] = content.replace(b"\r\n", b"\n")
            waiting += candidates(path, content)
    return files


def read_if_possible(tree: Tree, path: str) -> bytes | None:
    """A file's content, or None if it is missing, too large or outside the repository."""
    with contextlib.suppress(ProjectError):
        return tree.read(path)
    return None


def real_path(tree: Tree, path: str) -> str:
    """A path with its links followed, or as it is if they leave the repository."""
    try:
        return tree.resolve(path)
    except ProjectError:
        return path


def _javascript_candidates(path: str, content: bytes) -> Iterator[str]:
    """Each file that a relative `import` or `require` could mean."""
    for name in re.findall(rb"""\b(?:from|import|require)\s*\(?\s*["'`](\.\.?(?:/[^"'`\n]*)?)["'`]""", content):
        stem = posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(name)))
        yield from javascript_files(stem, JAVASCRIPT)


def _python_candidates(path: str, content: bytes, roots: Sequence[str]) -> Iterator[str]:
    """Each file that an import statement could mean, the packages on the way to it included."""
    try:
        nodes = list(ast.walk(parse_python(content)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return  # running it says what is wrong
    yield posixpath.join(posixpath.dirname(path), "__init__.py")
    for node in nodes:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        module = getattr(node, "module", None) or ""
        dots = getattr(node, "level", 0)
        for folder, alias in itertools.product(python_folders(path, dots, roots), node.names):
            names = f"{module}.{alias.name}".split(".")
            for count in range(1, len(names) + 1):
                yield from python_files(folder, names[:count])
