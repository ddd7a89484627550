"""The requests and answers of an app's calls, which keep what the app sent and the server replied as it was."""

from typing import Any

from msgspec import Struct

from promptreg.core.data import as_text
from promptreg.core.trace import Answer, Request


class AppRequest(Struct, frozen=True):
    """An HTTP request as an app sent it. `path` is what follows the recorder's address; headers are in lower case."""

    method: str
    path: str
    query: str
    headers: dict[str, str]
    content: bytes


class AppReply(Struct, frozen=True):
    """An HTTP reply as an app gets it."""

    status: int
    headers: dict[str, str]
    content: bytes


class CallIdentity(Struct, frozen=True):
    """What makes two calls of an app the same: for a baseline, for the seed, and for the cache."""

    for_baseline: str
    for_seed: tuple[object, ...]
    for_cache: bytes


class Relayed(Request, frozen=True, kw_only=True):
    """A call that an app made. `sent` goes to the server; `body`, `messages` and `params` are only read from it.

    `model` is the entry of the config that gets it, and `sent_model` the name that replaces the one the app asks for.
    `needs_tokens` says that its tokens must be counted. `failed_replies` is filled with each reply that was no
    answer, since the app gets the last of them.
    """

    sent: AppRequest
    body: dict[str, Any]
    known_as: CallIdentity
    model: str
    sent_model: str | None
    needs_tokens: bool
    failed_replies: list[AppReply] = []

    @property
    def stable(self) -> str:
        """The fingerprint of the call, as it counts in a baseline."""
        return self.known_as.for_baseline

    @property
    def identity(self) -> object:
        return *self.known_as.for_seed, self.seed

    @property
    def cache_key(self) -> object:
        return self.known_as.for_cache, self.sent_model, self.needs_tokens, self.seed


class Built(Request, frozen=True, kw_only=True):
    """A call whose messages a function of the project built."""

    @property
    def stable(self) -> str:
        """The request as one text, in the place of a relayed call's body."""
        return as_text([self.messages, self.params])


class RelayedAnswer(Answer, frozen=True, kw_only=True):
    """The answer to an app's call, with the reply as it came. `content` has a character for each of its bytes.

    `background_id` names a response that the server has yet to make.
    """

    status: int = 200
    headers: dict[str, str] = {}
    content: str = ""
    may_be_cached: bool = True
    background_id: str | None = None

    @property
    def reply(self) -> AppReply:
        return AppReply(self.status, self.headers, self.content.encode("latin-1"))
