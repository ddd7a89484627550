"""Blessing a saved run: it must be of the working tree, and meets the refusals that a new run would."""

from msgspec import structs

from promptreg.errors import ProjectError
from promptreg.experiments.check.screen import accepted_reason
from promptreg.formats.run import Note, PromptResult, Run
from promptreg.gate import stats
from promptreg.gate.comparison import fell
from promptreg.gate.history import history_of
from promptreg.gate.small_drops import leans_down
from promptreg.gate.verdict import verdict_of
from promptreg.planning.plan import PromptPlan
from promptreg.planning.workspace import Selection
from promptreg.project.project import Project


def select_saved(head: Project, selection: Selection, run: Run) -> Selection:
    ran = tuple(result.name for result in run.prompts if result.fingerprint)
    if not ran or not set(ran) >= set(map(head.prompt_name, selection.prompts)):
        raise ProjectError("the saved run has no result for that. Save one with `check --all --json FILE`.")
    if selection.tags:
        raise ProjectError("a saved run is blessed as it ran. Leave out --tag.")
    return structs.replace(selection, prompts=selection.prompts or ran, model=selection.model or run.model)


def as_it_ran(head: Project, plans: list[PromptPlan], run: Run) -> tuple[list[PromptPlan], Run]:
    """The plans of the saved run's cases, and the run as it compares with their baselines."""
    results = {result.name: result for result in run.prompts}
    plans = [_matched(head, plan, results[plan.name]) for plan in plans]
    results |= {plan.name: _compared_again(plan, results[plan.name]) for plan in plans}
    prompts = list(results.values())
    return plans, structs.replace(run, prompts=prompts, verdict=verdict_of(prompts, run.notes))


def _matched(head: Project, plan: PromptPlan, result: PromptResult) -> PromptPlan:
    assert plan.prompt
    used = result.models.model
    if used and used.name != plan.prompt.model:
        raise ProjectError(
            f'{plan.name}: the saved run is of the model "{used.name}". Leave out --model, or save a run with it.'
        )
    ran = {row.id: row.fingerprint for row in result.cases if row.samples and not row.from_base}
    differences = {
        "prompt": result.fingerprint != plan.prompt.template.fingerprint,
        "model's settings": result.model_fingerprint != head.model_fingerprint(plan.prompt.model),
        "cases": any(key not in plan.suite or plan.suite[key].fingerprint != held for key, held in ran.items()),
    }
    what = next((what for what, differs in differences.items() if differs), None)
    if what:
        raise ProjectError(
            f"{plan.name}: the saved run does not match the {what} here. Check out the commit it ran on."
        )
    rows = {(row.id, row.fingerprint) for row in result.cases}
    missing = next(
        (case.id for case in plan.cases if case.from_base and (case.id, case.case.fingerprint) not in rows), None
    )
    if missing:
        raise ProjectError(
            f"{plan.name}: the saved run had another base, and lacks {missing}. Save one on this branch."
        )
    return structs.replace(plan, cases=[case for case in plan.cases if case.id in ran or case.from_base])


def _compared_again(plan: PromptPlan, result: PromptResult) -> PromptResult:
    """A run may have had another baseline, as with --against. With no model to confirm a fall, each one counts."""
    rows = {row.id: row for row in result.cases}
    unharmed = []
    for case in plan.cases:
        row = rows[case.id]
        record = case.record
        if not (record and case.comparable and not case.changed) or (
            row.blessed == record and row.status != "accepted"
        ):
            continue
        if (
            row.score is None
            or row.blocks
            or row.watched
            or row.status == "quarantined"
            or accepted_reason(plan, case, record, row.samples)
        ):
            continue
        if fell(record, row.samples, case.gate.bounds):
            rows[case.id] = structs.replace(
                row,
                status="regressed",
                blocks=True,
                passed=stats.mostly_passes(row.samples),
                blessed=record,
                evidence=None,
            )
        else:
            unharmed.append((history_of(record, case.gate.bounds.tolerance), row.samples))
    if unharmed and leans_down(unharmed, plan.cases[0].gate.bounds.tolerance) and not plan.reason_for("small_drops"):
        note = Note(level="block", kind="small_drops", text="Many cases of the saved run score lower than blessed.")
        result = structs.replace(result, small_drops=True, notes=[*result.notes, note])
    return structs.replace(result, cases=list(rows.values()))
