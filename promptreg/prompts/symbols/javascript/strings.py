"""What JavaScript makes of the characters between a string's quotes."""

import re
import sys

from tree_sitter import Node

from promptreg.core.text import well_formed
from promptreg.prompts.symbols.javascript.tree import (
    code_of,
)

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "", "\n": ""}
SUBSTITUTION = "\uffff"  # keeps the place of a `${…}` while the text around it is changed


def literal_text(string: Node, *, raw: bool) -> str:
    """Return the text between a string's quotes, with a mark for each `${…}`."""
    pieces = []
    for child in string.children[1:-1]:
        if child.type == "template_substitution":
            pieces.append(SUBSTITUTION)
        elif child.type == "escape_sequence" and not raw:
            pieces.append(_unescaped(code_of(child)))
        else:
            pieces.append(code_of(child))
    # Two escapes may be the halves of one character.
    code_units = "".join(pieces).encode("utf-16", "surrogatepass")
    return well_formed(code_units.decode("utf-16", "replace"))


def _unescaped(escape: str) -> str:
    digits = re.fullmatch(r"\\[xu]\{?([0-9a-fA-F]+)\}?", escape)
    if digits:
        return chr(min(int(digits[1], 16), sys.maxunicode))
    return _ESCAPES.get(escape[1:], escape[1:])


def dedent(text: str) -> str:
    """Do what the package `dedent` does: take off the least indent among the lines that have one, and trim."""
    indents = re.findall(r"(?m)^([ \t]+)\S", text)
    least = min(map(len, indents), default=0)
    lines = [line[least:] if line.startswith((" ", "\t")) else line for line in text.split("\n")]
    return "\n".join(lines).strip()
