from pathlib import Path
from typing import TYPE_CHECKING

import click

from promptreg.cli import options

if TYPE_CHECKING:
    from promptreg.baselines.history import Blessing


@click.command("log")
@options.prompt
@click.option("--model", metavar="NAME", help="Show the baselines of this model.")
def command(prompt: str, model: str | None) -> None:
    """List a prompt's versions, with scores, models and commits.

    \b
    Example:
      promptreg log order
    """
    from promptreg.baselines.history import find_version, history, versions_of
    from promptreg.cli import output
    from promptreg.formats.versions import split_version
    from promptreg.planning.workspace import open_project
    from promptreg.reports.screen import Screen

    project, (name, version) = open_project(Path()), split_version(prompt)
    if not (blessings := history(project, name, model)):
        blessings = history(project, name := project.prompt_name(name), model)
    if version:
        find_version(project, name, version, model)  # names the versions that there are
    named = versions_of(project, blessings)
    rows = [
        _row(blessing, replaced=blessing.baseline.tested != named[blessing.baseline.version].tested)
        for blessing in blessings
        if version in (None, blessing.baseline.version)
    ]
    if not rows:
        output.say(f"{prompt} was never blessed. Run `promptreg bless {name}`.")
        return
    screen = Screen(output.look())
    screen.table(["version", "passing", "score", "model", "commit", "date", "subject"], rows)
    click.echo(screen.text(), nl=False)


def _row(blessing: "Blessing", *, replaced: bool) -> list[str]:
    baseline, identity = blessing.baseline, blessing.baseline.model
    records = [record for record in baseline.cases.values() if record.status != "watched"]
    return [
        baseline.version + (" (replaced)" if replaced else ""),
        f"{sum(record.status == 'passed' for record in records)}/{len(records)}",
        f"{sum(record.score for record in records) / len(records):.2f}" if records else "–",
        f"{identity.file or identity.served or identity.model or ''} {(identity.sha256 or '')[:12]}".strip(),
        (blessing.commit or "")[:8],
        blessing.date,
        (blessing.subject or "not committed")
        + "".join(
            f" (accepted: {accepted.reason})"
            for accepted in baseline.accepted
            if accepted.version in ("", baseline.version)
        ),
    ]
