"""What the page shows of a run as a whole, and in what order. templates/run.html draws it."""

import contextlib
import shlex
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import quote

from promptreg.formats.load import LoadRun
from promptreg.formats.run import CaseResult, Note, PromptResult, Run, Spending
from promptreg.reports import wording
from promptreg.reports.pasts import Past, Pasts
from promptreg.text import count, well_formed


class Listed(NamedTuple):
    """A case's row. `is_said` marks one that an error stopped, which the top of the page gives once for all."""

    prompt: PromptResult
    case: CaseResult
    anchor: str
    notes: list[Note]
    past: list[Past]
    is_said: bool


class Overview(NamedTuple):
    """A prompt's row. `shares` counts its cases by their mark."""

    prompt: PromptResult
    mark: str
    finding: str
    shares: Counter[str]
    worst: list[Listed]


def shared_errors(run: Run) -> Counter[str]:
    """Those that stopped several cases, or the run."""
    errors = Counter(case.reason for prompt in run.prompts for case in prompt.cases if case.status == "error")
    said = {note.text for note in run.notes}
    return Counter({reason: cases for reason, cases in errors.items() if cases > 1 or reason in said})


def alarms(run: Run) -> list[tuple[str, Note]]:
    """What blocks or went wrong and is no one row's."""
    errors = shared_errors(run)
    notes = wording.notes(run, "block", "error", beside_table=True)
    return [
        *((about, note) for about, note in notes if note.text not in errors),
        *(
            ("", Note(level="error", kind="stopped", text=f"{count(cases, 'case')} could not be evaluated: {reason}"))
            for reason, cases in errors.most_common()
        ),
    ]


def listed(run: Run, history: Mapping[str, Pasts]) -> list[Listed]:
    """Worst first, and last those that the top of the page speaks for."""
    errors = shared_errors(run)
    taken = Counter[str]()
    rows = []
    notes: dict[tuple[str, str | None], list[Note]] = {}
    for prompt in run.prompts:
        for note in prompt.notes:
            notes.setdefault((prompt.name, note.case), []).append(note)
    for prompt, case in (*wording.findings(run), *wording.rows(run)):
        anchor = f"{quote(well_formed(prompt.name))}/{quote(well_formed(case.id), safe='')}"
        taken[anchor] += 1
        anchor += f",{taken[anchor]}" if taken[anchor] > 1 else ""
        own = notes.get((prompt.name, case.id), [])
        past = history.get(prompt.name, {}).get(case.id, [])
        rows.append(Listed(prompt, case, anchor, own, past, case.status == "error" and case.reason in errors))
    return sorted(rows, key=lambda row: row.is_said)


def _growth(spending: Spending | None) -> str:
    """Of a sample's cost, or with no price of its tokens. Answers vary in length, so a small one is no news."""
    if not (spending and spending.before):
        return ""
    old = spending.before
    new = spending.after
    if old.cost and new.cost is not None:
        unit = "cost"
        growth = new.cost / old.cost - 1
    elif tokens := old.input_tokens + old.output_tokens:
        unit = "tokens"
        growth = (new.input_tokens + new.output_tokens) / tokens - 1
    else:
        return ""
    return f"{unit} {growth:+.0%}" if abs(growth) >= 0.05 else ""


def _overview(prompt: PromptResult, rows: list[Listed]) -> Overview:
    shares = Counter(wording.mark(row.case) for row in rows)
    marks = {*shares, *(wording.NOTE_MARKS[note.level] for note in prompt.notes)}
    mark = next((mark for mark in ("❌", "❗", "⚠️", "✅") if mark in marks), "➖")
    tally = Counter(case.status for case in prompt.cases)
    parts = [
        *(["many small drops"] if prompt.small_drops else []),
        *(f"{tally[status]:,} {status}" for status in wording.STATUSES if tally[status]),
    ]
    worst = [row for row in rows if row.case.blocks]
    finding = " · ".join(filter(None, [", ".join(parts) or "no case was run", _growth(prompt.spending)]))
    return Overview(prompt, mark, finding, shares, worst)


def overviews(run: Run, rows: list[Listed]) -> list[Overview]:
    """Worst first."""
    own: dict[str, list[Listed]] = {}
    for row in rows:
        own.setdefault(row.prompt.name, []).append(row)
    return sorted(
        (_overview(prompt, own.get(prompt.name, [])) for prompt in run.prompts),
        key=lambda one: (["❌", "❗", "⚠️", "✅", "➖"].index(one.mark), -len(one.worst)),
    )


def tested(run: Run | LoadRun) -> str:
    """When, which commit, and with which flags. An old run has no date."""
    parts = []
    date = run.date
    if date:
        with contextlib.suppress(ValueError, OverflowError):
            began = datetime.fromisoformat(date)
            date = f"{began.astimezone(UTC) if began.tzinfo else began:%Y-%m-%d %H:%M} UTC"
        parts.append(date)
    if run.head:
        parts.append(f"commit {run.head[:10]}" + (" with uncommitted changes" if run.uncommitted else ""))
    if isinstance(run, Run):
        parts += [run.project and f"in {run.project}", shlex.join(run.flags)]
    return " · ".join(filter(None, parts))
