"""Candidate checks from the answers themselves: what they have in common, and lose when an instruction is deleted.

All that is yielded here is a guess. Each function yields the plainest first.
"""

import json
import math
import re
import statistics
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from promptreg.authoring.suggest import phrases
from promptreg.authoring.suggest.inputs import is_inert
from promptreg.checks.jsontext import MISSING, embedded, parse_strict
from promptreg.checks.languages import language_of
from promptreg.core.text import filled_lines, word_count

T = TypeVar("T", bound=Hashable)
WrittenCheck = dict[str, Any]  # a check as a case file has it

_LONGEST_LABEL = 3  # words
_SHORTEST_FOR_LANGUAGE = 5  # words; a guess at the language of a shorter text is often wrong
_LENGTH_MARGINS = (2, 1.5, 1.25)  # how far a limit may lie from the usual length; the widest that tells is taken
_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
_LAYOUTS = (
    r"^\s*[A-Z]\w+\.?\s*$",  # one word, with a capital
    r"^\s*[a-z0-9]+(-[a-z0-9]+)+\s*$",  # kebab-case
    r"^\s*[a-z0-9]+(_[a-z0-9]+)+\s*$",  # snake_case
    r"\A(\s*[-*•] .*)+\s*\Z",  # nothing but bullets
    r"\A(\s*\d+[.)] .*)+\s*\Z",  # nothing but numbered lines
    r"(?m)^\s*[-*•] ",
    r"(?m)^\s*\d+[.)] ",
    r"(?m)^#+ ",
    r"(?m)^\|.*\|",
    r"\?\s*\Z",
)
_LETTER_CASES = (r"\A\P{Lu}*\Z", r"\A\P{Ll}*\Z")  # no capitals, and no small letters
_NAMES_A_CASE = re.compile(r"(?i)(lower|upper).?case|capital|\bcaps\b|small letters")


class Reply(NamedTuple):
    """What one sample said and did. `variables` are those of its case that are text."""

    output: str
    tools: tuple[str, ...]
    variables: dict[str, str]


class Contrast(NamedTuple):
    """The replies to the whole prompt, and those without the `deleted` text. `prompt` has all instructions."""

    whole: Sequence[Reply]
    without: Sequence[Reply]
    deleted: str
    prompt: str

    @property
    def outputs(self) -> list[str]:
        return [reply.output.strip() for reply in self.whole]

    @property
    def other_outputs(self) -> list[str]:
        return [reply.output.strip() for reply in self.without]


def shared_habits(contrast: Contrast) -> Iterator[WrittenCheck]:
    """Yield the checks that may hold whatever the input is. The only template in them is our own, of a variable."""
    yield from _repeated_variables(contrast)
    yield from filter(is_inert, _forms(contrast))


def _forms(contrast: Contrast) -> Iterator[WrittenCheck]:
    yield from _tool_paths(contrast)
    yield from _json_shapes(contrast)
    yield from _labels(contrast)
    yield from _language(contrast)
    yield from phrases.always(contrast.outputs, contrast.deleted, contrast.prompt)
    yield from phrases.banned(contrast.outputs, contrast.other_outputs, contrast.deleted)
    if not any(_json_shapes(contrast)):  # how a model spreads JSON over lines changes with any edit
        yield from _layouts(contrast)
    yield from _lengths(contrast)
    yield from phrases.guessed(contrast.outputs, contrast.other_outputs, contrast.deleted)


def own_habits(contrast: Contrast) -> Iterator[WrittenCheck]:
    """Yield the checks that may hold for one input. The contrast has only its replies.

    A value is expected only if the instruction or the input has it. Any other is the model's choice of the moment.
    """
    question = " ".join(contrast.whole[0].variables.values())
    given = f"{contrast.deleted} {question}".casefold()
    yield from _tool_paths(contrast)
    for label in usual([output] for output in contrast.outputs):
        if _is_label(label) and label.casefold() in given:
            yield {"type": "equals", "value": label}
            yield {"type": "one-of", "value": [label]}  # which forgives the white space that some models put first
    for path, value in usual(_fields(output) for output in contrast.outputs):
        word = path if isinstance(value, bool) else json.dumps(value, ensure_ascii=False).strip('"')
        if word.casefold() in given:
            yield {"type": "json-field", "path": path, "value": value}
    yield from _language(contrast)
    yield from phrases.always(contrast.outputs, contrast.deleted, contrast.deleted)
    for number in re.findall(r"\w*\d[\w-]{2,}", question):
        yield {"type": "contains", "value": number}


def usual(features: Iterable[Iterable[T]]) -> list[T]:
    """Return what most replies have, given the features of each."""
    each = [dict.fromkeys(found) for found in features]
    counts = Counter(feature for found in each for feature in found)
    return [feature for feature, times in counts.items() if 2 * times > len(each)]


def _tool_paths(contrast: Contrast) -> Iterator[WrittenCheck]:
    for tool in usual(reply.tools for reply in contrast.whole):
        yield {"type": "tool-call", "value": tool}
    for tool in dict.fromkeys(tool for reply in contrast.without for tool in reply.tools):
        yield {"type": "not-tool-call", "value": tool}
    for path in usual([reply.tools] for reply in contrast.whole):
        if len(path) > 1:
            yield {"type": "tool-sequence", "value": list(path)}


def _json_in(output: str) -> Any:
    return next(embedded(output), MISSING)


def _fields(output: str) -> list[tuple[str, Any]]:
    """Return the short values at the top of a reply's JSON object, each with its key."""
    value = _json_in(output)
    fields = value.items() if isinstance(value, dict) else []
    scalars = [(key, item) for key, item in fields if key.isidentifier() and not isinstance(item, dict | list)]
    return [(key, item) for key, item in scalars if _is_label(json.dumps(item))]


def _json_shapes(contrast: Contrast) -> Iterator[WrittenCheck]:
    values = [value for value in map(_json_in, contrast.outputs) if isinstance(value, dict | list)]
    if 2 * len(values) <= len(contrast.whole):
        return
    is_bare = usual([parse_strict(output) is not MISSING] for output in contrast.outputs) == [True]
    for schema in _schemas(values):
        yield {"type": "is-json" if is_bare else "contains-json", "value": schema}


def _schemas(values: Sequence[Any]) -> Iterator[dict[str, Any]]:
    """Yield ever stricter schemas that most of the values fit."""
    objects = [value for value in values if isinstance(value, dict)]
    if 2 * len(objects) <= len(values):
        yield {"type": "array"}
        items = [item for value in values if isinstance(value, list) for item in value]
        if items and all(isinstance(item, dict) for item in items):
            yield from ({"type": "array", "items": schema} for schema in _schemas(items))
        return
    keys = usual(objects)
    schema = {"type": "object", "required": keys} if keys else {"type": "object"}
    yield schema
    for key, kind in usual([(key, _JSON_TYPES.get(type(item))) for key, item in one.items()] for one in objects):
        if kind:
            yield schema | {"properties": {key: {"type": kind}}}
    yield schema | {"maxProperties": len(keys)}


def _is_label(text: str) -> bool:
    return "\n" not in text and 0 < word_count(text) <= _LONGEST_LABEL and not text.startswith(("{", "["))


def _labels(contrast: Contrast) -> Iterator[WrittenCheck]:
    labels = phrases.closed_set(list(filter(_is_label, contrast.outputs)), contrast.prompt)
    if labels:
        yield {"type": "one-of", "value": labels}
    fields = [field for output in contrast.outputs for field in _fields(output)]
    for path in dict.fromkeys(key for key, _ in fields):
        texts = [value for key, value in fields if key == path and isinstance(value, str)]
        labels = phrases.closed_set(texts, contrast.prompt)
        if labels:
            yield {"type": "one-of", "path": path, "value": labels}


def _language(contrast: Contrast) -> Iterator[WrittenCheck]:
    def languages(output: str) -> list[str]:
        return [language_of(output)] if word_count(output) >= _SHORTEST_FOR_LANGUAGE else []

    # Code has no language, and is taken for a different one each time. So most of the others must share theirs.
    others = usual(filter(None, map(languages, contrast.other_outputs)))
    for language in usual(map(languages, contrast.outputs)):
        if others and language not in others:
            yield {"type": "language", "value": language}


def _repeated_variables(contrast: Contrast) -> Iterator[WrittenCheck]:
    def repeated(reply: Reply) -> list[str]:
        return [name for name, text in reply.variables.items() if text and text in reply.output]

    for name in usual(map(repeated, contrast.whole)):
        if name.isidentifier():
            yield {"type": "contains", "value": f"{{{{ {name} }}}}"}


def _layouts(contrast: Contrast) -> Iterator[WrittenCheck]:
    for shape in usual(_shapes(output) for output in contrast.outputs):
        yield {"type": "regex", "value": shape}
    letter_cases = _LETTER_CASES if _NAMES_A_CASE.search(contrast.deleted) else ()
    for pattern in (*_LAYOUTS, *letter_cases):
        yield {"type": "regex", "value": pattern}
    for lines in usual([len(filled_lines(output))] for output in contrast.outputs):
        yield {"type": "line-count", "value": lines}


def _shapes(output: str) -> list[str]:
    """Return a pattern for a reply that is one code, number or date, in which any digits may stand for its own."""
    if not re.fullmatch(r"\S{0,20}\d\S{0,20}", output):
        return []
    pieces = [r"\d+" if piece.isdigit() else re.escape(piece) for piece in re.findall(r"\d+|\D+", output)]
    return [rf"^\s*{''.join(pieces)}\s*$"]


def _lengths(contrast: Contrast) -> Iterator[WrittenCheck]:
    """Yield a limit that leaves the usual replies room, and that most of the others break."""
    lengths = sorted(map(word_count, contrast.outputs))
    slips = math.ceil(len(lengths) / 10) if len(lengths) > 3 else 0
    shortest = lengths[slips]
    longest = lengths[-1 - slips]
    others = list(map(word_count, contrast.other_outputs))
    for margin in _LENGTH_MARGINS:
        most = 5 * math.ceil(longest * margin / 5)
        least = math.floor(shortest / margin)
        if statistics.median_low(others) > most:
            yield {"type": "word-count", "max": most}
            return
        if statistics.median_high(others) < least:
            yield {"type": "word-count", "min": least}
            return
