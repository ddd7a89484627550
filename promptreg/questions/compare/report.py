"""The report of `compare`: the sides next to one another, in the terminal, as Markdown and as HTML."""

from pathlib import Path

from promptreg.core.formats.compare import DifferingCase, SideAnswer, SideBySide
from promptreg.core.text import clip, count
from promptreg.questions.compare import wording
from promptreg.reports.case_input import short_input
from promptreg.reports.cost_text import spending
from promptreg.reports.escape import inline_html, markdown_code, markdown_prose, markdown_text, one_line
from promptreg.reports.markdown import table
from promptreg.reports.markdown_models import model_block
from promptreg.reports.marks import BLOCKED, NOTE_MARKS, PASSED
from promptreg.reports.model_facts import ModelFacts, models_without_baseline
from promptreg.reports.run_text import date_and_commit, dotted
from promptreg.reports.terminal import show_models, show_notes
from promptreg.reports.terminal_layout import Look, Screen
from promptreg.reports.worddiff import sides, word_diff

_TEMPLATE = Path(__file__).with_name("report.html")
_CASES_IN_TERMINAL = 10  # each takes several lines
_PROMPTS_IN_TERMINAL = 20
_ANSWER_LENGTH = 300


def terminal(result: SideBySide, look: Look) -> str:
    screen = Screen(look)
    screen.table(wording.HEADER, [wording.cells(result, side) for side in result.sides])
    screen.gap()
    by_prompt = wording.prompt_table(result)
    if by_prompt:
        header, *rows = by_prompt
        screen.table(header, rows[:_PROMPTS_IN_TERMINAL])
        _show_left_out(screen, len(rows) - _PROMPTS_IN_TERMINAL)
        screen.gap()
    if result.cases:
        screen.line(_cases_heading(result), "bold")
    for case in result.cases[:_CASES_IN_TERMINAL]:
        _show_case(screen, result, case)
    _show_left_out(screen, len(result.cases) - _CASES_IN_TERMINAL)
    screen.gap()
    show_models(screen, _models(result))
    screen.line(_spending(result), "dim")
    show_notes(screen, result.notes)
    screen.gap()
    for sentence in wording.sentences(result):
        screen.line(one_line(sentence))
    screen.line(one_line(wording.headline(result)), "bold")
    return screen.text()


def _show_left_out(screen: Screen, left_out: int) -> None:
    if left_out > 0:
        screen.line(f"… and {left_out:,} more; --html FILE shows them all.", "dim")


def _show_case(screen: Screen, result: SideBySide, case: DifferingCase) -> None:
    screen.gap()
    name = _case_name(result, case)
    screen.line(one_line(f"{name}: {short_input(case.input, 200)}"))
    for answer in case.answers:
        screen.line(one_line(f"  {_mark(answer)} {_label(answer)}: {_excerpt(case, answer)}"))
        if answer.reason:
            screen.line(one_line(f"       {clip(answer.reason, 200)}"), "dim")


def markdown(result: SideBySide) -> str:
    rows = []
    for side in result.sides:
        name, *figures = wording.cells(result, side)
        rows.append([markdown_code(name, in_table=True), *figures])
    parts = [f"### {markdown_text(wording.headline(result))}"]
    parts += map(markdown_prose, wording.sentences(result))
    parts.append(table(wording.HEADER, rows))
    by_prompt = wording.prompt_table(result)
    if by_prompt:
        parts.append(table(by_prompt[0], [list(map(markdown_text, row)) for row in by_prompt[1:]]))
    parts += [f"{NOTE_MARKS[note.level]} {markdown_prose(note.text)}" for note in result.notes]
    if result.cases:
        parts += [f"**{_cases_heading(result)}**", _case_table(result)]
    models = "".join(map(model_block, _models(result)))
    parts.append(f"---\n\n{models}<sub>{inline_html(_circumstances(result))}</sub>\n")
    return "\n\n".join(parts)


def _case_table(result: SideBySide) -> str:
    """The cases on which the sides differ, with a column for each side's answer."""
    names = [markdown_code(wording.side_name(side.name), in_table=True) for side in result.sides]
    rows = []
    for case in result.cases:
        name = markdown_code(clip(_case_name(result, case), 120), in_table=True)
        row = [name, markdown_text(short_input(case.input, 200))]
        for answer in case.answers:
            row.append(f"{_mark(answer)} ({_passed(answer)}) {markdown_text(_excerpt(case, answer))}")
        rows.append(row)
    return table(["case", "question", *names], rows)


def html(result: SideBySide) -> str:
    from promptreg.reports.html import page  # Jinja is slow to import

    return page(
        _TEMPLATE,
        result=result,
        headline=wording.headline(result),
        verdicts=["error" if side.errors else wording.worst_verdict(result, side) for side in result.sides],
        sentences=wording.sentences(result),
        by_prompt=wording.prompt_table(result),
        header=wording.HEADER,
        rows=[(side, wording.cells(result, side)) for side in result.sides],
        differing=_cases_heading(result),
        tested=date_and_commit(result),
        spending=_spending(result),
        models=_models(result),
        short_input=short_input,
        label=_label,
        mark_of=_mark,
    )


def _cases_heading(result: SideBySide) -> str:
    return f"The sides differ on {count(len(result.cases), 'case')}" if result.cases else ""


def _case_name(result: SideBySide, case: DifferingCase) -> str:
    return f"{case.prompt}: {case.id}" if len(result.prompts) > 1 else case.id


def _excerpt(case: DifferingCase, answer: SideAnswer) -> str:
    """An answer, cut around where it differs from the reference's, or the reference's from the second side's."""
    reference = case.answers[0]
    other = case.answers[1] if answer is reference else answer
    old, new = sides(word_diff(reference.output, other.output, _ANSWER_LENGTH))
    return (old if answer is reference else new).replace("\r\n", "\n")


def _label(answer: SideAnswer) -> str:
    return f"{wording.side_name(answer.side)} ({_passed(answer)})"


def _passed(answer: SideAnswer) -> str:
    text = f"{answer.passes}/{answer.samples} passed"
    return f"{text}, surely worse" if answer.surely_worse else text


def _mark(answer: SideAnswer) -> str:
    mostly_passes = answer.passes > answer.samples / 2
    return PASSED if mostly_passes else BLOCKED


def _models(result: SideBySide) -> list[ModelFacts]:
    return models_without_baseline(model for side in result.sides for model in side.models)


def _circumstances(result: SideBySide) -> str:
    return dotted(date_and_commit(result), _spending(result))


def _spending(result: SideBySide) -> str:
    if result.cached:
        return f"{spending(result)}. A cached answer counts with the latency that it had then."
    return spending(result)
