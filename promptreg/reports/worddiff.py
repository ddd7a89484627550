"""Two answers, word by word."""

import difflib
from typing import Literal, NamedTuple

from promptreg.text import clip, tokens

_SHORT = 200  # difflib gives the more readable diff, but its time grows with the square of the length
_LONG = 40_000  # what lies further than this many words and gaps from the first change is one change
_CONTEXT = 200  # the most characters that a cut keeps on each side of a change


class Piece(NamedTuple):
    kind: Literal["same", "removed", "added"]
    text: str


def word_diff(before: str, after: str, limit: int) -> list[Piece]:
    """Neither side is longer than `limit`. What is the same is cut first, and the first change is always shown."""
    if before == after:
        return [Piece("same", clip(before, limit))] if before else []
    pieces = _joined(_pieces(tokens(before), tokens(after)))
    if max(len(before), len(after)) <= limit:
        return pieces
    return _within(_without_middles(pieces, min(_CONTEXT, limit // 4)), limit)


def _pieces(a: list[str], b: list[str]) -> list[Piece]:
    if max(len(a), len(b)) <= _SHORT:
        steps: list[tuple[str, int, int, int, int]] = [*difflib.SequenceMatcher(None, a, b, False).get_opcodes()]
    else:
        from rapidfuzz.distance import Levenshtein, Prefix

        end = Prefix.similarity(a, b) + _LONG
        steps = Levenshtein.opcodes(a[:end], b[:end]).as_list()
        steps += [("equal" if a[end:] == b[end:] else "replace", end, len(a), end, len(b))]
    pieces = []
    for action, a_start, a_end, b_start, b_end in steps:
        old, new = "".join(a[a_start:a_end]), "".join(b[b_start:b_end])
        pieces += [Piece("same", old)] if action == "equal" else [Piece("removed", old), Piece("added", new)]
    return [piece for piece in pieces if piece.text]


def _joined(pieces: list[Piece]) -> list[Piece]:
    """Changed words with only a space between them are one change."""
    joined: list[Piece] = []
    old = new = ""
    for place, piece in enumerate(pieces):
        if piece.kind == "same" and not (piece.text == " " and 0 < place < len(pieces) - 1):
            joined += [Piece("removed", old), Piece("added", new), piece]
            old = new = ""
        else:
            old += piece.text if piece.kind != "added" else ""
            new += piece.text if piece.kind != "removed" else ""
    return [piece for piece in (*joined, Piece("removed", old), Piece("added", new)) if piece.text]


def _without_middles(pieces: list[Piece], context: int) -> list[Piece]:
    def shortened(text: str, start: int, end: int) -> str:
        return text if len(text) <= start + end + 1 else f"{text[:start]}…{text[len(text) - end :]}"

    return [
        Piece("same", shortened(piece.text, context if place else 0, context if place < len(pieces) - 1 else 0))
        if piece.kind == "same"
        else piece
        for place, piece in enumerate(pieces)
    ]


def _within(pieces: list[Piece], limit: int) -> list[Piece]:
    """Each side has room of its own, so that a long removal does not hide what took its place."""
    kept, room = [], {"removed": limit - 1, "added": limit - 1}
    for piece in pieces:
        sides = list(room) if piece.kind == "same" else [piece.kind]
        left = min(room[side] for side in sides)
        if left >= 0:
            kept.append(piece if len(piece.text) <= left else piece._replace(text=piece.text[:left] + "…"))
        if piece.kind == "same" and len(piece.text) > left:
            if left < 0 and max(room.values()) >= 0:  # the other side is not whole either
                kept.append(Piece("removed" if room["removed"] >= 0 else "added", "…"))
            break
        for side in sides:
            room[side] -= len(piece.text)
    return kept
