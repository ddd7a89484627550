"""YAML and JSON as values that remember their lines and keep their spelling."""

import bisect
import itertools
import json
import json.decoder
import json.scanner
import math
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import yaml

from promptreg.data import SpelledBool, SpelledFloat
from promptreg.errors import ProjectError
from promptreg.text import conflict_line, well_formed

MAX_DEPTH = 64
MAX_ALIASED_VALUES = 2_000_000
_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep"
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
# Under these keys stand a person's words, in which # is more often "order #48213" than a comment.
_WORDS = {"input", "prompt", "question", "query", "vars", "content", "user", "text", "table", "result", "value"}
_WORDS |= {"reference", "expected", "expected_output", "expected_answer", "ideal", "ground_truth", "answer"}
_HASH_WORD = re.compile(r"[ \t]+(#[^\s#]\S{0,30})")

Kind = Literal["ours", "foreign", "partly"]


class Map(dict[str, Any]):
    """`lines` has each key's line, and `starts` the line on which its text begins."""

    __slots__ = ("line", "lines", "starts")

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}
        self.starts: dict[str, int] = {}

    def put(self, key: str, value: Any, line: int) -> None:
        self[key] = value
        self.lines[key] = line


class Unreadable(NamedTuple):
    """A part of another program's file that only that program understands."""

    error: ProjectError


def line_of(value: Any, key: str | None = None, default: int = 1) -> int:
    return value.lines.get(key or "", value.line) if isinstance(value, Map) else default


def _pasted(text: str, path: str, first_line: int) -> ProjectError | None:
    """What a merge, a chat window or a web page left in a file that does not parse."""
    line = conflict_line(text)
    if line:
        return ProjectError(f"{path}:{line + first_line - 1}: a merge conflict. Resolve it.")
    for pattern, problem in (
        (r"\A\s*```", "a Markdown fence. Remove the lines with ```."),
        (r"(?m)^[ -]*(?:[\w\"]+:)?\xa0", "a no-break space. Type an ordinary one."),
    ):
        match = re.search(pattern, text)
        if match:
            return ProjectError(f"{path}:{text.count(chr(10), 0, match.end()) + first_line}: {problem}")
    return None


def _float(spelling: str) -> float:
    number = float(spelling)
    return number if repr(number) == spelling else SpelledFloat(spelling)


def _scalar(text: str) -> Any:
    """JSON's numbers, truth values and null, and fractions such as `.7`: `no`, `012` and `12:30` stay text."""
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if text in ("True", "TRUE", "False", "FALSE"):
        return SpelledBool(text)
    number = _NUMBER.fullmatch(text)
    if number and text != "-0":
        return _float(text) if number[2] or number[3] else int(text)
    return SpelledFloat(text) if re.fullmatch(r"[-+]?\.[0-9]+|\+0\.[0-9]+", text) else text


class _YamlReader:
    """Builds values from the parser's events, so that depth and aliases are bounded before they cost anything."""

    def __init__(self, text: str, path: str, first_line: int, kind: Kind) -> None:
        self.events = yaml.parse(text, _LOADER)
        self.text = text
        self.kind = kind
        self.path = path
        self.first_line = first_line
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = self.aliased = 0

    def line(self, event: Any) -> int:
        return int(event.start_mark.line) + self.first_line

    def error(self, event: Any, problem: str) -> ProjectError:
        return ProjectError(f"{self.path}:{self.line(event)}: {problem}")

    def unreadable(self, event: Any, problem: str) -> Unreadable:
        if self.kind != "partly":
            raise self.error(event, problem)
        return Unreadable(self.error(event, problem))

    def document(self) -> Any:
        document = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (value := self.value(event, 0)) is not None:
                if document is not None:
                    raise self.error(event, "a second YAML document starts here. Remove the `---` above it.")
                document = value
        return document

    def value(self, event: Any, depth: int, *, is_words: bool = False) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event)
        if depth > MAX_DEPTH:
            raise self.error(event, f"{_TOO_DEEP}. Flatten them.")
        tagged = None
        if event.tag and not event.tag.endswith((":str", ":int", ":float", ":bool", ":null", ":map", ":seq")):
            tagged = self.unreadable(event, f"YAML reads {event.tag} as a tag. If it is text, put it in quotes.")
        before = self.size
        value = None
        self.size += 1
        if isinstance(event, yaml.ScalarEvent):
            self.size += len(event.value) // 32
            value = event.value if event.style or (event.tag or "").endswith(":str") else _scalar(event.value)
            if is_words and self.kind == "ours" and not event.style and (isinstance(value, str) or not event.value):
                self.refuse_cut(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, depth + 1, is_words=is_words) for item in self.until(yaml.SequenceEndEvent)]
        else:
            value = self.mapping(event, depth, is_words=is_words)
        value = tagged or value
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - before
        return value

    def refuse_cut(self, event: Any) -> None:
        cut = _HASH_WORD.match(self.text, event.end_mark.index)
        if cut:
            remedy = "Put the whole text in quotes or, if it is a comment, a space after the #."
            raise self.error(event, f"YAML reads {cut[1]} as a comment, and cuts the text there. {remedy}")

    def until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            yield event

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise self.error(event, f"*{event.anchor} names no anchor above it. If it is text, put it in quotes.")
        value, size = self.anchors[event.anchor]
        self.size = self.size + size
        self.aliased = self.aliased + size
        if self.aliased > MAX_ALIASED_VALUES:
            raise self.error(event, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values. Use fewer.")
        return value

    def mapping(self, start: Any, depth: int, *, is_words: bool) -> Map | Unreadable:
        mapping = Map(self.line(start))
        merged = None
        for key in self.until(yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                nested = self.unreadable(
                    key, "YAML reads this as a nested key. Put text that starts with {{ in quotes."
                )
                for rest in itertools.chain([key], self.until(yaml.MappingEndEvent)):
                    self.value(rest, depth + 1)
                return nested
            event = next(self.events)
            value = self.value(event, depth + 1, is_words=is_words or key.value in _WORDS)
            if key.value in mapping:
                value = self.unreadable(
                    key, f'"{key.value}" is repeated from line {mapping.lines[key.value]}. Keep one.'
                )
            if key.value == "<<" and not key.style:
                if merged is not None:
                    raise self.error(key, "`<<` is repeated. Merge several with `<<: [*a, *b]`.")
                merged = value if isinstance(value, list) else [value]
                continue
            mapping.put(key.value, value, self.line(key))
            if getattr(event, "style", None) in ("|", ">"):
                mapping.starts[key.value] = self.line(event) + 1
        for source in merged or ():
            if not isinstance(source, Map):
                return self.unreadable(start, "`<<` can only merge mappings.")
            for name in [name for name in source if name not in mapping]:
                mapping.put(name, source[name], source.lines[name])
        return mapping


def parse_yaml(text: str, path: str, first_line: int = 1, kind: Kind = "foreign") -> Any:
    """In a file of `ours`, a # that would cut a text is an error; a `foreign` one is read as its own program reads it.

    Of one that is needed only `partly`, whatever cannot be read becomes `Unreadable`.
    """
    try:
        return _YamlReader(text, path, first_line, kind).document()
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error):  # libyaml looks ahead, and can meet its own limit first
            raise ProjectError(f"{path}:{first_line}: {_TOO_DEEP}. Flatten them.") from None
        line = (error.problem_mark.line if error.problem_mark else 0) + first_line
        remedy = "Check the indentation (spaces, not tabs), and put text that holds : # { or [ in quotes."
        problem = ProjectError(f"{path}:{line}: bad YAML: {error.problem}. {remedy}")
        raise _pasted(text, path, first_line) or problem from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + first_line
        raise ProjectError(f"{path}:{line}: YAML cannot hold this control character. Remove it.") from None


def parse_json(text: str, path: str, first_line: int = 1) -> Any:
    breaks = [match.start() for match in re.finditer("\n", text)]
    depth = 0

    def line_at(offset: int) -> int:
        return bisect.bisect_left(breaks, offset) + first_line

    def nested(parse: Any, position: tuple[str, int], *rest: Any) -> Any:
        nonlocal depth
        depth = depth + 1
        if depth > MAX_DEPTH:
            raise json.JSONDecodeError(_TOO_DEEP, text, position[1])
        parsed = parse(position, *rest)
        depth -= 1
        return parsed

    def parse_object(position: tuple[str, int], *rest: Any) -> tuple[Map, int]:
        pairs, end = nested(json.decoder.JSONObject, position, *rest)  # type: ignore[attr-defined]
        mapping = Map(line_at(position[1]))
        for key, value in pairs:
            offset = max(text.find(f'"{key}"', position[1], end), position[1])
            if key in mapping:
                raise json.JSONDecodeError(f'"{key}" is repeated', text, offset)
            mapping.put(key, value, line_at(offset))
        return mapping, end

    def parse_string(*args: Any) -> tuple[str, int]:
        string, end = json.decoder.scanstring(*args)  # type: ignore[attr-defined]
        return well_formed(string), end

    def parse_float(spelling: str) -> float:
        if not math.isfinite(float(spelling)):
            raise ProjectError(f"{path}:{line_at(text.find(spelling))}: {spelling} is no number in JSON. Write null.")
        return _float(spelling)

    decoder: Any = json.JSONDecoder(object_pairs_hook=list, parse_float=parse_float, parse_constant=parse_float)
    decoder.parse_object = parse_object
    decoder.parse_string = parse_string
    decoder.parse_array = lambda *args: nested(json.decoder.JSONArray, *args)  # type: ignore[attr-defined]
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    try:
        return decoder.decode(text)
    except ValueError as error:
        line = line_at(getattr(error, "pos", 0))
        remedy = "JSON takes straight double quotes, and no comments or trailing commas."
        problem = ProjectError(f"{path}:{line}: bad JSON: {getattr(error, 'msg', error)}. {remedy}")
        raise _pasted(text, path, first_line) or problem from None


def to_yaml(value: Any) -> str:
    """YAML that `parse_yaml` reads back as the same value, with long text in blocks."""

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow, False)

    def text(dumper: yaml.SafeDumper, value: str) -> yaml.Node:
        needs_quotes = not isinstance(_scalar(value), str) or re.search("[\x85\u2028\u2029]", value)
        return dumper.represent_scalar(
            "tag:yaml.org,2002:str", value, '"' if needs_quotes else "|" if "\n" in value else None
        )

    def spelled(dumper: yaml.SafeDumper, value: Any) -> yaml.Node:
        tag = dumper.resolve(yaml.ScalarNode, repr(value), (True, False))  # type: ignore[no-untyped-call]
        return dumper.represent_scalar(tag, repr(value))

    Dumper.add_representer(str, text)
    Dumper.add_representer(Map, Dumper.represent_dict)
    Dumper.add_representer(SpelledFloat, spelled)
    Dumper.add_representer(SpelledBool, spelled)
    return yaml.dump(value, Dumper=Dumper, allow_unicode=True, sort_keys=False, width=2**20)
