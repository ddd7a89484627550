"""Cutting the difference between two lists of lines into blocks."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from promptreg.core.text import likeness, line_matcher

_MOST_COMPARISONS = 2500  # the lines of a larger block are paired in their order
_ANY_PAIR = 0.001  # the worth of pairing two lines that have nothing in common


class Block(NamedTuple):
    """The old lines from `start` to `end`, in whose place stand the new ones from `new_start` to `new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int


def changed_blocks(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Block]:
    """Return each run of lines that differ."""
    return [Block(*places) for action, *places in line_matcher(old, new).get_opcodes() if action != "equal"]


def line_by_line(old: Sequence[str], new: Sequence[str], block: Block) -> Iterator[Block]:
    """Cut a block into blocks with at most one line a side. An edited line is paired with the line that it was."""
    worth = _worth_of_pairing(old[block.start : block.end], new[block.new_start : block.new_end])
    start, end, new_start, new_end = block
    while start < end or new_start < new_end:
        takes_old = start < end
        takes_new = new_start < new_end
        if takes_old and takes_new and worth:
            row = start - block.start
            column = new_start - block.new_start
            if worth[row][column] == worth[row + 1][column]:
                takes_new = False
            elif worth[row][column] == worth[row][column + 1]:
                takes_old = False
        yield Block(start, start + takes_old, new_start, new_start + takes_new)
        start += takes_old
        new_start += takes_new


def _worth_of_pairing(old: Sequence[str], new: Sequence[str]) -> list[list[float]]:
    """Return, for each place in both lists, the worth of the best pairing of the lines from there on."""
    if len(old) * len(new) > _MOST_COMPARISONS or len(old) == len(new) == 1:
        return []
    worth = [[0.0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for row in reversed(range(len(old))):
        for column in reversed(range(len(new))):
            # Squared, so that one close pair outweighs two that only share some letters.
            pair = likeness(old[row], new[column]) ** 2 + _ANY_PAIR
            worth[row][column] = max(pair + worth[row + 1][column + 1], worth[row + 1][column], worth[row][column + 1])
    return worth
