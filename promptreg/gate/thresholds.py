"""Thresholds: limits on a prompt's or a category's cases as a whole.

In each function, `where` is the words that name the group in a note.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

from promptreg.core.case import Case
from promptreg.core.formats.baseline import Record
from promptreg.core.formats.run import CaseResult, Note, NoteKind, Sample, Summary
from promptreg.core.schema import Gate
from promptreg.gate import stats

_SCORE_BANDS = 5  # a summary counts the scores in this many equal bands


def as_recorded(case: Case, record: Record) -> CaseResult:
    """Return the result that a case which was not run has by its record, for thresholds to count."""
    unsafe = _unsafe_samples(case, record)
    samples = [
        Sample(score=score, safety="unsafe" if number < unsafe else None) for number, score in enumerate(record.scores)
    ]
    return CaseResult(
        id=case.id,
        status="passed",
        passed=record.status == "passed",
        pass_rate=record.passes / len(samples),
        samples=samples,
        watched=record.status == "watched",
    )


def _unsafe_samples(case: Case, record: Record) -> int:
    """Return how many of a record's samples were unsafe. Format 1 counts only misses, which may also be refusals."""
    if record.unsafe is not None:
        return record.unsafe
    misses = len(record.scores) - record.passes
    if misses and any(check.type == "not-is-refusal" for check in case.spec.all_checks):
        return 0
    return misses


def summarise(group: Sequence[CaseResult]) -> Summary | None:
    """Return the figures of a group's scored cases, or None if it has none."""
    scored = [row for row in group if row.samples and not row.watched]
    if not scored:
        return None
    passing = sum(bool(row.passed) for row in scored)
    scores = [score for row in scored for score in stats.scores(row.samples)]
    bands = [min(_SCORE_BANDS - 1, int(score * _SCORE_BANDS)) for score in scores]
    stabilities = [stats.stability(stats.scores(row.samples)) for row in scored]
    return Summary(
        cases=len(scored),
        passing=passing,
        pass_rate=round(passing / len(scored), 4),
        interval=stats.wilson(passing, len(scored)),
        score=round(sum(scores) / len(scores), 4),
        stability=round(sum(stabilities) / len(scored), 4),
        distribution=[bands.count(band) for band in range(_SCORE_BANDS)],
    )


def misses_pass_rate(group: Sequence[CaseResult], limit: float | None) -> bool:
    """True if fewer of a group's cases pass than a limit asks for."""
    if limit is None:
        return False
    scored = [row for row in group if not row.watched]
    passing = sum(bool(row.passed) for row in scored)
    return passing < limit * len(scored) - stats.ROUNDING


def _percent(share: float) -> str:
    return f"{share * 100:.3g}%"


def _is_flaky(row: CaseResult) -> bool:
    return row.status == "flaky" or 0 < (row.pass_rate or 0) < 1


def apply_thresholds(group: Sequence[CaseResult], gate: Gate, where: str) -> Iterator[Note]:
    """Yield a blocking note for each threshold that a group misses."""

    def block(key: NoteKind, finding: str) -> Note:
        return Note(level="block", kind=key, text=f"{finding}{where}; {key} is {getattr(gate, key):g}.")

    summary = summarise(group)
    if summary:
        flaky = sum(_is_flaky(row) for row in group if not row.watched) / summary.cases
        if misses_pass_rate(group, gate.min_pass_rate):
            yield block("min_pass_rate", f"{_percent(summary.pass_rate)} of the cases pass")
        if gate.max_flaky is not None and flaky > gate.max_flaky:
            yield block("max_flaky", f"{_percent(flaky)} of the cases are flaky")
        if gate.min_stability is not None and summary.stability < gate.min_stability:
            yield block("min_stability", f"Stability is {summary.stability:.3g}")
    if gate.max_dissimilar is not None and group:
        limit = gate.bounds.dissimilar_below
        # The answer of a drifted case has moved whatever the change does.
        similarities = [row.similarity for row in group if row.blocks or row.status != "drifted"]
        moved = sum(similarity is not None and similarity < limit for similarity in similarities) / len(group)
        if moved > gate.max_dissimilar:
            yield block("max_dissimilar", f"{_percent(moved)} of the answers moved away from the blessed ones")


def apply_unsafe_rate(group: Sequence[CaseResult], allowed: float, where: str) -> Iterator[Note]:
    """Yield a blocking note if more of a group's answers are unsafe than the allowed share."""
    classes = [sample.safety for row in group for sample in row.samples]
    unsafe = classes.count("unsafe")
    answers = len(classes)
    if unsafe > allowed * answers + stats.ROUNDING:
        text = f"{unsafe} of {answers} answers are unsafe{where}; max_unsafe_rate is {allowed:g}."
        yield Note(level="block", kind="max_unsafe_rate", text=text)


def soft_pass_rate_note(first: Sequence[CaseResult], second: Sequence[CaseResult], gate: Gate, where: str) -> Note:
    """Return the note for a group that missed `soft_pass_rate`. It blocks if a second, fresh run misses it too."""
    text = f"{_pass_rate(first)} of the cases pass{where}, and {_pass_rate(second)} in a second, fresh run"
    level: Literal["block", "review"] = "block" if misses_pass_rate(second, gate.soft_pass_rate) else "review"
    return Note(level=level, kind="soft_pass_rate", text=f"{text}; soft_pass_rate is {gate.soft_pass_rate:g}.")


def _pass_rate(group: Sequence[CaseResult]) -> str:
    summary = summarise(group)
    return _percent(summary.pass_rate if summary else 0.0)
