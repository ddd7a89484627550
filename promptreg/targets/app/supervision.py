"""Waiting for an app's process, which may hang, flood its output, or crash."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from promptreg.core.errors import RejectedError, with_stderr
from promptreg.core.text import clip
from promptreg.targets.app.tape import Tape
from promptreg.worker.process import Process

T = TypeVar("T")

_OUTPUT_LIMIT_MB = 16
OUTPUT_LIMIT = _OUTPUT_LIMIT_MB * 2**20  # the bytes that an app may write in one turn
_POLL_SECONDS = 0.05
_STDERR_LINES = 25  # Node's message stands above ten frames and the error's fields
_LONGEST_STDERR_LINE = 300


class SampleEndedError(Exception):
    """The tape ended the sample before the app answered. The tape has the reason."""


def in_background(work: Callable[[], T]) -> Future[T]:
    """Start work that waits for the app, so that `wait_for` can watch the app meanwhile."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()  # a pool's thread would hold up Ctrl-C
    return result


def wait_for(
    result: Future[Any], process: Process, tape: Tape, timeout: float, when_idle: Callable[[], str] | None = None
) -> None:
    """Wait until a result of the app's process is there.

    The app may take any time while it calls the model. Raises RejectedError if it writes too much, or does nothing
    for `timeout` seconds. `when_idle` gives other words for that.
    """
    tape.note_activity()
    while not tape.has_ended:
        is_done = bool(wait([result], _POLL_SECONDS).done)
        if process.is_over_output_limit:
            raise stop_as_failed(process, f"it wrote more than {_OUTPUT_LIMIT_MB} MB")
        if is_done:
            return
        if tape.idle_seconds > timeout:
            problem = f"it neither answered nor called the model for {timeout:g} s, which is `timeout`"
            raise stop_as_failed(process, when_idle() if when_idle else problem)
    raise SampleEndedError


def wait_until_quiet(tape: Tape, seconds: float, timeout: float) -> None:
    """Wait until the app has not called the model for some seconds. One that never rests is left after `timeout`."""
    tape.note_activity()
    deadline = time.monotonic() + timeout
    while tape.idle_seconds < seconds and time.monotonic() < deadline and not tape.has_ended:
        time.sleep(0.005)


def wait_for_calls_under_way(tape: Tape) -> None:
    while tape.calls_under_way and not tape.error:
        time.sleep(0.01)


def failed(process: Process, problem: str) -> RejectedError:
    """Return the error that reports an app's problem, with the end of its standard error."""
    lines = process.stderr_tail().rstrip().splitlines()[-_STDERR_LINES:]
    stderr = "\n".join(clip(line, _LONGEST_STDERR_LINE) for line in lines)
    sentence = " ".join(problem.split()).rstrip(".")
    return RejectedError(with_stderr(f"the app failed: {sentence}.", stderr))


def stop_as_failed(process: Process, problem: str) -> RejectedError:
    """Stop an app's process, and return the error that reports the problem."""
    process.stop()
    return failed(process, problem)


def crashed(process: Process, who: str = "it") -> RejectedError:
    """Return the error for a process that ended when it should not have."""
    return stop_as_failed(process, f"{who} ended with exit code {process.ended.result()}")


def not_started(program: str, error: OSError | ValueError) -> RejectedError:
    """Return the error for a program that could not be started."""
    reason = error.strerror if isinstance(error, OSError) else error
    return RejectedError(f"the app could not be started: {program}: {reason}.")
