"""A case at a glance: its question, and how its answer changed, short enough for one row."""

from typing import NamedTuple

from promptreg.core.formats.run import CaseResult
from promptreg.core.text import clip
from promptreg.reports.case_input import short_input
from promptreg.reports.marks import wants_a_look
from promptreg.reports.sample_groups import SampleGroup, sample_groups
from promptreg.reports.worddiff import Span, sides, word_diff


class Glance(NamedTuple):
    """A case's question and answer, with the changed words marked."""

    question: str
    spans: list[Span] = []  # a diff if `has_blessed`, and else only today's answer
    has_blessed: bool = False


class PlainGlance(NamedTuple):
    """A glance in plain text. What is not known is empty."""

    question: str
    blessed: str
    today: str


def against_blessed(case: CaseResult, answer: str, limit: int) -> list[Span]:
    """An answer's word diff against the blessed one. With none on record, nothing in it is marked."""
    blessed = case.blessed.text if case.blessed else answer
    return word_diff(blessed, answer, limit)


def glance(case: CaseResult, group: SampleGroup | None, limit: int) -> Glance:
    """The glance at one group of a case's samples.

    If only the tools that were called have changed, they stand for the answers.
    """
    question = short_input(case.input, limit)
    if not group or not _shows_answers(case, group):
        return Glance(question)
    sample = group.sample
    record = case.blessed
    if record and record.text == sample.shown and record.tools not in (None, sample.tools):
        return Glance(question, word_diff(_path(record.tools), _path(sample.tools), limit), has_blessed=True)
    if group.exchanges:
        return _glance_at_exchange(case, group, limit)
    return Glance(question, against_blessed(case, sample.shown, limit), has_blessed=bool(record))


def _shows_answers(case: CaseResult, group: SampleGroup) -> bool:
    return wants_a_look(case) and not group.sample.error


def _path(tools: list[str] | None) -> str:
    return " → ".join(tools) if tools else "no tool"


def _glance_at_exchange(case: CaseResult, group: SampleGroup, limit: int) -> Glance:
    """The glance at the first exchange that failed. The blessed answer is put beside no exchange but its own."""
    exchange = max(group.exchanges, key=lambda one: (one.is_first_to_fail, one.is_on_record))
    question = clip(f"{exchange.label}: {exchange.asked}", limit)
    if exchange.is_on_record:
        return Glance(question, against_blessed(case, exchange.answer, limit), has_blessed=bool(case.blessed))
    return Glance(question, word_diff(exchange.answer, exchange.answer, limit))


def plain_glance(case: CaseResult, limit: int) -> PlainGlance:
    """The glance at a case, for the terminal and the comment."""
    groups = sample_groups(case)
    group = groups[0] if groups else None
    marked = glance(case, group, limit)
    if not group or not _shows_answers(case, group):
        return PlainGlance(marked.question, "", "")
    blessed, today = sides(marked.spans)
    if marked.has_blessed:
        blessed = blessed or "(empty)"
    elif case.blessed:
        blessed = "(no answer to this one is on record)"
    else:
        blessed = ""
    return PlainGlance(marked.question, blessed, today or "(empty)")
