"""The order of the stages: tree → project → plan → samples → scores → comparison.

Stages are imported as they are reached, so that a change which affects nothing costs next to nothing.
"""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from promptreg.core.trace import Progress
from promptreg.errors import FatalError, ProjectError
from promptreg.formats.run import Note, Run, Shard
from promptreg.gate.verdict import verdict_of
from promptreg.planning.candidates import candidates
from promptreg.planning.workspace import Selection, Workspace

if TYPE_CHECKING:
    from promptreg.planning.plan import Plan
    from promptreg.sampling.models import ModelPool

SLOW_SECONDS = 180


class Options(Struct, frozen=True, kw_only=True):
    """`enforce_bless` is on in the hook and in CI, where `require_bless` applies."""

    cache: bool = True
    max_calls: int | None = None
    blame: bool = False
    enforce_bless: bool = False
    progress: Progress | None = None


def plan(workspace: Workspace, selection: Selection, pool: "ModelPool | None" = None) -> "Plan | None":
    """None when git alone shows that nothing is affected. With `pool`, a changed server also makes a baseline stale."""
    touched = candidates(workspace.head, workspace.changed)
    if touched == set() and not workspace.looks_beyond_the_change(selection):
        return None
    from promptreg.planning.selection import make_plan

    if pool is None:
        return make_plan(workspace, selection, touched)
    from promptreg.comparison.identity import server_moved

    return make_plan(workspace, selection, touched, lambda model, baseline: server_moved(pool, model, baseline))


def check(workspace: Workspace, selection: Selection, options: Options) -> Run:
    started = time.monotonic()
    planned = plan(workspace, selection)
    if planned and planned.prompts:
        from promptreg.sampling.models import ModelPool

        with ModelPool(workspace.head, cache=options.cache, max_calls=options.max_calls) as pool:
            run = _evaluate(planned, pool, options)
    else:
        notes = planned.notes if planned else workspace.notes
        run = Run(verdict=verdict_of([], notes), notes=notes)
    shard = selection.shard and Shard(index=selection.shard[0], count=selection.shard[1], plan="")
    return _stamped(run, workspace, selection, planned.shard if planned else shard, started)


def _evaluate(planned: "Plan", pool: "ModelPool", options: Options) -> Run:
    from promptreg.comparison import blame, conclude, identity, trials
    from promptreg.sampling.sampler import Sampler

    sampler, blessing = Sampler(pool, options.progress), planned.selection.blessing
    try:
        for prompt in planned.prompts:
            identity.self_check(prompt, pool, blessing=blessing)
    except FatalError as error:
        sampler.fatal = str(error)
    entries = trials.screen(planned, sampler)
    tried = trials.try_suspects(planned, entries, sampler)
    if blessing:
        trials.sample_further(
            [entry for listed in entries.values() for entry in listed if not entry.confirmations], sampler
        )
    results = []
    for prompt in planned.prompts:
        own, trial = entries[prompt.name], tried.get(prompt.name)
        result = conclude.conclude(planned, prompt, own, trial, sampler, enforce_bless=options.enforce_bless)
        results.append(structs.replace(result, blame=blame.blame(prompt, own, sampler)) if options.blame else result)
    notes = list(planned.notes)
    if sampler.fatal and any(case.status == "error" for result in results for case in result.cases):
        notes.append(Note(level="error", kind="stopped", text=sampler.fatal))
    if pool.cache.problem:
        notes.append(Note(level="info", kind="cache", text=pool.cache.problem))
    verdict, calls = verdict_of(results, notes), pool.budget.calls
    return Run(verdict=verdict, calls=calls, cached=sampler.cached, usage=pool.usage(), notes=notes, prompts=results)


def _stamped(run: Run, workspace: Workspace, selection: Selection, shard: Shard | None, started: float) -> Run:
    head, seconds = workspace.head, time.monotonic() - started
    return structs.replace(
        run,
        seconds=round(seconds, 2),
        project=head.prefix,
        base=workspace.found.commit,
        head=head.tree.commit or workspace.repo.commit("HEAD"),
        model=selection.model,
        shard=shard,
        notes=run.notes + slow_run_notes(seconds, head.config.concurrency),
    )


def slow_run_notes(seconds: float, concurrency: int) -> list[Note]:
    text = (
        f"This took {seconds / 60:.0f} minutes. To shorten it: raise `concurrency` (now {concurrency}), lower "
        "`max_tokens`, limit the hook to core cases with `hook.tag`, or split CI with `--shard`."
    )
    return [Note(level="info", kind="slow", text=text)] if seconds > SLOW_SECONDS else []


def bless(
    workspace: Workspace,
    selection: Selection,
    options: Options,
    show: Callable[[Run], None],
    *,
    accept: str | None = None,
    bump: str | None = None,
    saved: Run | None = None,
) -> list[str]:
    """Check, or take a saved run, and write all baselines or none. Returns a line for each prompt."""
    from promptreg.comparison import refusals
    from promptreg.comparison.bless import write_baselines
    from promptreg.comparison.saved import as_it_ran, select_saved
    from promptreg.sampling.models import ModelPool

    head, started = workspace.head, time.monotonic()
    if selection.against:
        raise ProjectError("`bless` derives the version. Name the prompt alone, or set its `version:` by hand.")
    selection = structs.replace(select_saved(head, selection, saved) if saved else selection, blessing=True)
    with ModelPool(head, cache=options.cache, max_calls=options.max_calls) as pool:
        planned = plan(workspace, selection, None if saved else pool)
        assert planned
        prompts = [as_it_ran(head, prompt, saved) for prompt in planned.prompts] if saved else planned.prompts
        for prompt in prompts:
            refusals.refuse_subset(head, prompt)
        run = saved or _stamped(_evaluate(planned, pool, options), workspace, selection, None, started)
    if run.prompts:
        show(run)
    return write_baselines(head, prompts, run, accept, bump)
