"""The model calls of one sample, as the recorder hands them in."""

import functools
import json
import re
import secrets
import threading
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from promptreg.core.trace import Relayed, RelayedAnswer, Step
from promptreg.data import fingerprint
from promptreg.errors import RejectedError
from promptreg.providers import protocols
from promptreg.providers.web import failure
from promptreg.redact import scrub
from promptreg.targets import AskModel
from promptreg.text import count

Reply = tuple[int, str, bytes]  # the status, the content type and the content


def masked(text: str, volatile: Sequence[str]) -> str:
    return functools.reduce(lambda text, pattern: re.sub(pattern, "<volatile>", text), volatile, text)


def refusal(status: int, problem: str) -> Reply:
    body = {"type": "error", "error": {"type": "invalid_request_error", "message": f"promptreg: {problem}"}}
    return status, "application/json", json.dumps(body).encode()


class Tape:
    """`error` ends the sample whatever the app makes of it, and `failure` says that it ran out of steps.

    `rejected` is a request that the model would not take. It counts unless the app then gets an answer another way.
    """

    def __init__(self, ask: AskModel, volatile: Sequence[str], max_steps: int) -> None:
        self.id = secrets.token_hex(8)
        self.error: Exception | None = None
        self.rejected: RejectedError | None = None
        self.failure: str | None = None
        self.under_way = 0
        self.last_active = time.monotonic()
        self._ask = ask
        self._volatile = volatile
        self._max_steps = max_steps
        self._lock = threading.Lock()
        self._repeats: Counter[str] = Counter()
        self._calls: list[Step | None] = []

    @property
    def calls(self) -> list[Step]:
        """In the order in which they were made."""
        return [call for call in self._calls if call]

    def reply(self, method: str, path: str, headers: dict[str, str], content: bytes) -> Reply:
        with self._lock:
            self.under_way += 1
        try:
            return self._reply(method, path, headers, content)
        except RejectedError as error:
            self.rejected = error
            return refusal(400, str(error))
        except Exception as error:
            self.error = self.error or error
            return refusal(400, str(error))
        finally:
            with self._lock:
                self.under_way = self.under_way - 1
                self.last_active = time.monotonic()

    def _reply(self, method: str, path: str, headers: dict[str, str], content: bytes) -> Reply:
        protocol = protocols.protocol_of(path)
        if method != "POST" or not (protocol or path.endswith("embeddings")):
            status, given, raw = self._ask.connection().pass_on(method, path, content or None, headers)
            if status >= 500 or status in (401, 402, 408, 429):
                raise failure(status, raw.decode(errors="replace"), given)
            return (
                status,
                given.get("content-type", "application/octet-stream"),
                scrub(raw.decode("latin-1")).encode("latin-1"),
            )
        try:
            body = json.loads(content)
            messages = protocols.messages_of(protocol, body) if protocol else []
        except (ValueError, LookupError, TypeError, AttributeError):
            raise RejectedError(f"the app's request to {path} is not as that API has it.") from None
        stable = fingerprint(self._masked(body))
        with self._lock:
            repeat = self._repeats[stable]
            place = len(self._calls)
            if protocol and place >= self._max_steps:
                self.failure = f"it still calls the model after {count(place, 'step')}, which is max_steps"
                return refusal(400, self.failure)
            self._repeats[stable] += 1
            self._calls += [None] if protocol else []
        read = json.loads(
            scrub(
                json.dumps(
                    {
                        "messages": [message.as_dict() for message in messages],
                        "params": {key: body[key] for key in ("model", "tools") if key in body},
                    },
                    ensure_ascii=False,
                )
            )
        )
        step = self._ask(Relayed(**read, path=path, body=body, headers=headers, stable=stable, repeat=repeat))
        if protocol:
            self._calls[place] = step
            self.rejected = None
        answer = step.answer
        assert isinstance(answer, RelayedAnswer)
        return answer.status, answer.content_type, answer.content.encode()

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._masked, value))
        return masked(value, self._volatile) if isinstance(value, str) else value
