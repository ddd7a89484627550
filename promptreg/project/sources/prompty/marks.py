"""Telling a template's own role lines and pictures from a value that only looks like one.

Roles are found after rendering, since a loop may write them. So before it, the template's own punctuation is swapped
for code points that Unicode keeps for a program's internal use.
"""

import re

COLON = "\ufdd0"
BANG = "\ufdd1"
SLOT = "\ufdd2"
ROLES = "system|user|assistant|developer|function"
_ROLE_END = re.compile(rf"(?i)((?:\A|{ROLES}|\])[ \t]*):(?=[^\S\n]*(?:\n|\Z))")


def marked(literal: str) -> str:
    """A piece of a template between two tags. It may start with the colon of `{{ turn.role }}:`."""
    return _ROLE_END.sub(rf"\1{COLON}", literal).replace("![", f"{BANG}[")


def unmarked(text: str) -> str:
    return text.replace(COLON, ":").replace(BANG, "!")
