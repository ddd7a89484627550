"""Two answers, word by word."""

import difflib
from typing import Literal, NamedTuple

from promptreg.text import clip, tokens

_SHORT = 200  # difflib gives the more readable diff, but its time grows with the square of the length


class Piece(NamedTuple):
    kind: Literal["same", "removed", "added"]
    text: str


def word_diff(before: str, after: str, limit: int) -> list[Piece]:
    a, b = tokens(clip(before, limit)), tokens(clip(after, limit))
    if max(len(a), len(b)) <= _SHORT:
        steps: list[tuple[str, int, int, int, int]] = [*difflib.SequenceMatcher(None, a, b, False).get_opcodes()]
    else:
        from rapidfuzz.distance import Levenshtein

        steps = Levenshtein.opcodes(a, b).as_list()
    pieces = []
    for action, a_start, a_end, b_start, b_end in steps:
        old, new = "".join(a[a_start:a_end]), "".join(b[b_start:b_end])
        pieces += [Piece("same", old)] if action == "equal" else [Piece("removed", old), Piece("added", new)]
    return [piece for piece in pieces if piece.text]
