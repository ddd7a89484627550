"""The limits that a level of a load test missed."""

from collections.abc import Iterator
from typing import NamedTuple

from promptreg.core.formats.load import Level, Limits
from promptreg.core.formats.run import Note, NoteKind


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
    if limits.min_pass_rate is not None and level.pass_rate is None and level.success_rate:
        text = f"{where} no answer was scored, so --min-pass-rate was not tested."
        yield Note(level="review", kind="min_pass_rate", text=text)
    if level.first_error:
        text = f"{where}, {1 - level.success_rate:.1%} of the requests failed. The first: {level.first_error}"
        yield Note(level="review" if level.success_rate else "error", kind="requests", text=text)


def _missed(where: str, figure: _LimitedFigure, unit: str = "") -> Note:
    flag = "--" + figure.kind.replace("_", "-")
    text = f"{where} {figure.words} {figure.value:g}{unit}; {flag} is {figure.limit:g}."
    return Note(level="block", kind=figure.kind, text=text)
