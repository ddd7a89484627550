"""The `log` command: listing a prompt's versions."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from promptreg.cli import options

if TYPE_CHECKING:
    from promptreg.baselines.outline import Logged
    from promptreg.project.project import Project


@click.command("log")
@options.prompt
@click.option("--model", metavar="NAME", help="Show the baselines of this model.")
@click.option("--html", metavar="FILE", type=options.OUTPUT_FILE, help="Draw the pass rate and cost of each version.")
def command(prompt: str, model: str | None, html: str | None) -> None:
    """List a prompt's versions, with scores, models and commits.

    \b
    Examples:
      promptreg log order
      promptreg log order --html order.html
    """
    from promptreg.baselines.history import by_version, find_version, logged
    from promptreg.check.planning.workspace import open_project
    from promptreg.cli import output
    from promptreg.core.formats.versions import split_version
    from promptreg.questions.blame.blessed_edits import with_edits
    from promptreg.reports import log as reports

    project = open_project(Path())
    name, version = split_version(prompt)
    entries = logged(project, name, model)
    if not entries:
        name = project.prompt_name(name)  # it may be a file's path, or a mistake
        entries = logged(project, name, model)
    named = by_version(project, entries)
    if version and version not in named:
        find_version(project, name, version, model)  # raises, and names the versions that there are
    entries = with_edits(project, name, entries, version)
    shown = [entry for entry in entries if version in (None, entry.baseline.version)]
    screen = reports.terminal(name, shown, named)
    output.write_reports({"html": html}, screen, {"html": lambda: _page(project, name, entries)})


def _page(project: "Project", name: str, entries: "list[Logged]") -> str:
    """The HTML page that draws the pass rate and the cost of each version."""
    from promptreg.baselines.costs import sample_cost
    from promptreg.baselines.history import one_each
    from promptreg.reports.versions import html

    return html(name, [(entry, sample_cost(project, entry.baseline)) for entry in one_each(project, entries)])
