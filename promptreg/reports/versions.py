"""A prompt's pass rate and cost over its versions, as a page."""

from collections.abc import Callable, Iterator, Sequence

from promptreg.baselines.outline import Logged
from promptreg.reports.chart import Chart, chart, percent
from promptreg.reports.html import page
from promptreg.reports.log import model_name, subject
from promptreg.text import count, money

_HEADER = ["version", "passing", "score", "tokens in", "tokens out", "1,000 samples", "model", "commit", "date"]
Priced = tuple[Logged, float | None]


def _row(entry: Logged, cost: float | None) -> list[str]:
    baseline = entry.baseline
    return [
        baseline.version,
        f"{baseline.passing}/{baseline.cases}",
        "" if baseline.score is None else f"{baseline.score:.2f}",
        *([f"{baseline.tokens.input:,}", f"{baseline.tokens.output:,}"] if baseline.tokens else ["", ""]),
        "" if cost is None else money(1000 * cost),
        model_name(baseline.model),
        (entry.commit or "")[:8],
        entry.date,
    ]


def _course(labels: list[str], values: Sequence[float | None], shown: Callable[[float], str]) -> str:
    """The newest value that is known, and the oldest if there are two."""
    known = [f"{shown(value)} in {label}" for label, value in zip(labels, values, strict=True) if value is not None]
    return known[-1] + (f", against {known[0]}" if known[1:] else "")


def _measures(versions: Sequence[Priced]) -> Iterator[tuple[str, Chart | None]]:
    """A sentence and a chart for each. Tokens stand in for the cost unless every version with tokens has a price."""
    baselines = [entry.baseline for entry, _ in versions]
    labels = [baseline.version for baseline in baselines]
    rates = [baseline.passing / baseline.cases if baseline.cases else None for baseline in baselines]
    if any(rate is not None for rate in rates):
        drawn = chart("Cases that pass", "version", labels, {"pass rate": rates}, percent, top=1)
        yield f"The pass rate is {_course(labels, rates, percent)}.", drawn
    if not any(baseline.tokens for baseline in baselines):
        yield "No version has its tokens on record, so the cost is not known.", None
    elif all(cost is not None for entry, cost in versions if entry.baseline.tokens):
        costs = [None if cost is None else 1000 * cost for _, cost in versions]
        drawn = chart("Cost of 1,000 samples", "version", labels, {"cost": costs}, money)
        yield f"At today's prices, 1,000 samples cost {_course(labels, costs, money)}.", drawn
    else:
        used = [baseline.tokens for baseline in baselines]
        series = {
            "in": [tokens.input if tokens else None for tokens in used],
            "out": [tokens.output if tokens else None for tokens in used],
        }
        totals = [tokens.input + tokens.output if tokens else None for tokens in used]
        course = _course(labels, totals, lambda tokens: count(round(tokens), "token"))
        drawn = chart("Tokens of a sample", "version", labels, series)
        yield f"A sample takes {course}. Not every version's model has a known `price`.", drawn


def html(prompt: str, versions: Sequence[Priced]) -> str:
    """`versions` are oldest first, each with the cost of a sample."""
    rows = [[*_row(entry, cost), subject(entry)] for entry, cost in reversed(versions)]
    columns = [column for column in zip([*_HEADER, "subject"], *rows, strict=True) if any(column[1:])]
    return page(
        "versions.html",
        title=f"{prompt}: {count(len(versions), 'version') if versions else 'never blessed'}",
        measures=list(_measures(versions)) if versions else [],
        table=list(zip(*columns, strict=True)),
        models=[],
    )
