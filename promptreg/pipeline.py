"""From a workspace to a run: plan what is affected, hand the check to the engine, and for `bless` write the result.

Stages are imported as they are reached, so that a change which affects nothing costs next to nothing.
"""

import functools
import time
from collections.abc import Callable, Coroutine, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct, structs

from promptreg.errors import ProjectError
from promptreg.formats.run import Effort, Note, Run, Shard
from promptreg.gate.verdict import verdict_of
from promptreg.last_run import LastRun
from promptreg.planning.candidates import candidates
from promptreg.planning.unread import uncovered
from promptreg.planning.workspace import Selection, Workspace
from promptreg.schema import Config

if TYPE_CHECKING:
    from promptreg.blessing.refusals import Accept
    from promptreg.engine.models import ModelPool
    from promptreg.engine.scheduler import Engine, Progress
    from promptreg.formats.baseline import Record
    from promptreg.planning.plan import Plan, PromptPlan
    from promptreg.project.project import Project

E = TypeVar("E", bound=Effort)
SLOW_SECONDS = 180


class Options(Struct, frozen=True, kw_only=True):
    """`enforce_bless` is on in the hook and in CI, where `require_bless` applies."""

    cache: bool = True
    max_calls: int | None = None
    blame: bool = False
    coverage: bool = False
    enforce_bless: bool = False
    progress: "Progress | None" = None
    say: Callable[[str], None] = lambda text: None


def plan(workspace: Workspace, selection: Selection, pool: "ModelPool | None" = None) -> "Plan | None":
    """None when git alone shows that nothing is affected. With `pool`, a changed server also makes a baseline stale."""
    if not selection.cases:
        return _whole_plan(workspace, selection, pool)
    from promptreg.planning.named_cases import only_named, with_their_prompts

    whole = _whole_plan(workspace, with_their_prompts(workspace.head, selection), pool)
    return whole and only_named(whole)


def _whole_plan(workspace: Workspace, selection: Selection, pool: "ModelPool | None") -> "Plan | None":
    touched = candidates(workspace.head, workspace.changed)
    if touched == set() and not (
        workspace.looks_beyond_the_change(selection) or uncovered(workspace.head, workspace.changed)
    ):
        return None
    from promptreg.planning.selection import make_plan

    if pool is None:
        return make_plan(workspace, selection, touched)
    from promptreg.experiments.check.identity import server_moved

    return make_plan(workspace, selection, touched, functools.partial(server_moved, pool))


def check(workspace: Workspace, selection: Selection, options: Options) -> Run:
    started = time.monotonic()
    planned = plan(workspace, selection)
    if planned and planned.prompts:
        from promptreg.engine.models import ModelPool

        with ModelPool(workspace.head, cache=options.cache, max_calls=options.max_calls) as pool:
            run = _evaluate(planned, pool, options)
    else:
        notes = planned.notes if planned else workspace.notes
        run = Run(verdict=verdict_of([], notes), notes=notes)
    shard = selection.shard and Shard(index=selection.shard[0], count=selection.shard[1], plan="")
    run = _stamped(run, workspace, selection, planned.shard if planned else shard, started)
    LastRun(workspace.repo, workspace.head.prefix).keep(run, planned)
    return run


def _evaluate(planned: "Plan", pool: "ModelPool", options: Options) -> Run:
    from promptreg.engine.scheduler import Engine
    from promptreg.experiments.check.run import check

    engine = Engine(pool, options.progress)
    extras = {"with_blame": options.blame, "with_coverage": options.coverage}
    return engine.run(check(engine, planned, options.say, enforce_bless=options.enforce_bless, **extras))


def ask(head: "Project", options: Options, experiment: "Callable[[Engine], Coroutine[Any, Any, E]]") -> E:
    """Any other experiment than the check, with the time that it took."""
    from promptreg.engine.models import ModelPool
    from promptreg.engine.scheduler import Engine

    started = time.monotonic()
    with ModelPool(head, cache=options.cache, max_calls=options.max_calls) as pool:
        engine = Engine(pool, options.progress)
        return structs.replace(engine.run(experiment(engine)), seconds=round(time.monotonic() - started, 2))


def _stamped(run: Run, workspace: Workspace, selection: Selection, shard: Shard | None, started: float) -> Run:
    head = workspace.head
    seconds = time.monotonic() - started
    return structs.replace(
        run,
        seconds=round(seconds, 2),
        project=head.prefix,
        base=workspace.fork.commit,
        head=head.tree.commit or workspace.repo.commit("HEAD"),
        uncommitted=not head.tree.commit and bool(run.prompts) and workspace.is_edited,
        date=(datetime.now(UTC) - timedelta(seconds=seconds)).isoformat(timespec="seconds"),
        flags=workspace.flags(selection),
        model=selection.model,
        shard=shard,
        notes=run.notes + slow_run_notes(seconds, head.config),
    )


def slow_run_notes(seconds: float, config: Config) -> list[Note]:
    text = (
        f"This took {seconds / 60:.0f} minutes. To shorten it: raise `concurrency` (now {config.concurrency}), lower "
        "`max_tokens`, limit the hook to core cases with `hook.tag`, or split CI with `--shard`."
    )
    if any(app.command for app in config.apps.values()):
        text += " An app's `command` starts anew for each sample, which a `function` does not."
    return [Note(level="info", kind="slow", text=text)] if seconds > SLOW_SECONDS else []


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
    from promptreg.blessing import refusals
    from promptreg.blessing.saved import as_it_ran, select_saved
    from promptreg.blessing.write import write_baselines
    from promptreg.engine.models import ModelPool

    head = workspace.head
    started = time.monotonic()
    depth = selection.depth
    if selection.against:
        raise ProjectError("`bless` derives the version. Name the prompt alone, or set its `version:` by hand.")
    selection = structs.replace(select_saved(head, selection, saved) if saved else selection, blessing=True)
    with ModelPool(head, cache=options.cache, max_calls=options.max_calls) as pool:
        planned = plan(workspace, selection, None if saved else pool)
        assert planned
        prompts, saved = as_it_ran(head, planned.prompts, saved) if saved else (planned.prompts, None)
        for prompt in prompts:
            refusals.refuse_subset(head, prompt)
        run = saved or _stamped(_evaluate(planned, pool, options), workspace, selection, None, started)
        LastRun(workspace.repo, head.prefix).keep(run, planned)
        if run.prompts:
            show(run)
        return write_baselines(
            head, prompts, run, accepts, bump, functools.partial(_deepen, pool, options, depth) if depth else None
        )


def _deepen(
    pool: "ModelPool", options: Options, depth: int, prompt: "PromptPlan", records: "dict[str, Record]"
) -> "dict[str, Record]":
    from promptreg.engine.scheduler import Engine
    from promptreg.experiments.deepen import deepen

    engine = Engine(pool, options.progress)
    return engine.run(deepen(engine, prompt, records, depth))
