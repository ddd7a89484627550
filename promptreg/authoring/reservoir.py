"""A random choice among a log's distinct inputs, in bounded memory, that keeps the rare kinds."""

import hashlib
import heapq
import re
import unicodedata
from collections.abc import Iterable

from promptreg.authoring.logs import LoggedInput

_PER_KIND = 12  # inputs that are kept of each label, script and length
_MOST_KINDS = 1000  # a log may have a new label on every line, and memory must stay bounded
_DIGITS = re.compile(r"\d+")
_NOT_WORD = re.compile(r"\W+")
_NOT_LATIN = re.compile(r"[^\W\d_a-zA-ZÀ-ɏ]")


def duplicate_key(text: str) -> str:
    """Return a key that is the same for texts that differ only in case, spacing, marks or numbers."""
    without_numbers = _DIGITS.sub("0", text.casefold())
    return _NOT_WORD.sub(" ", without_numbers).strip() or text


def length_band(text: str) -> int:
    """Return the band of the text's length. Each band is four times as long as the one before."""
    return max(len(text).bit_length() - 3, 0) // 2


def script(text: str) -> str:
    """Return the writing system of the first letter that is not Latin, such as "CYRILLIC", or else "LATIN"."""
    letter = None if text.isascii() else _NOT_LATIN.search(text)
    if not letter:
        return "LATIN"
    return unicodedata.name(letter[0], "OTHER").split()[0]


class _Reservoir:
    """The inputs with the smallest hashes, which is a uniform choice that is the same in any order of lines."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._heap: list[int] = []  # the ranks, negated, so that the largest comes first
        self.kept: dict[int, LoggedInput] = {}

    def offer(self, rank: int, logged: LoggedInput) -> None:
        if rank in self.kept:
            self.kept[rank] = min(self.kept[rank], logged, key=repr)
        elif len(self._heap) < self._size:
            heapq.heappush(self._heap, -rank)
            self.kept[rank] = logged
        elif rank < -self._heap[0]:
            largest = -heapq.heapreplace(self._heap, -rank)
            del self.kept[largest]
            self.kept[rank] = logged


def draw(stream: Iterable[LoggedInput], size: int) -> list[LoggedInput]:
    """Return `size` inputs at random, and a few more of each label, script and length."""
    overall = _Reservoir(size)
    by_kind: dict[object, _Reservoir] = {}
    for logged in stream:
        text = logged.text
        rank = _rank(logged.label, text)
        overall.offer(rank, logged)
        kinds: list[object] = [script(text), length_band(text)]
        label = ("label", logged.label)
        if label in by_kind or len(by_kind) + 1 < _MOST_KINDS:
            kinds.append(label)
        for kind in kinds:
            if kind not in by_kind:
                by_kind[kind] = _Reservoir(_PER_KIND)
            by_kind[kind].offer(rank, logged)
    kept = dict(overall.kept)
    for reservoir in by_kind.values():
        kept |= reservoir.kept
    return [kept[rank] for rank in sorted(kept)]


def _rank(label: str | None, text: str) -> int:
    """Return a hash that duplicates with the same label share."""
    key = f"{label}\0{duplicate_key(text)}"
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest())
