"""Writing files so that a crash or a full disk leaves the old ones whole."""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from promptreg.core.errors import ProjectError
from promptreg.git import _write


def write_files(files: dict[Path, bytes]) -> None:
    """Write files, each of them whole or not at all. Missing folders are made."""
    problem = _write.replace_files(files, [])
    if problem:
        raise ProjectError(problem)


def write_together(files: dict[Path, bytes], obsolete: list[Path]) -> None:
    """Write some files and delete others, all or none. A process of its own does it, which outlives a kill."""
    if not (files or obsolete):
        return
    command = [sys.executable, "-I", "-S", _write.__file__]
    pipe = subprocess.PIPE
    writer = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
    try:
        problem, _ = writer.communicate(pickle.dumps((files, obsolete)))
    finally:
        with contextlib.suppress(OSError):
            assert writer.stdin
            writer.stdin.close()
        writer.wait()
    if writer.returncode:
        raise ProjectError(os.fsdecode(problem) or "the files could not be written: the writing process was stopped.")


def write_new_files(root: Path, files: Mapping[str, str | bytes]) -> None:
    """Write all of the files, even if promptreg is stopped meanwhile, or none if one of them exists."""
    taken = [name for name in files if os.path.lexists(root / name)]
    if taken:
        raise ProjectError(f"{', '.join(taken[:5])}: already there, so nothing was written. Choose another place.")
    contents = {root / name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
    write_together(contents, obsolete=[])
