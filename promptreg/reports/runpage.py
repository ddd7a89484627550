"""What the HTML page shows of a run as a whole, and in what order. templates/run.html draws it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

from promptreg.core.formats.run import CaseResult, Note, PromptResult, Run, Spending
from promptreg.core.text import count, well_formed
from promptreg.reports.case_history import CaseHistories, VersionRange
from promptreg.reports.marks import NEUTRAL, NOTE_MARKS, STATUSES, WORST_MARK_FIRST, case_mark
from promptreg.reports.rows import all_cases, notes_of, small_drop_rows, worst_first
from promptreg.reports.run_text import dotted

_LEAST_GROWTH = 0.05  # answers vary in length, so a smaller change in cost is no news


class CaseRow(NamedTuple):
    """A case's row on the page."""

    prompt: PromptResult
    case: CaseResult
    anchor: str
    notes: list[Note]
    history: list[VersionRange]
    has_shared_error: bool  # an error stopped it, which the top of the page gives once for all


class PromptRow(NamedTuple):
    """A prompt's row on the page."""

    prompt: PromptResult
    mark: str
    finding: str
    cases_by_mark: Counter[str]
    blocking: list[CaseRow]


def _shared_errors(run: Run) -> Counter[str]:
    """The errors that stopped several cases or the whole run, each with its number of cases."""
    errors = Counter(case.reason for case in all_cases(run) if case.status == "error")
    said_in_a_note = {note.text for note in run.notes}
    return Counter({reason: cases for reason, cases in errors.items() if cases > 1 or reason in said_in_a_note})


def top_notes(run: Run) -> list[tuple[str, Note]]:
    """The notes for the top of the page: what blocks or went wrong, and belongs to no one row."""
    errors = _shared_errors(run)
    stopping = notes_of(run, "block", "error", beside_table=True)
    notes = [(about, note) for about, note in stopping if note.text not in errors]
    for reason, cases in errors.most_common():
        text = f"{count(cases, 'case')} could not be evaluated: {reason}"
        notes.append(("", Note(level="error", kind="stopped", text=text)))
    return notes


def case_rows(run: Run, histories: Mapping[str, CaseHistories]) -> list[CaseRow]:
    """A row for each case, worst first. Those that the top of the page speaks for come last."""
    errors = _shared_errors(run)
    notes = defaultdict(list)
    for prompt in run.prompts:
        for note in prompt.notes:
            notes[prompt.name, note.case].append(note)
    anchors = Counter[str]()
    rows = []
    for prompt, case in small_drop_rows(run) + worst_first(run):
        anchor = f"{quote(well_formed(prompt.name))}/{quote(well_formed(case.id), safe='')}"
        anchors[anchor] += 1
        if anchors[anchor] > 1:
            anchor += f",{anchors[anchor]}"
        history = histories.get(prompt.name, {}).get(case.id, [])
        has_shared_error = case.status == "error" and case.reason in errors
        rows.append(CaseRow(prompt, case, anchor, notes[prompt.name, case.id], history, has_shared_error))
    return sorted(rows, key=lambda row: row.has_shared_error)


def filters(rows: list[CaseRow]) -> list[str]:
    """The kinds of case that the reader can choose to see."""
    kinds = ["all"]
    if any(row.case.blocks for row in rows):
        kinds.append("blocks")
    present = {row.case.status for row in rows}
    return kinds + [status for status in STATUSES if status in present]


def prompt_rows(run: Run, rows: list[CaseRow]) -> list[PromptRow]:
    """A row for each prompt, worst first."""
    rows_by_prompt = defaultdict(list)
    for row in rows:
        rows_by_prompt[row.prompt.name].append(row)
    prompts = [_prompt_row(prompt, rows_by_prompt[prompt.name]) for prompt in run.prompts]
    return sorted(prompts, key=lambda row: (WORST_MARK_FIRST.index(row.mark), -len(row.blocking)))


def _prompt_row(prompt: PromptResult, rows: list[CaseRow]) -> PromptRow:
    cases_by_mark = Counter(case_mark(row.case) for row in rows)
    marks = set(cases_by_mark) | {NOTE_MARKS[note.level] for note in prompt.notes}
    worst_mark = next((mark for mark in WORST_MARK_FIRST if mark in marks), NEUTRAL)
    finding = dotted(_statuses(prompt), _growth(prompt.spending))
    blocking = [row for row in rows if row.case.blocks]
    return PromptRow(prompt, worst_mark, finding, cases_by_mark, blocking)


def _statuses(prompt: PromptResult) -> str:
    counted = Counter(case.status for case in prompt.cases)
    parts = [f"{counted[status]:,} {status}" for status in STATUSES if counted[status]]
    if prompt.small_drops:
        parts.insert(0, "many small drops")
    return ", ".join(parts) or "no case was run"


def _growth(spending: Spending | None) -> str:
    """How much a sample's cost changed or, with no price, its tokens."""
    if not spending or not spending.before:
        return ""
    old = spending.before
    new = spending.after
    old_tokens = old.input_tokens + old.output_tokens
    if old.cost and new.cost is not None:
        unit = "cost"
        growth = new.cost / old.cost - 1
    elif old_tokens:
        unit = "tokens"
        growth = (new.input_tokens + new.output_tokens) / old_tokens - 1
    else:
        return ""
    return f"{unit} {growth:+.0%}" if abs(growth) >= _LEAST_GROWTH else ""
