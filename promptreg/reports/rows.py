"""The cases and notes of a run, in the order in which every report lists them."""

from typing import NamedTuple

from promptreg.core.formats.run import CaseResult, Note, PromptResult, Run
from promptreg.reports.marks import NOTE_MARKS, STATUSES, case_mark


class Row(NamedTuple):
    """A case's result, with the prompt that it belongs to."""

    prompt: PromptResult
    case: CaseResult


def all_cases(run: Run) -> list[CaseResult]:
    return [case for prompt in run.prompts for case in prompt.cases]


def was_blessed(prompt: PromptResult) -> bool:
    """True if a prompt has a baseline, on the base or on this branch."""
    return bool(prompt.base_version or prompt.blessed_models.model or any(case.blessed for case in prompt.cases))


def case_name(run: Run, row: Row) -> str:
    """The case's id, after its prompt's name if the run has several prompts."""
    return f"{row.prompt.name}: {row.case.id}" if len(run.prompts) > 1 else row.case.id


def worst_first(run: Run) -> list[Row]:
    """A row for each case: first those that block, the hard and safety ones ahead, then by status, and by fall."""
    rows = [Row(prompt, case) for prompt in run.prompts for case in prompt.cases]
    return sorted(rows, key=_rank)


def _rank(row: Row) -> tuple[bool, bool, int, float, float]:
    case = row.case
    blessed_score = case.blessed.score if case.blessed else 1
    fall = blessed_score - (case.score or 0)
    odds = case.evidence.odds if case.evidence else 0
    is_grave = case.blocks and (case.hard or case.risk is not None)
    return not case.blocks, not is_grave, STATUSES.index(case.status), -fall, -odds


def small_drop_rows(run: Run) -> list[Row]:
    """A row for each finding that many cases fell a little. No one case's row would show it."""
    whole_run = PromptResult(name="several prompts", notes=run.notes)
    rows = []
    for prompt in (whole_run, *run.prompts):
        for note in prompt.notes:
            if note.level == "block" and note.kind == "small_drops":
                case = CaseResult(id="(many cases)", status="regressed", blocks=True, reason=note.text)
                rows.append(Row(prompt, case))
    return rows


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


def notes_of(run: Run, *levels: str) -> list[tuple[str, Note]]:
    """The notes of these levels, in that order, each after the name of the prompt and case that it is about."""
    notes = [("", note) for note in run.notes]
    for prompt in run.prompts:
        for note in prompt.notes:
            about = ": ".join(filter(None, [prompt.name, note.case]))
            notes.append((about, note))
    ordered = []
    for level in levels:
        ordered += [(about, note) for about, note in notes if note.level == level]
    return ordered


def news(run: Run) -> list[tuple[str, Note]]:
    """The notes that only inform, less those that are not worth a line of this run.

    That the config overrides a file's model is so in every run, and news only until the prompt is blessed. A stale
    baseline asks for a bless, which is not the next step in a red run.
    """
    is_red = run.verdict in ("fail", "error")
    blessed = {prompt.name for prompt in run.prompts if was_blessed(prompt)}
    notes = []
    for about, note in notes_of(run, "info"):
        is_old_news = note.kind == "model_replaced" and about in blessed
        is_too_early = note.kind == "stale" and is_red
        if not (is_old_news or is_too_early):
            notes.append((about, note))
    return notes
