"""Constants of a JavaScript or TypeScript file, from its syntax tree."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from promptreg.errors import ProjectError
from promptreg.project.symbols.javascript_scopes import (
    FUNCTIONS,
    bare,
    changes_in,
    children_of,
    code_of,
    descendants,
    holder_of,
    home_of,
    line_of,
    members_of,
    path_of,
    replacer_of,
    sole_return,
)
from promptreg.project.symbols.values import DynamicError, Symbols, Text, Value, joined, step_into, steps_of
from promptreg.text import clip, well_formed

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "", "\n": ""}
_TRIMS: dict[str, Callable[[str], str]] = {"trim": str.strip, "trimStart": str.lstrip, "trimEnd": str.rstrip}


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
                line_of(node)
                for node in descendants(self._root)
                if node.is_error or node.is_missing or (node.has_error and not node.children)
            )
            raise ProjectError(
                f"{path}:{line}: this does not parse as {'TypeScript' if is_typescript else 'JavaScript'}. Mend it."
            )

    @functools.cached_property
    def _changes(self) -> list[tuple[Node, list[str], Node]]:
        return list(changes_in(self._root))

    def names(self) -> dict[str, int]:
        def within(node: Node, prefix: str) -> Iterator[tuple[str, int]]:
            for name, member in _reached(node).items():
                yield prefix + name, line_of(member)
                yield from within(member, f"{prefix}{name}.")

        return dict(within(self._root, ""))

    def written(self, keys: str) -> Iterator[tuple[str, int, str]]:
        for node in descendants(self._root):
            if node.type in ("pair", "variable_declarator", "assignment_expression"):
                key = code_of(children_of(node)[0]).strip("'\"").rpartition(".")[2]
                value = children_of(node)[-1]
                if key.isidentifier() and re.search(keys, key) and value.type not in ("object", *FUNCTIONS):
                    literals = (part for part in descendants(value) if part.type == "string_fragment")
                    yield key, line_of(value), " ".join(map(code_of, literals))

    def _value(self, name: str) -> Value:
        return self._at(self._root, steps_of(name) or [""])

    def _at(self, node: Node, steps: list[str]) -> Value:
        value: Value = step_into(self._of((found := self._find(node, steps))[0]), found[1])
        return value

    def _find(self, node: Node, steps: list[str]) -> tuple[Node, list[str]]:
        """The node that the steps lead to, unless something may change it, and the steps that go into its value."""
        changes = list[tuple[list[str], Node]]()
        while steps:
            holder = holder_of(node)
            members = _reached(node)
            changes += [
                (path or steps, change)
                for home, path, change in self._changes
                if home == holder and path[: len(steps)] == steps[: len(path)]
            ]
            size = 2 if ".".join(steps[:2]) in members else 1  # `exports.name` is one member
            member = members.get(".".join(steps[:size]))
            if not member:
                if node == self._root or members:
                    raise KeyError(steps[0])
                break
            replacer = replacer_of(member)
            if replacer:
                raise DynamicError(f"whether {steps[0]} is replaced here", line_of(replacer))
            changes = [(path, change) for path, change in changes if change != member.parent]
            node = member
            steps = steps[size:]
        for path, change in changes:
            raise DynamicError(f"whether and how {'.'.join(path)} is changed here", line_of(change))
        return node, steps

    def _of(self, node: Node) -> Value:
        node = bare(node)
        field = node.child_by_field_name
        children = children_of(node)
        if node.type in ("string", "template_string"):
            return self._string(node)
        if node.type == "binary_expression" and code_of(field("operator")) == "+":
            return joined(map(self._text, children))
        if node.type == "array":
            return list(map(self._of, children))
        if node.type == "object" and len(members_of(node)) == len(children):
            members = members_of(node)
            return {
                key: self._filled_in(member) if key == "content" and "role" in members else self._of(member)
                for key, member in members.items()
            }
        if node.type in FUNCTIONS and (returned := sole_return(node)):
            return self._of(returned)
        value = self._called(node) if node.type == "call_expression" else self._constant(node)
        if value is None:
            raise DynamicError(f"`{clip(' '.join(code_of(node).split()), 60)}`", line_of(node))
        return value

    def _text(self, node: Node) -> Text:
        value = self._of(node)
        if not isinstance(value, Text):
            raise DynamicError(f"`{clip(' '.join(code_of(node).split()), 60)}` as text", line_of(node))
        return value

    def _constant(self, node: Node) -> Value | None:
        if re.fullmatch(r"[\w$]+(\.[\w$]+)*", code_of(node)) and (home := home_of(node, path_of(node)[0])):
            with contextlib.suppress(KeyError):
                return self._at(home, path_of(node)) if _is_member(home, path_of(node)[0]) else None
        return None

    def _string(self, node: Node, *, raw: bool = False, filled: Callable[[Text], Text] = lambda text: text) -> Text:
        """`filled` changes the literal text before its constants are put in, as a tag does."""
        inserted = [
            self._filled_in(children_of(child)[0]) for child in node.children if child.type == "template_substitution"
        ]
        literal = "".join(
            "\uffff"
            if child.type == "template_substitution"
            else _unescaped(code_of(child))
            if child.type == "escape_sequence" and not raw
            else code_of(child)
            for child in node.children[1:-1]
        )
        pieces = filled(
            Text(well_formed(literal.encode("utf-16", "surrogatepass").decode("utf-16", "replace")))
        ).text.split("\uffff")
        inner = joined(inserted)
        span = ((line_of(node), node.end_point[0] + 1),)
        text = "".join(piece + part.text for piece, part in zip(pieces, [*inserted, Text("")], strict=False))
        return Text(text, (*span, *inner.spans, *(span if inner.spans else ())))

    def _filled_in(self, node: Node) -> Text:
        """Parameters, imports and computed locals are variables. What the file itself computes is an error."""
        if node.type not in ("identifier", "shorthand_property_identifier"):
            return self._text(node)
        home = home_of(node, name := code_of(node))
        try:
            if home and _is_member(home, name):
                number = code_of(self._find(home, [name])[0])
                if re.fullmatch(r"(0|[1-9]\d*)(\.\d*[1-9])?", number):
                    return Text(number)
            return self._text(node)
        except DynamicError:
            if home == self._root:
                raise
        return Text.variable(name)

    def _called(self, call: Node) -> Text | None:
        function = call.child_by_field_name("function")
        given = call.child_by_field_name("arguments")
        assert function
        assert given
        is_tag = given.type == "template_string"
        arguments = [given] if is_tag else children_of(given)
        owner = function.child_by_field_name("object")
        method = code_of(function.child_by_field_name("property"))
        if is_tag and code_of(function) == "String.raw":
            return self._string(given, raw=True)
        if code_of(function) == "dedent" and len(arguments) == 1:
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


def _is_member(home: Node, name: str) -> bool:
    """False for a parameter, a loop's variable, a part of a pattern, and a name declared without a value."""
    return home.type in ("program", "statement_block") and name in members_of(home)


def _reached(node: Node) -> dict[str, Node]:
    """A node's members and, for a function, those of the object or call that it returns."""
    returned = sole_return(bare(node)) if bare(node).type in FUNCTIONS else None
    members = members_of(node)
    return (
        members | {name: value for name, value in members_of(returned).items() if name not in members}
        if returned
        else members
    )


def _dedent(text: Text) -> Text:
    """As the package `dedent` does: by the least indent among the lines that have one, and then trimmed."""
    indent = min(map(len, re.findall(r"(?m)^([ \t]+)\S", text.text)), default=0)
    return text.changed(
        lambda whole: "\n".join(line[indent:] if line[:1] in " \t" else line for line in whole.split("\n")).strip()
    )


def _unescaped(escape: str) -> str:
    digits = re.fullmatch(r"\\[xu]\{?([0-9a-fA-F]+)\}?", escape)
    if digits:
        return chr(min(int(digits[1], 16), 0x10FFFF))
    return _ESCAPES.get(escape[1:], escape[1:])
