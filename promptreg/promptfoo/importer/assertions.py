"""promptfoo's assertions as checks. Each is tried on its case, so that the new project is sure to load."""

import re
from dataclasses import dataclass, field
from typing import Any

from msgspec import structs

from promptreg.checks import kind_of
from promptreg.core.documents.convert import convert
from promptreg.core.errors import ProjectError
from promptreg.core.schema import Check
from promptreg.promptfoo.importer.assertion_values import (
    code_of,
    items_of,
    limit_of,
    python_pattern,
    rubric_of,
    schema_of,
    transform_of,
)
from promptreg.promptfoo.importer.models import ImportedModels
from promptreg.promptfoo.importer.notes import LostError, Place
from promptreg.promptfoo.importer.original import Original
from promptreg.promptfoo.importer.trajectory import TOOL_CHECKS, WrittenCheck
from promptreg.promptfoo.importer.values import mapping
from promptreg.promptfoo.nunjucks import Nunjucks
from promptreg.prompts.engines.syntax import TemplateError

_GRADED = (
    "llm-rubric", "factuality", "g-eval", "answer-relevance", "context-faithfulness", "context-recall",
    "context-relevance",
)  # fmt: skip
_WITH_THRESHOLD = (*_GRADED, "levenshtein", "similar", "javascript", "python", "tool-call-f1", "assert-set")
_WITHOUT_THRESHOLD = (
    "equals", "contains", "icontains", "contains-all", "contains-any", "icontains-all", "icontains-any", "starts-with",
    "regex", "is-json", "contains-json", "word-count", "finish-reason", "is-refusal",
)  # fmt: skip
_RENAMED = {"model-graded-closedqa": "llm-rubric", "model-graded-factuality": "factuality", "similar:cosine": "similar"}
_CARRIED_KEYS = (
    "type", "value", "threshold", "weight", "config", "transform", "contextTransform", "provider", "rubricPrompt",
    "assert", "metric", "description", "name",
)  # fmt: skip
_READS_SPANS = "it reads the spans of your own code. Run that as one of the `apps`, whose calls are recorded."


class AssertionTally:
    """Counts assertions as they are written: one that many cases share counts once, and is carried only if for all."""

    def __init__(self) -> None:
        self._seen: dict[int, Any] = {}  # holds on to each assertion, so that no other gets its id
        self._lost: set[int] = set()

    def add(self, assertion: Any, *, is_carried: bool) -> None:
        self._seen[id(assertion)] = assertion
        if not is_carried:
            self._lost.add(id(assertion))

    @property
    def written(self) -> int:
        return len(self._seen)

    @property
    def carried(self) -> int:
        return len(self._seen) - len(self._lost)


@dataclass
class AssertionConverter:
    """Converts the assertions of one test, which has these `variables` and `options`.

    `is_own_code` is true if the test runs on a provider of the project's own. `lost` gains a reason for each assertion
    that is left out and could have failed the test.
    """

    original: Original
    models: ImportedModels
    tally: AssertionTally
    variables: dict[str, Any]
    options: dict[str, Any]
    is_own_code: bool
    lost: list[str] = field(default_factory=list)

    def convert(self, assertions: list[tuple[Any, Place]]) -> list[WrittenCheck]:
        checks = []
        for written, place in assertions:
            assertion = mapping(written, place, "an assertion")
            is_carried = True
            try:
                check = self._check(assertion, place)
                checks.append(self._tried(check, place))
                if self.is_own_code and "trajectory:" in assertion["type"]:
                    raise LostError(_READS_SPANS)  # the check is still written, for when that code is an app
            except LostError as error:
                is_carried = False
                reason = self.original.notes.lose(place, f'the assertion "{assertion.get("type", "$ref")}": {error}')
                if assertion.get("weight") != 0:
                    self.lost.append(reason)
            if "assert" not in assertion:  # a set counts as its parts
                self.tally.add(assertion, is_carried=is_carried)
        return checks

    def _check(self, assertion: dict[str, Any], place: Place) -> WrittenCheck:
        if "type" not in assertion:
            raise LostError("it has no type, or points to nothing.")
        self.original.notes.lose_keys(assertion, _CARRIED_KEYS, place, "the assertion's")
        if "metric" in assertion:
            self.original.notes.change(place.at(assertion, "metric"), "Scores are not summed up by `metric`.")
        written_type = str(assertion["type"])
        is_inverse = written_type.startswith("not-")
        kind = written_type.removeprefix("not-")
        check = self._of_kind(_RENAMED.get(kind, kind), assertion, place, is_inverse)
        if check["type"] in _WITH_THRESHOLD and assertion.get("threshold") is not None:
            check["threshold"] = assertion["threshold"]
        grader = assertion.get("provider") or self.options.get("provider")
        if check["type"] in _GRADED:
            check |= self.models.judge_with(grader, place)
        if check["type"] == "similar":
            self.models.embed_with(grader, place)
        if assertion.get("weight") is not None:
            check["weight"] = assertion["weight"]
        transform = transform_of(self.original, assertion.get("transform"))
        if transform:
            check["transform"] = transform
        if is_inverse:
            check["type"] = f"not-{check['type']}"
        return check

    def _of_kind(self, kind: str, assertion: dict[str, Any], place: Place, is_inverse: bool) -> WrittenCheck:
        """Return the check's type, and the keys that depend on the type."""
        if kind == "assert-set":
            parts = self.original.entries(assertion.get("assert"), place)
            return {"type": kind, "assert": self.convert(parts)}
        if kind in ("javascript", "python"):
            config = {"config": assertion["config"]} if assertion.get("config") else {}
            return {"type": kind, "value": code_of(self.original, assertion.get("value")), **config}
        if kind == "latency":
            milliseconds = limit_of(assertion.get("threshold"))
            return {"type": kind, "max": milliseconds / 1000}
        if kind == "cost":
            return {"type": kind, "max": limit_of(assertion.get("threshold"))}
        if kind not in (*_WITHOUT_THRESHOLD, *_WITH_THRESHOLD, *TOOL_CHECKS):
            raise LostError("there is no such check here. A `javascript` or `python` one can do its work.")
        value = self.original.with_files(assertion.get("value"))
        if kind in TOOL_CHECKS:
            return TOOL_CHECKS[kind](value, is_inverse)
        check: WrittenCheck = {"type": kind}
        value = self._value(kind, value, assertion, place)
        if value is not None:
            check["value"] = value
        if kind.startswith("context-") and "contextTransform" in assertion:
            check["config"] = {"context": assertion["contextTransform"]}
        return check

    def _value(self, kind: str, value: Any, assertion: dict[str, Any], place: Place) -> Any:
        notes = self.original.notes
        if kind == "is-refusal":
            notes.change(place, "`is-refusal` has its own list of phrases here.")
        rubric_prompt = assertion.get("rubricPrompt") or self.options.get("rubricPrompt")
        if kind in _GRADED and rubric_prompt:
            if kind != "llm-rubric":
                raise LostError('only `llm-rubric` can take a "rubricPrompt".')
            notes.change(place, 'A "rubricPrompt" became part of the rubric. The judge scores it from 0 to 1.')
            return rubric_of(self.original.with_files(rubric_prompt), value)
        if not isinstance(value, str):
            return value
        if kind == "regex" and re.match(r"\(\?[a-z]+\)", value):
            notes.change(place, "A pattern that starts with flags, such as (?i), always fails there. Here it works.")
            return value
        if kind == "regex":
            return python_pattern(value)
        if kind.endswith("-json") and "{{" not in value:
            return schema_of(value)
        if kind.endswith(("-all", "-any")) and '"' in value:
            return items_of(value)
        return value

    def _tried(self, check: WrittenCheck, place: Place) -> WrittenCheck:
        """Return the check if it loads, with the numbers that a table gave as text parsed. Raises LostError."""
        try:
            parsed = convert(check, Check, place.path, line=place.line)
            for part in parsed.parts:
                value = Nunjucks().render_value(part.value, self.variables)
                as_read = structs.replace(part, value=value, dialect="promptfoo")
                kind_of(as_read).prepare(as_read)
        except (ProjectError, TemplateError) as error:
            without_place = re.sub(rf"^{re.escape(place.path)}:\d+: ", "", str(error))
            raise LostError(without_place) from None
        except ValueError as error:
            raise LostError(f"it {error}") from None
        numbers = {key: getattr(parsed, key) for key in ("threshold", "weight") if isinstance(check.get(key), str)}
        return check | numbers
