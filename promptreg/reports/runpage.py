"""What the HTML page shows of a run as a whole, and in what order. templates/run.html draws it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote

from promptreg.core.formats.run import CaseResult, Note, PromptResult, Run, Spending
from promptreg.core.text import well_formed
from promptreg.reports import cause_text
from promptreg.reports.case_history import CaseHistories, VersionRange
from promptreg.reports.causes.found import FoundCause
from promptreg.reports.marks import COUNTED_AS, NEUTRAL, NOTE_MARKS, PASSING, WORST_MARK_FIRST, case_mark, counted_as
from promptreg.reports.model_facts import ModelFacts
from promptreg.reports.rows import Row, small_drop_rows, worst_first
from promptreg.reports.run_text import dotted, tally

_LEAST_GROWTH = 0.05  # answers vary in length, so a smaller change in cost is no news


class CaseRow(NamedTuple):
    """A case's row on the page."""

    prompt: PromptResult
    case: CaseResult
    anchor: str
    notes: list[Note]
    history: list[VersionRange]
    cause: str  # the kind of row by which the page lists the cases of its cause, or empty if it has none


class CauseCard(NamedTuple):
    """A cause at the top of the page. `kind` chooses its rows, and `example` is the first of them."""

    cause: FoundCause
    kind: str
    example: CaseRow | None
    fixed: list[PromptResult]  # the prompts whose patch stands with it


class PromptRow(NamedTuple):
    """A prompt's row on the page."""

    prompt: PromptResult
    mark: str
    finding: str
    cases_by_mark: Counter[str]


def case_rows(run: Run, causes: Sequence[FoundCause], histories: Mapping[str, CaseHistories]) -> list[CaseRow]:
    """A row for each case, in the order of the page."""
    notes = defaultdict(list)
    for prompt in run.prompts:
        for note in prompt.notes:
            notes[prompt.name, note.case].append(note)
    kinds = {id(row.case): _kind(number) for number, cause in enumerate(causes, 1) for row in cause.rows}
    anchors = Counter[str]()
    rows = []
    for prompt, case in _in_order(run, causes):
        anchor = f"{quote(well_formed(prompt.name))}/{quote(well_formed(case.id), safe='')}"
        anchors[anchor] += 1
        if anchors[anchor] > 1:
            anchor += f",{anchors[anchor]}"
        history = histories.get(prompt.name, {}).get(case.id, [])
        rows.append(CaseRow(prompt, case, anchor, notes[prompt.name, case.id], history, kinds.get(id(case), "")))
    return rows


def _in_order(run: Run, causes: Sequence[FoundCause]) -> list[Row]:
    """The example of each failure, and then the other cases, the worst first.

    Those that an error stopped have nothing to read, so they come only just before those that pass.
    """
    examples = [cause.rows[0] for cause in causes if cause.has_answers]
    taken = {id(row.case) for row in examples}
    others = [row for row in worst_first(run) if id(row.case) not in taken]
    others.sort(key=lambda row: (row.case.status in PASSING, row.case.status == "error"))
    return examples + small_drop_rows(run) + others


def _kind(number: int) -> str:
    return f"cause-{number}"


def cause_cards(causes: Sequence[FoundCause], rows: list[CaseRow]) -> list[CauseCard]:
    row_of = {id(row.case): row for row in rows}
    cards = []
    for number, cause in enumerate(causes, 1):
        example = row_of[id(cause.rows[0].case)] if cause.rows else None
        cards.append(CauseCard(cause, _kind(number), example, cause_text.fixed_with(cause, causes)))
    return cards


def filters(rows: list[CaseRow]) -> list[str]:
    """The kinds of case that the reader can choose to see."""
    kinds = ["all"]
    if any(row.case.blocks for row in rows):
        kinds.append("blocks")
    present = {counted_as(row.case) for row in rows}
    return kinds + [status for status in COUNTED_AS if status in present]


def model_names(models: list[ModelFacts]) -> str:
    """The models in a few words each, for the top of the page. Its end has all that is known of them."""
    names = []
    for model in models:
        name = next((fact.value for fact in model.facts if fact.label == "model"), None)
        moved = " (not as blessed)" if any(fact.was for fact in model.facts) else ""
        names.append(": ".join(filter(None, [model.title, name])) + moved)
    return dotted(*dict.fromkeys(names))


def prompt_rows(run: Run, rows: list[CaseRow], causes: Sequence[FoundCause]) -> list[PromptRow]:
    """A row for each prompt, worst first."""
    rows_by_prompt = defaultdict(list)
    for row in rows:
        rows_by_prompt[row.prompt.name].append(row)
    prompts = [_prompt_row(prompt, rows_by_prompt[prompt.name]) for prompt in run.prompts]
    with_causes = dict.fromkeys(name for cause in causes for name in cause.names)
    places = {name: place for place, name in enumerate(with_causes)}
    return sorted(prompts, key=lambda row: (WORST_MARK_FIRST.index(row.mark), places.get(row.prompt.name, 0)))


def _prompt_row(prompt: PromptResult, rows: list[CaseRow]) -> PromptRow:
    cases_by_mark = Counter(case_mark(row.case) for row in rows)
    marks = set(cases_by_mark) | {NOTE_MARKS[note.level] for note in prompt.notes}
    worst_mark = next((mark for mark in WORST_MARK_FIRST if mark in marks), NEUTRAL)
    finding = dotted(_statuses(prompt), _growth(prompt.spending))
    return PromptRow(prompt, worst_mark, finding, cases_by_mark)


def _statuses(prompt: PromptResult) -> str:
    parts = tally(prompt.cases)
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
