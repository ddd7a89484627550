"""The environment variables with which the project's code is run."""

import os
from pathlib import Path

# Git exports these inside a hook, and they would point the code's own git commands at the wrong tree.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
SITE_FOLDER = Path(__file__).with_name("_site")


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
    env["PROMPTREG_TOP"] = str(top)
    env["PROMPTREG_CHECKOUT"] = os.path.normpath(folder / os.path.relpath(top, home))
    if (home / ".venv").exists() or (top / ".venv").exists():
        env["UV_NO_SYNC"] = "1"  # or `uv run` would install the checkout into the working tree's environment
    return with_start_up_module(env)


def with_start_up_module(env: dict[str, str]) -> dict[str, str]:
    """Return an environment in which every Python starts with `_site/sitecustomize.py`."""
    folders = env["PYTHONPATH"].split(os.pathsep) if env.get("PYTHONPATH") else []
    others = [folder for folder in folders if folder != str(SITE_FOLDER)]
    return env | {"PYTHONPATH": os.pathsep.join([str(SITE_FOLDER), *others])}


def _top_of_repository(home: Path) -> Path | None:
    for folder in (home, *home.parents):
        if (folder / ".git").exists():
            return folder
    return None
