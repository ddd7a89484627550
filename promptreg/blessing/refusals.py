"""What `bless` refuses, and what `--accept` then covers."""

from collections.abc import Sequence
from typing import NamedTuple

from promptreg.baselines.staleness import stale_prompt
from promptreg.core.case import spellings
from promptreg.errors import EvaluationError, ProjectError, PromptregError, suggest
from promptreg.formats.baseline import Accepted
from promptreg.formats.run import CaseResult, PromptResult, Run
from promptreg.planning.plan import PromptPlan
from promptreg.project.project import Project
from promptreg.schema import FILE_PREFIX
from promptreg.text import count, listing

# Findings against the baseline. Other thresholds hold whatever it says.
_RELATIVE = ("small_drops", "max_dissimilar", "max_cost_growth", "max_latency_growth")


class Accept(NamedTuple):
    """`--accept`, with the ids of `--case`. Without any, it covers all that blocks.

    With `findings_of`, it covers only what was found about that prompt as a whole.
    """

    reason: str
    cases: tuple[str, ...] = ()
    findings_of: str | None = None

    @property
    def is_for_all(self) -> bool:
        return not (self.cases or self.findings_of)

    def names(self, prompt: str, case_id: str) -> bool:
        return self.is_for_all or not spellings(prompt, case_id).isdisjoint(self.cases)


def is_red(row: CaseResult) -> bool:
    """Such a case may need an accept."""
    return row.blocks or row.status in ("drifted", "suspect")


def acceptable(result: PromptResult) -> list[str]:
    """The kinds of findings about a prompt as a whole that an accept can excuse."""
    notes = (
        note for note in result.notes if (note.level == "block" and note.kind in _RELATIVE) or note.kind == "slide"
    )
    return sorted({*(note.kind for note in notes), *(["small_drops"] if result.small_drops else [])})


class RefusedError(PromptregError):
    def __init__(self, prompt: str, why: str) -> None:
        remedy = 'Fix it, or record it with `promptreg bless --accept "REASON"`.'
        super().__init__(f"{prompt}: {why.rstrip('.')}. Nothing was written. {remedy}")


def refuse_subset(head: Project, plan: PromptPlan) -> None:
    """Records outside a subset may only be kept when they are of the same prompt and model."""
    baselines = plan.baselines
    left_out = plan.suite.keys() - {case.id for case in plan.cases}
    if not (plan.prompt and left_out and (baselines.blessed or baselines.damaged)):
        return
    reason = stale_prompt(baselines.own, head, plan.prompt) if baselines.own else "its baseline is damaged or has moved"
    if reason:
        raise ProjectError(
            f"{plan.name}: {reason}, so the records of {count(len(left_out), 'other case')} cannot be kept. "
            "Bless all its cases, without --tag."
        )


def refuse_errors(result: PromptResult, run: Run) -> None:
    """A quarantined case blocks nothing, so it only goes unrecorded."""
    rows = [row for row in result.cases if row.status != "quarantined"]
    failed = any(row.status == "error" or any(sample.error for sample in row.samples) for row in rows)
    if failed or any(
        note.level == "error" for note in (*result.notes, *(note for note in run.notes if note.kind == "small_drops"))
    ):
        raise EvaluationError(f"{result.name} could not be evaluated in full, so no baseline was written.")


def refuse_unknown_cases(accepts: Sequence[Accept], run: Run) -> None:
    rows = [(result.name, row) for result in run.prompts for row in result.cases]
    for name in (name for accept in accepts for name in accept.cases):
        named = [(prompt, row) for prompt, row in rows if name in spellings(prompt, row.id)]
        if not named:
            raise ProjectError(f'--case: no case "{name}" was run. {suggest(name, {row.id for _, row in rows})}')
        prompts = sorted({prompt for prompt, row in named if row.blocks})
        if prompts[1:]:
            raise ProjectError(
                f'--case: "{name}" blocks in {listing(prompts)}. Say which, as in "{prompts[0]}:{name}".'
            )


def newly_accepted(plan: PromptPlan, result: PromptResult, accepts: Sequence[Accept]) -> list[Accepted]:
    """What each accept covers here. Raises RefusedError for what needs one and is not covered."""
    red = list(filter(is_red, result.cases))
    # Where passing cases are gone and could not be run, the failing ones may be the same under other names.
    gone = [record for record in plan.removed.values() if record and record.status == "passed"]
    lost = any(plan.diff or plan.code or FILE_PREFIX in str(record.case) for record in gone)
    worse = [row for row in red if lost or not _never_passed(row, plan)]
    covered = [
        Accepted(
            reason=accept.reason,
            cases=sorted(row.id for row in worse if accept.names(plan.name, row.id)),
            findings=acceptable(result) if accept.is_for_all or accept.findings_of == plan.name else [],
        )
        for accept in accepts
    ]
    if not any(accept.is_for_all for accept in accepts):
        named = {row.id for row in red if any(accept.names(plan.name, row.id) for accept in accepts)}
        red, worse = ([row for row in rows if row.id not in named] for rows in (red, worse))
        excused = {"stale", *(kind for accepted in covered for kind in accepted.findings)}
        if named:  # a threshold that the accepted cases miss is no reason to refuse: `check` goes on failing on it
            excused |= {note.kind for note in result.notes if note.kind not in _RELATIVE}
        _refuse(plan, result, red, worse, excused)
    return [accepted for accepted in covered if accepted.cases or accepted.findings]


def _refuse(
    plan: PromptPlan, result: PromptResult, red: list[CaseResult], worse: list[CaseResult], excused: set[str]
) -> None:
    if worse:
        drifted = all(row.status == "drifted" for row in worse)
        what = "drifted, so that the blessed prompt fails too" if drifted else "did worse, or must never fail"
        raise RefusedError(plan.name, f"{count(len(worse), 'case')} {what}: {listing([row.id for row in worse])}")
    if result.small_drops and "small_drops" not in excused:
        raise RefusedError(plan.name, "many small drops add up")
    blocking = [note for note in result.notes if note.level == "block" and note.kind not in excused]
    if blocking:
        raise RefusedError(plan.name, blocking[0].text)
    scored = [row for row in result.cases if row.score is not None and not row.watched and row.status != "quarantined"]
    if plan.baselines.blessed is None and 2 * len(red) > len(scored):
        raise RefusedError(plan.name, f"{len(red)} of its {len(scored)} cases fail, which is no first baseline")


def _never_passed(row: CaseResult, plan: PromptPlan) -> bool:
    records = [baseline.cases.get(row.id) for baseline in (plan.baselines.base, plan.baselines.own) if baseline]
    records.append(row.blessed)
    return (
        row.status == "failed" and not row.hard and not any(record and record.status == "passed" for record in records)
    )


def still_blocking(result: PromptResult) -> str:
    """What no baseline excuses, as the end of a sentence."""
    names = [row.id for row in result.cases if row.blocks and row.hard and not row.from_base]
    names += [note.kind for note in result.notes if note.level == "block" and note.kind not in (*_RELATIVE, "stale")]
    text = f". No baseline excuses a hard case or a threshold, so `check` still fails on {', '.join(names)}"
    return text if names else ""
