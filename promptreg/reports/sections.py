"""Parts of a comment, and fitting them into a forge's limit."""

from collections.abc import Iterable
from typing import NamedTuple


class Section(NamedTuple):
    """`items` are made only while there is room. `share` is the most that the section takes of what is left."""

    start: str
    items: Iterable[str]
    total: int
    end: str = ""
    share: float = 0.5


def size(text: str) -> int:
    return len(text.encode())


def fit(sections: Iterable[Section], room: float) -> list[str]:
    """Each takes its share of what the earlier ones left."""
    texts = []
    for section in sections:
        texts.append(_fitted(section, room * section.share))
        room -= size(texts[-1])
    return texts


def _fitted(section: Section, room: float) -> str:
    room -= size(section.start + section.end) + 100
    kept = []
    for item in section.items if room > 0 else ():
        room = room - size(item) - 1
        if room < 0:
            break
        kept.append(item + "\n")
    if not kept:
        return ""
    cut = f"\n_{section.total - len(kept):,} more left out to fit._\n" if len(kept) < section.total else ""
    return f"{section.start}{''.join(kept)}{cut}{section.end}\n"


def folded(title: str, items: Iterable[str], total: int, start: str = "") -> Section:
    return Section(f"<details><summary>{title}</summary>\n\n{start}", items, total, "\n</details>\n")
