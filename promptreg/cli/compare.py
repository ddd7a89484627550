"""The `compare` command: setting models or versions side by side."""

import sys
from typing import Any

import click

from promptreg.cli import options


@click.command("compare")
@options.prompts
@click.option("--model", "models", metavar="NAME", multiple=True, help="A model of the config, as a side. Repeatable.")
@click.option(
    "--at",
    "places",
    metavar="REF_OR_VERSION",
    multiple=True,
    help="A version or a commit, as a side; . is the working tree. Repeatable.",
)
@click.option(
    "--margin",
    metavar="SHARE",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.05,
    show_default=True,
    help="How much lower a pass rate may be and still count as no worse.",
)
@options.tag
@options.case
@options.calling
@options.documents
def command(**given: Any) -> None:
    """Compare models or versions on today's cases.

    The first side is the reference, and each prompt gets its own verdict. No baseline is written. The exit code is 0
    whatever is found, and 3 if a side could not be evaluated.

    \b
    Examples:
      promptreg compare --model default --model cheap
      promptreg compare order --at 1.2.0 --at . --html compare.html
    """
    from promptreg import pipeline
    from promptreg.cli import output
    from promptreg.core.formats.run import EXIT_CODES
    from promptreg.questions.compare import report
    from promptreg.questions.compare.run import compare
    from promptreg.questions.compare.sides import plan_sides

    workspace, selection = options.selected(given)
    if selection.against:
        raise click.UsageError("name the versions with --at.")
    sides = plan_sides(workspace, selection, given["models"], given["places"])
    with output.run_options(given) as how:
        result = pipeline.answer(workspace.head, how, lambda engine: compare(engine, sides, given["margin"]))
    output.write_documents(given, report, result)
    has_error = any(note.level == "error" for note in result.notes)
    sys.exit(EXIT_CODES["error"] if has_error else 0)
