"""Listing the names in a Python file that could hold a prompt."""

import ast
from collections.abc import Iterator

from promptreg.prompts.symbols.python.scopes import FunctionNode, Scope, members_of, sole_return


def names_in(scope: Scope, prefix: str = "") -> Iterator[tuple[str, int]]:
    """Yield each symbol that a module, class or function holds, with its line."""
    for name, bindings in scope.bindings.items():
        definitions = (
            node for node in bindings if isinstance(node, ast.ClassDef | FunctionNode | ast.Assign | ast.AnnAssign)
        )
        definition = next(definitions, None)
        if isinstance(definition, ast.ClassDef | FunctionNode):
            yield from names_in(scope.inner(definition), f"{prefix}{name}.")
        if definition is None or isinstance(definition, ast.ClassDef):
            continue
        value = sole_return(definition) if isinstance(definition, FunctionNode) else definition.value
        if value:
            yield prefix + name, definition.lineno
            yield from _member_names(value, f"{prefix}{name}.")


def _member_names(node: ast.expr, prefix: str) -> Iterator[tuple[str, int]]:
    for key, member in members_of(node).items():
        yield prefix + key, member.lineno
        yield from _member_names(member, f"{prefix}{key}.")


def last_name(node: ast.expr) -> str:
    """Return the `name` of `name` or `owner.name`, and nothing for any other expression."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def path_of(node: ast.expr) -> list[str]:
    """Return the name and keys of `a.b["c"]`, or nothing if a part of it is computed."""
    match node:
        case ast.Name(id=name):
            return [name]
        case ast.Attribute(value=owner, attr=key) | ast.Subscript(value=owner, slice=ast.Constant(value=key)):
            path = path_of(owner)
            return [*path, str(key)] if path else []
    return []
