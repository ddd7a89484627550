"""What apps need for one run: the recorder, the workers that are kept between samples, and a janitor."""

import contextlib
import json
import os
import re
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptreg.errors import FatalError, ProjectError, RejectedError
from promptreg.project.apps import is_javascript
from promptreg.project.config import CONFIG_NAME, expand
from promptreg.project.syntax import Renderer, TemplateError
from promptreg.project.variant import Variant
from promptreg.redact import scrub
from promptreg.schema import split_target
from promptreg.targets.app.environment import app_environment
from promptreg.targets.app.process import Process
from promptreg.targets.app.recorder import Recorder
from promptreg.targets.app.tape import Tape
from promptreg.text import clip

_HERE = Path(__file__).parent
_LEAST_START_UP = 60.0  # seconds in which a worker may import its SDKs, however short `timeout` is


class Runner:
    """One sample at a time, so that each call on its line belongs to that sample."""

    def __init__(self, variant: Variant, recorder: Recorder, mark: dict[str, str]) -> None:
        assert variant.app
        self.variant = variant
        self._app = variant.app
        self._recorder = recorder
        self._secret, address = recorder.new_line()
        self._env = app_environment(variant, address) | mark
        self._process: Process | None = None

    def answer(self, asked: dict[str, Any], tape: Tape) -> str:
        self._recorder.tapes[self._secret] = tape
        try:
            output = self._call(asked, tape) if self._app.function else self._run(asked, tape)
        except RejectedError:
            if not (tape.error or tape.rejected):
                raise
            output = None
        finally:
            self._recorder.tapes[self._secret] = None
        if output is None:
            self.stop()
        while tape.under_way and not tape.error:
            time.sleep(0.01)
        error = tape.error or tape.rejected
        if error:
            raise error
        return output or ""

    def _run(self, asked: dict[str, Any], tape: Tape) -> str | None:
        project = self.variant.project
        renderer = Renderer()
        try:
            command = [renderer.render(word, asked["vars"]) for word in self._app.command]
        except TemplateError as error:
            raise ProjectError(
                f'{CONFIG_NAME}: in the command of an app, {error} (For the case "{asked["id"]}".)'
            ) from None
        self._process = Process(command, project.checkout(), self._env)
        output = self._process.exchange(json.dumps(asked).encode(), tape, project.config.timeout)
        return None if output is None else output.decode(errors="replace").replace("\r\n", "\n").rstrip("\n")

    def _call(self, asked: dict[str, Any], tape: Tape) -> str | None:
        project = self.variant.project
        timeout = self.variant.project.config.timeout
        if not (self._process and self._process.is_running):
            path, name = split_target(str(self._app.function))
            mark = secrets.token_hex(8)
            start = (
                ["node", str(_HERE / "_worker.mjs")]
                if is_javascript(self._app)
                else [self._python(), str(_HERE / "_worker.py")]
            )
            self._process = Process([*start, path, name, mark], project.checkout(), self._env, mark.encode())
            if self._process.exchange(b"{}", tape, max(timeout, _LEAST_START_UP)) is None:
                return None
        line = self._process.exchange(json.dumps(asked | {"sample": tape.id}).encode(), tape, timeout)
        if line is None:
            return None
        if "error" in (reply := json.loads(line)):
            raise self._process.problem(scrub(clip(reply["error"], 400)).rstrip("."))
        return str(reply["output"])

    def _python(self) -> str:
        """A path starts at the project's folder in the working tree, which is where its environment is."""
        named = os.path.expanduser(expand(self._app.python or sys.executable))
        return str(self.variant.project.root / named) if re.search(r"[/\\]", named) else named

    def stop(self) -> None:
        if self._process:
            self._process.stop()


class Runtime:
    def __init__(self) -> None:
        self._recorder = Recorder()
        self._lock = threading.Lock()
        self._idle: list[Runner] = []
        self._busy: set[Runner] = set()
        self._closed = False
        # Every process of every app inherits this, so the janitor finds them all, however promptreg itself ends.
        self._mark = {f"PROMPTREG_RUN_{secrets.token_hex(8).upper()}": "1"}
        command = [sys.executable, "-P", str(_HERE / "_janitor.py"), *self._mark]
        self._janitor = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)

    @contextlib.contextmanager
    def runner(self, variant: Variant) -> Iterator[Runner]:
        assert variant.app
        with self._lock:
            idle = next((runner for runner in reversed(self._idle) if runner.variant is variant), None)
            if idle:
                self._idle.remove(idle)
        runner = idle or Runner(variant, self._recorder, self._mark)
        with self._lock:
            if self._closed:
                raise FatalError("the run has ended.")
            self._busy.add(runner)
        try:
            yield runner
        finally:
            with self._lock:
                self._busy.discard(runner)
                self._idle += [runner] if variant.app.function else []
                while len(self._idle) > 2 * variant.project.config.concurrency:
                    self._idle.pop(0).stop()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for runner in (*self._idle, *self._busy):
                runner.stop()
        self._recorder.close()
        self._janitor.communicate()
