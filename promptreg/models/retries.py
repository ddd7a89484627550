"""Calling a server patiently but not endlessly, at a concurrency that it can bear."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from promptreg.core.errors import FatalError, TransientError, UnreachableError

T = TypeVar("T")
_LONGEST_ASKED_WAIT = 60.0  # seconds; if the server asks for more, the run ends
_FIRST_BACKOFF = 0.25  # seconds; it doubles with each failure
_LONGEST_BACKOFF = 8.0
_FAILURES_IN_A_ROW = 12  # more than the samples of one case, so that one bad case does not stop its prompt
_RATE_LIMITED_TRIES = 50  # how often a call may wait its turn before that counts as failing
_LATEST_LATENCY_WEIGHT = 0.2  # in the moving mean
_LEAST_WIDENING = 0.1  # calls that a success adds to the window, so that a wide one recovers soon too
_NARROWING = 0.8  # the share of the window that a 429 leaves at most
_HEADROOM = 1.5  # after a 429, the window is at most this many times the calls that the server is working on


class Retrier:
    """The retries and the pacing of one model's calls, for any number of threads.

    The window is the number of calls that may be in flight. A 429 narrows it, and successes widen it again. While it is
    narrowed, calls start evenly spaced, since a limit on the rate refuses bursts.
    """

    def __init__(self, concurrency: int, retries: int) -> None:
        self._concurrency = concurrency
        self._retries = retries
        self._state = threading.Condition()
        self._window = float(concurrency)
        self._successes = 0
        self._failures_in_a_row: Counter[object] = Counter()  # calls given up since the last success, by sender
        self._given_up: dict[object, str] = {}  # the last error of each sender whose calls are no longer made
        self._mean_latency = 0.0
        self._narrowed_at = 0.0
        self._next_start = 0.0
        self._starts: list[float] = []  # of the calls in flight, or waiting for their turn
        self._stopped = threading.Event()
        self._stop_message: str | None = None  # not the error itself, since callers add to its message

    def run(self, call: Callable[[], T], sender: object = None) -> T:
        """Return the call's result, trying again after a TransientError. After a FatalError, every call raises it.

        `sender` is the variant that asks, if any. One whose calls keep failing is given up, and the others go on.
        """
        if sender in self._given_up and not self._stop_message:
            raise TransientError(self._given_up[sender])
        tries = 0
        failures = 0
        successes_before = self._successes
        while True:
            try:
                return self._attempt(call)
            except TransientError as error:
                tries += 1
                if not self._only_waits_its_turn(error, tries, successes_before):
                    failures += 1
                successes_before = self._successes
                self._raise_if_hopeless(error, failures, sender)
                self._stopped.wait(_backoff(failures) if error.wait is None else error.wait)

    def _only_waits_its_turn(self, error: TransientError, tries: int, successes_before: int) -> bool:
        """True for a 429 that came while other calls get through, or are under way. That is no failure."""
        if not error.rate_limited or not self._retries or tries >= _RATE_LIMITED_TRIES:
            return False
        return self._successes > successes_before or self._age_of_oldest_call() > _FIRST_BACKOFF

    def _raise_if_hopeless(self, error: TransientError, failures: int, sender: object) -> None:
        """Give up this call if its retries are spent, and all calls if the server seems to be down."""
        if error.wait is not None and error.wait > _LONGEST_ASKED_WAIT:
            raise self._stop(FatalError(f"{error} The server asks to wait {error.wait:.0f} s; try again then."))
        is_unreachable = isinstance(error, UnreachableError)
        was_never_reached = is_unreachable and not self._successes
        retries = min(self._retries, 1) if was_never_reached else self._retries
        if failures <= retries:
            return
        with self._state:
            self._failures_in_a_row[sender] += 1
            if is_unreachable or self._seems_down():
                raise self._stop(FatalError(str(error)))
            if self._failures_in_a_row[sender] >= _FAILURES_IN_A_ROW:
                self._given_up[sender] = str(error)
        raise error

    def _seems_down(self) -> bool:
        """True if many calls have failed in a row, besides those of the one variant that fails most."""
        of_variants = [count for sender, count in self._failures_in_a_row.items() if sender is not None]
        return self._failures_in_a_row.total() - max(of_variants, default=0) >= _FAILURES_IN_A_ROW

    def _attempt(self, call: Callable[[], T]) -> T:
        start = self._take_place()
        try:
            delay = start - time.monotonic()
            if delay > 0:
                self._stopped.wait(delay)
            result = call()
        except FatalError as error:
            raise self._stop(error) from None
        except TransientError as error:
            last_narrowing_has_worked = start > self._narrowed_at + self._latency()
            if error.rate_limited and last_narrowing_has_worked:
                self._narrow()
            raise
        else:
            self._note_success(time.monotonic() - start)
            return result
        finally:
            self._leave_place(start)

    def _take_place(self) -> float:
        """Wait for room in the window, and return the time at which the call may start."""
        with self._state:
            self._state.wait_for(lambda: self._stop_message or len(self._starts) < int(self._window))
            if self._stop_message:
                raise FatalError(self._stop_message)
            start = max(time.monotonic(), self._next_start)
            self._starts.append(start)
            is_narrowed = self._window < self._concurrency
            spacing = self._latency() / self._window if is_narrowed else 0
            self._next_start = start + spacing
            return start

    def _leave_place(self, start: float) -> None:
        with self._state:
            self._starts.remove(start)
            self._state.notify(2)  # one call takes this place, and the window may have grown by another

    def _note_success(self, latency: float) -> None:
        self._successes += 1
        with self._state:
            self._failures_in_a_row.clear()
        mean = self._mean_latency or latency
        self._mean_latency = mean + _LATEST_LATENCY_WEIGHT * (latency - mean)
        widening = max(1 / self._window, _LEAST_WIDENING)
        self._window = min(self._concurrency, self._window + widening)

    def _narrow(self) -> None:
        """Narrow the window by a fifth or, once answers have come, to near what the server is working on."""
        with self._state:
            self._narrowed_at = time.monotonic()
            window = self._window * _NARROWING
            if self._mean_latency:
                being_served = sum(start <= self._narrowed_at for start in self._starts)
                window = min(window, being_served * _HEADROOM)
            self._window = max(1.0, window)

    def _latency(self) -> float:
        """Return the mean time of a call or, before any has succeeded, the least that it can be."""
        return self._mean_latency or self._age_of_oldest_call()

    def _age_of_oldest_call(self) -> float:
        with self._state:
            if not self._starts:
                return 0.0
            return max(0.0, time.monotonic() - self._starts[0])

    def _stop(self, error: FatalError) -> FatalError:
        """Make all waiting and later calls fail, and return the error to raise."""
        with self._state:
            self._stop_message = self._stop_message or str(error)
            self._state.notify_all()
        self._stopped.set()
        return error


def _backoff(failures: int) -> float:
    """Return the seconds to wait. They vary at random, so that calls that failed together do not return together."""
    doublings = max(failures - 1, 0)
    seconds = min(_FIRST_BACKOFF * 2.0**doublings, _LONGEST_BACKOFF)
    return seconds * random.uniform(0.75, 1.25)
