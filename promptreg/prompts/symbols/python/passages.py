"""Finding the texts that are written anywhere in a Python file."""

import ast
from collections.abc import Iterator

from promptreg.prompts.symbols.passages import CONTENT_KEYS, FORMATTED, RETURNED, ROLES, Passage, Surroundings
from promptreg.prompts.symbols.python.names import last_name, path_of
from promptreg.prompts.symbols.python.outline import is_for_people
from promptreg.prompts.symbols.python.scopes import FunctionNode, Scope, members_of

TEXT_METHODS = ("strip", "lstrip", "rstrip", "removeprefix", "removesuffix", "replace")

Part = tuple[ast.AST, Surroundings]


def passages_in(node: ast.AST, scope: Scope, around: Surroundings) -> Iterator[Passage]:
    """Yield the texts in a piece of code, in the order of the file. A passage's node is an expression and its scope."""
    if is_for_people(node):
        return
    if isinstance(node, ast.expr) and (_is_text(node) or _is_list_of_lines(node)):
        yield Passage(around, node.lineno, _words(node), (node, scope))
    elif isinstance(node, ast.ClassDef | FunctionNode):
        inside = around.within(node.name)
        for name, default in _defaults(node):
            yield from passages_in(default, scope, inside.labelled(name))
        for statement in node.body:
            yield from passages_in(statement, scope.inner(node), inside)
    else:
        for part, surroundings in _parts(node, scope, around):
            yield from passages_in(part, scope, surroundings)


def _parts(node: ast.AST, scope: Scope, around: Surroundings) -> Iterator[Part]:
    match node:
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target) | ast.AugAssign(target=target):
            name = (path_of(target) or [last_name(target)])[-1]
            if node.value:
                is_owner = not isinstance(scope.node, FunctionNode) and isinstance(node.value, ast.Call | ast.Dict)
                holder = around.within(name) if is_owner and not _is_text(node.value) else around
                yield node.value, holder.of_statement(name)
        case ast.Return(value=ast.expr() as value):
            yield value, around.of_statement(RETURNED)
        case ast.Call(func=ast.Attribute(value=text, attr="format")) if _is_text(text):
            yield text, around.labelled(FORMATTED)
        case ast.Call(func=function, args=arguments):
            called = around.labelled(last_name(function))
            yield function, around
            yield from ((argument, called) for argument in arguments)
            yield from _members(node, called)
        case ast.Dict(keys=keys, values=values):
            yield from _members(node, around)
            computed = [value for key, value in zip(keys, values, strict=True) if not isinstance(key, ast.Constant)]
            yield from ((value, around) for value in computed)
        case ast.Tuple(elts=[ast.Constant(value=role), content]) if role in ROLES:
            yield content, around.labelled(str(role))
        case ast.IfExp(body=body, orelse=other):
            yield body, around
            yield other, around
        case ast.Compare() | ast.Subscript():  # their texts are keys
            pass
        case _:
            yield from ((child, around) for child in ast.iter_child_nodes(node))


def _members(node: ast.Call | ast.Dict, around: Surroundings) -> Iterator[Part]:
    """Yield keyword arguments or items, each labelled with its key. A message's content is labelled with its role."""
    members = members_of(node)
    role = members.get("role")
    for key, member in members.items():
        if key in CONTENT_KEYS and isinstance(role, ast.Constant) and role.value in ROLES:
            yield member, around.labelled(str(role.value))
        elif key in CONTENT_KEYS and (isinstance(node, ast.Call) or "type" in members):
            yield member, around
        else:
            yield member, around.labelled(key)


def _defaults(node: ast.ClassDef | FunctionNode) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(node, ast.ClassDef):
        return
    positional = node.args.posonlyargs + node.args.args
    with_default = positional[len(positional) - len(node.args.defaults) :] + node.args.kwonlyargs
    for parameter, default in zip(with_default, node.args.defaults + node.args.kw_defaults, strict=True):
        if default:
            yield parameter.arg, default


def _is_text(node: ast.expr) -> bool:
    """True for a literal, and for what is made of one by adding, joining or tidying."""
    match node:
        case ast.Constant(value=str()) | ast.JoinedStr():
            return True
        case ast.BinOp(left=left, op=ast.Add() | ast.Mod() | ast.Mult(), right=right):
            return _is_text(right) or _is_text(left)
        case ast.Call(func=function, args=[text]) if last_name(function) in ("dedent", "cleandoc"):
            return _is_text(text)
        case ast.Call(func=ast.Attribute(attr="join"), args=[ast.List(elts=items) | ast.Tuple(elts=items)]):
            return any(map(_is_text, items))
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in TEXT_METHODS:
            return _is_text(owner)
    return False


def _is_list_of_lines(node: ast.expr) -> bool:
    return isinstance(node, ast.List) and len(node.elts) > 1 and all(map(_is_text, node.elts))


def _words(node: ast.AST) -> str:
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) else ""
    if isinstance(node, ast.FormattedValue):
        return "{}"
    return " ".join(filter(None, map(_words, ast.iter_child_nodes(node))))
