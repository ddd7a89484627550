"""Finding JSON in an answer, and fields in JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptreg.core.data import plain

MISSING: Any = object()  # no value, since None is JSON's null

# A code fence, or a bracket that is followed by what an object or a list starts with.
_OPENING = re.compile(
    r"(?P<fence>`{3,}+|^~{3,}+)(?P<language>\w*+)"
    r"""|(?P<object>(?<!\\boxed)\{(?=\s*+(?:["'“{}]|\\"|/[/*]|\w++\s*+:|\Z)))"""
    r"""|\[(?:[-+.,\[\s\deE]|true|false|null)*+(?P<list>(?=["'“{\]]))?""",
    re.MULTILINE,
)
# What counts while looking for the closing bracket: a string, whose brackets do not, a bracket, or a fence.
_INSIDE = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|(?P<opens>[{\[])|(?P<closes>[}\]])|(?P<fence>^[ \t]*+```)', re.MULTILINE)
_KEY = re.compile(r"""[{,\n][ \t]*+\\?["'“]?([^\s"'“”\\:,{}]++)\\?["'”]?[ \t]*+:""")
# A further member of an object that follows a piece, and a key that precedes it.
_MEMBER_AFTER = re.compile(r'\s*+,\s*+"[^"\n]{0,80}"\s*+:')
_MEMBER_BEFORE = re.compile(r'(?:["\d}\]el],|\A)\s*+"[^"\n]*+"\s*+:\s*+\Z')
# Words before a piece that announce a value, and words that announce a citation.
_INTRODUCTION = re.compile(r"(?i)(?:[:：=`是为]|\b(?:is|are|returns?))[\s*]*+\Z")
_CITING = re.compile(r"(?i)(?:\b(?:sources?|references?|citations?|see)|来源)\W*+\Z")
_REST_OF_LINE = re.compile(r"[ \t\r]*+(?:\n|\Z)")
_NEAR = 80  # the characters around a piece that are read for those, so that a long answer takes linear time
_JSON_FENCES = ("", "json", "jsonc", "json5", "jsonl")  # the languages of the code blocks that may hold an answer


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse)


class JsonPiece(NamedTuple):
    """A part of a text that is JSON, or was meant to be and has MISSING as its `value`.

    It is `fenced` if it is in a code block for JSON, and `alone` if it has its lines to itself.
    """

    value: Any
    text: str
    fenced: bool
    alone: bool

    @property
    def keys(self) -> set[str]:
        """The keys of an object. For a broken piece, they are all words that look like keys, at any depth."""
        if self.value is MISSING:
            return set(_KEY.findall(self.text))
        return set(self.value) if isinstance(self.value, dict) else set()


def parse_strict(text: str) -> Any:
    """Return the value of a text that is JSON as a whole, or else MISSING."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return MISSING


def pieces(text: str) -> Iterator[JsonPiece]:
    """Yield each outermost object or list, in one pass. What lies inside a broken one is no answer of its own."""
    position = 0
    fence_language = None  # None outside a code block
    while opening := _OPENING.search(text, position):
        start, position = opening.span()
        if opening["fence"]:
            fence_language = opening["language"].lower() if fence_language is None else None
        elif opening["object"] or opening["list"] is not None:
            position, is_closed = _find_end(text, start)
            before = text[max(0, start - _NEAR) : start]
            after = text[position : position + 2 * _NEAR]
            written = text[start:position]
            value = MISSING if _is_fragment(before, after) else parse_strict(written)
            starts_line = not before.rpartition("\n")[2].strip()
            alone = starts_line and bool(_REST_OF_LINE.match(text, position))
            piece = JsonPiece(value, written, fenced=fence_language in _JSON_FENCES, alone=alone)
            is_in_sentence = is_closed and not piece.fenced and not piece.alone
            if not (is_in_sentence and _is_prose(piece, before)):
                yield piece


def _find_end(text: str, start: int) -> tuple[int, bool]:
    """Return where the bracket at `start` is closed, and True. Or else where its fence or the text ends, and False."""
    depth = 0
    for token in _INSIDE.finditer(text, start):
        if token["fence"]:
            return token.start(), False
        if token["opens"]:
            depth += 1
        elif token["closes"]:
            depth -= 1
        if depth == 0:
            return token.end(), True
    return len(text), False


def _is_fragment(before: str, after: str) -> bool:
    """True if the text around a piece shows it to be part of an object that lacks a bracket or has a stray quote."""
    in_a_string = after.startswith('"') and not before.endswith('"')
    return bool(in_a_string or _MEMBER_AFTER.match(after) or _MEMBER_BEFORE.search(before))


def _is_prose(piece: JsonPiece, before: str) -> bool:
    """True for a citation, a box to tick, a placeholder or an index, as in [1], [ ], {} and row["id"]."""
    value = piece.value
    if value is MISSING:
        return not piece.keys
    follows_name = re.match(r"[A-Za-z0-9_\])]", before[-1:])
    if follows_name and isinstance(value, list) and "{" not in piece.text:
        return True
    while isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        value = value[0]
    if not _is_empty_or_counts_up(value):
        return False
    return bool(_CITING.search(before)) or not _INTRODUCTION.search(before)


def _is_empty_or_counts_up(items: Any) -> bool:
    are_counts = all(type(item) is int and item >= 0 for item in items)
    return are_counts and sorted(set(items)) == list(items)


def embedded(text: str) -> Iterator[Any]:
    """Return each whole object or list in a text that may wrap it in prose or a fence."""
    return (piece.value for piece in pieces(text) if piece.value is not MISSING)


def is_broken(text: str) -> bool:
    """True if a part of the text was meant to be JSON, and is not."""
    return any(piece.value is MISSING for piece in pieces(text))


def field(value: Any, path: str) -> Any:
    """Return the value at a path such as `a.b[0].c`, or MISSING."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for key in re.findall(r"[^.\[\]]+", path.removeprefix("$")):
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and _is_index(key, value):
            value = value[int(key)]
        else:
            return MISSING
    return value


def _is_index(key: str, items: list[Any]) -> bool:
    return bool(re.fullmatch(r"-?[0-9]+", key)) and -len(items) <= int(key) < len(items)


def field_in_text(text: str, path: str) -> Any:
    """Return the value at a path in a text's JSON, or MISSING.

    Fenced pieces are preferred, and the last piece comes first. An earlier one counts too, unless it is a draft of a
    later one: they share a key, or both are lists.
    """
    all_pieces = list(pieces(text))
    fenced = [piece for piece in all_pieces if piece.fenced]
    later_marks: set[str] = set()
    for piece in reversed(fenced or all_pieces):
        if piece.value is MISSING and not piece.keys:
            break  # any earlier piece may be a draft of this one
        marks = piece.keys
        if piece.text.startswith("["):
            marks.add("[")
        value = field(piece.value, path)
        if value is not MISSING and later_marks.isdisjoint(marks):
            return value
        later_marks |= marks
    return MISSING


def same_json(a: Any, b: Any) -> bool:
    """True if two values are the same JSON, in which true is not 1."""
    a = plain(a)
    b = plain(b)
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same_json(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same_json, a, b))
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)
