"""The `review` command: deciding on each case that blocks, and then blessing."""

import sys
from typing import TYPE_CHECKING, Any

import click

from promptreg.cli import options

if TYPE_CHECKING:
    from promptreg.core.formats.run import Run

_MOST_NAMED = 20  # cases in a suggested command; a longer one could not be read


@click.command("review")
@options.prompts
@options.base
@options.everything
@options.model
@options.calling
def command(**given: Any) -> None:
    """Decide on each case that blocks, then bless.

    It checks (from the cache, after a `check`) and shows one case at a time. Accept it with a reason, quarantine it,
    or skip it. A judged case's answer can also be kept as a label for `calibrate`. If nothing that blocks was skipped,
    it then blesses.

    \b
    Example:
      promptreg review
    """
    from promptreg import pipeline
    from promptreg.cli import output
    from promptreg.cli.reviewing import Review
    from promptreg.core.errors import ProjectError
    from promptreg.core.formats.run import EXIT_CODES
    from promptreg.last_run import LastRun
    from promptreg.reports.terminal import terminal

    workspace, selection = options.selected(given)
    last = LastRun(workspace.repo, workspace.head.prefix)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        run = last.read().run if last.path.exists() else None
        raise ProjectError(f"`review` asks questions, and there is no terminal here. {_advice_without_terminal(run)}")
    with output.run_options(given) as how:
        run = pipeline.check(workspace, selection, how)
    if run.verdict == "error":
        click.echo(terminal(run, output.look(), advise=False), nl=False)
        sys.exit(EXIT_CODES["error"])
    review = Review(workspace.head, last)
    if not review.decide():
        output.say("Nothing was blessed, since something that blocks was skipped. The next review offers your reasons.")
        sys.exit(EXIT_CODES["fail"])
    workspace, selection = options.selected(given)  # anew, since a quarantine has edited the cases
    with output.run_options(given | {"no_cache": False}) as how:  # it is the reviewed answers that are blessed
        done = pipeline.bless(workspace, selection, how, lambda run: None, accepts=review.accepts)
    output.say_blessed(done)
    review.forget()


def _advice_without_terminal(run: "Run | None") -> str:
    """The sentence that names the `bless` command which accepts all that blocked in the last run, and can be."""
    from promptreg.bless.refusals import acceptable, needs_accept
    from promptreg.core.formats.run import Run
    from promptreg.reports import advice
    from promptreg.reports.causes.next_steps import can_be_blessed
    from promptreg.reports.rows import worst_first

    run = run or Run(verdict="pass")
    ready = {prompt.name: prompt for prompt in run.prompts if can_be_blessed(run, prompt)}
    red = [row for row in worst_first(run) if needs_accept(row.case) and row.prompt.name in ready]
    has_findings = any(map(acceptable, ready.values()))
    is_partly_ready = len(ready) < len(run.prompts)
    if is_partly_ready and not (red or has_findings):
        return "See what to do with `promptreg show --causes`."
    words = [*ready] if is_partly_ready else []
    words += ["--accept", "REASON"]
    if len(red) <= _MOST_NAMED and not has_findings:  # with no --case, the reason covers everything
        for row in red:
            name = f"{row.prompt.name}:{row.case.id}" if len(run.prompts) > 1 else row.case.id
            words += ["--case", name]
    bless = advice.command(run, "bless", *words)
    return f"See what blocks with `promptreg show`, and accept what is intended with `{bless}`."
