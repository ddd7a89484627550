"""`check --watch`: the same command again, each time a file of the repository is saved."""

import contextlib
import itertools
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn

import watchfiles

from promptreg.cli.output import say
from promptreg.planning.workspace import locate
from promptreg.repo.git import Repo
from promptreg.text import listing


def watch(words: Sequence[str], written: Sequence[str]) -> NoReturn:
    """Each run is a process of its own, so it sees today's checks and plugins, and its error does not end the watch.

    `written` are the files that a run writes itself.
    """
    repo = locate(Path())[0]
    own = {Path(name).resolve() for name in written}
    saves = watchfiles.watch(repo.top, rust_timeout=200, yield_on_timeout=True, ignore_permission_denied=True)
    next(saves)  # it is watching from here on, so that a save during the first run counts
    edits = (_edited(repo, (Path(path) for _, path in changes), own) for changes in saves)
    with contextlib.suppress(KeyboardInterrupt):
        for paths in itertools.chain([[]], filter(None, edits)):
            if paths:
                say("", err=True)
                say(f"Changed: {listing(paths, 5)}", err=True)
            subprocess.run([sys.executable, "-P", "-m", "promptreg", *words])
            say("Watching for changes. Ctrl-C stops.", err=True)
    sys.exit(130)


def _edited(repo: Repo, changed: Iterable[Path], own: set[Path]) -> list[str]:
    """Not what git ignores, such as an app's logs, nor the reports and the files that they are first written to."""
    aside = tuple(f".{path.name}." for path in own)
    files = (path for path in changed if not (path in own or path.name.startswith(aside) or path.is_dir()))
    paths = sorted({path.relative_to(repo.top).as_posix() for path in files})
    ignored = paths and repo.ask("-c", "core.quotePath=false", "check-ignore", "--", *paths[:500])
    return sorted(set(paths) - set((ignored or "").split("\n")))
