import sys
from typing import TYPE_CHECKING, Any

import click

from promptreg.cli import options

if TYPE_CHECKING:
    from promptreg.formats.run import Run


@click.command("review")
@options.prompts
@options.base
@options.everything
@options.model
@options.calling
def command(**given: Any) -> None:
    """Decide on each case that blocks, then bless.

    It checks (from the cache, after a `check`) and shows one case at a time. Accept it with a reason, quarantine it,
    or skip it. If nothing that blocks was skipped, it then blesses.

    \b
    Example:
      promptreg review
    """
    from promptreg import pipeline
    from promptreg.cli import output
    from promptreg.cli.reviewing import Review
    from promptreg.errors import ProjectError
    from promptreg.last_run import LastRun
    from promptreg.reports.terminal import terminal

    workspace, selection = options.selected(given)
    last = LastRun(workspace.repo, workspace.head.prefix)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        run = last.read().run if last.path.exists() else None
        raise ProjectError(f"`review` asks questions, and there is no terminal here. {_instead(run)}")
    with output.run_options(given) as how:
        run = pipeline.check(workspace, selection, how)
    if run.verdict == "error":
        click.echo(terminal(run, output.look(), advise=False), nl=False)
        sys.exit(3)
    review = Review(workspace.head, last)
    if not review.decide():
        output.say("Nothing was blessed, since something that blocks was skipped. The next review offers your reasons.")
        sys.exit(1)
    with output.run_options(given | {"no_cache": False}) as how:  # anew, since a quarantine has edited the cases
        output.say_blessed(pipeline.bless(*options.selected(given), how, lambda run: None, accepts=review.accepts))
    review.forget()


def _instead(run: "Run | None") -> str:
    from promptreg.blessing.refusals import acceptable, is_red
    from promptreg.formats.run import Run
    from promptreg.reports import advice, wording

    run = run or Run(verdict="pass")
    red = [row for row in wording.rows(run) if is_red(row.case)]
    names = [f"{row.prompt.name}:{row.case.id}" if run.prompts[1:] else row.case.id for row in red]
    if red[20:] or any(map(acceptable, run.prompts)) or not red:
        names = []
    bless = advice.command(run, "bless", "--accept", "REASON", *(word for name in names for word in ("--case", name)))
    return f"See what blocks with `promptreg show`, and accept what is intended with `{bless}`."
