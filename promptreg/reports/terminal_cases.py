"""The cases of the report in a terminal that are part of no cause: the worst in full, and the others in a table."""

from promptreg.core.formats.run import Run
from promptreg.core.text import clip, count
from promptreg.reports import case_text
from promptreg.reports.escape import one_line
from promptreg.reports.glance import plain_glance
from promptreg.reports.marks import PASSING, case_mark, wants_a_look
from promptreg.reports.rows import Row, case_name, worst_first
from promptreg.reports.step_diff import changed_steps
from promptreg.reports.terminal_layout import Screen

_HEADER = ["", "case", "status", "before", "after", "why"]
_IN_FULL = 3  # one row in so many, the worst ones, has its question and answers
_EXAMPLES = 3  # of conversations and of step tables, which take many lines each
_STEPS_SHOWN = 30  # about a screenful


def show_rows(screen: Screen, run: Run, rows: list[Row], most: int, *, short: bool) -> None:
    """Show about `most` rows. Those that pass are left out if there are more, and `short` leaves out the flaky too."""
    if not most:
        return
    if short or len(rows) > most:
        rows = [row for row in rows if row.case.status not in PASSING]
    most_in_full = most // _IN_FULL + 1
    in_full: list[Row] = []
    in_table = []
    flaky = []
    for row in rows:
        if row.case.status == "flaky":
            flaky.append(row)
        elif wants_a_look(row.case) and len(in_full) < most_in_full:
            in_full.append(row)
        else:
            in_table.append(row)
    for row in in_full:
        _show_in_full(screen, run, row)
    _show_table(screen, run, "", in_table, most - len(in_full))
    if not short:
        _show_table(screen, run, "Flaky", flaky, most)


def _show_in_full(screen: Screen, run: Run, row: Row) -> None:
    case = row.case
    heading = [case_mark(case), clip(case_name(run, row), 60), case_text.status(case), case_text.scores(case)]
    screen.gap()
    screen.line(one_line("  ".join(heading).rstrip()), "bold")
    glance = plain_glance(case, 300)
    for label, text in (("question", glance.question), ("blessed", glance.blessed), ("today", glance.today)):
        if text:
            screen.field(label, one_line(text))
    if case.reason:
        screen.field("why", one_line(clip(case_text.reason(case), 400)), "dim")


def _show_table(screen: Screen, run: Run, title: str, rows: list[Row], most: int) -> None:
    if not rows:
        return
    screen.gap()
    if title:
        screen.line(title, "bold")
    table = [_cells(run, row) for row in rows[:most]]
    has_reasons = any(cells[-1] for cells in table)
    if has_reasons:
        screen.table(_HEADER, table)
    else:
        screen.table(_HEADER[:-1], [cells[:-1] for cells in table])
    if len(rows) > most:
        screen.message(f"… and {len(rows) - most:,} more; `promptreg show --open` shows them all.", "dim")


def _cells(run: Run, row: Row) -> list[str]:
    case = row.case
    name = clip(case_name(run, row), 60)
    why = clip(case_text.reason(case), 200)
    if case.status == "flaky":
        why += f" ({case_text.spread(case)})"
    return [case_mark(case), name, case_text.status(case), case_text.before(case), case_text.after(case), why]


def show_conversations(screen: Screen, run: Run, rows: list[Row]) -> None:
    """Show the turns of the first of these rows that are conversations and block."""
    conversations = [row for row in rows if row.case.blocks and row.case.samples[0].transcript]
    for row in conversations[:_EXAMPLES]:
        screen.gap()
        screen.line(one_line(case_name(run, row)), "bold")
        sample = case_text.worst_sample(row.case) or row.case.samples[0]
        for label, exchange in case_text.transcript(sample):
            style = "red" if label.endswith(case_text.FIRST_TO_FAIL) else "dim"
            screen.line(f"  {label}: {one_line(clip(exchange.input, 200))}")
            screen.line(f"    → {one_line(clip(exchange.output, 300))}", style)


def show_steps(screen: Screen, run: Run, rows: list[Row]) -> None:
    """Show the steps of the first of these rows that call other tools now, beside the blessed steps."""
    for row, steps in changed_steps(rows)[:_EXAMPLES]:
        screen.gap()
        screen.line(one_line(f"{case_name(run, row)}: its steps, with → at the first difference"), "bold")
        cells = [[step.mark, step.blessed, step.today] for step in steps[:_STEPS_SHOWN]]
        screen.table(["", "blessed", "today"], cells)


def show_unlike_samples(screen: Screen, run: Run) -> None:
    """Name the cases whose samples are unlike one another."""
    names = [case_name(run, row) for row in worst_first(run) if case_text.has_unlike_samples(row.case)]
    if names:
        listed = clip(", ".join(names), 200)
        screen.gap()
        screen.line(one_line(f"{count(len(names), 'case')} with samples unlike one another: {listed}"))
