"""Where a JavaScript or TypeScript file declares each name, and where it changes one.

What a node holds is cached, since every symbol of a file asks for it.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from promptreg.prompts.symbols.javascript.tree import (
    FUNCTIONS,
    bare,
    children_of,
    code_of,
    descendants,
    path_of,
    sole_return,
)

_HOLDERS = ("program", "statement_block", "class_body", "object")
_DECLARATIONS = ("lexical_declaration", "variable_declaration")
_CHANGING_METHOD = re.compile(r"\.(push|unshift|splice|pop|shift|sort|reverse|fill)$")
_MERGING_FUNCTION = re.compile(r"(Object|Reflect)\.(assign|set|definePropert\w+)|(_\.)?(merge|assign|extend)")


class MemberChange(NamedTuple):
    """An `expression` that changes what the `path` leads to from its `holder`."""

    holder: Node
    path: list[str]
    expression: Node


def holder_of(node: Node) -> Node | None:
    """Return what holds a node's members: its body, a call's object of options, or the node itself."""
    while True:
        node = bare(node)
        body = node.child_by_field_name("body")
        if node.type == "await_expression":
            node = children_of(node)[0]
        elif body and node.type in (*FUNCTIONS, "class_declaration", "class"):
            node = body
        else:
            break
    if node.type in ("call_expression", "new_expression"):
        arguments = children_of(node.child_by_field_name("arguments"))
        options = [argument for argument in arguments if argument.type == "object"]
        return options[-1] if options else None
    return node if node.type in _HOLDERS else None


def _parts(holder: Node | None) -> Iterator[Node]:
    """Yield a holder's statements or properties, with each name of a declaration by itself."""
    for child in children_of(holder):
        declared = child.child_by_field_name("declaration") or child
        if declared.type in _DECLARATIONS:
            yield from children_of(declared)
        else:
            yield declared


@functools.lru_cache(maxsize=256)
def members_of(node: Node) -> dict[str, Node]:
    """Return the names that a file, block, class, object or function holds, or those of a call's object of options."""
    holder = holder_of(node)
    is_class = holder is not None and holder.type == "class_body"
    declared: dict[str, Node] = {}
    assigned: dict[str, Node] = {}
    for part in _parts(holder):
        key = part.child_by_field_name("name") or part.child_by_field_name("key")
        value = part if part.type in (*FUNCTIONS, "class_declaration") else part.child_by_field_name("value")
        if part.type == "export_statement" and value:
            declared["default"] = value
        elif key and value and not key.type.endswith(("_pattern", "computed_property_name")):
            declared[code_of(key).strip("'\"")] = value
        elif part.type == "shorthand_property_identifier":
            declared[code_of(part)] = part
        elif part.type == "expression_statement":
            for path, right in _assignments(children_of(part), "exports"):
                assigned[".".join(path)] = right
        if is_class and part.type == "method_definition":
            for path, right in _assignments(descendants(part), "this"):
                if len(path) == 2:
                    assigned[path[1]] = right
    return declared | {name: value for name, value in assigned.items() if name not in declared}


def reachable_members(node: Node) -> dict[str, Node]:
    """Return a node's members and, for a function, those of the object or call that it returns."""
    members = members_of(node)
    function = bare(node)
    returned = sole_return(function) if function.type in FUNCTIONS else None
    if not returned:
        return members
    return members | {name: value for name, value in members_of(returned).items() if name not in members}


def _assignments(nodes: Iterable[Node], owner: str) -> Iterator[tuple[list[str], Node]]:
    """Yield the path and the value of each `owner = …` or `owner.name = …` among the nodes."""
    for node in nodes:
        if node.type != "assignment_expression":
            continue
        left, *_, right = children_of(node)
        path = path_of(left)
        if "[" not in code_of(left) and len(path) in (1, 2) and path[0] == owner:
            yield path, right


def bound_by(pattern: Node | None) -> Iterator[Node]:
    """Yield what a pattern or a list of parameters assigns to, without its keys, types and defaults."""
    if not pattern:
        return
    if pattern.type.endswith(("assignment_pattern", "pair_pattern", "_parameter")):
        field = pattern.child_by_field_name
        yield from bound_by(field("pattern") or field("left") or field("value"))
    elif pattern.type in ("object_pattern", "array_pattern", "rest_pattern", "formal_parameters"):
        for child in children_of(pattern):
            yield from bound_by(child)
    else:
        yield pattern


@functools.lru_cache(maxsize=256)
def _declared(scope: Node) -> dict[str, Node]:
    """Return each name that a block, function, loop or `catch` declares, with its declaration."""
    field = scope.child_by_field_name
    if scope.type in ("program", "statement_block", "for_statement", "switch_case"):
        return {code_of(name): part for part in _parts(scope) for name in bound_by(part.child_by_field_name("name"))}
    parameters = field("parameters") or field("parameter")
    pattern = field("left") if scope.type == "for_in_statement" else parameters
    return {code_of(name): scope for name in bound_by(pattern)}


def home_of(node: Node, name: str) -> Node | None:
    """Return what declares a name, as seen from a node. None for an import, and for what the file does not declare."""
    scope = node.parent
    while scope:
        declaration = _declared(scope).get(name)
        if declaration:
            value = code_of(declaration.child_by_field_name("value"))
            is_import = value.startswith(("require(", "await import("))
            return None if is_import else scope
        scope = scope.parent
    return None


def changes_in(root: Node) -> Iterator[MemberChange]:
    """Yield each change that a file makes to a name or to what it holds."""
    for node in descendants(root):
        for target in changed_by(node):
            path = path_of(target)
            if not path:
                continue
            if path[0] != "this":
                yield MemberChange(home_of(node, path[0]) or root, path, node)
                continue
            owner = _owner_of_this(node)
            yield MemberChange(owner, path[1:], node) if owner else MemberChange(root, path, node)


def changed_by(node: Node) -> list[Node]:
    """Return the expressions that a node assigns to, deletes, or changes with a call."""
    field = node.child_by_field_name
    if node.type.endswith("assignment_expression"):
        return list(bound_by(field("left")))
    is_deletion = node.type == "unary_expression" and code_of(field("operator")) == "delete"
    if is_deletion or node.type == "update_expression":
        argument = field("argument")
        return [argument] if argument else []
    function = field("function") if node.type == "call_expression" else None
    if not function:
        return []
    owner = function.child_by_field_name("object")
    if owner and _CHANGING_METHOD.search(code_of(function)):
        return [owner]
    if _MERGING_FUNCTION.fullmatch(code_of(function)):
        return children_of(field("arguments"))[:1]
    return []


def _owner_of_this(node: Node) -> Node | None:
    owner = node.parent
    while owner and owner.type not in ("class_body", "object"):
        owner = owner.parent
    return owner


def replacer_of(member: Node) -> Node | None:
    """Return a later spread, computed key or merged object, which may replace an object's member."""
    holder = member.parent
    if holder and holder.type == "pair":
        holder = holder.parent
    if not holder or holder.type != "object":
        return None
    return next((node for node in _replacers_in(holder) if node.start_byte > member.start_byte), None)


@functools.lru_cache(maxsize=256)
def _replacers_in(holder: Node) -> list[Node]:
    replacers = [child for child in children_of(holder) if code_of(child).startswith(("...", "["))]
    arguments = holder.parent
    if arguments and arguments.type == "arguments" and arguments.parent:
        function = arguments.parent.child_by_field_name("function")
        if _MERGING_FUNCTION.fullmatch(code_of(function)):
            replacers += children_of(arguments)
    return replacers
