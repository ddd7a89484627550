"""Starting a service: its port, the wait until it is ready, and what its processes know of one another."""

import contextlib
import socket
import threading
import time
from collections.abc import Callable

from promptreg.core.errors import EvaluationError, RejectedError, split_stderr, with_stderr
from promptreg.models.transport import Transport
from promptreg.worker.process import Process

PATIENCE_SECONDS = 86_400.0  # for HTTP with a service, whose own clock is the tape's
_POLL_SECONDS = 0.05
_ONE_AT_A_TIME = "An earlier process of it did start. If only one can run at a time, set `processes: 1`."

_ports_given: set[int] = set()  # a port looks free until its service listens, so none is given twice
_giving_port = threading.Lock()


def free_port() -> int:
    """Return a port that nothing listens on."""
    with _giving_port:
        while True:
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port: int = probe.getsockname()[1]
            if port not in _ports_given:
                _ports_given.add(port)
                return port


class Readiness:
    """The wait for one process of a service. `missing` says what it has not done yet."""

    def __init__(self, process: Process, port: int, path: str | None) -> None:
        self._process = process
        self._port = port
        self._path = path
        self.missing = "nothing listens on the port that it was given, as {{ port }} and as the variable PORT"

    def wait(self) -> str | None:
        """Return the service's origin once it is ready, or None if its process ends first."""
        while self._process.is_running:
            with contextlib.suppress(OSError, EvaluationError):
                origin = self._origin()
                if self._answers(origin):
                    return origin
            time.sleep(_POLL_SECONDS)
        return None

    def _origin(self) -> str:
        """Return where the port is open. A server that listens on "localhost" may have chosen IPv6."""
        with socket.create_connection(("localhost", self._port)) as connection:
            host = "[::1]" if connection.family == socket.AF_INET6 else "127.0.0.1"
        return f"http://{host}:{self._port}"

    def _answers(self, origin: str) -> bool:
        if self._path is None:
            return True
        self.missing = f"{self._path} does not answer"
        with contextlib.closing(Transport(origin + self._path, {}, PATIENCE_SECONDS)) as transport:
            status = transport.send("GET").status
        self.missing = f"{self._path} answers HTTP {status}"
        return status != 404 and status < 500


class Starts:
    """The starts of one variant's processes.

    They start side by side. One that fails where another came up may have lost a race, as to create a table, and is
    tried again alone. Any other failure is final, so that not every sample waits for a service that never gets ready.
    """

    def __init__(self) -> None:
        self._state = threading.Condition()
        self._under_way = 0
        self._has_started = False
        self._failure: str | None = None

    def run(self, start: Callable[[], None]) -> None:
        """Start a process, or raise the error of an earlier start."""
        try:
            self._side_by_side(start)
        except RejectedError as error:
            with self._state:
                self._state.wait_for(lambda: self._under_way == 0)
                if self._has_started and not self._failure:
                    self._failure = _failure_of_second_try(start)
                else:
                    self._failure = self._failure or str(error)
                if self._failure:
                    raise RejectedError(self._failure) from None

    def _side_by_side(self, start: Callable[[], None]) -> None:
        with self._state:
            if self._failure:
                raise RejectedError(self._failure)
            self._under_way += 1
        try:
            start()
            self._has_started = True
        finally:
            with self._state:
                self._under_way -= 1
                self._state.notify_all()


def _failure_of_second_try(start: Callable[[], None]) -> str | None:
    try:
        start()
    except RejectedError as error:
        sentence, stderr = split_stderr(str(error))
        return with_stderr(f"{sentence} {_ONE_AT_A_TIME}", stderr)
    return None
