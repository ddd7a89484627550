"""Two answers, word by word."""

import itertools
from collections.abc import Iterator
from operator import itemgetter
from typing import Literal, NamedTuple

from promptreg.text import clip, tokens

_LONG = 20_000  # what lies further than this many words and gaps from the first change is one change
_CONTEXT = 200  # the most characters that a cut keeps on each side of a change


class Piece(NamedTuple):
    kind: Literal["same", "removed", "added"]
    text: str


def word_diff(before: str, after: str, limit: int) -> list[Piece]:
    """Neither side is longer than `limit`. What is the same is cut first, and the first change is always shown."""
    if before == after:
        return [Piece("same", clip(before, limit))] if before else []
    pieces = _pieces(tokens(before), tokens(after))
    if max(len(before), len(after)) <= limit:
        return pieces
    return _within(_without_middles(pieces, min(_CONTEXT, limit // 4)), limit)


def _shared(a: list[str], b: list[str]) -> Iterator[tuple[int, int]]:
    """The places of the most words that both have in one order. Spaces are left out, since they match anywhere."""
    from rapidfuzz.distance import LCSseq, Prefix

    end = Prefix.similarity(a, b) + _LONG
    in_a, in_b = ([place for place, token in enumerate(side[:end]) if token != " "] for side in (a, b))
    for block in LCSseq.editops([a[place] for place in in_a], [b[place] for place in in_b]).as_matching_blocks():
        yield from zip(in_a[block.a : block.a + block.size], in_b[block.b : block.b + block.size], strict=True)


def _pieces(a: list[str], b: list[str]) -> list[Piece]:
    parts = []
    a_start = 0
    b_start = 0
    for a_end, b_end in (*_shared(a, b), (len(a), len(b))):
        old = "".join(a[a_start:a_end])
        new = "".join(b[b_start:b_end])
        if old == new:
            parts.append(("same", old))
        else:
            lead = " " * (old[:1] == new[:1] == " ")
            old = old.removeprefix(lead)
            new = new.removeprefix(lead)
            trail = " " * (old[-1:] == new[-1:] == " ")
            parts += [("same", lead), ("removed", old.removesuffix(trail)), ("added", new.removesuffix(trail))]
            parts.append(("same", trail))
        parts.append(("same", "".join(a[a_end : a_end + 1])))
        a_start = a_end + 1
        b_start = b_end + 1
    runs = itertools.groupby((part for part in parts if part[1]), key=itemgetter(0))
    return [Piece(kind, "".join(text for _, text in run)) for kind, run in runs]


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
    kept = []
    room = {"removed": limit - 1, "added": limit - 1}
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


def sides(pieces: list[Piece]) -> tuple[str, str]:
    """The two answers again, cut as the pieces are."""
    before, after = ("".join(text for kind, text in pieces if kind != other) for other in ("added", "removed"))
    return before, after


def short_diff(diff: str, width: int, most: int) -> str:
    """At most so many lines of a unified diff. A long line and the one that replaces it are cut around the change."""
    lines = diff.rstrip("\n").split("\n")
    lines = lines if len(lines) <= most else [line for line in lines if not line.startswith(" ")]
    shown: list[str] = []
    for is_change, block in itertools.groupby(lines[:most], lambda line: line.startswith(("-", "+"))):
        changed = list(block)
        old, new = ([line[1:] for line in changed if line.startswith(sign)] for sign in "-+")
        for at, pair in enumerate(zip(old, new, strict=False)):
            old[at], new[at] = sides(word_diff(*pair, width)) if max(map(len, pair)) > width else pair
        changed = [*(f"-{line}" for line in old), *(f"+{line}" for line in new)] if is_change else changed
        shown += [clip(line, width + 1) for line in changed]
    return "\n".join(shown + [f"… and {len(lines) - most:,} more lines"] * (len(lines) > most))
