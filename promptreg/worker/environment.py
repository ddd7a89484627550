"""The environment variables with which the project's code is run."""

import os
from pathlib import Path

# Git exports these inside a hook, and they would point the code's own git commands at the wrong tree.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_SITE_FOLDER = Path(__file__).with_name("_site")


def environment_for(folder: Path, home: Path) -> dict[str, str]:
    """Return the environment for the project's code in `folder`.

    `home` is the project's folder in the working tree. Any other `folder` is in a commit's checkout. There, every
    Python starts with `_site/sitecustomize.py`, which makes it import the repository's modules from that checkout.
    """
    env = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    if folder == home:
        return env
    top = _top_of_repository(home)
    if top is None:
        return env
    python_path = [str(_SITE_FOLDER)]
    if env.get("PYTHONPATH"):
        python_path.append(env["PYTHONPATH"])
    env["PYTHONPATH"] = os.pathsep.join(python_path)
    env["PROMPTREG_TOP"] = str(top)
    env["PROMPTREG_CHECKOUT"] = os.path.normpath(folder / os.path.relpath(top, home))
    return env


def _top_of_repository(home: Path) -> Path | None:
    for folder in (home, *home.parents):
        if (folder / ".git").exists():
            return folder
    return None
