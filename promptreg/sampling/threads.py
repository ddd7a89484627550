"""Running many calls at once."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def parallel(function: Callable[[T], R], items: Sequence[T], workers: int) -> list[R]:
    """Results in order. The threads are daemons, so that Ctrl-C does not wait for a slow server."""
    if workers <= 1 or len(items) <= 1:
        return [function(item) for item in items]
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
