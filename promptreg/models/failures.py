"""Turning a server's error reply into an error that says what to do about it."""

import email.utils
import json
import re
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from promptreg.core.errors import EvaluationError, FatalError, FilteredError, RejectedError, TransientError
from promptreg.core.redact import scrub
from promptreg.core.text import clip

_FILTERED = (  # an error's code or a whole phrase, since a lone word may be a field of the request that it quotes
    r'"(?:code|type)": ?"(?:content_filter|ResponsibleAIPolicyViolation|\w+_policy_violation|(?:bio|cyber)_policy)"'
    r"|content (?:management|filtering) policy|(?:was|been) flagged|Content Exists Risk"
)
_OUT_OF_QUOTA = (
    r"(?i)insufficient[_ ](?:quota|balance|credits)|billing_(?:hard_limit|error|not)|credit balance"
    r"|reached your (?:\w+ )*API usage limits|spend_limit_reached"  # Anthropic's: a 400 or a 429
    r'|"quotaId": ?"\w*PerDay'  # Google's, which comes with a retryDelay of seconds all the same
)
# The codes and types of an error inside a successful reply, each with the HTTP status that would have said the same.
_INNER_STATUSES = {
    r"server_error|api_error|overloaded_error|\w*timeout\w*": 500,
    r"rate_limit_\w+": 429,
    r"invalid_api_key|authentication_error|permission_error": 401,
    r"model_not_found|not_found_error": 404,
    r"invalid_\w+|\w*image\w*|context_length_exceeded|data_residency_mismatch|request_too_large": 400,
}
# llama.cpp says this with a 500 and OpenRouter with a 404, though only the one request is at fault.
_TAKES_NO_PICTURES = r"image input is not supported|No endpoints found that support image input"
_WAIT_HEADERS = {"retry-after-ms": 0.001, "retry-after": 1.0}  # each with its unit in seconds; the finer one first


class DeniedError(FatalError):
    """The server does not accept the key, or does not allow it this call."""


class HttpAdvice(NamedTuple):
    """What to tell the user after each kind of failure. It names only config keys that the caller has."""

    denied: str
    not_found: str
    redirected: str
    rejected: str
    seed_rejected: str | None = None


MODEL_SERVER_ADVICE = HttpAdvice(
    denied="Check the key that api_key_env names.",
    not_found="Check the address (base_url often ends in /v1) and the model's name.",
    redirected="Correct `base_url`.",
    rejected="Check the prompt and its params.",
    seed_rejected="Set `seed: false` on the model.",
)


def failure(
    status: int, body: str, headers: Mapping[str, str] | None = None, advice: HttpAdvice = MODEL_SERVER_ADVICE
) -> EvaluationError:
    """Return the error for a reply that is no success. Its class says whether to retry, or to end the run."""
    return _classified(status, _message(f"HTTP {status}", body), body, headers or {}, advice)


def inner_failure(error: Any) -> EvaluationError:
    """Return the error for one that a successful reply or a stream holds. One of an unknown kind is retried."""
    body = json.dumps({"error": error})
    fields = error if isinstance(error, dict) else {}
    names = [str(fields[key]) for key in ("code", "type") if fields.get(key)]
    if names and re.fullmatch(r"[45]\d\d", names[0]):  # a router passes on the status that it got
        return failure(int(names[0]), body)
    is_final = re.search(_FILTERED, body) or re.search(_OUT_OF_QUOTA, body)
    status = 400 if is_final else _inner_status(names)
    title = f"the service reports {clip(names[0], 60)}" if names else "the service reports an error"
    return _classified(status, _message(title, body), body, {}, MODEL_SERVER_ADVICE)


def _inner_status(names: list[str]) -> int:
    for name in names:
        for pattern, status in _INNER_STATUSES.items():
            if re.fullmatch(pattern, name):
                return status
    return 500


def _classified(
    status: int, message: str, body: str, headers: Mapping[str, str], advice: HttpAdvice
) -> EvaluationError:
    if status in (400, 403) and re.search(_FILTERED, body):
        return FilteredError(message)
    if re.search(_TAKES_NO_PICTURES, body):
        return RejectedError(f"{message} Use a model that takes pictures.")
    if status == 402 or (status < 500 and re.search(_OUT_OF_QUOTA, body)):
        return FatalError(f"{message} The quota is spent; check the account's billing and limits.")
    if status in (401, 403) or "API_KEY_INVALID" in body:
        return DeniedError(f"{message} {advice.denied}")
    if status in (404, 405) or 300 <= status < 400:
        return FatalError(f"{message} {advice.not_found}")
    if status in (408, 409, 429) or status >= 500:
        return TransientError(message, wait=_retry_after(headers, body), rate_limited=status == 429)
    if advice.seed_rejected and "seed" in message:
        return RejectedError(f"{message} {advice.seed_rejected}")
    return RejectedError(f"{message} {advice.rejected}")


def _message(title: str, body: str) -> str:
    """Return the title and the server's own words, as one short sentence."""
    words = scrub(_error_text(body)).split()
    sentence = f"{title}: {clip(' '.join(words), 300)}"
    return sentence.rstrip(".: ") + "."


def _error_text(body: str) -> str:
    """Return the message in a JSON error, or the whole body if it holds none."""
    try:
        error = json.loads(body)
    except (ValueError, RecursionError):
        return body
    if isinstance(error, list) and error:
        error = error[0]
    for key in ("error", "message"):
        if isinstance(error, dict):
            error = error.get(key, error)
    return error if isinstance(error, str) else body


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    """Return the seconds that the server asks to wait, if it says."""
    for name, unit in _WAIT_HEADERS.items():
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    googles_delay = re.search(r'"retryDelay": ?"(\d+(?:\.\d+)?)s"', body)
    if googles_delay:
        return float(googles_delay[1])
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    if date is None:
        return None
    return max(0.0, email.utils.mktime_tz(date) - time.time())
