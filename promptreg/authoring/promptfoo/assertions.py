"""promptfoo's assertions as checks. Each is tried on its case, so that the new project is sure to load."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from msgspec import structs

from promptreg import checks
from promptreg.authoring.promptfoo.models import Models
from promptreg.authoring.promptfoo.source import FILE, LostError, Place, Source, is_code, listed, mapping, names_file
from promptreg.authoring.promptfoo.trajectory import TOOL_CHECKS, Converted
from promptreg.core.code import names_code
from promptreg.data import as_text, plain
from promptreg.errors import ProjectError
from promptreg.project.convert import convert
from promptreg.project.documents import parse_yaml
from promptreg.project.nunjucks import Nunjucks
from promptreg.project.syntax import TemplateError
from promptreg.schema import Check

_GRADED = (
    "llm-rubric", "factuality", "g-eval", "answer-relevance", "context-faithfulness", "context-recall",
    "context-relevance",
)  # fmt: skip
_WITH_THRESHOLD = (*_GRADED, "levenshtein", "similar", "javascript", "python", "tool-call-f1", "assert-set")
_PLAIN = (
    "equals", "contains", "icontains", "contains-all", "contains-any", "icontains-all", "icontains-any", "starts-with",
    "regex", "is-json", "contains-json", "word-count", "finish-reason", "is-refusal",
)  # fmt: skip
_RENAMED = {"model-graded-closedqa": "llm-rubric", "model-graded-factuality": "factuality", "similar:cosine": "similar"}
_KEYS = (
    "type", "value", "threshold", "weight", "config", "transform", "contextTransform", "provider", "rubricPrompt",
    "assert", "metric", "description", "name",
)  # fmt: skip
_SPANS = "it reads the spans of your own code. Run that as one of the `apps`, whose calls are recorded."


@dataclass
class Tally:
    """Each assertion as it is written, by its identity, and whether it came over for each case that has it."""

    carried: dict[int, tuple[Any, bool]] = field(default_factory=dict)

    def add(self, assertion: Any, is_carried: bool) -> None:
        self.carried[id(assertion)] = assertion, is_carried and self.carried.get(id(assertion), (0, True))[1]


@dataclass
class Assertions:
    """Converts those of one case. `lost` gains a reason for each that could have failed it, and is left out."""

    source: Source
    models: Models
    tally: Tally
    variables: dict[str, Any]
    options: dict[str, Any]
    is_own_code: bool
    lost: list[str] = field(default_factory=list)

    def convert(self, assertions: list[tuple[Any, Place]]) -> list[Converted]:
        converted = []
        for written, place in assertions:
            entry = mapping(written, place, "an assertion")
            try:
                converted.append(self._tried(self._check(entry, place), place))
                if self.is_own_code and "trajectory:" in entry["type"]:  # it stays, for when that is an app
                    raise LostError(_SPANS)
                is_carried = True
            except LostError as error:
                reason = self.source.lose(place, f'the assertion "{entry.get("type", "$ref")}": {error}')
                self.lost += [reason] if entry.get("weight") != 0 else []
                is_carried = False
            if "assert" not in entry:  # a set counts as its parts
                self.tally.add(entry, is_carried)
        return converted

    def _check(self, entry: dict[str, Any], place: Place) -> Converted:
        bare = (written := str(entry.get("type"))).removeprefix("not-")
        if "type" not in entry:
            raise LostError("it has no type, or points to nothing.")
        self.source.lose_keys(entry, _KEYS, place, "the assertion's")
        if "metric" in entry:
            self.source.change(place.at(entry, "metric"), "Scores are not summed up by `metric`.")
        check = self._of_kind(_RENAMED.get(bare, bare), entry, place, written != bare)
        if check["type"] in _WITH_THRESHOLD and entry.get("threshold") is not None:
            check["threshold"] = entry["threshold"]
        if check["type"] in _GRADED:
            check |= self.models.judge(entry.get("provider") or self.options.get("provider"), place)
        if check["type"] == "similar":
            self.models.embed_with(entry.get("provider") or self.options.get("provider"), place)
        given = {"weight": entry.get("weight"), "transform": transform_of(self.source, entry.get("transform"))}
        check |= {key: part for key, part in given.items() if part is not None}
        return check | {"type": written.removesuffix(bare) + check["type"]}

    def _of_kind(self, kind: str, entry: dict[str, Any], place: Place, is_inverse: bool) -> Converted:
        if kind == "assert-set":
            return {"type": kind, "assert": self.convert(self.source.entries(entry.get("assert"), place))}
        if kind in ("javascript", "python"):
            config = {"config": entry["config"]} if entry.get("config") else {}
            return {"type": kind, "value": _code(self.source, entry.get("value")), **config}
        if kind in ("latency", "cost"):
            return {"type": kind, "max": _limit(entry.get("threshold"), 1000 if kind == "latency" else 1)}
        if kind not in (*_PLAIN, *_WITH_THRESHOLD, *TOOL_CHECKS):
            raise LostError("there is no such check here. A `javascript` or `python` one can do its work.")
        value = self.source.loaded(entry.get("value"))
        if kind in TOOL_CHECKS:
            return TOOL_CHECKS[kind](value, is_inverse)
        check = {"type": kind, "value": self._value(kind, value, entry, place)}
        if kind.startswith("context-") and "contextTransform" in entry:
            check["config"] = {"context": entry["contextTransform"]}
        return {key: part for key, part in check.items() if part is not None}

    def _value(self, kind: str, value: Any, entry: dict[str, Any], place: Place) -> Any:
        if kind == "is-refusal":
            self.source.change(place, "`is-refusal` has its own list of phrases here.")
        if kind in _GRADED and (prompt := entry.get("rubricPrompt") or self.options.get("rubricPrompt")):
            if kind != "llm-rubric":
                raise LostError('only `llm-rubric` can take a "rubricPrompt".')
            self.source.change(place, 'A "rubricPrompt" became part of the rubric. The judge scores it from 0 to 1.')
            return _rubric(self.source.loaded(prompt), value)
        if not isinstance(value, str):
            return value
        if kind == "regex":
            return self._pattern(value, place)
        if kind.endswith("-json") and "{{" not in value:
            return _schema(value)
        if kind.endswith(("-all", "-any")) and '"' in value:
            return [quoted or bare.strip() for quoted, bare in re.findall(r'\s*"([^"]*)"\s*|([^,]+)', value)]
        return value

    def _pattern(self, pattern: str, place: Place) -> str:
        """In JavaScript, `\\w`, `\\d` and `\\b` know only ASCII, and `$` does not match before a last line break."""
        if re.match(r"\(\?[a-z]+\)", pattern):
            self.source.change(
                place, "A pattern that starts with flags, such as (?i), always fails there. Here it works."
            )
            return pattern
        spelled = {"$": r"\Z", "[^]": r"[\s\S]"}
        pattern = re.sub(
            r"\{\{.*?\}\}|\\.|\[(?:\\.|[^\]\\])*\]|\$", lambda part: spelled.get(part[0], part[0]), pattern
        )
        pattern = re.sub(r"\\k<(\w+)>|(\\.)", lambda part: part[2] or f"(?P={part[1]})", pattern)
        return f"(?a){pattern}" if re.search(r"\\[wWdDbB]", pattern) else pattern

    def _tried(self, check: Converted, place: Place) -> Converted:
        try:
            parsed = convert(check, Check, place.path, line=place.line)
            for part in parsed.parts:
                value = Nunjucks().render_value(part.value, self.variables)
                checks.kind_of(part).prepare(structs.replace(part, value=value))
        except (ProjectError, TemplateError) as error:
            raise LostError(re.sub(rf"^{re.escape(place.path)}:\d+: ", "", str(error))) from None
        except ValueError as error:
            raise LostError(f"it {error}") from None
        return check | {key: getattr(parsed, key) for key in ("threshold", "weight") if isinstance(check.get(key), str)}


def _code(source: Source, value: Any) -> Any:
    if isinstance(value, str) and value.startswith("package:"):
        raise LostError("its function is in a package. Export it from a file of the project.")
    return FILE + source.kept(value.strip()) if names_file(value) and is_code(value.strip()) else source.loaded(value)


def transform_of(source: Source, value: Any) -> str | None:
    if value is not None and (not isinstance(value, str) or (names_file(value) and not names_code(value))):
        raise LostError("a transform is JavaScript, or names a JavaScript or Python file.")
    return _code(source, value) or None


def _limit(threshold: Any, divisor: int) -> float:
    try:
        return float(as_text(threshold)) / divisor
    except ValueError:
        raise LostError('it needs a number as its "threshold".') from None


def _schema(text: str) -> Any:
    try:
        return plain(parse_yaml(text, "its schema"))
    except ProjectError as error:
        raise LostError(str(error)) from None


def _rubric(prompt: Any, rubric: Any) -> str:
    """The judge is given the answer apart from the rubric, as data."""
    if isinstance(prompt, str) and prompt.lstrip().startswith("[{" if "\n" not in prompt else "["):
        try:
            prompt = parse_yaml(prompt, "")
        except ProjectError:
            prompt = [prompt]
    filled = {"output": "(the answer, which follows)", "rubric": as_text(rubric or "")}
    return re.sub(r"\{\{\s*(output|rubric)\b[^}]*\}\}", lambda tag: filled[tag[1]], "\n\n".join(_contents(prompt)))


def _contents(prompt: Any) -> Iterator[str]:
    for message in listed(prompt):
        yield as_text(message.get("content", message) if isinstance(message, dict) else message)
