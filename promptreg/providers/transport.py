"""HTTP with one server: a deadline for the whole request, and a failure that says how far the request got."""

import base64
import functools
import json
import re
import time
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qs, parse_qsl, quote, unquote, urlencode

import urllib3
from urllib3 import exceptions

from promptreg import __version__
from promptreg.errors import EvaluationError, FatalError, TimedOutError, TransientError, UnreachableError
from promptreg.providers.network import is_local, new_pool, origin_of, why_unreachable
from promptreg.redact import SECRET_NAME, remember_secret, scrub

MAX_REPLY_BYTES = 16 * 2**20
_PIECE = 2**16
_CONNECT_SECONDS = 10
_NOT_CONNECTED = (exceptions.ConnectTimeoutError, exceptions.ProxyError, exceptions.SSLError)
_ONCE = urllib3.Retry(False)
_USUAL_HEADERS = {
    "accept": "*/*",
    "accept-encoding": "gzip, deflate",
    "connection": "keep-alive",
    "user-agent": f"promptreg/{__version__}",
}
_JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)


class AddressError(ValueError):
    pass


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")


class Transport:
    """For any number of threads. It follows no redirect and keeps no cookie. Headers are named in lower case."""

    def __init__(self, url: str, headers: dict[str, str], timeout: float) -> None:
        try:
            self.url = urllib3.util.parse_url(url)
        except exceptions.LocationParseError:
            raise AddressError(scrub(f"the address {url} has no valid host or port.")) from None
        if self.url.scheme not in ("http", "https") or not self.url.host:
            raise AddressError(scrub(f"the address {url} must start with http:// or https://."))
        self.origin, self.is_local, self.timeout = origin_of(self.url), is_local(self.url), timeout
        self._headers = _USUAL_HEADERS | headers
        for name, value in headers.items():
            if not (re.fullmatch(r"[-!#-\'*+.^-z|~0-9]+", name) and re.fullmatch(r"[\t -~]*", value)):
                raise FatalError(f"the header {name!r} holds a line break, or another character that no header can.")
        for key, value in parse_qsl(self.url.query):
            if re.search(SECRET_NAME, key):
                remember_secret(value)
        if self.url.auth:
            user, _, password = map(unquote, self.url.auth.partition(":"))
            login = base64.b64encode(f"{user}:{remember_secret(password)}".encode())
            self._headers["authorization"] = f"Basic {login.decode()}"

    def send(self, method: str, path: str = "", body: Any = None, headers: dict[str, str] | None = None) -> Reply:
        """A body that is not bytes is sent as JSON. That of a GET joins the query."""
        target = self._target(path, body if method == "GET" else None)
        kind = {}
        if method == "GET":
            body = None
        elif body is not None and not isinstance(body, bytes):
            body = _JSON.encode(body).encode()
            kind = {"content-type": "application/json"}
        deadline = time.monotonic() + self.timeout
        response = self._open(method, target, body, kind | self._headers | (headers or {}))
        try:
            content = bytearray()
            while piece := response.read1(_PIECE):
                content += piece
                if time.monotonic() > deadline:  # keep-alive lines never let the read timeout fire
                    raise exceptions.TimeoutError
                if len(content) > MAX_REPLY_BYTES:
                    raise EvaluationError(f"the reply is larger than {MAX_REPLY_BYTES >> 20} MB.")
            return Reply(response.status, response.headers, bytes(content))
        except exceptions.HTTPError as error:
            raise self._broken(error) from None
        finally:
            response.close()  # the connection too, unless the reply was read to its end

    def close(self) -> None:
        if "_pool" in vars(self):
            vars(self).pop("_pool")[0].close()

    @functools.cached_property
    def _pool(self) -> tuple[urllib3.HTTPConnectionPool, str]:
        return new_pool(self.url)

    def _target(self, path: str, query: Any) -> str:
        """`path` goes after the URL's own path, and `../` leaves a final /v1. The URL's query stays."""
        whole = self.url.path or "/"
        if path:
            base = whole.rstrip("/").removesuffix("/v1" if path.startswith("../") else "")
            whole = f"{base}/" + quote(path.removeprefix("../"), safe="/%:@!$&'()*+,;=")
        joined = urlencode(_fields(self.url.query) | _fields(query), doseq=True) if query else self.url.query
        return f"{whole}?{joined}" if joined else whole

    def _open(self, method: str, target: str, body: bytes | None, headers: dict[str, str]) -> urllib3.BaseHTTPResponse:
        pool, prefix = self._pool
        # urllib3 sends a body in the time allowed for connecting, which is too short for a large one.
        connect = self.timeout if len(body or b"") > _PIECE else min(self.timeout, _CONNECT_SECONDS)
        try:
            return pool.urlopen(
                method,
                prefix + target,
                body,
                headers,
                retries=_ONCE,
                redirect=False,
                assert_same_host=False,
                timeout=urllib3.Timeout(connect=connect, read=self.timeout),
                preload_content=False,
            )
        except exceptions.HTTPError as error:
            # A handshake that gets no answer is reported as a read, and is told from one by its words.
            shaking = isinstance(error, exceptions.TimeoutError) and "handshake" in _cause(error)
            if shaking or isinstance(error, _NOT_CONNECTED):
                remedy = why_unreachable(self.url, error)
                raise UnreachableError(f"{self.origin} cannot be reached ({_cause(error)}). {remedy}") from None
            raise self._broken(error) from None

    def _broken(self, error: exceptions.HTTPError) -> TransientError:
        if isinstance(error, exceptions.TimeoutError):
            return TimedOutError(f"no whole reply within {self.timeout:g} s. Raise `timeout` if it is slow.")
        return TransientError(f"the connection to {self.origin} broke: {_cause(error)}")


def _fields(query: Any) -> dict[str, list[str]]:
    if isinstance(query, str | bytes):
        return parse_qs(query if isinstance(query, str) else query.decode(), keep_blank_values=True)
    return {
        str(key): [_field(item) for item in (value if isinstance(value, list) else [value])]
        for key, value in dict(query or {}).items()
    }


def _field(value: Any) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _cause(error: BaseException) -> str:
    """The system's own words, without the layers that urllib3 wraps around them."""
    inner = error.__cause__ or next((arg for arg in error.args if isinstance(arg, Exception)), None)
    return _cause(inner) if inner else str(error)
