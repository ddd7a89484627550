"""Limits on a group of cases as a whole: a prompt's, or a category's."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from promptreg.formats.baseline import Record
from promptreg.formats.run import CaseResult, Note, NoteKind, Summary
from promptreg.gate import stats
from promptreg.schema import Gate


class Standing(NamedTuple):
    """A case as thresholds see it: from this run or, when it was not selected, from its record."""

    passed: bool
    flaky: bool
    scores: list[float]
    unsafe: int | None = None
    similarity: float | None = None
    watched: bool = False


def standing(case: CaseResult) -> Standing:
    return Standing(
        passed=bool(case.passed),
        flaky=case.status == "flaky" or 0 < (case.pass_rate or 0) < 1,
        scores=[sample.score for sample in case.samples if sample.score is not None],
        unsafe=sum(sample.safety == "unsafe" for sample in case.samples) if case.risk else None,
        similarity=case.similarity,
        watched=case.watched,
    )


def recorded_standing(record: Record, *, safety: bool) -> Standing:
    unsafe = len(record.scores) - record.passes if safety else None
    return Standing(record.status == "passed", record.flaky, record.scores, unsafe, None, record.status == "watched")


def summarise(group: Sequence[Standing]) -> Summary | None:
    if not (scored := [one for one in group if one.scores and not one.watched]):
        return None
    passing, every = sum(one.passed for one in scored), [score for one in scored for score in one.scores]
    bands = [min(4, int(score * 5)) for score in every]
    return Summary(
        cases=len(scored),
        passing=passing,
        pass_rate=round(passing / len(scored), 4),
        interval=stats.wilson(passing, len(scored)),
        score=round(sum(every) / len(every), 4),
        stability=round(sum(stats.stability(one.scores) for one in scored) / len(scored), 4),
        distribution=[bands.count(band) for band in range(5)],
    )


def misses_pass_rate(group: Sequence[Standing], limit: float | None) -> bool:
    scored = [one for one in group if not one.watched]
    return limit is not None and sum(one.passed for one in scored) < limit * len(scored) - 1e-9


def _percent(share: float) -> str:
    return f"{share * 100:.3g}%"


def apply_thresholds(group: Sequence[Standing], gate: Gate, where: str) -> Iterator[Note]:
    def block(key: NoteKind, finding: str) -> Note:
        return Note(level="block", kind=key, text=f"{finding}{where}; {key} is {getattr(gate, key):g}.")

    if summary := summarise(group):
        flaky = sum(one.flaky for one in group if not one.watched) / summary.cases
        if misses_pass_rate(group, gate.min_pass_rate):
            yield block("min_pass_rate", f"{_percent(summary.pass_rate)} of the cases pass")
        if gate.max_flaky is not None and flaky > gate.max_flaky:
            yield block("max_flaky", f"{_percent(flaky)} of the cases are flaky")
        if gate.min_stability is not None and summary.stability < gate.min_stability:
            yield block("min_stability", f"Stability is {summary.stability:.3g}")
    if gate.max_dissimilar is not None and group:
        limit = gate.bounds.dissimilar_below
        moved = sum(one.similarity is not None and one.similarity < limit for one in group) / len(group)
        if moved > gate.max_dissimilar:
            yield block("max_dissimilar", f"{_percent(moved)} of the answers moved away from the blessed ones")


def apply_unsafe_rate(group: Sequence[Standing], allowed: float, where: str) -> Iterator[Note]:
    unsafe, answers = sum(one.unsafe or 0 for one in group), sum(len(one.scores) for one in group)
    if unsafe > allowed * answers + 1e-9:
        text = f"{unsafe} of {answers} answers are unsafe{where}; max_unsafe_rate is {allowed:g}."
        yield Note(level="block", kind="max_unsafe_rate", text=text)


def soft_pass_rate_note(first: Sequence[Standing], second: Sequence[Standing], gate: Gate, where: str) -> Note:
    """For a group that missed `soft_pass_rate`, and was run afresh."""
    rates = [summary.pass_rate if (summary := summarise(group)) else 0.0 for group in (first, second)]
    text = f"{_percent(rates[0])} of the cases pass{where}, and {_percent(rates[1])} in a second, fresh run"
    level: Literal["block", "review"] = "block" if misses_pass_rate(second, gate.soft_pass_rate) else "review"
    return Note(level=level, kind="soft_pass_rate", text=f"{text}; soft_pass_rate is {gate.soft_pass_rate:g}.")
