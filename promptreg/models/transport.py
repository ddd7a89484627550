"""HTTP with one server: a deadline for the whole request, a limit on the reply's size, and clear failures."""

import base64
import contextlib
import json
import queue
import re
import string
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urljoin

import httpx
import socksio

from promptreg import __version__
from promptreg.core.errors import EvaluationError, FatalError, TimedOutError, TransientError, UnreachableError
from promptreg.core.redact import SECRET_NAME, remember_secret, scrub
from promptreg.core.text import clip
from promptreg.models.network import NetworkPath, is_local

MAX_REPLY_BYTES = 16 * 2**20
_HIGHEST_PORT = 65535
_BYTE_ORDER_MARK = "\ufeff"
_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_HEADER_VALUE = re.compile(r"[\t -~]*")  # tabs and printable ASCII
_USUAL_HEADERS = {
    "accept": "*/*",
    "accept-encoding": "gzip, deflate",
    "connection": "keep-alive",
    "user-agent": f"promptreg/{__version__}",
}


class AddressError(ValueError):
    """A text that was given as a server's address is not one."""


class HttpReply:
    """A server's reply, read to its end."""

    def __init__(self, response: httpx.Response, content: bytes) -> None:
        self._response = response
        self.status = response.status_code
        self.is_success = response.is_success
        self.headers = response.headers
        self.content = content

    def text(self, errors: str = "replace") -> str:
        """Return the content as text, in the charset that the reply names, or else in UTF-8."""
        return self.content.decode(self._response.encoding or "utf-8", errors).removeprefix(_BYTE_ORDER_MARK)

    def json(self) -> Any:
        return json.loads(self.text(errors="strict"))

    @property
    def next_page(self) -> httpx.URL | None:
        """The address that the Link header gives for the next page of a list."""
        link = self._response.links.get("next")
        return httpx.URL(link["url"]) if link else None

    @property
    def location(self) -> str | None:
        """The whole address that a redirect leads to."""
        if not self._response.has_redirect_location:
            return None
        return urljoin(str(self._response.url), self.headers["location"])

    @property
    def redirect_message(self) -> str | None:
        """A message that names the new address, if the reply is a redirect."""
        if not self.location:
            return None
        without_query = self.location.partition("?")[0]  # a query may hold a token
        shown = clip(scrub(without_query), 300)
        return f"HTTP {self.status}: the server redirects to {shown}, and promptreg follows no redirect."


class Transport:
    """The connections to one server, for any number of threads. It follows no redirect and keeps no cookie.

    Each call in flight has an httpx transport to itself. A shared `httpx.Client` would search all its connections on
    every call, can close one that another thread has just taken, and logs the address with any key in it.
    """

    def __init__(self, address: str, headers: dict[str, str], timeout: float) -> None:
        url = _parse_address(address)
        _remember_secrets(url)
        self.url = url.copy_with(userinfo=b"")
        self.origin = f"{url.scheme}://{url.netloc.decode()}"
        self.is_local = is_local(url)
        self.timeout = timeout
        self._headers = _USUAL_HEADERS | _sendable(headers) | _login_header(url)
        self._network_path = NetworkPath(url, timeout)
        self._idle: queue.LifoQueue[httpx.HTTPTransport] = queue.LifoQueue()

    def send(self, method: str, path: str = "", body: Any = None, headers: dict[str, str] | None = None) -> HttpReply:
        """Send one request, and return the reply whatever its status.

        A body that is not bytes is sent as JSON, and the body of a GET joins the query. `headers` are named in lower
        case, and replace those of the transport.
        """
        return self._exchange(self._request(method, path, body, headers or {}))

    def forward(self, method: str, target: str, headers: dict[str, str], content: bytes) -> HttpReply:
        """Send a request that somebody else wrote. `target` is its whole path and query at this server, as is."""
        url = self.url.copy_with(raw_path=quote(target, safe=string.punctuation, encoding="latin-1").encode())
        encoded = [(name.encode(), value.encode("latin-1")) for name, value in (self._headers | headers).items()]
        extensions = self._network_path.request_extensions()
        return self._exchange(httpx.Request(method, url, headers=encoded, content=content, extensions=extensions))

    def _exchange(self, request: httpx.Request) -> HttpReply:
        deadline = time.monotonic() + self.timeout
        with self._clear_errors(), self._connection() as connection:
            response = connection.handle_request(request)
            response.request = request
            with contextlib.closing(response):
                return HttpReply(response, _read(response, deadline))

    def close(self) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                self._idle.get_nowait().close()

    def _request(self, method: str, path: str, body: Any, headers: dict[str, str]) -> httpx.Request:
        url = self._url_of(path)
        options: dict[str, Any] = {
            "headers": self._headers | headers,
            "extensions": self._network_path.request_extensions(),
        }
        if method == "GET":
            return httpx.Request(method, url.copy_merge_params(body) if body else url, **options)
        if isinstance(body, bytes):
            return httpx.Request(method, url, content=body, **options)
        return httpx.Request(method, url, json=body, **options)

    def _url_of(self, path: str) -> httpx.URL:
        """Return the server's URL with `path` after its own path. The query stays, and `../` takes off a final /v1."""
        if not path:
            return self.url
        base = self.url.raw_path.decode().partition("?")[0].rstrip("/")
        if path.startswith("../"):
            base = base.removesuffix("/v1")
        rest = quote(path.removeprefix("../"), safe="/%:@!$&'()*+,;=")
        return self.url.copy_with(path=f"{base}/{rest}")

    @contextlib.contextmanager
    def _connection(self) -> Iterator[httpx.HTTPTransport]:
        """Lend an idle connection, or a new one if all are in use."""
        try:
            connection = self._idle.get_nowait()
        except queue.Empty:
            connection = self._network_path.new_connection()
        try:
            yield connection
        finally:
            self._idle.put(connection)

    @contextlib.contextmanager
    def _clear_errors(self) -> Iterator[None]:
        """Turn httpx's errors into promptreg's, which say how far the request got."""
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise self._unreachable(error) from None
        except socksio.SOCKSError:  # httpx lets these through
            raise self._unreachable(httpx.ProxyError("the proxy does not answer in SOCKS5")) from None
        except httpx.TimeoutException:
            raise TimedOutError(f"no whole reply within {self.timeout:g} s. Raise `timeout` if it is slow.") from None
        except httpx.HTTPError as error:
            raise TransientError(scrub(f"the connection to {self.origin} broke: {error}")) from None

    def _unreachable(self, error: Exception) -> UnreachableError:
        return UnreachableError(f"{self.origin} cannot be reached ({error}). {self._network_path.advice_on(error)}")


def _read(response: httpx.Response, deadline: float) -> bytes:
    content = bytearray()
    for piece in response.iter_bytes():
        content += piece
        if time.monotonic() > deadline:  # httpx times each read, so keep-alive lines could hold a call for ever
            raise httpx.ReadTimeout("the deadline has passed")
        if len(content) > MAX_REPLY_BYTES:
            raise EvaluationError(f"the reply is larger than {MAX_REPLY_BYTES // 2**20} MB.")
    return bytes(content)


def _parse_address(address: str) -> httpx.URL:
    invalid = AddressError(scrub(f"the address {address} has no valid host or port."))
    try:
        url = httpx.URL(address)
        url.raw_host.decode().encode("idna")  # the socket does this too, and refuses a name such as `a..b`
    except (httpx.InvalidURL, UnicodeError):
        raise invalid from None
    if url.scheme not in ("http", "https") or not url.raw_host:
        raise AddressError(scrub(f"the address {address} must start with http:// or https://."))
    if not 0 <= (url.port or 0) <= _HIGHEST_PORT:
        raise invalid
    return url


def _remember_secrets(url: httpx.URL) -> None:
    """Keep the URL's password, and any key in its query, out of all output."""
    remember_secret(url.password)
    for name, value in url.params.multi_items():
        if re.search(SECRET_NAME, name):
            remember_secret(value)


def _login_header(url: httpx.URL) -> dict[str, str]:
    """Return the header for the user and password in a URL, if it has them."""
    if not url.userinfo:
        return {}
    login = base64.b64encode(f"{url.username}:{url.password}".encode())
    return {"authorization": f"Basic {login.decode()}"}


def _sendable(headers: dict[str, str]) -> dict[str, str]:
    """Return the headers trimmed and named in lower case. A bad one is refused here, as httpx would show its value."""
    for name, value in headers.items():
        if not (_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value)):
            raise FatalError(f"the header {name!r} holds a line break, or another character that no header can.")
    return {name.lower(): value.strip() for name, value in headers.items()}
