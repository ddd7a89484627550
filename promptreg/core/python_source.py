"""Parsing a project's Python, from any thread."""

import ast
import threading

# Python 3.11 keeps one depth count for all threads while it builds a tree, and raises SystemError if two do so at once.
_PARSING = threading.RLock()


def parse_python(source: str | bytes) -> ast.Module:
    """Return the syntax tree of Python source. Raises what `ast.parse` does."""
    with _PARSING:
        return ast.parse(source)
