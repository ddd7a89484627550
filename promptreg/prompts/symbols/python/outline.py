"""Making the outline of a Python file."""

import ast
from collections.abc import Iterator, Sequence

from promptreg.prompts.symbols.outline import (
    LOGGING_CALL,
    TOP_LEVEL,
    WHOLE_FILE,
    Argument,
    Content,
    Definition,
    Import,
    Outline,
    Reference,
    assignment,
    content_of,
)
from promptreg.prompts.symbols.python.names import last_name, path_of
from promptreg.prompts.symbols.python.scopes import CHANGING_METHODS, FunctionNode, members_of


def outline_of(module: ast.AST) -> Outline:
    outline = Outline()
    waiting = [(module, WHOLE_FILE)]
    while waiting:
        node, scope = waiting.pop()
        for definition in _definitions(node, scope):
            outline.add(definition)
        if isinstance(node, ast.Call):
            outline.arguments += _arguments(node)
        inner = _lines_of(node) if isinstance(node, FunctionNode) else scope
        waiting += [(child, inner) for child in reversed(list(ast.iter_child_nodes(node)))]
    return outline


def _lines_of(function: FunctionNode) -> range:
    return range(function.lineno, (function.end_lineno or function.lineno) + 1)


def _definitions(node: ast.AST, scope: range) -> Iterator[Definition]:
    match node:
        case ast.Import(names=aliases):
            for alias in aliases:
                module = alias.name if alias.asname else alias.name.partition(".")[0]
                yield Definition(alias.asname or module, node.lineno, scope, imported=Import(module))
        case ast.ImportFrom(names=aliases):
            module = "." * node.level + (node.module or "")
            for alias in aliases:
                yield Definition(alias.asname or alias.name, node.lineno, scope, imported=Import(module, (alias.name,)))
        case ast.ClassDef():
            yield Definition(node.name, node.lineno, scope, content_in(node.body))
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            yield Definition(node.name, node.lineno, scope, content_in(node.body))
            yield from _parameters(node)
        case ast.Assign(targets=targets, value=value):
            for target in targets:
                yield from _assigned(target, [value], scope)
        case ast.AugAssign() | ast.AnnAssign() | ast.NamedExpr() if node.value:
            yield from _assigned(node.target, [node.value], scope)
        case ast.For() | ast.AsyncFor():
            yield from _assigned(node.target, [node.iter], scope)
        case ast.withitem(optional_vars=ast.expr() as target):
            yield from _assigned(target, [node.context_expr], scope)
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in CHANGING_METHODS:
            yield from _assigned(owner, [*node.args, *node.keywords], scope)


def _parameters(function: FunctionNode) -> Iterator[Definition]:
    """Yield a definition for each parameter, whose content is its default."""
    arguments = function.args
    positional = arguments.posonlyargs + arguments.args
    defaults: dict[ast.arg, ast.expr | None] = dict(zip(positional[::-1], arguments.defaults[::-1], strict=False))
    defaults.update(zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True))
    given = [parameter for parameter in positional if parameter.arg not in ("self", "cls")]
    for parameter in positional + arguments.kwonlyargs:
        default = defaults.get(parameter)
        content = content_in([default] if default else [])
        position = given.index(parameter) if parameter in given else None
        yield Definition(parameter.arg, parameter.lineno, _lines_of(function), content, position=position)


def _assigned(target: ast.expr, values: Sequence[ast.AST], scope: range) -> Iterator[Definition]:
    if isinstance(target, ast.Tuple | ast.List):
        for item in target.elts:
            yield from _assigned(item, values, scope)
        return
    while isinstance(target, ast.Subscript | ast.Starred):
        target = target.value
    reference = _reference(target)
    if reference:
        yield assignment(reference, target.lineno, scope, content_in(values))


def _arguments(call: ast.Call) -> Iterator[Argument]:
    callee = frozenset(last_name(part) for part in ast.walk(call.func) if isinstance(part, ast.expr))
    for keyword in call.keywords:
        yield Argument(callee, keyword.arg, keyword.lineno, content_in([keyword.value]))
    for position, argument in enumerate(call.args):
        members = members_of(argument) if isinstance(argument, ast.Dict) else {}
        for key, member in members.items():
            yield Argument(callee, key, member.lineno, content_in([member]))
        if not members:
            yield Argument(callee, position, argument.lineno, content_in([argument]))


def _reference(node: ast.AST) -> Reference | None:
    """Return the reference that `a.b` is. An attribute of `self` counts as a name of the whole file."""
    if not isinstance(node, ast.Name | ast.Attribute):
        return None
    keys = tuple(path_of(node))
    if len(keys) > 1 and keys[0] in ("self", "cls"):
        return Reference(keys[1:], TOP_LEVEL)
    return Reference(keys, node.lineno) if keys else None


def content_in(nodes: Sequence[ast.AST]) -> Content:
    literals = []
    references = []
    looks_up = False
    waiting = list(reversed(nodes))
    while waiting:
        node = waiting.pop()
        reference = _reference(node)
        if reference:
            references.append(reference)
        elif isinstance(node, ast.Constant) and type(node.value) in (str, int, float):
            literals.append(str(node.value))
        elif not is_for_people(node):
            looks_up = looks_up or isinstance(node, ast.Call | ast.Subscript)
            waiting += reversed(list(ast.iter_child_nodes(node)))
    return content_of(literals, references, looks_up=looks_up)


def is_for_people(node: ast.AST) -> bool:
    """True for a docstring, an error or a line of a log, whose words reach no model."""
    match node:
        case ast.Raise() | ast.Assert() | ast.Expr(value=ast.Constant()):
            return True
        case ast.Call(func=function):
            return bool(LOGGING_CALL.fullmatch(".".join(path_of(function))))
    return False
