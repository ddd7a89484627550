"""An app's answer, with what the model calls behind it say of it: how it ended, and how long it took."""

import re
from typing import NamedTuple

from promptreg.core.trace import Answer, Step


class AppAnswer(NamedTuple):
    """What an app answered, and the calls that it had made for that by then.

    `seconds` is the time until it answered. For `queued_seconds` of that, its calls waited to be sent.
    """

    output: str
    calls: list[Step]
    seconds: float
    queued_seconds: float

    @property
    def latency(self) -> float:
        """The seconds that it would take with no cache, and no queue before the model."""
        saved_by_cache = sum(call.answer.latency or 0 for call in self.calls if call.cached)
        with_the_model = sum(call.answer.latency or 0 for call in self.calls if not call.cached)
        own_seconds = max(0, self.seconds - self.queued_seconds - with_the_model)
        measured = min(self.seconds, own_seconds + with_the_model)  # calls side by side take less than their sum
        return round(measured + saved_by_cache, 4)

    @property
    def source(self) -> Answer:
        """The model's reply that the answer was made of. If no reply is recognised in it, that is the last one."""
        replies = [call.answer for call in reversed(self.calls)]
        texts = [reply for reply in replies if reply.output or not reply.tool_calls]
        answer = _words(self.output)
        same = [reply for reply in texts if _words(reply.output) == answer]
        alike = [reply for reply in texts if _is_made_of(answer, _words(reply.output))]
        return next(iter(same or alike or replies), Answer())


def _words(text: str) -> str:
    """Return a text's words with a space around each, so that one text is found in another only by whole words."""
    return "".join(f" {word} " for word in re.findall(r"\w+", text))


def _is_made_of(answer: str, reply: str) -> bool:
    """True if an answer is cut from a reply, ends with it, or is that reply for the most part."""
    if not (answer and reply):
        return False
    is_most_of_it = reply in answer and 2 * len(reply) >= len(answer)
    return answer in reply or answer.endswith(reply) or is_most_of_it
