"""Listing the names in a JavaScript or TypeScript file that could hold a prompt."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from promptreg.core.documents import MAX_DEPTH
from promptreg.prompts.symbols.javascript_scopes import reachable_members
from promptreg.prompts.symbols.javascript_tree import FUNCTIONS, children_of, code_of, descendants, line_of


def names_in(node: Node, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, int]]:
    """Yield each symbol that a node holds, with its line."""
    if depth > MAX_DEPTH:
        return
    for name, member in reachable_members(node).items():
        yield prefix + name, line_of(member)
        yield from names_in(member, f"{prefix}{name}.", depth + 1)


def written_in(root: Node, keys: str) -> Iterator[tuple[str, int, str]]:
    """Yield each name or key that matches the pattern `keys`, with its line and its literal text."""
    for node in descendants(root):
        if node.type not in ("pair", "variable_declarator", "assignment_expression"):
            continue
        children = children_of(node)
        key = code_of(children[0]).strip("'\"").rpartition(".")[2]
        value = children[-1]
        if key.isidentifier() and re.search(keys, key) and value.type not in ("object", *FUNCTIONS):
            literals = [code_of(part) for part in descendants(value) if part.type == "string_fragment"]
            yield key, line_of(value), " ".join(literals)
