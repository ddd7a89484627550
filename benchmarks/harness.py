"""Running and timing programs in scratch repositories."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
TOOLS = Path(os.environ.get("PROMPTREG_TOOLS") or Path.home() / ".cache/promptreg-dev")
PROMPTREG = [str(Path(sys.executable).with_name("promptreg"))]
ENV = {
    key: value
    for key, value in os.environ.items()
    if not key.startswith(("GIT", "CI", "PYTHONDONTWRITEBYTECODE")) and not key.lower().endswith("_proxy")
} | {
    "PATH": f"{TOOLS / 'node/bin'}{os.pathsep}{os.environ['PATH']}",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "OPENAI_API_KEY": "unused",
    "PROMPTFOO_CONFIG_DIR": ".promptfoo",
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_REMOTE_GENERATION": "1",
}


class Timed(NamedTuple):
    seconds: float
    megabytes: float
    output: str
    cpu: float


def promptfoo() -> list[str]:
    """It sends telemetry even when told not to, so it runs only where there is nothing but loopback."""
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        sys.exit("Run this through tests/offline.py, as `make benchmarks` does.")
    return [str(TOOLS / "promptfoo/node_modules/.bin/promptfoo")]


def timed(command: Sequence[object], folder: Path, codes: tuple[int, ...] = (0,)) -> Timed:
    """Wall time, CPU time with that of its children, and the peak resident memory of the largest process."""
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=folder, env=ENV, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode not in codes:
        sys.exit(f"{command} ended with {process.returncode}:\n{output[-3000:]}")
    return Timed(seconds, usage.ru_maxrss / 1024, output, usage.ru_utime + usage.ru_stime)


def git(folder: Path, *steps: str) -> None:
    for step in steps:
        timed(["git", "-c", "user.name=benchmark", "-c", "user.email=b@example.invalid", *step.split()], folder)


@contextlib.contextmanager
def repository(files: dict[str, str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in files.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_text(text)
        git(Path(scratch), "init -q -b main")
        yield Path(scratch)


def release(folder: Path) -> None:
    """Bless, commit, and start a branch."""
    timed([*PROMPTREG, "bless"], folder)
    git(folder, "add .", "commit -q -m Bless", "switch -q -c change")


@contextlib.contextmanager
def loopback() -> Iterator[str]:
    with subprocess.Popen([sys.executable, HERE / "loopback.py"], stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()
