"""Rerunning a command each time a file of the repository is saved, for `check --watch`."""

import contextlib
import posixpath
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn

import watchfiles

from promptreg.check.planning.workspace import locate
from promptreg.cli import signals
from promptreg.cli.output import say
from promptreg.core.text import listing
from promptreg.git.left_out import without_left_out
from promptreg.git.repo import Repo

_WAKE_MILLISECONDS = 200  # how long watchfiles waits before it yields nothing, which shows that it has started
_MOST_RUNS_IN_A_ROW = 3  # after so many runs that each changed a file, the runs are taken to write it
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
    edits = (_edited(repo, [Path(path) for _, path in changes], reports) for changes in saves)
    writers = _Writers()
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            _run(words)
            paths = writers.saved_by_hand(without_left_out(repo, next(edits)))
            say("Watching for changes. Ctrl-C stops.", err=True)
            while not paths:
                paths = next(edits)
                writers.note_saved_between_runs(paths)
            say("", err=True)
            say(f"Changed: {listing(paths, 5)}", err=True)
    sys.exit(signals.exit_code(signal.SIGINT))


class _Writers:
    """Tells the files that a person saves during a run from those that the run writes, in a program not observed.

    It goes by folders, since a log may have a new name each time.
    """

    def __init__(self) -> None:
        self._by_hand: set[str] = set()
        self._runs_in_a_row: Counter[str] = Counter()

    def note_saved_between_runs(self, paths: list[str]) -> None:
        self._by_hand.update(paths)

    def saved_by_hand(self, paths: list[str]) -> list[str]:
        """Returns those of the files that changed during a run which call for another, and names the rest."""
        doubtful = [path for path in paths if path not in self._by_hand]
        folders = set(map(posixpath.dirname, doubtful))
        self._runs_in_a_row = Counter({folder: self._runs_in_a_row[folder] + 1 for folder in folders})
        written = [path for path in doubtful if self._runs_in_a_row[posixpath.dirname(path)] >= _MOST_RUNS_IN_A_ROW]
        if written:
            remedy = "If the app writes that, have git ignore it. If you saved it, save it again."
            say(f"{listing(written, 5)} changed during the run again, and starts no other. {remedy}", err=True)
        return [path for path in paths if path not in written]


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
