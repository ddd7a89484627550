"""Restoring some lines of a file from an earlier version of it."""

import itertools
import re
from collections.abc import Iterator, Sequence

from promptreg.targets.hunks.line_blocks import Block, changed_blocks, line_by_line

_LONGEST_RUN = 60  # changed lines that are restored together
_MOST_ATTEMPTS = 600


def with_lines_restored(source: str, earlier: str, about: Sequence[str], *, edited_too: bool) -> Iterator[str]:
    """Yield a file's text with a run of its changed lines as they were, the shortest runs first.

    `about` are lines of a prompt, of which each run has a word. Without `edited_too`, only lines that were added or
    deleted whole are restored, or one line is put back above the one that replaced it. The file keeps its line endings.
    """
    newline = "\r\n" if "\r\n" in source else "\n"
    is_unended = not source.endswith("\n")
    written = re.findall(r".*\n", source + newline if is_unended else source)
    now = [line.rstrip("\r\n") for line in written]
    then = earlier.replace("\r\n", "\n").removesuffix("\n").split("\n")
    blocks = [line for block in changed_blocks(then, now) for line in line_by_line(then, now, block)]
    put_back: list[Block] = []
    if not edited_too:
        edited = [block for block in blocks if block.start < block.end and block.new_start < block.new_end]
        blocks = [block for block in blocks if block not in edited]
        put_back = [block._replace(new_end=block.new_start) for block in edited]
    texts = ["\n".join([*then[start:end], *now[new_start:new_end]]) for start, end, new_start, new_end in blocks]
    single_lines = ([put_back[place]] for place in _places_about([then[block.start] for block in put_back], about))
    runs = itertools.chain(_runs(blocks, _places_about(texts, about)), single_lines)
    for run in itertools.islice(runs, _MOST_ATTEMPTS):
        lines = list(written)
        for start, end, new_start, new_end in reversed(run):
            lines[new_start:new_end] = [line + newline for line in then[start:end]]
        text = "".join(lines)
        yield text.removesuffix(newline) if is_unended else text


def _places_about(texts: list[str], about: Sequence[str]) -> list[int]:
    """Return the places of the texts that have the longest word of some lines, or all places if none has."""
    word = max(re.findall(r"\w+", " ".join(about)), key=len, default="")
    return [place for place, text in enumerate(texts) if word in text] or list(range(len(texts)))


def _runs(blocks: list[Block], places: list[int]) -> Iterator[list[Block]]:
    """Yield each run of blocks that has one of the places, the shortest first."""
    for length in range(1, min(len(blocks), _LONGEST_RUN) + 1):
        for start in range(len(blocks) - length + 1):
            if any(start <= place < start + length for place in places):
                yield blocks[start : start + length]
