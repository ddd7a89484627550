"""Calling the repository's functions in a process of their own, one for Python and one for JavaScript.

That lets the base's code and the head's run side by side, and keeps a crash or a print out of the report.
"""

import contextlib
import itertools
import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from promptreg.core.code import Code, Raised
from promptreg.errors import BrokenCodeError, EvaluationError, FatalError, RejectedError, TimedOutError
from promptreg.providers.child import Child, environment_for
from promptreg.redact import scrub

_ERRORS = {"broken": BrokenCodeError, "bug": RejectedError, "failed": EvaluationError, "ended": FatalError}
_GRACE = 5.0  # seconds, for Node to start and to end a call by itself
_SLOW = {"kind": "slow"}
Reply = dict[str, Any]


class _Process:
    def __init__(self, is_javascript: bool, folder: Path, home: Path) -> None:
        self._language = "Node.js" if is_javascript else "Python"
        self._child = Child("_worker.mjs" if is_javascript else "_worker.py", folder, environment_for(folder, home))
        self._lock = threading.Lock()
        self._ids = itertools.count()
        self._waiting: dict[int, Future[Reply]] = {}
        self._ended: Reply | None = None
        self.is_stuck = False
        self.last_heard = time.monotonic()
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, call: dict[str, Any]) -> Future[Reply]:
        future: Future[Reply] = Future()
        with self._lock:
            if self._ended:
                future.set_result(self._ended)
            else:
                self._waiting[number := next(self._ids)] = future
                self._child.send(json.dumps(call | {"id": number}))
        return future

    def _read(self) -> None:
        for line in self._child.output:
            with contextlib.suppress(ValueError, LookupError, TypeError):  # Node's children share its output
                reply = json.loads(line)
                self._waiting.pop(reply["id"]).set_result(reply)
                self.last_heard = time.monotonic()
        with self._lock:
            error = f"the {self._language} process ended. {self._child.last_words()}".strip()
            self._ended = _SLOW if self.is_stuck else {"error": error, "kind": "ended"}
            while self._waiting:
                self._waiting.popitem()[1].set_result(self._ended)

    def stop(self) -> None:
        self._child.stop()


class Worker:
    """`folder` gives the project's folder with the code to run, and `home` is that folder in the working tree."""

    def __init__(self, folder: Callable[[], Path], home: Path) -> None:
        self._folder = folder
        self._home = home
        self._lock = threading.Lock()
        self._processes: dict[bool, _Process] = {}

    def call(self, target: str, default_name: str, args: list[Any], timeout: float | None) -> Any:
        return self.run(Code.in_file(target, default_name), args, timeout)

    def run(self, code: Code, args: list[Any], timeout: float | None) -> Any:
        with self._lock:
            process = self._processes.get(code.is_javascript)
            if not process or process.is_stuck:
                process = self._processes[code.is_javascript] = _Process(code.is_javascript, self._folder(), self._home)
        future = process.send({**code._asdict(), "args": args, "seconds": timeout})
        reply = _from_node(process, future, timeout) if code.is_javascript and timeout else _within(future, timeout)
        if reply.get("kind") == "slow":
            raise TimedOutError(f"{code} did not return within {timeout:g} s. Raise `timeout` if it is slow.")
        if code.may_raise and reply.get("raised"):
            return Raised(scrub(reply["error"]))
        if "error" in reply:
            raise _ERRORS[reply["kind"]](scrub(reply["error"]))
        return reply.get("result")

    def close(self) -> None:
        for process in self._processes.values():
            process.stop()


def _within(future: Future[Reply], timeout: float | None) -> Reply:
    try:
        return future.result(timeout)
    except TimeoutError:
        return _SLOW


def _from_node(process: _Process, future: Future[Reply], timeout: float) -> Reply:
    """Node has one thread, so it times each call from its turn. It cannot end a loop that follows an `await`."""
    while (reply := _within(future, timeout + _GRACE)) is _SLOW and not process.is_stuck:
        if time.monotonic() - process.last_heard >= timeout + _GRACE:
            process.is_stuck = True
            process.stop()
    return reply
