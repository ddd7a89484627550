"""Where a Python file gives each name its value, and where it changes one."""

import ast
import bisect
import functools
from collections.abc import Iterator

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
Position = tuple[int, int]  # a line and a column
CHANGING_METHODS = ("append", "extend", "insert", "update", "pop", "popitem", "remove", "clear", "sort", "reverse")


class Scope:
    """A module, class or function, with each statement in it that gives a name its value or changes what it holds."""

    def __init__(self, node: ast.Module | ast.ClassDef | FunctionNode, outer: "Scope | None" = None) -> None:
        self.node = node
        self.outer = outer
        self.bindings: dict[str, list[ast.AST]] = {}
        self.methods: dict[ast.AST, FunctionNode] = {}  # of a class: the method in which each `self.name = …` stands
        self.statements = set(node.body)
        self.parameters: set[str] = set()
        if isinstance(node, FunctionNode):
            self.parameters = {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
        self._inner_scopes: dict[ast.AST, Scope] = {}
        for statement in node.body:
            for name, binding in _bindings(statement):
                self.bindings.setdefault(name, []).append(binding)
            if isinstance(node, ast.ClassDef) and isinstance(statement, FunctionNode):
                for name, binding in _attributes(statement):
                    self.bindings.setdefault(name, []).append(binding)
                    self.methods[binding] = statement

    def inner(self, node: ast.ClassDef | FunctionNode) -> "Scope":
        """Return the scope of a class or function in this one. It is read once, for all the symbols in it."""
        if node not in self._inner_scopes:
            self._inner_scopes[node] = Scope(node, self)
        return self._inner_scopes[node]

    def start_of_statement(self, node: ast.expr) -> Position:
        """Return where the statement of this scope starts that holds the node."""
        started = bisect.bisect_right(self.node.body, position_of(node), key=position_of)
        return position_of(self.node.body[started - 1] if started else node)

    def owns(self, name: str) -> bool:
        """Return False for a name from further out, which is at most changed here."""
        bindings = self.bindings.get(name, [])
        if all(_is_change(binding) for binding in bindings):
            return False
        is_declared_global = any(isinstance(binding, ast.Global) for binding in bindings)
        return isinstance(self.node, ast.Module) or not is_declared_global

    def imports(self, name: str) -> bool:
        """Return whether a name gets its value only by an import."""
        return all(isinstance(node, ast.alias) or _is_change(node) for node in self.bindings[name])

    def home_of(self, name: str) -> "Scope | None":
        """Return the scope that gives a name its value. A class's names are not seen from inside its functions."""
        scope: Scope | None = self
        while scope and name not in scope.parameters:
            if scope.owns(name) and (scope is self or not isinstance(scope.node, ast.ClassDef)):
                return scope
            scope = scope.outer
        return None


def position_of(node: ast.AST) -> Position:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


@functools.lru_cache(maxsize=256)
def members_of(node: ast.expr | None) -> dict[str, ast.expr]:
    """Return a dict's items or a call's keyword arguments, as in `Agent(instructions="…")`."""
    if isinstance(node, ast.Await):
        node = node.value
    if isinstance(node, ast.Call):
        return {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
    if isinstance(node, ast.Dict):
        items = zip(node.keys, node.values, strict=True)
        return {str(key.value): value for key, value in items if isinstance(key, ast.Constant)}
    return {}


@functools.lru_cache(maxsize=256)
def sole_return(function: FunctionNode) -> ast.expr | None:
    """Return the expression that a function returns, if it does so only once, at its end."""
    returns = [node for node in ast.walk(function) if isinstance(node, ast.Return)]
    if len(returns) != 1 or returns[0] is not function.body[-1]:
        return None
    return returns[0].value


def _is_change(binding: ast.AST) -> bool:
    """Return whether a binding changes what a name holds, and gives it no new value."""
    return isinstance(binding, ast.Attribute) or (isinstance(binding, ast.Name) and isinstance(binding.ctx, ast.Load))


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Yield each name that a statement gives a value or changes, with the node that does it."""
    match node:
        case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
            yield node.name, node
            yield from _outer_bindings(Scope(node))
        case ast.Global(names=names) | ast.Nonlocal(names=names):
            yield from ((name, node) for name in names)
        case ast.alias():
            yield (node.asname or node.name).partition(".")[0], node
        case ast.Assign() | ast.AugAssign() | ast.AnnAssign():
            for target in _targets(node):
                if isinstance(target, ast.Name):
                    yield target.id, node
                else:
                    yield from _bindings(target)
            if node.value:
                yield from _bindings(node.value)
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


def _outer_bindings(inner: Scope) -> Iterator[tuple[str, ast.AST]]:
    """Yield what a class or function does to the names of the scopes around it."""
    for name, bindings in inner.bindings.items():
        is_outer = not inner.owns(name) and name not in inner.parameters
        for binding in bindings:
            if binding in inner.methods:
                continue
            if isinstance(binding, ast.Global) or (is_outer and _is_change(binding)):
                yield name, binding
            elif isinstance(binding, ast.Nonlocal):
                yield name, _change_of(name, binding)


def _change_of(name: str, place: ast.AST) -> ast.Name:
    """Make a binding that says only that the name is changed at that place."""
    return ast.copy_location(ast.Name(name, ast.Load()), place)


def _targets(node: ast.Assign | ast.AugAssign | ast.AnnAssign) -> list[ast.expr]:
    if not node.value:  # only a type is declared
        return []
    return node.targets if isinstance(node, ast.Assign) else [node.target]


def _change(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Yield the name whose contents a node changes, with `name.attribute` if it changes only that."""
    changed: ast.expr
    match node:
        case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
            changed = node
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in CHANGING_METHODS:
            changed = owner
        case ast.Call(func=ast.Name(id="setattr"), args=[owner, ast.Constant(value=str(name)), _]):
            changed = ast.copy_location(ast.Attribute(owner, name, ast.Store()), node)
        case ast.Call(func=ast.Name(id="setattr"), args=[owner, *_]):
            changed = owner
        case _:
            return
    member = changed
    while isinstance(changed, ast.Attribute | ast.Subscript):
        member = changed
        changed = changed.value
    if isinstance(changed, ast.Name):
        yield changed.id, member if isinstance(member, ast.Attribute) else changed


def _attributes(method: FunctionNode) -> Iterator[tuple[str, ast.AST]]:
    """Yield what a method assigns to, or changes in, the attributes of `self` or `cls`."""
    statements: dict[ast.AST, ast.AST] = {}
    for node in ast.walk(method):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            statements |= dict.fromkeys(_targets(node), node)
        for name, member in _change(node):
            if name in ("self", "cls") and isinstance(member, ast.Attribute):
                yield member.attr, statements.get(member) or _change_of(member.attr, member)
