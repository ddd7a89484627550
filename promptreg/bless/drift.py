"""Drift that a change did not cause. `bless` keeps those records, so the change goes on and the drift is not lost."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from promptreg.baselines.staleness import stale_prompt
from promptreg.bless.refusals import Accept, newly_accepted
from promptreg.check.planning.plan import CasePlan, PromptPlan
from promptreg.core.formats.baseline import Accepted, Baseline, Record
from promptreg.core.formats.run import CaseResult, PromptResult
from promptreg.core.text import listing
from promptreg.gate import stats
from promptreg.project.project import Project


class KeptRecord(NamedTuple):
    """The record of a drifted case. `version` names the prompt that made it, unless that is today's."""

    record: Record
    version: str | None


class Excuses(NamedTuple):
    """Why a prompt's red cases do not stop a bless: they were just `accepted`, or have drifted and are `kept`."""

    accepted: list[Accepted]
    kept: dict[str, KeptRecord]


def excuses_of(
    head: Project, plans: Sequence[PromptPlan], results: dict[str, PromptResult], accepts: Sequence[Accept]
) -> dict[str, Excuses]:
    """Return each prompt's excuses. Raise RefusedError for what has none.

    An accept that names no case is for what blocks. It is for the drift only if there is nothing else that it can mean.
    """
    # With no change to bless, a user who asks for a bless asks to record the drift, and must give a reason.
    has_change = any(plan.stale or plan.baselines.own != plan.baselines.blessed for plan in plans)

    def excuses_with(plan: PromptPlan, kept: dict[str, KeptRecord]) -> Excuses:
        result = without_kept(results[plan.name], kept)
        return Excuses(newly_accepted(plan, result, accepts) if plan.subject else [], kept)

    excuses = {}
    for plan in plans:
        kept = _kept_records(head, plan, results[plan.name], accepts, has_change=has_change)
        excuses[plan.name] = excuses_with(plan, kept)
    accepts_something = any(plan.active_accepts or excuses[plan.name].accepted for plan in plans)
    if any(accept.is_for_all for accept in accepts) and not accepts_something:
        return {plan.name: excuses_with(plan, {}) for plan in plans}
    return excuses


def _kept_records(
    head: Project, plan: PromptPlan, result: PromptResult, accepts: Sequence[Accept], *, has_change: bool
) -> dict[str, KeptRecord]:
    """Return the record to keep for each case that has drifted, and that the user does not accept as failing."""
    rows = {row.id: row for row in result.cases}
    kept = {}
    for case in plan.cases:
        row = rows[case.id]
        if not _is_unrelated_drift(head, plan, case, row, has_change=has_change):
            continue
        accepted_by = [accept for accept in accepts if accept.covers_case(plan.name, case.id)]
        if any(row.blocks or not accept.is_for_all for accept in accepted_by):
            continue
        record = _record_to_keep(head, plan, case, row)
        if record:
            kept[case.id] = record
    return kept


def _is_unrelated_drift(head: Project, plan: PromptPlan, case: CasePlan, row: CaseResult, *, has_change: bool) -> bool:
    """True if a case fails through no fault of the change."""
    baseline = case.baseline
    if baseline is None or plan.subject is None:
        return False
    if row.status == "flaky":  # known drift need not be confirmed again
        return case.id in baseline.drifted and not stats.mostly_passes(row.samples)
    if row.status != "drifted":
        return False
    if not row.blocks:
        return True
    # Drift also blocks in a prompt that is as blessed, and that ran only because the user named it or passed --all.
    is_as_blessed = not plan.model_changed and not stale_prompt(baseline, head, plan.subject)
    return has_change and is_as_blessed


def _record_to_keep(head: Project, plan: PromptPlan, case: CasePlan, row: CaseResult) -> KeptRecord | None:
    """Return the branch's own record if that is of today's prompt, or else the one that the case was held against."""
    assert plan.subject
    assert case.baseline
    own = plan.baselines.own
    own_record = own.record_of(case.case) if own else None
    if own and own_record and not stale_prompt(own, head, plan.subject):
        return KeptRecord(own_record, own.drifted.get(case.id))
    if not case.record or case.record.fingerprint != case.case.fingerprint:
        return None
    version = case.baseline.drifted.get(case.base_id or case.id)
    if not version and stale_prompt(case.baseline, head, plan.subject):
        version = case.baseline.version
    # An app's record also says what the blessed code sends, by which later runs know drift and refactors.
    sent = row.samples[0]
    record = structs.replace(case.record, requests=sent.requests or None, own_requests=sent.own_requests or None)
    return KeptRecord(record, version)


def without_kept(result: PromptResult, kept: dict[str, KeptRecord]) -> PromptResult:
    """Return a result without the rows of kept records, which `bless` neither refuses nor accepts."""
    return structs.replace(result, cases=[row for row in result.cases if row.id not in kept])


def with_drift_listed(new: Baseline, own: Baseline | None, kept: dict[str, KeptRecord], ran: set[str]) -> Baseline:
    """Return the baseline with the cases whose records are of an earlier prompt. One that did not run stays listed."""
    earlier = own.drifted if own else {}
    not_run = new.cases.keys() - ran
    drifted = {case_id: version for case_id, version in earlier.items() if case_id in not_run}
    drifted |= {case_id: version for case_id, (_, version) in kept.items() if version and case_id in new.cases}
    return structs.replace(new, drifted=dict(sorted(drifted.items())))


def drift_summary(kept: dict[str, KeptRecord]) -> str:
    """Return the part of a bless's summary that lists the kept records, or "" if there are none."""
    if not kept:
        return ""
    return f"; {len(kept)} drifted, and kept as blessed for `check --all` to report: {listing(sorted(kept), 50)}"
