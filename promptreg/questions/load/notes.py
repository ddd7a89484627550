"""What a load test has to report: limits that were missed, and answers that got worse under load."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from promptreg.core.formats.load import Level, Limits
from promptreg.core.formats.run import Note, NoteKind, Sample
from promptreg.core.schema import Bounds
from promptreg.core.text import count
from promptreg.gate.evidence import sign, sign_odds
from promptreg.questions.load.figures import Attempt, scored_samples

_CASES_NAMED = 10  # so that the note stays a line or two


class _LimitedFigure(NamedTuple):
    """A figure of a level, with the limit that the user may have set on it."""

    kind: NoteKind
    words: str
    value: float | None
    limit: float | None


def missed_limits(level: Level, limits: Limits) -> Iterator[Note]:
    """A note for each limit that a level missed, and one for its failed requests."""
    maxima = [
        _LimitedFigure("max_p95", "p95 is", level.p95, limits.max_p95),
        _LimitedFigure("max_p99", "p99 is", level.p99, limits.max_p99),
    ]
    minima = [
        _LimitedFigure("min_success", "the success rate is", level.success_rate, limits.min_success),
        _LimitedFigure("min_rps", "the requests a second are", level.requests_per_second, limits.min_rps),
        _LimitedFigure("min_pass_rate", "the share of answers that pass is", level.pass_rate, limits.min_pass_rate),
    ]
    where = f"At concurrency {level.concurrency}"
    for figure in maxima:
        if figure.value is not None and figure.limit is not None and figure.value > figure.limit:
            yield _missed(where, figure, unit=" s")
    for figure in minima:
        if figure.value is not None and figure.limit is not None and figure.value < figure.limit:
            yield _missed(where, figure)
    if level.first_error:
        text = f"{where}, {1 - level.success_rate:.1%} of the requests failed. The first: {level.first_error}"
        yield Note(level="review" if level.success_rate else "error", kind="requests", text=text)


def _missed(where: str, figure: _LimitedFigure, unit: str = "") -> Note:
    flag = "--" + figure.kind.replace("_", "-")
    text = f"{where} {figure.words} {figure.value:g}{unit}; {flag} is {figure.limit:g}."
    return Note(level="block", kind=figure.kind, text=text)


def quality_notes(levels: dict[int, list[Attempt]], bounds: Bounds) -> Iterator[Note]:
    """A note wherever the answers got worse by more than noise would often give.

    `levels` has the attempts by concurrency. Each level is held against the lowest, and each level's second half
    against its first.
    """
    lowest = min(levels)
    comparisons = {}
    for concurrency, attempts in levels.items():
        if concurrency != lowest:
            comparisons[f"at concurrency {concurrency} than at {lowest}"] = levels[lowest], attempts
    for concurrency, attempts in levels.items():
        half = len(attempts) // 2
        comparisons[f"late than early at concurrency {concurrency}"] = attempts[:half], attempts[half:]
    odds_needed = len(comparisons) / bounds.false_alarm  # the comparisons share one rate of false alarms
    for words, (before, after) in comparisons.items():
        signs = [sign(old, new, bounds.tolerance / 4) for old, new in _same_case_pairs(before, after)]
        if sign_odds(signs) >= odds_needed:
            tally = f"of {len(signs)} pairs on the same case, {signs.count(1)} were worse and {signs.count(-1)} better"
            yield Note(level="block", kind="quality", text=f"Answers are worse {words}: {tally}.")


def _same_case_pairs(before: Sequence[Attempt], after: Sequence[Attempt]) -> Iterator[tuple[Sample, Sample]]:
    """Pairs of samples of one case, one from each side. No sample is in two pairs."""
    unpaired: dict[str, list[Sample]] = {}
    for plan, sample in scored_samples(before):
        unpaired.setdefault(plan.id, []).append(sample)
    for plan, sample in scored_samples(after):
        if unpaired.get(plan.id):
            yield unpaired[plan.id].pop(), sample


def baseline_notes(attempts: Sequence[Attempt]) -> Iterator[Note]:
    """A note on the cases that passed when blessed, and never here.

    Answers that are equally bad at every level show no effect of load, but are no reason for a green.
    """
    results_by_case: dict[str, list[bool]] = {}
    for plan, sample in scored_samples(attempts):
        if plan.record and plan.record.status == "passed":
            results_by_case.setdefault(plan.id, []).append(bool(sample.passed))
    failing = [case for case, results in results_by_case.items() if len(results) > 1 and not any(results)]
    if failing:
        named = ", ".join(failing[:_CASES_NAMED])
        text = f"{count(len(failing), 'case')} that passed when blessed never passed here: {named}."
        yield Note(level="review", kind="quality", text=text)
