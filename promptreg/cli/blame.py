"""The `blame` command."""

import sys
from typing import Any

import click
from msgspec import structs

from promptreg.cli import options


@click.command("blame")
@options.prompt
@options.base
@options.tag
@options.case
@options.model
@options.against
@options.calling
def command(**given: Any) -> None:
    """Find the commit and the lines that broke a case.

    It checks the prompt (from the cache, after a `check`), then applies parts of the edit to the blessed prompt.
    If a case fails and this change did not break it, it searches the commits that changed the prompt or app.
    The exit code is 0 when the search came to an end, whatever it found.

    \b
    Examples:
      promptreg blame order
      promptreg blame order --case refund
    """
    from promptreg import pipeline
    from promptreg.cli import output
    from promptreg.core.errors import EvaluationError
    from promptreg.reports.advice import command as command_line
    from promptreg.reports.terminal import show_blame, terminal
    from promptreg.reports.terminal_layout import Screen

    with output.run_options(given) as how:
        run = pipeline.check(*options.selected(given), structs.replace(how, blame=True, blame_history=True))
    blames = [prompt.blame for prompt in run.prompts if prompt.blame]
    if not blames:
        click.echo(terminal(run, output.look(), short=True), nl=False)
        if run.verdict == "error":
            output.say("The check could not be evaluated, so no line was looked for.")
            sys.exit(EvaluationError.exit_code)
        output.say("No case fails or is confirmed as regressed, so there is nothing to blame.")
        return
    screen = Screen(output.look())
    show_blame(screen, blames[0])
    click.echo(screen.text(), nl=False)
    if run.verdict == "error":
        output.say(
            f"The check could not evaluate everything. `{command_line(run, 'check', given['prompt'])}` says why."
        )
    if run.verdict == "error" or not blames[0].finished:
        sys.exit(EvaluationError.exit_code)
