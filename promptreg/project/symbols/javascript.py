"""Constants of a JavaScript or TypeScript file, from its syntax tree."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from promptreg.errors import ProjectError
from promptreg.project.symbols.values import DynamicError, Symbols, Text, Value, joined, step_into, steps_of
from promptreg.text import clip, well_formed

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "", "\n": ""}
_WRAPPERS = ("parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression")
_FUNCTIONS = ("arrow_function", "function_expression", "function_declaration", "method_definition")
_TRIMS: dict[str, Callable[[str], str]] = {"trim": str.strip, "trimStart": str.lstrip, "trimEnd": str.rstrip}


def _code(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def _line(node: Node) -> int:
    return node.start_point[0] + 1


def _children(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def _descendants(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)


def _bare(node: Node) -> Node:
    while node.type in _WRAPPERS:
        node = _children(node)[0]
    return node


def _members(node: Node) -> dict[str, Node]:
    """The names that a file, block, class, object or function holds, and those of a call's object of options."""
    node, members = _bare(node), dict[str, Node]()
    if node.type in ("call_expression", "new_expression"):
        options = [child for child in _children(node.child_by_field_name("arguments")) if child.type == "object"]
        return _members(options[-1]) if options else {}
    holder = node.child_by_field_name("body") if node.type in (*_FUNCTIONS, "class_declaration", "class") else node
    for child in (
        _children(holder) if holder and holder.type in ("program", "statement_block", "class_body", "object") else []
    ):
        if child.type == "export_statement" and (default := child.child_by_field_name("value")):
            members["default"] = default
        declared = child.child_by_field_name("declaration") or child
        for part in (
            _children(declared)
            if declared.type.endswith(("lexical_declaration", "variable_declaration"))
            else [declared]
        ):
            key = part.child_by_field_name("name") or part.child_by_field_name("key")
            value = part if part.type in (*_FUNCTIONS, "class_declaration") else part.child_by_field_name("value")
            if key and value:
                members[_code(key).strip("'\"")] = value
            elif part.type == "shorthand_property_identifier":
                members[_code(part)] = part
    return members


class Reader(Symbols):
    def __init__(self, path: str, text: str) -> None:
        super().__init__(path, text)
        is_typescript = path.lower().endswith("ts")
        grammar = (
            tree_sitter_typescript.language_typescript() if is_typescript else tree_sitter_typescript.language_tsx()
        )
        self._root = Parser(Language(grammar)).parse(text.encode()).root_node
        if self._root.has_error:
            line = min(
                _line(node)
                for node in _descendants(self._root)
                if node.is_error or node.is_missing or (node.has_error and not node.children)
            )
            raise ProjectError(
                f"{path}:{line}: this does not parse as {'TypeScript' if is_typescript else 'JavaScript'}. Mend it."
            )

    @functools.cached_property
    def _changed(self) -> dict[str, int]:
        """What is assigned to or added to anywhere, with the line."""
        changed = {}
        for node in _descendants(self._root):
            if node.type.endswith("assignment_expression"):
                changed[_code(node.child_by_field_name("left"))] = _line(node)
            elif node.type == "call_expression" and (
                pushes := re.fullmatch(r"(.*)\.(?:push|unshift|splice)", _code(node.child_by_field_name("function")))
            ):
                changed[pushes[1]] = _line(node)
        return changed

    def names(self) -> dict[str, int]:
        def within(node: Node, prefix: str) -> Iterator[tuple[str, int]]:
            for name, member in _members(node).items():
                yield prefix + name, _line(member)
                yield from within(member, f"{prefix}{name}.")

        return dict(within(self._root, ""))

    def _value(self, name: str) -> Value:
        return self._at(self._root, steps_of(name) or [""])

    def _at(self, node: Node, steps: list[str]) -> Value:
        for count in range(1, len(steps) + 1):
            if line := self._changed.get(name := ".".join(steps[:count])) or self._changed.get(
                ".".join(steps[1:count]) if _is_function(_members(node).get(steps[0])) else ""
            ):
                raise DynamicError(f"whether and how {name} is changed here", line)
        first = steps[0]
        while steps and steps[0] in _members(node):
            node, steps = _members(node)[steps[0]], steps[1:]
        if steps and (node is self._root or _members(node)):
            raise KeyError(first)
        value: Value = step_into(self._of(node), steps)
        return value

    def _of(self, node: Node) -> Value:
        node = _bare(node)
        field, children = node.child_by_field_name, _children(node)
        if node.type in ("string", "template_string"):
            return self._string(node)
        if node.type == "binary_expression" and _code(field("operator")) == "+":
            return joined(map(self._text, children))
        if node.type == "array":
            return list(map(self._of, children))
        if node.type == "object" and len(_members(node)) == len(children):
            return {key: self._of(member) for key, member in _members(node).items()}
        if node.type in _FUNCTIONS and (returned := _sole_return(node)):
            return self._of(returned)
        value = self._called(node) if node.type == "call_expression" else self._constant(node)
        if value is None:
            raise DynamicError(f"`{clip(' '.join(_code(node).split()), 60)}`", _line(node))
        return value

    def _text(self, node: Node) -> Text:
        if not isinstance(value := self._of(node), Text):
            raise DynamicError(f"`{clip(' '.join(_code(node).split()), 60)}` as text", _line(node))
        return value

    def _home(self, node: Node, name: str) -> Node | None:
        """The block that declares a name, unless a function's parameter hides it."""
        scope = node.parent
        while scope:
            parameters = scope.child_by_field_name("parameters") or scope.child_by_field_name("parameter")
            if scope.type in _FUNCTIONS and name in re.findall(r"[\w$]+", _code(parameters)):
                return None
            if scope.type in ("program", "statement_block") and name in _members(scope):
                return scope
            scope = scope.parent
        return None

    def _constant(self, node: Node) -> Value | None:
        if re.fullmatch(r"[\w$]+(\.[\w$]+)*", _code(node)) and (
            home := self._home(node, _code(node).partition(".")[0])
        ):
            with contextlib.suppress(KeyError):
                return self._at(home, _code(node).split("."))
        return None

    def _string(self, node: Node, *, raw: bool = False, filled: Callable[[Text], Text] = lambda text: text) -> Text:
        """`filled` changes the literal text before its constants are put in, as a tag does."""
        inserted = [
            self._filled_in(_children(child)[0]) for child in node.children if child.type == "template_substitution"
        ]
        literal = "".join(
            "\uffff"
            if child.type == "template_substitution"
            else _unescaped(_code(child))
            if child.type == "escape_sequence" and not raw
            else _code(child)
            for child in node.children[1:-1]
        )
        pieces = filled(
            Text(well_formed(literal.encode("utf-16", "surrogatepass").decode("utf-16", "replace")))
        ).text.split("\uffff")
        inner, span = joined(inserted), ((_line(node), node.end_point[0] + 1),)
        text = "".join(piece + part.text for piece, part in zip(pieces, [*inserted, Text("")], strict=False))
        return Text(text, (*span, *inner.spans, *(span if inner.spans else ())))

    def _filled_in(self, node: Node) -> Text:
        if node.type != "identifier":
            return self._text(node)
        home = self._home(node, name := _code(node))
        if (
            home
            and name not in self._changed
            and re.fullmatch(r"(0|[1-9]\d*)(\.\d*[1-9])?", number := _code(_members(home)[name]))
        ):
            return Text(number)
        with contextlib.suppress(DynamicError):
            if isinstance(constant := self._constant(node), Text):
                return constant
        return Text.variable(name)

    def _called(self, call: Node) -> Text | None:
        function, given = call.child_by_field_name("function"), call.child_by_field_name("arguments")
        assert function and given
        is_tag = given.type == "template_string"
        arguments, owner = [given] if is_tag else _children(given), function.child_by_field_name("object")
        method = _code(function.child_by_field_name("property"))
        if is_tag and _code(function) == "String.raw":
            return self._string(given, raw=True)
        if _code(function) == "dedent" and len(arguments) == 1:
            return self._string(given, filled=_dedent) if is_tag else _dedent(self._text(arguments[0]))
        if owner and method in _TRIMS and not arguments:
            return self._text(owner).changed(_TRIMS[method])
        if (
            owner
            and method == "join"
            and isinstance(items := self._of(owner), list)
            and all(isinstance(item, Text) for item in items)
        ):
            return joined(items, self._text(arguments[0]).text if arguments else ",")
        return None


def _is_function(node: Node | None) -> bool:
    return bool(node and _bare(node).type in _FUNCTIONS)


def _dedent(text: Text) -> Text:
    """As the package `dedent` does: by the least indent among the lines that have one, and then trimmed."""
    indent = min(map(len, re.findall(r"(?m)^([ \t]+)\S", text.text)), default=0)
    return text.changed(
        lambda whole: "\n".join(line[indent:] if line[:1] in " \t" else line for line in whole.split("\n")).strip()
    )


def _unescaped(escape: str) -> str:
    if digits := re.fullmatch(r"\\[xu]\{?([0-9a-fA-F]+)\}?", escape):
        return chr(min(int(digits[1], 16), 0x10FFFF)).replace("\0", "")
    return _ESCAPES.get(escape[1:], escape[1:])


def _sole_return(function: Node) -> Node | None:
    body = function.child_by_field_name("body")
    if body is None or body.type != "statement_block":
        return body
    returns = [node for node in _descendants(body) if node.type == "return_statement"]
    return next(iter(_children(returns[0])), None) if len(returns) == 1 and returns[0] == _children(body)[-1] else None
