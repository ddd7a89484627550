"""Running many calls at once."""

import asyncio
import contextlib
import itertools
import threading
from collections.abc import Callable, Sequence
from queue import PriorityQueue
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def parallel(function: Callable[[T], R], items: Sequence[T], workers: int) -> list[R]:
    """Results in order. The threads are daemons, so that Ctrl-C does not wait for a slow server."""
    results: list[Any] = [None] * len(items)
    errors: list[BaseException] = []
    indexes = iter(range(len(items)))

    def work() -> None:
        try:
            while not errors and (index := next(indexes, None)) is not None:
                results[index] = function(items[index])
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=work, daemon=True) for _ in range(min(workers, len(items)))]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    except BaseException as error:
        errors.append(error)  # tells the threads to take no more
        raise
    if errors:
        raise errors[0]
    return results


class Workers:
    """Daemon threads that do blocking work for an event loop. Urgent work goes ahead of all that waits."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._order = itertools.count()
        self._queue: PriorityQueue[tuple[int, int, Any, Any]] = PriorityQueue()

    def submit(self, work: Callable[[], R], *, urgent: bool = False) -> "asyncio.Future[R]":
        future, number = asyncio.get_running_loop().create_future(), next(self._order)
        self._queue.put((not urgent, number, work, future))
        if number < self._count:
            threading.Thread(target=self._serve, daemon=True).start()
        return future

    def _serve(self) -> None:
        while (job := self._queue.get())[2]:
            _, _, work, future = job
            try:
                result, error = work(), None
            except BaseException as raised:
                result, error = None, raised
            with contextlib.suppress(RuntimeError):  # the run is over, and its loop closed
                future.get_loop().call_soon_threadsafe(_settle, future, result, error)
        self._queue.put(job)

    def close(self) -> None:
        self._queue.put((-1, 0, None, None))


def _settle(future: "asyncio.Future[Any]", result: Any, error: BaseException | None) -> None:
    if not future.done():
        future.set_exception(error) if error else future.set_result(result)
