"""The model calls that an app makes after its answer: how long to wait for them, and whether any were missed."""

import time

LONG_QUIET_SECONDS = 0.4  # how long to wait for calls from a service that may work on after its answer
_SHORT_QUIET_SECONDS = 0.01  # the same, for as long as it has been seen not to


class BackgroundCalls:
    """What all processes of one variant of an app have shown of such calls.

    `were_missed` says that a call came after its sample had ended, so that the sample was scored without it.
    """

    def __init__(self) -> None:
        self.were_seen = False
        self.were_missed = False
        self._may_come_until = 0.0

    def note_missed(self) -> None:
        self.were_seen = True
        self.were_missed = True

    def quiet_seconds(self, *, is_first_answer: bool) -> float:
        """Return how long to wait for calls after a service's answer, and note what a short wait leaves unwatched."""
        if self.were_seen or is_first_answer:
            return LONG_QUIET_SECONDS
        self._may_come_until = time.monotonic() + LONG_QUIET_SECONDS
        return _SHORT_QUIET_SECONDS

    def wait_for_the_last(self) -> None:
        """Wait out the rest of the last short wait, since a call that follows the end of the run would go unseen."""
        time.sleep(max(0, self._may_come_until - time.monotonic()))
