"""Showing progress, and sending a run to the terminal, to files, to CI and to the pull request."""

import contextlib
import functools
import os
import pkgutil
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from promptreg.errors import ProjectError, explain
from promptreg.formats.run import Note, Run
from promptreg.last_run import LastRun
from promptreg.pipeline import Options
from promptreg.planning.workspace import locate
from promptreg.redact import scrub
from promptreg.repo.ci import in_ci, in_github_actions
from promptreg.repo.write import write_files
from promptreg.reports import actions
from promptreg.reports.advice import from_folder
from promptreg.reports.escape import for_log, one_line
from promptreg.reports.screen import Look
from promptreg.reports.terminal import terminal

if TYPE_CHECKING:
    from promptreg.engine.scheduler import Progress

_STEP_SUMMARY_BYTES = 1_000_000


def look() -> Look:
    is_terminal = sys.stdout.isatty()
    return Look(shutil.get_terminal_size((140, 0)).columns, is_terminal and not os.environ.get("NO_COLOR"), _folder())


def _folder() -> str:
    """That of `-C`."""
    context = click.get_current_context(silent=True)
    return context.meta.get("folder", "") if context else ""


def say(text: str, *, err: bool = False) -> None:
    click.echo(for_log(one_line(scrub(from_folder(text, _folder())))), err=err)


def say_blessed(done: list[str]) -> None:
    for line in done:
        say(f"Blessed {line}")
    say("Review the diff and commit it." if done else "Nothing to bless: no baseline is affected or stale.")


@contextlib.contextmanager
def progress_bar() -> Iterator["Progress | None"]:
    """Drawn only in a terminal, and only while calls are under way."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = ("{task.description}", progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True)
    lock = threading.Lock()
    task = bar.add_task("")

    def update(stage: str, done: int, total: int) -> None:
        with lock:
            bar.update(task, description=stage, completed=done, total=total)
            (bar.start if done < total else bar.stop)()

    try:
        yield update
    finally:
        bar.stop()


@contextlib.contextmanager
def run_options(given: dict[str, Any], *, in_hook: bool = False) -> Iterator[Options]:
    with progress_bar() as progress:
        yield Options(
            cache=not given.get("no_cache"),
            max_calls=given.get("max_calls"),
            blame=given.get("blame", False),
            coverage=given.get("coverage", False),
            say=functools.partial(say, err=True),
            enforce_bless=in_hook or in_ci(),
            progress=progress,
        )


def as_json(result: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(result), indent=1) + b"\n"


def write_reports(given: dict[str, Any], screen: str, renderers: Mapping[str, Callable[[], str | bytes]]) -> None:
    """Show the terminal's report and write each that was asked for. One of them may take standard output."""
    wanted = {name: path for name in renderers if (path := given.get(name))}
    click.echo(screen, nl=False, err="-" in wanted.values())
    for name, path in wanted.items():
        content = renderers[name]()
        content = content.encode() if isinstance(content, str) else content
        if path == "-":
            click.echo(content, nl=False)
        elif os.path.exists(path) and not os.path.isfile(path):  # such as /dev/null, which must not be replaced
            Path(path).write_bytes(content)
        else:
            write_files({Path(path): content})


def write_documents(given: dict[str, Any], report: Any, result: object) -> None:
    """`report` is the module that draws this kind of result."""
    renderers = {name: functools.partial(getattr(report, name), result) for name in ("markdown", "html")}
    write_reports(given, report.terminal(result, look()), {"json": lambda: as_json(result), **renderers})


def _report(name: str, run: Run, *args: int) -> str:
    text: str = pkgutil.resolve_name(f"promptreg.reports.{name}:{name}")(run, *args)
    return text


def publish(run: Run, given: dict[str, Any], *, quiet: bool = False) -> None:
    renderers: dict[str, Callable[[], str | bytes]] = {"json": lambda: as_json(run)}
    renderers |= {name: functools.partial(_report, name, run) for name in ("markdown", "junit")}
    renderers["html"] = lambda: pkgutil.resolve_name("promptreg.cli.page:run_page")(run)
    try:
        write_reports(given, "" if quiet else terminal(run, look()), renderers)
    finally:
        if in_github_actions():
            _tell_actions(run, on_stderr="-" in map(given.get, renderers))
        if given.get("comment"):
            _comment(run, given.get("pr"))


def _tell_actions(run: Run, *, on_stderr: bool) -> None:
    for line in actions.annotations(run):
        click.echo(line, err=on_stderr)
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if path:
        with open(path, "a", encoding="utf-8") as file:
            file.write(_report("markdown", run, _STEP_SUMMARY_BYTES))
    path = os.environ.get("GITHUB_OUTPUT")
    if path:
        with open(path, "a", encoding="utf-8") as file:
            file.write(actions.outputs(run))


def _comment(run: Run, number: int | None) -> None:
    from promptreg.forges.api import ForgeError
    from promptreg.forges.comment import post_comment

    try:
        say(post_comment(run, number), err=True)
    except ForgeError as error:
        problem = scrub(f"The comment was not posted: {error}")
        click.echo(
            actions.warning(problem) if in_github_actions() else for_log(one_line(f"warning: {problem}")), err=True
        )


@contextlib.contextmanager
def publishing_failure(given: dict[str, Any], *, as_last_run: bool = False) -> Iterator[None]:
    """A run that breaks off is published too, so that no earlier green comment or report is left standing."""
    try:
        yield
    except click.ClickException:
        raise
    except Exception as error:
        problem, code = explain(error)
        note = Note(level="error", kind="files" if code == ProjectError.exit_code else "stopped", text=scrub(problem))
        run = Run(verdict="error", model=given.get("model"), notes=[note])
        with contextlib.suppress(ProjectError):
            repo, prefix = locate(Path())
            run = msgspec.structs.replace(run, project=prefix)
            last = LastRun(repo, prefix)
            if as_last_run and last.path.exists():
                last.keep(run, None)
        publish(run, given, quiet=True)
        raise
