"""The `coverage` command: finding the instructions that no case guards."""

import sys
from typing import Any

import click

from promptreg.cli import options


@click.command("coverage")
@options.prompts
@options.tag
@options.model
@click.option(
    "--min", "least", metavar="SHARE", type=click.FloatRange(0, 1), help="Exit 1 if a smaller share is guarded."
)
@options.calling
@options.documents
def command(**given: Any) -> None:
    """Show which instructions no case would miss.

    It deletes each sentence, list item and example, and sees whether a case gets worse. It first says how many calls
    that takes.

    \b
    Examples:
      promptreg coverage order
      promptreg coverage --min 0.8 --html coverage.html
    """
    from promptreg import pipeline
    from promptreg.cli import output
    from promptreg.core.formats.run import EXIT_CODES
    from promptreg.questions.coverage import report
    from promptreg.questions.coverage.run import coverable, coverage

    workspace, selection = options.selected(given | {"everything": True})
    if selection.against:
        raise click.UsageError("coverage is of the prompt as it stands. Leave out the version.")
    planned = pipeline.plan(workspace, selection)
    assert planned
    prompts, notes = coverable(planned)
    for prompt in prompts:
        output.say(prompt.announcement(len(prompt.instructions.all)), err=True)
    with output.run_options(given) as how:
        result = pipeline.answer(workspace.head, how, lambda engine: coverage(engine, prompts, notes, given["least"]))
    output.write_documents(given, report, result)
    sys.exit(EXIT_CODES[result.verdict])
