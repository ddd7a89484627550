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

    planned = pipeline.plan(*options.selected(given))
    if planned is None:
        output.say("No prompt is affected.")
        return
    from promptreg.cli.planview import show_plan

    click.echo(show_plan(planned, output.look()), nl=False)
