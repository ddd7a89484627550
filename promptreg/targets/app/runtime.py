"""What all apps share for the length of a run: the recorder, the janitor, and the runners kept between samples."""

import contextlib
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager

from promptreg.core.errors import FatalError
from promptreg.models.retries import Retrier
from promptreg.project.app_rules import PORT
from promptreg.targets.app.background import BackgroundCalls
from promptreg.targets.app.recorder import Recorder
from promptreg.targets.app.runners import AppRunner, CommandRunner, FunctionRunner
from promptreg.targets.app.service_process import Starts
from promptreg.targets.app.services import RemoteRunner, ServiceRunner
from promptreg.targets.chat import AskModel
from promptreg.targets.variant import AppVariant
from promptreg.worker.janitor import Janitor


class _SharedByRunners:
    """What the runners of one variant have in common. `places` bounds how many of them are at work."""

    def __init__(self, variant: AppVariant) -> None:
        config = variant.project.config
        self.places = threading.Semaphore(variant.app.most_processes or sys.maxsize)
        self.starts = Starts()
        self.background = BackgroundCalls()
        self.retrier = Retrier(config.concurrency, config.retries)


class AppRuntime:
    """Lends each sample a runner, and stops every process of every app when it is closed."""

    def __init__(self) -> None:
        self._recorder = Recorder()
        self._janitor = Janitor()
        self._lock = threading.Lock()
        self._shared_state = threading.Lock()  # held from a `before_each` to the end of its sample
        self._shared: weakref.WeakKeyDictionary[AppVariant, _SharedByRunners] = weakref.WeakKeyDictionary()
        self._idle: list[AppRunner] = []  # the one that has waited longest comes first
        self._busy: set[AppRunner] = set()
        self._is_closed = False

    @contextlib.contextmanager
    def runner(self, variant: AppVariant, ask: AskModel) -> Iterator[AppRunner]:
        """Lend a runner of the variant, which no other sample uses meanwhile. Wait for one if need be."""
        shared = self._shared_by_runners(variant)
        with self._place_for(variant, shared):
            runner = self._take_idle_runner(variant) or self._new_runner(variant, shared, ask)
            with self._lock:
                if self._is_closed:
                    raise FatalError("the run has ended.")
                self._busy.add(runner)
            try:
                yield runner
            finally:
                self._take_back(runner)

    def background_calls(self, variant: AppVariant) -> BackgroundCalls:
        return self._shared_by_runners(variant).background

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for runner in (*self._idle, *self._busy):
                runner.close()
        self._recorder.close()
        self._janitor.close()

    def _shared_by_runners(self, variant: AppVariant) -> _SharedByRunners:
        with self._lock:
            if variant not in self._shared:
                self._shared[variant] = _SharedByRunners(variant)
            return self._shared[variant]

    def _place_for(self, variant: AppVariant, shared: _SharedByRunners) -> AbstractContextManager[object]:
        """Return what a sample holds while it runs.

        A `before_each` would undo the work of any sample beside its own, unless it prepares one port's process alone.
        """
        before_each = variant.app.before_each
        if before_each and not any(map(PORT.search, before_each)):
            return self._shared_state
        return shared.places

    def _take_idle_runner(self, variant: AppVariant) -> AppRunner | None:
        with self._lock:
            for runner in reversed(self._idle):
                if runner.variant is variant:
                    self._idle.remove(runner)
                    return runner
        return None

    def _new_runner(self, variant: AppVariant, shared: _SharedByRunners, ask: AskModel) -> AppRunner:
        app = variant.app
        env = self._janitor.env
        line = self._recorder.new_line(shared.background)
        if app.start:
            return ServiceRunner(variant, line, env, shared.starts)
        if app.url:
            return RemoteRunner(variant, line, env, None if ask.is_timed else shared.retrier, ask.budget)
        if app.function and app.returns == "answer":
            return FunctionRunner(variant, line, env)
        return CommandRunner(variant, line, env)  # for a built prompt, it runs only `before_each`

    def _take_back(self, runner: AppRunner) -> None:
        most_idle = 2 * runner.variant.project.config.concurrency  # a full set for each side of a pair
        with self._lock:
            self._busy.discard(runner)
            if runner.is_reusable:
                self._idle.append(runner)
            while len(self._idle) > most_idle:
                self._idle.pop(0).close()
