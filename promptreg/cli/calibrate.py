"""The `calibrate` command: holding the judge against answers whose verdict is known."""

import sys
from pathlib import Path
from typing import Any

import click

from promptreg.cli import options


@click.command("calibrate")
@options.prompts
@click.option("--judge", "judges", metavar="NAME", multiple=True, help="Judge with this model instead. Repeatable.")
@click.option(
    "--min",
    "least",
    metavar="SHARE",
    type=click.FloatRange(0, 1),
    help="Exit 1 if a judge catches a lower share of the bad answers, or passes a lower share of the good ones.",
)
@options.calling
@options.documents
def command(**given: Any) -> None:
    """Measure the judge on labelled answers.

    It scores the answers under each case's `labelled` with that case's checks, and calls only the judge. It first says
    how many calls that takes. The exit code is 0 unless --min is missed, and 3 if an answer could not be scored.

    \b
    Examples:
      promptreg calibrate
      promptreg calibrate support --judge strong --judge cheap --min 0.9
    """
    from promptreg import pipeline
    from promptreg.check.planning.workspace import open_project
    from promptreg.cli import output
    from promptreg.core.formats.run import EXIT_CODES
    from promptreg.questions.calibrate import report
    from promptreg.questions.calibrate.labels import plan_exam
    from promptreg.questions.calibrate.run import calibrate
    from promptreg.questions.calibrate.trust import DEFAULT_BAR

    head = open_project(Path())
    exam = plan_exam(head, given["prompts"], given["judges"])
    least = given["least"]
    output.say(exam.announcement, err=True)
    with output.run_options(given) as how:
        result = pipeline.answer(head, how, lambda engine: calibrate(engine, exam, least or DEFAULT_BAR))
    output.write_documents(given, report, result)
    if any(judge.verdict == "error" for judge in result.judges):
        sys.exit(EXIT_CODES["error"])
    lowest = min(share or 0 for judge in result.judges for share in (judge.bad_caught, judge.good_passed))
    if least and lowest < least:
        output.say(f"The lowest share, {lowest:.1%}, is below --min {least:g}.", err=True)
        sys.exit(EXIT_CODES["fail"])
