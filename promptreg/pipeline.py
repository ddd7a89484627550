"""The stages of a command: plan what is affected, hand the check to the engine, and for `bless` write the result.

Stages are imported as they are reached, so that a change which affects nothing costs next to nothing.
"""

import functools
import time
from collections.abc import Callable, Coroutine, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct, structs

from promptreg.check.planning.candidates import candidates
from promptreg.check.planning.ignored import stale_behind_git
from promptreg.check.planning.model_variables import switched_prompts
from promptreg.check.planning.unread import may_have_unfollowed_edits, uncovered
from promptreg.check.planning.workspace import Selection, Workspace, has_uncommitted_edits
from promptreg.core.errors import ProjectError
from promptreg.core.formats.run import Effort, Note, Run, Shard
from promptreg.core.schema import Config
from promptreg.gate.verdict import verdict_of
from promptreg.last_run import Blocked, LastRun
from promptreg.reports.causes import with_causes

if TYPE_CHECKING:
    from promptreg.bless.refusals import Accept
    from promptreg.check.planning.plan import Plan, PromptPlan
    from promptreg.check.run import FurtherQuestion
    from promptreg.core.formats.baseline import Record
    from promptreg.engine.models import ModelPool
    from promptreg.engine.scheduler import Engine, Progress
    from promptreg.project.project import Project
    from promptreg.questions.fix.patch import Patch

Result = TypeVar("Result", bound=Effort)
SLOW_SECONDS = 180  # a run that takes longer gets advice on how to shorten it


class Options(Struct, frozen=True, kw_only=True):
    """How a command calls models and what it adds to a check. `enforce_bless` is on in the hook and in CI."""

    cache: bool = True
    max_calls: int | None = None
    fail_fast: bool = False
    blame: bool = False
    blame_history: bool = False
    coverage: bool = False
    fix: bool = False
    rewrite: bool = False  # for a fix, the author rewords the guilty lines
    on_patch: "Callable[[Patch], None]" = lambda patch: None
    enforce_bless: bool = False
    progress: "Progress | None" = None
    say: Callable[[str], None] = lambda text: None


def plan(workspace: Workspace, selection: Selection, pool: "ModelPool | None" = None) -> "Plan | None":
    """Plan a run, or return None if git alone shows that nothing is affected.

    With `pool`, a changed server also makes a baseline stale.
    """
    if not selection.cases:
        return _plan_prompts(workspace, selection, pool)
    from promptreg.check.planning.named_cases import only_named, with_their_prompts

    planned = _plan_prompts(workspace, with_their_prompts(workspace.head, selection), pool)
    return only_named(planned) if planned else None


def check(workspace: Workspace, selection: Selection, options: Options) -> Run:
    """Run the affected cases, and keep the result as the last run."""
    started = time.monotonic()
    planned = plan(workspace, selection)
    if planned and planned.prompts:
        with _open_models(workspace.head, options) as pool:
            planned = _with_standing_accepts(planned, pool)
            run = _evaluate(planned, pool, options)
            if options.fix:
                from promptreg.questions.fix.run import with_fixes

                run = with_fixes(run, planned, workspace, pool, options.progress, options.rewrite, options.on_patch)
    else:
        notes = planned.notes if planned else workspace.notes
        run = Run(verdict=verdict_of([], notes), notes=notes)
    shard = planned.shard if planned else None
    if selection.shard and not planned:
        shard = Shard(index=selection.shard[0], count=selection.shard[1], plan="")
    run = _with_circumstances(run, workspace, selection, shard, started)
    LastRun(workspace.repo, workspace.head.prefix).keep(run, planned)
    return run


def bless(
    workspace: Workspace,
    selection: Selection,
    options: Options,
    show: Callable[[Run], None],
    *,
    accepts: "Sequence[Accept]" = (),
    bump: str | None = None,
    saved: Run | None = None,
) -> list[str]:
    """Check, or take a saved run, and write all baselines or none. Returns a line for each prompt."""
    from promptreg.bless import refusals
    from promptreg.bless.conflicts import settle_conflicts, without_settled
    from promptreg.bless.saved_run import as_it_ran, select_saved
    from promptreg.bless.write import write_baselines

    head = workspace.head
    started = time.monotonic()
    if selection.against:
        raise ProjectError("`bless` derives the version. Name the prompt alone, or set its `version:` by hand.")
    settled = settle_conflicts(head, selection.prompts)
    for one in settled:
        options.say(f"Settled {one.path} from the records in git.")
    asks_for_more = saved or selection.all or accepts or bump
    complete = [] if asks_for_more else [one for one in settled if one.is_complete]
    if saved:
        selection = select_saved(head, selection, saved)
    selection = structs.replace(selection, blessing=True)
    with _open_models(head, options) as pool:
        planned = plan(workspace, selection, None if saved else pool)
        assert planned
        planned = without_settled(planned, complete)
        if not saved:
            planned = _with_standing_accepts(planned, pool)
        prompts = planned.prompts
        if saved:
            prompts, saved = as_it_ran(head, prompts, saved)
        for prompt in prompts:
            refusals.refuse_subset(head, prompt)
        run = saved or _with_circumstances(_evaluate(planned, pool, options), workspace, selection, None, started)
        LastRun(workspace.repo, head.prefix).keep(run, planned)
        if run.prompts:
            show(run)
        deepen = functools.partial(_deepen, pool, options, selection.depth) if selection.depth else None
        written = write_baselines(head, prompts, run, accepts, bump, deepen)
    return [one.summary for one in complete] + written


def answer(head: "Project", options: Options, question: "Callable[[Engine], Coroutine[Any, Any, Result]]") -> Result:
    """Answer a question other than the check, such as coverage, and add its date, commit and duration."""
    from promptreg.engine.scheduler import Engine

    started = time.monotonic()
    tested = date_and_head(head)
    with _open_models(head, options) as pool:
        engine = Engine(pool, options.progress)
        result = engine.run(question(engine))
        return structs.replace(result, seconds=round(time.monotonic() - started, 2), **tested)


def date_and_head(head: "Project") -> dict[str, Any]:
    """Return the fields of a result that say when it was begun, and on which state of the working tree."""
    assert head.tree.repo
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "head": head.tree.repo.commit("HEAD"),
        "uncommitted": has_uncommitted_edits(head),
    }


def slow_run_notes(seconds: float, config: Config) -> list[Note]:
    if seconds <= SLOW_SECONDS:
        return []
    text = (
        f"This took {seconds / 60:.0f} minutes. To shorten it: raise `concurrency` (now {config.concurrency}), lower "
        "`max_tokens`, limit the hook to core cases with `hook.tag`, or split CI with `--shard`."
    )
    if any(app.command for app in config.apps.values()):
        text += " An app's `command` starts anew for each sample, which a `function` does not."
    return [Note(level="info", kind="slow", text=text)]


def _plan_prompts(workspace: Workspace, selection: Selection, pool: "ModelPool | None") -> "Plan | None":
    touched = candidates(workspace.head, workspace.changed)
    if touched is not None:
        touched |= switched_prompts(workspace)
        if not workspace.looks_beyond_the_change(selection):  # else whatever is stale runs anyway
            touched |= stale_behind_git(workspace.head)
    has_more_to_say = uncovered(workspace.head, workspace.changed) or may_have_unfollowed_edits(workspace)
    if touched == set() and not (workspace.looks_beyond_the_change(selection) or has_more_to_say):
        return None
    from promptreg.check.planning.selection import make_plan

    if pool is None:
        return make_plan(workspace, selection, touched)
    from promptreg.check.identity import server_moved

    return make_plan(workspace, selection, touched, functools.partial(server_moved, pool))


def _open_models(head: "Project", options: Options) -> "ModelPool":
    from promptreg.engine.models import ModelPool

    return ModelPool(head, cache=options.cache, max_calls=options.max_calls)


def _with_standing_accepts(planned: "Plan", pool: "ModelPool") -> "Plan":
    if not any(prompt.accepts_before_an_edit for prompt in planned.prompts):
        return planned
    from promptreg.check.refactors import with_standing_accepts
    from promptreg.engine.scheduler import Engine

    engine = Engine(pool)
    return engine.run(with_standing_accepts(engine, planned))


def _evaluate(planned: "Plan", pool: "ModelPool", options: Options) -> Run:
    from promptreg.check.run import check
    from promptreg.engine.scheduler import Engine

    questions: list[FurtherQuestion] = []
    if options.coverage:
        from promptreg.questions.coverage.additions import with_unguarded_additions

        questions.append(functools.partial(with_unguarded_additions, options.say))
    if options.blame:
        from promptreg.questions.blame.run import with_blame

        questions.append(with_blame)
    if options.blame_history:
        from promptreg.questions.blame.past import with_history

        questions.append(with_history)
    engine = Engine(pool, options.progress)
    failed_before = _blocked_last_time(planned.head) if options.fail_fast else None
    checking = check(
        engine,
        planned,
        questions,
        enforce_bless=options.enforce_bless,
        fail_fast=options.fail_fast,
        failed_before=failed_before,
    )
    return engine.run(checking)


def _blocked_last_time(head: "Project") -> Blocked:
    assert head.tree.repo
    try:
        return LastRun(head.tree.repo, head.prefix).header().blocked
    except ProjectError:  # there was no earlier run
        return {}


def _with_circumstances(
    run: Run, workspace: Workspace, selection: Selection, shard: Shard | None, started: float
) -> Run:
    """Add to a run its commits, flags and time, and its causes, whose commands have those flags."""
    head = workspace.head
    seconds = time.monotonic() - started
    run = structs.replace(
        run,
        seconds=round(seconds, 2),
        project=head.prefix,
        base=workspace.fork.commit,
        head=head.tree.commit or workspace.repo.commit("HEAD"),
        uncommitted=not head.tree.commit and bool(run.prompts) and has_uncommitted_edits(head),
        date=(datetime.now(UTC) - timedelta(seconds=seconds)).isoformat(timespec="seconds"),
        flags=workspace.flags(selection),
        model=selection.model,
        shard=shard,
        notes=run.notes + slow_run_notes(seconds, head.config),
    )
    return with_causes(run)


def _deepen(
    pool: "ModelPool", options: Options, depth: int, prompt: "PromptPlan", records: "dict[str, Record]"
) -> "dict[str, Record]":
    from promptreg.bless.deepen import deepen
    from promptreg.engine.scheduler import Engine

    engine = Engine(pool, options.progress)
    return engine.run(deepen(engine, prompt, records, depth))
