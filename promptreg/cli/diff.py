"""The `diff` command: showing what a check would run."""

from typing import Any

import click

from promptreg.cli import options


@click.command("diff")
@options.selecting
@options.against
@options.shard
def command(**given: Any) -> None:
    """Show what changed, which cases would run, and the cost.

    It calls no model.

    \b
    Examples:
      promptreg diff
      promptreg diff order@1.2.0
    """
    from promptreg import pipeline
    from promptreg.cli import output

    workspace, selection = options.selected(given)
    planned = pipeline.plan(workspace, selection)
    if planned is None:
        output.say("No prompt is affected.")
        return
    from promptreg.cli.planview import show_plan

    click.echo(show_plan(planned, output.look()), nl=False)
