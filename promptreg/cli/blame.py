"""The `blame` command."""

import sys
from typing import Any

import click

from promptreg.cli import options


@click.command("blame")
@options.prompt
@options.base
@options.tag
@options.model
@options.against
@options.calling
def command(**given: Any) -> None:
    """Find the lines of an edit that caused a regression.

    It checks the prompt (from the cache, after a `check`), then applies parts of the edit to the blessed prompt.
    The exit code is 0 when the search came to an end, whatever it found.

    \b
    Example:
      promptreg blame order
    """
    from promptreg import pipeline
    from promptreg.cli import output
    from promptreg.reports.terminal import show_blame, terminal
    from promptreg.reports.terminal_layout import Screen

    with output.run_options(given | {"blame": True}) as how:
        run = pipeline.check(*options.selected(given), how)
    blames = [prompt.blame for prompt in run.prompts if prompt.blame]
    if not blames:
        click.echo(terminal(run, output.look(), short=True), nl=False)
        output.say("No case is confirmed as regressed, so there is nothing to blame.")
        sys.exit(3 if run.verdict == "error" else 0)
    screen = Screen(output.look())
    show_blame(screen, blames[0])
    click.echo(screen.text(), nl=False)
    sys.exit(0 if blames[0].finished else 3)
