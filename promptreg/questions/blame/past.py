"""Blame through history, for a case that fails though this change did not break it."""

from msgspec import structs

from promptreg.check.hidden_breaks import hidden_breaks
from promptreg.check.planning.plan import PromptPlan
from promptreg.core.errors import EvaluationError, ProjectError
from promptreg.core.formats.run import Blame, CaseResult, Hunk, PromptResult
from promptreg.core.text import listing
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.questions.blame.commits import Culprit, guilty_commit
from promptreg.questions.blame.search import Edit, HarmedCase, HunkSearch
from promptreg.targets.variant import AppVariant, variant_of

# The statuses of a failing case. Those with which it is known to have passed once come first.
_FAILING = ("drifted", "accepted", "failed", "known", "quarantined", "flaky")
_NO_OLD_CODE = "The server's old code cannot be run, so its history cannot be searched."


async def with_history(engine: Engine, prompt: PromptPlan, result: PromptResult) -> PromptResult:
    """Add to a prompt's result the commit that broke a case, unless blame has found the cause in this change."""
    if result.blame:
        if not _lacks_its_commit(prompt, result, result.blame):
            return result
        return structs.replace(result, blame=await _with_commit(engine, prompt, result.blame))
    failing = _failing_cases(result)
    if not failing:
        return result
    return structs.replace(result, blame=await blame_in_history(engine, prompt, failing))


async def blame_in_history(engine: Engine, prompt: PromptPlan, failing: list[CaseResult]) -> Blame:
    """Find the commit and the lines that broke the first of some failing cases."""
    row, *others = failing
    [plan] = [plan for plan in prompt.cases if plan.id == row.id]
    calls_before = engine.pool.budget.calls
    blame = Blame(hunks=[], of=0, cases=[row.id], evidence="", calls=0)
    if isinstance(plan.variant, AppVariant) and plan.variant.is_remote:
        return structs.replace(blame, evidence=_NO_OLD_CODE)
    try:
        culprit, evidence = await guilty_commit(engine, plan)
        blame = _saying(blame, evidence)
        if culprit:
            blame = structs.replace(blame, commit=culprit.commit)
            blame = await _with_lines(engine, blame, culprit, HarmedCase(plan, row))
    except EvaluationError as error:
        blame = _saying(structs.replace(blame, finished=False), f"The search could not finish: {error}")
    if others:
        blame = _saying(blame, f"Also failing: {listing([other.id for other in others])}. Pick one with `--case`.")
    return structs.replace(blame, calls=engine.pool.budget.calls - calls_before)


async def _with_lines(engine: Engine, blame: Blame, culprit: Culprit, case: HarmedCase) -> Blame:
    """Take the guilty commit apart, as an edit of the version before it."""
    if type(culprit.before) is not type(culprit.after):
        return blame  # a prompt became an app, which is no edit of lines
    edit = Edit(culprit.before, culprit.after, older_name="The version before it")
    blame = structs.replace(blame, of=len(edit.hunks))
    if len(edit.hunks) <= 1:
        return structs.replace(blame, hunks=[hunk.shown for hunk in edit.hunks])
    row_then = structs.replace(case.row, samples=culprit.samples, confirmations=[])
    guilty, evidence = await HunkSearch(engine, edit, ()).culprits([HarmedCase(case.plan, row_then)], "")
    return _saying(structs.replace(blame, hunks=[edit.hunks[index].shown for index in guilty]), evidence)


async def _with_commit(engine: Engine, prompt: PromptPlan, blame: Blame) -> Blame:
    """Add the commit to a blame that has found lines which were committed without a bless."""
    [plan] = [plan for plan in prompt.cases if plan.id == blame.cases[0]]
    calls_before = engine.pool.budget.calls
    try:
        culprit, evidence = await guilty_commit(engine, plan)
        blame = _saying(structs.replace(blame, commit=culprit.commit if culprit else None), evidence)
    except EvaluationError as error:
        blame = _saying(blame, f"The search for the commit could not finish: {error}")
    return structs.replace(blame, calls=blame.calls + engine.pool.budget.calls - calls_before)


def _lacks_its_commit(prompt: PromptPlan, result: PromptResult, blame: Blame) -> bool:
    """True if blame has traced a failing case to lines from before this change, with no search of the history."""
    row = next((row for row in result.cases if row.id in blame.cases[:1]), None)
    if row is None or row in hidden_breaks(result) or stats.mostly_passes(row.samples):
        return False
    return blame.finished and _was_edited_earlier(prompt, blame.hunks)


def _was_edited_earlier(prompt: PromptPlan, guilty: list[Hunk]) -> bool:
    """True if there are guilty hunks, and this change made none of them."""
    if not (guilty and prompt.is_edited and prompt.base_project):
        return bool(guilty)
    today = prompt.cases[0].variant
    try:
        at_base = variant_of(prompt.base_project, prompt.name_at_base)
    except ProjectError:
        return False
    if type(at_base) is not type(today):
        return False
    edited = {(hunk.shown.path, hunk.shown.line) for hunk in today.hunks_since(at_base)}
    return not any((hunk.path, hunk.line) in edited for hunk in guilty)


def _failing_cases(result: PromptResult) -> list[CaseResult]:
    """Return the cases that fail, those that block first. If there are none, return those that fail now and then."""
    rows = [row for row in result.cases if row.status in _FAILING and not stats.first_error(row.samples)]
    rows = [row for row in rows if stats.passes(row.samples) < len(row.samples)]
    rows.sort(key=lambda row: (not row.blocks, _FAILING.index(row.status)))
    return [row for row in rows if row.status != "flaky"] or rows


def _saying(blame: Blame, sentence: str) -> Blame:
    return structs.replace(blame, evidence=f"{blame.evidence} {sentence}".strip())
