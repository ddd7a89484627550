"""Translating a file's evaluators to checks that pass when `gh models eval` would pass them."""

import json
import re
from typing import Any

from promptreg.core.data import plain
from promptreg.core.documents import Map
from promptreg.core.errors import suggest
from promptreg.core.schema import FILE_PREFIX
from promptreg.prompts.sources.github.fields import Fields
from promptreg.prompts.sources.github.placeholders import fill, names

_COMPARISONS = ("equals", "contains", "startsWith", "endsWith")  # of several, only the first in this order counts
_SCALE = "Score in five steps: 0 (not at all), 0.25 (poorly), 0.5 (in part), 0.75 (well) or 1 (fully)."
_SECOND_GRADE = 0.25  # GitHub passes every grade but the lowest of five
_BUILT_IN = {
    "github/similarity": "The answer says the same as this expected answer, in whatever words:\n{{expected}}",
    "github/groundedness": "All that the answer claims is backed by this source:\n{{expected}}",
    "github/relevance": "The answer deals with what was asked, and leaves no part of it open.",
    "github/coherence": "The answer's thoughts come in a sensible order, and each follows from those before it.",
    "github/fluency": "The answer is written in correct, natural language that is easy to read.",
}


def checks_for(evaluators: list[Fields], row: Fields) -> list[Map]:
    """Return the checks for one row of test data, as a case file would have them."""
    checks = []
    for evaluator in evaluators:
        settings = _check(evaluator, row)
        check = Map(evaluator.line)
        check.update(settings, value=_literal(settings["value"]))
        checks.append(check)
    return checks


def _literal(text: str) -> str:
    """Protect a finished text, since the value of a check is a template and may name a file."""
    if re.search(r"\{[{%]", text) or text.startswith(FILE_PREFIX):
        quoted = json.dumps(text, ensure_ascii=False)
        return "{{ " + quoted + " }}"
    return text


def _check(evaluator: Fields, row: Fields) -> dict[str, Any]:
    if evaluator.has("string"):
        return _comparison(evaluator.mapping("string"), row)
    if evaluator.has("llm"):
        return _own_rubric(evaluator.mapping("llm"), row)
    name = evaluator.text("uses")
    if not name:
        raise evaluator.error("name", 'this evaluator checks nothing. Give it "string", "llm" or "uses".')
    if name not in _BUILT_IN:
        raise evaluator.error("uses", f'the evaluator "{name}" is not supported. {suggest(name, _BUILT_IN)}')
    if names([_BUILT_IN[name]]) and not row.has("expected"):
        raise row.error("expected", f'{name} compares the answer with "expected", which this test lacks. Add it.')
    return {"type": "llm-rubric", "value": f"{_SCALE} {fill(_BUILT_IN[name], row.values)}", "threshold": _SECOND_GRADE}


def _comparison(string: Fields, row: Fields) -> dict[str, Any]:
    """Translate a `string` evaluator.

    All but `equals` ignore case, and all ignore white space around the answer, which takes a pattern.
    """
    kind = next(filter(string.text, _COMPARISONS), None)
    if not kind:
        raise string.error("", f'"string" compares with nothing. Give it a text for one of: {", ".join(_COMPARISONS)}.')
    text = fill(string.text(kind), row.values)
    if kind == "contains" and text.strip():
        return {"type": "icontains", "value": text}
    flags = "" if kind == "equals" else "(?i)"
    start = r"^\s*" if kind in ("equals", "startsWith") else ""
    end = r"\s*$" if kind in ("equals", "endsWith") else ""
    escaped = " ".join(re.escape(word) for word in text.split(" "))
    return {"type": "regex", "value": flags + start + escaped + end}


def _own_rubric(llm: Fields, row: Fields) -> dict[str, Any]:
    """Translate an `llm` evaluator.

    The judge gives a score from 0 to 1, so the choices are scaled to that. Any score above 0 passes.
    """
    if not llm.text("prompt").strip():
        raise llm.error("prompt", '"llm" has no "prompt". Write what the judge is asked.')
    scores = {choice.text("choice"): _score(choice) for choice in llm.listed("choices")}
    passing = [score for score in scores.values() if score]
    if not passing:
        raise llm.error("choices", 'no choice has a "score" above 0, so nothing could pass. Add one under "choices".')
    top = max(1, *passing)
    # The judge is shown the answer apart from the rubric, as data.
    task = fill(llm.text("prompt"), {**row.values, "completion": "(the answer under test)"})
    scale = "; ".join(f'{score / top:g} for "{choice}"' for choice, score in scores.items())
    ending = f"Decide which choice fits, and give its number as your score: {scale}."
    paragraphs = [llm.text("systemPrompt").strip(), task.strip(), ending]
    rubric = "\n\n".join(paragraph for paragraph in paragraphs if paragraph)
    return {"type": "llm-rubric", "value": rubric, "threshold": min(passing) / top / 2}


def _score(choice: Fields) -> float:
    score = plain(choice.values.get("score") or 0)
    if not isinstance(score, int | float):
        raise choice.error("score", '"score" must be a number. Write it without quotes.')
    return max(float(score), 0)
