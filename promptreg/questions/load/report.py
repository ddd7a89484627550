"""The report of a load test: in the terminal, as Markdown, and as HTML with charts."""

from pathlib import Path

from promptreg.core.formats.load import Level, LoadRun
from promptreg.questions.load.knee import findings, knee, milliseconds
from promptreg.reports.chart import Chart, chart, percent
from promptreg.reports.escape import markdown_prose, markdown_text, one_line
from promptreg.reports.markdown import table
from promptreg.reports.markdown_models import model_block
from promptreg.reports.marks import NOTE_MARKS, VERDICT_MARKS, VERDICT_WORDS
from promptreg.reports.model_facts import ModelFacts, facts_of
from promptreg.reports.run_text import date_and_commit
from promptreg.reports.terminal import show_models
from promptreg.reports.terminal_layout import Look, Screen

_TEMPLATE = Path(__file__).with_name("report.html")
_HEADER = [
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
    """A level's cells under _HEADER."""
    cells = [str(level.concurrency), f"{level.requests:,}"]
    for rate in (level.requests_per_second, level.tokens_per_second):
        cells.append("–" if rate is None else f"{rate:,.1f}")
    for seconds in (level.p50, level.p90, level.p95, level.p99):
        cells.append(milliseconds(seconds))
    for share in (level.success_rate, level.timeout_rate, level.rate_limit_rate, level.pass_rate):
        cells.append("–" if share is None else percent(share))
    return cells


def _outcome(run: LoadRun) -> str:
    return f"promptreg load {run.prompt}: {VERDICT_WORDS[run.verdict]}"


def _headline(run: LoadRun) -> str:
    return f"{VERDICT_MARKS[run.verdict]} {_outcome(run)}"


def _model(run: LoadRun) -> ModelFacts:
    return ModelFacts(f"Model {run.model.name} ({run.model.provider})", facts_of(run.model, None))


def terminal(run: LoadRun, look: Look) -> str:
    screen = Screen(look)
    screen.table(_HEADER, map(_row, run.levels))
    screen.gap()
    show_models(screen, [_model(run)])
    screen.gap()
    for sentence in findings(run.levels):
        screen.line(sentence)
    for note in run.notes:
        screen.line(one_line(f"{NOTE_MARKS[note.level]} {note.text}"))
    screen.line(one_line(_headline(run)), "bold")
    return screen.text()


def markdown(run: LoadRun) -> str:
    notes = "".join(f"- {NOTE_MARKS[note.level]} {markdown_prose(note.text)}\n" for note in run.notes)
    parts = [
        f"### {markdown_text(_headline(run))}",
        " ".join(map(markdown_prose, findings(run.levels))),
        table(_HEADER, map(_row, run.levels)),
        notes,
        model_block(_model(run)),
        f"<sub>{date_and_commit(run)}</sub>",
    ]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def _charts(levels: list[Level]) -> list[Chart]:
    """The charts of throughput, latency and success, with a rule at the knee. One level makes no line."""
    if len(levels) < 2:
        return []
    labels = [str(level.concurrency) for level in levels]
    at_knee = knee(levels)
    marked = levels.index(at_knee) if at_knee else None
    throughput = {"answered": [level.requests_per_second for level in levels]}
    latency = {
        "p50": [level.p50 for level in levels],
        "p95": [level.p95 for level in levels],
        "p99": [level.p99 for level in levels],
    }
    success: dict[str, list[float | None]] = {
        "answered": [level.success_rate for level in levels],
        "pass": [level.pass_rate for level in levels],
    }
    charts = [
        chart("Requests a second", "concurrency", labels, throughput, marked=marked),
        chart("Latency, ms", "concurrency", labels, latency, lambda seconds: f"{seconds * 1000:,g}", marked=marked),
        chart("Success", "concurrency", labels, success, percent, top=1, marked=marked),
    ]
    return [drawn for drawn in charts if drawn.lines]


def html(run: LoadRun) -> str:
    from promptreg.reports.html import page  # Jinja is slow to import

    return page(
        _TEMPLATE,
        run=run,
        headline=_headline(run),
        outcome=_outcome(run),
        tested=date_and_commit(run),
        findings=findings(run.levels),
        header=_HEADER,
        rows=list(map(_row, run.levels)),
        charts=_charts(run.levels),
        models=[_model(run)],
    )
