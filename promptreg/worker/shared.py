"""Calling the project's functions in two shared processes, one for Python and one for JavaScript."""

import shutil
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from promptreg.core.code import Code, Raised
from promptreg.core.errors import BrokenCodeError, EvaluationError, FatalError, RejectedError, TimedOutError
from promptreg.core.redact import scrub
from promptreg.worker.observation import Observation, observed_environment
from promptreg.worker.process import last_words
from promptreg.worker.protocol import WorkerProcess, WorkerReply

_ERROR_BY_FAILURE = {"broken": BrokenCodeError, "bug": RejectedError, "failed": EvaluationError}
_NODE_GRACE_SECONDS = 5.0  # for Node to start, and to end a slow call by itself
_TOO_SLOW = WorkerReply(failure="slow")


class Worker:
    """Calls the functions of one tree, from any number of threads. A language's process starts with its first call.

    `folder` returns the project's folder with the code to run, and `home` is that folder in the working tree.
    `observation` is told which files the functions open.
    """

    def __init__(self, folder: Callable[[], Path], home: Path, observation: Observation | None = None) -> None:
        self._observation = observation
        self._folder = folder
        self._home = home
        self._lock = threading.Lock()
        self._by_language: dict[str, WorkerProcess] = {}
        self._stuck: set[WorkerProcess] = set()

    def call(self, target: str, default_name: str, args: list[Any], timeout: float | None) -> Any:
        """Return the result of the function that `target` names, as FILE or FILE:NAME."""
        return self.run(Code.in_file(target, default_name), args, timeout)

    def run(self, code: Code, args: list[Any], timeout: float | None) -> Any:
        """Return the code's result. Raises an EvaluationError that says why there is none."""
        worker = self._process_for(code)
        pending = worker.call(code, args, timeout)
        if code.is_javascript and timeout:
            reply = self._await_node(worker, pending, timeout)
        else:
            reply = _await(pending, timeout)
        if reply.failure is None:
            return reply.result
        if reply.failure == "slow":
            raise TimedOutError(f"{code} did not return within {timeout:g} s. Raise `timeout` if it is slow.")
        if reply.failure == "ended":
            stderr = last_words(worker.process.stderr_tail())
            raise FatalError(f"the {_language(code)} process ended. {stderr}".strip())
        message = scrub(f"{reply.place}: {reply.error}" if reply.place else reply.error)
        if code.may_raise and reply.blames_arguments:
            return Raised(message)
        raise _ERROR_BY_FAILURE[reply.failure](message)

    def close(self) -> None:
        for worker in self._by_language.values():
            worker.process.stop()

    def _process_for(self, code: Code) -> WorkerProcess:
        with self._lock:
            worker = self._by_language.get(_language(code))
            if worker is None or worker in self._stuck:
                folder = self._folder()
                env = observed_environment(folder, self._home, self._observation)
                interpreter = _find_node() if code.is_javascript else sys.executable
                worker = WorkerProcess(interpreter, folder, env, is_javascript=code.is_javascript, mode="shared")
                self._by_language[_language(code)] = worker
            return worker

    def _await_node(self, worker: WorkerProcess, pending: Future[WorkerReply], timeout: float) -> WorkerReply:
        """Wait for a reply for as long as Node answers any call.

        Node has one thread, so calls queue up, and Node times each one from its own start. It cannot end a loop that
        follows an `await`. A Node that has fallen silent is therefore stuck, and is replaced for the next call.
        """
        patience = timeout + _NODE_GRACE_SECONDS
        while True:
            reply = _await(pending, patience)
            if reply.failure == "ended" and worker in self._stuck:
                return _TOO_SLOW
            if reply is not _TOO_SLOW:
                return reply
            if time.monotonic() - worker.last_reply_time >= patience:
                self._stuck.add(worker)
                worker.process.stop()


def _await(pending: Future[WorkerReply], timeout: float | None) -> WorkerReply:
    try:
        return pending.result(timeout)
    except TimeoutError:
        return _TOO_SLOW


def _language(code: Code) -> str:
    return "Node.js" if code.is_javascript else "Python"


def _find_node() -> str:
    node = shutil.which("node")
    if not node:
        raise FatalError(
            "JavaScript is run by Node.js, and there is no `node` on the PATH. Install Node.js 20 or later."
        )
    return node
