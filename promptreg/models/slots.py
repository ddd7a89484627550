"""Ordering the calls to llama.cpp, so that its slots do not each read the same long prompt.

A slot answers one call at a time, and remembers what it read last. The server gives a call to the idle slot that holds
most of its beginning. If the slot that holds it is busy, another one reads it all again.
"""

import bisect
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from promptreg.core.data import as_text
from promptreg.core.errors import RejectedError
from promptreg.core.trace import Answer, Request

_SHORT = 600  # characters; a text of this length is read too quickly to be worth waiting for
_LEAST_LIKENESS = 0.1  # the server ignores a slot that holds less than this share of a call
_NEARLY_ALL = 0.9  # two versions that begin alike for this share of their text do better in one slot than in two
_PER_WRITTEN_TOKEN = 10  # characters that are read in about a quarter of the time that writing one token takes
_MOST_OVERTAKEN = 32  # times; after that a call goes first, whatever it costs
_LOOK_AHEAD = 32  # waiting calls that are weighed, which bounds the time that a choice takes
_YIELD_SECONDS = 0.02  # enough for calls that were begun together to arrive


@dataclass(eq=False)
class _Slot:
    """What one of the server's slots is believed to hold."""

    text: str = ""
    sender: object = None


@dataclass(eq=False)
class _Call:
    """A call that waits until it `may_go`. It has a `slot` from then on, unless the server is failing."""

    text: str
    sender: object
    may_go: threading.Event = field(default_factory=threading.Event)
    slot: _Slot | None = None
    overtaken: int = 0

    def held_by(self, slot: _Slot) -> int:
        """Return how many of the call's first characters a slot holds. Halving finds that quickly in a long text."""
        lengths = range(1, len(self.text) + 1)
        return bisect.bisect(lengths, False, key=lambda length: not slot.text.startswith(self.text[:length]))

    def may_share(self, slot: _Slot) -> bool:
        """False if the slot has another version of the prompt: at each change, all after the edit would be read."""
        return slot.sender is self.sender or self.held_by(slot) >= _NEARLY_ALL * len(self.text)


class Slots:
    """The queue before one server, for any number of threads. With no slots, every call is sent at once.

    A call waits for the busy slot that holds its prompt, unless there is so much to write that a second slot pays.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._lock = threading.Lock()
        self._idle = [_Slot() for _ in range(count)]  # the one that has rested longest comes first
        self._busy: list[_Slot] = []
        self._waiting: list[_Call] = []
        self._last_answer_tokens = 0
        self._tokens_written = 0  # since a second slot last had to read a prompt
        self._is_failing = False

    def in_turn(self, request: Request, sender: object, send: Callable[[Request], Answer]) -> Answer:
        """Send a request when its turn has come. `sender` stands for its version of the prompt."""
        text = _text_of(request) if self._count else ""
        if len(text) <= _SHORT:
            return send(request)
        call = _Call(text, sender)
        answer = None
        has_failed = False
        try:
            self._wait(call)
            answer = send(request)
        except Exception as error:
            has_failed = not isinstance(error, RejectedError)
            raise
        finally:
            self._end(call, answer, has_failed=has_failed)
        return answer

    def _wait(self, call: _Call) -> None:
        with self._lock:
            held = max(map(call.held_by, self._idle + self._busy))
        if len(call.text) - held > _SHORT:
            time.sleep(_YIELD_SECONDS)  # it would overwrite a slot, so a call that needs that slot goes first
        with self._lock:
            self._waiting.append(call)
            self._start_calls()
        call.may_go.wait()

    def _end(self, call: _Call, answer: Answer | None, *, has_failed: bool) -> None:
        with self._lock:
            if call in self._waiting:  # it was interrupted
                self._waiting.remove(call)
            if call.slot:
                self._busy.remove(call.slot)
                self._idle.append(call.slot)
            if answer:
                self._last_answer_tokens = answer.output_tokens or 0
                self._tokens_written += self._last_answer_tokens
            self._is_failing = has_failed
            self._start_calls()

    def _start_calls(self) -> None:
        """Fill the idle slots. While the server fails, all calls go, so that their timeouts do not add up."""
        while self._is_failing and self._waiting:
            self._waiting.pop().may_go.set()
        while self._idle:
            ready = [call for call in self._waiting[:_LOOK_AHEAD] if self._is_ready(call)]
            if not ready:
                return
            self._start(max(ready, key=self._priority))

    def _is_ready(self, call: _Call) -> bool:
        """True unless it is quicker to wait for a busy slot, going by the answers so far and those that wait."""
        alike = sum(other.sender is call.sender for other in self._waiting)
        tokens = self._tokens_written + alike * self._last_answer_tokens
        return self._saved_by_waiting(call) <= tokens * _PER_WRITTEN_TOKEN

    def _saved_by_waiting(self, call: _Call) -> int:
        """Return how many more of a call's characters a busy slot holds than any idle one."""
        in_busy = max((call.held_by(slot) for slot in self._busy if call.may_share(slot)), default=0)
        in_idle = max(map(call.held_by, self._idle))
        return max(0, in_busy - in_idle)

    def _priority(self, call: _Call) -> tuple[bool, int, int]:
        """Return a call's claim to an idle slot. Of equal claims, the earliest wins."""
        is_overdue = call.overtaken >= _MOST_OVERTAKEN
        return is_overdue, -self._saved_by_waiting(call), max(map(call.held_by, self._idle))

    def _start(self, call: _Call) -> None:
        """Let a call go, and note which slot the server is going to give it."""
        if self._saved_by_waiting(call) > _SHORT:
            self._tokens_written = 0
        for earlier in self._waiting[: self._waiting.index(call)]:
            earlier.overtaken += 1
        self._waiting.remove(call)

        slot = max(self._idle, key=call.held_by)
        if call.held_by(slot) <= _LEAST_LIKENESS * len(call.text):
            slot = self._idle[0]
        self._idle.remove(slot)
        self._busy.append(slot)
        slot.text = call.text
        slot.sender = call.sender
        call.slot = slot
        call.may_go.set()


def _text_of(request: Request) -> str:
    """Return a request in about the order in which the model reads it. Chat templates put the tools first."""
    tools = as_text(request.params.get("tools") or "")
    return tools + "\n".join(message.text for message in request.conversation)
