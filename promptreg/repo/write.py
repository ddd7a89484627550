"""Writing files so that a crash or a full disk leaves the old ones whole."""

import os
import shutil
from pathlib import Path

from promptreg.errors import ProjectError


def write_files(files: dict[Path, bytes]) -> None:
    """Write every file aside first, and only then move them all into place."""
    staged: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            target = path.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            staged[target] = aside = target.with_name(f".{target.name}.{os.getpid()}.tmp")
            with open(aside, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, aside)
        for path, aside in staged.items():
            aside.replace(path)
    except OSError as error:
        raise ProjectError(f"{path} could not be written: {error.strerror}.") from error
    finally:
        for aside in staged.values():
            aside.unlink(missing_ok=True)


def write_new_files(root: Path, files: dict[str, str]) -> None:
    """Write all of the files, or none when one of them exists."""
    if taken := [name for name in files if os.path.lexists(root / name)]:
        raise ProjectError(f"{', '.join(taken[:5])}: already there, so nothing was written. Choose another place.")
    write_files({root / name: text.encode() for name, text in files.items()})
