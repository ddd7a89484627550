"""A server that the config names, and the base of the providers that call a model's server."""

import re
import time
from typing import Any

from promptreg.core.errors import EvaluationError, FatalError, ProjectError, TransientError
from promptreg.core.redact import SECRET_NAME, scrub
from promptreg.core.schema import CONFIG_NAME
from promptreg.core.text import clip
from promptreg.models.base import Provider, Setup
from promptreg.models.failures import MODEL_SERVER_ADVICE, HttpAdvice, failure
from promptreg.models.transport import AddressError, HttpReply, Transport
from promptreg.project.config import expand

_LOADING_POLL_SECONDS = 0.25


class Web(Transport):
    """A server that the config names. Its error replies become errors that end in `advice`."""

    def __init__(
        self, address: str, headers: dict[str, str], timeout: float, advice: HttpAdvice = MODEL_SERVER_ADVICE
    ) -> None:
        try:
            super().__init__(address, headers, timeout)
        except AddressError as error:
            raise ProjectError(f"{CONFIG_NAME}: {error}") from None
        self._advice = advice

    def call(self, method: str, path: str = "", body: Any = None, headers: dict[str, str] | None = None) -> HttpReply:
        """Send one request, and raise unless it succeeds."""
        reply = self.send(method, path, body, headers)
        if not reply.is_success:
            raise self.error_of(reply)
        return reply

    def json(self, method: str, path: str = "", body: Any = None, headers: dict[str, str] | None = None) -> Any:
        """Send one request, and return the JSON of its reply. Raise unless it succeeds."""
        return whole_json(self.call(method, path, body, headers))

    def error_of(self, reply: HttpReply) -> EvaluationError:
        """Return the error for a reply that is no success."""
        if reply.redirect_message:
            return FatalError(f"{reply.redirect_message} {self._advice.redirected}")
        return failure(reply.status, reply.text(), reply.headers, self._advice)

    def probe(self, method: str, path: str, body: Any = None, *, report_redirect: bool = False) -> dict[str, Any]:
        """Return the JSON object at a path that the server may not have, or else an empty one.

        A denial is raised. A redirect is raised only if asked for, since many sites redirect all that they do not know.
        """
        reply = self._send_once_loaded(method, path, body)
        if reply.status in (401, 403) or (report_redirect and reply.redirect_message):
            raise self.error_of(reply)
        if reply.status != 200:
            return {}
        try:
            facts = reply.json()
        except (ValueError, RecursionError):
            return {}
        return facts if isinstance(facts, dict) else {}

    def _send_once_loaded(self, method: str, path: str, body: Any) -> HttpReply:
        """Send a request again and again while the server says that it is loading its model, up to the timeout."""
        deadline = time.monotonic() + self.timeout
        while True:
            reply = self.send(method, path, body)
            is_loading = reply.status == 503 and b"loading" in reply.content.lower()
            if not is_loading or time.monotonic() >= deadline:
                return reply
            time.sleep(_LOADING_POLL_SECONDS)


def whole_json(reply: HttpReply) -> Any:
    """Return the reply's JSON. Anything else counts as cut off, and is worth another try."""
    try:
        return reply.json()
    except (ValueError, RecursionError):
        shown = clip(scrub(reply.text().strip()), 80)
        raise TransientError(f"the reply is not whole JSON: {shown}") from None


def bearer_header(key: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def expand_headers(written: dict[str, str]) -> dict[str, str]:
    """Return the config's `headers` with each ${VAR} filled in, and named in lower case."""
    headers = {}
    for name, value in written.items():
        is_secret = bool(re.search(SECRET_NAME, name))
        headers[name.lower()] = expand(value, secret=is_secret)
    return headers


class WebProvider(Provider):
    """A provider that calls a model's server at one address."""

    sends_vars = False
    default_url = ""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.model = expand(self.settings.model or "")
        self.web = self.connect()

    def connect(self) -> Web:
        url = expand(self.settings.url or self.settings.base_url or self.default_url)
        configured = expand_headers(self.settings.headers)
        return Web(url, self.protocol_headers(url) | configured, self.setup.timeout)

    def protocol_headers(self, url: str) -> dict[str, str]:
        """Return the headers that the protocol needs, such as the key. The config's `headers` can replace them."""
        return bearer_header(self.api_key())

    def close(self) -> None:
        self.web.close()
