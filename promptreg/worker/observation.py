"""Learning which files the project's code opens, in whichever Python or Node processes it starts.

Each of those begins with a file of `_site/`, which appends to a log: "read", "listed" or "written", a space, an
absolute path and a NUL. Programs in other languages write nothing there, nor does a Python run with -S or -I.
"""

import json
import os
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from promptreg.worker.environment import SITE_FOLDER, environment_for, with_start_up_module


class Opened(NamedTuple):
    """The files that were read, the folders that were listed, and the files that were opened to be written."""

    read: set[str]
    listed: set[str]
    written: set[str]


class Observation:
    """What the processes of one app or model open. `started` is when the first began, by the file system's clock."""

    def __init__(self) -> None:
        self.started: int | None = None
        self._lock = threading.Lock()
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def added_to(self, env: dict[str, str]) -> dict[str, str]:
        """Return an environment whose processes are observed."""
        preload = json.dumps(str(SITE_FOLDER / "observe.cjs"), ensure_ascii=False)
        node_options = f"--require {preload} {env.get('NODE_OPTIONS', '')}".strip()
        return with_start_up_module(env) | {"NODE_OPTIONS": node_options, "PROMPTREG_OBSERVED": str(self._log())}

    def opened(self, top: Path) -> Opened:
        """Return what was opened so far below a folder, by its paths from there. A link counts with its target."""
        opened = Opened(set(), set(), set())
        by_word = opened._asdict()
        real_top = top.resolve()
        for entry in set(self._log().read_bytes().split(b"\0")):
            word, _, name = os.fsdecode(entry).partition(" ")
            for path in (Path(name), Path(os.path.realpath(name))):
                if word in by_word and path.is_relative_to(real_top):
                    by_word[word].add(path.relative_to(real_top).as_posix())
        return opened

    def _log(self) -> Path:
        """Return the log, which is made when it is first needed and lasts as long as this object."""
        with self._lock:
            if self._folder is None:
                self._folder = tempfile.TemporaryDirectory(prefix="promptreg-", ignore_cleanup_errors=True)
                Path(self._folder.name, "opened").touch()
                self.started = os.stat(self._folder.name).st_mtime_ns
            return Path(self._folder.name, "opened")


def observed_environment(folder: Path, home: Path, observation: Observation | None) -> dict[str, str]:
    """Return the environment for the project's code in `folder`, which is observed if there is an `observation`."""
    env = environment_for(folder, home)
    return observation.added_to(env) if observation else env
