"""A load test in the terminal, as Markdown, and as HTML with charts."""

from collections.abc import Callable

from promptreg.formats.load import Level, LoadRun
from promptreg.reports import wording
from promptreg.reports.chart import Chart, chart, percent
from promptreg.reports.escape import markdown_prose, markdown_text, one_line
from promptreg.reports.facts import Fact, facts_of
from promptreg.reports.knee import findings, knee, milliseconds
from promptreg.reports.markdown import model_block, table
from promptreg.reports.runpage import tested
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


def _row(level: Level) -> list[str]:
    times = map(milliseconds, (level.p50, level.p90, level.p95, level.p99))
    shares = (level.success_rate, level.timeout_rate, level.rate_limit_rate, level.pass_rate)
    rates = ["–" if rate is None else f"{rate:,.1f}" for rate in (level.requests_per_second, level.tokens_per_second)]
    counts = [str(level.concurrency), f"{level.requests:,}"]
    return [
        *counts,
        *rates,
        *times,
        *("–" if share is None else percent(share) for share in shares),
    ]


def _headline(run: LoadRun) -> str:
    return f"{wording.VERDICT_MARKS[run.verdict]} promptreg load {run.prompt}: {wording.VERDICT_WORDS[run.verdict]}"


def _model(run: LoadRun) -> tuple[str, list[Fact]]:
    return f"Model {run.model.name} ({run.model.provider})", facts_of(run.model, None)


def terminal(run: LoadRun, look: Look) -> str:
    screen = Screen(look)
    screen.table(HEADER, map(_row, run.levels))
    screen.gap()
    show_model(screen, *_model(run))
    screen.gap()
    for sentence in findings(run.levels):
        screen.line(sentence)
    for note in run.notes:
        screen.line(one_line(f"{wording.NOTE_MARKS[note.level]} {note.text}"))
    screen.line(one_line(_headline(run)), "bold")
    return screen.text()


def markdown(run: LoadRun) -> str:
    notes = "".join(f"- {wording.NOTE_MARKS[note.level]} {markdown_prose(note.text)}\n" for note in run.notes)
    parts = [
        f"### {markdown_text(_headline(run))}",
        " ".join(map(markdown_prose, findings(run.levels))),
        table(HEADER, map(_row, run.levels)),
        notes,
        model_block(*_model(run)),
    ]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def _charts(levels: list[Level]) -> list[Chart]:
    """One level makes no line."""
    labels = [str(level.concurrency) for level in levels]
    bend = knee(levels)

    def across(title: str, keys: dict[str, str], shown: Callable[[float], str], top: float = 0) -> Chart:
        series = {name: [getattr(level, key) for level in levels] for name, key in keys.items()}
        return chart(title, "concurrency", labels, series, shown, top=top, marked=levels.index(bend) if bend else None)

    charts = [
        across("Requests a second", {"answered": "requests_per_second"}, "{:,g}".format),
        across("Latency, ms", {key: key for key in ("p50", "p95", "p99")}, lambda seconds: f"{seconds * 1000:,g}"),
        across("Success", {"answered": "success_rate", "pass": "pass_rate"}, percent, 1),
    ]
    return [drawn for drawn in charts if drawn.lines and levels[1:]]


def html(run: LoadRun) -> str:
    from promptreg.reports.html import page

    return page(
        "load.html",
        run=run,
        headline=_headline(run),
        tested=tested(run),
        findings=findings(run.levels),
        header=HEADER,
        rows=list(map(_row, run.levels)),
        charts=_charts(run.levels),
        models=[_model(run)],
    )
