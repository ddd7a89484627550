"""The report of `compare`: the sides next to one another, in the terminal, as Markdown and as HTML."""

from pathlib import Path

from promptreg.core.formats.compare import DifferingCase, Side, SideAnswer, SideBySide
from promptreg.core.text import clip, count, money
from promptreg.reports.case_input import short_input
from promptreg.reports.cost_text import spending
from promptreg.reports.escape import inline_html, markdown_code, markdown_prose, markdown_text, one_line
from promptreg.reports.markdown import table
from promptreg.reports.markdown_models import model_block
from promptreg.reports.marks import BLOCKED, NOTE_MARKS, PASSED
from promptreg.reports.model_facts import ModelFacts, models_without_baseline
from promptreg.reports.terminal import show_models, show_notes
from promptreg.reports.terminal_layout import Look, Screen

_TEMPLATE = Path(__file__).with_name("report.html")
_HEADER = ["side", "pass rate", "difference", "95% interval", "cost a sample", "latency", "verdict"]
_VERDICT_WORDS = {"better": "is better than", "worse": "is worse than", "no-worse": "is no worse than"}
_CASES_IN_TERMINAL = 10  # each takes several lines


def terminal(result: SideBySide, look: Look) -> str:
    screen = Screen(look)
    screen.table(_HEADER, [_cells(result, side) for side in result.sides])
    screen.gap()
    if result.cases:
        screen.line(_cases_heading(result), "bold")
    for case in result.cases[:_CASES_IN_TERMINAL]:
        _show_case(screen, result, case)
    left_out = len(result.cases) - _CASES_IN_TERMINAL
    if left_out > 0:
        screen.line(f"… and {left_out:,} more; --html FILE shows them all.", "dim")
    screen.gap()
    show_models(screen, _models(result))
    screen.line(_spending(result), "dim")
    show_notes(screen, result.notes)
    screen.gap()
    screen.line(one_line(headline(result)), "bold")
    return screen.text()


def _show_case(screen: Screen, result: SideBySide, case: DifferingCase) -> None:
    screen.gap()
    screen.line(one_line(f"{_case_name(result, case)}: {short_input(case.input, 200)}"))
    for answer in case.answers:
        screen.line(one_line(f"  {_mark(answer)} {_label(answer)}: {clip(answer.output, 300)}"))
        if answer.reason:
            screen.line(one_line(f"       {clip(answer.reason, 200)}"), "dim")


def markdown(result: SideBySide) -> str:
    rows = []
    for side in result.sides:
        name, *figures = _cells(result, side)
        rows.append([markdown_code(name, in_table=True), *figures])
    parts = [f"### {markdown_text(headline(result))}", table(_HEADER, rows)]
    parts += [f"{NOTE_MARKS[note.level]} {markdown_prose(note.text)}" for note in result.notes]
    if result.cases:
        parts += [f"**{_cases_heading(result)}**", _case_table(result)]
    models = "".join(map(model_block, _models(result)))
    parts.append(f"---\n\n{models}<sub>{inline_html(_spending(result))}</sub>\n")
    return "\n\n".join(parts)


def _case_table(result: SideBySide) -> str:
    """The cases on which the sides differ, with a column for each side's answer."""
    sides = [markdown_code(_side_name(side.name), in_table=True) for side in result.sides]
    rows = []
    for case in result.cases:
        name = markdown_code(clip(_case_name(result, case), 120), in_table=True)
        row = [name, markdown_text(short_input(case.input, 200))]
        for answer in case.answers:
            row.append(f"{_mark(answer)} {answer.passes}/{answer.samples} {markdown_text(clip(answer.output, 300))}")
        rows.append(row)
    return table(["case", "question", *sides], rows)


def html(result: SideBySide) -> str:
    from promptreg.reports.html import page  # Jinja is slow to import

    return page(
        _TEMPLATE,
        result=result,
        headline=headline(result),
        header=_HEADER,
        rows=[(side, _cells(result, side)) for side in result.sides],
        differing=_cases_heading(result),
        spending=_spending(result),
        models=_models(result),
        short_input=short_input,
        label=_label,
        mark_of=_mark,
    )


def headline(result: SideBySide) -> str:
    """How each side did against the first, which is the reference."""
    reference, *others = result.sides
    findings = []
    for side in others:
        words = _VERDICT_WORDS.get(side.verdict, "is undecided against")
        findings.append(f"{_side_name(side.name)} {words} {_side_name(reference.name)}")
    return f"promptreg compare: {'; '.join(findings)}, on {count(result.compared, 'case')}"


def _cells(result: SideBySide, side: Side) -> list[str]:
    """A side's cells under _HEADER."""
    return [
        _side_name(side.name),
        "" if side.pass_rate is None else f"{side.pass_rate:.1%}",
        "" if side.difference is None else f"{_points(side.difference)} points",
        " to ".join(map(_points, side.interval or ())),
        "" if side.cost is None else _cost(result, side.cost),
        "" if side.latency is None else f"{side.latency:.2f} s",
        _verdict(side, result.margin),
    ]


def _side_name(side: str) -> str:
    return "the working tree" if side == "." else side


def _points(difference: float) -> str:
    """A difference between two shares, in percentage points."""
    return f"{difference * 100:+.1f}".replace("-0.0", "+0.0")


def _cost(result: SideBySide, amount: float) -> str:
    return money(amount) if result.cost_unit == "money" else count(round(amount), "token")


def _verdict(side: Side, margin: float) -> str:
    if side.verdict == "no-worse":
        return f"no worse, within {margin * 100:g} points"
    if side.verdict == "undecided" and side.more_cases:
        return f"undecided: about {count(side.more_cases, 'more case')} would tell"
    return side.verdict


def _cases_heading(result: SideBySide) -> str:
    return f"The sides differ on {count(len(result.cases), 'case')}" if result.cases else ""


def _case_name(result: SideBySide, case: DifferingCase) -> str:
    return f"{case.prompt}: {case.id}" if len(result.prompts) > 1 else case.id


def _label(answer: SideAnswer) -> str:
    return f"{_side_name(answer.side)} ({answer.passes}/{answer.samples})"


def _mark(answer: SideAnswer) -> str:
    mostly_passes = answer.passes > answer.samples / 2
    return PASSED if mostly_passes else BLOCKED


def _models(result: SideBySide) -> list[ModelFacts]:
    return models_without_baseline(model for side in result.sides for model in side.models)


def _spending(result: SideBySide) -> str:
    if result.cached:
        return f"{spending(result)}. A cached answer counts with the latency that it had then."
    return spending(result)
