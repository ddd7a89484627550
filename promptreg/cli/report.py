"""The `report` command: merging and publishing saved runs."""

import sys
from pathlib import Path
from typing import Any

import click

from promptreg.cli import options


@click.command("report")
@click.argument("runs", metavar="RUN.json...", nargs=-1, required=True, type=options.INPUT_FILE)
@options.publishing
def command(**given: Any) -> None:
    """Merge saved runs or shards into one verdict, and write or post it.

    \b
    Examples:
      promptreg report run.json --html report.html
      promptreg report shard-*.json --comment
    """
    from promptreg.cli.publish import publish, publishing_failure
    from promptreg.core.formats.run import EXIT_CODES, read_run
    from promptreg.core.schema import CONFIG_NAME
    from promptreg.gate.shards import merge
    from promptreg.reports.causes import with_causes

    with publishing_failure({"comment": given["comment"], "pr": given["pr"]}):
        run = with_causes(merge([read_run(path) for path in given["runs"]]))
    is_above_project = Path(run.project, CONFIG_NAME).is_file()
    publish(run, given, folder=run.project if is_above_project else "")
    sys.exit(EXIT_CODES[run.verdict])
