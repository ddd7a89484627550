"""The model calls of one sample, as the recorder hands them in."""

import json
import re
import secrets
import threading
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from promptreg.core.data import fingerprint
from promptreg.core.errors import RejectedError
from promptreg.core.message import Message
from promptreg.core.redact import scrub
from promptreg.core.text import count
from promptreg.core.trace import Relayed, RelayedAnswer, Step
from promptreg.models import protocols
from promptreg.models.failures import failure
from promptreg.targets.chat import AskModel

_OUTAGE_STATUSES = (401, 402, 408, 429)  # below 500, these say that the model cannot be had, whatever was asked


class RecorderReply(NamedTuple):
    """What the recorder sends back to the app."""

    status: int
    content_type: str
    content: bytes


def masked(text: str, volatile: Sequence[str]) -> str:
    """Return the text with `<volatile>` in place of each match of the patterns."""
    for pattern in volatile:
        text = re.sub(pattern, "<volatile>", text)
    return text


def refusal(status: int, problem: str) -> RecorderReply:
    """Return an error reply in a form that both OpenAI's and Anthropic's SDKs read."""
    body = {"type": "error", "error": {"type": "invalid_request_error", "message": f"promptreg: {problem}"}}
    return RecorderReply(status, "application/json", json.dumps(body).encode())


class Tape:
    """Gets the model's replies to the calls of one sample, and keeps those calls.

    `error` ends the sample as an error, whatever the app makes of it. `failure` ends it as failed, since it ran out of
    steps. `rejected` is a request that the model would not take. It counts unless a later call gets an answer.
    """

    def __init__(self, ask: AskModel, volatile: Sequence[str], max_steps: int) -> None:
        self.id = secrets.token_hex(8)
        self.error: Exception | None = None
        self.rejected: RejectedError | None = None
        self.failure: str | None = None
        self.calls_under_way = 0
        self._progress_under_way = 0
        self._last_activity = time.monotonic()
        self._seen: set[int] = set()  # hashes of the requests that were no chat
        self._ask = ask
        self._volatile = volatile
        self._max_steps = max_steps
        self._lock = threading.Lock()
        self._times_sent: Counter[str] = Counter()  # by a request's stable fingerprint
        self._calls: list[Step | None] = []  # None holds the place of a call that has no answer

    @property
    def calls(self) -> list[Step]:
        """The answered calls, in the order in which they were made."""
        return [call for call in self._calls if call]

    @property
    def has_ended(self) -> bool:
        return bool(self.error or self.failure)

    @property
    def idle_seconds(self) -> float:
        """The time since the app was given a turn, or last made progress. It is 0 while it waits for the model."""
        return 0 if self._progress_under_way else time.monotonic() - self._last_activity

    def note_activity(self) -> None:
        self._last_activity = time.monotonic()

    def reply(self, method: str, path: str, headers: dict[str, str], content: bytes) -> RecorderReply:
        """Return the reply to one of the app's requests. An error is kept here, and the app gets a refusal."""
        with self._lock:
            is_progress = self._is_progress(method, path, content)
            self.calls_under_way += 1
            self._progress_under_way += is_progress
        try:
            is_model_call = protocols.protocol_of(path) or path.endswith("embeddings")
            if method == "POST" and is_model_call:
                return self._relay(path, headers, content)
            return self._pass_on(method, path, headers, content)
        except RejectedError as error:
            self.rejected = error
            return refusal(400, str(error))
        except Exception as error:
            self.error = self.error or error
            return refusal(400, str(error))
        finally:
            with self._lock:
                if is_progress:
                    self.note_activity()
                self._progress_under_way -= is_progress
                self.calls_under_way -= 1

    def _is_progress(self, method: str, path: str, content: bytes) -> bool:
        """False for polling, which may never end: a GET, or a repeat of a call that `max_steps` does not count."""
        if method == "GET":
            return False
        if protocols.protocol_of(path):
            return True
        request = hash((path, content))
        is_new = request not in self._seen
        self._seen.add(request)
        return is_new

    def _pass_on(self, method: str, path: str, headers: dict[str, str], content: bytes) -> RecorderReply:
        """Send a request to the model's server as it is, with no cache and no record."""
        status, reply_headers, reply_content = self._ask.connection().pass_on(method, path, content or None, headers)
        if status >= 500 or status in _OUTAGE_STATUSES:
            raise failure(status, reply_content.decode(errors="replace"), reply_headers)
        content_type = reply_headers.get("content-type", "application/octet-stream")
        scrubbed = scrub(reply_content.decode("latin-1")).encode("latin-1")  # Latin-1 keeps all other bytes as they are
        return RecorderReply(status, content_type, scrubbed)

    def _relay(self, path: str, headers: dict[str, str], content: bytes) -> RecorderReply:
        """Get the reply to a chat or embeddings call from the cache or the model. Only a chat call is a step."""
        protocol = protocols.protocol_of(path)
        is_chat = bool(protocol)
        try:
            body = json.loads(content)
            messages = protocols.messages_of(protocol, body) if protocol else []
        except (ValueError, LookupError, TypeError, AttributeError):
            raise RejectedError(f"the app's request to {path} is not as that API has it.") from None
        stable = fingerprint(self._mask_texts(body))
        with self._lock:
            place = len(self._calls)
            if is_chat and place >= self._max_steps:
                self.failure = f"it still calls the model after {count(place, 'step')}, which is max_steps"
                return refusal(400, self.failure)
            if is_chat:
                self._calls.append(None)
            repeat = self._times_sent[stable]
            self._times_sent[stable] += 1
        shown = _shown_parts(messages, body)
        call = self._ask(Relayed(**shown, path=path, body=body, headers=headers, stable=stable, repeat=repeat))
        if is_chat:
            self._calls[place] = call
            self.rejected = None
        answer = call.answer
        assert isinstance(answer, RelayedAnswer)
        return RecorderReply(answer.status, answer.content_type, answer.content.encode())

    def _mask_texts(self, value: Any) -> Any:
        """Return JSON data with the volatile parts of all its texts masked."""
        if isinstance(value, dict):
            return {key: self._mask_texts(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._mask_texts(item) for item in value]
        if isinstance(value, str):
            return masked(value, self._volatile)
        return value


def _shown_parts(messages: list[Message], body: dict[str, Any]) -> dict[str, Any]:
    """Return the `messages` and `params` of a request as traces and baselines have them, without secrets."""
    parts = {
        "messages": [message.as_dict() for message in messages],
        "params": {key: body[key] for key in ("model", "tools") if key in body},
    }
    text = json.dumps(parts, ensure_ascii=False)
    scrubbed: dict[str, Any] = json.loads(scrub(text))
    return scrubbed
