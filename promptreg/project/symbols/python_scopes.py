"""Where a Python file gives each name its value, and where it changes one."""

import ast
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
_CHANGERS = ("append", "extend", "insert", "update", "pop", "popitem", "remove", "clear", "sort", "reverse")


class Scope:
    """A module, class or function, with each statement in it that gives a name its value or changes what it holds."""

    def __init__(self, node: ast.Module | ast.ClassDef | Function, outer: "Scope | None" = None) -> None:
        self.node = node
        self.outer = outer
        self.bindings: dict[str, list[ast.AST]] = {}
        self.methods: dict[ast.AST, Function] = {}  # of a class: the method in which each `self.name = …` stands
        self.parameters = (
            {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
            if isinstance(node, Function)
            else set()
        )
        for statement in node.body:
            for name, binding in _bindings(statement):
                self.bindings.setdefault(name, []).append(binding)
            if isinstance(node, ast.ClassDef) and isinstance(statement, Function):
                for name, binding in _attributes(statement):
                    self.bindings.setdefault(name, []).append(binding)
                    self.methods[binding] = statement

    def owns(self, name: str) -> bool:
        """False for a name from further out, which is at most changed here."""
        bindings = self.bindings.get(name, [])
        if isinstance(self.node, ast.Module):
            return not all(map(_is_change, bindings))
        return not all(map(_is_change, bindings)) and not any(isinstance(node, ast.Global) for node in bindings)

    def imports(self, name: str) -> bool:
        return all(isinstance(node, ast.alias) or _is_change(node) for node in self.bindings[name])

    def home_of(self, name: str) -> "Scope | None":
        """The scope that gives a name its value. A class's names are not seen from inside its functions."""
        scope: Scope | None = self
        while scope and name not in scope.parameters:
            if scope.owns(name) and (scope is self or not isinstance(scope.node, ast.ClassDef)):
                return scope
            scope = scope.outer
        return None


def _is_change(binding: ast.AST) -> bool:
    return isinstance(binding, ast.Attribute) or (isinstance(binding, ast.Name) and isinstance(binding.ctx, ast.Load))


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    match node:
        case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
            yield node.name, node
            inner = Scope(node)
            for name, bindings in inner.bindings.items():
                is_outer = not inner.owns(name) and name not in inner.parameters
                for binding in bindings:
                    if isinstance(binding, ast.Global) or (is_outer and _is_change(binding)):
                        yield from [] if binding in inner.methods else [(name, binding)]
                    elif isinstance(binding, ast.Nonlocal):
                        yield name, ast.copy_location(ast.Name(name, ast.Load()), binding)
        case ast.Global(names=names) | ast.Nonlocal(names=names):
            yield from ((name, node) for name in names)
        case ast.alias():
            yield (node.asname or node.name).partition(".")[0], node
        case ast.Assign() | ast.AugAssign() | ast.AnnAssign():
            for target in _targets(node):
                yield from [(target.id, node)] if isinstance(target, ast.Name) else _bindings(target)
            yield from _bindings(node.value) if node.value else []
        case ast.Name(ctx=ast.Store() | ast.Del()):
            yield node.id, node
        case ast.comprehension():  # its variables are its own
            yield from _bindings(node.iter)
        case _:
            if isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
                yield node.name, node
            yield from _change(node)
            for child in ast.iter_child_nodes(node):
                yield from _bindings(child)


def _targets(node: ast.Assign | ast.AugAssign | ast.AnnAssign) -> list[ast.expr]:
    return (node.targets if isinstance(node, ast.Assign) else [node.target]) if node.value else []


def _change(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """The name whose contents the node changes, as `name.attribute` if it changes only that."""
    changed: ast.expr
    match node:
        case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
            changed = node
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _CHANGERS:
            changed = owner
        case ast.Call(func=ast.Name(id="setattr"), args=[owner, ast.Constant(value=str(name)), _]):
            changed = ast.copy_location(ast.Attribute(owner, name, ast.Store()), node)
        case ast.Call(func=ast.Name(id="setattr"), args=[owner, *_]):
            changed = owner
        case _:
            return
    step = changed
    while isinstance(changed, ast.Attribute | ast.Subscript):
        step = changed
        changed = changed.value
    if isinstance(changed, ast.Name):
        yield changed.id, step if isinstance(step, ast.Attribute) else changed


def _attributes(method: Function) -> Iterator[tuple[str, ast.AST]]:
    """What a method assigns to, or changes in, the attributes of `self` or `cls`."""
    statements = dict[ast.AST, ast.AST]()
    for node in ast.walk(method):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            statements |= dict.fromkeys(_targets(node), node)
        for name, step in _change(node):
            if name in ("self", "cls") and isinstance(step, ast.Attribute):
                yield step.attr, statements.get(step) or ast.copy_location(ast.Name(step.attr, ast.Load()), step)
