"""The ways to get an app's answer to a turn: running its command, or calling its function."""

import json
import os
import sys
from abc import ABC, abstractmethod
from concurrent.futures import Future
from typing import Any

from promptreg.core.code import Code
from promptreg.core.errors import ProjectError, RejectedError
from promptreg.core.redact import scrub
from promptreg.core.schema import CONFIG_NAME
from promptreg.core.text import clip
from promptreg.project.config import expand
from promptreg.prompts.engines.syntax import Renderer, TemplateError
from promptreg.targets.app import supervision
from promptreg.targets.app.environment import app_environment
from promptreg.targets.app.recorder import Recorder
from promptreg.targets.app.supervision import OUTPUT_LIMIT, SampleEndedError
from promptreg.targets.app.tape import Tape
from promptreg.targets.variant import AppVariant
from promptreg.worker.process import Process
from promptreg.worker.protocol import WorkerProcess, WorkerReply

_LEAST_LOADING_SECONDS = 60.0  # the time that a worker has to import its SDKs, however short `timeout` is

Turn = dict[str, Any]  # what an app is given: `id`, `input`, `vars`, `history`, `messages` and `session`


class AppRunner(ABC):
    """Runs an app for one sample at a time, so that every call to its address at the recorder is that sample's.

    `is_reusable` says whether it keeps a process that is worth using for a later sample.
    """

    is_reusable = False

    def __init__(self, variant: AppVariant, recorder: Recorder, extra_env: dict[str, str]) -> None:
        self.variant = variant
        self._app = variant.app
        self._project = variant.project
        self._line = recorder.new_line()
        self._env = app_environment(variant, self._line.address) | extra_env

    def answer(self, turn: Turn, tape: Tape) -> str:
        """Return the app's answer, while its model calls are recorded on the tape.

        An error of the model is raised whatever the app made of it, even if the app then crashed.
        """
        output = ""
        self._line.tape = tape
        try:
            output = self._run(turn, tape)
        except SampleEndedError:
            self.stop()
        except RejectedError:
            if not (tape.error or tape.rejected):
                raise
        finally:
            self._line.tape = None
        supervision.wait_for_late_calls(tape)
        model_error = tape.error or tape.rejected
        if model_error:
            raise model_error
        return output

    @abstractmethod
    def _run(self, turn: Turn, tape: Tape) -> str:
        """Return the app's answer. If the app fails, stop its process and raise RejectedError."""

    @abstractmethod
    def stop(self) -> None:
        """Stop the app's process, if there is one."""


class CommandRunner(AppRunner):
    """Starts an app's `command` anew for each turn. What the command prints is the answer."""

    _process: Process | None = None

    def _run(self, turn: Turn, tape: Tape) -> str:
        printed = bytearray()
        command = self._command_for(turn)
        folder = self._project.checkout()
        try:
            process = Process(
                command, folder, self._env, on_output=printed.extend, own_group=True, output_limit=OUTPUT_LIMIT
            )
        except (OSError, ValueError) as error:
            raise supervision.not_started(command[0], error) from None
        self._process = process
        process.send_line(json.dumps(turn))
        process.close_input()
        supervision.wait_for(process.ended, process, tape, self._project.config.timeout)
        if process.ended.result() != 0:
            raise supervision.crashed(process)
        return printed.decode(errors="replace").replace("\r\n", "\n").rstrip("\n")

    def _command_for(self, turn: Turn) -> list[str]:
        renderer = Renderer()
        try:
            return [renderer.render(word, turn["vars"]) for word in self._app.command]
        except TemplateError as error:
            raise ProjectError(
                f'{CONFIG_NAME}: in the command of an app, {error} (For the case "{turn["id"]}".)'
            ) from None

    def stop(self) -> None:
        if self._process:
            self._process.stop()


class FunctionRunner(AppRunner):
    """Calls an app's `function` in a worker of its own, which is kept so that SDKs are imported only once."""

    is_reusable = True
    _worker: WorkerProcess | None = None

    def _run(self, turn: Turn, tape: Tape) -> str:
        code = Code.in_file(str(self._app.function), "run")
        timeout = self._project.config.timeout
        worker = self._worker
        if worker is None or not worker.process.is_running:
            worker = self._start_worker(code)
            self._worker = worker
            _await_result(worker.load(code), worker.process, tape, max(timeout, _LEAST_LOADING_SECONDS))
        worker.process.reset_output_size()
        pending = worker.call(code, [turn | {"sample": tape.id}])
        return str(_await_result(pending, worker.process, tape, timeout))

    def _start_worker(self, code: Code) -> WorkerProcess:
        interpreter = "node" if code.is_javascript else self._python()
        folder = self._project.checkout()
        try:
            return WorkerProcess(
                interpreter, folder, self._env, is_javascript=code.is_javascript, mode="app", output_limit=OUTPUT_LIMIT
            )
        except (OSError, ValueError) as error:
            raise supervision.not_started(interpreter, error) from None

    def _python(self) -> str:
        """Return the app's Python. A path starts in the working tree, since that is where its environment is."""
        python = os.path.expanduser(expand(self._app.python or sys.executable))
        is_path = "/" in python or "\\" in python
        return str(self._project.root / python) if is_path else python

    def stop(self) -> None:
        if self._worker:
            self._worker.process.stop()


def _await_result(pending: Future[WorkerReply], process: Process, tape: Tape, timeout: float) -> Any:
    """Return the result in a worker's reply. A worker that gives none is stopped."""
    supervision.wait_for(pending, process, tape, timeout)
    reply = pending.result()
    if reply.failure == "ended":
        raise supervision.crashed(process)
    if reply.failure:
        problem = clip(scrub(reply.error), 400).rstrip(".")
        raise supervision.stop_as_failed(process, problem)
    return reply.result
