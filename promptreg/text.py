"""Decoding, measuring and shortening text in any script."""

import json
import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from promptreg.errors import ProjectError

if TYPE_CHECKING:
    import difflib

Line = TypeVar("Line")

# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
# So are Thai, Lao, Burmese and Khmer, whose words only a dictionary can find: five characters stand for one.
_RUN_ON = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_WORD = f"[{_UNSPACED}]|[{_RUN_ON}]{{1,5}}|[^\\s{_UNSPACED}{_RUN_ON}]+"
_TOKEN = f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+|\\s+|."


def word_count(text: str) -> int:
    return sum(any(char.isalnum() for char in word) for word in re.findall(_WORD, text))


def tokens(text: str) -> list[str]:
    """Words, gaps and marks, which join to the text again."""
    return re.findall(_TOKEN, text, re.DOTALL)


def likeness(a: str, b: str) -> float:
    """The share of characters that two texts have in common, in order."""
    if a == b:
        return 1.0
    from rapidfuzz.distance import Indel

    return Indel.normalized_similarity(a[:20_000], b[:20_000])


def line_matcher(old: Sequence[Line], new: Sequence[Line]) -> "difflib.SequenceMatcher[Line]":
    """Left to itself, difflib takes a line that is often repeated for noise."""
    import difflib

    return difflib.SequenceMatcher(None, old, new, autojunk=False)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quote(text: str, limit: int = 60) -> str:
    return json.dumps(clip(text, limit), ensure_ascii=False)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def money(amount: float) -> str:
    """To the cent, or to two figures if that shows more."""
    return f"${amount:,.{max(2, 1 - math.floor(math.log10(amount))) if amount > 0 else 0}f}"


def well_formed(text: str) -> str:
    """JSON can carry half a surrogate pair, which no file or terminal can."""
    return text.encode("utf-8", "replace").decode()


def decode(content: bytes, path: str) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise not_utf8(path, content.count(b"\n", 0, error.start) + 1) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ProjectError(f"{path}:{line}: a NUL character. Remove it, or save the file as UTF-8 if it is UTF-16.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def not_utf8(path: str, line: int) -> ProjectError:
    how = 'In Excel, save it as "CSV UTF-8" or as .xlsx' if path.lower().endswith((".csv", ".tsv")) else ""
    return ProjectError(f"{path}:{line}: this is not UTF-8 text. {how or 'Save the file as UTF-8'}.")


def conflict_line(text: str) -> int | None:
    start = re.search(r"^<{7} ", text, re.MULTILINE) if "<<<<<<< " in text else None
    return text.count("\n", 0, start.start()) + 1 if start and "\n>>>>>>> " in text else None


def listing(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (", …" if names[most:] else "")
