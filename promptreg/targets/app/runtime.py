"""What all apps share for the length of a run: the recorder, the janitor, and the runners kept between samples."""

import contextlib
import threading
from collections.abc import Iterator

from promptreg.core.errors import FatalError
from promptreg.targets.app.recorder import Recorder
from promptreg.targets.app.runners import AppRunner, CommandRunner, FunctionRunner
from promptreg.targets.variant import AppVariant
from promptreg.worker.janitor import Janitor


class AppRuntime:
    """Lends each sample a runner, and stops every process of every app when it is closed."""

    def __init__(self) -> None:
        self._recorder = Recorder()
        self._janitor = Janitor()
        self._lock = threading.Lock()
        self._idle: list[AppRunner] = []  # the one that has waited longest comes first
        self._busy: set[AppRunner] = set()
        self._is_closed = False

    @contextlib.contextmanager
    def runner(self, variant: AppVariant) -> Iterator[AppRunner]:
        """Lend a runner of the variant, which no other sample uses meanwhile."""
        runner = self._take_idle_runner(variant) or self._new_runner(variant)
        with self._lock:
            if self._is_closed:
                raise FatalError("the run has ended.")
            self._busy.add(runner)
        try:
            yield runner
        finally:
            self._take_back(runner)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for runner in (*self._idle, *self._busy):
                runner.stop()
        self._recorder.close()
        self._janitor.close()

    def _take_idle_runner(self, variant: AppVariant) -> AppRunner | None:
        with self._lock:
            for runner in reversed(self._idle):
                if runner.variant is variant:
                    self._idle.remove(runner)
                    return runner
        return None

    def _new_runner(self, variant: AppVariant) -> AppRunner:
        if variant.app.function:
            return FunctionRunner(variant, self._recorder, self._janitor.env)
        return CommandRunner(variant, self._recorder, self._janitor.env)

    def _take_back(self, runner: AppRunner) -> None:
        most_idle = 2 * runner.variant.project.config.concurrency  # a full set for each side of a pair
        with self._lock:
            self._busy.discard(runner)
            if runner.is_reusable:
                self._idle.append(runner)
            while len(self._idle) > most_idle:
                self._idle.pop(0).stop()
