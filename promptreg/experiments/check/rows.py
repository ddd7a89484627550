"""A case's row in the report."""

import itertools
from collections.abc import Callable
from statistics import fmean

from promptreg.core.case import BASE_SUFFIX
from promptreg.data import plain
from promptreg.experiments.check.screen import Screened
from promptreg.formats.run import CaseResult, Sample, Status
from promptreg.gate import stats
from promptreg.gate.status import evidence_of, status_of
from promptreg.planning.plan import PromptPlan
from promptreg.text import clip

Likeness = Callable[[str, str], float]
_NONE: list[Sample] = []  # one for all the rows of a large run
_LABELS = ("difficulty", "question_type", "description", "metadata")


def row_of(prompt: PromptPlan, screened: Screened, likeness: Likeness) -> CaseResult:
    plan = screened.plan
    samples = screened.samples
    record = screened.record
    decision = screened.decision
    case = plan.case
    spec = plan.case.spec
    status = status_of(
        samples,
        record,
        decision,
        hard=plan.hard and not case.cannot_fail and not (plan.from_base and screened.accepted),
        quarantined=bool(spec.quarantine),
        accepted=screened.accepted is not None,
        first_time=is_first_time(prompt, screened),
        changed=screened.changed,
    )
    record = None if screened.changed and status == "new" else record
    further = screened.comparison.further.drawn[len(samples) - plan.samples :] if screened.comparison else []
    whole = not stats.first_error(samples)
    shown = typical(samples, failing=status == "failed")
    outputs = [sample.shown for sample in samples if not sample.error]
    agreement = [likeness(a, b) for a, b in itertools.combinations(outputs[:4], 2)]
    # A removed case was run once more; unless that shows something, it is simply gone.
    is_gone = plan.from_base and not plan.id.endswith(BASE_SUFFIX) and status in ("passed", "fixed", "known", "flaky")
    return CaseResult(
        id=plan.id,
        status="removed" if is_gone else status,
        blocks=(status == "failed" and not case.cannot_fail) or bool(decision and decision.blocks),
        score=stats.median(samples) if whole else None,
        passed=_passed(screened) if whole else None,
        pass_rate=round(stats.passes(samples) / len(samples), 4) if whole else None,
        stability=stats.stability(stats.scores(samples)) if whole else None,
        reason=_reason(screened, status),
        input=case.input,
        output=shown.shown if shown else "",
        blessed=record,
        # Of the sample nearest to the blessed answer, so that one odd sample does not count as a move.
        similarity=round(max(likeness(record.text, text) for text in outputs), 4)
        if record and outputs and not screened.changed
        else None,
        agreement=round(fmean(agreement), 4) if agreement else None,
        suspect=bool(decision and screened.comparison and screened.comparison.is_suspect),
        evidence=evidence_of(decision) if decision else None,
        samples=samples,
        further=list(further) or _NONE,
        confirmations=[pair.edited for pair in decision.finding.drawn] if decision else _NONE,
        fingerprint=case.fingerprint,
        path=case.path,
        line=case.line,
        category=spec.category,
        tags=spec.tags,
        labels={key: plain(getattr(spec, key)) for key in _LABELS if getattr(spec, key)},
        risk=(spec.risk or "unrated") if spec.kind else None,
        hard=plan.hard,
        watched=case.cannot_fail,
        from_base=plan.from_base,
    )


def removed_rows(prompt: PromptPlan) -> list[CaseResult]:
    return [CaseResult(id=key, status="removed", blessed=record) for key, record in prompt.removed.items()]


def is_first_time(prompt: PromptPlan, case: Screened) -> bool:
    """Whether its record is the branch's own, and the base has none."""
    return bool(case.record and case.plan.baseline is not prompt.baselines.base and prompt.base_project)


def typical(samples: list[Sample], *, failing: bool = False) -> Sample | None:
    """The median sample, or the median of those that failed."""
    scored = [sample for sample in samples if not sample.error]
    scored = [sample for sample in scored if not (failing and sample.passed)] or scored
    return sorted(scored, key=lambda sample: (sample.passed, sample.score))[(len(scored) - 1) // 2] if scored else None


def _passed(case: Screened) -> bool:
    """A case that passed keeps passing until it is shown to be worse, however unlucky its samples."""
    if case.plan.hard and stats.disagree(case.samples):
        return False
    unharmed = not case.decision or case.decision.outcome == "cleared"
    return stats.mostly_passes(case.samples) or bool(
        case.comparison and unharmed and case.record and case.record.status == "passed"
    )


def _reason(case: Screened, status: Status) -> str:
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
    return tally + first_reason(typical(scored, failing=True))


def first_reason(sample: Sample | None) -> str:
    """The first check that failed or, when all passed, the one that scored lowest."""
    firm = [check for check in (sample.checks if sample else []) if not check.warn]
    if not firm:
        return ""
    missed = [check for check in firm if not check.passed]
    worst = missed[0] if missed else min(firm, key=lambda check: check.score)
    turn = f"turn {worst.turn}, " if worst.turn else ""
    return f"{turn}{worst.type}: {clip(worst.reason, 400)}" + (f" (and {len(missed) - 1} more)" if missed[1:] else "")
