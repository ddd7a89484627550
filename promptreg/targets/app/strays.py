"""Telling the model calls that an earlier sample left behind from those of the sample at hand.

A process that is kept may call the model long after it has answered, when it already works on another case. Nothing
marks such a call but its text. So a sample with a call that quotes an earlier case, and not its own, is taken again
in a new process.
"""

import re
from collections import deque

from promptreg.core.case import Case
from promptreg.core.trace import Step, Trace

_SAMPLES_REMEMBERED = 200  # bounds the time that a search takes


class Strays:
    """The texts of the samples that one runner's process has taken, by which their late calls are known."""

    def __init__(self) -> None:
        self._earlier: deque[set[str]] = deque(maxlen=_SAMPLES_REMEMBERED)
        self._apps_own: set[str] = set()  # texts that the app also sends by itself, such as an example in its prompt

    def forget_samples(self) -> None:
        """Start afresh, for a new process."""
        self._earlier.clear()

    def remember(self, case: Case, trace: Trace) -> None:
        self._earlier.append(_texts_of(case, trace))

    def quoted_in(self, case: Case, trace: Trace) -> set[str]:
        """Return the texts of earlier samples that are quoted by a call which quotes nothing of its own sample."""
        own = _texts_of(case, trace)
        quoted: set[str] = set()
        for sent in _sent_texts(trace):
            own_quoted = _quoted(own, sent)
            for earlier in self._earlier:
                if own_quoted <= earlier:
                    quoted |= _quoted(earlier - own - self._apps_own, sent)
        return quoted

    def learn(self, quoted: set[str], trace_in_new_process: Trace) -> set[str]:
        """Note which of the quoted texts are the app's own, and return the rest.

        The app's own are those that a process sends although it has seen no other case.
        """
        for sent in _sent_texts(trace_in_new_process):
            self._apps_own |= _quoted(quoted, sent)
        return quoted - self._apps_own


def _texts_of(case: Case, trace: Trace) -> set[str]:
    """Return the variables that a sample was given, and its answers. One that ended in an error may have no turn."""
    values = list(case.vars.values())
    for turn in trace.steps:
        values += [*turn.request.vars.values(), turn.answer.output]
    return {value.strip() for value in values if isinstance(value, str)} - {""}


def _sent_texts(trace: Trace) -> list[str]:
    calls: list[Step] = [call for turn in trace.steps for call in turn.calls]
    return ["\n".join(message.text for message in call.request.conversation) for call in calls]


def _quoted(texts: set[str], sent: str) -> set[str]:
    """Return the texts that were sent, other than as a part of a word or number."""
    return {text for text in texts if text in sent and re.search(rf"(?<!\w){re.escape(text)}(?!\w)", sent, re.ASCII)}
