"""The causes that fail a run: cases that fail the same way, and notes that block."""

from collections.abc import Iterator
from typing import NamedTuple

from promptreg.core.formats.notes import CauseKind
from promptreg.core.formats.run import CaseResult, Run
from promptreg.core.formats.sample import NO_ANSWER
from promptreg.gate import stats
from promptreg.reports import case_text
from promptreg.reports.causes.found import FoundCause, gist
from promptreg.reports.rows import Row, worst_first

_STALE_REMEDY = " Run `promptreg bless"  # starts the last sentence of a stale note, which the next step replaces


class _Way(NamedTuple):
    """How a case fails. The values that its check compared have no part in that."""

    prompt: str
    check: str
    guards: str
    is_unexplained: bool  # blame found lines for other cases, and they do not explain this one


class _Key(NamedTuple):
    """What the cases of one cause have in common."""

    kind: CauseKind
    is_hard: bool
    way: _Way


def failure_causes(run: Run) -> Iterator[FoundCause]:
    """Yield a cause for each way in which cases block.

    A suspect fell after its prompt was confirmed worse, and got no pairs. It counts with cases that fail as it does.
    """
    groups: dict[_Key, list[Row]] = {}
    confirmed: dict[_Way, _Key] = {}
    for row in worst_first(run):
        case = row.case
        if not case.blocks and case.status != "suspect":
            continue
        key = _Key(_kind(case), case.hard, _way(row))
        if key.kind == "suspect":
            key = confirmed.get(key.way, key)
        elif key.kind in ("regressed", "drifted"):
            confirmed.setdefault(key.way, key)
        groups.setdefault(key, []).append(row)
    for key, rows in groups.items():
        may_be_chance = key.kind == "suspect" and len(rows) == 1
        if not may_be_chance:
            yield FoundCause(key.kind, [rows[0].prompt], rows, case_text.reason(rows[0].case))


def _kind(case: CaseResult) -> CauseKind:
    if any(sample.safety == "unsafe" for sample in case.samples):
        return "unsafe"
    if case.hard:
        return "hard"
    if case.status == "regressed" or case.status == "drifted" or case.status == "suspect":
        return case.status
    return "failed"


def _way(row: Row) -> _Way:
    blame = row.prompt.blame
    is_unexplained = blame is not None and row.case.id in blame.unexplained
    check = stats.deciding_check(case_text.worst_sample(row.case))
    if check is None:
        return _Way(row.prompt.name, "", "", is_unexplained)
    name = gist(check.reason) if check.type == NO_ANSWER else check.type
    return _Way(row.prompt.name, name, check.guards, is_unexplained)


def note_causes(run: Run) -> Iterator[FoundCause]:
    """Yield a cause for each note that blocks. Stale baselines are one cause, since one bless ends them all."""
    for note in run.notes:
        if note.level == "block":
            dropped = [prompt for prompt in run.prompts if prompt.small_drops and note.kind == "small_drops"]
            yield FoundCause(note.kind, dropped, [], note.text)
    blocking = [(prompt, note) for prompt in run.prompts for note in prompt.notes if note.level == "block"]
    for prompt, note in blocking:
        if note.kind != "stale":
            yield FoundCause(note.kind, [prompt], [], note.text)
    stale = [(prompt, note.text.partition(_STALE_REMEDY)[0]) for prompt, note in blocking if note.kind == "stale"]
    if stale:
        first, text = stale[0]
        about = f"{first.name}, for one: " if stale[1:] else ""
        yield FoundCause("stale", [prompt for prompt, _ in stale], [], about + text)
