"""A model's server on the web, with each refusal sorted by what to do about it."""

import email.utils
import json
import re
import time
from collections.abc import Mapping
from typing import Any

from promptreg.errors import EvaluationError, FatalError, FilteredError, ProjectError, RejectedError, TransientError
from promptreg.project.config import CONFIG_NAME, expand
from promptreg.providers.base import Provider, Setup
from promptreg.providers.transport import AddressError, Transport
from promptreg.redact import SECRET_NAME, scrub
from promptreg.text import clip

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


class Web(Transport):
    def __init__(self, url: str, headers: dict[str, str], timeout: float) -> None:
        try:
            super().__init__(url, headers, timeout)
        except AddressError as error:
            raise ProjectError(f"{CONFIG_NAME}: {error}") from None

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
        deadline = time.monotonic() + self.timeout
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


def failure(status: int, body: str, headers: Mapping[str, str] | None = None) -> EvaluationError:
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
        return TransientError(message, wait=_retry_after(headers or {}, body), rate_limited=status == 429)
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


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    delay = re.search(r'"retryDelay": ?"(\d+(?:\.\d+)?)s"', body)
    if delay:  # Google's RetryInfo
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
