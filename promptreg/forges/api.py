"""What the forges' APIs have in common."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import httpx

from promptreg.errors import FatalError
from promptreg.providers.network import new_client
from promptreg.redact import scrub
from promptreg.text import clip

_TRIES, _LONGEST_WAIT, _MOST_PAGES = 3, 30, 100


class ForgeError(Exception):
    """The comment could not be posted. That is worth a warning, and never changes the verdict."""


class Forge(ABC):
    """`comments` is the address of the pull request's comments."""

    limit: int
    comments: str
    remedy: str

    def __init__(self, api: str, headers: dict[str, str]) -> None:
        try:
            self.client = new_client(httpx.URL(api), base_url=api, headers=headers, timeout=30)
        except FatalError as error:
            raise ForgeError(str(error)) from None

    @abstractmethod
    def aim(self, number: int | None) -> bool:
        """Choose this pull request, or else the run's own. False when there is none."""

    @abstractmethod
    def own_comments(self) -> Iterator[dict[str, Any]]: ...

    @abstractmethod
    def update(self, comment_id: int, body: str) -> None: ...

    def request(self, method: str, url: str | httpx.URL, **options: Any) -> httpx.Response:
        for attempt in range(1, _TRIES + 1):
            response = self.client.request(method, url, **options)
            wait = response.headers.get("retry-after", "")
            limited = response.status_code == 429 or (response.status_code == 403 and wait.isdigit())
            # A POST that failed with a 5xx may have made the comment all the same.
            if attempt == _TRIES or not (limited or (response.is_server_error and method != "POST")):
                break
            time.sleep(min(int(wait), _LONGEST_WAIT) if wait.isdigit() else attempt)
        if not response.is_success:
            remedy = self.remedy if response.status_code in (401, 403, 404) else ""
            raise ForgeError(f"HTTP {response.status_code}: {clip(scrub(response.text), 200)} {remedy}")
        return response

    def pages(self, path: str) -> Iterator[dict[str, Any]]:
        url = httpx.URL(path, params={"per_page": 100})
        for _ in range(_MOST_PAGES):
            response = self.request("GET", url)
            yield from response.json()
            if not (link := response.links.get("next")):
                return
            url = url.copy_with(query=httpx.URL(link["url"]).query)  # only the query: the token goes to no other host

    def whoami(self) -> dict[str, Any] | None:
        """None for a token that belongs to no user, such as that of GitHub Actions."""
        response = self.client.get("user")
        return response.json() if response.is_success else None
