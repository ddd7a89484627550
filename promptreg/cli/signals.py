"""Ending a command in good order when it is told to stop.

By default, SIGTERM and SIGHUP end Python on the spot, which would leave checkouts and half-written files behind.
"""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from types import FrameType

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]  # no HUP on Windows


def exit_code(signal_number: int) -> int:
    """The exit code that a shell reports for a command that this signal ended, such as 130 for Ctrl-C."""
    return 128 + signal_number


@contextlib.contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Turns SIGTERM and SIGHUP into SystemExit, so that every `finally` and every clean-up at exit is run.

    A signal that is ignored already, as under `nohup`, or that a calling program handles, is left as it is.
    """
    if threading.current_thread() is not threading.main_thread():  # only the main thread may set a handler
        yield
        return
    received = None

    def stop(number: int, frame: FrameType | None) -> None:
        nonlocal received
        if received is None:  # `timeout` and a closing terminal send a second, which must not cut the clean-up short
            received = number
            sys.exit(exit_code(number))

    handled = [number for number in _STOP_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, stop)
    try:
        yield
    finally:
        if received is not None:  # a library may have turned the exit into an exception of its own
            sys.exit(exit_code(received))
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
