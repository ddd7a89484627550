"""Calling a server patiently but not endlessly, at a concurrency that it can bear."""

import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from promptreg.errors import FatalError, TransientError, UnreachableError

T = TypeVar("T")
LONGEST_WAIT = 60.0
_FIRST_WAIT = 0.25
_LONGEST_BACKOFF = 8.0
_FAILURES_IN_A_ROW = 12  # more than the samples of one case, so that one bad case does not end the run
_RATE_LIMITED_TRIES = 50


class Retrier:
    """One for each model. A 429 narrows the window of calls in flight, and successes widen it again.

    While it is narrowed, calls start evenly spaced, since a limit on the rate refuses bursts.
    """

    def __init__(self, concurrency: int, retries: int) -> None:
        self._most = concurrency
        self._retries = retries
        self._state = threading.Condition()
        self._window = float(concurrency)
        self._successes = self._failures = 0
        self._narrowed = self._mean_latency = self._next_start = 0.0
        self._starts: list[float] = []  # of the calls in flight
        self._stopped = threading.Event()
        self._fatal: str | None = None  # not the error itself, whose message its callers add to

    @property
    def _longest_under_way(self) -> float:
        with self._state:
            return max(0.0, time.monotonic() - self._starts[0]) if self._starts else 0.0

    @property
    def _latency(self) -> float:
        return self._mean_latency or self._longest_under_way

    def run(self, call: Callable[[], T]) -> T:
        failed = tries = 0
        successes = self._successes
        while True:
            try:
                return self._attempt(call)
            except TransientError as error:
                tries += 1
                # While other calls get through or are under way, a 429 only means "wait your turn".
                moving = self._successes > successes or self._longest_under_way > _FIRST_WAIT
                waiting = error.rate_limited and self._retries and moving
                failed += not (waiting and tries < _RATE_LIMITED_TRIES)
                successes = self._successes
                self._stopped.wait(self._wait_or_give_up(error, failed))

    def _wait_or_give_up(self, error: TransientError, failed: int) -> float:
        if error.wait is not None and error.wait > LONGEST_WAIT:
            raise self._stop(FatalError(f"{error} The server asks to wait {error.wait:.0f} s; try again then."))
        unreachable = isinstance(error, UnreachableError)
        if failed > (min(self._retries, 1) if unreachable and not self._successes else self._retries):
            self._failures += 1
            if unreachable or self._failures >= _FAILURES_IN_A_ROW:
                raise self._stop(FatalError(str(error)))
            raise error
        if error.wait is not None:
            return error.wait
        return float(min(_FIRST_WAIT * 2 ** max(failed - 1, 0), _LONGEST_BACKOFF) * random.uniform(0.75, 1.25))

    def _attempt(self, call: Callable[[], T]) -> T:
        with self._state:
            self._state.wait_for(lambda: self._fatal or len(self._starts) < int(self._window))
            if self._fatal:
                raise FatalError(self._fatal)
            started = max(now := time.monotonic(), self._next_start)
            self._starts.append(started)
            self._next_start = started + (self._latency / self._window if self._window < self._most else 0)
        try:
            if started > now:
                self._stopped.wait(started - now)
            result = call()
        except FatalError as error:
            raise self._stop(error) from None
        except TransientError as error:
            if error.rate_limited and started > self._narrowed + self._latency:  # the last one has had its effect
                self._narrow()
            raise
        else:
            self._successes = self._successes + 1
            self._failures = 0
            latency = time.monotonic() - started
            self._mean_latency = 0.8 * (self._mean_latency or latency) + 0.2 * latency
            self._window = min(self._most, self._window + max(1 / self._window, 0.1))
            return result
        finally:
            with self._state:
                self._starts.remove(started)
                self._state.notify(2)

    def _narrow(self) -> None:
        """By a fifth, or, once answers have come, to near the number of calls that the server is working on."""
        with self._state:
            self._narrowed = time.monotonic()
            served = sum(start <= self._narrowed for start in self._starts) if self._mean_latency else self._most
            self._window = max(1.0, min(self._window * 0.8, served * 1.5))

    def _stop(self, error: FatalError) -> FatalError:
        with self._state:
            self._fatal = self._fatal or str(error)
            self._state.notify_all()
        self._stopped.set()
        return error
