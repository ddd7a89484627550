"""Which statement of a Python file gives a name its value, where that can be told without running it."""

import ast
from collections.abc import Sequence
from typing import Any

from promptreg.prompts.symbols.python.scopes import Position, Scope, members_of, position_of
from promptreg.prompts.symbols.text import Text
from promptreg.prompts.symbols.values import DynamicError


def number_in(scope: Scope, name: str) -> Text | None:
    """Return a name's text if it is set once, to a number."""
    match scope.bindings.get(name):
        case [ast.Assign(value=ast.Constant(value=number)) | ast.AnnAssign(value=ast.Constant(value=number))]:
            if isinstance(number, int | float):
                return Text(str(number))
    return None


def last_binding(scope: Scope, name: str, keys: Sequence[str], before: Position | None) -> Any:
    """Return the statement that gives a name its final value, unless that depends on what runs."""
    if scope.imports(name):
        raise KeyError(name)
    own = scope.bindings[name]
    star_imports = [node for node in scope.bindings.get("*", []) if position_of(node) > position_of(own[-1])]
    bindings: list[Any] = own + star_imports
    if before is not None:
        bindings = [node for node in bindings if position_of(node) < before]
    if keys:  # a change to another attribute does not matter
        bindings = [node for node in bindings if not isinstance(node, ast.Attribute) or node.attr == keys[0]]
    if not bindings:
        raise KeyError(name)
    # The one statement that sets it may stand in a `with` or `try`.
    is_set_once = len(bindings) == 1 and isinstance(bindings[0], ast.Assign | ast.AnnAssign)
    nested = [node for node in bindings if node not in scope.statements]
    if nested and not is_set_once:
        raise DynamicError(f"whether and how {name} is changed here", nested[0].lineno)
    return bindings[-1]


def block_of(statement: ast.stmt, scope: Scope) -> list[ast.stmt]:
    """Return the statements that run together with this one: those of its function, `if`, loop, `with` or `try`."""
    blocks = (value for node in ast.walk(scope.node) for _, value in ast.iter_fields(node) if isinstance(value, list))
    return next(block for block in blocks if statement in block)


def member_of(node: ast.expr, key: str) -> ast.expr:
    """Return a dict's item or a call's argument, unless a later `**` or computed key may replace it."""
    member = members_of(node)[key]
    if isinstance(node, ast.Dict):
        for other_key, item in zip(node.keys, node.values, strict=True):
            if not isinstance(other_key, ast.Constant) and position_of(item) > position_of(member):
                raise DynamicError(f"whether {key} is replaced here", item.lineno)
    return member
