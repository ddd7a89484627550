"""Decoding, measuring and shortening text in any script."""

import json
import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from promptreg.core.errors import ProjectError

if TYPE_CHECKING:
    import difflib

Line = TypeVar("Line")

# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
# So are Thai, Lao, Burmese and Khmer, whose words only a dictionary can find: five characters stand for one.
_RUN_ON = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_WORD = f"[{_UNSPACED}]|[{_RUN_ON}]{{1,5}}|[^\\s{_UNSPACED}{_RUN_ON}]+"
_TOKEN = f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+|\\s+|."
_CONFLICT = re.compile(
    r"^<{7} [^\n]*\n(?P<ours>.*?)"
    r"(?:^\|{7}[^\n]*\n.*?)?"  # the common ancestor, which git shows if it is set to
    r"^={7}\r?\n(?P<theirs>.*?)^>{7} [^\n]*\n?",
    re.MULTILINE | re.DOTALL,
)
_LONGEST_COMPARED = 20_000  # characters; comparing takes time that grows with the square of the length


def word_count(text: str) -> int:
    """How many words a text has. A mark that stands alone is no word."""
    words = [word for word in re.findall(_WORD, text) if any(map(str.isalnum, word))]
    return len(words)


def filled_lines(text: str) -> list[str]:
    """A text's lines, without the empty ones."""
    return [line for line in text.splitlines() if line.strip()]


def tokens(text: str) -> list[str]:
    """A text's words, gaps and marks, which join to the text again."""
    return re.findall(_TOKEN, text, re.DOTALL)


def likeness(a: str, b: str) -> float:
    """The share of characters that two texts have in common, in order."""
    if a == b:
        return 1.0
    from rapidfuzz.distance import Indel

    return Indel.normalized_similarity(a[:_LONGEST_COMPARED], b[:_LONGEST_COMPARED])


def line_matcher(old: Sequence[Line], new: Sequence[Line]) -> "difflib.SequenceMatcher[Line]":
    """A matcher for two lists of lines. Left to itself, difflib would take an often repeated line for noise."""
    import difflib

    return difflib.SequenceMatcher(None, old, new, autojunk=False)


def clip(text: str, limit: int) -> str:
    """A text cut to `limit` characters, with … as the last if any are missing."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quote(text: str, limit: int = 60) -> str:
    """A text clipped, in quotes and on one line, for a message."""
    return json.dumps(clip(text, limit), ensure_ascii=False)


def count(number: int, noun: str) -> str:
    """A number with its noun, such as "1 case" or "1,200 cases"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def money(amount: float) -> str:
    """An amount in dollars, to the cent, or to two figures if that shows more."""
    decimals = 0
    if amount > 0:
        for_two_figures = 1 - math.floor(math.log10(amount))
        decimals = max(2, for_two_figures)
    return f"${amount:,.{decimals}f}"


def well_formed(text: str) -> str:
    """A text with ? for each half of a surrogate pair. JSON can carry one, but no file or terminal can."""
    return text.encode("utf-8", "replace").decode()


def decode(content: bytes, path: str) -> str:
    """The text of a UTF-8 file, without its byte order mark and with plain newlines."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise not_utf8(path, content.count(b"\n", 0, error.start) + 1) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ProjectError(f"{path}:{line}: a NUL character. Remove it, or save the file as UTF-8 if it is UTF-16.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def not_utf8(path: str, line: int) -> ProjectError:
    """The error for a file in another encoding."""
    remedy = "Save the file as UTF-8"
    if path.lower().endswith((".csv", ".tsv")):
        remedy = 'In Excel, save it as "CSV UTF-8" or as .xlsx'
    return ProjectError(f"{path}:{line}: this is not UTF-8 text. {remedy}.")


def conflict_line(text: str) -> int | None:
    """The line on which a text's first merge conflict starts, or None if it has none."""
    if "<<<<<<< " not in text or "\n>>>>>>> " not in text:
        return None
    start = re.search(r"^<{7} ", text, re.MULTILINE)
    return text.count("\n", 0, start.start()) + 1 if start else None


def conflict_sides(text: str) -> list[str]:
    """A text with all its merge conflicts settled for our side, and again for theirs. Without any, just the text."""
    if not conflict_line(text):
        return [text]
    return [_CONFLICT.sub(r"\g<ours>", text), _CONFLICT.sub(r"\g<theirs>", text)]


def listing(names: Sequence[str], most: int = 10) -> str:
    """Names with commas between them, and … for those beyond `most`."""
    shown = ", ".join(names[:most])
    return f"{shown}, …" if len(names) > most else shown
