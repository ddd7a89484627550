"""The pre-push hook: its script, and reading what git hands it."""

import os
import textwrap
from collections.abc import Iterable
from pathlib import Path

from promptreg.errors import ProjectError
from promptreg.repo.base import Push
from promptreg.repo.ci import is_commit_id
from promptreg.repo.git import Repo

MARK = "# Written by `promptreg hook install`."
KEPT = "pre-push.before-promptreg"
BESIDE_PRE_COMMIT = "pre-push.legacy"  # pre-commit runs this first, with all of git's input
# The interpreter and the projects live in git's config, so the script is the same on every machine and is safe in a
# hooks folder that is committed or shared between repositories.
RUN = """\
python=$(git config promptreg.python) || exit 0
if [ ! -x "$python" ]; then
    echo "promptreg: $python is gone. Run 'promptreg hook install' again, or push with --no-verify." >&2
    exit 1
fi
"$python" -P -m promptreg hook run "$@"
"""
SHIM = f"""#!/bin/sh
{MARK}
refs=$(cat)
feed() {{ [ -z "$refs" ] || printf '%s\\n' "$refs"; }}
kept="$(dirname "$0")/{KEPT}"
if [ -x "$kept" ]; then
    # Sourced where possible, because hook managers choose what to run by the name in $0.
    if head -n 1 "$kept" | grep -Eq '^#! ?/(usr/)?bin/(env )?sh$'; then
        feed | KEPT="$kept" sh -c '. "$KEPT"' "$0" "$@" || exit
    else
        feed | "$kept" "$@" || exit
    fi
fi
feed | (
{textwrap.indent(RUN, "    ")})
"""


def projects(repo: Repo) -> list[str]:
    """The folders, relative to the top, for which the hook is installed."""
    return (repo.ask("config", "--get-all", "promptreg.project") or "").splitlines()


def hooks_folder(repo: Repo) -> Path:
    return (repo.top / repo.run("rev-parse", "--git-path", "hooks")).resolve()


def is_shim(path: Path) -> bool:
    return path.is_file() and MARK.encode() in (text := path.read_bytes()) and KEPT.encode() in text


def checked_before_pre_commit(repo: Repo) -> list[str]:
    """The projects that the script has dealt with, or will, in a push in which pre-commit runs its own entry too."""
    scripts = (hooks_folder(repo) / name for name in ("pre-push", BESIDE_PRE_COMMIT))
    return projects(repo) if any(is_shim(script) and os.access(script, os.X_OK) for script in scripts) else []


def read_pushes(repo: Repo, remote: str, lines: Iterable[str]) -> list[Push]:
    """The commits that git is about to push. Deletions, notes and tags of blobs have nothing to check."""
    pushes = []
    for line in filter(str.strip, lines):
        fields = line.rsplit(maxsplit=3)  # the local ref is whatever was typed, spaces included
        if len(fields) != 4:
            raise ProjectError(f"the hook expects git's pre-push lines, not: {line.strip()}")
        _, local, remote_ref, over = fields
        if local.strip("0") and not remote_ref.startswith("refs/notes/") and (commit := repo.commit(local)):
            pushes.append(Push(commit, remote, remote_ref, over if is_commit_id(over) else None))
    return [push for push in pushes if not _is_tag_of_published_commit(repo, push)]


def _is_tag_of_published_commit(repo: Repo, push: Push) -> bool:
    """Such a commit was checked when it was pushed, and can no longer be mended."""
    unpublished = ("rev-list", "-1", push.commit, "--not", f"--remotes={push.remote}")
    return push.remote_ref.startswith("refs/tags/") and repo.ask(*unpublished) == ""


def pre_commit_lines() -> list[str]:
    """The pre-commit framework reads git's lines itself, and passes one of them on in the environment."""
    env = os.environ
    # PRE_COMMIT_TO_REF is missing when the root commit is pushed.
    local = env.get("PRE_COMMIT_TO_REF") or env.get("PRE_COMMIT_LOCAL_BRANCH") or "HEAD"
    return [f"- {local} {env.get('PRE_COMMIT_REMOTE_BRANCH', '-')} {env.get('PRE_COMMIT_FROM_REF') or 0}"]
