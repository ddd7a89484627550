"""The sections of a comment, and fitting them into a forge's limit."""

from collections.abc import Iterable
from typing import NamedTuple

_LEFT_OUT_BYTES = 100  # kept free for the line that says how many items were left out


class Section(NamedTuple):
    """A part of a comment, whose last items are left out if there is no room for them."""

    start: str
    items: Iterable[str]  # made only while there is room
    total: int  # the number of items
    end: str = ""
    share: float = 0.5  # the most that it takes of the room that is left


def folded(title: str, items: Iterable[str], total: int, start: str = "", share: float = 0.5) -> Section:
    """A section that is closed until the reader clicks its title."""
    return Section(f"<details><summary>{title}</summary>\n\n{start}", items, total, "\n</details>\n", share)


def size(text: str) -> int:
    """A text's length in bytes."""
    return len(text.encode())


def fit(sections: Iterable[Section], room: float) -> list[str]:
    """The text of each section, cut to its share of the room that the earlier ones left."""
    texts = []
    room -= _LEFT_OUT_BYTES
    is_one_left_out = False
    for section in sections:
        text = _fitted(section, room * section.share)
        texts.append(text)
        room -= size(text)
        is_one_left_out |= section.total > 0 and not text
    if is_one_left_out:
        texts[-1] += "_Some more left out to fit._\n\n"
    return texts


def _fitted(section: Section, room: float) -> str:
    room -= size(section.start + section.end) + _LEFT_OUT_BYTES
    if room <= 0:
        return ""
    lines = []
    for item in section.items:
        line = item + "\n"
        room -= size(line)
        if room < 0:
            break
        lines.append(line)
    if not lines:
        return ""
    left_out = section.total - len(lines)
    if left_out > 0:
        lines.append(f"\n_{left_out:,} more left out to fit._\n")
    return f"{section.start}{''.join(lines)}{section.end}\n"
