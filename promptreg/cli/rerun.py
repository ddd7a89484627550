"""Rerunning a command each time a file of the repository is saved, for `check --watch`."""

import contextlib
import signal
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn

import watchfiles

from promptreg.check.planning.workspace import locate
from promptreg.cli import signals
from promptreg.cli.output import say
from promptreg.core.text import listing
from promptreg.git.repo import Repo

_WAKE_MILLISECONDS = 200  # how long watchfiles waits before it yields nothing, which shows that it has started
_MOST_ASKED = 500  # paths in one question to git, which keeps its command line within the system's limit


def rerun_on_save(words: Sequence[str], written: Sequence[str]) -> NoReturn:
    """Runs promptreg with these words, now and after each save, until Ctrl-C.

    `written` are the files that a run writes itself, which start no new run.
    """
    repo, _ = locate(Path())
    reports = {Path(name).resolve() for name in written}
    saves = watchfiles.watch(
        repo.top, rust_timeout=_WAKE_MILLISECONDS, yield_on_timeout=True, ignore_permission_denied=True
    )
    next(saves)  # saves are noticed from here on, so one during the first run counts
    with contextlib.suppress(KeyboardInterrupt):
        _run(words)
        for changes in saves:
            paths = _edited(repo, [Path(path) for _, path in changes], reports)
            if paths:
                say("", err=True)
                say(f"Changed: {listing(paths, 5)}", err=True)
                _run(words)
    sys.exit(signals.exit_code(signal.SIGINT))


def _run(words: Sequence[str]) -> None:
    """Runs promptreg in a process of its own, which sees today's checks and plugins, and whose error ends only it."""
    process = subprocess.Popen([sys.executable, "-P", "-m", "promptreg", *words])
    try:
        process.wait()
    except SystemExit:  # SIGTERM or SIGHUP. Unlike Ctrl-C, it may have reached this process alone.
        process.terminate()
        raise
    finally:
        process.wait()  # it is never killed, since it has its own checkouts to remove
    say("Watching for changes. Ctrl-C stops.", err=True)


def _edited(repo: Repo, changed: Iterable[Path], reports: set[Path]) -> list[str]:
    """The changed files that call for a new run, by their paths in the repository.

    It leaves out what git ignores, such as an app's logs, and the reports with the files they are first written to.
    """
    unfinished = tuple(f".{report.name}." for report in reports)
    paths = set()
    for path in changed:
        is_report = path in reports or path.name.startswith(unfinished)
        if not is_report and not path.is_dir():
            paths.add(path.relative_to(repo.top).as_posix())
    if not paths:
        return []
    ignored = repo.ask("-c", "core.quotePath=false", "check-ignore", "--", *sorted(paths)[:_MOST_ASKED]) or ""
    return sorted(paths - set(ignored.split("\n")))
