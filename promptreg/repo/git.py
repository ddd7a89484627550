"""A repository, through GitPython's command layer: its object layer fails on SHA-256 and reftable repositories."""

import functools
import os
import subprocess
import threading
from pathlib import Path
from typing import Any

from promptreg.errors import ProjectError


class Repo:
    def __init__(self, folder: Path) -> None:
        try:
            import git
        except ImportError as error:
            raise ProjectError("git was not found. Install it and put it on the PATH.") from error

        self._git = git.Git(folder)
        self._lock = threading.Lock()
        code, out, problem = self._execute("rev-parse", "--show-toplevel", "--git-common-dir", "--git-dir")
        if code:
            raise ProjectError(f"{folder}: {problem.removeprefix('fatal: ')}. For a new project, run `git init` first.")
        top, common, own = out.split("\n")
        self.top = Path(top).resolve()
        self.common_dir = (folder / common).resolve()
        self.git_dir = (folder / own).resolve()  # each worktree has its own
        self._git = git.Git(self.top)

    def _execute(self, *args: str, env: dict[str, str] | None = None) -> tuple[int, str, str]:
        execute: Any = self._git.execute
        code, out, problem = execute(
            ["git", *args],
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            env={"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **(env or {})},
        )
        return code, os.fsdecode(out), problem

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
        return self._git.cat_file("--batch", as_process=True, istream=subprocess.PIPE)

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
