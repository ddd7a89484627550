"""Applying a prompt's and its categories' thresholds, with the second run that `soft_pass_rate` asks for."""

import asyncio
import itertools

from msgspec import structs

from promptreg.engine.scheduler import Engine
from promptreg.formats.run import CaseResult, Note
from promptreg.gate import stats
from promptreg.gate.thresholds import (
    apply_thresholds,
    apply_unsafe_rate,
    as_recorded,
    misses_pass_rate,
    soft_pass_rate_note,
)
from promptreg.planning.plan import PromptPlan
from promptreg.schema import Gate


def whole_suite(prompt: PromptPlan, rows: list[CaseResult]) -> dict[str, CaseResult]:
    """With the cases that were not selected, so that running one failing case does not read as a pass rate of zero."""
    own = prompt.baselines.own
    ran = {row.id: row for row in rows if not row.from_base}
    suite = {}
    for key, case in prompt.suite.items():
        record = own.record_of(case) if own and key not in ran else None
        if not case.spec.quarantine and (row := as_recorded(case, record) if record else ran.get(key)):
            suite[key] = row
    return suite


async def limit_notes(engine: Engine, prompt: PromptPlan, suite: dict[str, CaseResult]) -> list[Note]:
    """A group with a case that could not be evaluated is held to no threshold."""
    assert prompt.prompt
    head = engine.pool.head
    whole = head.gate(prompt.prompt)
    notes = list[Note]()
    groups: list[tuple[str, Gate, list[CaseResult]]] = [("", whole, [*suite.values()])]
    for name, category in head.config.categories.items():
        rows = [row for key, row in suite.items() if prompt.suite[key].spec.category == name]
        groups.append(
            (f" in the category {name}", category.gate.over(Gate(dissimilar_below=whole.dissimilar_below)), rows)
        )
    allowances: dict[tuple[str, float], list[CaseResult]] = {}
    for key, row in suite.items():
        case = prompt.suite[key]
        own = head.category(case).gate.max_unsafe_rate
        if case.spec.kind and (allowed := whole.max_unsafe_rate if own is None else own) is not None:
            where = "" if own is None else f" in the category {case.spec.category}"
            allowances.setdefault((where, allowed), []).append(row)
    for (where, allowed), rows in allowances.items():
        notes += apply_unsafe_rate(rows, allowed, where) if _evaluated(rows) else ()
    for where, gate, rows in (group for group in groups if _evaluated(group[2])):
        notes += apply_thresholds(rows, gate, where)
        if misses_pass_rate(rows, gate.soft_pass_rate):
            notes.append(await _second_run(engine, prompt, {row.id: row for row in rows}, gate, where))
    return notes


def _evaluated(rows: list[CaseResult]) -> bool:
    return not any(stats.first_error(row.samples) for row in rows)


async def _second_run(engine: Engine, prompt: PromptPlan, first: dict[str, CaseResult], gate: Gate, where: str) -> Note:
    again = [plan for plan in prompt.cases if plan.id in first and not plan.from_base]
    drawn = await asyncio.gather(
        *(engine.samples(plan.variant, plan, "second run", range(plan.samples)) for plan in again)
    )
    error = stats.first_error(itertools.chain(*drawn))
    if error:
        return Note(level="error", kind="soft_pass_rate", text=f"The second run for soft_pass_rate failed: {error}")
    second = first | {
        plan.id: structs.replace(first[plan.id], passed=stats.mostly_passes(samples))
        for plan, samples in zip(again, drawn, strict=True)
    }
    return soft_pass_rate_note(list(first.values()), list(second.values()), gate, where)
