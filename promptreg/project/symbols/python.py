"""Constants of a Python file, from its syntax tree."""

import ast
import contextlib
import inspect
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from promptreg.errors import ProjectError
from promptreg.project.symbols.values import DynamicError, Symbols, Text, Value, joined, step_into, steps_of
from promptreg.text import clip

_FUNCTIONS: dict[str, Callable[[str], str]] = {"dedent": textwrap.dedent, "cleandoc": inspect.cleandoc}
_METHODS = ("strip", "lstrip", "rstrip", "removeprefix", "removesuffix", "replace")
_Function = ast.FunctionDef | ast.AsyncFunctionDef


class _Scope:
    """A module, class or function, with each statement in it that gives a name its value or changes what it holds."""

    def __init__(self, node: ast.Module | ast.ClassDef | _Function, outer: "_Scope | None" = None) -> None:
        self.node, self.outer = node, outer
        self.bindings: dict[str, list[ast.AST]] = {}
        self.parameters = (
            {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
            if isinstance(node, _Function)
            else set()
        )
        for statement in node.body:
            for name, binding in _bindings(statement):
                self.bindings.setdefault(name, []).append(binding)

    def home_of(self, name: str) -> "_Scope | None":
        """The scope that gives a name its value. A class's names are not seen from inside its functions."""
        scope: _Scope | None = self
        while scope and name not in scope.parameters:
            if name in scope.bindings and (scope is self or not isinstance(scope.node, ast.ClassDef)):
                return scope
            scope = scope.outer
        return None


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    if isinstance(node, ast.ClassDef | _Function):
        yield node.name, node
        for declared in (inner for inner in ast.walk(node) if isinstance(inner, ast.Global)):
            yield from ((name, declared) for name in declared.names)
    elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target]) if node.value else []:
            yield from [(target.id, node)] if isinstance(target, ast.Name) else _bindings(target)
    elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.value.id, node
    elif isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        yield from ((name.id, name) for name in ast.walk(node.value) if isinstance(name, ast.Name))
    elif (
        isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call) and isinstance(call.func, ast.Attribute)
    ):
        if isinstance(call.func.value, ast.Name) and call.func.attr in ("append", "extend", "insert", "update", "pop"):
            yield call.func.value.id, node
    elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id, node
    else:
        for child in ast.iter_child_nodes(node):
            yield from _bindings(child)


class Reader(Symbols):
    def __init__(self, path: str, text: str) -> None:
        super().__init__(path, text)
        try:
            with warnings.catch_warnings(action="ignore"):  # such as an invalid escape, which Python still accepts
                self._module = _Scope(ast.parse(text))
        except (SyntaxError, RecursionError) as error:
            version = f"{sys.version_info.major}.{sys.version_info.minor}"
            problem, line = getattr(error, "msg", "it is nested too deeply"), getattr(error, "lineno", None) or 1
            raise ProjectError(
                f"{path}:{line}: bad Python: {problem}. Mend it or, if it needs a Python newer than {version}, "
                "install promptreg in that."
            ) from None

    def names(self) -> dict[str, int]:
        def within(scope: _Scope, prefix: str) -> Iterator[tuple[str, int]]:
            for name, (binding, *_) in scope.bindings.items():
                if isinstance(binding, ast.ClassDef | _Function):
                    yield from within(_Scope(binding, scope), f"{prefix}{name}.")
                if isinstance(binding, ast.Assign | ast.AnnAssign) or (
                    isinstance(binding, _Function) and _sole_return(binding)
                ):
                    yield prefix + name, binding.lineno
                if isinstance(binding, ast.Assign | ast.AnnAssign):
                    yield from ((f"{prefix}{name}.{key}", node.lineno) for key, node in _members(binding.value).items())

        return dict(within(self._module, ""))

    def _value(self, name: str) -> Value:
        first, *rest = steps_of(name) or [""]
        return self._named(self._module, first, rest)

    def _named(self, scope: _Scope, name: str, steps: Sequence[str], before: int | None = None) -> Value:
        """`before` leaves out the statements from that line on, for a name that is used to give itself a value."""
        bindings: list[Any] = [
            node for node in scope.bindings[name] if before is None or getattr(node, "lineno", 0) < before
        ]
        bindings = [
            node for node in bindings if not (steps and isinstance(node, ast.Attribute) and node.attr != steps[0])
        ]
        unclear = next((node for node in bindings if node not in scope.node.body or isinstance(node, ast.Expr)), None)
        # The one statement that sets it may stand in a `with` or `try`; any more, and it depends on what runs.
        if unclear and (bindings[1:] or not isinstance(unclear, ast.Assign | ast.AnnAssign)):
            raise DynamicError(f"whether and how {name} is changed here", unclear.lineno)
        if not bindings:
            raise KeyError(name)
        last = bindings[-1]
        if isinstance(last, ast.ClassDef | _Function):
            inner = _Scope(last, scope)
            if steps:
                return self._named(inner, steps[0], steps[1:])
            if not (isinstance(last, _Function) and (returned := _sole_return(last))):
                raise DynamicError(f"what {name} does", last.lineno)
            return self._of(returned, inner)
        if isinstance(last, ast.AugAssign):
            return self._of(ast.copy_location(ast.BinOp(last.target, last.op, last.value), last), scope)
        node = last.value
        while steps and steps[0] in _members(node):
            node, steps = _members(node)[steps[0]], steps[1:]
        value: Value = step_into(self._of(node, scope), steps)
        return value

    def _of(self, node: ast.AST, scope: _Scope) -> Value:
        span = ((getattr(node, "lineno", 1), getattr(node, "end_lineno", 1)),)
        match node:
            case ast.Constant(value=str(text)):
                return Text(text.replace("\0", ""), span)
            case ast.JoinedStr(values=parts):
                texts = [
                    self._filled_in(part, scope)
                    if isinstance(part, ast.FormattedValue)
                    else Text(self._text(part, scope).text)
                    for part in parts
                ]
                inner = joined(texts)
                return Text(inner.text, (*span, *inner.spans, *(span if inner.spans else ())))
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return joined([self._text(left, scope), self._text(right, scope)])
            case ast.BinOp(left=left, op=ast.Mult(), right=ast.Constant(value=int(times))) if times < 1000:
                return self._text(left, scope).changed(lambda text: text * times)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self._of(item, scope) for item in items]
            case ast.Dict() if len(_members(node)) == len(node.keys):
                return {key: self._of(item, scope) for key, item in _members(node).items()}
            case ast.Call() if (called := self._called(node, scope)) is not None:
                return called
            case ast.Name() | ast.Attribute() | ast.Subscript() if (
                constant := self._constant(node, scope)
            ) is not None:
                return constant
        raise DynamicError(f"`{clip(ast.unparse(node), 60)}`", span[0][0])

    def _text(self, node: ast.AST, scope: _Scope) -> Text:
        if not isinstance(value := self._of(node, scope), Text):
            raise DynamicError(f"`{clip(ast.unparse(node), 60)}` as text", getattr(node, "lineno", 1))
        return value

    def _constant(self, node: ast.expr, scope: _Scope) -> Value | None:
        """What `NAME`, `Class.NAME`, `self.NAME` or `TABLE["key"]` stands for, if this file says."""
        line, steps = node.lineno, list[str]()
        while isinstance(node, ast.Attribute) or (
            isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant)
        ):
            steps.insert(0, node.attr if isinstance(node, ast.Attribute) else str(ast.literal_eval(node.slice)))
            node = node.value
        if not isinstance(node, ast.Name):
            return None
        name, home = node.id, scope.home_of(node.id)
        if name in ("self", "cls") and steps and scope.outer and isinstance(scope.outer.node, ast.ClassDef):
            (name, *steps), home = steps, scope.outer
        with contextlib.suppress(KeyError):
            statement = max((other.lineno for other in scope.node.body if other.lineno <= line), default=line)
            return self._named(home, name, steps, statement if home is scope else None) if home else None
        return None

    def _filled_in(self, part: ast.FormattedValue, scope: _Scope) -> Text:
        node = part.value
        if part.format_spec or part.conversion not in (-1, ord("s")):
            raise DynamicError(f"how `{clip(ast.unparse(node), 60)}` is formatted", node.lineno)
        if not isinstance(node, ast.Name):
            return self._text(node, scope)
        match home.bindings[node.id] if (home := scope.home_of(node.id)) else []:
            case [
                ast.Assign(value=ast.Constant(value=int() | float() as number))
                | ast.AnnAssign(value=ast.Constant(value=int() | float() as number))
            ]:
                return Text(str(number))
        with contextlib.suppress(DynamicError):
            if isinstance(constant := self._constant(node, scope), Text):
                return constant
        return Text.variable(node.id)

    def _called(self, call: ast.Call, scope: _Scope) -> Text | None:
        name, owner = (
            getattr(call.func, "attr", None) or getattr(call.func, "id", ""),
            getattr(call.func, "value", None),
        )
        if call.keywords:
            return None
        if name in _FUNCTIONS and len(call.args) == 1:
            return self._text(call.args[0], scope).changed(_FUNCTIONS[name])
        if owner and name in _METHODS:
            arguments = [self._text(argument, scope).text for argument in call.args]
            with contextlib.suppress(TypeError):
                return self._text(owner, scope).changed(lambda text: getattr(text, name)(*arguments))
        if (
            owner
            and name == "join"
            and len(call.args) == 1
            and isinstance(items := self._of(call.args[0], scope), list)
        ):
            return (
                joined(items, self._text(owner, scope).text) if all(isinstance(item, Text) for item in items) else None
            )
        return None


def _members(node: ast.expr | None) -> dict[str, ast.expr]:
    """A dict's items or a call's keyword arguments, as in `Agent(instructions="…")`."""
    if isinstance(node, ast.Call):
        return {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
    pairs = zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else []
    return {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}


def _sole_return(function: _Function) -> ast.expr | None:
    returns = [node for node in ast.walk(function) if isinstance(node, ast.Return)]
    return returns[0].value if len(returns) == 1 and returns[0] is function.body[-1] else None
