"""Finding the repository of a submodule."""

from pathlib import Path

from promptreg.core.errors import ProjectError
from promptreg.git.base import fetched_commit
from promptreg.git.repo import Repo

SUBMODULE_MODE = "160000"  # as git lists a submodule among a commit's files


def checked_out_submodule(repo: Repo, path: str) -> Repo | None:
    """Return the submodule at a path of the working tree, or None if it is not checked out."""
    folder = repo.top / path
    git_dir = repo.ask("rev-parse", "--resolve-git-dir", str(folder / ".git"))
    return _open(folder, repo.top / git_dir) if git_dir else None


def submodule_with_commit(repo: Repo, path: str, commit: str) -> Repo | None:
    """Return a submodule once it has a commit, which is fetched if need be. Raises ProjectError if that fails.

    The result is None if the clone does without this submodule, which is then empty in every tree.
    """
    submodule = checked_out_submodule(repo, path) or _former_submodule(repo, path)
    if submodule and not fetched_commit(submodule, commit):
        raise ProjectError(f"the submodule {path} lacks its commit {commit[:12]}. Run `git fetch` in it.")
    return submodule


def _former_submodule(repo: Repo, path: str) -> Repo | None:
    """Return a submodule that was removed or moved from this path. Git keeps its commits."""
    folder = repo.top / path
    git_dir = repo.git_dir / "modules" / path
    is_left_empty = folder.is_dir() and not any(folder.iterdir())
    if is_left_empty or not (git_dir / "HEAD").is_file():
        return None
    return _open(git_dir, git_dir)


def _open(folder: Path, git_dir: Path) -> Repo:
    """Open a submodule. In a hook, git has set these variables for the outer repository."""
    return Repo(folder, {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": f"{git_dir}/index"})
