"""Constants of a Python file, from its syntax tree."""

import ast
import contextlib
import inspect
import operator
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from promptreg.core.errors import ProjectError
from promptreg.core.python_source import parse_python
from promptreg.core.text import clip
from promptreg.prompts.engines.template_limits import replaced_size
from promptreg.prompts.symbols.outline import Outline
from promptreg.prompts.symbols.passages import Passage, Surroundings
from promptreg.prompts.symbols.python.bindings import block_of, last_binding, member_of, number_in
from promptreg.prompts.symbols.python.names import last_name, names_in, path_of
from promptreg.prompts.symbols.python.outline import content_in, outline_of
from promptreg.prompts.symbols.python.passages import TEXT_METHODS, passages_in
from promptreg.prompts.symbols.python.scopes import FunctionNode, Position, Scope, members_of, position_of, sole_return
from promptreg.prompts.symbols.text import (
    LineSpan,
    Text,
    Value,
    check_length,
    is_list_of_texts,
    joined,
    keys_of,
    value_at,
)
from promptreg.prompts.symbols.values import DynamicError, Reading, Symbols, too_deep

_FUNCTIONS: dict[str, Callable[[str], str]] = {"dedent": textwrap.dedent, "cleandoc": inspect.cleandoc}
_PLAIN_CONVERSIONS = (-1, ord("s"))  # in an f-string: none, and `!s`


class PythonSymbols(Symbols):
    """The names of a Python module, with the values that can be worked out without running it."""

    def __init__(self, path: str, text: str) -> None:
        super().__init__(path, text)
        self._module = _parse(path, text)

    def names(self) -> dict[str, int]:
        names: dict[str, int] = {}
        for name, line in names_in(self._module):
            names.setdefault(name, line)
        return names

    def _passages(self) -> Iterator[Passage]:
        return passages_in(self._module.node, self._module, Surroundings())

    def _passage_value(self, passage: Passage) -> Value:
        return self._evaluate(*passage.node)

    def _outline(self) -> Outline:
        return outline_of(self._module.node)

    def _exported(self, name: str) -> Value:
        return number_in(self._module, name) or self._value(name)

    def _value(self, name: str) -> Value:
        first, *keys = keys_of(name) or [""]
        return self._named(self._module, first, keys)

    def _named(self, scope: Scope, name: str, keys: Sequence[str], before: Position | None = None) -> Value:
        """Return the value of a scope's name, or of the part of it that the `keys` lead to.

        `before` leaves out the statements from that position on, for a name that is used to give itself a value.
        """
        if isinstance(scope.node, FunctionNode) and self._may_compute(in_function=True) and not keys:
            built = self._built_up(scope, name, before)
            if built:
                return built
        last = last_binding(scope, name, keys, before)
        if isinstance(last, ast.AugAssign):
            operation = ast.BinOp(last.target, last.op, last.value)
            return self._evaluate(ast.copy_location(operation, last), scope)
        if isinstance(last, ast.ClassDef | FunctionNode):
            scope = scope.inner(last)
            node = sole_return(last) if isinstance(last, FunctionNode) else None
            if keys and (scope.owns(keys[0]) or keys[0] not in members_of(node)):
                return self._named(scope, keys[0], keys[1:])
            if not node:
                raise DynamicError(f"what {name} does", last.lineno)
        else:
            node = last.value
            if last in scope.methods:
                scope = scope.inner(scope.methods[last])
        while keys and keys[0] in members_of(node):
            node = member_of(node, keys[0])
            keys = keys[1:]
        value: Value = value_at(self._evaluate(node, scope), keys)
        return value

    def _built_up(self, scope: Scope, name: str, before: Position | None) -> Text | None:
        """Return the text of a local that is set once and then only added to, or None for any other."""
        bindings = [node for node in scope.bindings[name] if before is None or position_of(node) < before]
        added = [node for node in bindings if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add)]
        if not added or bindings[1:] != added:
            return None
        first = bindings[0]
        if not isinstance(first, ast.Assign | ast.AnnAssign) or not first.value:
            return None
        block = block_of(first, scope)
        additions = [
            self._filled_in(node.value, scope) if node in block else content_in([node.value]) for node in added
        ]
        text = self._with_additions(name, self._filled_in(first.value, scope), additions, added[0].lineno)
        return text if "".join(text.literals).strip() else None

    def _evaluate(self, node: ast.expr, scope: Scope) -> Value:
        self._count_expressions()
        value: Value | None = None
        match node:
            case ast.Constant(value=str(text)):
                value = Text(text, (_span_of(node),))
            case ast.JoinedStr(values=parts):
                value = joined(self._part_of_f_string(part, scope) for part in parts).inside(_span_of(node))
            case ast.BinOp(left=left, op=ast.Add(), right=right) if self._computes_in(scope):
                value = joined([self._filled_in(left, scope), self._filled_in(right, scope)])
                value = value if value.spans else None  # without a literal, it may be a sum of numbers
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                value = joined([self._text(left, scope), self._text(right, scope)])
            case ast.BinOp(left=left, op=ast.Mult(), right=ast.Constant(value=int(times))):
                value = self._text(left, scope).repeated(times)
            case ast.Tuple(elts=[ast.Constant(value="system" | "user" | "human") as role, ast.Name() as content]):
                value = [self._evaluate(role, scope), self._name_as_text(content, scope)]
            case ast.List(elts=items) | ast.Tuple(elts=items):
                value = [self._counted(self._evaluate(item, scope)) for item in items]
            case ast.Dict() if len(members_of(node)) == len(node.keys):
                value = self._mapping(members_of(node), scope)
            case ast.Call(keywords=[]):
                value = self._called(node, scope)
            case ast.Name() | ast.Attribute() | ast.Subscript():
                value = self._constant(node, scope)
        if value is None:
            raise DynamicError(_quoted(node), node.lineno)
        return value

    def _text(self, node: ast.expr, scope: Scope) -> Text:
        value = self._counted(self._evaluate(node, scope))
        if not isinstance(value, Text):
            raise DynamicError(f"{_quoted(node)} as text", node.lineno)
        return value

    def _mapping(self, members: dict[str, ast.expr], scope: Scope) -> dict[str, Value]:
        """Work out a dict. In a message, a content that is a bare name may be a variable."""
        mapping: dict[str, Value] = {}
        for key, member in members.items():
            if key == "content" and "role" in members and isinstance(member, ast.Name):
                mapping[key] = self._name_as_text(member, scope)
            else:
                mapping[key] = self._counted(self._evaluate(member, scope))
        return mapping

    def _constant(self, node: ast.expr, scope: Scope) -> Value | None:
        """Return what `NAME`, `Class.NAME`, `self.NAME` or `TABLE["key"]` stands for, if this file says."""
        path = path_of(node)
        if not path:
            return None
        name, *keys = path
        home = scope.home_of(name)
        is_in_class = scope.outer and isinstance(scope.outer.node, ast.ClassDef)
        if name in ("self", "cls") and keys and is_in_class:
            name, *keys = keys
            home = scope.outer
        if not home or (name in home.bindings and home.imports(name)):
            return self._imported(path, node.lineno)
        before = scope.start_of_statement(node) if home is scope else None
        with contextlib.suppress(KeyError):
            return self._named(home, name, keys, before)
        return None

    def _part_of_f_string(self, part: ast.expr, scope: Scope) -> Text:
        if not isinstance(part, ast.FormattedValue):
            return Text(self._text(part, scope).text)  # its lines are those of the whole f-string
        node = part.value
        if not part.format_spec and part.conversion in _PLAIN_CONVERSIONS:
            return self._filled_in(node, scope)
        if self._computes_in(scope):
            return self._computed(node.lineno, content_in([node]))
        raise DynamicError(f"how {_quoted(node)} is formatted", node.lineno)

    def _computes_in(self, scope: Scope) -> bool:
        return self._may_compute(in_function=isinstance(scope.node, FunctionNode))

    def _filled_in(self, node: ast.expr, scope: Scope) -> Text:
        """Return the text of an expression that is put into a text, or a variable if this way of reading allows one."""
        if isinstance(node, ast.Name):
            return self._name_as_text(node, scope)
        try:
            return self._text(node, scope)
        except DynamicError:
            if not self._computes_in(scope):
                raise
        return self._computed(node.lineno, content_in([node]))

    def _name_as_text(self, node: ast.Name, scope: Scope) -> Text:
        """Return a name's text. A parameter, a computed local or an import that is not followed becomes a variable.

        What a module or a class computes is an error, except in a passage.
        """
        home = scope.home_of(node.id)
        if not home or home.imports(node.id):
            imported = self._imported([node.id], node.lineno)
            return imported if isinstance(imported, Text) else self._variable(node.id, node.lineno)
        number = number_in(home, node.id)
        if number:
            return number
        if not isinstance(home.node, FunctionNode) and self._reading is not Reading.EVERYWHERE:
            return self._text(node, scope)
        with contextlib.suppress(DynamicError):
            return self._text(node, scope)
        return self._variable(node.id, node.lineno)

    def _called(self, call: ast.Call, scope: Scope) -> Text | None:
        """Return the result of one of the few calls that are safe to make, or None for any other."""
        name = last_name(call.func)
        if name in _FUNCTIONS and len(call.args) == 1:
            text = self._text(call.args[0], scope)
            return text.changed(_FUNCTIONS[name])
        if not isinstance(call.func, ast.Attribute):
            return None
        owner = call.func.value
        if name in TEXT_METHODS:
            arguments = [self._text(argument, scope).text for argument in call.args]
            return _after_method(self._text(owner, scope), name, arguments)
        if name == "join" and len(call.args) == 1:
            if isinstance(call.args[0], ast.List | ast.Tuple) and self._computes_in(scope):
                lines = [self._filled_in(item, scope) for item in call.args[0].elts]
                return joined(lines, self._text(owner, scope).text)
            items: Any = self._evaluate(call.args[0], scope)
            if is_list_of_texts(items):
                return joined(items, self._text(owner, scope).text)
        return None


def _parse(path: str, text: str) -> Scope:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as an invalid escape, which Python still accepts
            return Scope(parse_python(text))
    except (RecursionError, MemoryError):  # the second is how the parser says that its stack is full
        raise ProjectError(f"{path}:1: the code is {too_deep()}. Flatten it.") from None
    except (SyntaxError, ValueError) as error:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        problem = getattr(error, "msg", error)
        line = getattr(error, "lineno", None) or 1
        remedy = f"Mend it or, if it needs a Python newer than {version}, install promptreg in that."
        raise ProjectError(f"{path}:{line}: bad Python: {problem}. {remedy}") from None


def _after_method(text: Text, name: str, arguments: list[str]) -> Text | None:
    """Call a method of a text. Return None if it does not take those arguments."""
    if name == "replace" and len(arguments) == 2:
        check_length(replaced_size(text.text, arguments[0], arguments[1]))
    try:
        return text.changed(operator.methodcaller(name, *arguments))
    except TypeError:
        return None


def _span_of(node: ast.expr) -> LineSpan:
    return node.lineno, node.end_lineno or node.lineno


def _quoted(node: ast.expr) -> str:
    return f"`{clip(ast.unparse(node), 60)}`"
