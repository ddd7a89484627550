"""Blame for one prompt's result: choosing the harmed cases, and searching until all of them are explained."""

from statistics import fmean

from msgspec import structs

from promptreg.check.hidden_breaks import hidden_breaks
from promptreg.check.no_old_side import NO_OLD_SIDE
from promptreg.check.planning.earlier import blessed_version
from promptreg.check.planning.plan import PromptPlan
from promptreg.core.errors import EvaluationError, ProjectError
from promptreg.core.formats.baseline import Baseline
from promptreg.core.formats.run import Blame, CaseResult, PromptResult
from promptreg.core.text import listing
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.gate.halving import Subset
from promptreg.questions.blame.past import blame_in_history
from promptreg.questions.blame.search import Edit, HarmedCase, HunkSearch
from promptreg.targets.variant import AppVariant, PromptVariant, Variant

CASES_A_SEARCH = 3  # a search draws from this many harmed cases in turn
_NOT_COMMITTED = "The app as it was blessed is at no commit of this clone, so its edit cannot be taken apart."


async def with_blame(engine: Engine, prompt: PromptPlan, result: PromptResult) -> PromptResult:
    """Add to a prompt's result the smallest set of hunks that breaks its regressed cases, if it has any."""
    hidden = hidden_breaks(result)  # the blessed version fails these too, so no hunk of this change can explain them
    harmed = [case for case in harmed_cases(prompt, result) if case.row not in hidden]
    if not harmed:
        return structs.replace(result, blame=await blame_in_history(engine, prompt, hidden)) if hidden else result
    plan = harmed[0].plan
    assert plan.baseline
    has_no_old_side = any(note.kind == "no_old_side" for note in result.notes)
    older = None if has_no_old_side else blessed_variant(prompt, plan.variant, plan.baseline)
    if older is None:
        evidence = NO_OLD_SIDE if has_no_old_side else _NOT_COMMITTED
        ids = [case.row.id for case in harmed if case.row.status != "suspect"]
        return structs.replace(
            result, blame=Blame(hunks=[], of=0, cases=ids, evidence=evidence, calls=0, finished=False)
        )
    return structs.replace(result, blame=await _blame(engine, prompt, Edit(older, plan.variant), harmed))


async def _blame(engine: Engine, prompt: PromptPlan, edit: Edit, harmed: list[HarmedCase]) -> Blame:
    """Search for guilty hunks, take them back, and search again for the cases that still fail."""
    calls_before = engine.pool.budget.calls
    # Cases that are each only a little worse cannot tell one by one whether they are explained.
    each_is_confirmed = _is_confirmed(harmed[0].row)
    left = harmed
    guilty: Subset = ()
    evidence = []
    finished = True
    try:
        while left:
            search = HunkSearch(engine, edit, guilty)
            if guilty and not search.suspects:
                break
            found, said = await next_culprits(search, prompt, left, one_by_one=each_is_confirmed)
            if found or not guilty:
                evidence.append(said)
            if not found:
                break
            guilty = tuple(sorted(guilty + found))
            left = await HunkSearch(engine, edit, guilty).still_harmed(left) if each_is_confirmed else []
    except EvaluationError as error:
        evidence.append(f"The search could not finish: {error}")
        finished = False
    unexplained = [case.row.id for case in left] if guilty else []
    if unexplained:
        evidence.append(f"That does not explain {listing(unexplained)}.")
    searched = harmed if each_is_confirmed else harmed[:CASES_A_SEARCH]
    return Blame(
        hunks=[edit.hunks[index].shown for index in guilty],
        of=len(edit.hunks),
        cases=[case.row.id for case in searched if case.row.id not in unexplained],
        evidence=" ".join(dict.fromkeys(evidence)),
        calls=engine.pool.budget.calls - calls_before,
        finished=finished,
        unexplained=unexplained,
    )


async def next_culprits(
    search: HunkSearch, prompt: PromptPlan, cases: list[HarmedCase], *, one_by_one: bool
) -> tuple[Subset, str]:
    """Search on several cases, and failing that on the first alone, since each may have a cause of its own."""
    found, evidence = await search.culprits(cases[:CASES_A_SEARCH], _other_cause(prompt, search.edit, cases))
    if not found and one_by_one and len(cases) > 1 and len(search.suspects) > 1:
        found_alone, evidence_alone = await search.culprits(cases[:1], "")
        if found_alone:
            return found_alone, evidence_alone
    return found, evidence


def harmed_cases(prompt: PromptPlan, result: PromptResult) -> list[HarmedCase]:
    """Return the cases to explain, the surest first. All are held against the same baseline."""
    rows = [row for row in result.cases if _is_confirmed(row)]
    rows.sort(key=lambda row: row.evidence.odds if row.evidence else 0, reverse=True)
    if rows:
        rows += [row for row in result.cases if row.status == "suspect"]
    elif result.small_drops:
        rows = sorted((row for row in result.cases if _drop(row) > 0), key=_drop, reverse=True)
    plans = {plan.id: plan for plan in prompt.cases}
    baseline = plans[rows[0].id].baseline if rows else None
    return [HarmedCase(plans[row.id], row) for row in rows if baseline and plans[row.id].baseline is baseline]


def blessed_variant(prompt: PromptPlan, today: Variant, baseline: Baseline) -> Variant | None:
    """Return the blessed version on today's model, to which hunks are applied."""
    try:
        return today.at(blessed_version(today.project, prompt, baseline))
    except ProjectError:
        if isinstance(today, PromptVariant) and not baseline.prompt.is_app:
            return today.with_text(baseline.prompt)  # its old code is gone, but its text can still be taken apart
        return today if baseline.prompt == today.stored else None


def _other_cause(prompt: PromptPlan, edit: Edit, cases: list[HarmedCase]) -> str:
    """Name what else the change touches, which no hunk stands for."""
    code_has_hunks = isinstance(edit.today, AppVariant) or edit.older.project is not edit.today.project
    if edit.today.is_remote:
        return "not known: the server's old code could not be run"
    if prompt.edited_code and not code_has_hunks:
        return f"the change in {listing(prompt.edited_code, 5)}"
    if all(case.plan.case_differs for case in cases):
        return "the change in the case, or in a file that it reads"
    return ""


def _drop(row: CaseResult) -> float:
    if row.blessed is None or row.score is None or row.watched:
        return 0
    return row.blessed.score - fmean(stats.scores(row.samples))


def _is_confirmed(row: CaseResult) -> bool:
    """True if a case is confirmed as regressed, or is hard and no longer passes every sample."""
    passed_before = row.blessed is not None and row.blessed.status == "passed"
    return row.status == "regressed" or (row.status == "failed" and passed_before)
