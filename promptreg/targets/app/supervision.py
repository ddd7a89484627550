"""Waiting for an app's process, which may hang, flood its output, or crash."""

import time
from concurrent.futures import Future, wait
from typing import Any

from promptreg.core.errors import RejectedError
from promptreg.targets.app.tape import Tape
from promptreg.worker.process import Process

_OUTPUT_LIMIT_MB = 16
OUTPUT_LIMIT = _OUTPUT_LIMIT_MB * 2**20  # the bytes that an app may write in one turn
_POLL_SECONDS = 0.05
_STDERR_LINES = 6  # enough for the last two frames of a traceback
_STDERR_CHARACTERS = 600


class SampleEndedError(Exception):
    """The tape ended the sample before the app answered. The tape has the reason."""


def wait_for(result: Future[Any], process: Process, tape: Tape, timeout: float) -> None:
    """Wait until a result of the app's process is there.

    The app may take any time while it calls the model. Raises RejectedError if it does nothing for `timeout` seconds,
    or writes too much.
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
            raise stop_as_failed(process, problem)
    raise SampleEndedError


def wait_for_late_calls(tape: Tape) -> None:
    """Wait for the model calls that were still under way when the app answered."""
    while tape.calls_under_way and not tape.error:
        time.sleep(0.01)


def stop_as_failed(process: Process, problem: str) -> RejectedError:
    """Stop an app's process, and return the error that reports the problem with the end of its standard error."""
    process.stop()
    message = f"the app failed: {problem}."
    lines = process.stderr_tail().strip().splitlines()[-_STDERR_LINES:]
    if lines:
        last_first = " | ".join(line.strip() for line in reversed(lines))  # a table shows only a message's start
        message += f" Its stderr, last line first: {last_first[:_STDERR_CHARACTERS]}"
    return RejectedError(message)


def crashed(process: Process) -> RejectedError:
    """Return the error for a process that ended when it should not have."""
    return stop_as_failed(process, f"it ended with exit code {process.ended.result()}")


def not_started(program: str, error: OSError | ValueError) -> RejectedError:
    """Return the error for a program that could not be started."""
    reason = error.strerror if isinstance(error, OSError) else error
    return RejectedError(f"the app could not be started: {program}: {reason}.")
