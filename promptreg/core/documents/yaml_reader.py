"""Reading YAML, with JSON's types only, and with limits on depth and on aliases."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import yaml

from promptreg.core.data import SpelledBool, SpelledFloat
from promptreg.core.documents.values import MAX_DEPTH, TOO_DEEP, Map, Unreadable, leftover_error, spelled_float
from promptreg.core.errors import ProjectError

# Aliases of aliases grow by powers, so a few lines could fill the memory.
MAX_ALIASED_VALUES = 2_000_000
_CHARACTERS_A_VALUE = 32  # towards that limit, a long text counts as several values
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PLAIN_TAGS = (":str", ":int", ":float", ":bool", ":null", ":map", ":seq")
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(?P<fraction>\.[0-9]+)?(?P<exponent>[eE][-+]?[0-9]{1,2})?")
_SHORT_FRACTION = re.compile(r"[-+]?\.[0-9]+|\+0\.[0-9]+")
# Under these keys stand a person's words, in which # is more often "order #48213" than a comment.
_KEYS_OF_WORDS = {"input", "prompt", "question", "query", "vars", "content", "user", "text", "table", "result", "value"}
_KEYS_OF_WORDS |= {"reference", "expected", "expected_output", "expected_answer", "ideal", "ground_truth", "answer"}
_HASH_WORD = re.compile(r"[ \t]+(#[^\s#]\S{0,30})")

YamlKind = Literal["ours", "foreign", "partly"]  # how strictly a file is read: see `parse_yaml`


def parse_yaml(text: str, path: str, first_line: int = 1, kind: YamlKind = "foreign") -> Any:
    """The value of a YAML text, which starts on `first_line` of its file.

    In a file of `ours`, a # that would cut a text is an error. A `foreign` one is read as its own program reads it. Of
    one that is needed only `partly`, whatever cannot be read becomes `Unreadable`.
    """
    try:
        return _YamlReader(text, path, first_line, kind).document()
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error):  # libyaml looks ahead, and can meet its own limit first
            raise ProjectError(f"{path}:{first_line}: {TOO_DEEP}") from None
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        remedy = "Check the indentation (spaces, not tabs), and put text that holds : # { or [ in quotes."
        problem = ProjectError(f"{path}:{line}: bad YAML: {error.problem}. {remedy}")
        raise leftover_error(text, path, first_line) or problem from None
    except yaml.reader.ReaderError as error:
        line = first_line + text.encode().count(b"\n", 0, error.position)
        raise ProjectError(f"{path}:{line}: YAML cannot hold this control character. Remove it.") from None


def unquoted_value(text: str) -> Any:
    """The value of a text without quotes: one of JSON's numbers, truth values and null, or a fraction such as `.7`.

    All else stays text, such as `no`, `012` and `12:30`.
    """
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if text in ("True", "TRUE", "False", "FALSE"):
        return SpelledBool(text)
    number = _NUMBER.fullmatch(text)
    if number and text != "-0":
        return spelled_float(text) if number["fraction"] or number["exponent"] else int(text)
    return SpelledFloat(text) if _SHORT_FRACTION.fullmatch(text) else text


class _Anchored(NamedTuple):
    """A value that an alias can repeat. `size` counts the values in it, and `height` is how deep they are nested."""

    value: Any
    size: int
    height: int


class _YamlReader:
    """Builds values from the parser's events, so that depth and aliases are bounded before they cost anything."""

    def __init__(self, text: str, path: str, first_line: int, kind: YamlKind) -> None:
        self._events = yaml.parse(text, _LOADER)
        self._text = text
        self._kind = kind
        self._path = path
        self._first_line = first_line
        self._anchors: dict[str, _Anchored] = {}
        self._size = 0  # the values read so far, with aliases expanded
        self._aliased = 0  # those of them that came from aliases
        self._deepest = 0  # the greatest depth inside the value that is being read

    def document(self) -> Any:
        """The file's one value. Empty documents before and after it are allowed."""
        document = None
        for event in self._events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            value = self._value(event, 0)
            if value is None:
                continue
            if document is not None:
                raise self._error(event, "a second YAML document starts here. Remove the `---` above it.")
            document = value
        return document

    def _value(self, event: Any, depth: int, *, is_words: bool = False) -> Any:
        """The value that starts with an event. `is_words` says that it stands under one of the keys of words."""
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if depth > MAX_DEPTH:
            raise self._error(event, TOO_DEEP)
        tagged = None
        if event.tag and not event.tag.endswith(_PLAIN_TAGS):
            tagged = self._unreadable(event, f"YAML reads {event.tag} as a tag. If it is text, put it in quotes.")
        size_before = self._size
        deepest_before = self._deepest
        self._size += 1
        self._deepest = depth
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, is_words=is_words)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1, is_words=is_words) for item in self._until(yaml.SequenceEndEvent)]
        else:
            value = self._mapping(event, depth, is_words=is_words)
        if tagged:
            value = tagged
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, self._size - size_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _scalar(self, event: Any, *, is_words: bool) -> Any:
        self._size += len(event.value) // _CHARACTERS_A_VALUE
        if event.style:  # in quotes, or a block
            return event.value
        is_tagged_text = event.tag and event.tag.endswith(":str")
        value = event.value if is_tagged_text else unquoted_value(event.value)
        if is_words and self._kind == "ours" and (isinstance(value, str) or not event.value):
            self._refuse_cut_text(event)
        return value

    def _refuse_cut_text(self, event: Any) -> None:
        cut = _HASH_WORD.match(self._text, event.end_mark.index)
        if cut:
            remedy = "Put the whole text in quotes or, if it is a comment, a space after the #."
            raise self._error(event, f"YAML reads {cut[1]} as a comment, and cuts the text there. {remedy}")

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(event, f"*{event.anchor} names no anchor above it. If it is text, put it in quotes.")
        anchored = self._anchors[event.anchor]
        self._size += anchored.size
        self._aliased += anchored.size
        if self._aliased > MAX_ALIASED_VALUES:
            raise self._error(event, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values. Use fewer.")
        self._deepest = max(self._deepest, depth + anchored.height)
        if self._deepest > MAX_DEPTH:
            raise self._error(event, TOO_DEEP)
        return anchored.value

    def _mapping(self, start: Any, depth: int, *, is_words: bool) -> Map | Unreadable:
        mapping = Map(self._line(start))
        merged = None
        for key in self._until(yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                return self._skip_from_nested_key(key, depth)
            self._size += len(key.value) // _CHARACTERS_A_VALUE
            is_merge = key.value == "<<" and not key.style
            event = next(self._events)
            # What an alias merges in lies no deeper than the mapping's own keys.
            value_depth = depth if is_merge and isinstance(event, yaml.AliasEvent) else depth + 1
            value = self._value(event, value_depth, is_words=is_words or key.value in _KEYS_OF_WORDS)
            if key.value in mapping:
                first = mapping.lines[key.value]
                value = self._unreadable(key, f'"{key.value}" is repeated from line {first}. Keep one.')
            if is_merge:
                if merged is not None:
                    raise self._error(key, "`<<` is repeated. Merge several with `<<: [*a, *b]`.")
                merged = value if isinstance(value, list) else [value]
                continue
            mapping.put(key.value, value, self._line(key))
            if getattr(event, "style", None) in ("|", ">"):
                mapping.starts[key.value] = self._line(event) + 1
        return self._with_merged(mapping, merged or [], start)

    def _with_merged(self, mapping: Map, merged: list[Any], start: Any) -> Map | Unreadable:
        """The mapping with the keys that `<<` gives it. Its own keys win, and then the earlier of those merged."""
        for other in merged:
            if not isinstance(other, Map):
                return self._unreadable(start, "`<<` can only merge mappings.")
            for key, value in other.items():
                if key not in mapping:
                    mapping.put(key, value, other.lines[key])
        return mapping

    def _skip_from_nested_key(self, key: Any, depth: int) -> Unreadable:
        """Pass over the rest of a mapping that has a list or a mapping as a key, as `{{ name }}` does."""
        unreadable = self._unreadable(key, "YAML reads this as a nested key. Put text that starts with {{ in quotes.")
        for event in itertools.chain([key], self._until(yaml.MappingEndEvent)):
            self._value(event, depth + 1)
        return unreadable

    def _until(self, end: type) -> Iterator[Any]:
        """The next events, up to one of the type `end`."""
        return itertools.takewhile(lambda event: not isinstance(event, end), self._events)

    def _line(self, event: Any) -> int:
        return int(event.start_mark.line) + self._first_line

    def _error(self, event: Any, problem: str) -> ProjectError:
        return ProjectError(f"{self._path}:{self._line(event)}: {problem}")

    def _unreadable(self, event: Any, problem: str) -> Unreadable:
        """Raise the problem, unless the file is needed only partly."""
        if self._kind != "partly":
            raise self._error(event, problem)
        return Unreadable(self._error(event, problem))
