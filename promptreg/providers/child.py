"""A helper process that never outlives promptreg: each one exits when its standard input closes."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from promptreg.errors import EvaluationError, FatalError, RejectedError, TimedOutError
from promptreg.project.config import find_top
from promptreg.redact import scrub
from promptreg.text import clip


def environment_for(folder: Path, home: Path) -> dict[str, str]:
    """For a project's code in `folder`, which is a commit's checkout unless it is the project's `home`."""
    # Inside a hook git exports these, and they would point the application's own git calls at the wrong tree.
    env = {key: to for key, to in os.environ.items() if key not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")}
    if folder == home or not (top := find_top(home)):
        return env
    path = os.pathsep.join(filter(None, [str(Path(__file__).with_name("_site")), env.get("PYTHONPATH")]))
    checkout = os.path.normpath(folder / os.path.relpath(top, home))
    return env | {"PYTHONPATH": path, "PROMPTREG_TOP": str(top), "PROMPTREG_CHECKOUT": checkout}


def find_node() -> str:
    node = shutil.which("node")
    if not node:
        raise FatalError(
            "JavaScript is run by Node.js, and there is no `node` on the PATH. Install Node.js 20 or later."
        )
    return node


def run_command(command: list[str], folder: Path, home: Path, timeout: float) -> str:
    """What it prints. No shell is involved."""
    try:
        done = subprocess.run(
            command, cwd=folder, env=environment_for(folder, home), input=b"", capture_output=True, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise TimedOutError(f"{command[0]} did not end within {timeout:g} s. Raise `timeout` if it is slow.") from None
    except (OSError, ValueError) as error:
        raise RejectedError(f"{command[0]} cannot be started: {error}.") from None
    if done.returncode:
        raise EvaluationError(f"{command[0]} ended with {done.returncode}. {scrub(_last_lines(done.stderr))}".strip())
    return done.stdout.decode(errors="replace")


def _last_lines(log: bytes) -> str:
    return clip(" ".join(log.decode(errors="replace").strip().splitlines()[-3:]), 400)


class Child:
    def __init__(self, script: str, folder: Path | None = None, env: dict[str, str] | None = None) -> None:
        runner = [find_node()] if script.endswith(".mjs") else [sys.executable, "-P"]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by stop)
        self._process = subprocess.Popen(
            [*runner, str(Path(__file__).with_name(script))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=folder,
            env=env,
        )
        assert self._process.stdin
        assert self._process.stdout
        self._input = self._process.stdin
        self.output = self._process.stdout

    def send(self, line: str) -> None:
        try:
            self._input.write(line.encode() + b"\n")
            self._input.flush()
        except (OSError, ValueError):
            pass  # the reader of its output reports that it has ended

    def last_words(self) -> str:
        try:
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 2000))
            return _last_lines(self._log.read())
        except ValueError:  # it was stopped on purpose, and its log is closed
            return ""

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._log.close()
