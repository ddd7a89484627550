"""Constants of a Python file, from its syntax tree."""

import ast
import contextlib
import inspect
import re
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from promptreg.errors import ProjectError
from promptreg.project.symbols.python_scopes import Function, Scope
from promptreg.project.symbols.values import DynamicError, Symbols, Text, Value, joined, step_into, steps_of
from promptreg.text import clip

_FUNCTIONS: dict[str, Callable[[str], str]] = {"dedent": textwrap.dedent, "cleandoc": inspect.cleandoc}
_METHODS = ("strip", "lstrip", "rstrip", "removeprefix", "removesuffix", "replace")


class Reader(Symbols):
    def __init__(self, path: str, text: str) -> None:
        super().__init__(path, text)
        try:
            with warnings.catch_warnings(action="ignore"):  # such as an invalid escape, which Python still accepts
                self._module = Scope(ast.parse(text))
        except (SyntaxError, RecursionError) as error:
            version = f"{sys.version_info.major}.{sys.version_info.minor}"
            problem = getattr(error, "msg", "it is nested too deeply")
            line = getattr(error, "lineno", None) or 1
            raise ProjectError(
                f"{path}:{line}: bad Python: {problem}. Mend it or, if it needs a Python newer than {version}, "
                "install promptreg in that."
            ) from None

    def names(self) -> dict[str, int]:
        def inside(node: ast.expr | None, prefix: str) -> Iterator[tuple[str, int]]:
            for key, member in _members(node).items():
                yield prefix + key, member.lineno
                yield from inside(member, f"{prefix}{key}.")

        def within(scope: Scope, prefix: str) -> Iterator[tuple[str, int]]:
            for name, bindings in scope.bindings.items():
                kinds = ast.ClassDef | Function | ast.Assign | ast.AnnAssign
                binding = next((node for node in bindings if isinstance(node, kinds)), None)
                if isinstance(binding, ast.ClassDef | Function):
                    yield from within(Scope(binding, scope), f"{prefix}{name}.")
                if isinstance(binding, Function | ast.Assign | ast.AnnAssign) and (
                    value := _sole_return(binding) if isinstance(binding, Function) else binding.value
                ):
                    yield prefix + name, binding.lineno
                    yield from inside(value, f"{prefix}{name}.")

        names = dict[str, int]()
        for name, line in within(self._module, ""):
            names.setdefault(name, line)
        return names

    def written(self, keys: str) -> Iterator[tuple[str, int, str]]:
        for node in ast.walk(self._module.node):
            given = _members(node) if isinstance(node, ast.Call | ast.Dict) else {}
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                given = {getattr(target, "attr", getattr(target, "id", "")): node.value}
            for key, value in given.items():
                if re.search(keys, key) and not isinstance(value, ast.Dict):
                    literals = [part.value for part in ast.walk(value) if isinstance(part, ast.Constant)]
                    line = node.lineno if isinstance(node, ast.stmt) else value.lineno
                    yield key, line, " ".join(text for text in literals if isinstance(text, str))

    def _value(self, name: str) -> Value:
        first, *rest = steps_of(name) or [""]
        return self._named(self._module, first, rest)

    def _named(self, scope: Scope, name: str, steps: Sequence[str], before: tuple[int, int] | None = None) -> Value:
        """`before` leaves out the statements from that place on, for a name that is used to give itself a value."""
        if scope.imports(name):
            raise KeyError(name)
        stars = [node for node in scope.bindings.get("*", []) if _place(node) > _place(scope.bindings[name][-1])]
        bindings: list[Any] = [node for node in scope.bindings[name] + stars if before is None or _place(node) < before]
        bindings = [
            node for node in bindings if not (steps and isinstance(node, ast.Attribute) and node.attr != steps[0])
        ]
        unclear = next((node for node in bindings if node not in scope.node.body), None)
        # The one statement that sets it may stand in a `with` or `try`; any more, and it depends on what runs.
        if unclear and (bindings[1:] or not isinstance(unclear, ast.Assign | ast.AnnAssign)):
            raise DynamicError(f"whether and how {name} is changed here", unclear.lineno)
        if not bindings:
            raise KeyError(name)
        last = bindings[-1]
        if isinstance(last, ast.AugAssign):
            return self._of(ast.copy_location(ast.BinOp(last.target, last.op, last.value), last), scope)
        if isinstance(last, ast.ClassDef | Function):
            scope = Scope(last, scope)
            node = _sole_return(last) if isinstance(last, Function) else None
            if steps and (scope.owns(steps[0]) or steps[0] not in _members(node)):
                return self._named(scope, steps[0], steps[1:])
            if not node:
                raise DynamicError(f"what {name} does", last.lineno)
        else:
            scope = Scope(scope.methods[last], scope) if last in scope.methods else scope
            node = last.value
        while steps and steps[0] in _members(node):
            member = _members(node)[steps[0]]
            for key, item in zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else []:
                if not isinstance(key, ast.Constant) and _place(item) > _place(member):
                    raise DynamicError(f"whether {steps[0]} is replaced here", item.lineno)
            node = member
            steps = steps[1:]
        value: Value = step_into(self._of(node, scope), steps)
        return value

    def _of(self, node: ast.AST, scope: Scope) -> Value:
        span = ((getattr(node, "lineno", 1), getattr(node, "end_lineno", 1)),)
        match node:
            case ast.Constant(value=str(text)):
                return Text(text, span)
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
            case ast.Tuple(elts=[ast.Constant(value="system" | "user" | "human") as role, ast.Name() as content]):
                return [self._of(role, scope), self._name_as_text(content, scope)]
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self._of(item, scope) for item in items]
            case ast.Dict() if len(_members(node)) == len(node.keys):
                return {
                    key: self._name_as_text(item, scope)
                    if key == "content" and "role" in _members(node) and isinstance(item, ast.Name)
                    else self._of(item, scope)
                    for key, item in _members(node).items()
                }
            case ast.Call() if (called := self._called(node, scope)) is not None:
                return called
            case ast.Name() | ast.Attribute() | ast.Subscript() if (
                constant := self._constant(node, scope)
            ) is not None:
                return constant
        raise DynamicError(f"`{clip(ast.unparse(node), 60)}`", span[0][0])

    def _text(self, node: ast.AST, scope: Scope) -> Text:
        value = self._of(node, scope)
        if not isinstance(value, Text):
            raise DynamicError(f"`{clip(ast.unparse(node), 60)}` as text", getattr(node, "lineno", 1))
        return value

    def _constant(self, node: ast.expr, scope: Scope) -> Value | None:
        """What `NAME`, `Class.NAME`, `self.NAME` or `TABLE["key"]` stands for, if this file says."""
        place = _place(node)
        steps = list[str]()
        while isinstance(node, ast.Attribute) or (
            isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant)
        ):
            steps.insert(0, node.attr if isinstance(node, ast.Attribute) else str(ast.literal_eval(node.slice)))
            node = node.value
        if not isinstance(node, ast.Name):
            return None
        name = node.id
        home = scope.home_of(node.id)
        if name in ("self", "cls") and steps and scope.outer and isinstance(scope.outer.node, ast.ClassDef):
            (name, *steps) = steps
            home = scope.outer
        with contextlib.suppress(KeyError):
            statement = max((at for at in map(_place, scope.node.body) if at <= place), default=place)
            return self._named(home, name, steps, statement if home is scope else None) if home else None
        return None

    def _filled_in(self, part: ast.FormattedValue, scope: Scope) -> Text:
        node = part.value
        if part.format_spec or part.conversion not in (-1, ord("s")):
            raise DynamicError(f"how `{clip(ast.unparse(node), 60)}` is formatted", node.lineno)
        return self._name_as_text(node, scope) if isinstance(node, ast.Name) else self._text(node, scope)

    def _name_as_text(self, node: ast.Name, scope: Scope) -> Text:
        """Parameters, imports and computed locals are variables. What a module or class computes is an error."""
        home = scope.home_of(node.id)
        if not home or home.imports(node.id):
            return Text.variable(node.id)
        match home.bindings[node.id]:
            case [
                ast.Assign(value=ast.Constant(value=int() | float() as number))
                | ast.AnnAssign(value=ast.Constant(value=int() | float() as number))
            ]:
                return Text(str(number))
        if not isinstance(home.node, Function):
            return self._text(node, scope)
        with contextlib.suppress(DynamicError):
            return self._text(node, scope)
        return Text.variable(node.id)

    def _called(self, call: ast.Call, scope: Scope) -> Text | None:
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
        owner = getattr(call.func, "value", None)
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


def _place(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def _members(node: ast.expr | None) -> dict[str, ast.expr]:
    """A dict's items or a call's keyword arguments, as in `Agent(instructions="…")`."""
    node = node.value if isinstance(node, ast.Await) else node
    if isinstance(node, ast.Call):
        return {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
    pairs = zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else []
    return {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}


def _sole_return(function: Function) -> ast.expr | None:
    returns = [node for node in ast.walk(function) if isinstance(node, ast.Return)]
    return returns[0].value if len(returns) == 1 and returns[0] is function.body[-1] else None
