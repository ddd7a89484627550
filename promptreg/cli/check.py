import sys
from typing import Any

import click

from promptreg.cli import options


@click.command("check")
@options.selecting
@options.against
@options.shard
@options.calling
@click.option("--blame", is_flag=True, help="Also find the lines that caused a regression.")
@click.option("--coverage", is_flag=True, help="Also list the added instructions that no case guards.")
@options.publishing
def command(**given: Any) -> None:
    """Run the affected cases and compare them with the baseline.

    \b
    Examples:
      promptreg check
      promptreg check order --against 1.2.0 --html report.html
      promptreg check --all --no-cache --json run.json
    """
    from promptreg import pipeline
    from promptreg.cli import output
    from promptreg.formats.run import EXIT_CODES

    if given["shard"] and given["comment"]:
        raise click.UsageError("a shard is part of a verdict. Save it with --json, then use `report --comment`.")
    with output.publishing_failure(given), output.run_options(given) as how:
        run = pipeline.check(*options.selected(given), how)
    output.publish(run, given)
    sys.exit(EXIT_CODES[run.verdict])
