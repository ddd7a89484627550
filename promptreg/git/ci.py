"""What a CI system says about the run that it started."""

import json
import os
from typing import Any


def in_ci() -> bool:
    """True if any CI system started this run."""
    return os.environ.get("CI", "").lower() not in ("", "0", "false") or in_github_actions()


def in_github_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def github_event(*keys: str) -> Any:
    """Return a field of the event that started the GitHub workflow, or None. Several keys name a nested field."""
    try:
        with open(os.environ["GITHUB_EVENT_PATH"], "rb") as file:
            value = json.load(file)
    except (KeyError, OSError, ValueError):
        return None
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def default_branch_in_ci() -> str | None:
    """Return the name of the default branch, if GitHub Actions or GitLab CI gives it."""
    return github_event("repository", "default_branch") or os.environ.get("CI_DEFAULT_BRANCH")


def runs_default_branch() -> bool:
    """True if GitHub Actions or GitLab CI started this run for the default branch."""
    default = default_branch_in_ci()
    if not default:
        return False
    on_github = os.environ.get("GITHUB_REF") == f"refs/heads/{default}"
    on_gitlab = os.environ.get("CI_COMMIT_BRANCH") == default
    return on_github or on_gitlab
