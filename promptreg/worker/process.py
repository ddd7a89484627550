"""Starting and stopping a program, whatever is said to it."""

import contextlib
import math
import os
import queue
import signal
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import IO, Any

from promptreg.core.redact import scrub
from promptreg.core.text import clip

_CHUNK_BYTES = 2**16  # what a pipe holds
_STDERR_TAIL_BYTES = 16_000  # enough for the end of a traceback with long paths
_DRAIN_SECONDS = 0.5  # how long to read on after the program's end, since a child of it may hold the pipes open


class Process:
    """A running program, whose pipes are served by threads so that neither side ever blocks the other.

    `on_output` is given each chunk of standard output. Without it, the caller reads `stdout` itself.
    With `own_group`, Ctrl-C does not reach the program, and its children are stopped with it.
    Once the program has written more than `output_limit` bytes, its standard output is dropped.
    `ended` gets the exit code when the program has ended and its output has been read.

    Raises OSError or ValueError if the program cannot be started.
    """

    def __init__(
        self,
        command: list[str],
        folder: Path | None = None,
        env: dict[str, str] | None = None,
        *,
        on_output: Callable[[bytes], None] | None = None,
        own_group: bool = False,
        output_limit: float = math.inf,
    ) -> None:
        pipe = subprocess.PIPE
        self._popen = subprocess.Popen(
            command, cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=own_group
        )
        assert self._popen.stdout
        self.stdout = self._popen.stdout
        self.ended: Future[int] = Future()
        self._on_output = on_output
        self._own_group = own_group
        self._output_limit = output_limit
        self._output_size = 0
        self._stderr_tail = b""
        self._is_stopped = False
        self._unsent: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._stderr_reader = _start_thread(self._read, self._popen.stderr, self._keep_stderr)
        self._readers = [self._stderr_reader]
        if on_output:
            self._readers.append(_start_thread(self._read, self.stdout, self._pass_output_on))
        _start_thread(self._write_input, self._popen.stdin)
        _start_thread(self._await_end)

    @property
    def is_running(self) -> bool:
        return not self._is_stopped

    @property
    def is_over_output_limit(self) -> bool:
        return self._output_size > self._output_limit

    def forget_output(self) -> None:
        """Count towards the output limit from zero again, and drop the standard error that was kept."""
        self._output_size = 0
        self._stderr_tail = b""

    def send_line(self, line: str) -> None:
        """Queue a line for the program's standard input. The program need not read it."""
        self._unsent.put(line.encode() + b"\n")

    def close_input(self) -> None:
        """Close the program's standard input after the lines that were sent."""
        self._unsent.put(None)

    def stderr_tail(self) -> str:
        """Return the end of the program's standard error, without secrets."""
        if self._is_stopped:
            self._stderr_reader.join(_DRAIN_SECONDS)
        return scrub(self._stderr_tail.decode(errors="replace"))

    def stop(self) -> None:
        """Kill the program, and with `own_group` the children that stayed in its group."""
        if self._is_stopped:
            return  # another process may have its id by now
        self._is_stopped = True
        with contextlib.suppress(OSError):
            if self._own_group and hasattr(os, "killpg"):
                os.killpg(self._popen.pid, signal.SIGKILL)
            else:
                self._popen.kill()
            self._popen.wait()

    def _write_input(self, stdin: IO[bytes]) -> None:
        with contextlib.suppress(OSError), stdin:
            while (line := self._unsent.get()) is not None:
                stdin.write(line)
                stdin.flush()

    def _read(self, stream: IO[bytes], take: Callable[[bytes], None]) -> None:
        with stream:
            while chunk := os.read(stream.fileno(), _CHUNK_BYTES):
                self._output_size += len(chunk)
                take(chunk)

    def _keep_stderr(self, chunk: bytes) -> None:
        self._stderr_tail = (self._stderr_tail + chunk)[-_STDERR_TAIL_BYTES:]

    def _pass_output_on(self, chunk: bytes) -> None:
        if self._on_output and not self.is_over_output_limit:
            self._on_output(chunk)

    def _await_end(self) -> None:
        exit_code = self._popen.wait()
        self.stop()
        self.close_input()
        for reader in self._readers:
            reader.join(_DRAIN_SECONDS)
        self.ended.set_result(exit_code)


def last_words(stderr: str) -> str:
    """Return the last lines of a program's standard error as one short line, for an error message."""
    last_lines = stderr.strip().splitlines()[-3:]
    return clip(" ".join(last_lines), 400)


def _start_thread(function: Callable[..., None], *args: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread
