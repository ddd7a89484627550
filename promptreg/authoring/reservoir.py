"""A sample of a stream's distinct inputs, in bounded memory, that keeps the rare kinds."""

import hashlib
import heapq
import re
import unicodedata
from collections.abc import Iterable

from promptreg.authoring.logs import LoggedInput

_PER_KIND = 12
_MOST_KINDS = 1000
_DIGITS = re.compile(r"\d+")
_NOT_WORD = re.compile(r"\W+")
_NOT_LATIN = re.compile(r"[^\W\d_a-zA-ZÀ-ɏ]")


def sameness(text: str) -> str:
    """Inputs that differ only in case, spacing, marks or numbers are duplicates."""
    return _NOT_WORD.sub(" ", _DIGITS.sub("0", text.casefold())).strip() or text


def length_band(text: str) -> int:
    """Each band is four times as long as the one before."""
    return max(len(text).bit_length() - 3, 0) // 2


def script(text: str) -> str:
    letter = None if text.isascii() else _NOT_LATIN.search(text)
    return unicodedata.name(letter[0], "OTHER").split()[0] if letter else "LATIN"


class _Smallest:
    """The inputs with the smallest hashes: a uniform sample that is the same in any order of lines."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._heap: list[int] = []
        self.kept: dict[int, LoggedInput] = {}

    def offer(self, rank: int, logged: LoggedInput) -> None:
        if rank in self.kept:
            self.kept[rank] = min(self.kept[rank], logged, key=repr)
        elif len(self._heap) < self._size:
            heapq.heappush(self._heap, -rank)
            self.kept[rank] = logged
        elif rank < -self._heap[0]:
            del self.kept[-heapq.heapreplace(self._heap, -rank)]
            self.kept[rank] = logged


def sample(stream: Iterable[LoggedInput], size: int) -> list[LoggedInput]:
    """`size` inputs at random, and a few more of each label, script and length."""
    pools: dict[object, _Smallest] = {None: _Smallest(size)}
    for logged in stream:
        text = logged.text
        rank = int.from_bytes(hashlib.blake2b(f"{logged.label}\0{sameness(text)}".encode(), digest_size=8).digest())
        for kind in (None, ("label", logged.label), script(text), length_band(text)):
            if kind not in pools and (len(pools) < _MOST_KINDS or not isinstance(kind, tuple)):
                pools[kind] = _Smallest(_PER_KIND)
            if kind in pools:
                pools[kind].offer(rank, logged)
    kept = {rank: logged for pool in pools.values() for rank, logged in pool.kept.items()}
    return [kept[rank] for rank in sorted(kept)]
