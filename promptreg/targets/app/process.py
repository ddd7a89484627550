"""An app's process, watched for hanging and for flooding its output."""

import contextlib
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from promptreg.errors import RejectedError
from promptreg.redact import scrub
from promptreg.targets.app.tape import Tape

MOST_OUTPUT = 16 * 2**20
_TAIL = 4000


class Process:
    """With a `mark`, it is a worker: its lines that start so are replies, and all else is only its log."""

    def __init__(self, command: list[str], folder: Path, env: dict[str, str], mark: bytes = b"") -> None:
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                command, cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise RejectedError(
                f"the app could not be started: {command[0]}: {getattr(error, 'strerror', error)}."
            ) from None
        self._mark = mark
        self._stdout = bytearray()
        self._tail = b""
        self._written = 0
        self._stopped = False
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._readers = [_started(self._read, stream) for stream in (self._process.stdout, self._process.stderr)]
        _started(self._await_end)

    def exchange(self, request: bytes, tape: Tape, timeout: float) -> bytes | None:
        """A worker's reply, or a command's output. None when the tape says that the sample is over."""
        self._written = 0
        tape.last_active = time.monotonic()
        _started(self._write, request)
        while not (tape.error or tape.failure):
            if self._written > MOST_OUTPUT:
                raise self.problem(f"it wrote more than {MOST_OUTPUT >> 20} MB")
            if not tape.under_way and time.monotonic() - tape.last_active > timeout:
                raise self.problem(f"it neither answered nor called the model for {timeout:g} s, which is `timeout`")
            with contextlib.suppress(queue.Empty):
                reply = self._replies.get(timeout=0.05)
                if reply is not None:
                    return reply
                if self._written <= MOST_OUTPUT and (self._mark or self._process.returncode):
                    raise self.problem(f"it ended with exit code {self._process.returncode}")
                if self._written <= MOST_OUTPUT:
                    return bytes(self._stdout)
        return None

    def problem(self, what: str) -> RejectedError:
        self.stop()
        lines = scrub(self._tail.decode(errors="replace")).strip().splitlines()
        last_first = " | ".join(line.strip() for line in reversed(lines[-6:]))  # a table shows only the start
        return RejectedError(
            f"the app failed: {what}." + (f" Its stderr, last line first: {last_first[:600]}" * bool(lines))
        )

    @property
    def is_running(self) -> bool:
        return self._process.returncode is None and not self._stopped

    def stop(self) -> None:
        """With the children that stayed in its group. The janitor finds the others."""
        if not self._stopped:
            self._stopped = True
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL) if hasattr(os, "killpg") else self._process.kill()

    def _write(self, request: bytes) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # it need not read what it is sent
            self._process.stdin.write(request + b"\n")
            self._process.stdin.flush() if self._mark else self._process.stdin.close()

    def _read(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := os.read(stream.fileno(), 2**16):
                self._written += len(chunk)
                if stream is self._process.stderr:
                    self._tail = (self._tail + chunk)[-_TAIL:]
                elif self._written <= MOST_OUTPUT:
                    self._stdout += chunk
                    if self._mark and b"\n" in chunk:
                        *lines, self._stdout = self._stdout.split(b"\n")
                        for line in (line for line in lines if line.startswith(self._mark)):
                            self._replies.put(bytes(line.removeprefix(self._mark)))

    def _await_end(self) -> None:
        self._process.wait()
        self.stop()
        for reader in self._readers:
            reader.join(0.5)  # a child that left the group may hold the pipes open
        with contextlib.suppress(OSError):
            assert self._process.stdin
            self._process.stdin.close()
        self._replies.put(None)


def _started(function: Callable[..., None], *args: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread
