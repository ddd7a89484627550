"""HTTP for providers: a deadline for the whole request, and each failure sorted by what to do about it."""

import base64
import contextlib
import email.utils
import json
import re
import time
from typing import Any

import httpx

from promptreg import __version__
from promptreg.errors import (
    EvaluationError,
    FatalError,
    FilteredError,
    ProjectError,
    RejectedError,
    TimedOutError,
    TransientError,
    UnreachableError,
)
from promptreg.project.config import CONFIG_NAME, expand
from promptreg.providers.base import Provider, Setup
from promptreg.providers.network import is_local, new_transport, why_unreachable
from promptreg.redact import SECRET_NAME, remember_secret, scrub
from promptreg.text import clip

MAX_REPLY_BYTES = 16 * 2**20
_USUAL_HEADERS = {
    "Accept": "*/*",
    "Accept-Encoding": "gzip, deflate",
    "Connection": "keep-alive",
    "User-Agent": f"promptreg/{__version__}",
}
_FILTERED = (  # an error's code or a whole phrase, since a lone word may be a field of the request that it quotes
    r'"(?:code|type)": ?"(?:content_filter|content_policy_violation|ResponsibleAIPolicyViolation)"'
    r"|content (?:management|filtering) policy|(?:was|been) flagged|Content Exists Risk"
)
_CHECK_REQUEST = "Check the prompt and its params."
_OUT_OF_QUOTA = (
    r"(?i)insufficient[_ ](?:quota|balance|credits)|billing_(?:hard_limit|error|not)|credit balance"
    r"|reached your (?:\w+ )*API usage limits|spend_limit_reached"  # Anthropic's: a 400 or a 429
    r'|"quotaId": ?"\w*PerDay'  # Google's, which comes with a retryDelay of seconds all the same
)


class DeniedError(FatalError):
    pass


class Web:
    def __init__(self, url: str, headers: dict[str, str], timeout: float) -> None:
        try:
            self.url = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise ProjectError(scrub(f"the address {url} is not valid: {error}. Mend it in {CONFIG_NAME}.")) from None
        if self.url.scheme not in ("http", "https") or not self.url.host:
            raise ProjectError(scrub(f"{CONFIG_NAME}: the address {url} must start with http:// or https://."))
        for secret in (self.url.password, *(to for key, to in self.url.params.items() if re.search(SECRET_NAME, key))):
            remember_secret(secret)
        self.origin = f"{self.url.scheme}://{self.url.netloc.decode()}"
        self.is_local = is_local(self.url)
        self._headers = httpx.Headers(_USUAL_HEADERS)
        self._headers.update(headers)
        if self.url.userinfo:
            login = base64.b64encode(f"{self.url.username}:{self.url.password}".encode())
            self._headers["authorization"] = f"Basic {login.decode()}"
        self._timeout = timeout
        self._extensions = {"timeout": httpx.Timeout(timeout, connect=min(timeout, 10)).as_dict()}
        self._idle: list[httpx.HTTPTransport] = []
        self._addresses: dict[str, httpx.URL] = {"": self.url}

    def _address(self, path: str) -> httpx.URL:
        """`path` goes after the URL's own path, and `../` leaves a final /v1. The query stays."""
        if path not in self._addresses:
            base = self.url.path.rstrip("/")
            base = base.removesuffix("/v1") if path.startswith("../") else base
            self._addresses[path] = self.url.copy_with(path=f"{base}/{path.removeprefix('../')}")
        return self._addresses[path]

    def _request(self, method: str, path: str, body: Any, headers: dict[str, str] | None) -> httpx.Request:
        """For a bare transport: a client would spend a third of each call's time on cookies and redirects."""
        url = self._address(path).copy_merge_params(body) if method == "GET" and body else self._address(path)
        data: dict[str, Any] = (
            {"content": body} if isinstance(body, bytes) else {"json": None if method == "GET" else body}
        )
        merged = self._headers
        if headers:
            (merged := merged.copy()).update(headers)
        return httpx.Request(method, url, headers=merged, extensions=self._extensions, **data)

    def send(
        self, method: str, path: str = "", body: Any = None, headers: dict[str, str] | None = None
    ) -> tuple[int, httpx.Headers, bytes]:
        # One connection a transport: a shared pool scans all its connections under a lock on every request.
        try:
            transport = self._idle.pop()
        except IndexError:
            transport = new_transport(self.url)
        deadline = time.monotonic() + self._timeout
        try:
            with contextlib.closing(transport.handle_request(self._request(method, path, body, headers))) as response:
                content = bytearray()
                for chunk in response.iter_bytes():
                    content += chunk
                    if time.monotonic() > deadline:  # keep-alive lines never let the read timeout fire
                        raise httpx.ReadTimeout("")
                    if len(content) > MAX_REPLY_BYTES:
                        raise EvaluationError(f"the reply is larger than {MAX_REPLY_BYTES >> 20} MB.")
                return response.status_code, response.headers, bytes(content)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            remedy = why_unreachable(self.url, error)
            raise UnreachableError(f"{self.origin} cannot be reached ({error}). {remedy}") from None
        except httpx.TimeoutException:
            raise TimedOutError(f"no whole reply within {self._timeout:g} s. Raise `timeout` if it is slow.") from None
        except httpx.HTTPError as error:
            raise TransientError(f"the connection to {self.origin} broke: {error}") from None
        finally:
            self._idle.append(transport)

    def content(self, method: str, path: str = "", body: Any = None) -> bytes:
        status, headers, content = self.send(method, path, body)
        if status >= 300:
            raise failure(status, content.decode(errors="replace"), headers)
        return content

    def json(self, method: str, path: str = "", body: Any = None) -> Any:
        content = self.content(method, path, body)
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            shown = clip(scrub(content.decode(errors="replace").strip()), 80)
            raise TransientError(f"the reply is not whole JSON: {shown}") from None

    def probe(self, path: str, body: Any = None, query: dict[str, str] | None = None) -> dict[str, Any]:
        """Ask for facts at an address that the server may not have. Waits while a model is loading."""
        deadline = time.monotonic() + self._timeout
        while True:
            status, headers, content = self.send("POST" if body else "GET", path, body or query)
            if not (status == 503 and b"loading" in content.lower() and time.monotonic() < deadline):
                break
            time.sleep(0.25)
        if status in (401, 403):
            raise failure(status, content.decode(errors="replace"), headers)
        try:
            facts = json.loads(content) if status == 200 else {}
        except (ValueError, RecursionError):
            return {}
        return facts if isinstance(facts, dict) else {}

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


def failure(status: int, body: str, headers: httpx.Headers | None = None) -> EvaluationError:
    message = f"HTTP {status}: {clip(' '.join(scrub(_error_text(body)).split()), 300)}".rstrip(".: ") + "."
    if status in (400, 403) and re.search(_FILTERED, body):
        return FilteredError(message)
    if status == 402 or (status < 500 and re.search(_OUT_OF_QUOTA, body)):
        return FatalError(f"{message} The quota is spent; check the account's billing and limits.")
    if status in (401, 403) or "API_KEY_INVALID" in body:
        return DeniedError(f"{message} Check the key that api_key_env names.")
    if status in (404, 405) or 300 <= status < 400:
        return FatalError(f"{message} Check the address (base_url often ends in /v1) and the model's name.")
    if status in (408, 409, 429) or status >= 500:
        return TransientError(message, wait=_retry_after(headers or httpx.Headers(), body), rate_limited=status == 429)
    return RejectedError(f"{message} {'Set `seed: false` on the model.' if 'seed' in message else _CHECK_REQUEST}")


def _error_text(body: str) -> str:
    try:
        error = json.loads(body)
    except (ValueError, RecursionError):
        return body
    error = error[0] if isinstance(error, list) and error else error
    for key in ("error", "message"):
        error = error.get(key, error) if isinstance(error, dict) else error
    return error if isinstance(error, str) else body


def _retry_after(headers: httpx.Headers, body: str) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    if delay := re.search(r'"retryDelay": ?"(\d+(?:\.\d+)?)s"', body):  # Google's RetryInfo
        return float(delay[1])
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None


class WebProvider(Provider):
    """A provider with one address."""

    sends_vars = False
    default_url = ""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.model = expand(self.settings.model or "")
        self.web = self.connect()

    def connect(self) -> Web:
        url = expand(self.settings.url or self.settings.base_url or self.default_url)
        own = {
            name.lower(): expand(value, secret=bool(re.search(SECRET_NAME, name)))
            for name, value in self.settings.headers.items()
        }
        return Web(url, self.headers(url) | own, self.setup.timeout)

    def headers(self, url: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if (key := self.api_key()) else {}

    def close(self) -> None:
        self.web.close()
