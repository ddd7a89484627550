"""What the page shows of one case, which templates/case.html draws."""

import itertools
from collections.abc import Iterable, Iterator
from statistics import median
from typing import NamedTuple

from promptreg.data import as_text
from promptreg.formats.run import CaseResult, CheckResult, Sample
from promptreg.reports import wording
from promptreg.reports.question import question, variables
from promptreg.reports.worddiff import Piece, sides, word_diff
from promptreg.text import clip, count

_GLANCE = 180
_WHOLE = 4000


class Turn(NamedTuple):
    """A turn of a conversation, or one wording of a metamorphic case. `is_blessed` marks the one on record."""

    label: str
    asked: str
    answer: str
    checks: list[CheckResult]
    is_first_to_fail: bool
    is_blessed: bool


class Group(NamedTuple):
    """Samples that answered and scored alike. `checks` are those that belong to none of the `turns`."""

    sample: Sample
    turns: list[Turn]
    checks: list[CheckResult]
    size: int
    caption: str


class Glance(NamedTuple):
    """A closed row. `pieces` is a diff if `has_blessed`, and else only today's answer."""

    question: str
    pieces: list[Piece] = []
    has_blessed: bool = False


def misses(check: CheckResult) -> bool:
    return not check.passed and not check.warn


def wants_a_look(case: CaseResult) -> bool:
    return case.blocks or case.status not in (*wording.PASSING, "removed", "known", "quarantined")


def _turns(sample: Sample, checks: list[CheckResult]) -> list[Turn]:
    """A conversation's record is of its last answer, and a metamorphic case's of its source's."""
    exchanges = sample.transcript
    is_related = bool(exchanges) and exchanges[0].label == "source"
    own: list[list[CheckResult]] = [[] for _ in exchanges]
    for check in checks if exchanges else []:
        related = (at for at, one in enumerate(exchanges) if check.reason.startswith(f"after {one.label}, "))
        own[next(related, 0) if is_related else min(check.turn or len(own), len(own)) - 1].append(check)
    failed = next((at for at, listed in enumerate(own) if any(map(misses, listed))), None)
    blessed = 0 if is_related else len(exchanges) - 1
    return [
        Turn(exchange.label, exchange.input, exchange.output, own[at], at == failed, at == blessed)
        for at, exchange in enumerate(exchanges)
    ]


def _group(samples: list[Sample], total: int) -> Group:
    first = samples[0]
    checks = list(dict.fromkeys(check for sample in samples for check in sample.checks))
    seconds = [sample.latency for sample in samples if sample.latency]
    parts = [
        f"{len(samples)} of {count(total, 'sample')}",
        "" if first.score is None else f"score {first.score:.2f}",
        first.safety,
        f"{median(seconds):.2f} s" if seconds else "",
        "cut by the token limit" if first.finish_reason == "length" else "",
    ]
    turns = _turns(first, checks)
    return Group(first, turns, [] if turns else checks, len(samples), " · ".join(filter(None, parts)))


def groups(case: CaseResult) -> list[Group]:
    """The one to show comes first: for a case that wants a look, one that failed."""
    samples = [*case.samples, *case.further, *case.confirmations]
    alike = dict[object, list[Sample]]()
    for sample in samples:
        steps = tuple((event.name, as_text(event.arguments), event.text) for event in sample.trace or [])
        key = (sample.shown, sample.error, sample.score, sample.passed, sample.safety, *sample.transcript, steps)
        alike.setdefault(key, []).append(sample)
    failing = wants_a_look(case)

    def rank(group: Group) -> tuple[bool, bool, bool, int]:
        sample = group.sample
        is_error = bool(sample.error) != (case.status == "error")
        return is_error, failing and bool(sample.passed), sample.shown != case.output, -group.size

    return sorted((_group(equal, len(samples)) for equal in alike.values()), key=rank)


def answers(case: CaseResult, answer: str, limit: int = _WHOLE) -> list[Piece]:
    return word_diff(case.blessed.text if case.blessed else answer, answer, limit)


def is_cut(case: CaseResult, answer: str) -> bool:
    return max(len(case.blessed.text if case.blessed else ""), len(answer)) > _WHOLE


def glance(case: CaseResult, shown: Group | None, limit: int = _GLANCE) -> Glance:
    """Of a dialogue, the first turn that failed. The blessed answer is put beside no other turn's than its own.

    If only the tools that were called have changed, they stand for the answers.
    """
    asked = question(case, limit)
    if not (shown and wants_a_look(case)) or shown.sample.error:
        return Glance(asked)
    if (
        case.blessed
        and case.blessed.text == shown.sample.shown
        and case.blessed.tools not in (None, shown.sample.tools)
    ):
        old, new = (" → ".join(tools or ["no tool"]) for tools in (case.blessed.tools, shown.sample.tools))
        return Glance(asked, word_diff(old, new, limit), True)
    if not shown.turns:
        return Glance(asked, answers(case, shown.sample.shown, limit), bool(case.blessed))
    turn = max(shown.turns, key=lambda turn: (turn.is_first_to_fail, turn.is_blessed))
    asked = clip(f"{turn.label}: {turn.asked}", limit)
    if turn.is_blessed:
        return Glance(asked, answers(case, turn.answer, limit), bool(case.blessed))
    return Glance(asked, word_diff(turn.answer, turn.answer, limit))


class Seen(NamedTuple):
    """A glance in plain text. What is not known is empty."""

    question: str
    blessed: str
    today: str


def at_a_glance(case: CaseResult, limit: int) -> Seen:
    shown = next(iter(groups(case)), None)
    seen = glance(case, shown, limit)
    if not (shown and wants_a_look(case)) or shown.sample.error:
        return Seen(seen.question, "", "")
    blessed, today = sides(seen.pieces)
    other = "(no answer to this one is on record)" if case.blessed else ""
    return Seen(seen.question, (blessed or "(empty)") if seen.has_blessed else other, today or "(empty)")


def given(case: CaseResult, shown: Group | None) -> dict[str, str]:
    """Its variables, less the one that opens the dialogue."""
    opening = shown.turns[0].asked if shown and shown.turns else None
    return {name: text for name, text in variables(case).items() if text != opening} if case.input else {}


def facts(case: CaseResult) -> str:
    parts = [
        f"{case.path}:{case.line}" if case.path and case.line else case.path,
        case.category,
        f"safety, {case.risk} risk" if case.risk else "",
        "hard" if case.hard else "",
        *(f"#{tag}" for tag in case.tags),
        *(f"{name}: {as_text(value)}" for name, value in case.labels.items()),
    ]
    return " · ".join(filter(None, parts))


def measures(case: CaseResult) -> str:
    parts = [
        wording.spread(case) if case.score is not None and case.samples[1:] else "",
        wording.change(case) if case.similarity != 1 else "",
        "its samples are unlike one another" if wording.is_unlike(case) else "",
    ]
    return " · ".join(filter(None, parts))


def _texts(sample: Sample) -> Iterator[str | None]:
    yield from (sample.shown, sample.error, sample.safety)
    yield from (f"{check.type}: {check.reason}" for check in sample.checks)
    for exchange in sample.transcript:
        yield from (exchange.input, exchange.output)
    for event in sample.trace or []:
        yield from (event.name, event.text, as_text(event.arguments or ""))


def searchable(case: CaseResult, *more: Iterable[str]) -> str:
    """All of its text once, with what the page cuts, and none of the page's own labels."""
    texts = itertools.chain(
        (case.id, wording.status(case), case.reason, facts(case), *variables(case).values()),
        (case.blessed.text, *case.blessed.steps) if case.blessed else (),
        *map(_texts, (*case.samples, *case.further, *case.confirmations)),
        *more,
    )
    return " ".join(" ".join(filter(None, dict.fromkeys(texts))).split())
