"""How a follow-up's answer must relate to the source's."""

import json
import re
from typing import Any

from promptreg.checks.base import Score
from promptreg.checks.jsontext import MISSING, field_in_text, parse_strict
from promptreg.checks.numbers import numbers_in
from promptreg.data import as_text
from promptreg.schema import Relation
from promptreg.text import quote


def compared_part(output: str, extract: str | None) -> str | None:
    """The text that relations compare: one JSON field, or the whole answer. None when the field is missing."""
    value = field_in_text(output, extract) if extract else parse_strict(output)
    if value is MISSING:
        return None if extract else output
    return json.dumps(value, sort_keys=True, ensure_ascii=False) if isinstance(value, dict) else as_text(value)


def normal(value: Any) -> str:
    """Case, spacing and a final full stop make no difference to a decision."""
    return " ".join(as_text(value).casefold().split()).rstrip(".。!")


def relate(relation: Relation, source: str, follow_up: str, renamed_source: str) -> Score:
    """`renamed_source` is the source's answer with the relation's entities replaced, which is the same answer too."""
    seen = f"{quote(source, 40)} became {quote(follow_up, 40)}"
    same = normal(follow_up) in (normal(source), normal(renamed_source))
    if relation.expect in ("same", "different"):
        return Score(same == (relation.expect == "same"), f"the answer stayed {quote(source, 40)}" if same else seen)
    if relation.expect == "value":
        wanted = as_text(relation.value)
        return Score(normal(follow_up) == normal(wanted), f"is {quote(follow_up, 40)}, expected {quote(wanted, 40)}")
    before = _rank(source, relation.order)
    after = _rank(follow_up, relation.order)
    if before is None or after is None:
        return Score(False, f"{seen}; each must hold one {'label of the order' if relation.order else 'number'}")
    return Score(after <= before if relation.expect == "not-higher" else after >= before, seen)


def _rank(text: str, order: list[str]) -> float | None:
    if not order:
        ranks = set(numbers_in(text))
    else:
        labels = [normal(label) for label in order]
        any_label = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
        ranks = {labels.index(label) for label in re.findall(f"(?<![a-z])(?:{any_label})(?![a-z])", normal(text))}
    return ranks.pop() if len(ranks) == 1 else None
