"""Running many calls at once. The threads are daemons, so that Ctrl-C does not wait for a slow server."""

import contextlib
import functools
import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import PriorityQueue
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    """Urgent work goes ahead of all that waits."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._order = itertools.count()
        self._queue: PriorityQueue[tuple[int, int, Any, Any]] = PriorityQueue()

    def submit(self, work: Callable[[], R], *, urgent: bool = False) -> Future[R]:
        future, number = Future[R](), next(self._order)
        self._queue.put((not urgent, number, work, future))
        if number < self._count:
            threading.Thread(target=self._serve, daemon=True).start()
        return future

    def _serve(self) -> None:
        while (job := self._queue.get())[2]:
            _, _, work, future = job
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)
        self._queue.put(job)

    def close(self) -> None:
        self._queue.put((-1, 0, None, None))


def parallel(function: Callable[[T], R], items: Sequence[T], workers: int) -> list[R]:
    """Results in order."""
    with contextlib.closing(Workers(workers)) as pool:
        return [future.result() for future in [pool.submit(functools.partial(function, item)) for item in items]]
