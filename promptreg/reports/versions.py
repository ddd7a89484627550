"""A prompt's pass rate and cost over its versions, as a page."""

from collections.abc import Callable, Iterator, Sequence

from promptreg.baselines.outline import BaselineOutline, Logged
from promptreg.core.text import count, money
from promptreg.reports.chart import Chart, chart, percent
from promptreg.reports.html import TEMPLATES, page
from promptreg.reports.log import model_name, subject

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
Measure = tuple[str, Chart | None]  # a sentence, and the chart that it describes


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
        (entry.commit or "")[:8],
        entry.date,
        subject(entry),
    ]


def _measures(versions: Sequence[PricedVersion]) -> Iterator[Measure]:
    """The pass rate and the cost. Tokens stand in for the cost unless every version with tokens has a price."""
    baselines = [entry.baseline for entry, _ in versions]
    labels = [baseline.version for baseline in baselines]
    if any(baseline.cases for baseline in baselines):
        yield _pass_rate(labels, baselines)
    if not any(baseline.tokens for baseline in baselines):
        yield "No version has its tokens on record, so the cost is not known.", None
    elif all(cost is not None for entry, cost in versions if entry.baseline.tokens):
        yield _cost(labels, [cost for _, cost in versions])
    else:
        yield _tokens(labels, baselines)


def _pass_rate(labels: list[str], baselines: list[BaselineOutline]) -> Measure:
    rates = [baseline.passing / baseline.cases if baseline.cases else None for baseline in baselines]
    drawn = chart("Cases that pass", "version", labels, {"pass rate": rates}, percent, top=1)
    return f"The pass rate is {_newest_and_oldest(labels, rates, percent)}.", drawn


def _cost(labels: list[str], sample_costs: list[float | None]) -> Measure:
    costs = [None if cost is None else 1000 * cost for cost in sample_costs]
    drawn = chart("Cost of 1,000 samples", "version", labels, {"cost": costs}, money)
    return f"At today's prices, 1,000 samples cost {_newest_and_oldest(labels, costs, money)}.", drawn


def _tokens(labels: list[str], baselines: list[BaselineOutline]) -> Measure:
    used = [baseline.tokens for baseline in baselines]
    series = {
        "in": [tokens.input if tokens else None for tokens in used],
        "out": [tokens.output if tokens else None for tokens in used],
    }
    totals = [tokens.input + tokens.output if tokens else None for tokens in used]
    taken = _newest_and_oldest(labels, totals, lambda tokens: count(round(tokens), "token"))
    drawn = chart("Tokens of a sample", "version", labels, series)
    return f"A sample takes {taken}. Not every version's model has a known `price`.", drawn


def _newest_and_oldest(labels: list[str], values: Sequence[float | None], format_value: Callable[[float], str]) -> str:
    """The newest value that is known, and the oldest if there are two."""
    known = []
    for label, value in zip(labels, values, strict=True):
        if value is not None:
            known.append(f"{format_value(value)} in {label}")
    return f"{known[-1]}, against {known[0]}" if len(known) > 1 else known[-1]
