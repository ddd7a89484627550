"""A git repository, through GitPython's command layer.

GitPython's object layer (`git.Repo`) is not used, because it fails on SHA-256 and reftable repositories.
"""

import functools
import os
import shutil
import subprocess
import threading
from pathlib import Path
from typing import Any, NamedTuple

from promptreg.core.errors import ProjectError

_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",  # never wait for a password
    "GIT_OPTIONAL_LOCKS": "0",  # never lock the index just to look at it
}


class _Ended(NamedTuple):
    """How a git command ended. GitPython makes git write its `message` in English."""

    exit_code: int
    output: str
    message: str


class Repo:
    """The repository that a folder lies in.

    `top` is the top folder of the working tree. Each worktree has its own `git_dir`, and all share `common_dir`.
    `env` has variables for every git command.
    """

    def __init__(self, folder: Path, env: dict[str, str] | None = None) -> None:
        self._git = _git_in(folder, env or {})
        self._blob_lock = threading.Lock()
        ended = self._execute("rev-parse", "--show-toplevel", "--git-common-dir", "--git-dir")
        if ended.exit_code:
            problem = ended.message.removeprefix("fatal: ")
            raise ProjectError(f"{folder}: {problem}. For a new project, run `git init` first.")
        top, common_dir, git_dir = ended.output.split("\n")
        self.top = Path(top).resolve()
        self.common_dir = (folder / common_dir).resolve()
        self.git_dir = (folder / git_dir).resolve()
        self._git = _git_in(self.top, env or {})

    def _execute(self, *args: str, env: dict[str, str] | None = None) -> _Ended:
        exit_code, output, message = self._git.execute(
            ["git", *args], env=env, with_extended_output=True, with_exceptions=False, stdout_as_string=False
        )
        return _Ended(exit_code, os.fsdecode(output), message)

    def run(self, *args: str, env: dict[str, str] | None = None) -> str:
        """Return the output of a git command that must succeed."""
        ended = self._execute(*args, env=env)
        if ended.exit_code:
            raise ProjectError(f"git {args[0]} failed: {ended.message}")
        return ended.output

    def ask(self, *args: str) -> str | None:
        """Return the output of a git command, or None if the command fails."""
        ended = self._execute(*args)
        return None if ended.exit_code else ended.output

    def paths(self, *args: str) -> list[str]:
        """Return the entries that a git command lists with its flag -z."""
        return [path for path in self.run(*args).split("\0") if path]

    def commit(self, revision: str) -> str | None:
        """Return the id of the commit that a revision names, or None if this clone has no such commit."""
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")

    def changed(self, base: str, head: str | None) -> set[str]:
        """Return the paths that differ between two commits. A `head` of None stands for the working tree."""
        diff = ("diff", "--name-only", "--no-renames", "--ignore-submodules=none", "-z")
        if head:
            return set(self.paths(*diff, base, head, "--"))
        untracked = self.paths("ls-files", *self.untracked_flags(), "-z")
        return {*self.paths(*diff, base, "--"), *untracked}

    def untracked_flags(self) -> list[str]:
        """Return the flags with which `git ls-files` lists new files, but for those that are ignored or left out."""
        flags = ["--others", "--exclude-standard"]
        if self.left_out_file.exists():
            flags.append(f"--exclude-from={self.left_out_file}")
        return flags

    @property
    def left_out_file(self) -> Path:
        """The list of files that the project's code writes, in the form of a .gitignore. Only promptreg heeds it."""
        return self.git_dir / "promptreg" / "left-out"

    def blob(self, object_id: str) -> bytes:
        """Return the content of a file that git has stored. Any thread may call this.

        GitPython's `get_object_data` does the same, but it refuses the longer ids of a SHA-256 repository.
        """
        with self._blob_lock:
            process = self._cat_file
            process.stdin.write(f"{object_id}\n".encode())
            process.stdin.flush()
            # Git answers "ID TYPE SIZE", the content and a newline, or else "ID missing".
            header = process.stdout.readline().split()
            if len(header) != 3:
                raise ProjectError(f"git cannot read the object {object_id}. Try `git fetch`.")
            content: bytes = process.stdout.read(int(header[2]))
            process.stdout.read(1)
            return content

    @functools.cached_property
    def _cat_file(self) -> Any:
        """The one process that serves all blobs. GitPython ends it when this object is gone."""
        process = self._git.cat_file("--batch", as_process=True, istream=subprocess.PIPE)
        # Git would hang once its messages filled their pipe, as those of a partial clone's many fetches can.
        messages = os.dup(process.stderr.fileno())
        threading.Thread(target=_discard, args=[messages], daemon=True).start()
        return process

    def from_lfs(self, pointer: bytes) -> bytes | None:
        """Return the file that a Git LFS pointer stands for, which Git LFS fetches if it must.

        The result is None if Git LFS cannot get the file, or is not installed.
        """
        process = self._git.lfs("smudge", as_process=True, istream=subprocess.PIPE, env={"GIT_LFS_SKIP_SMUDGE": "0"})
        content, _ = process.communicate(pointer)
        return None if process.returncode else bytes(content)


def is_object_id(text: str) -> bool:
    """True if a text has the form of a commit's or a blob's id. Git and the forges write only zeros for "none"."""
    is_hexadecimal = all(digit in "0123456789abcdef" for digit in text)
    return is_hexadecimal and text.strip("0") != ""


def _git_in(folder: Path, env: dict[str, str]) -> Any:
    """Return a `git.Git` that runs its commands in a folder."""
    if not shutil.which("git"):
        raise ProjectError("git was not found. Install it and put it on the PATH.")
    if not os.access(folder, os.X_OK):  # GitPython would silently use the current folder instead
        raise ProjectError(f"{folder}: the folder is missing or cannot be opened.")
    try:
        from git import Git  # imported here because the import runs `git version`, and fails if that fails
    except ImportError as error:
        raise ProjectError("git cannot be started. Check that `git version` works.") from error
    git = Git(folder)
    git.update_environment(**_ENVIRONMENT, **env)
    return git


def _discard(descriptor: int) -> None:
    """Read a pipe to its end, and close it."""
    with open(descriptor, "rb", buffering=0) as pipe:
        pipe.read()
