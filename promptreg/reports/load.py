"""A load test in the terminal, as Markdown, and as HTML with charts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from promptreg.formats.load import Level, LoadRun
from promptreg.reports import wording
from promptreg.reports.escape import markdown_prose, markdown_text, one_line
from promptreg.reports.html import page
from promptreg.reports.markdown import model_block, table
from promptreg.reports.screen import Look, Screen
from promptreg.reports.terminal import show_model

HEADER = [
    "concurrency",
    "requests",
    "req/s",
    "tokens/s",
    "p50",
    "p90",
    "p95",
    "p99",
    "success",
    "timeout",
    "429",
    "pass",
]
_Points = Sequence[tuple[float, float | None]]


def _row(level: Level) -> list[str]:
    times = [
        "–" if seconds is None else f"{seconds * 1000:,.0f} ms"
        for seconds in (level.p50, level.p90, level.p95, level.p99)
    ]
    shares = (level.success_rate, level.timeout_rate, level.rate_limit_rate, level.pass_rate)
    rates = ["–" if rate is None else f"{rate:,.1f}" for rate in (level.requests_per_second, level.tokens_per_second)]
    counts = [str(level.concurrency), f"{level.requests:,}"]
    return [
        *counts,
        *rates,
        *times,
        *("–" if share is None else f"{share:.1%}".replace(".0%", "%") for share in shares),
    ]


def _headline(run: LoadRun) -> str:
    return f"{wording.VERDICT_MARKS[run.verdict]} promptreg load {run.prompt}: {wording.VERDICT_WORDS[run.verdict]}"


def _model(run: LoadRun) -> tuple[str, list[wording.Fact]]:
    return f"Model {run.model.name} ({run.model.provider})", wording.facts(run.model, None)


def terminal(run: LoadRun, look: Look) -> str:
    screen = Screen(look)
    screen.table(HEADER, map(_row, run.levels))
    screen.gap()
    show_model(screen, *_model(run))
    screen.gap()
    for note in run.notes:
        screen.line(one_line(f"{wording.NOTE_MARKS[note.level]} {note.text}"))
    screen.line(one_line(_headline(run)), "bold")
    return screen.text()


def markdown(run: LoadRun) -> str:
    notes = "".join(f"- {wording.NOTE_MARKS[note.level]} {markdown_prose(note.text)}\n" for note in run.notes)
    parts = [
        f"### {markdown_text(_headline(run))}",
        table(HEADER, map(_row, run.levels)),
        notes,
        model_block(*_model(run)),
    ]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


class Chart(NamedTuple):
    """Points and ticks are shares of the axes, from 0 to 1."""

    title: str
    x_title: str
    lines: dict[str, list[tuple[float, float]]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def _chart(
    title: str, x_title: str, x_ticks: list[tuple[float, str]], series: dict[str, _Points], top: float = 0
) -> Chart:
    highest = max((y for points in series.values() for _, y in points if y), default=1.0)
    unit = 10 ** math.floor(math.log10(highest))
    top = top or next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= highest)
    lines = {name: [(x, y / top) for x, y in points if y is not None] for name, points in series.items()}
    return Chart(title, x_title, lines, x_ticks, [(step / 4, f"{top * step / 4:,g}") for step in range(5)])


def _charts(levels: list[Level]) -> list[Chart]:
    places = [(index + 0.5) / len(levels) for index in range(len(levels))]
    by_level = [(place, str(level.concurrency)) for place, level in zip(places, levels, strict=True)]
    by_time = [(step / 4, f"{step * 25}%") for step in range(5)]

    def across(key: str, scale: float) -> _Points:
        return [(x, (y := getattr(level, key)) and y * scale) for x, level in zip(places, levels, strict=True)]

    def during(key: str, scale: float) -> dict[str, _Points]:
        return {
            f"concurrency {level.concurrency}": [
                ((index + 0.5) / len(level.timeline), (y := getattr(part, key)) and y * scale)
                for index, part in enumerate(level.timeline)
            ]
            for level in levels
        }

    return [
        _chart("Latency, ms", "concurrency", by_level, {key: across(key, 1000) for key in ("p50", "p95", "p99")}),
        _chart("Requests a second", "concurrency", by_level, {"successful": across("requests_per_second", 1)}),
        _chart("Median latency over time, ms", "share of the level's samples", by_time, during("p50", 1000)),
        _chart(
            "Answers that pass over time, %", "share of the level's samples", by_time, during("pass_rate", 100), 100
        ),
    ]


def html(run: LoadRun) -> str:
    rows, charts = list(map(_row, run.levels)), _charts(run.levels)
    return page(
        "load.html", run=run, headline=_headline(run), header=HEADER, rows=rows, charts=charts, models=[_model(run)]
    )
