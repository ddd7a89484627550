"""A case's row in the report."""

import itertools
from collections.abc import Callable
from statistics import fmean

from promptreg.check.first_samples import SampledCase
from promptreg.check.planning.plan import PromptPlan
from promptreg.core.case import BASE_SUFFIX
from promptreg.core.data import plain
from promptreg.core.formats.baseline import Record
from promptreg.core.formats.run import CaseResult, Sample, Status
from promptreg.core.text import clip, quote
from promptreg.gate import stats
from promptreg.gate.status import evidence_of, status_of

Likeness = Callable[[str, str], float]  # how alike two answers are, from 0 to 1

_LABELS = ("difficulty", "question_type", "description", "metadata")
_MOST_COMPARED = 4  # samples whose agreement is measured, each with each
_LONGEST_REASON = 400
_LONGEST_QUOTE = 120  # of an instruction, and of the reason before it, so that reports have room for both


def row_of(prompt: PromptPlan, sampled: SampledCase, likeness: Likeness) -> CaseResult:
    plan = sampled.plan
    case = plan.case
    samples = sampled.samples
    decision = sampled.decision
    gate_case = sampled.gate_case
    status = _status(prompt, sampled)
    record = None if sampled.case_differs and status == "new" else sampled.record
    is_scored = not stats.first_error(samples)
    shown = stats.typical(samples, passed=False if status == "failed" else None)
    outputs = [sample.shown for sample in samples if not sample.error]
    # A removed case was run once more. Unless that shows something, it is simply gone.
    is_removed = plan.from_base and not plan.id.endswith(BASE_SUFFIX)
    is_quiet = status in ("passed", "fixed", "known", "flaky")
    return CaseResult(
        id=plan.id,
        status="removed" if is_removed and is_quiet else status,
        blocks=(status == "failed" and not case.cannot_fail) or bool(decision and decision.blocks),
        score=stats.median(samples) if is_scored else None,
        passed=_passed(sampled) if is_scored else None,
        pass_rate=round(stats.passes(samples) / len(samples), 4) if is_scored else None,
        stability=stats.stability(stats.scores(samples)) if is_scored else None,
        reason=_reason(sampled, status),
        input=case.input,
        output=shown.shown if shown else "",
        blessed=record,
        similarity=None if sampled.case_differs else _similarity(record, outputs, likeness),
        agreement=_agreement(outputs, likeness),
        suspect=bool(decision and gate_case and gate_case.is_suspect),
        evidence=evidence_of(decision) if decision else None,
        samples=samples,
        further=list(gate_case.further.drawn[len(samples) - plan.samples :]) if gate_case else [],
        confirmations=[pair.edited for pair in decision.finding.drawn] if decision else [],
        fingerprint=case.fingerprint,
        path=case.path,
        line=case.line,
        category=case.spec.category,
        tags=case.spec.tags,
        labels={key: plain(getattr(case.spec, key)) for key in _LABELS if getattr(case.spec, key)},
        risk=(case.spec.risk or "unrated") if case.spec.kind else None,
        hard=plan.hard,
        watched=case.cannot_fail,
        from_base=plan.from_base,
    )


def has_failed(prompt: PromptPlan, case: SampledCase) -> bool:
    """True if a case that is no suspect blocks by a plain rule: it is hard, or has no record of passing."""
    has_error = case.gate_case and case.gate_case.further.error
    return _status(prompt, case) == "failed" and not (case.plan.case.cannot_fail or has_error)


def removed_rows(prompt: PromptPlan) -> list[CaseResult]:
    return [CaseResult(id=key, status="removed", blessed=record) for key, record in prompt.removed.items()]


def is_first_time(prompt: PromptPlan, case: SampledCase) -> bool:
    """True if a case's record is the branch's own, and the base has none."""
    return bool(case.record and case.plan.baseline is not prompt.baselines.base and prompt.base_project)


def first_reason(sample: Sample | None) -> str:
    """Return the reason of the check that decides a sample."""
    worst = stats.deciding_check(sample)
    if not (sample and worst):
        return ""
    failed = [check for check in sample.checks if not (check.passed or check.warn)]
    turn = f"turn {worst.turn}, " if worst.turn else ""
    more = f" (and {len(failed) - 1} more)" if len(failed) > 1 else ""
    guards = f"; it guards {quote(worst.guards, _LONGEST_QUOTE)}" if worst.guards else ""
    reason = clip(worst.reason, _LONGEST_QUOTE if guards else _LONGEST_REASON)
    return f"{turn}{worst.type}: {reason}{guards}{more}"


def _status(prompt: PromptPlan, sampled: SampledCase) -> Status:
    plan = sampled.plan
    is_excused = plan.from_base and sampled.accepted  # the base's version of a hard case may be given up on purpose
    return status_of(
        sampled.samples,
        sampled.record,
        sampled.decision,
        hard=plan.hard and not plan.case.cannot_fail and not is_excused,
        quarantined=bool(plan.case.spec.quarantine),
        accepted=sampled.accepted is not None,
        first_time=is_first_time(prompt, sampled),
        case_differs=sampled.case_differs,
    )


def _similarity(record: Record | None, outputs: list[str], likeness: Likeness) -> float | None:
    """Return how like the blessed answer the nearest sample is, so that one odd sample does not count as a move."""
    if not (record and outputs):
        return None
    return round(max(likeness(record.text, output) for output in outputs), 4)


def _agreement(outputs: list[str], likeness: Likeness) -> float | None:
    likenesses = [likeness(a, b) for a, b in itertools.combinations(outputs[:_MOST_COMPARED], 2)]
    return round(fmean(likenesses), 4) if likenesses else None


def _passed(case: SampledCase) -> bool:
    """True if a case counts as passing. One that passed keeps passing until it is shown to be worse."""
    if case.plan.hard and stats.disagree(case.samples):
        return False
    if stats.mostly_passes(case.samples):
        return True
    is_unharmed = not case.decision or case.decision.outcome == "cleared"
    return bool(case.gate_case and is_unharmed and case.record and case.record.status == "passed")


def _reason(case: SampledCase, status: Status) -> str:
    if status == "error":
        return str(stats.first_error(case.samples) or (case.decision and case.decision.finding.error))
    if status == "quarantined":
        return case.plan.case.spec.quarantine
    if status == "accepted":
        return case.accepted or ""
    if status in ("passed", "fixed", "new"):
        return ""
    scored = [sample for sample in case.samples if not sample.error]
    tally = f"{len(scored) - stats.passes(scored)} of {len(scored)} samples fail; " if stats.disagree(scored) else ""
    reason = tally + first_reason(stats.typical(scored, passed=False))
    if case.decision and case.decision.why_no_drift:
        return f"{reason}; this is not drift, since {case.decision.why_no_drift}"
    return reason
