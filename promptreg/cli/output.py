"""A command's output: lines, the progress bar, and report files."""

import contextlib
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from promptreg.core.redact import scrub
from promptreg.git.ci import in_ci
from promptreg.git.write import write_files
from promptreg.pipeline import Options
from promptreg.reports.advice import from_folder
from promptreg.reports.escape import for_log, one_line
from promptreg.reports.terminal_layout import Look

if TYPE_CHECKING:
    from promptreg.engine.scheduler import Progress

Renderers = Mapping[str, Callable[[], str | bytes]]  # what makes each kind of report, by the name of its option
STANDARD_OUTPUT = "-"  # in place of a file's name
_LOG_WIDTH = 140  # columns, where there is no terminal to measure, as in a CI log


def look() -> Look:
    """The width and colouring that suit standard output."""
    width = shutil.get_terminal_size((_LOG_WIDTH, 0)).columns
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return Look(width, colour, _folder())


def _folder() -> str:
    """The folder given with -C, or an empty text."""
    context = click.get_current_context(silent=True)
    return context.meta.get("folder", "") if context else ""


def say(text: str, *, err: bool = False) -> None:
    """Prints one line, with secrets removed and with nothing in it that a terminal or a CI log would act on."""
    text = from_folder(text, _folder())
    click.echo(for_log(one_line(scrub(text))), err=err)


def say_blessed(done: list[str]) -> None:
    for line in done:
        say(f"Blessed {line}")
    say("Review the diff and commit it." if done else "Nothing to bless: no baseline is affected or stale.")


@contextlib.contextmanager
def progress_bar() -> Iterator["Progress | None"]:
    """A progress bar, as the function that updates it. It is drawn only in a terminal, while calls are under way."""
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
            if done < total:
                bar.start()
            else:
                bar.stop()

    try:
        yield update
    finally:
        bar.stop()


@contextlib.contextmanager
def run_options(given: dict[str, Any], *, in_hook: bool = False) -> Iterator[Options]:
    """The pipeline's options for a command, with a progress bar that lasts as long as the `with` block."""
    with progress_bar() as progress:
        yield Options(
            cache=not given.get("no_cache"),
            max_calls=given.get("max_calls"),
            fail_fast=given.get("fail_fast", False),
            blame=given.get("blame", False),
            fix=given.get("fix", False),
            coverage=given.get("coverage", False),
            say=lambda text: say(text, err=True),
            enforce_bless=in_hook or in_ci(),
            progress=progress,
        )


def as_json(result: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(result), indent=1) + b"\n"


def write_reports(given: dict[str, Any], screen: str, renderers: Renderers) -> None:
    """Prints the terminal's report, and writes each other that was asked for.

    If one of those takes standard output, the terminal's report goes to standard error.
    """
    paths = {name: given[name] for name in renderers if given.get(name)}
    click.echo(screen, nl=False, err=STANDARD_OUTPUT in paths.values())
    for name, path in paths.items():
        content = renderers[name]()
        if isinstance(content, str):
            content = content.encode()
        if path == STANDARD_OUTPUT:
            click.echo(content, nl=False)
        elif os.path.exists(path) and not os.path.isfile(path):  # such as /dev/null, which must not be replaced
            Path(path).write_bytes(content)
        else:
            write_files({Path(path): content})


def write_documents(given: dict[str, Any], report: Any, result: object) -> None:
    """Prints a result, and writes it for --json, --markdown and --html.

    `report` is the module that draws this kind of result, with its functions `terminal`, `markdown` and `html`.
    """
    renderers: Renderers = {
        "json": lambda: as_json(result),
        "markdown": lambda: report.markdown(result),
        "html": lambda: report.html(result),
    }
    write_reports(given, report.terminal(result, look()), renderers)
