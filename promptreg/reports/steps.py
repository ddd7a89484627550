"""The steps of a case when it was blessed and today, side by side."""

import itertools
from typing import NamedTuple

from promptreg.core.trace import step_lines
from promptreg.formats.run import CaseResult, Run, Sample
from promptreg.reports import wording
from promptreg.reports.wording import Row
from promptreg.text import clip, line_matcher


class StepRow(NamedTuple):
    """A side is empty where it has no such step. `is_first` marks the first difference."""

    blessed: str
    now: str
    differs: bool
    is_first: bool = False


def aligned_steps(case: CaseResult, sample: Sample | None = None) -> list[StepRow]:
    """Empty unless a side called a tool. What is said differs every time, so it is marked only if nothing else does."""
    sample = sample or wording.worst_sample(case)
    now = step_lines(sample.trace or []) if sample else []
    blessed = case.blessed.steps if case.blessed else []
    if not (sample and sample.trace and (blessed or sample.tools)):
        return []
    if case.blessed and not blessed:
        blessed = [clip(f"say {' '.join(case.blessed.text.split())}", 120)]
    old_keys, new_keys = (
        [line if not line.startswith("say ") else "say" for line in lines] for lines in (blessed, now)
    )
    rows = [
        StepRow(old, new, action != "equal" and bool(case.blessed))
        for action, a, a_end, b, b_end in line_matcher(old_keys, new_keys).get_opcodes()
        for old, new in itertools.zip_longest(blessed[a:a_end], now[b:b_end], fillvalue="")
    ]
    reworded = (place for place, row in enumerate(rows) if case.blessed and row.blessed != row.now)
    first = next((place for place, row in enumerate(rows) if row.differs), next(reworded, None))
    return [row._replace(is_first=place == first) for place, row in enumerate(rows)]


def changed_steps(run: Run) -> list[tuple[Row, list[StepRow]]]:
    """Of the cases that block or whose path changed, worst first."""
    moved = {(prompt.name, note.case) for prompt in run.prompts for note in prompt.notes if note.kind == "path"}
    wanted = [row for row in wording.rows(run) if row.case.blocks or (row.prompt.name, row.case.id) in moved]
    return [(row, steps) for row in wanted if (steps := aligned_steps(row.case))]


def mark_of(step: StepRow) -> str:
    return "→" if step.is_first else "≠" if step.differs else ""
