"""What the forges' APIs have in common."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from promptreg.core.redact import scrub
from promptreg.core.text import clip
from promptreg.models.transport import HttpReply, Transport

_TIMEOUT_SECONDS = 30
_TRIES = 3
_LONGEST_WAIT_SECONDS = 30  # a comment is not worth holding up a job for longer
_MOST_PAGES = 100  # ends a list whose every page names a next one


class ForgeError(Exception):
    """The comment could not be posted. That is worth a warning, and never changes the verdict."""


class Forge(ABC):
    """The API of a site that hosts pull requests."""

    longest_comment: int  # in characters
    comments_path: str  # of the chosen pull request
    denied_advice: str
    redirected_advice: str

    def __init__(self, address: str, headers: dict[str, str]) -> None:
        self._transport = Transport(address, headers, _TIMEOUT_SECONDS)

    @abstractmethod
    def choose_pull_request(self, number: int | None) -> bool:
        """Choose the pull request with this number, or else the run's own. Return False if there is none."""

    @abstractmethod
    def own_comments(self) -> Iterator[dict[str, Any]]:
        """Yield the pull request's comments that this token may have written."""

    @abstractmethod
    def update_comment(self, comment_id: int, body: str) -> None: ...

    def add_comment(self, body: str) -> None:
        self.request("POST", self.comments_path, {"body": body})

    def request(self, method: str, path: str, body: Any) -> HttpReply:
        """Send a request, again if that may help, and raise unless it succeeds."""
        reply = self._transport.send(method, path, body)
        for tries_so_far in range(1, _TRIES):
            if not _is_worth_retrying(method, reply):
                break
            asked_wait = _retry_after(reply)
            time.sleep(tries_so_far if asked_wait is None else min(asked_wait, _LONGEST_WAIT_SECONDS))
            reply = self._transport.send(method, path, body)
        if not reply.is_success:
            raise self._error_of(reply)
        return reply

    def items(self, path: str) -> Iterator[dict[str, Any]]:
        """Yield the items of a list, from all its pages."""
        query = b"per_page=100"
        for _ in range(_MOST_PAGES):
            reply = self.request("GET", path, query)
            yield from reply.json()
            if reply.next_page is None:
                return
            query = reply.next_page.query  # only the query is taken, so that the token goes to no other host

    def token_user(self) -> dict[str, Any] | None:
        """Return the user that the token belongs to. Some have none, such as the token of GitHub Actions."""
        reply = self._transport.send("GET", "user")
        return reply.json() if reply.is_success else None

    def close(self) -> None:
        self._transport.close()

    def _error_of(self, reply: HttpReply) -> ForgeError:
        if reply.redirect_message:
            return ForgeError(f"{reply.redirect_message} {self.redirected_advice}")
        advice = self.denied_advice if reply.status in (401, 403, 404) else ""
        return ForgeError(f"HTTP {reply.status}: {clip(scrub(reply.text()), 200)} {advice}")


def _retry_after(reply: HttpReply) -> int | None:
    seconds = reply.headers.get("retry-after", "")
    return int(seconds) if seconds.isdigit() else None


def _is_worth_retrying(method: str, reply: HttpReply) -> bool:
    if reply.status >= 500:
        return method != "POST"  # a POST may have made the comment all the same
    if reply.status == 403:
        return _retry_after(reply) is not None  # GitHub's secondary rate limit
    return reply.status == 429
