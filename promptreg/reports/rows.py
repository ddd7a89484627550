"""The cases and notes of a run, in the order in which every report lists them."""

from collections import Counter
from typing import NamedTuple

from promptreg.core.formats.run import CaseResult, Note, PromptResult, Run
from promptreg.reports import case_text
from promptreg.reports.marks import NOTE_MARKS, STATUSES, case_mark

_MOST_STDERRS = 3  # each may take a screenful


class Row(NamedTuple):
    """A case's result, with the prompt that it belongs to."""

    prompt: PromptResult
    case: CaseResult


def all_cases(run: Run) -> list[CaseResult]:
    return [case for prompt in run.prompts for case in prompt.cases]


def case_name(run: Run, row: Row) -> str:
    """The case's id, after its prompt's name if the run has several prompts."""
    return f"{row.prompt.name}: {row.case.id}" if len(run.prompts) > 1 else row.case.id


def worst_first(run: Run) -> list[Row]:
    """A row for each case: first those that block, then by status, then by how far the score fell."""
    rows = [Row(prompt, case) for prompt in run.prompts for case in prompt.cases]
    return sorted(rows, key=_rank)


def _rank(row: Row) -> tuple[bool, int, float, float]:
    case = row.case
    blessed_score = case.blessed.score if case.blessed else 1
    fall = blessed_score - (case.score or 0)
    odds = case.evidence.odds if case.evidence else 0
    return not case.blocks, STATUSES.index(case.status), -fall, -odds


def table_rows(run: Run) -> list[Row]:
    """The rows of a report's table, in which an error is said once, and not for every case that it stopped."""
    said_in_a_note = {note.text for note in run.notes}
    rows = [row for row in worst_first(run) if row.case.reason not in said_in_a_note]
    cases_stopped_by = Counter(row.case.reason for row in rows if row.case.status == "error")
    errors_shown = set()
    table = small_drop_rows(run)
    for row in rows:
        reason = row.case.reason
        if row.case.status != "error" or cases_stopped_by[reason] == 1:
            table.append(row)
        elif reason not in errors_shown:
            errors_shown.add(reason)
            together = CaseResult(id=f"({cases_stopped_by[reason]:,} cases)", status="error", reason=reason)
            table.append(Row(row.prompt, together))
    return table


def with_stderr_to_show(rows: list[Row]) -> list[Row]:
    """The first few rows on which an app failed and wrote to standard error, each in another way."""
    by_way: dict[tuple[str, str], Row] = {}
    for row in rows:
        stderr = case_text.stderr(row.case)
        if stderr:
            last_line = stderr.rpartition("\n")[2]
            by_way.setdefault((case_text.reason(row.case), last_line), row)
    return list(by_way.values())[:_MOST_STDERRS]


def small_drop_rows(run: Run) -> list[Row]:
    """A row for each finding that many cases fell a little. No one case's row would show it."""
    whole_run = PromptResult(name="several prompts", notes=run.notes)
    rows = []
    for prompt in (whole_run, *run.prompts):
        for note in filter(_has_a_row, prompt.notes):
            case = CaseResult(id="(many cases)", status="regressed", blocks=True, reason=note.text)
            rows.append(Row(prompt, case))
    return rows


def _has_a_row(note: Note) -> bool:
    return note.level == "block" and note.kind == "small_drops"


def concerned_prompts(run: Run) -> list[str]:
    """The names of the prompts that the verdict is about, worst first.

    They are those that fail, or else those that want a look, or else all.
    """
    rows = worst_first(run)
    for level in ("block", "error", "review"):
        names = [row.prompt.name for row in rows if case_mark(row.case) == NOTE_MARKS[level]]
        names += [prompt.name for prompt in run.prompts if any(note.level == level for note in prompt.notes)]
        names += [prompt.name for prompt in run.prompts if prompt.small_drops]
        if names:
            return list(dict.fromkeys(names))
    return [prompt.name for prompt in run.prompts]


def notes_of(run: Run, *levels: str, beside_table: bool = False) -> list[tuple[str, Note]]:
    """The notes of these levels, in that order, each after the name of the prompt and case that it is about.

    `beside_table` leaves out those that the table has a row for.
    """
    notes = [("", note) for note in run.notes]
    for prompt in run.prompts:
        for note in prompt.notes:
            about = ": ".join(filter(None, [prompt.name, note.case]))
            notes.append((about, note))
    if beside_table:
        notes = [(about, note) for about, note in notes if not _has_a_row(note)]
    ordered = []
    for level in levels:
        ordered += [(about, note) for about, note in notes if note.level == level]
    return ordered
