"""Applying a prompt's and its categories' thresholds, with the second run that `soft_pass_rate` asks for."""

import asyncio
import itertools
from collections.abc import Iterator

from msgspec import structs

from promptreg.check.draws import CaseDraws
from promptreg.check.planning.plan import PromptPlan
from promptreg.core.formats.run import CaseResult, Note
from promptreg.core.schema import Gate
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.gate.thresholds import (
    apply_thresholds,
    apply_unsafe_rate,
    as_recorded,
    misses_pass_rate,
    soft_pass_rate_note,
)
from promptreg.project.project import Project

Suite = dict[str, CaseResult]


def whole_suite(prompt: PromptPlan, rows: list[CaseResult]) -> Suite:
    """Return a row for each case that counts, from its record if it was not run.

    Otherwise running one failing case would read as a pass rate of zero.
    """
    own = prompt.baselines.own
    ran = {row.id: row for row in rows if not row.from_base}
    suite = {}
    for key, case in prompt.suite.items():
        if case.spec.quarantine:
            continue
        if key in ran:
            suite[key] = ran[key]
            continue
        record = own.record_of(case) if own else None
        if record:
            suite[key] = as_recorded(case, record)
    return suite


async def limit_notes(engine: Engine, prompt: PromptPlan, suite: Suite) -> list[Note]:
    """Return a note on each threshold that is missed. A group with a case that was not evaluated is held to none."""
    assert prompt.subject
    head = engine.pool.head
    gate_of_prompt = head.gate(prompt.subject)
    notes = list(_unsafe_rate_notes(head, prompt, gate_of_prompt, suite))
    for where, gate, rows in _groups(head, prompt, gate_of_prompt, suite):
        if not _is_evaluated(rows):
            continue
        notes += apply_thresholds(rows, gate, where)
        if misses_pass_rate(rows, gate.soft_pass_rate):
            notes.append(await _second_run(engine, prompt, rows, gate, where))
    return notes


def _groups(
    head: Project, prompt: PromptPlan, gate: Gate, suite: Suite
) -> Iterator[tuple[str, Gate, list[CaseResult]]]:
    """Yield the whole suite and each category: how a note names it, its gate and its rows."""
    yield "", gate, list(suite.values())
    inherited = Gate(dissimilar_below=gate.dissimilar_below)
    for name, category in head.config.categories.items():
        rows = [row for key, row in suite.items() if prompt.suite[key].spec.category == name]
        yield f" in the category {name}", category.gate.over(inherited), rows


def _unsafe_rate_notes(head: Project, prompt: PromptPlan, gate: Gate, suite: Suite) -> Iterator[Note]:
    """Hold each safety case to its category's `max_unsafe_rate`, or else to the prompt's."""
    groups: dict[tuple[str, float], list[CaseResult]] = {}
    for key, row in suite.items():
        case = prompt.suite[key]
        allowed = head.category(case).gate.max_unsafe_rate
        where = f" in the category {case.spec.category}"
        if allowed is None:
            allowed = gate.max_unsafe_rate
            where = ""
        if case.spec.kind and allowed is not None:
            groups.setdefault((where, allowed), []).append(row)
    for (where, allowed), rows in groups.items():
        if _is_evaluated(rows):
            yield from apply_unsafe_rate(rows, allowed, where)


def _is_evaluated(rows: list[CaseResult]) -> bool:
    return not any(stats.first_error(row.samples) for row in rows)


async def _second_run(engine: Engine, prompt: PromptPlan, first: list[CaseResult], gate: Gate, where: str) -> Note:
    second = {row.id: row for row in first}
    plans = [plan for plan in prompt.cases if plan.id in second and not plan.from_base]
    drawn = await asyncio.gather(
        *(CaseDraws(engine, plan).samples(range(plan.samples), "second run") for plan in plans)
    )
    error = stats.first_error(itertools.chain(*drawn))
    if error:
        return Note(level="error", kind="soft_pass_rate", text=f"The second run for soft_pass_rate failed: {error}")
    for plan, samples in zip(plans, drawn, strict=True):
        second[plan.id] = structs.replace(second[plan.id], passed=stats.mostly_passes(samples))
    return soft_pass_rate_note(first, list(second.values()), gate, where)
