"""Blessing a saved run. It must match the working tree, and is refused wherever a new run would be."""

from msgspec import structs

from promptreg.check.first_samples import accepted_reason
from promptreg.check.planning.plan import PromptPlan
from promptreg.check.planning.workspace import Selection
from promptreg.core.errors import ProjectError
from promptreg.core.formats.run import CaseResult, Note, PromptResult, Run
from promptreg.gate import stats
from promptreg.gate.history import history_of
from promptreg.gate.small_drops import is_clear_drop
from promptreg.gate.suspects import fell
from promptreg.gate.verdict import verdict_of
from promptreg.project.project import Project


def select_saved(head: Project, selection: Selection, run: Run) -> Selection:
    """Return the selection with the saved run's prompts and model filled in, where the user named none."""
    if run.not_run:
        raise ProjectError("the saved run stopped early, so it cannot be blessed. Save one without --fail-fast.")
    ran = tuple(result.name for result in run.prompts if result.fingerprint)
    if not ran or any(head.prompt_name(name) not in ran for name in selection.prompts):
        raise ProjectError("the saved run has no result for that. Save one with `check --all --json FILE`.")
    if selection.tags:
        raise ProjectError("a saved run is blessed as it ran. Leave out --tag.")
    return structs.replace(selection, prompts=selection.prompts or ran, model=selection.model or run.model)


def as_it_ran(head: Project, plans: list[PromptPlan], run: Run) -> tuple[list[PromptPlan], Run]:
    """Return the plans cut down to the saved run's cases, and the run as it stands against the plans' baselines."""
    results = {result.name: result for result in run.prompts}
    for plan in plans:
        _refuse_mismatch(head, plan, results[plan.name])
    plans = [_only_what_ran(plan, results[plan.name]) for plan in plans]
    for plan in plans:
        results[plan.name] = _against_the_baseline(plan, results[plan.name])
    prompts = list(results.values())
    return plans, structs.replace(run, prompts=prompts, verdict=verdict_of(prompts, run.notes))


def _cases_that_ran(result: PromptResult) -> dict[str, str]:
    """Return the fingerprint of each of the head's cases that has samples, by its id."""
    return {row.id: row.fingerprint for row in result.cases if row.samples and not row.from_base}


def _only_what_ran(plan: PromptPlan, result: PromptResult) -> PromptPlan:
    ran = _cases_that_ran(result)
    return structs.replace(plan, cases=[case for case in plan.cases if case.id in ran or case.from_base])


def _refuse_mismatch(head: Project, plan: PromptPlan, result: PromptResult) -> None:
    """Refuse a saved result of another model, prompt, case or base than the plan has."""
    assert plan.subject
    used = result.models.model
    if used and used.name != plan.subject.model:
        raise ProjectError(
            f'{plan.name}: the saved run is of the model "{used.name}". Leave out --model, or save a run with it.'
        )
    what = _what_differs(head, plan, result)
    if what:
        raise ProjectError(
            f"{plan.name}: the saved run does not match the {what} here. Check out the commit it ran on."
        )
    saved = {(row.id, row.fingerprint) for row in result.cases}
    for case in plan.cases:
        if case.from_base and (case.id, case.case.fingerprint) not in saved:
            raise ProjectError(
                f"{plan.name}: the saved run had another base, and lacks {case.id}. Save one on this branch."
            )


def _what_differs(head: Project, plan: PromptPlan, result: PromptResult) -> str | None:
    assert plan.subject
    if result.fingerprint != plan.subject.fingerprint:
        return "prompt"
    if result.model_fingerprint != head.model_fingerprint(plan.subject.model):
        return "model's settings"
    for case_id, fingerprint in _cases_that_ran(result).items():
        if case_id not in plan.suite or plan.suite[case_id].fingerprint != fingerprint:
            return "cases"
    return None


def _against_the_baseline(plan: PromptPlan, result: PromptResult) -> PromptResult:
    """Return a saved result with its cases held against the plan's records.

    The run may have had another baseline, as with --against. No model is asked to confirm a fall, so each fall counts.
    """
    rows = {row.id: row for row in result.cases}
    unharmed = []
    for case in plan.cases:
        row = rows[case.id]
        record = case.record
        if not record or not case.comparable or case.case_differs:
            continue
        gate_saw_this_record = row.blessed == record and row.status != "accepted"
        if gate_saw_this_record or not _can_regress(row) or accepted_reason(plan, case, record, row.samples):
            continue
        if fell(record, row.samples, case.gate.bounds):
            passed = stats.mostly_passes(row.samples)
            rows[case.id] = structs.replace(
                row, status="regressed", blocks=True, passed=passed, blessed=record, evidence=None
            )
        else:
            unharmed.append((history_of(record, case.gate.bounds.tolerance), row.samples))
    result = structs.replace(result, cases=list(rows.values()))

    if not unharmed or plan.reason_for("small_drops"):
        return result
    if not is_clear_drop(unharmed, plan.cases[0].gate.bounds.tolerance):
        return result
    note = Note(level="block", kind="small_drops", text="Many cases of the saved run score lower than blessed.")
    return structs.replace(result, small_drops=True, notes=[*result.notes, note])


def _can_regress(row: CaseResult) -> bool:
    """True if a case has a score, can fail, and does not block already."""
    return row.score is not None and not (row.blocks or row.watched or row.status == "quarantined")
