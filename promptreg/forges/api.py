"""What the forges' APIs have in common."""

import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from promptreg.providers.transport import Reply, Transport
from promptreg.redact import scrub
from promptreg.text import clip

_TRIES = 3
_LONGEST_WAIT = 30
_MOST_PAGES = 100


class ForgeError(Exception):
    """The comment could not be posted. That is worth a warning, and never changes the verdict."""


class Forge(ABC):
    """`comments` is the address of the pull request's comments."""

    limit: int
    comments: str
    remedy: str

    def __init__(self, api: str, headers: dict[str, str]) -> None:
        self.transport = Transport(api, headers, timeout=30)

    @abstractmethod
    def aim(self, number: int | None) -> bool:
        """Choose this pull request, or else the run's own. False when there is none."""

    @abstractmethod
    def own_comments(self) -> Iterator[dict[str, Any]]: ...

    @abstractmethod
    def update(self, comment_id: int, body: str) -> None: ...

    def request(self, method: str, path: str, body: Any) -> Reply:
        for attempt in range(1, _TRIES + 1):
            reply = self.transport.send(method, path, body)
            wait = reply.headers.get("retry-after", "")
            limited = reply.status == 429 or (reply.status == 403 and wait.isdigit())
            # A POST that failed with a 5xx may have made the comment all the same.
            if attempt == _TRIES or not (limited or (reply.status >= 500 and method != "POST")):
                break
            time.sleep(min(int(wait), _LONGEST_WAIT) if wait.isdigit() else attempt)
        if reply.status >= 300:
            remedy = self.remedy if reply.status in (401, 403, 404) else ""
            raise ForgeError(f"HTTP {reply.status}: {clip(scrub(reply.text), 200)} {remedy}")
        return reply

    def pages(self, path: str) -> Iterator[dict[str, Any]]:
        query = "per_page=100"
        for _ in range(_MOST_PAGES):
            reply = self.request("GET", path, query)
            yield from json.loads(reply.content)
            link = re.search(r'<([^>]*)>[^<]*\brel="?next\b', reply.headers.get("link", ""))
            if not link:
                return
            query = urlsplit(link[1]).query  # only the query: the token goes to no other host

    def whoami(self) -> dict[str, Any] | None:
        """None for a token that belongs to no user, such as that of GitHub Actions."""
        reply = self.transport.send("GET", "user")
        return json.loads(reply.content) if reply.status < 300 else None
