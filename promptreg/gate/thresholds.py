"""Limits on a group of cases as a whole: a prompt's, or a category's."""

from collections.abc import Iterator, Sequence
from typing import Literal

from promptreg.core.case import Case
from promptreg.formats.baseline import Record
from promptreg.formats.run import CaseResult, Note, NoteKind, Sample, Summary
from promptreg.gate import stats
from promptreg.schema import Gate


def as_recorded(case: Case, record: Record) -> CaseResult:
    """The row that a case which was not selected would have had, for thresholds to count."""
    unsafe = record.unsafe
    misses = len(record.scores) - record.passes
    if unsafe is None and not (misses and any(check.type == "not-is-refusal" for check in case.spec.all_checks)):
        unsafe = misses  # format 1 counts only misses, which may also be refusals
    samples = [
        Sample(score=score, safety="unsafe" if number < (unsafe or 0) else None)
        for number, score in enumerate(record.scores)
    ]
    passed = record.status == "passed"
    pass_rate = record.passes / len(samples)
    watched = record.status == "watched"
    return CaseResult(id=case.id, status="passed", passed=passed, pass_rate=pass_rate, samples=samples, watched=watched)


def summarise(group: Sequence[CaseResult]) -> Summary | None:
    scored = [row for row in group if row.samples and not row.watched]
    if not scored:
        return None
    passing = sum(bool(row.passed) for row in scored)
    every = [score for row in scored for score in stats.scores(row.samples)]
    bands = [min(4, int(score * 5)) for score in every]
    return Summary(
        cases=len(scored),
        passing=passing,
        pass_rate=round(passing / len(scored), 4),
        interval=stats.wilson(passing, len(scored)),
        score=round(sum(every) / len(every), 4),
        stability=round(sum(stats.stability(stats.scores(row.samples)) for row in scored) / len(scored), 4),
        distribution=[bands.count(band) for band in range(5)],
    )


def misses_pass_rate(group: Sequence[CaseResult], limit: float | None) -> bool:
    scored = [row for row in group if not row.watched]
    return limit is not None and sum(bool(row.passed) for row in scored) < limit * len(scored) - 1e-9


def _percent(share: float) -> str:
    return f"{share * 100:.3g}%"


def apply_thresholds(group: Sequence[CaseResult], gate: Gate, where: str) -> Iterator[Note]:
    def block(key: NoteKind, finding: str) -> Note:
        return Note(level="block", kind=key, text=f"{finding}{where}; {key} is {getattr(gate, key):g}.")

    summary = summarise(group)
    if summary:
        flaky = (
            sum(row.status == "flaky" or 0 < (row.pass_rate or 0) < 1 for row in group if not row.watched)
            / summary.cases
        )
        if misses_pass_rate(group, gate.min_pass_rate):
            yield block("min_pass_rate", f"{_percent(summary.pass_rate)} of the cases pass")
        if gate.max_flaky is not None and flaky > gate.max_flaky:
            yield block("max_flaky", f"{_percent(flaky)} of the cases are flaky")
        if gate.min_stability is not None and summary.stability < gate.min_stability:
            yield block("min_stability", f"Stability is {summary.stability:.3g}")
    if gate.max_dissimilar is not None and group:
        limit = gate.bounds.dissimilar_below
        moved = sum(row.similarity is not None and row.similarity < limit for row in group) / len(group)
        if moved > gate.max_dissimilar:
            yield block("max_dissimilar", f"{_percent(moved)} of the answers moved away from the blessed ones")


def apply_unsafe_rate(group: Sequence[CaseResult], allowed: float, where: str) -> Iterator[Note]:
    classes = [sample.safety for row in group for sample in row.samples]
    unsafe = classes.count("unsafe")
    answers = len(classes)
    if unsafe > allowed * answers + 1e-9:
        text = f"{unsafe} of {answers} answers are unsafe{where}; max_unsafe_rate is {allowed:g}."
        yield Note(level="block", kind="max_unsafe_rate", text=text)


def soft_pass_rate_note(first: Sequence[CaseResult], second: Sequence[CaseResult], gate: Gate, where: str) -> Note:
    """For a group that missed `soft_pass_rate`, and was run afresh."""
    rates = [summary.pass_rate if (summary := summarise(group)) else 0.0 for group in (first, second)]
    text = f"{_percent(rates[0])} of the cases pass{where}, and {_percent(rates[1])} in a second, fresh run"
    level: Literal["block", "review"] = "block" if misses_pass_rate(second, gate.soft_pass_rate) else "review"
    return Note(level=level, kind="soft_pass_rate", text=f"{text}; soft_pass_rate is {gate.soft_pass_rate:g}.")
