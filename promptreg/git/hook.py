"""The pre-push hook: its script, and reading what git hands it."""

import os
import textwrap
from collections.abc import Iterable
from pathlib import Path

from promptreg.core.errors import ProjectError
from promptreg.git.base import Push
from promptreg.git.repo import Repo, is_object_id

MARK = "# Written by `promptreg hook install`."
KEPT = "pre-push.before-promptreg"  # the name under which the user's own hook is kept
BESIDE_PRE_COMMIT = "pre-push.legacy"  # pre-commit runs this first, with all of git's input
# The shell lines that start promptreg. The interpreter and the projects live in git's config, so these lines are the
# same on every machine, and are safe in a hooks folder that is committed or shared between repositories.
START_PROMPTREG = """\
python=$(git config promptreg.python) || exit 0
if [ ! -x "$python" ]; then
    echo "promptreg: $python is gone. Run 'promptreg hook install' again, or push with --no-verify." >&2
    exit 1
fi
"$python" -P -m promptreg hook run "$@"
"""
# The hook's script. It gives git's input first to the hook that was kept, if there is one, and then to promptreg.
SCRIPT = f"""#!/bin/sh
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
{textwrap.indent(START_PROMPTREG, "    ")})
"""


def projects(repo: Repo) -> list[str]:
    """Return the project folders for which the hook is installed, relative to the repository's top."""
    return (repo.ask("config", "--get-all", "promptreg.project") or "").splitlines()


def hooks_folder(repo: Repo) -> Path:
    return (repo.top / repo.run("rev-parse", "--git-path", "hooks")).resolve()


def is_our_script(path: Path) -> bool:
    """True if a file is SCRIPT. An entry in a hook manager's file has the mark too, but does not name the kept hook."""
    if not path.is_file():
        return False
    content = path.read_bytes()
    return MARK.encode() in content and KEPT.encode() in content


def checked_before_pre_commit(repo: Repo) -> list[str]:
    """Return the projects that our own script checks in this push, so that pre-commit's entry can skip them."""
    hooks = hooks_folder(repo)
    for script in (hooks / "pre-push", hooks / BESIDE_PRE_COMMIT):
        if is_our_script(script) and os.access(script, os.X_OK):
            return projects(repo)
    return []


def read_pushes(repo: Repo, remote: str, lines: Iterable[str]) -> list[Push]:
    """Return the pushes that need a check, from the lines that git hands the hook."""
    pushes = []
    for line in lines:
        push = _read_push(repo, remote, line) if line.strip() else None
        if push and not _is_tag_of_published_commit(repo, push):
            pushes.append(push)
    return pushes


def _read_push(repo: Repo, remote: str, line: str) -> Push | None:
    """Read a line "LOCAL_REF LOCAL_ID REMOTE_REF REMOTE_ID". A deletion, a note or the tag of a blob gives None."""
    fields = line.rsplit(maxsplit=3)  # the local ref is whatever was typed, spaces included
    if len(fields) != 4:
        raise ProjectError(f"the hook expects git's pre-push lines, not: {line.strip()}")
    _, local_id, remote_ref, remote_id = fields
    is_deletion = not local_id.strip("0")
    if is_deletion or remote_ref.startswith("refs/notes/"):
        return None
    commit = repo.commit(local_id)
    if not commit:
        return None
    return Push(commit, remote, remote_ref, remote_id if is_object_id(remote_id) else None)


def _is_tag_of_published_commit(repo: Repo, push: Push) -> bool:
    """True if the push only tags a commit that the remote has. That was checked then, and can no longer be mended."""
    if not push.remote_ref.startswith("refs/tags/"):
        return False
    unpublished = repo.ask("rev-list", "-1", push.commit, "--not", f"--remotes={push.remote}")
    return unpublished == ""


def pre_commit_lines() -> list[str]:
    """Return git's input as far as the pre-commit framework passes it on: one line, from the environment."""
    env = os.environ
    # PRE_COMMIT_TO_REF is missing when the root commit is pushed.
    local_id = env.get("PRE_COMMIT_TO_REF") or env.get("PRE_COMMIT_LOCAL_BRANCH") or "HEAD"
    remote_ref = env.get("PRE_COMMIT_REMOTE_BRANCH", "-")
    remote_id = env.get("PRE_COMMIT_FROM_REF") or "0"
    return [f"- {local_id} {remote_ref} {remote_id}"]
