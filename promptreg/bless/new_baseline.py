"""Putting a prompt's new baseline together, from its new records and what its old baseline keeps."""

from msgspec import UNSET, structs

from promptreg.baselines.accepts import merged_accepts, was_merged
from promptreg.baselines.versions import model_facts
from promptreg.bless.additions import with_added_records_sealed
from promptreg.check.planning.plan import PromptPlan
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import BASELINE_FORMAT, Accepted, Baseline, Record
from promptreg.core.formats.identity import Models
from promptreg.core.formats.run import PromptResult
from promptreg.project.project import Project


def unversioned_baseline(head: Project, plan: PromptPlan, result: PromptResult, fresh: dict[str, Record]) -> Baseline:
    """Return the new baseline, still without its version and accepts. `fresh` has the records of the cases that ran."""
    assert plan.subject
    own = plan.baselines.own
    kept = _kept_records(plan, fresh)
    today = result.models
    earlier = own.models if own and kept else Models()
    if earlier.model and today.model and earlier.model.pinned != today.model.pinned:
        raise ProjectError(
            f"{plan.name}: the model is not the one that its other records are of. Run `promptreg bless --all`."
        )
    model = today.model or (own.model if own else None)
    if earlier.model and model and model_facts(earlier.model) != model_facts(model):
        model = earlier.model  # its alias has moved, which a run of all cases is still to report
    if not model:
        raise ProjectError(f"{plan.name}: none of its cases was run, so there is nothing to record. Leave out --tag.")
    sent = result.sent
    if sent is UNSET:
        sent = own.sent if own and plan.subject.stored.is_app else []
    records = fresh | kept
    return Baseline(
        format=BASELINE_FORMAT,
        version="0.0.0",
        fingerprint="",
        prompt=plan.subject.stored,
        sent=sent,
        uses=_uses(head, own, result),
        model_fingerprint=head.model_fingerprint(plan.subject.model),
        model=model,
        other_models=today.other_models if today.model or not own else own.other_models,
        judge=today.judge or earlier.judge,
        embeddings=today.embeddings or earlier.embeddings,
        cases=dict(sorted(records.items())),
    )


def _uses(head: Project, own: Baseline | None, result: PromptResult) -> list[str]:
    """Return the files that its code was ever seen to use, and that are still there. One run may not open them all."""
    earlier = own.uses if own else []
    kept = [path for path in earlier if (head.root / path).exists()]
    return sorted({*kept, *(result.uses or [])})


def _kept_records(plan: PromptPlan, fresh: dict[str, Record]) -> dict[str, Record]:
    """Return the old records of the cases that did not run, under the ids that those cases have now.

    A record keeps its old fingerprint, so a case that changed and did not run stays stale.
    """
    own = plan.baselines.own
    if not own:
        return {}
    by_fingerprint = {record.fingerprint: record for record in own.cases.values()}
    kept = {}
    for case_id, case in plan.suite.items():
        if case_id in fresh:
            continue
        record = own.record_of(case) or by_fingerprint.get(case.fingerprint) or own.cases.get(case_id)
        if record:
            kept[case_id] = record
    return kept


def versioned(plan: PromptPlan, baseline: Baseline, version: str, newly_accepted: list[Accepted]) -> Baseline:
    """Return the finished baseline, with its version also on its new histories and on its accepts."""
    baseline = structs.replace(baseline, version=version)
    cases = {case_id: _with_history_since(record, version) for case_id, record in baseline.cases.items()}
    accepts = _accepts(plan, baseline, newly_accepted)
    follows = _follows(plan.baselines.blessed, version)
    baseline = structs.replace(baseline, follows=follows, accepted=accepts, cases=cases)
    baseline = with_added_records_sealed(baseline, plan.baselines)
    # A format is never lowered: git could merge that with a branch which needs the higher one.
    blessed_format = plan.baselines.blessed.format if plan.baselines.blessed else 0
    return structs.replace(baseline, format=max(blessed_format, baseline.lowest_format)).sealed()


def _with_history_since(record: Record, version: str) -> Record:
    """Return the record with this version as the start of its history, if that history starts with this bless."""
    if not record.history or record.history.since:
        return record
    return structs.replace(record, history=structs.replace(record.history, since=version))


def _accepts(plan: PromptPlan, baseline: Baseline, newly_accepted: list[Accepted]) -> list[Accepted]:
    """Return this branch's accepts. If it has none, the old baseline's accepts for the same text stay."""
    if not plan.active_accepts and not newly_accepted:
        return plan.stored_accepts
    still_open = [structs.replace(accepted, version=baseline.version) for accepted in plan.active_accepts]
    return still_open + [_tied_to_this_change(plan, baseline, accepted) for accepted in newly_accepted]


def _tied_to_this_change(plan: PromptPlan, baseline: Baseline, accepted: Accepted) -> Accepted:
    """Return an accept that names the change from the base to this baseline, and differs from every merged accept."""
    baselines = plan.baselines
    at_base = baselines.base or baselines.usual
    before = at_base.tested if at_base else ""
    accepted = structs.replace(accepted, before=before, after=baseline.tested, version=baseline.version)
    merged = merged_accepts(plan.base_project, plan.name_at_base, baselines.model)
    while was_merged(accepted, merged):
        accepted = structs.replace(accepted, repeat=accepted.repeat + 1)
    return accepted


def _follows(blessed: Baseline | None, version: str) -> str:
    """Return the fingerprint of the baseline that a version was derived from."""
    if not blessed:
        return ""
    return blessed.follows if blessed.version == version else blessed.fingerprint
