"""Calling the repository's functions in a process of their own.

That lets the base's code and the head's run side by side, and keeps a crash or a print out of the report.
"""

import itertools
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from promptreg.errors import BrokenCodeError, EvaluationError, FatalError, RejectedError, TimedOutError
from promptreg.providers.child import Child, environment_for
from promptreg.redact import scrub
from promptreg.schema import split_target

_ERRORS = {"broken": BrokenCodeError, "bug": RejectedError, "failed": EvaluationError, "ended": FatalError}


class Worker:
    """`folder` gives the project's folder with the code to run, and `home` is that folder in the working tree."""

    def __init__(self, folder: Callable[[], Path], home: Path) -> None:
        self._folder, self._home = folder, home
        self._child: Child | None = None
        self._lock = threading.Lock()
        self._ids = itertools.count()
        self._waiting: dict[int, Future[dict[str, Any]]] = {}
        self._ended: dict[str, Any] | None = None

    def call(self, target: str, default_name: str, args: list[Any], timeout: float | None) -> Any:
        path, name = split_target(target)
        future: Future[dict[str, Any]] = Future()
        with self._lock:
            if self._child is None:
                self._child = Child("_worker.py", folder := self._folder(), environment_for(folder, self._home))
                threading.Thread(target=self._read, args=(self._child,), daemon=True).start()
            if self._ended:
                future.set_result(self._ended)
            else:
                self._waiting[number := next(self._ids)] = future
                self._child.send(json.dumps([number, path, name or default_name, args]))
        try:
            reply = future.result(timeout)
        except TimeoutError:
            raise TimedOutError(
                f"{target} did not return within {timeout:g} s. Raise `timeout` if it is slow."
            ) from None
        if "error" in reply:
            raise _ERRORS[reply["kind"]](scrub(reply["error"]))
        return reply["result"]

    def _read(self, child: Child) -> None:
        for line in child.output:
            if line.endswith(b"\n"):
                reply = json.loads(line)
                self._waiting.pop(reply["id"]).set_result(reply)
        with self._lock:
            self._ended = {"error": f"the Python process ended. {child.last_words()}".strip(), "kind": "ended"}
            while self._waiting:
                self._waiting.popitem()[1].set_result(self._ended)

    def close(self) -> None:
        if self._child:
            self._child.stop()
