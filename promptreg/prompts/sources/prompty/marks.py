"""Telling a template's own role lines and pictures from a value that only looks like one.

Roles are found after rendering, since a loop may write them. So before it, the template's own punctuation is swapped
for code points that Unicode keeps for a program's internal use.
"""

import re

COLON = "\ufdd0"  # ends a role line
BANG = "\ufdd1"  # starts a Markdown picture
SLOT = "\ufdd2"  # stands on both sides of the name of a thread or a picture
ROLES = "system|user|assistant|developer|function"
_ROLE_END = re.compile(rf"(?i)((?:\A|{ROLES}|\])[ \t]*):(?=[^\S\n]*(?:\n|\Z))")


def marked(literal: str) -> str:
    """Mark the role lines and pictures in the text between two tags.

    That text may start with the colon of `{{ turn.role }}:`.
    """
    return _ROLE_END.sub(rf"\1{COLON}", literal).replace("![", f"{BANG}[")


def unmarked(text: str) -> str:
    return text.replace(COLON, ":").replace(BANG, "!")
