"""One case in the pull request's comment: as a row of a table, or with its answer word by word."""

from promptreg.core.formats.run import CaseResult, Run
from promptreg.core.text import clip
from promptreg.reports import case_text
from promptreg.reports.case_input import short_input
from promptreg.reports.escape import inline_html, markdown_code, markdown_text
from promptreg.reports.glance import against_blessed, plain_glance
from promptreg.reports.marks import PASSING, case_mark
from promptreg.reports.rows import Row, case_name

ANSWER_HEADER = "| | case | question | blessed answer | today's answer |\n|---|---|---|---|---|\n"
SCORE_HEADER = "| | case | question | status | before | after |\n|---|---|---|---|---|---|\n"
_SPAN_TAGS = {"same": "{}", "removed": "<del>{}</del>", "added": "<ins>{}</ins>"}


def name_in_code(run: Run, row: Row) -> str:
    return markdown_code(clip(case_name(run, row), 120), in_table=True)


def answer_row(run: Run, row: Row) -> str:
    """The row under ANSWER_HEADER of a case that does not pass."""
    case = row.case
    glance = plain_glance(case, 200)
    name = f"{name_in_code(run, row)}<br><sub>{case_text.status(case)} {_passes_before_and_after(case)}</sub>"
    today = []
    if glance.today:
        today.append(markdown_text(glance.today))
    if case.reason:
        today.append(_reason(case))
    question = markdown_text(glance.question)
    blessed = markdown_text(glance.blessed)
    return _line(case_mark(case), name, question, blessed, "<br>".join(today))


def score_row(run: Run, row: Row) -> str:
    """The row under SCORE_HEADER of a case that passes or is flaky."""
    case = row.case
    question = markdown_text(short_input(case.input, 80))
    status = case_text.status(case)
    after = case_text.after(case)
    if case.status == "flaky":
        after += f"<br><sub>{case_text.spread(case)}</sub>"
    if case.reason:
        after += f"<br>{_reason(case)}"
    return _line(case_mark(case), name_in_code(run, row), question, status, case_text.before(case), after)


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _reason(case: CaseResult) -> str:
    return f"<sub>{markdown_text(clip(case_text.reason(case), 240))}</sub>"


def _passes_before_and_after(case: CaseResult) -> str:
    """How many samples passed when blessed and today or, if those are the same, the two scores."""
    if case.score is None:
        return ""
    today = case_text.passes(case)
    if not case.blessed:
        return today
    blessed = case_text.recorded_passes(case.blessed)
    if blessed == today:
        return f"{case.blessed.score:.2f}&nbsp;→&nbsp;{case.score:.2f}"
    return f"{blessed}&nbsp;→&nbsp;{today}"


def has_answer_to_read(case: CaseResult) -> bool:
    """True if the case was answered, and does not pass or has another answer than the blessed one."""
    if not case.samples or case.status == "error":
        return False
    if case.status not in PASSING:
        return True
    return case.blessed is not None and case.blessed.text != case.output


def answer_word_by_word(run: Run, row: Row) -> str:
    """A case's question or conversation, and its answer with the changed words marked."""
    case = row.case
    spans = against_blessed(case, case.output, 1500)
    answer = "".join(_SPAN_TAGS[span.kind].format(inline_html(span.text)) for span in spans)
    turns = _turns(case)
    if turns:
        lines = [*turns, f"<b>change:</b> {answer}"]
    else:
        lines = [f"<b>question:</b> {inline_html(short_input(case.input, 300))}", f"<b>answer:</b> {answer}"]
    about = ". ".join(filter(None, [case_text.change(case), case_text.evidence(case)]))
    return f"{case_mark(case)} {name_in_code(run, row)} {about}\n\n<pre>{'&#10;'.join(lines)}</pre>\n"


def _turns(case: CaseResult) -> list[str]:
    sample = case_text.worst_sample(case)
    if not sample:
        return []
    turns = []
    for label, exchange in case_text.transcript(sample):
        said = f"{clip(exchange.input, 300)}\n  → {clip(exchange.output, 500)}"
        turns.append(f"<b>{inline_html(label)}:</b> {inline_html(said)}")
    return turns
