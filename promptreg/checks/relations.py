"""Relations: how the answer to a changed input, the follow-up, must relate to the answer to the source input."""

import json
import re
from collections.abc import Iterator
from typing import Any

from promptreg.checks.base import Score
from promptreg.checks.jsontext import MISSING, field_in_text, parse_strict
from promptreg.checks.numbers import numbers_in
from promptreg.checks.transforms import replace_entities
from promptreg.core.data import as_text
from promptreg.core.formats.run import CheckResult
from promptreg.core.schema import CaseSpec, Relation
from promptreg.core.text import quote
from promptreg.core.trace import Answer

_QUOTED_CHARACTERS = 40  # a reason quotes two answers, and must fit a table's cell


def relation_results(case: CaseSpec, answers: list[Answer]) -> Iterator[CheckResult]:
    """Yield the result of each of a case's relations. The first answer is the source's."""
    if not case.relations:
        return
    source, *follow_ups = (compared_part(answer.shown, case.extract) for answer in answers)
    for number, (relation, follow_up) in enumerate(zip(case.relations, follow_ups, strict=True), 1):
        if source is None or follow_up is None:
            score = Score(False, f"an answer has no JSON field {case.extract}")
        else:
            score = _relate(relation, source, follow_up)
        reason = f"after {relation_label(relation, number)}, {score.reason}"
        yield CheckResult(type=relation.expect, passed=score.passed, score=float(score.passed), reason=reason)


def relation_label(relation: Relation, number: int) -> str:
    """Return what reports call a case's relation with this number."""
    return relation.transform or f"variant {number}"


def compared_part(output: str, extract: str | None) -> str | None:
    """Return the text that relations compare: one JSON field, or the whole answer. None if the field is missing."""
    value = field_in_text(output, extract) if extract else parse_strict(output)
    if value is MISSING:
        return None if extract else output
    if isinstance(value, dict):
        return json.dumps(value, sort_keys=True, ensure_ascii=False)
    return as_text(value)


def normal(value: Any) -> str:
    """Return a value's text without what makes no difference to a decision: case, spacing and a final full stop."""
    words = as_text(value).casefold().split()
    return " ".join(words).rstrip(".。!")


def _relate(relation: Relation, source: str, follow_up: str) -> Score:
    change = f"{_quoted(source)} became {_quoted(follow_up)}"
    if relation.expect in ("same", "different"):
        renamed_source = replace_entities(source, relation.table)  # the same answer, about the replaced entities
        is_same = normal(follow_up) in (normal(source), normal(renamed_source))
        reason = f"the answer stayed {_quoted(source)}" if is_same else change
        return Score(is_same if relation.expect == "same" else not is_same, reason)
    if relation.expect == "value":
        wanted = as_text(relation.value)
        return Score(normal(follow_up) == normal(wanted), f"is {_quoted(follow_up)}, expected {_quoted(wanted)}")
    before = _rank(source, relation.order)
    after = _rank(follow_up, relation.order)
    if before is None or after is None:
        ranked = "label of the order" if relation.order else "number"
        return Score(False, f"{change}; each must hold one {ranked}")
    if relation.expect == "not-higher":
        return Score(after <= before, change)
    return Score(after >= before, change)


def _quoted(answer: str) -> str:
    return quote(answer, _QUOTED_CHARACTERS)


def _rank(text: str, order: list[str]) -> float | None:
    """Return the text's one number, or the place in `order` of its one label. None if it has none, or several."""
    if not order:
        ranks = set(numbers_in(text))
    else:
        labels = [normal(label) for label in order]
        longest_first = sorted(labels, key=len, reverse=True)
        any_label = "|".join(map(re.escape, longest_first))
        found = re.findall(f"(?<![a-z])(?:{any_label})(?![a-z])", normal(text))
        ranks = {labels.index(label) for label in found}
    return ranks.pop() if len(ranks) == 1 else None
