"""The `paraphrase` command: drafting rewordings of cases."""

from pathlib import Path

import click

from promptreg.cli import options


@click.command("paraphrase")
@options.prompt
@click.option("--case", "ids", metavar="ID", multiple=True, help="Only this case. Repeatable.")
@click.option("--count", type=click.IntRange(1, 20), default=3, show_default=True, help="Variants for each case.")
@click.option("--model", metavar="NAME", help="The model that writes them. Default: the author.")
def command(prompt: str, ids: tuple[str, ...], count: int, model: str | None) -> None:
    """Draft rewordings of cases into their file, for review.

    Each becomes a relation that expects the same answer, marked as model-written.

    \b
    Example:
      promptreg paraphrase order --case refund --count 3
    """
    from promptreg.authoring.paraphrase import draft
    from promptreg.check.planning.workspace import open_project
    from promptreg.cli.output import say

    project = open_project(Path())
    drafted = draft(project, project.prompt_name(prompt), ids, count, model)
    for case, rewordings in drafted:
        say(f"{case.path}: {case.id}: {case.input}")
        for text in rewordings:
            say(f"  + {text}")
    if drafted:
        say("A model wrote these. Delete any that change the meaning, then run `promptreg bless`.")
    else:
        say("Nothing was drafted: each case has drafts, is in a CSV file, or has no text input.")
