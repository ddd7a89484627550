"""The `check` command: running the affected cases against their baselines."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from promptreg.cli import options

if TYPE_CHECKING:
    from promptreg.check.planning.workspace import Selection, Workspace
    from promptreg.project.project import Project


@click.command("check")
@options.selecting
@options.case
@click.option("--failed", is_flag=True, help="Only the cases that blocked last time, on the same model and base.")
@click.option("--fail-fast", is_flag=True, help="Run the likeliest cases first, and stop at the first confirmed red.")
@click.option("--watch", is_flag=True, help="Check again each time a file is saved.")
@options.against
@options.shard
@options.calling
@click.option("--blame", is_flag=True, help="Also find the lines that caused a regression.")
@click.option("--fix", is_flag=True, help="Also put a proven patch in the report. No file is changed.")
@click.option("--coverage", is_flag=True, help="Also list the added instructions that no case guards.")
@options.publishing
@click.pass_context
def command(context: click.Context, /, **given: Any) -> None:
    """Run the affected cases and compare them with the baseline.

    \b
    Examples:
      promptreg check
      promptreg check --failed --watch
      promptreg check order --case 'refund-*'
      promptreg check order --against 1.2.0 --html report.html
      promptreg check --all --no-cache --json run.json
    """
    from promptreg import pipeline
    from promptreg.cli import output
    from promptreg.cli.publish import publish, publishing_failure
    from promptreg.core.formats.run import EXIT_CODES

    if given["shard"] and given["comment"]:
        raise click.UsageError("a shard is part of a verdict. Save it with --json, then use `report --comment`.")
    narrowings = [name for name in ("only", "failed", "shard") if given[name]]
    if len(narrowings) > 1:
        raise click.UsageError("give only one of --case, --failed and --shard.")
    if given["watch"]:
        from promptreg.cli.rerun import rerun_on_save

        written = [given[name] for name in ("json", "markdown", "html", "junit") if given[name]]
        words = [word for word in context.meta["words"] if word != "--watch"]
        rerun_on_save(words, written)
    with publishing_failure(given, as_last_run=True), output.run_options(given) as how:
        workspace, selection = _select_failed(given) if given["failed"] else options.selected(given)
        run = pipeline.check(workspace, selection, how)
    publish(run, given)
    sys.exit(EXIT_CODES[run.verdict])


def _select_failed(given: dict[str, Any]) -> "tuple[Workspace, Selection]":
    """The selection for --failed: the cases that blocked last time, on that run's model and base.

    Unless all of them can be run again, it is that of an ordinary check, so that no green comes of running nothing.
    """
    from msgspec import structs

    from promptreg.check.planning.workspace import locate
    from promptreg.cli.output import say
    from promptreg.core.case import BASE_SUFFIX
    from promptreg.last_run import LastRun

    repo, prefix = locate(Path())
    last = LastRun(repo, prefix).header()
    last_flags = dict(zip(last.run.flags[::2], last.run.flags[1::2], strict=False))
    carried_over = {name: given[name] or last_flags.get(f"--{name}") for name in ("model", "base", "against")}
    workspace, selection = options.selected(given | carried_over)
    head = workspace.head
    named = {head.prompt_name(name) for name in selection.prompts}
    blocked = {}
    for prompt, ids in last.blocked.items():
        if not named or prompt in named:
            blocked[prompt] = [case_id.removesuffix(BASE_SUFFIX) for case_id in ids]
    if not blocked:
        say("No case blocked last time, so all that is affected is run.", err=True)
    elif not all(_has_cases(head, prompt, ids) for prompt, ids in blocked.items()):
        say("A case that blocked last time is gone, so all that is affected is run.", err=True)
    else:
        if any(note.kind == "not_run" for note in last.run.notes):
            say("The last run stopped early, so all the cases of its prompts are run.", err=True)
        cases = tuple(f"{prompt}:{case_id}" for prompt, ids in blocked.items() for case_id in ids)
        selection = structs.replace(selection, prompts=tuple(blocked), cases=cases, failed=True)
    return workspace, selection


def _has_cases(project: "Project", prompt: str, ids: list[str]) -> bool:
    from promptreg.last_run import EVERY_CASE

    if prompt not in project.prompt_files:
        return False
    return set(ids) <= {EVERY_CASE, *project.cases(prompt)}
