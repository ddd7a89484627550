"""Constants of a JavaScript or TypeScript file, from its syntax tree."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from tree_sitter import Node

from promptreg.core.text import clip
from promptreg.prompts.symbols.javascript.names import names_in
from promptreg.prompts.symbols.javascript.outline import content_in, outline_of
from promptreg.prompts.symbols.javascript.passages import passages_in
from promptreg.prompts.symbols.javascript.scopes import (
    MemberChange,
    changes_in,
    holder_of,
    home_of,
    members_of,
    reachable_members,
    replacer_of,
)
from promptreg.prompts.symbols.javascript.strings import SUBSTITUTION, dedent, literal_text
from promptreg.prompts.symbols.javascript.tree import (
    DOTTED_NAME,
    FUNCTIONS,
    bare,
    children_of,
    code_of,
    is_in_function,
    line_of,
    parse,
    path_of,
    sole_return,
)
from promptreg.prompts.symbols.outline import Content, Outline
from promptreg.prompts.symbols.passages import Passage
from promptreg.prompts.symbols.text import Text, Value, is_list_of_texts, joined, keys_of, value_at
from promptreg.prompts.symbols.values import DynamicError, Reading, Symbols

_TRIMS: dict[str, Callable[[str], str]] = {"trim": str.strip, "trimStart": str.lstrip, "trimEnd": str.rstrip}
_PLAIN_NUMBER = re.compile(r"(0|[1-9]\d*)(\.\d*[1-9])?")  # one that prints as it is written


class JavaScriptSymbols(Symbols):
    """The names of a JavaScript or TypeScript file, with the values that can be worked out without running it."""

    def __init__(self, path: str, text: str) -> None:
        super().__init__(path, text)
        self._root = parse(path, text)

    def names(self) -> dict[str, int]:
        return dict(names_in(self._root))

    def _passages(self) -> Iterator[Passage]:
        return passages_in(self._root)

    def _passage_value(self, passage: Passage) -> Value:
        return self._evaluate(passage.node)

    def _outline(self) -> Outline:
        return outline_of(self._root)

    def _exported(self, name: str) -> Value:
        keys = keys_of(name)
        if not keys or keys[0] not in members_of(self._root):
            keys = ["exports", *keys]
        return self._number(self._root, keys) or self._at(self._root, keys)

    def _number(self, home: Node, keys: list[str]) -> Text | None:
        """Return the text of what the keys lead to, if that is a plain number."""
        value, _ = self._find(home, keys)
        return Text(code_of(value)) if _PLAIN_NUMBER.fullmatch(code_of(value)) else None

    def _value(self, name: str) -> Value:
        keys = keys_of(name) or [""]
        with contextlib.suppress(KeyError, DynamicError):
            owner, rest = self._find(self._root, keys[:-1])
            built = None if rest else self._built_up(holder_of(owner), keys[-1])
            if built:
                return built
        return self._at(self._root, keys)

    def _built_up(self, home: Node | None, name: str, use: Node | None = None) -> Text | None:
        """Return the text of a local that is only added to, and not after its `use`. None for any other."""
        if not home or not _has_value(home, name) or not self._computes_at(home):
            return None
        added = [change.expression for change in self._changes_to(home, [name])]
        is_only_added_to = all(code_of(node.child_by_field_name("operator")) == "+=" for node in added)
        if not added or not is_only_added_to or (use and use.start_byte < added[-1].end_byte):
            return None
        additions: list[Text | Content] = []
        for node in added:
            value = children_of(node)[-1]
            is_sure = node.parent is not None and node.parent.parent == home
            additions.append(self._text_or_variable(value) if is_sure else content_in([value]))
        text = self._with_additions(name, self._text_or_variable(members_of(home)[name]), additions, line_of(added[0]))
        return text if "".join(text.literals).strip() else None

    def _computes_at(self, node: Node) -> bool:
        return self._may_compute(in_function=is_in_function(node))

    @functools.cached_property
    def _changes(self) -> list[MemberChange]:
        return list(changes_in(self._root))

    def _at(self, node: Node, keys: list[str]) -> Value:
        found, further_keys = self._find(node, keys)
        value: Value = value_at(self._evaluate(found), further_keys)
        return value

    def _find(self, node: Node, keys: list[str]) -> tuple[Node, list[str]]:
        """Return the node that the keys lead to, unless something may change it, and the keys into its value."""
        changes: list[MemberChange] = []
        while keys:
            changes += self._changes_to(holder_of(node), keys)
            members = reachable_members(node)
            size = 2 if ".".join(keys[:2]) in members else 1  # `exports.name` is one member
            member = members.get(".".join(keys[:size]))
            if not member:
                if node == self._root or members:
                    raise KeyError(keys[0])
                break
            replacer = replacer_of(member)
            if replacer:
                raise DynamicError(f"whether {keys[0]} is replaced here", line_of(replacer))
            # The assignment that gives the member its value does not change it.
            changes = [change for change in changes if change.expression != member.parent]
            node = member
            keys = keys[size:]
        if changes:
            first = changes[0]
            raise DynamicError(f"whether and how {'.'.join(first.path)} is changed here", line_of(first.expression))
        return node, keys

    def _changes_to(self, holder: Node | None, keys: list[str]) -> Iterator[MemberChange]:
        """Yield the changes to what the keys lead to, to a part of it, and to what holds it."""
        for change in self._changes:
            if change.holder == holder and change.path[: len(keys)] == keys[: len(change.path)]:
                yield change._replace(path=change.path or keys)

    def _evaluate(self, node: Node) -> Value:
        self._count_expressions()
        node = bare(node)
        children = children_of(node)
        if node.type in ("string", "template_string"):
            return self._string(node)
        if node.type == "binary_expression" and code_of(node.child_by_field_name("operator")) == "+":
            return self._sum(node)
        if node.type == "array":
            return [self._counted(self._evaluate(child)) for child in children]
        if node.type == "object" and len(members_of(node)) == len(children):
            return self._mapping(members_of(node))
        returned = sole_return(node) if node.type in FUNCTIONS else None
        if returned:
            return self._evaluate(returned)
        value = self._called(node) if node.type == "call_expression" else self._constant(node)
        if value is None:
            raise DynamicError(_quoted(node), line_of(node))
        return value

    def _sum(self, node: Node) -> Text:
        if not self._computes_at(node):
            return joined(map(self._text, children_of(node)))
        text = joined(map(self._text_or_variable, children_of(node)))
        if not text.spans:  # without a literal, it may be a sum of numbers
            raise DynamicError(_quoted(node), line_of(node))
        return text

    def _text(self, node: Node) -> Text:
        value = self._counted(self._evaluate(node))
        if not isinstance(value, Text):
            raise DynamicError(f"{_quoted(node)} as text", line_of(node))
        return value

    def _mapping(self, members: dict[str, Node]) -> dict[str, Value]:
        """Work out an object. In a message, a content that is a bare name may be a variable."""
        mapping: dict[str, Value] = {}
        for key, member in members.items():
            if key == "content" and "role" in members and member.type != "array":
                mapping[key] = self._text_or_variable(member)
            else:
                mapping[key] = self._counted(self._evaluate(member))
        return mapping

    def _constant(self, node: Node) -> Value | None:
        """Return what `NAME` or `TABLE.key` stands for, if this file says."""
        if not DOTTED_NAME.fullmatch(code_of(node)):
            return None
        path = path_of(node)
        home = home_of(node, path[0])
        if not home:
            return self._imported(path, line_of(node))
        if _has_value(home, path[0]):
            with contextlib.suppress(KeyError):
                return self._built_up(home, code_of(node), use=node) or self._at(home, path)
        return None

    def _string(self, node: Node, *, raw: bool = False, tag: Callable[[str], str] = str) -> Text:
        """Work out a string or a template literal. A `tag` changes the literal text before the values are put in."""
        substitutions = [child for child in node.children if child.type == "template_substitution"]
        values = [self._text_or_variable(children_of(child)[0]) for child in substitutions]
        first, *rest = tag(literal_text(node, raw=raw)).split(SUBSTITUTION)
        parts = [Text(first)]
        for value, literal in zip(values, rest, strict=False):
            parts += [value, Text(literal)]
        return joined(parts).inside((line_of(node), node.end_point[0] + 1))

    def _text_or_variable(self, node: Node) -> Text:
        """Return an expression's text. A parameter, a computed local or an unfollowed import becomes a variable.

        What the top level of the file computes is an error, except in a passage.
        """
        if node.type not in ("identifier", "shorthand_property_identifier"):
            return self._text_or_computed(node)
        name = code_of(node)
        home = home_of(node, name)
        try:
            built = self._built_up(home, name, use=node)
            if built:
                return built
            number = self._number(home, [name]) if home and _has_value(home, name) else None
            return number or self._text(node)
        except DynamicError:
            if home == self._root and self._reading is not Reading.EVERYWHERE:
                raise
        return self._variable(name, line_of(node))

    def _text_or_computed(self, node: Node) -> Text:
        try:
            return self._text(node)
        except DynamicError:
            if not self._computes_at(node):
                raise
        return self._computed(line_of(node), content_in([node]))

    def _called(self, call: Node) -> Text | None:
        """Return the result of one of the few calls and tags that are safe to make, or None for any other."""
        function = call.child_by_field_name("function")
        given = call.child_by_field_name("arguments")
        assert function
        assert given
        name = code_of(function)
        if given.type == "template_string" and name == "String.raw":
            return self._string(given, raw=True)
        if given.type == "template_string" and name == "dedent":
            return self._string(given, tag=dedent)
        arguments = [given] if given.type == "template_string" else children_of(given)
        if name == "dedent" and len(arguments) == 1:
            return self._text(arguments[0]).changed(dedent)
        owner = function.child_by_field_name("object")
        method = code_of(function.child_by_field_name("property"))
        if owner and method in _TRIMS and not arguments:
            return self._text(owner).changed(_TRIMS[method])
        if owner and method == "join":
            has_variables = owner.type == "array" and self._computes_at(call)
            items: Any = (
                list(map(self._text_or_variable, children_of(owner))) if has_variables else self._evaluate(owner)
            )
            if is_list_of_texts(items):
                separator = self._text(arguments[0]).text if arguments else ","
                return joined(items, separator)
        return None


def _has_value(home: Node, name: str) -> bool:
    """Return False for a parameter, a loop's variable, a part of a pattern, and a name declared without a value."""
    return home.type in ("program", "statement_block") and name in members_of(home)


def _quoted(node: Node) -> str:
    on_one_line = " ".join(code_of(node).split())
    return f"`{clip(on_one_line, 60)}`"
