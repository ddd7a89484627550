"""Publishing a run: to the terminal, to report files, to GitHub Actions and to the pull request."""

import contextlib
import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from msgspec import structs

from promptreg.check.planning.workspace import locate
from promptreg.cli.output import STANDARD_OUTPUT, Renderers, as_json, look, say, write_reports
from promptreg.core.errors import ProjectError, explain
from promptreg.core.formats.run import Note, Run
from promptreg.core.redact import scrub
from promptreg.git.ci import in_github_actions
from promptreg.last_run import LastRun
from promptreg.reports import actions
from promptreg.reports.causes import with_causes
from promptreg.reports.escape import for_log, one_line
from promptreg.reports.terminal import terminal

_JOB_SUMMARY_BYTES = 1_000_000  # GitHub drops a summary of more than 1 MiB


def publish(run: Run, given: dict[str, Any], *, quiet: bool = False, folder: str = "") -> None:
    """Sends a run wherever the options ask. With `quiet`, the terminal gets no report.

    `folder` leads to the project, if the reader is outside it. CI and the pull request are told even if a file cannot
    be written.
    """
    renderers: Renderers = {
        "json": lambda: as_json(run),
        "markdown": lambda: _markdown(run),
        "junit": lambda: _junit(run),
        "html": lambda: _html(run),
    }
    reader = look()._replace(folder=posixpath.join(look().folder, folder).rstrip("/"))
    try:
        write_reports(given, "" if quiet else terminal(run, reader), renderers)
    finally:
        if in_github_actions():
            is_output_taken = any(given.get(name) == STANDARD_OUTPUT for name in renderers)
            _tell_actions(run, on_stderr=is_output_taken)
        if given.get("comment"):
            _comment(run, given.get("pr"))


@contextlib.contextmanager
def publishing_failure(given: dict[str, Any], *, as_last_run: bool = False) -> Iterator[None]:
    """Publishes an error that breaks a run off, so that no earlier green comment or report is left standing.

    With `as_last_run`, the error also replaces the run that `show` would show.
    """
    try:
        yield
    except click.ClickException:
        raise
    except Exception as error:
        problem, code = explain(error)
        note = Note(level="error", kind="files" if code == ProjectError.exit_code else "stopped", text=scrub(problem))
        run = with_causes(Run(verdict="error", model=given.get("model"), notes=[note]))
        with contextlib.suppress(ProjectError):
            repo, prefix = locate(Path())
            run = structs.replace(run, project=prefix)
            last = LastRun(repo, prefix)
            if as_last_run and last.path.exists():
                last.keep(run, None)
        publish(run, given, quiet=True)
        raise


# Each kind of report is imported only when it is asked for, since most runs ask for none.


def _markdown(run: Run) -> str:
    from promptreg.reports.markdown import markdown

    return markdown(run)


def _junit(run: Run) -> str:
    from promptreg.reports.junit import junit

    return junit(run)


def _html(run: Run) -> str:
    from promptreg.cli.page import run_page

    return run_page(run)


def _tell_actions(run: Run, *, on_stderr: bool) -> None:
    """Gives GitHub Actions the annotations, the job's summary and the action's outputs."""
    from promptreg.reports.markdown import markdown

    for line in actions.annotations(run):
        click.echo(line, err=on_stderr)
    summary_path = os.environ.get("GITHUB_STEP_SUMMARY")
    if summary_path:
        with open(summary_path, "a", encoding="utf-8") as file:
            file.write(markdown(run, _JOB_SUMMARY_BYTES))
    outputs_path = os.environ.get("GITHUB_OUTPUT")
    if outputs_path:
        with open(outputs_path, "a", encoding="utf-8") as file:
            file.write(actions.outputs(run))


def _comment(run: Run, number: int | None) -> None:
    """Posts the report to the pull request. A failure is only a warning, so the exit code stays the verdict's."""
    from promptreg.reports.forges.api import ForgeError
    from promptreg.reports.forges.comment import post_comment

    try:
        say(post_comment(run, number), err=True)
    except ForgeError as error:
        problem = scrub(f"The comment was not posted: {error}")
        if in_github_actions():
            click.echo(actions.warning(problem), err=True)
        else:
            click.echo(for_log(one_line(f"warning: {problem}")), err=True)
