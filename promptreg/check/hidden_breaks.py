"""Finding a break that drift has hidden.

While a case fails with every prompt, an edit can break it unseen. The baseline says which version last passed it. If
that version passes again and today's does not, an edit is at fault and no longer the model.
"""

import asyncio

from msgspec import structs

from promptreg.baselines.history import find_version
from promptreg.check.planning.earlier import version_as_committed
from promptreg.check.planning.plan import CasePlan, PromptPlan
from promptreg.core.errors import EvaluationError, ProjectError
from promptreg.core.formats.run import CaseResult, Note, PromptResult
from promptreg.engine.scheduler import Engine
from promptreg.targets.variant import Variant


async def with_hidden_breaks(engine: Engine, prompt: PromptPlan, result: PromptResult) -> PromptResult:
    """Return a result in which each drifted case with a kept record was tried on the version that made the record.

    Only a run that is there to find drift does this, since a later change is not at fault either way.
    """
    blocking = {row.id for row in result.cases if row.status == "drifted" and row.blocks}
    versions = prompt.baselines.blessed.drifted if prompt.baselines.blessed else {}
    cases = [case for case in prompt.cases if case.id in blocking and case.id in versions]
    if not cases:
        return result
    needed = {versions[case.id] for case in cases}
    older = {version: _variant_at(engine, prompt, cases[0].variant, version) for version in needed}
    found = await asyncio.gather(*(_is_broken(engine, older[versions[case.id]], case) for case in cases))
    broken = {case.id for case, is_broken in zip(cases, found, strict=True) if is_broken}
    untried = {case.id for case, is_broken in zip(cases, found, strict=True) if is_broken is None}
    rows = [structs.replace(row, status="regressed") if row.id in broken else row for row in result.cases]
    notes = [_broken_note(prompt.name, case_id, versions[case_id]) for case_id in sorted(broken)]
    notes += [_untried_note(case_id, versions[case_id]) for case_id in sorted(untried)]
    return structs.replace(result, cases=rows, notes=result.notes + notes)


def hidden_breaks(result: PromptResult) -> list[CaseResult]:
    """Return the rows that regressed against a version before the blessed one, while drift hid it."""
    noted = {note.case for note in result.notes if note.kind == "drifted"}
    return [row for row in result.cases if row.status == "regressed" and row.id in noted]


def _variant_at(engine: Engine, prompt: PromptPlan, today: Variant, version: str) -> Variant | None:
    """Return an earlier version on today's model, or None if this clone's history lacks it."""
    head = engine.pool.head
    try:
        baseline = find_version(head, prompt.name, version, prompt.baselines.model)
        return today.at(version_as_committed(head, prompt.name, baseline))
    except ProjectError:
        return None


async def _is_broken(engine: Engine, older: Variant | None, case: CasePlan) -> bool | None:
    """True if pairs show that today's prompt does worse than the older one, and None if they cannot be had."""
    if older is None or not older.can_run(case.case):
        return None
    try:
        return await engine.is_worse(older, case.variant, [case.case], "hidden by drift")
    except EvaluationError:
        return None


def _broken_note(prompt: str, case_id: str, version: str) -> Note:
    text = (
        f"The drift has ended: {version} passes it again, so an edit since then broke it. See them with "
        f'`promptreg diff {prompt}@{version}`. If it is intended: `promptreg bless {prompt} --accept "REASON"`.'
    )
    return Note(level="review", kind="drifted", case=case_id, text=text)


def _untried_note(case_id: str, version: str) -> Note:
    text = f"It last passed with {version}, which could not be run here. An edit since then may have broken it too."
    return Note(level="review", kind="drifted", case=case_id, text=text)
