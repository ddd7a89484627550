"""Finding the program that a command names, in the same way on every system."""

import os
import shutil
from pathlib import Path


def find_program(name: str, folder: Path, env: dict[str, str]) -> str:
    """Return the file that a shell in `folder` would run, or the name as it is if there is none.

    By itself, Windows would look in promptreg's folder and PATH, and only for an .exe, while `npm` is npm.cmd.
    """
    if os.path.dirname(name):
        return shutil.which(str(folder / name)) or name
    folders = [str(folder / entry) for entry in os.get_exec_path(env)]
    return shutil.which(name, path=os.pathsep.join(folders)) or name


def is_batch_file(program: str) -> bool:
    """True for a script of Windows, whose shell reads the arguments as its own syntax."""
    return program.lower().endswith((".bat", ".cmd"))
