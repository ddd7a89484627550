"""Finding JSON in an answer, and fields in JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptreg.data import plain

MISSING: Any = object()

_OPENING = re.compile(
    r"(?P<fence>`{3,}+|^~{3,}+)(?P<language>\w*+)"
    r"""|(?P<object>(?<!\\boxed)\{(?=\s*+(?:["'“{}]|\\"|/[/*]|\w++\s*+:|\Z)))"""
    r"""|\[(?:[-+.,\[\s\deE]|true|false|null)*+(?P<list>(?=["'“{\]]))?""",
    re.MULTILINE,
)
_INSIDE = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|(?P<opens>[{\[])|(?P<closes>[}\]])|(?P<fence>^[ \t]*+```)', re.MULTILINE)
_KEY = re.compile(r"""[{,\n][ \t]*+\\?["'“]?([^\s"'“”\\:,{}]++)\\?["'”]?[ \t]*+:""")
_MEMBER_AFTER = re.compile(r'\s*+,\s*+"[^"\n]{0,80}"\s*+:')
_MEMBER_BEFORE = re.compile(r'(?:["\d}\]el],|\A)\s*+"[^"\n]*+"\s*+:\s*+\Z')
_INTRODUCTION = re.compile(r"(?i)(?:[:：=`是为]|\b(?:is|are|returns?))[\s*]*+\Z")
_CITING = re.compile(r"(?i)(?:\b(?:sources?|references?|citations?|see)|来源)\W*+\Z")
_REST_OF_LINE = re.compile(r"[ \t\r]*+(?:\n|\Z)")
_NEAR = 80


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse)


class Piece(NamedTuple):
    """A part of a text that is JSON, or was meant to be: then its `value` is MISSING. `alone` is on its own lines."""

    value: Any
    text: str
    fenced: bool
    alone: bool

    @property
    def keys(self) -> set[str]:
        """Of a broken piece, all that look like keys, at any depth."""
        if self.value is MISSING:
            return set(_KEY.findall(self.text))
        return set(self.value) if isinstance(self.value, dict) else set()


def parse_strict(text: str) -> Any:
    """The value, when the whole text is JSON; else MISSING."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return MISSING


def pieces(text: str) -> Iterator[Piece]:
    """Each outermost object or list, in one pass. What lies inside a broken one is no answer of its own."""
    at = 0
    fence = None
    while opening := _OPENING.search(text, at):
        start, at = opening.span()
        if opening["fence"]:
            fence = opening["language"].lower() if fence is None else None
        elif opening["object"] or opening["list"] is not None:
            at, is_closed = _end(text, start)
            before = text[max(0, start - _NEAR) : start]
            written = text[start:at]
            value = MISSING if _is_fragment(before, text[at : at + 2 * _NEAR]) else parse_strict(written)
            alone = not before.rpartition("\n")[2].strip() and bool(_REST_OF_LINE.match(text, at))
            piece = Piece(value, written, fence in ("", "json", "jsonc", "json5", "jsonl"), alone)
            if piece.fenced or alone or not is_closed or not _is_prose(piece, before):
                yield piece


def _end(text: str, start: int) -> tuple[int, bool]:
    """Where the bracket at `start` is closed, or else where its fence or the text ends; and which of the two."""
    depth = 0
    for token in _INSIDE.finditer(text, start):
        if token["fence"]:
            return token.start(), False
        depth = depth + bool(token["opens"]) - bool(token["closes"])
        if not depth:
            return token.end(), True
    return len(text), False


def _is_fragment(before: str, after: str) -> bool:
    """Of a larger object, which lacks a bracket or was closed too early by a stray quote."""
    in_a_string = after.startswith('"') and not before.endswith('"')
    return bool(in_a_string or _MEMBER_AFTER.match(after) or _MEMBER_BEFORE.search(before))


def _is_prose(piece: Piece, before: str) -> bool:
    """A citation, a box to tick, a placeholder or an index, as in [1], [ ], {} and row["id"]."""
    value = piece.value
    if value is MISSING:
        return not piece.keys
    if isinstance(value, list) and "{" not in piece.text and re.match(r"[A-Za-z0-9_\])]", before[-1:]):
        return True
    while isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        value = value[0]
    counts_up = all(type(item) is int and item >= 0 for item in value) and sorted(set(value)) == list(value)
    return counts_up and (not _INTRODUCTION.search(before) or bool(_CITING.search(before)))


def embedded(text: str) -> Iterator[Any]:
    """Each whole object or list in a text that may wrap it in prose or a fence."""
    return (piece.value for piece in pieces(text) if piece.value is not MISSING)


def is_broken(text: str) -> bool:
    return any(piece.value is MISSING for piece in pieces(text))


def field(value: Any, path: str) -> Any:
    """The value at `a.b[0].c`, or MISSING."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in re.findall(r"[^.\[\]]+", path.removeprefix("$")):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and re.fullmatch(r"-?[0-9]+", step) and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            return MISSING
    return value


def field_in_text(text: str, path: str) -> Any:
    """From the fenced JSON, or else the last. An earlier piece counts too, unless it is a draft of a later one."""
    found = list(pieces(text))
    later: set[str] = set()
    for piece in reversed([piece for piece in found if piece.fenced] or found):
        if piece.value is MISSING and not piece.keys:
            break
        marks = piece.keys | ({"["} if piece.text[0] == "[" else set())
        if later.isdisjoint(marks) and (part := field(piece.value, path)) is not MISSING:
            return part
        later |= marks
    return MISSING


def same_json(a: Any, b: Any) -> bool:
    """Equality in which true is not 1."""
    a = plain(a)
    b = plain(b)
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same_json(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same_json, a, b))
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)
