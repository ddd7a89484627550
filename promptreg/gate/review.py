"""What is new for a person to look at, though it blocks nothing."""

import math
import statistics
from collections.abc import Iterator, Sequence

from promptreg.formats.run import CaseResult, Note, NoteKind
from promptreg.gate import stats

UNLIKE_BELOW = 0.5
_LENGTH_SHIFT = 0.25
_LENGTH_LEAN = 2.0


def warnings_of(case: CaseResult) -> dict[str, str]:
    """The warn-only checks that most samples missed, each with a reason."""
    missed = [
        {check.type: check.reason for check in sample.checks if check.warn and not check.passed}
        for sample in case.samples
    ]
    return {
        kind: reason
        for warnings in missed
        for kind, reason in warnings.items()
        if 2 * sum(kind in other for other in missed) > len(missed)
    }


def review_case(case: CaseResult, review_score_below: float, *, newly_known: bool) -> Iterator[Note]:
    def note(kind: NoteKind, text: str) -> Note:
        return Note(level="review", kind=kind, case=case.id, text=text)

    before = case.blessed
    paths = [sample.tools for sample in (*case.samples, *case.further) if sample.trace]
    if before and before.tools is not None and paths and before.tools not in paths and case.status != "quarantined":
        was, now = (" → ".join(path) or "no tool" for path in (before.tools, max(paths, key=paths.count)))
        yield note("path", f"Its path changed. It was: {was}. It is: {now}.")
    if case.blocks or case.status in ("error", "quarantined", "suspect"):
        return
    if case.status == "flaky" and not (before and before.flaky):
        if case.evidence or not case.passed:
            yield note("suspect", f"It did worse, but that was not confirmed: {case.reason}")
        else:
            yield note("flaky", f"Newly flaky: {case.reason}")
    elif case.status == "drifted" or case.status == "failed":
        yield note(case.status, f"The blessed prompt fails too: {case.reason}" if case.evidence else case.reason)
    elif case.status == "known" and newly_known:
        yield note("known", f"Blessed as failing on this branch: {case.reason}")
    is_low = case.passed and not case.watched and (case.score or 0) < review_score_below
    if is_low and case.status != "flaky" and not (before and before.score < review_score_below):
        yield note("low_score", f"It passes with a low score, {case.score:.2f}.")
    for kind, reason in warnings_of(case).items():
        if not (before and kind in before.warnings) or reason.startswith("could not be evaluated"):
            yield note("warning", f"{kind}: {reason}")
    disputed = next((check for sample in case.samples for check in sample.checks if check.disputed), None)
    if disputed:
        yield note("judge", f"The judge's three votes disagree on {disputed.type}.")
    # Only beyond its own noise: an open-ended answer differs from the blessed one every time.
    if case.watched and case.similarity is not None and case.similarity < min(UNLIKE_BELOW, (case.agreement or 1) / 2):
        yield note("changed", f"Its answer changed (similarity {case.similarity:.2f}).")


def length_shift(cases: Sequence[CaseResult]) -> Iterator[Note]:
    """Similarity misses a change of style, and length often shows it."""
    lengths = [(len(case.blessed.text), len(case.output)) for case in cases if case.blessed and case.score is not None]
    if len(lengths) < 3:
        return
    ratios = [math.log((after + 1) / (before + 1)) for before, after in lengths]
    shift = statistics.median(ratios)
    signs = [math.copysign(1, ratio) for ratio in ratios if ratio]
    if (
        abs(shift) >= math.log1p(_LENGTH_SHIFT)
        and abs(stats.lean(signs)) >= min(_LENGTH_LEAN, len(ratios) ** 0.5) - 1e-9
    ):
        change = f"{abs(math.expm1(shift)):.0%} {'longer' if shift > 0 else 'shorter'}"
        text = f"Answers are {change} than the blessed ones, by the median over {len(lengths):,} cases."
        yield Note(level="review", kind="length", text=text)
