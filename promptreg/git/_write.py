"""Replacing files. As a script, it is the process behind `write_together`, and imports nothing of promptreg."""

import os
import pickle
import shutil
import signal
import sys
from pathlib import Path


def replace_files(files: dict[Path, bytes], obsolete: list[Path]) -> str:
    """Write every file aside first, and only then move them all into place. Return what went wrong, if anything."""
    staged: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            target = path.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            aside = target.with_name(f".{target.name}.{os.getpid()}.tmp")
            staged[target] = aside
            with open(aside, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, aside)
        for path, aside in staged.items():
            aside.replace(path)
        for path in obsolete:
            path.unlink(missing_ok=True)
    except OSError as error:
        return f"{path} could not be written: {error.strerror}."
    finally:
        for aside in staged.values():
            aside.unlink(missing_ok=True)
    return ""


if __name__ == "__main__":
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    try:
        work = pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):  # promptreg was killed before it had said all
        sys.exit(1)
    problem = replace_files(*work)
    if problem:
        sys.stdout.buffer.write(os.fsencode(problem))
        sys.exit(1)
