"""The report of `calibrate`: each judge against the labels, in the terminal, as Markdown and as HTML."""

from pathlib import Path

from promptreg.core.formats.calibration import Calibration, Disagreement, JudgeResult
from promptreg.core.text import clip, count
from promptreg.reports.case_input import short_input
from promptreg.reports.cost_text import spending
from promptreg.reports.escape import inline_html, markdown_code, markdown_prose, markdown_text, one_line
from promptreg.reports.markdown import table
from promptreg.reports.markdown_models import model_block
from promptreg.reports.marks import NOTE_MARKS
from promptreg.reports.model_facts import ModelFacts, models_without_baseline
from promptreg.reports.run_text import date_and_commit, dotted
from promptreg.reports.terminal import show_models, show_notes
from promptreg.reports.terminal_layout import Look, Screen

_TEMPLATE = Path(__file__).with_name("report.html")
_HEADER = ["judge", "bad answers caught", "95% interval", "good answers passed", "95% interval", "verdict"]
_DISAGREEMENTS_IN_TERMINAL = 10  # of each judge; each takes several lines


def terminal(result: Calibration, look: Look) -> str:
    screen = Screen(look)
    screen.line(one_line(headline(result)), "bold")
    screen.gap()
    screen.table(_HEADER, [_cells(judge) for judge in result.judges])
    screen.line(_basis(result), "dim")
    for judge in result.judges:
        _show_disagreements(screen, result, judge)
    screen.gap()
    show_notes(screen, result.notes)
    show_models(screen, _models(result))
    screen.line(spending(result), "dim")
    return screen.text()


def _show_disagreements(screen: Screen, result: Calibration, judge: JudgeResult) -> None:
    if not judge.disagreements:
        return
    screen.gap()
    screen.line(_heading(judge), "bold")
    for one in judge.disagreements[:_DISAGREEMENTS_IN_TERMINAL]:
        screen.gap()
        screen.line(one_line(f"{_case_name(result, one)}: {short_input(one.input, 200)}"))
        screen.line(one_line(f"  {_mistake(one)}: {clip(one.output, 300)}"))
        screen.line(one_line(f"  {clip(one.reason, 200)} ({one.path}:{one.line})"), "dim")
    left_out = len(judge.disagreements) - _DISAGREEMENTS_IN_TERMINAL
    if left_out > 0:
        screen.line(f"… and {left_out:,} more; --html FILE shows them all.", "dim")


def markdown(result: Calibration) -> str:
    rows = [[markdown_code(judge.name, in_table=True), *_cells(judge)[1:]] for judge in result.judges]
    parts = [f"### {markdown_text(headline(result))}", table(_HEADER, rows), _basis(result)]
    parts += [f"{NOTE_MARKS[note.level]} {markdown_prose(note.text)}" for note in result.notes]
    for judge in result.judges:
        if judge.disagreements:
            parts += [f"**{markdown_text(_heading(judge))}**", _disagreement_table(result, judge)]
    models = "".join(map(model_block, _models(result)))
    parts.append(f"---\n\n{models}<sub>{inline_html(_circumstances(result))}</sub>\n")
    return "\n\n".join(parts)


def _disagreement_table(result: Calibration, judge: JudgeResult) -> str:
    rows = []
    for one in judge.disagreements:
        texts = [_mistake(one), short_input(one.input, 200), clip(one.output, 300), one.reason]
        rows.append([markdown_code(clip(_case_name(result, one), 120), in_table=True), *map(markdown_text, texts)])
    return table(["case", "disagreement", "question", "answer", "reason"], rows)


def html(result: Calibration) -> str:
    from promptreg.reports.html import page  # Jinja is slow to import

    return page(
        _TEMPLATE,
        result=result,
        headline=headline(result),
        basis=_basis(result),
        circumstances=_circumstances(result),
        models=_models(result),
        short_input=short_input,
        figure=_figure,
        span=_span,
        verdict=_verdict,
        heading=_heading,
        mistake=_mistake,
    )


def headline(result: Calibration) -> str:
    """The sentence that says of each judge whether it can be trusted, or how many more labels would tell."""
    findings = "; ".join(f"judge {judge.name} {_finding(judge, result.bar)}" for judge in result.judges)
    return f"{findings[0].upper()}{findings[1:]}."


def _finding(judge: JudgeResult, bar: float) -> str:
    if judge.verdict == "error":
        return "could not score every labelled answer, so it cannot be told whether to trust it"
    if judge.verdict == "trusted":
        return "can be trusted on these cases"
    shares = f"it catches {judge.bad_caught:.0%} of the bad answers and passes {judge.good_passed:.0%} of the good ones"
    if judge.verdict == "untrusted":
        return f"cannot be trusted on these cases: {shares}"
    if judge.more_labels:
        return f"is undecided: {shares}, and about {count(judge.more_labels, 'more label')} would tell"
    return f"is undecided: {shares}, which is too near {bar:.0%} for more labels to tell"


def _basis(result: Calibration) -> str:
    by_models = f", {result.model_labels:,} of them labelled by a model" if result.model_labels else ""
    rule = f"A judge is trusted when both intervals lie above {result.bar * 100:g}%."
    return f"{count(result.labels, 'labelled answer')}{by_models}. {rule}"


def _circumstances(result: Calibration) -> str:
    return dotted(date_and_commit(result), spending(result))


def _cells(judge: JudgeResult) -> list[str]:
    """A judge's cells under _HEADER."""
    bad = [_figure(judge.bad_caught, judge.bad), _span(judge.bad_caught_interval)]
    good = [_figure(judge.good_passed, judge.good), _span(judge.good_passed_interval)]
    return [judge.name, *bad, *good, _verdict(judge)]


def _figure(share: float | None, total: int) -> str:
    return "" if share is None else f"{share:.0%} ({round(share * total):,} of {total:,})"


def _span(interval: tuple[float, float] | None) -> str:
    return " to ".join(f"{end:.0%}" for end in interval or ())


def _verdict(judge: JudgeResult) -> str:
    return {"untrusted": "not trusted", "error": "not evaluated"}.get(judge.verdict, judge.verdict)


def _heading(judge: JudgeResult) -> str:
    return f"{judge.name} disagrees with {count(len(judge.disagreements), 'label')}"


def _mistake(one: Disagreement) -> str:
    by = f" by {one.by}" if one.by else ""
    return f"failed, but labelled good{by}" if one.label else f"passed, but labelled bad{by}"


def _case_name(result: Calibration, one: Disagreement) -> str:
    return f"{one.prompt}: {one.id}" if len(result.prompts) > 1 else one.id


def _models(result: Calibration) -> list[ModelFacts]:
    return models_without_baseline(judge.model for judge in result.judges if judge.model)
