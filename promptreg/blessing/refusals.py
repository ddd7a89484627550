"""What `bless` refuses, and what `--accept` then covers."""

from promptreg.baselines.staleness import stale_prompt
from promptreg.errors import EvaluationError, ProjectError, PromptregError
from promptreg.formats.baseline import Accepted
from promptreg.formats.run import CaseResult, PromptResult
from promptreg.planning.plan import PromptPlan
from promptreg.project.project import Project
from promptreg.text import count

_RELATIVE = ("small_drops", "max_dissimilar")  # findings against the baseline; other thresholds hold whatever it says


class RefusedError(PromptregError):
    def __init__(self, prompt: str, why: str) -> None:
        remedy = 'Fix it, or record it with `promptreg bless --accept "REASON"`.'
        super().__init__(f"{prompt}: {why.rstrip('.')}. Nothing was written. {remedy}")


def refuse_subset(head: Project, plan: PromptPlan) -> None:
    """Records outside a subset may only be kept when they are of the same prompt and model."""
    baselines, left_out = plan.baselines, plan.suite.keys() - {case.id for case in plan.cases}
    if not (plan.prompt and left_out and (baselines.blessed or baselines.damaged)):
        return
    if (
        reason := stale_prompt(baselines.own, head, plan.prompt)
        if baselines.own
        else "its baseline is damaged or has moved"
    ):
        raise ProjectError(
            f"{plan.name}: {reason}, so the records of {count(len(left_out), 'other case')} cannot be kept. "
            "Bless all its cases, without --tag."
        )


def refuse_errors(result: PromptResult) -> None:
    """A quarantined case blocks nothing, so it only goes unrecorded."""
    rows = [row for row in result.cases if row.status != "quarantined"]
    failed = any(row.status == "error" or any(sample.error for sample in row.samples) for row in rows)
    if failed or any(note.level == "error" for note in result.notes):
        raise EvaluationError(f"{result.name} could not be evaluated in full, so no baseline was written.")


def accepted(plan: PromptPlan, result: PromptResult, reason: str | None) -> list[Accepted]:
    """The branch's reasons with this one. Without a reason, raises RefusedError if one is needed."""
    red = [row for row in result.cases if row.blocks or row.status == "drifted"]
    # Where passing cases are gone and could not be run, the failing ones may be the same under other names.
    lost = bool(plan.diff) and any(record and record.status == "passed" for record in plan.removed.values())
    worse = [row.id for row in red if lost or not _never_passed(row, plan)]
    blocking = [note for note in result.notes if note.level == "block" and note.kind != "stale"]
    if reason is None:
        scored = [
            row for row in result.cases if row.score is not None and not row.watched and row.status != "quarantined"
        ]
        if worse and all(row.status == "drifted" for row in red if row.id in worse):
            raise RefusedError(plan.name, f"{count(len(worse), 'case')} drifted: the blessed prompt now fails too")
        if worse:
            raise RefusedError(plan.name, f"{count(len(worse), 'case')} did worse, or must never fail")
        if blocking:
            raise RefusedError(plan.name, blocking[0].text)
        if plan.baselines.blessed is None and 2 * len(red) > len(scored):
            raise RefusedError(plan.name, f"{len(red)} of its {len(scored)} cases fail, which is no first baseline")
        return plan.accepted
    findings = {note.kind for note in blocking if note.kind in _RELATIVE} | (
        {"small_drops"} if result.small_drops else set()
    )
    # Confirmation stops once the verdict stands, and the suspects that it leaves are part of the same regression.
    undecided = [row.id for row in result.cases if row.suspect and not (row.evidence and row.evidence.cleared)]
    new = Accepted(reason=reason, cases=sorted({*worse, *undecided}), findings=sorted(findings))
    return [*plan.accepted, new] if worse or findings else plan.accepted


def _never_passed(row: CaseResult, plan: PromptPlan) -> bool:
    records = [baseline.cases.get(row.id) for baseline in (plan.baselines.base, plan.baselines.own) if baseline]
    return (
        row.status == "failed" and not row.hard and not any(record and record.status == "passed" for record in records)
    )


def still_blocking(result: PromptResult) -> str:
    """What no baseline excuses, as the end of a sentence."""
    names = [row.id for row in result.cases if row.blocks and row.hard and not row.from_base]
    names += [note.kind for note in result.notes if note.level == "block" and note.kind not in (*_RELATIVE, "stale")]
    text = f". No baseline excuses a hard case or a threshold, so `check` still fails on {', '.join(names)}"
    return text if names else ""
