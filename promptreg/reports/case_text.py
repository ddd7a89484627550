"""What every report says of one case, in the same words."""

from promptreg.core.errors import split_stderr
from promptreg.core.formats.baseline import Record
from promptreg.core.formats.run import CaseResult, CheckResult, Exchange, Hunk, Sample
from promptreg.core.text import clip, count
from promptreg.gate.review import UNLIKE_BELOW
from promptreg.reports.escape import one_line
from promptreg.reports.marks import WATCHED, counted_as

FIRST_TO_FAIL = " (first to fail)"
LEGEND = "A result such as 1.00 (2/3) is the median score, and then how many of the samples passed."
_MOST_SCORES = 20  # more would not fit a table's cell


def status(case: CaseResult) -> str:
    word = counted_as(case)
    return f"{word} (watched)" if case.watched and word != WATCHED else word


def has_score(case: CaseResult) -> bool:
    """False if a case could not be evaluated, or has no check. Its samples then score 1 for any answer."""
    is_unchecked = case.watched and not any(sample.checks for sample in case.samples)
    return case.score is not None and not is_unchecked


def reason(case: CaseResult) -> str:
    """Why the case has its status, without the standard error that an app's failure comes with."""
    return split_stderr(case.reason)[0]


def stderr(case: CaseResult) -> str:
    """The end of the standard error of an app that failed on this case."""
    return split_stderr(case.reason)[1]


def recorded_passes(record: Record) -> str:
    """How many of the blessed samples passed, such as "2/3"."""
    return f"{record.passes}/{len(record.scores)}"


def passes(case: CaseResult) -> str:
    """How many of today's samples passed, such as "2/3"."""
    passed = [sample for sample in case.samples if sample.passed]
    return f"{len(passed)}/{len(case.samples)}"


def recorded_score(record: Record) -> str:
    return f"{record.score:.2f} ({recorded_passes(record)})"


def before(case: CaseResult) -> str:
    """The blessed score, with how many samples passed."""
    is_unchecked = case.watched and not has_score(case)
    return recorded_score(case.blessed) if case.blessed and not is_unchecked else "–"


def after(case: CaseResult) -> str:
    """Today's score, with how many samples passed."""
    return f"{case.score:.2f} ({passes(case)})" if has_score(case) else "–"


def scores(case: CaseResult) -> str:
    """The blessed score and today's, as far as there are any."""
    if not has_score(case):
        return ""
    return f"{before(case)} → {after(case)}" if case.blessed else after(case)


def evidence(case: CaseResult) -> str:
    """A sentence on what the case's fresh pairs showed, if it was a suspect."""
    pairs = case.evidence
    if not pairs:
        return "No pairs drawn: the prompt was already confirmed worse." if case.status == "suspect" else ""
    edited = f"passed {pairs.edited_passes} (median {pairs.edited_score:.2f})"
    if pairs.blessed_passes is None:
        return f"Of {count(pairs.pairs, 'fresh sample')}, held against the record, it {edited}."
    blessed = f"passed {pairs.blessed_passes} (median {pairs.blessed_score:.2f})"
    return f"In {count(pairs.pairs, 'fresh pair')} the blessed prompt {blessed} and the edit {edited}."


def change(case: CaseResult) -> str:
    """How far today's answer is from the blessed one, in meaning and in length."""
    if not case.blessed or case.similarity is None:
        return ""
    old = len(case.blessed.text)
    new = len(case.output)
    return f"similarity {case.similarity:.2f}, length {old:,} → {new:,} characters ({new - old:+,})"


def spread(case: CaseResult) -> str:
    """The score of each sample, and how stable they are."""
    scores = " ".join(f"{sample.score:.2g}" for sample in case.samples[:_MOST_SCORES] if sample.score is not None)
    return f"scores {scores}; stability {case.stability or 0:.2f}"


def has_unlike_samples(case: CaseResult) -> bool:
    return case.agreement is not None and case.agreement < UNLIKE_BELOW


def worst_sample(case: CaseResult) -> Sample | None:
    """The sample with the lowest score. One that failed is worse than any that passed."""
    scored = [sample for sample in case.samples if sample.score is not None]
    return min(scored, key=lambda sample: (bool(sample.passed), sample.score or 0), default=None)


def fails(check: CheckResult) -> bool:
    """True if the check did not pass, and is more than a warning."""
    return not check.passed and not check.warn


def transcript(sample: Sample) -> list[tuple[str, Exchange]]:
    """A sample's exchanges, each after its label. The label marks the first turn that failed."""
    failed_turns = [check.turn for check in sample.checks if check.turn and fails(check)]
    first_failed = min(failed_turns, default=None)
    labelled = []
    for turn, exchange in enumerate(sample.transcript, 1):
        label = exchange.label + FIRST_TO_FAIL if turn == first_failed else exchange.label
        labelled.append((label, exchange))
    return labelled


def hunk_lines(hunk: Hunk) -> list[str]:
    """A guilty hunk as the lines of a diff."""
    removed = [f"-{line}" for line in hunk.removed]
    added = [f"+{line}" for line in hunk.added]
    return removed + added


def details(case: CaseResult) -> str:
    """A failing case in a few lines, for test runners."""
    lines = {
        case.status: case.reason,
        "score": f"{before(case)} → {after(case)}. {evidence(case)}".strip(),
        "input": case.input,
        "blessed": case.blessed.text if case.blessed else "",
        "answer": case.output,
    }
    return "\n".join(f"{label}: {one_line(clip(text, 2000))}" for label, text in lines.items() if text)
