"""A prompt's pass rate and cost over its versions, as a page."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from promptreg.baselines.outline import Logged
from promptreg.core.text import count, money
from promptreg.reports.chart import Chart, chart, percent
from promptreg.reports.html import TEMPLATES, page
from promptreg.reports.log import commit_cells, model_name

_HEADER = [
    "version",
    "passing",
    "score",
    "tokens in",
    "tokens out",
    "1,000 samples",
    "model",
    "commit",
    "date",
    "subject",
]
PricedVersion = tuple[Logged, float | None]  # a version's blessing, and the cost of one sample if that is known
Measure = tuple[str, Chart | None]  # a sentence or two, and the chart that they describe
_LEAST_STEP = 0.05  # answers vary in length, so a smaller rise of the cost from one version to the next is no news


def html(prompt: str, versions: Sequence[PricedVersion]) -> str:
    """The page of a prompt's versions, which are given oldest first."""
    title = count(len(versions), "version") if versions else "never blessed"
    return page(
        TEMPLATES / "versions.html",
        title=f"{prompt}: {title}",
        measures=list(_measures(versions)) if versions else [],
        table=_table(versions),
        models=[],
    )


def _table(versions: Sequence[PricedVersion]) -> list[tuple[str, ...]]:
    """The header and a row for each version, newest first, without the columns that are empty."""
    rows = [_row(entry, cost) for entry, cost in reversed(versions)]
    columns = zip(_HEADER, *rows, strict=True)
    filled = [column for column in columns if any(column[1:])]
    return list(zip(*filled, strict=True))


def _row(entry: Logged, cost: float | None) -> list[str]:
    baseline = entry.baseline
    return [
        baseline.version,
        f"{baseline.passing}/{baseline.cases}",
        "" if baseline.score is None else f"{baseline.score:.2f}",
        f"{baseline.tokens.input:,}" if baseline.tokens else "",
        f"{baseline.tokens.output:,}" if baseline.tokens else "",
        "" if cost is None else money(1000 * cost),
        model_name(baseline.model),
        *commit_cells(entry),
    ]


def _measures(versions: Sequence[PricedVersion]) -> Iterator[Measure]:
    """The pass rate and the cost. Tokens stand in for the cost unless every version with tokens has a price."""
    entries = [entry for entry, _ in versions]
    if any(entry.baseline.cases for entry in entries):
        yield _pass_rate(entries)
    if not any(entry.baseline.tokens for entry in entries):
        yield "No version has its tokens on record, so the cost is not known.", None
    elif all(cost is not None for entry, cost in versions if entry.baseline.tokens):
        yield _cost(entries, [cost for _, cost in versions])
    else:
        yield _tokens(entries)


def _labels(entries: list[Logged]) -> list[str]:
    return [entry.baseline.version for entry in entries]


def _pass_rate(entries: list[Logged]) -> Measure:
    baselines = [entry.baseline for entry in entries]
    rates = [baseline.passing / baseline.cases if baseline.cases else None for baseline in baselines]
    drawn = chart("Cases that pass", "version", _labels(entries), {"pass rate": rates}, percent, top=1)
    series = _Series(entries, rates, percent)
    return f"The pass rate is {series.newest_and_oldest()}.{series.largest_fall()}", drawn


def _cost(entries: list[Logged], sample_costs: list[float | None]) -> Measure:
    costs = [None if cost is None else 1000 * cost for cost in sample_costs]
    drawn = chart("Cost of 1,000 samples", "version", _labels(entries), {"cost": costs}, money)
    series = _Series(entries, costs, money)
    return f"At today's prices, 1,000 samples cost {series.newest_and_oldest()}.{series.largest_rise()}", drawn


def _tokens(entries: list[Logged]) -> Measure:
    used = [entry.baseline.tokens for entry in entries]
    lines = {
        "in": [tokens.input if tokens else None for tokens in used],
        "out": [tokens.output if tokens else None for tokens in used],
    }
    drawn = chart("Tokens of a sample", "version", _labels(entries), lines)
    totals = [tokens.input + tokens.output if tokens else None for tokens in used]
    series = _Series(entries, totals, lambda tokens: count(round(tokens), "token"))
    taken = f"A sample takes {series.newest_and_oldest()}.{series.largest_rise()}"
    return f"{taken} Not every version's model has a known `price`.", drawn


class _Step(NamedTuple):
    """The change of a figure from one version to the next, whose entry it has."""

    entry: Logged
    old: float
    new: float


class _Series:
    """One figure over the versions for which it is known, in words."""

    def __init__(self, entries: list[Logged], values: Sequence[float | None], written: Callable[[float], str]) -> None:
        self._known = [(entry, value) for entry, value in zip(entries, values, strict=True) if value is not None]
        self._steps = [_Step(entry, old, new) for (_, old), (entry, new) in itertools.pairwise(self._known)]
        self._written = written

    def newest_and_oldest(self) -> str:
        said = [f"{self._written(value)} in {entry.baseline.version}" for entry, value in self._known]
        return f"{said[-1]}, against {said[0]}" if len(said) > 1 else said[-1]

    def largest_fall(self) -> str:
        return self._largest("fall", [step for step in self._steps if step.new < step.old])

    def largest_rise(self) -> str:
        return self._largest("rise", [step for step in self._steps if step.new > step.old * (1 + _LEAST_STEP)])

    def _largest(self, noun: str, steps: list[_Step]) -> str:
        """A sentence, after a space, on the largest of some steps and its commit. It is empty if there are none."""
        if not steps:
            return ""
        step = max(reversed(steps), key=lambda step: abs(step.new - step.old))
        commit, _, _ = commit_cells(step.entry)
        where = step.entry.baseline.version + (f" (commit {commit})" if commit else "")
        return f" The largest {noun} came with {where}, from {self._written(step.old)} to {self._written(step.new)}."
