"""Listing the names in a JavaScript or TypeScript file that could hold a prompt."""

from collections.abc import Iterator

from tree_sitter import Node

from promptreg.core.documents import MAX_DEPTH
from promptreg.prompts.symbols.javascript.scopes import reachable_members
from promptreg.prompts.symbols.javascript.tree import line_of


def names_in(node: Node, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, int]]:
    """Yield each symbol that a node holds, with its line."""
    if depth > MAX_DEPTH:
        return
    for name, member in reachable_members(node).items():
        yield prefix + name, line_of(member)
        yield from names_in(member, f"{prefix}{name}.", depth + 1)
