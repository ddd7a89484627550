"""The difference between two texts, word by word, cut to fit a report."""

import itertools
from collections.abc import Iterator
from typing import Literal, NamedTuple

from promptreg.core.text import clip, tokens

_MOST_TOKENS = 20_000  # what lies further than this many words and gaps from the first change is one change
_CONTEXT = 200  # the most characters that a cut keeps on each side of a change


class Span(NamedTuple):
    """A stretch of text that both sides have, or only the old one, or only the new one."""

    kind: Literal["same", "removed", "added"]
    text: str


def word_diff(before: str, after: str, limit: int) -> list[Span]:
    """The spans of two texts, cut so that neither side is longer than `limit`.

    What is the same is cut first, and the first change is always shown.
    """
    if before == after:
        return [Span("same", clip(before, limit))] if before else []
    spans = _spans(tokens(before), tokens(after))
    if max(len(before), len(after)) <= limit:
        return spans
    spans = _with_short_context(spans, min(_CONTEXT, limit // 4))
    return _cut_to(spans, limit)


def sides(spans: list[Span]) -> tuple[str, str]:
    """The old and the new text again, cut as the spans are."""
    before = "".join(span.text for span in spans if span.kind != "added")
    after = "".join(span.text for span in spans if span.kind != "removed")
    return before, after


def cut_around_change(before: str, after: str, limit: int) -> tuple[str, str]:
    """Two texts, cut around where they differ if either is longer than `limit`."""
    if max(len(before), len(after)) <= limit:
        return before, after
    return sides(word_diff(before, after, limit))


def _spans(old: list[str], new: list[str]) -> list[Span]:
    spans = []
    old_start = 0
    new_start = 0
    for old_index, new_index in _shared_words(old, new):
        spans += _between_shared_words("".join(old[old_start:old_index]), "".join(new[new_start:new_index]))
        spans.append(Span("same", old[old_index]))
        old_start = old_index + 1
        new_start = new_index + 1
    spans += _between_shared_words("".join(old[old_start:]), "".join(new[new_start:]))
    return _merged(spans)


def _shared_words(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """The index on each side of the most words that both have in one order.

    Spaces are left out, since they match anywhere.
    """
    from rapidfuzz.distance import LCSseq, Prefix

    end = Prefix.similarity(old, new) + _MOST_TOKENS
    old_indexes = [index for index, token in enumerate(old[:end]) if token != " "]
    new_indexes = [index for index, token in enumerate(new[:end]) if token != " "]
    old_words = [old[index] for index in old_indexes]
    new_words = [new[index] for index in new_indexes]
    for block in LCSseq.editops(old_words, new_words).as_matching_blocks():
        for offset in range(block.size):
            yield old_indexes[block.a + offset], new_indexes[block.b + offset]


def _between_shared_words(old: str, new: str) -> list[Span]:
    """The spans of what lies between two shared words. A space that both have at an end is no part of the change."""
    if old == new:
        return [Span("same", old)]
    leading = " " if old.startswith(" ") and new.startswith(" ") else ""
    old = old.removeprefix(leading)
    new = new.removeprefix(leading)
    trailing = " " if old.endswith(" ") and new.endswith(" ") else ""
    old = old.removesuffix(trailing)
    new = new.removesuffix(trailing)
    return [Span("same", leading), Span("removed", old), Span("added", new), Span("same", trailing)]


def _merged(spans: list[Span]) -> list[Span]:
    """The spans without the empty ones, and with neighbours of one kind joined."""
    with_text = [span for span in spans if span.text]
    merged = []
    for kind, neighbours in itertools.groupby(with_text, key=lambda span: span.kind):
        merged.append(Span(kind, "".join(span.text for span in neighbours)))
    return merged


def _with_short_context(spans: list[Span], context: int) -> list[Span]:
    """The spans, with unchanged text cut down to `context` characters on each side of a change."""
    shortened = []
    for index, (kind, text) in enumerate(spans):
        head = context if index > 0 else 0
        tail = context if index < len(spans) - 1 else 0
        if kind == "same" and len(text) > head + tail + 1:
            text = f"{text[:head]}…{text[len(text) - tail :]}"
        shortened.append(Span(kind, text))
    return shortened


def _cut_to(spans: list[Span], limit: int) -> list[Span]:
    """The first spans that fit. Each side has its own room, so a long removal does not hide what took its place."""
    kept = []
    room = {"removed": limit - 1, "added": limit - 1}  # below zero once a side has its ellipsis
    for span in spans:
        on_sides = ["removed", "added"] if span.kind == "same" else [span.kind]
        left = min(room[side] for side in on_sides)
        fits = len(span.text) <= left
        if fits:
            kept.append(span)
        elif left >= 0:
            kept.append(Span(span.kind, span.text[:left] + "…"))
        if span.kind == "same" and not fits:
            if left < 0 and max(room.values()) >= 0:  # one side was cut before, and now the other is too
                kept.append(Span("removed" if room["removed"] >= 0 else "added", "…"))
            break
        for side in on_sides:
            room[side] -= len(span.text)
    return kept


def short_diff(diff: str, width: int, most_lines: int) -> str:
    """The first lines of a unified diff. If it has too many, those that did not change go first."""
    lines = diff.rstrip("\n").split("\n")
    if len(lines) > most_lines:
        lines = [line for line in lines if not line.startswith(" ")]
    shown = []
    for is_change, group in itertools.groupby(lines[:most_lines], key=lambda line: line.startswith(("-", "+"))):
        block = list(group)
        if is_change:
            block = _short_change(block, width)
        shown += [clip(line, width + 1) for line in block]
    if len(lines) > most_lines:
        shown.append(f"… and {len(lines) - most_lines:,} more lines")
    return "\n".join(shown)


def _short_change(lines: list[str], width: int) -> list[str]:
    """A block of removed and added lines. A long line and the one that replaces it are cut around the change."""
    removed = [line[1:] for line in lines if line.startswith("-")]
    added = [line[1:] for line in lines if line.startswith("+")]
    for index in range(min(len(removed), len(added))):
        removed[index], added[index] = cut_around_change(removed[index], added[index], width)
    return [f"-{line}" for line in removed] + [f"+{line}" for line in added]
