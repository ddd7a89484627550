"""Adding a fix to each red prompt of a run."""

from collections.abc import Callable

from msgspec import structs

from promptreg.check.planning.plan import Plan
from promptreg.check.planning.workspace import Workspace
from promptreg.core.errors import EvaluationError, ProjectError
from promptreg.core.formats.fix import Fix
from promptreg.core.formats.run import Run
from promptreg.core.redact import scrub, scrubbed
from promptreg.engine.models import ModelPool
from promptreg.engine.scheduler import Progress
from promptreg.questions.fix.patch import Patch
from promptreg.questions.fix.problem import Problem, needs_a_fix
from promptreg.questions.fix.search import PatchSearch


def with_fixes(
    run: Run,
    plan: Plan,
    workspace: Workspace,
    pool: ModelPool,
    progress: Progress | None,
    rewrite: bool,
    on_patch: Callable[[Patch], None],
) -> Run:
    """Return the run with a fix for each prompt that fails. `on_patch` is given each proven patch."""
    results = []
    plans = {prompt.name: prompt for prompt in plan.prompts}
    for result in run.prompts:
        prompt = plans[result.name]
        if prompt.cases and needs_a_fix(result):
            problem = Problem(workspace, plan.selection, pool, progress, prompt, result)
            result = structs.replace(result, fix=scrubbed(_fix(problem, rewrite, on_patch)))
        results.append(result)
    return structs.replace(run, prompts=results, calls=pool.budget.calls, usage=pool.usage())


def _fix(problem: Problem, rewrite: bool, on_patch: Callable[[Patch], None]) -> Fix:
    budget = problem.pool.budget
    calls_before = budget.calls
    search = PatchSearch(problem)
    found = None
    finished = True
    try:
        found = search.run(rewrite=rewrite)
    except ProjectError as error:
        search.remarks.append(str(error))
    except EvaluationError as error:
        search.remarks.append(f"The search could not finish: {error}")
        finished = False
    calls = budget.calls - calls_before
    if found is None:
        return Fix(text=" ".join(search.remarks), calls=calls, finished=finished)
    on_patch(found.patch)
    patch = found.patch.text()
    is_second_best = rewrite and not found.written_by
    sentences = [*search.remarks, found.text] if is_second_best else [found.text]
    if scrub(patch) != patch:
        sentences.append("A secret is cut from it here, so only --write can apply it.")
    return Fix(text=" ".join(sentences), calls=calls, patch=patch, written_by=found.written_by)
