"""The repository's modules that a Python or JavaScript file imports, found without running it."""

import ast
import contextlib
import itertools
import os
import posixpath
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from promptreg.core.code import JAVASCRIPT
from promptreg.errors import ProjectError
from promptreg.repo.trees import Tree


def import_roots(tree: Tree, prefix: str) -> list[str]:
    """The folders of the tree in which a worker's Python looks for modules."""
    outer = [
        Path(folder).resolve()
        for folder in (*os.environ.get("PYTHONPATH", "").split(os.pathsep), *sys.path)
        if os.path.isabs(folder)
    ]
    inside = [
        folder.relative_to(tree.top).as_posix()
        for folder in outer
        if folder.is_relative_to(tree.top) and not folder.is_relative_to(sys.prefix)
    ]
    relative = [
        folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder and not os.path.isabs(folder)
    ]
    return [*(posixpath.join(prefix, folder) for folder in ("", "src", *relative)), *inside]


def imported_files(tree: Tree, path: str, roots: Sequence[str]) -> dict[str, bytes]:
    """Directly or through one another, by their paths in the tree. The file itself is not among them."""
    package_root = posixpath.dirname(path)
    while package_root and tree.has(f"{package_root}/__init__.py"):
        package_root = posixpath.dirname(package_root)
    files: dict[str, bytes] = {}
    waiting = [path]
    while waiting:
        file = waiting.pop()
        if file not in files and (content := _read(tree, file)) is not None:
            files[file] = content.replace(b"\r\n", b"\n")
            waiting += (
                _required(file, content)
                if path.endswith(JAVASCRIPT)
                else _candidates(file, content, [package_root, *roots])
            )
    return {file: content for file, content in sorted(files.items()) if file != path}


def _read(tree: Tree, path: str) -> bytes | None:
    with contextlib.suppress(ProjectError):  # outside the repository
        return tree.read(path)
    return None


def _required(path: str, content: bytes) -> Iterator[str]:
    """Each file that a relative `import` or `require` could mean. TypeScript writes x.js for x.ts."""
    for name in re.findall(rb"""\b(?:from|import|require)\s*\(?\s*["'`](\.\.?(?:/[^"'`\n]*)?)["'`]""", content):
        stem = posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(name)))
        yield from (stem, re.sub(r"js$", "ts", stem))
        yield from (start + suffix for start in (stem, f"{stem}/index") for suffix in (*JAVASCRIPT, ".json"))


def _candidates(path: str, content: bytes, roots: Sequence[str]) -> Iterator[str]:
    """Each file that an import statement could mean, the packages on the way to it included."""
    try:
        nodes = list(ast.walk(ast.parse(content)))
    except (SyntaxError, ValueError, RecursionError):
        return  # running it says what is wrong
    yield posixpath.join(posixpath.dirname(path), "__init__.py")
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None) or ""
            level = getattr(node, "level", 0)
            folders = [posixpath.join(path, *[".."] * level)] if level else roots
            for folder, alias in itertools.product(folders, node.names):
                for name in itertools.accumulate([*module.split("."), *alias.name.split(".")], posixpath.join):
                    stem = posixpath.normpath(posixpath.join(folder, name))
                    yield from (f"{stem}.py", f"{stem}/__init__.py")
