"""Running many calls at once. The threads are daemons, so that Ctrl-C does not wait for a slow server."""

import asyncio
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
    """A number of threads that take work from one queue. Urgent work goes ahead of all that waits."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._order = itertools.count()
        self._queue: PriorityQueue[tuple[int, int, Callable[[], object] | None]] = PriorityQueue()

    def map(self, function: Callable[[T], R], items: Sequence[T], *, urgent: bool = False) -> asyncio.Future[list[R]]:
        """Call a function on each item. The future gets the results in order, or the first error in that order.

        The event loop is woken once, when all calls have ended.
        """
        done: asyncio.Future[list[R]] = asyncio.Future()
        results: list[Any] = [None] * len(items)
        errors: dict[int, BaseException] = {}
        ended = itertools.count(1)

        def settle() -> None:
            if done.cancelled():
                return
            if errors:
                done.set_exception(errors[min(errors)])
            else:
                done.set_result(results)

        def run(place: int) -> None:
            try:
                results[place] = None if done.cancelled() else function(items[place])
            except BaseException as error:
                errors[place] = error
            if next(ended) == len(items):
                with contextlib.suppress(RuntimeError):  # the run was interrupted, and its loop is closed
                    done.get_loop().call_soon_threadsafe(settle)

        for place in range(len(items)):
            self.start(functools.partial(run, place), urgent=urgent)
        if not items:
            settle()
        return done

    def start(self, work: Callable[[], object], *, urgent: bool = False) -> None:
        number = next(self._order)
        self._queue.put((not urgent, number, work))
        if number < self._count:
            threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        while True:
            _, _, work = self._queue.get()
            if work is None:
                self.close()  # so that the next thread ends too
                return
            work()

    def close(self) -> None:
        """End each thread as soon as it has finished its present work."""
        self._queue.put((-1, next(self._order), None))


def parallel(function: Callable[[T], R], items: Sequence[T], workers: int) -> list[R]:
    """Call a function on each item at once, for a caller without an event loop. The results are in order."""

    def run(item: T, future: Future[R]) -> None:
        try:
            future.set_result(function(item))
        except BaseException as error:
            future.set_exception(error)

    futures = [Future[R]() for _ in items]
    with contextlib.closing(Workers(workers)) as pool:
        for item, future in zip(items, futures, strict=True):
            pool.start(functools.partial(run, item, future))
        return [future.result() for future in futures]
