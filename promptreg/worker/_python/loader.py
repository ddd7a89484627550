"""Loading a function from a file of the project, or from code that is written in a case."""

from __future__ import annotations

import ast
import functools
import importlib.machinery
import importlib.util
import itertools
import os
import sys
import textwrap
from pathlib import Path
from types import ModuleType
from typing import Any

PROJECT = Path.cwd()
PROJECT_ROOTS = [str(PROJECT), str(PROJECT / "src")]
_package_numbers = itertools.count()


def load(code: dict[str, Any], is_app: bool) -> Any:
    """Return the function that a `Code` describes."""
    if not code["path"]:
        return _compile_inline(code["source"], tuple(code["parameters"]))
    found: Any = _import_file(code["path"], is_app)
    for attribute in code["name"].split("."):
        found = getattr(found, attribute)
    if is_app and not callable(found):
        kind = type(found).__name__
        sys.exit(f"{code['name']} is no function but of type {kind}. Name one that runs it, or use `command`.")
    return found


@functools.cache
def _import_file(path: str, is_app: bool) -> ModuleType:
    """Import a file so that it finds the project's modules, its neighbours, and its relative imports.

    An app is imported as by `python -m app.main`: the project's folder comes first, and names the module. Any other
    file is imported as a script is: its own folder comes first. Each takes the other's name where its own will not do.
    """
    file = (PROJECT / path).resolve()
    own_root = _folder_above_packages(file)
    if is_app:
        sys.path.insert(len(PROJECT_ROOTS), str(own_root))
    elif str(own_root) not in sys.path:
        sys.path.insert(0, str(own_root))
    roots = [own_root, *_project_roots_of(file)]
    is_in_package = own_root != file.parent
    if is_app and not is_in_package:
        roots = [*_project_roots_of(file), own_root]
    packages_needed = _deepest_relative_import(file)
    for root in roots:
        parts = file.relative_to(root).with_suffix("").parts
        if len(parts) > packages_needed and _python_finds(file, root):
            return importlib.import_module(".".join(parts))
    return _import_in_new_package(file, packages_needed)


def _folder_above_packages(file: Path) -> Path:
    """Return the folder that holds the file's outermost package, or the file's own folder if it is in none."""
    folder = file.parent
    while folder.name.isidentifier() and (folder / "__init__.py").exists():
        folder = folder.parent
    return folder


def _project_roots_of(file: Path) -> list[Path]:
    """Return those of `src` and the project's folder from which an `import` statement could name the file."""
    roots = []
    for root in (PROJECT / "src", PROJECT):
        if file.is_relative_to(root) and all(name.isidentifier() for name in file.parent.relative_to(root).parts):
            roots.append(root)
    return roots


def _deepest_relative_import(file: Path) -> int:
    """Return the most dots that start one of the file's imports."""
    tree = ast.parse(file.read_bytes(), file.name)
    return max((node.level for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)), default=0)


def _python_finds(file: Path, root: Path) -> bool:
    """True if the file's name below `root` leads Python there, and not to another module. Nothing is imported."""
    outermost = root / file.relative_to(root).parts[0]
    if "." in file.stem:
        return False
    try:
        spec = importlib.util.find_spec(outermost.stem)
    except ValueError:  # the name is `__main__`
        return False
    if spec is None:
        return False
    locations = spec.submodule_search_locations or [spec.origin or ""]
    return any(Path(location).resolve() == outermost for location in locations)


def _import_in_new_package(file: Path, packages_needed: int) -> ModuleType:
    """Import a file that has no usable name, in a package that is made up for a folder above it."""
    folder = file.parents[max(packages_needed - 1, 0)]
    package = importlib.machinery.ModuleSpec(f"_promptreg_{next(_package_numbers)}", None)
    package.submodule_search_locations = [str(folder)]
    sys.modules[package.name] = importlib.util.module_from_spec(package)
    name = ".".join([package.name, *file.parent.relative_to(folder).parts, file.stem.replace(".", "_")])
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    spec.loader.exec_module(module)
    return module


@functools.cache
def _compile_inline(source: str, parameters: tuple[str, ...]) -> Any:
    """Make a function of an expression or a function's body.

    The two are joined as syntax trees, since indenting the text would change its strings.
    """
    body = ast.parse(textwrap.dedent(source).strip(), "the code").body
    if len(body) == 1 and isinstance(body[0], ast.Expr):
        body = [ast.copy_location(ast.Return(body[0].value), body[0])]
    module = ast.parse(f"import json, math\ndef main({', '.join(parameters)}): pass")
    function = module.body[-1]
    assert isinstance(function, ast.FunctionDef)
    function.body = body
    names: dict[str, Any] = {"__file__": os.path.abspath("inline.py")}
    exec(compile(module, "the code", "exec"), names)
    return names["main"]
