"""The pre-push hook: installing it, and reading what git hands it."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from promptreg.errors import ProjectError
from promptreg.repo.base import Push
from promptreg.repo.ci import is_commit_id
from promptreg.repo.git import Repo
from promptreg.repo.write import write_files

MARK = "# Written by `promptreg hook install`."
KEPT = "pre-push.before-promptreg"
# The interpreter and the projects live in git's config, so the script is the same on every machine and is safe in a
# hooks folder that is committed or shared between repositories.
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
python=$(git config promptreg.python) || exit 0
if [ ! -x "$python" ]; then
    echo "promptreg: $python is gone. Run 'promptreg hook install' again, or push with --no-verify." >&2
    exit 1
fi
feed | "$python" -P -m promptreg hook run "$@"
"""


def projects(repo: Repo) -> list[str]:
    """The folders, relative to the top, for which the hook is installed."""
    return (repo.ask("config", "--get-all", "promptreg.project") or "").splitlines()


def _hook_path(repo: Repo) -> Path:
    return repo.top / repo.run("rev-parse", "--git-path", "hooks") / "pre-push"


def _is_ours(path: Path) -> bool:
    return path.is_file() and MARK.encode() in path.read_bytes()


def install(repo: Repo, project: str, config_name: str) -> Path:
    path = _hook_path(repo)
    if os.path.lexists(path) and not _is_ours(path):
        if os.path.lexists(kept := path.with_name(KEPT)):
            raise ProjectError(f"{path} and {kept} both exist. Merge them into one, then install again.")
        path.rename(kept)
    write_files({path: SHIM.encode()})
    path.chmod(0o755)
    repo.run("config", "promptreg.python", sys.executable)
    for moved in [folder for folder in projects(repo) if not (repo.top / folder / config_name).exists()]:
        repo.run("config", "--fixed-value", "--unset-all", "promptreg.project", moved)
    if (project or ".") not in projects(repo):
        repo.run("config", "--add", "promptreg.project", project or ".")
    return path


def uninstall(repo: Repo, project: str) -> bool:
    """Whether there was anything to remove. The script stays while another project uses it."""
    listed = repo.ask("config", "--fixed-value", "--unset-all", "promptreg.project", project or ".") is not None
    path = _hook_path(repo)
    if projects(repo) or not _is_ours(path):
        return listed
    repo.ask("config", "--unset", "promptreg.python")
    path.unlink()
    if os.path.lexists(kept := path.with_name(KEPT)):
        kept.rename(path)
    return True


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
