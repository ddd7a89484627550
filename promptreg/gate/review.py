"""The review list: what is new for a person to look at, though it blocks nothing."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from promptreg.core.formats.run import CaseResult, Note, NoteKind
from promptreg.gate import stats

UNLIKE_BELOW = 0.5  # answers with a lower similarity count as different
_LENGTH_SHIFT = 0.25  # answers that are this much longer or shorter are listed
_LENGTH_LEAN = 2.0  # the cases must agree on the direction by this many standard deviations
_FEWEST_LENGTHS = 3  # fewer cases have no telling median


def warnings_of(case: CaseResult) -> dict[str, str]:
    """Return the types of the warn-only checks that most samples missed, each with its last reason."""
    reasons: dict[str, str] = {}
    misses: Counter[str] = Counter()
    for sample in case.samples:
        missed = {check.type: check.reason for check in sample.checks if check.warn and not check.passed}
        reasons |= missed
        misses.update(missed.keys())
    return {kind: reason for kind, reason in reasons.items() if 2 * misses[kind] > len(case.samples)}


def review_case(case: CaseResult, review_score_below: float, *, newly_known: bool) -> Iterator[Note]:
    """Yield a case's entries in the review list. `newly_known` says that this branch blessed it as failing."""
    yield from _changed_path(case)
    if case.blocks or case.status in ("error", "quarantined", "suspect"):
        return
    yield from _worrying_status(case, newly_known=newly_known)
    yield from _newly_low_score(case, review_score_below)
    yield from _new_warnings(case)
    yield from _disputed_check(case)
    yield from _changed_answer(case)


def _note(case: CaseResult, kind: NoteKind, text: str) -> Note:
    return Note(level="review", kind=kind, case=case.id, text=text)


def _changed_path(case: CaseResult) -> Iterator[Note]:
    """Yield a note if no sample called the tools that the blessed one called."""
    if not case.blessed or case.blessed.tools is None or case.status == "quarantined":
        return
    paths = [sample.tools for sample in (*case.samples, *case.further) if sample.trace]
    if paths and case.blessed.tools not in paths:
        was = " → ".join(case.blessed.tools) or "no tool"
        now = " → ".join(max(paths, key=paths.count)) or "no tool"
        yield _note(case, "path", f"Its path changed. It was: {was}. It is: {now}.")


def _worrying_status(case: CaseResult, *, newly_known: bool) -> Iterator[Note]:
    was_flaky = case.blessed and case.blessed.flaky
    if case.status == "flaky" and not was_flaky:
        if case.evidence or not case.passed:
            yield _note(case, "suspect", f"It did worse, but that was not confirmed: {case.reason}")
        else:
            yield _note(case, "flaky", f"Newly flaky: {case.reason}")
    elif case.status == "drifted" or case.status == "failed":
        text = f"The blessed prompt fails too: {case.reason}" if case.evidence else case.reason
        yield _note(case, case.status, text)
    elif case.status == "known" and newly_known:
        yield _note(case, "known", f"Blessed as failing on this branch: {case.reason}")


def _newly_low_score(case: CaseResult, limit: float) -> Iterator[Note]:
    if not case.passed or case.watched or case.status == "flaky":
        return
    was_low = case.blessed and case.blessed.score < limit
    if (case.score or 0) < limit and not was_low:
        yield _note(case, "low_score", f"It passes with a low score, {case.score:.2f}.")


def _new_warnings(case: CaseResult) -> Iterator[Note]:
    blessed_warnings = case.blessed.warnings if case.blessed else []
    for kind, reason in warnings_of(case).items():
        if kind not in blessed_warnings or reason.startswith("could not be evaluated"):
            yield _note(case, "warning", f"{kind}: {reason}")


def _disputed_check(case: CaseResult) -> Iterator[Note]:
    for sample in case.samples:
        for check in sample.checks:
            if check.disputed:
                yield _note(case, "judge", f"The judge's three votes disagree on {check.type}.")
                return


def _changed_answer(case: CaseResult) -> Iterator[Note]:
    """Yield a note if an answer that no check judges has moved by more than its own samples differ from one another."""
    if not case.watched or case.similarity is None:
        return
    beyond_its_noise = (case.agreement or 1) / 2  # an open-ended answer differs from the blessed one every time
    if case.similarity < min(UNLIKE_BELOW, beyond_its_noise):
        yield _note(case, "changed", f"Its answer changed (similarity {case.similarity:.2f}).")


def length_shift(cases: Sequence[CaseResult]) -> Iterator[Note]:
    """Yield a note if a prompt's answers became longer or shorter. That shows a new style, which similarity misses."""
    lengths = [(len(case.blessed.text), len(case.output)) for case in cases if case.blessed and case.score is not None]
    if len(lengths) < _FEWEST_LENGTHS:
        return
    log_ratios = [math.log((after + 1) / (before + 1)) for before, after in lengths]
    shift = statistics.median(log_ratios)
    if abs(shift) < math.log1p(_LENGTH_SHIFT):
        return
    signs = [math.copysign(1, ratio) for ratio in log_ratios if ratio]
    if abs(stats.lean(signs)) < min(_LENGTH_LEAN, stats.greatest_lean(len(lengths))) - stats.ROUNDING:
        return
    direction = "longer" if shift > 0 else "shorter"
    change = f"{abs(math.expm1(shift)):.0%} {direction}"
    text = f"Answers are {change} than the blessed ones, by the median over {len(lengths):,} cases."
    yield Note(level="review", kind="length", text=text)
