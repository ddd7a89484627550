"""Sending the load. Answers are scored afterwards, so that scoring takes nothing from the rate."""

import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from promptreg.core.trace import Answer, Progress, Request
from promptreg.errors import EvaluationError, FatalError
from promptreg.planning.plan import CasePlan
from promptreg.providers.connection import Connection
from promptreg.sampling.sampler import converse
from promptreg.sampling.threads import parallel


@dataclass
class Attempt:
    """One sample of a case. With an `error`, `answers` has those that came before it."""

    case: CasePlan
    began: float
    answers: list[Answer] = field(default_factory=list)
    error: EvaluationError | None = None


def drive(
    connection: Connection,
    cases: Sequence[CasePlan],
    concurrency: int,
    requests: int,
    duration: float | None,
    progress: Progress | None,
) -> tuple[list[Attempt], float]:
    """Keeps `concurrency` samples in flight, going round the cases, for `duration` seconds or else `requests`."""
    attempts: list[Attempt] = []
    lock, started = threading.Lock(), time.perf_counter()

    def turns() -> Iterator[tuple[int, Attempt]]:
        sent = 0
        for number, case in enumerate(itertools.cycle(cases)):
            now = time.perf_counter() - started
            done, total = (int(now), max(1, round(duration))) if duration else (sent, requests)
            if (now >= duration) if duration else (sent >= requests):
                break
            if progress:
                progress(f"Concurrency {concurrency}", min(done, total - 1), total)
            attempts.append(Attempt(case, now))
            sent += case.side.script.calls
            yield number, attempts[-1]

    queue = turns()

    def work(_: int) -> None:
        while True:
            with lock:
                turn = next(queue, None)
            if turn is None:
                return
            _attempt(connection, turn[1], ("load", concurrency, turn[0]))
            if isinstance(turn[1].error, FatalError):  # a bad key or a spent quota is no finding about load
                raise turn[1].error

    parallel(work, range(concurrency), concurrency)
    seconds = time.perf_counter() - started
    if progress:
        progress("", 1, 1)
    return attempts, seconds


def _attempt(connection: Connection, attempt: Attempt, label: object) -> None:
    def complete(request: Request) -> Answer:
        attempt.answers.append(connection.complete_unretried(request))
        return attempt.answers[-1]

    try:
        converse(connection, attempt.case, attempt.case.side, label, complete)
    except EvaluationError as error:
        attempt.error = error
