"""The `audit` command: listing weak cases and stale baselines."""

from pathlib import Path
from typing import Any

import click

from promptreg.cli import options


@click.command("audit")
@click.argument("targets", metavar="[PROMPT | RUN.json]...", nargs=-1)
@click.option("--markdown", metavar="FILE", type=options.OUTPUT_FILE, help="Write the review list as Markdown.")
@click.option("--csv", metavar="FILE", type=options.OUTPUT_FILE, help="Write the review list as CSV.")
def command(**given: Any) -> None:
    """List weak cases and stale baselines, with what to do.

    It reads the baselines' history, and any saved runs, such as those on other models. It calls no model.

    \b
    Examples:
      promptreg audit
      promptreg audit small-model.json --csv review.csv
    """
    from promptreg.authoring import audit_reports
    from promptreg.authoring.audit import audit
    from promptreg.check.planning.workspace import open_project
    from promptreg.cli import output
    from promptreg.core.formats.run import read_run

    project = open_project(Path())
    runs = [read_run(Path(target)) for target in given["targets"] if target.endswith(".json")]
    names = [project.prompt_name(target) for target in given["targets"] if not target.endswith(".json")]
    findings = audit(project, names, runs)
    output.write_reports(
        given,
        audit_reports.terminal(findings, output.look()),
        {"markdown": lambda: audit_reports.markdown(findings), "csv": lambda: audit_reports.spreadsheet(findings)},
    )
