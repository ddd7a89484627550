"""What a CI system says about the run that it started."""

import json
import os
from typing import Any


def in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false") or in_github_actions()


def in_github_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def github_event(*keys: str) -> Any:
    """A field of the event that started the workflow, or None."""
    try:
        with open(os.environ["GITHUB_EVENT_PATH"], "rb") as file:
            value = json.load(file)
    except (KeyError, OSError, ValueError):
        return None
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def told_default_branch() -> str | None:
    return github_event("repository", "default_branch") or os.environ.get("CI_DEFAULT_BRANCH")


def runs_default_branch() -> bool:
    default = told_default_branch()
    env = os.environ
    return bool(default) and (
        env.get("GITHUB_REF") == f"refs/heads/{default}" or env.get("CI_COMMIT_BRANCH") == default
    )


def is_commit_id(text: str | None) -> bool:
    """Git and the forges use an id of zeros for "no commit"."""
    return bool(text and text.strip("0") and all(digit in "0123456789abcdef" for digit in text))
