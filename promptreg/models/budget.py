"""The limit that --max-calls puts on a run."""

import threading

from promptreg.core.errors import BudgetError


class Budget:
    """The count of one run's calls, over all models and threads.

    The limit is on requests, so each retry counts against it. `calls` leaves the retries out.
    """

    def __init__(self, limit: int | None) -> None:
        self.calls = 0
        self._requests = 0
        self._limit = limit
        self._lock = threading.Lock()

    @property
    def is_spent(self) -> bool:
        return self._limit is not None and self._requests >= self._limit

    def spend(self, *, retry: bool = False) -> None:
        """Count one request, or raise BudgetError if none is left."""
        with self._lock:
            if self.is_spent:
                raise BudgetError(f"--max-calls {self._limit} ran out before a decision. Raise it.")
            self._requests += 1
            if not retry:
                self.calls += 1
