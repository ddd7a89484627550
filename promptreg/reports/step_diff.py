"""The steps of a case's trace when it was blessed and today, side by side."""

import itertools
from typing import NamedTuple

from promptreg.core.formats.run import CaseResult, Sample
from promptreg.core.text import clip, line_matcher
from promptreg.core.trace import step_lines
from promptreg.reports.case_text import worst_sample
from promptreg.reports.rows import Row


class StepRow(NamedTuple):
    """A blessed step beside today's. A side is empty where it has no such step."""

    blessed: str
    today: str
    differs: bool
    is_first_difference: bool = False

    @property
    def mark(self) -> str:
        if self.is_first_difference:
            return "→"
        return "≠" if self.differs else ""


def aligned_steps(case: CaseResult, sample: Sample | None) -> list[StepRow]:
    """The sample's steps beside the blessed ones. There are none unless a side called a tool."""
    blessed = case.blessed.steps if case.blessed else []
    if not sample or not sample.trace:
        return []
    if not blessed and not sample.tools:
        return []
    today = step_lines(sample.trace)
    if not case.blessed:
        return [StepRow("", step, differs=False) for step in today]
    if not blessed:  # it only answered, so its record has no steps
        answer = " ".join(case.blessed.text.split())
        blessed = [clip(f"say {answer}", 120)]
    rows = _side_by_side(blessed, today)
    first = _first_difference(rows)
    if first is not None:
        rows[first] = rows[first]._replace(is_first_difference=True)
    return rows


def _side_by_side(blessed: list[str], today: list[str]) -> list[StepRow]:
    matcher = line_matcher(_without_words(blessed), _without_words(today))
    rows = []
    for action, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        for old, new in itertools.zip_longest(blessed[old_start:old_end], today[new_start:new_end], fillvalue=""):
            rows.append(StepRow(old, new, differs=action != "equal"))
    return rows


def _without_words(steps: list[str]) -> list[str]:
    """The steps without what the model said, which differs every time."""
    return ["say" if step.startswith("say ") else step for step in steps]


def _first_difference(rows: list[StepRow]) -> int | None:
    """The index of the first row that differs. What the model said counts only if nothing else differs."""
    indexes = [index for index, row in enumerate(rows) if row.differs]
    if not indexes:
        indexes = [index for index, row in enumerate(rows) if row.blessed != row.today]
    return min(indexes, default=None)


def changed_steps(rows: list[Row]) -> list[tuple[Row, list[StepRow]]]:
    """The steps of each of these rows that blocks or took another path through its tools."""
    prompts = {row.prompt.name: row.prompt for row in rows}
    took_another_path = set()
    for prompt in prompts.values():
        took_another_path |= {(prompt.name, note.case) for note in prompt.notes if note.kind == "path"}
    changed = []
    for row in rows:
        if row.case.blocks or (row.prompt.name, row.case.id) in took_another_path:
            steps = aligned_steps(row.case, worst_sample(row.case))
            if steps:
                changed.append((row, steps))
    return changed
