"""Parsing JavaScript and TypeScript, and reading the nodes of the syntax tree."""

import functools
import re
from collections.abc import Iterator

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from promptreg.core.errors import ProjectError

DOTTED_NAME = re.compile(r"[\w$]+(\.[\w$]+)*")
FUNCTIONS = ("arrow_function", "function_expression", "function_declaration", "method_definition")
_WRAPPERS = ("parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression")


def parse(path: str, text: str) -> Node:
    """Return the root of a file's syntax tree. The grammar of TSX reads JavaScript too."""
    is_typescript = path.lower().endswith("ts")
    grammar = tree_sitter_typescript.language_typescript if is_typescript else tree_sitter_typescript.language_tsx
    root = Parser(Language(grammar())).parse(text.encode()).root_node
    mistakes = list(filter(_is_mistake, descendants(root))) if root.has_error else []
    if not all(map(_is_ampersand_in_jsx, mistakes)):
        line = min(map(line_of, mistakes))
        language = "TypeScript" if is_typescript else "JavaScript"
        raise ProjectError(f"{path}:{line}: this does not parse as {language}. Mend it.")
    return root


def _is_mistake(node: Node) -> bool:
    return node.is_error or node.is_missing or (node.has_error and not node.children)


def _is_ampersand_in_jsx(node: Node) -> bool:
    """True for a bare & in a page's text or attribute, as in a URL. It is valid, but the grammar refuses it."""
    parent = node.parent
    return code_of(node).startswith("&") and parent is not None and parent.type in ("string", "jsx_element")


def code_of(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def children_of(node: Node | None) -> list[Node]:
    """Return a node's parts, without punctuation and comments."""
    if not node:
        return []
    return [child for child in node.named_children if child.type != "comment"]


def descendants(root: Node) -> Iterator[Node]:
    """Yield a node and all inside it, in the order of the file."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.children)


def bare(node: Node) -> Node:
    """Return an expression without the brackets and type assertions around it."""
    while node.type in _WRAPPERS:
        node = children_of(node)[0]
    return node


def is_in_function(node: Node) -> bool:
    outer = node.parent
    while outer and outer.type not in FUNCTIONS:
        outer = outer.parent
    return outer is not None


@functools.lru_cache(maxsize=256)
def sole_return(function: Node) -> Node | None:
    """Return the expression that a function returns, if it does so only once, at its end."""
    body = function.child_by_field_name("body")
    if body is None or body.type != "statement_block":
        return body
    returns = [node for node in descendants(body) if node.type == "return_statement"]
    if len(returns) != 1 or returns[0] != children_of(body)[-1]:
        return None
    returned = children_of(returns[0])
    return returned[0] if returned else None


def path_of(node: Node) -> list[str]:
    """Return the name and keys of `a.b["c"]`, up to the first that is computed. `module.exports` is `exports`."""
    untyped = re.sub(r"\sas\s[^)]*|[\s()!?]", "", code_of(node))
    dotted = re.sub(r"""\[["']([\w$]+)["']\]""", r".\1", untyped)
    path = re.match(r"(?:module\.(?=exports\b))?([\w$#]+(?:\.[\w$#]+)*)", dotted)
    return path[1].split(".") if path else []
