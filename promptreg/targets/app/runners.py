"""What every way of running an app has, and two of those ways: running its command, and calling its function."""

import contextlib
import json
import os
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from promptreg.checks.jsontext import MISSING, field, parse_strict
from promptreg.core.case import Case
from promptreg.core.code import Code
from promptreg.core.data import as_text, plain
from promptreg.core.errors import FatalError, ProjectError, RejectedError
from promptreg.core.redact import scrub
from promptreg.core.schema import CONFIG_NAME
from promptreg.core.text import clip
from promptreg.project.config import expand
from promptreg.prompts.engines.syntax import Renderer, TemplateError
from promptreg.targets.app import supervision
from promptreg.targets.app.answers import AppAnswer
from promptreg.targets.app.environment import app_environment
from promptreg.targets.app.recorder import RecorderLine
from promptreg.targets.app.strays import Strays
from promptreg.targets.app.supervision import OUTPUT_LIMIT, SampleEndedError
from promptreg.targets.app.tape import Tape
from promptreg.targets.variant import AppVariant
from promptreg.worker.process import Process
from promptreg.worker.programs import find_program, is_batch_file
from promptreg.worker.protocol import WorkerProcess, WorkerReply

_LEAST_LOADING_SECONDS = 60.0  # the time that a worker has to import its SDKs, however short `timeout` is

AppTurn = dict[str, Any]  # what an app is given: `id`, `input`, `vars`, `history`, `messages` and `session`


class AppRunner(ABC):
    """Runs an app for one sample at a time, so that the calls to its address at the recorder are that sample's.

    `is_reusable` says whether it keeps something that is worth using for a later sample.
    """

    is_reusable = True

    def __init__(self, variant: AppVariant, line: RecorderLine, extra_env: dict[str, str]) -> None:
        self.variant = variant
        self.strays = Strays()
        self.background = line.background
        self._app = variant.app
        self._project = variant.project
        self._timeout = variant.project.config.timeout
        self._line = line
        self._env = app_environment(variant, self._line.address) | extra_env
        self._before_each = variant.app.before_each
        self._processes: list[Process] = []
        self._launching = threading.Lock()
        self._is_closed = False

    def prepare(self, case: Case, tape: Tape) -> None:
        """Start the app unless it is running, and run its `before_each`. The tape gets their calls, as no sample's."""
        with self._recording(tape):
            if not any(process.is_running for process in self._processes):
                self.strays.forget_samples()
                self._start(tape)
            if self._before_each:
                given = {"id": case.id, "input": plain(case.vars.get("input")), "vars": plain(case.vars)}
                self._run_command(self._before_each, given, tape, "its `before_each`")
        if tape.failure:
            raise RejectedError(f"the app failed while it started: {tape.failure}.")

    def answer(self, turn: AppTurn, tape: Tape) -> AppAnswer:
        """Return the app's answer, while its model calls are recorded on the tape."""
        output = ""
        earlier_calls = len(tape.calls)
        queued_earlier = tape.queued_seconds
        with self._recording(tape):
            started = time.perf_counter()
            try:
                output = self._run(turn, tape)
            finally:
                seconds = time.perf_counter() - started
                calls = tape.calls[earlier_calls:]
                queued_seconds = tape.queued_seconds - queued_earlier
            self._wait_for_background_calls(tape)
        if tape.rejected:
            raise tape.rejected
        return AppAnswer(output, calls, seconds, queued_seconds)

    def stop(self) -> None:
        """Stop the app's processes. The next sample starts them anew."""
        for process in self._processes:
            process.stop()

    def close(self) -> None:
        """Stop the app's processes for good, even if another thread is about to start one."""
        with self._launching:
            self._is_closed = True
            self.stop()

    def _start(self, tape: Tape) -> None:  # noqa: B027
        """Start the process that is kept between samples, if the app has one."""

    @abstractmethod
    def _run(self, turn: AppTurn, tape: Tape) -> str:
        """Return the app's answer. Raises RejectedError if the app fails."""

    def _wait_for_background_calls(self, tape: Tape) -> None:
        """Wait for calls that the app begins after its answer. A function's worker has waited for its threads."""
        seconds = self._app.background_wait
        if seconds:
            supervision.wait_until_quiet(tape, seconds, seconds + self._timeout)

    @contextlib.contextmanager
    def _recording(self, tape: Tape) -> Iterator[None]:
        """Put the app's calls on the tape. An error of the model is raised whatever the app made of it."""
        self._line.tape = tape
        try:
            yield
        except SampleEndedError:
            self.stop()
        except RejectedError as error:
            raise tape.error or tape.rejected or error from None
        finally:
            self._line.tape = None
        supervision.wait_for_calls_under_way(tape)
        if tape.error:
            raise tape.error

    @contextlib.contextmanager
    def _launch(self, program: str) -> Iterator[str]:
        """Give a program's file to the block that starts it. The block adds its process to `_processes`."""
        file = find_program(program, self._project.checkout(), self._env)
        with self._launching:
            if self._is_closed:
                raise FatalError("the run has ended.")
            self._processes = [process for process in self._processes if process.is_running]
            try:
                yield file
            except (OSError, ValueError) as error:
                raise supervision.not_started(program, error) from None

    def _start_command(self, command: list[str], printed: bytearray | None = None) -> Process:
        """Start a command in the project's folder. What it prints is added to `printed`, or else dropped."""
        take = (lambda chunk: None) if printed is None else printed.extend
        folder = self._project.checkout()
        with self._launch(command[0]) as file:
            words = [file, *command[1:]]
            process = Process(words, folder, self._env, on_output=take, own_group=True, output_limit=OUTPUT_LIMIT)
            self._processes.append(process)
        return process

    def _run_command(self, command: list[str], given: dict[str, Any], tape: Tape, who: str = "it") -> str:
        """Run a command to its end, with `given` as JSON on its standard input, and return what it prints."""
        printed = bytearray()
        process = self._start_command(command, printed)
        process.send_line(json.dumps(given))
        process.close_input()
        idle = f"{who} neither answered nor called the model for {self._timeout:g} s, which is `timeout`"
        supervision.wait_for(process.ended, process, tape, self._timeout, lambda: idle)
        if process.ended.result() != 0:
            raise supervision.crashed(process, who)
        return printed.decode(errors="replace").replace("\r\n", "\n").rstrip("\n")

    def _part_to_check(self, answer: str) -> str:
        """Return the value at the path `output` of an answer that is JSON, or without such a path the whole answer."""
        if self._app.output is None:
            return answer
        part = field(parse_strict(answer), self._app.output)
        if part is MISSING:
            raise RejectedError(f"the app's answer has no {self._app.output}: {clip(scrub(answer), 200)}")
        return as_text(part)


class CommandRunner(AppRunner):
    """Starts an app's `command` anew for each turn. What the command prints is the answer."""

    is_reusable = False

    def _run(self, turn: AppTurn, tape: Tape) -> str:
        return self._part_to_check(self._run_command(self._command_for(turn), turn, tape))

    def _command_for(self, turn: AppTurn) -> list[str]:
        written = self._app.command
        program = find_program(written[0], self._project.checkout(), self._env)
        if is_batch_file(program) and "{{" in "".join(written):
            raise ProjectError(
                f"{CONFIG_NAME}: {written[0]} is a batch file here, so a case's text would become a command. "
                "Read the case from standard input, or name the program that it starts."
            )
        renderer = Renderer()
        try:
            return [renderer.render(word, turn["vars"]) for word in written]
        except TemplateError as error:
            raise ProjectError(
                f'{CONFIG_NAME}: in the command of an app, {error} (For the case "{turn["id"]}".)'
            ) from None


class FunctionRunner(AppRunner):
    """Calls an app's `function` in a worker of its own, which is kept so that SDKs are imported only once."""

    _worker: WorkerProcess

    @property
    def _code(self) -> Code:
        return Code.in_file(str(self._app.function), "run")

    def _start(self, tape: Tape) -> None:
        is_javascript = self._code.is_javascript
        folder = self._project.checkout()
        with self._launch("node" if is_javascript else self._python()) as interpreter:
            self._worker = WorkerProcess(
                interpreter, folder, self._env, is_javascript=is_javascript, mode="app", output_limit=OUTPUT_LIMIT
            )
            self._processes.append(self._worker.process)
        self._await_result(self._worker.load(self._code), tape, max(self._timeout, _LEAST_LOADING_SECONDS))

    def _run(self, turn: AppTurn, tape: Tape) -> str:
        self._worker.process.forget_output()
        pending = self._worker.call(self._code, [turn | {"sample": tape.id}])
        return self._part_to_check(str(self._await_result(pending, tape, self._timeout)))

    def _python(self) -> str:
        """Return the app's Python. A path starts in the working tree, since that is where its environment is."""
        python = os.path.expanduser(expand(self._app.python or sys.executable))
        is_path = "/" in python or "\\" in python
        return str(self._project.root / python) if is_path else python

    def _await_result(self, pending: Future[WorkerReply], tape: Tape, timeout: float) -> Any:
        """Return the result in a worker's reply. A worker that gives none is stopped."""
        process = self._worker.process
        supervision.wait_for(pending, process, tape, timeout)
        reply = pending.result()
        if reply.failure == "ended":
            raise supervision.crashed(process)
        if reply.failure:
            raise supervision.stop_as_failed(process, clip(scrub(reply.error), 400))
        return reply.result
