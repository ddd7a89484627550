import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from promptreg.cli import options

if TYPE_CHECKING:
    from promptreg.planning.workspace import Selection, Workspace


@click.command("check")
@options.selecting
@options.case
@click.option("--failed", is_flag=True, help="Only the cases that blocked last time, on the same model and base.")
@click.option("--watch", is_flag=True, help="Check again each time a file is saved.")
@options.against
@options.shard
@options.calling
@click.option("--blame", is_flag=True, help="Also find the lines that caused a regression.")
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
    from promptreg.formats.run import EXIT_CODES

    if given["shard"] and given["comment"]:
        raise click.UsageError("a shard is part of a verdict. Save it with --json, then use `report --comment`.")
    if sum(map(bool, (given["shard"], given["only"], given["failed"]))) > 1:
        raise click.UsageError("give only one of --case, --failed and --shard.")
    if given["watch"]:
        from promptreg.cli.rerun import rerun_on_save

        written = [given[name] for name in ("json", "markdown", "html", "junit") if given[name]]
        rerun_on_save([word for word in context.meta["words"] if word != "--watch"], written)
    with output.publishing_failure(given, as_last_run=True), output.run_options(given) as how:
        run = pipeline.check(*(_failed(given) if given["failed"] else options.selected(given)), how)
    output.publish(run, given)
    sys.exit(EXIT_CODES[run.verdict])


def _failed(given: dict[str, Any]) -> "tuple[Workspace, Selection]":
    """It is an ordinary check unless all that blocked can be run again, so that no green comes of running nothing."""
    from msgspec import structs

    from promptreg.cli.output import say
    from promptreg.core.case import BASE_SUFFIX
    from promptreg.last_run import EVERY_CASE, LastRun
    from promptreg.planning.workspace import locate

    last = LastRun(*locate(Path())).head()
    flags = dict(zip(last.run.flags[::2], last.run.flags[1::2], strict=False))
    earlier = {name: given[name] or flags.get(f"--{name}") for name in ("model", "base", "against")}
    workspace, selection = options.selected(given | earlier)
    head = workspace.head
    wanted = set(map(head.prompt_name, selection.prompts))
    blocked = {
        name: [key.removesuffix(BASE_SUFFIX) for key in ids]
        for name, ids in last.blocked.items()
        if name in wanted or not wanted
    }
    if not blocked:
        say("No case blocked last time, so all that is affected is run.", err=True)
    elif not all(
        name in head.prompt_files and {EVERY_CASE, *head.cases(name)} >= {*ids} for name, ids in blocked.items()
    ):
        say("A case that blocked last time is gone, so all that is affected is run.", err=True)
    else:
        cases = tuple(f"{name}:{key}" for name, ids in blocked.items() for key in ids)
        selection = structs.replace(selection, prompts=tuple(blocked), cases=cases, failed=True)
    return workspace, selection
