"""What `bless` refuses, and what `--accept` then covers."""

from collections.abc import Sequence
from typing import NamedTuple

from promptreg.baselines.staleness import stale_prompt
from promptreg.check.planning.plan import PromptPlan
from promptreg.core.case import spellings
from promptreg.core.errors import EvaluationError, ProjectError, PromptregError, suggest
from promptreg.core.formats.baseline import Accepted
from promptreg.core.formats.run import CaseResult, PromptResult, Run
from promptreg.core.schema import FILE_PREFIX
from promptreg.core.text import count, listing
from promptreg.gate.verdict import AGAINST_THE_BASELINE
from promptreg.project.project import Project

_FIX_OR_ACCEPT = 'Fix it, or record it with `promptreg bless --accept "REASON"`.'
_FIX_A_THRESHOLD = "Fix it, or change the config: no baseline excuses a threshold."


class Accept(NamedTuple):
    """An `--accept` that the user gave. By default it covers all that blocks.

    With `cases`, the ids of `--case`, it covers only those cases. With `findings_of`, it covers only what was found
    about that prompt as a whole.
    """

    reason: str
    cases: tuple[str, ...] = ()
    findings_of: str | None = None

    @property
    def is_for_all(self) -> bool:
        return not (self.cases or self.findings_of)

    def covers_case(self, prompt: str, case_id: str) -> bool:
        return self.is_for_all or any(name in self.cases for name in spellings(prompt, case_id))

    def covers_findings(self, prompt: str) -> bool:
        return self.is_for_all or self.findings_of == prompt


class RefusedError(PromptregError):
    """A prompt did worse, and no `--accept` covers that."""

    def __init__(self, prompt: str, why: str, remedy: str = _FIX_OR_ACCEPT) -> None:
        super().__init__(f"{prompt}: {why.rstrip('.')}. Nothing was written. {remedy}")


def is_red(row: CaseResult) -> bool:
    """True if a case may need an accept: it blocks, has drifted, or is a suspect that was never cleared."""
    return row.blocks or row.status in ("drifted", "suspect")


def needs_accept(row: CaseResult) -> bool:
    """True if a red case stops a bless unless it is accepted. Drift that does not block is kept as it was blessed."""
    return is_red(row) and (row.blocks or row.status != "drifted")


def acceptable(result: PromptResult) -> list[str]:
    """Return the kinds of findings about a prompt as a whole that an accept can excuse."""
    kinds: set[str] = set()
    for note in result.notes:
        if note.kind == "slide" or (note.level == "block" and note.kind in AGAINST_THE_BASELINE):
            kinds.add(note.kind)
    if result.small_drops:
        kinds.add("small_drops")
    return sorted(kinds)


def refuse_subset(head: Project, plan: PromptPlan) -> None:
    """Refuse to bless some of a prompt's cases if the other cases' records are of another prompt or model."""
    baselines = plan.baselines
    left_out = plan.suite.keys() - {case.id for case in plan.cases}
    had_a_baseline = baselines.blessed or baselines.damaged
    if not (plan.subject and left_out and had_a_baseline):
        return
    reason = (
        stale_prompt(baselines.own, head, plan.subject) if baselines.own else "its baseline is damaged or has moved"
    )
    if reason:
        raise ProjectError(
            f"{plan.name}: {reason}, so the records of {count(len(left_out), 'other case')} cannot be kept. "
            "Bless all its cases, without --tag."
        )


def refuse_errors(result: PromptResult, run: Run) -> None:
    """Refuse a prompt that could not be evaluated in full. A quarantined case with an error only goes unrecorded."""
    rows = [row for row in result.cases if row.status != "quarantined"]
    notes = [*result.notes, *(note for note in run.notes if note.kind == "small_drops")]
    if any(_has_error(row) for row in rows) or any(note.level == "error" for note in notes):
        raise EvaluationError(f"{result.name} could not be evaluated in full, so no baseline was written.")


def _has_error(row: CaseResult) -> bool:
    return row.status == "error" or any(sample.error for sample in row.samples)


def refuse_unknown_cases(accepts: Sequence[Accept], run: Run) -> None:
    """Refuse a `--case` that names no case of the run, or blocking cases of several prompts."""
    rows = [(result.name, row) for result in run.prompts for row in result.cases]
    names = [name for accept in accepts for name in accept.cases]
    for name in names:
        named = [(prompt, row) for prompt, row in rows if name in spellings(prompt, row.id)]
        if not named:
            raise ProjectError(f'--case: no case "{name}" was run. {suggest(name, {row.id for _, row in rows})}')
        prompts = sorted({prompt for prompt, row in named if row.blocks})
        if len(prompts) > 1:
            raise ProjectError(
                f'--case: "{name}" blocks in {listing(prompts)}. Say which, as in "{prompts[0]}:{name}".'
            )


def newly_accepted(plan: PromptPlan, result: PromptResult, accepts: Sequence[Accept]) -> list[Accepted]:
    """Return what each accept covers in a prompt. Raise RefusedError for what needs an accept and has none."""
    if not any(accept.is_for_all for accept in accepts):
        _refuse_uncovered(plan, result, accepts)
    worse = _worse_cases(plan, [row for row in result.cases if is_red(row)])
    accepted = []
    for accept in accepts:
        cases = sorted(row.id for row in worse if accept.covers_case(plan.name, row.id))
        findings = acceptable(result) if accept.covers_findings(plan.name) else []
        if cases or findings:
            accepted.append(Accepted(reason=accept.reason, cases=cases, findings=findings))
    return accepted


def _worse_cases(plan: PromptPlan, red: list[CaseResult]) -> list[CaseResult]:
    """Return the red cases that need an accept. One that has never passed can be blessed as known to fail."""
    if _may_hide_renamed_cases(plan):
        return red
    return [row for row in red if not _never_passed(row, plan)]


def _may_hide_renamed_cases(plan: PromptPlan) -> bool:
    """True if a passing case is gone and could not be run, while what it sent may have changed.

    A case that seems to be new and fails may then be the same case under another name.
    """
    gone = [record for record in plan.removed.values() if record and record.status == "passed"]
    if not gone:
        return False
    reads_a_file = any(FILE_PREFIX in str(record.case) for record in gone)
    return bool(plan.diff or plan.edited_code or reads_a_file)


def _never_passed(row: CaseResult, plan: PromptPlan) -> bool:
    """True if a case fails, is not hard, and has no record of passing."""
    if row.status != "failed" or row.hard:
        return False
    records = [baseline.cases.get(row.id) for baseline in (plan.baselines.base, plan.baselines.own) if baseline]
    return not any(record and record.status == "passed" for record in (*records, row.blessed))


def _refuse_uncovered(plan: PromptPlan, result: PromptResult, accepts: Sequence[Accept]) -> None:
    """Raise RefusedError for the first case or finding that needs an accept and has none."""
    red = [row for row in result.cases if is_red(row)]
    uncovered = [row for row in red if not any(accept.covers_case(plan.name, row.id) for accept in accepts)]
    worse = _worse_cases(plan, uncovered)
    if worse:
        all_drifted = all(row.status == "drifted" for row in worse)
        what = "drifted, so that the blessed prompt fails too" if all_drifted else "did worse, or must never fail"
        why = f"{count(len(worse), 'case')} {what}: {listing([row.id for row in worse])}"
        hard = _blocking_hard_cases(worse)
        if hard:
            raise RefusedError(plan.name, why, f"Fix {listing(hard)} first: no baseline excuses a hard case.")
        raise RefusedError(plan.name, why)

    excused = {"stale"}
    if any(accept.covers_findings(plan.name) for accept in accepts):
        excused.update(acceptable(result))
    has_accepted_cases = len(uncovered) < len(red)
    if has_accepted_cases:  # a threshold that they miss is no reason to refuse: `check` goes on failing on it
        excused.update(note.kind for note in result.notes if note.kind not in AGAINST_THE_BASELINE)
    if result.small_drops and "small_drops" not in excused:
        raise RefusedError(plan.name, "many small drops add up")
    for note in result.notes:
        if note.level == "block" and note.kind not in excused:
            remedy = _FIX_OR_ACCEPT if note.kind in AGAINST_THE_BASELINE else _FIX_A_THRESHOLD
            raise RefusedError(plan.name, note.text, remedy)

    scored = [row for row in result.cases if row.score is not None and not row.watched and row.status != "quarantined"]
    is_first_baseline = plan.baselines.blessed is None
    if is_first_baseline and len(uncovered) > len(scored) / 2:
        failing = f"{len(uncovered)} of its {len(scored)} cases fail" if scored[1:] else "its one case fails"
        raise RefusedError(plan.name, f"{failing}, which is no first baseline")


def _blocking_hard_cases(rows: Sequence[CaseResult]) -> list[str]:
    return [row.id for row in rows if row.blocks and row.hard and not row.from_base]


def still_blocking(result: PromptResult) -> str:
    """Return the end of a bless's summary, which names what `check` will still fail on, or "" if there is nothing."""
    hard_cases = _blocking_hard_cases(result.cases)
    ended_by_a_bless = (*AGAINST_THE_BASELINE, "stale")
    thresholds = [note.kind for note in result.notes if note.level == "block" and note.kind not in ended_by_a_bless]
    names = ", ".join([*hard_cases, *thresholds])
    if not names:
        return ""
    return f". No baseline excuses a hard case or a threshold, so `check` still fails on {names}"
