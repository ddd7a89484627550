"""A repository, through the git program."""

import functools
import os
import shutil
import subprocess
import threading
import weakref
from pathlib import Path
from typing import Any

from promptreg.errors import ProjectError

# Git's messages are matched and shown in English. It must never wait for a password, or take a lock just to look.
_SETTINGS = {"LANGUAGE": "C", "LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}


class Repo:
    def __init__(self, folder: Path) -> None:
        if not shutil.which("git"):
            raise ProjectError("git was not found. Install it and put it on the PATH.")
        self.top = folder
        self._lock = threading.Lock()
        code, out, problem = self._execute("rev-parse", "--show-toplevel", "--git-common-dir", "--git-dir")
        if code:
            raise ProjectError(f"{folder}: {problem.removeprefix('fatal: ')}. For a new project, run `git init` first.")
        top, common, own = out.split("\n")
        self.top = Path(top).resolve()
        self.common_dir = (folder / common).resolve()
        self.git_dir = (folder / own).resolve()  # each worktree has its own

    def _execute(self, *args: str, env: dict[str, str] | None = None) -> tuple[int, str, str]:
        env = os.environ | _SETTINGS | (env or {})
        done = subprocess.run(["git", *args], cwd=self.top, env=env, stdin=subprocess.DEVNULL, capture_output=True)
        out, problem = (os.fsdecode(stream.removesuffix(b"\n")) for stream in (done.stdout, done.stderr))
        return done.returncode, out, problem

    def run(self, *args: str, env: dict[str, str] | None = None) -> str:
        code, out, problem = self._execute(*args, env=env)
        if code:
            raise ProjectError(f"git {args[0]} failed: {problem}")
        return out

    def ask(self, *args: str) -> str | None:
        """The output of a command that may say no."""
        code, out, _ = self._execute(*args)
        return None if code else out

    def paths(self, *args: str) -> list[str]:
        """The output of a command run with -z."""
        return [path for path in self.run(*args).split("\0") if path]

    def commit(self, revision: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")

    def changed(self, base: str, head: str | None) -> set[str]:
        """The paths that differ between two commits, or between a commit and the working tree."""
        paths = self.paths("diff", "--name-only", "--no-renames", "-z", base, *([head] if head else []), "--")
        if head is None:
            paths += self.paths("ls-files", "--others", "--exclude-standard", "-z")
        return set(paths)

    @functools.cached_property
    def _batch(self) -> Any:
        command = ["git", "cat-file", "--batch"]
        pipe = subprocess.PIPE
        git = subprocess.Popen(
            command, cwd=self.top, env=os.environ | _SETTINGS, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        weakref.finalize(self, _end, git)
        return git

    def blob(self, object_id: str) -> bytes:
        with self._lock:
            self._batch.stdin.write(object_id.encode() + b"\n")
            self._batch.stdin.flush()
            header = self._batch.stdout.readline().split()
            if len(header) != 3:
                raise ProjectError(f"git cannot read the object {object_id}. Try `git fetch`.")
            content: bytes = self._batch.stdout.read(int(header[2]) + 1)
            return content[:-1]

    def from_lfs(self, pointer: bytes) -> bytes | None:
        """What the pointer stands for, which Git LFS fetches if it must. None if it cannot, or is not installed."""
        env = os.environ | {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "0"}
        done = subprocess.run(["git", "lfs", "smudge"], input=pointer, cwd=self.top, env=env, capture_output=True)
        return None if done.returncode else done.stdout


def _end(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.terminate()
