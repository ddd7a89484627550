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
from promptreg.core.errors import ProjectError
from promptreg.git.trees import Tree


def import_roots(tree: Tree, prefix: str) -> list[str]:
    """The folders of the tree in which a worker's Python looks for modules."""
    python_path = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
    relative = [folder for folder in python_path if not os.path.isabs(folder)]
    roots = [posixpath.join(prefix, folder) for folder in ("", "src", *relative)]
    for entry in filter(os.path.isabs, [*python_path, *sys.path]):
        folder = Path(entry).resolve()
        if folder.is_relative_to(tree.top) and not folder.is_relative_to(sys.prefix):
            roots.append(folder.relative_to(tree.top).as_posix())
    return roots


def imported_files(tree: Tree, path: str, roots: Sequence[str]) -> dict[str, bytes]:
    """The other files that a file imports, directly or through one another, by their paths in the tree."""
    package_root = posixpath.dirname(path)
    while package_root and tree.has(f"{package_root}/__init__.py"):
        package_root = posixpath.dirname(package_root)
    files: dict[str, bytes] = {}
    waiting = [path]
    while waiting:
        file = waiting.pop()
        content = None if file in files else _read(tree, file)
        if content is None:
            continue
        files[file] = content.replace(b"\r\n", b"\n")
        if path.endswith(JAVASCRIPT):
            waiting += _javascript_candidates(file, content)
        else:
            waiting += _python_candidates(file, content, [package_root, *roots])
    return {file: content for file, content in sorted(files.items()) if file != path}


def _read(tree: Tree, path: str) -> bytes | None:
    with contextlib.suppress(ProjectError):  # outside the repository
        return tree.read(path)
    return None


def _javascript_candidates(path: str, content: bytes) -> Iterator[str]:
    """Each file that a relative `import` or `require` could mean. TypeScript writes x.js for x.ts."""
    for name in re.findall(rb"""\b(?:from|import|require)\s*\(?\s*["'`](\.\.?(?:/[^"'`\n]*)?)["'`]""", content):
        stem = posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(name)))
        yield stem
        yield re.sub(r"js$", "ts", stem)
        for suffix in (*JAVASCRIPT, ".json"):
            yield stem + suffix
            yield f"{stem}/index{suffix}"


def _python_candidates(path: str, content: bytes, roots: Sequence[str]) -> Iterator[str]:
    """Each file that an import statement could mean, the packages on the way to it included."""
    try:
        nodes = list(ast.walk(ast.parse(content)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return  # running it says what is wrong
    yield posixpath.join(posixpath.dirname(path), "__init__.py")
    for node in nodes:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        module = getattr(node, "module", None) or ""
        dots = getattr(node, "level", 0)
        folders = [posixpath.join(path, "../" * dots)] if dots else roots
        for folder, alias in itertools.product(folders, node.names):
            yield from _modules_on_the_way(folder, f"{module}.{alias.name}")


def _modules_on_the_way(folder: str, dotted_name: str) -> Iterator[str]:
    """The files that `a`, `a.b` and `a.b.c` could be, for the name `a.b.c` under a folder."""
    stem = folder
    for name in dotted_name.split("."):
        stem = posixpath.normpath(posixpath.join(stem, name))
        yield f"{stem}.py"
        yield f"{stem}/__init__.py"
