from pathlib import Path

import click

from promptreg.cli import options


@click.command("log")
@options.prompt
@click.option("--model", metavar="NAME", help="Show the baselines of this model.")
def command(prompt: str, model: str | None) -> None:
    """List a prompt's versions, with scores, models and commits.

    \b
    Example:
      promptreg log order
    """
    from promptreg.baselines.history import history
    from promptreg.cli import output
    from promptreg.planning.workspace import open_project
    from promptreg.project.versions import split_version
    from promptreg.reports.screen import Screen

    project, (name, version) = open_project(Path()), split_version(prompt)
    if not (blessings := history(project, name, model)):
        blessings = history(project, name := project.prompt_name(name), model)
    rows = []
    for baseline, commit, date, subject in blessings:
        records, identity = [one for one in baseline.cases.values() if one.status != "watched"], baseline.model
        passing = f"{sum(one.status == 'passed' for one in records)}/{len(records)}"
        score = f"{sum(one.score for one in records) / len(records):.2f}" if records else "–"
        used = " ".join(
            filter(None, [identity.file or identity.served or identity.model, (identity.sha256 or "")[:12]])
        )
        accepted = "".join(f" (accepted: {one.reason})" for one in baseline.accepted)
        if version in (None, baseline.version):
            rows.append(
                [
                    baseline.version,
                    passing,
                    score,
                    used,
                    (commit or "")[:8],
                    date,
                    (subject or "not committed") + accepted,
                ]
            )
    if not rows:
        output.say(f"{prompt} was never blessed. Run `promptreg bless {name}`.")
        return
    screen = Screen(output.look())
    screen.table(["version", "passing", "score", "model", "commit", "date", "subject"], rows)
    click.echo(screen.text(), nl=False)
