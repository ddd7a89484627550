"""Taking out of a logged conversation what the prompt itself had added to it."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from promptreg.core.data import as_text
from promptreg.core.errors import ProjectError
from promptreg.core.message import Message
from promptreg.models.protocols import RESPONSES, messages_of
from promptreg.project.prompts import Prompt
from promptreg.project.records import DataRecord
from promptreg.project.subject import Subject
from promptreg.prompts.template import Template

_HOLE = "\ufde2"  # on both sides of a variable's number, while a prompt is rendered to learn where its variables go


class Asked(NamedTuple):
    """What a conversation gave to a prompt. `words` are the user's last, or None if `vars` were found in them."""

    vars: dict[str, str]
    words: str | None
    history: list[Message]


class PromptPattern:
    """A prompt's messages with a hole for each variable in `names`, to hold against logged ones."""

    def __init__(self, prompt: Subject, names: Iterable[str]) -> None:
        self._names = sorted(names)
        self._messages = _with_holes(prompt.template, self._names) if isinstance(prompt, Prompt) else []
        self._patterns = [(message.role, _pattern(message.text)) for message in self._messages]

    @functools.cached_property
    def is_bare(self) -> bool:
        """Whether each message with a variable is only the user's words, so that there is nothing to take out."""
        filled = [(message.role, message.text.strip()) for message in self._messages if _HOLE in message.text]
        return len(self._names) < 2 and all(message == ("user", f"{_HOLE}0{_HOLE}") for message in filled)

    def asked_in(self, record: DataRecord) -> Asked:
        """Return what the record's last question gave to the prompt, with what was said before it."""
        *earlier, question = _up_to_last_question(record)
        variables: dict[str, str] = {}
        words: str | None = question.text
        for role, pattern in self._patterns:
            for match in _matches(role, pattern, [question] if role == "user" else earlier):
                variables |= {self._names[int(group[1:])]: text for group, text in match.groupdict().items()}
                if role == "user":
                    words = None
        return Asked(variables, words, self._history(earlier))

    def _history(self, earlier: list[Message]) -> list[Message]:
        """Return the earlier messages without the system's, and without the examples that the prompt opens with."""
        history = [message for message in earlier if message.role not in ("system", "developer")]
        for own in self._messages:
            if history and history[0].role == own.role and history[0].text.strip() == own.text.strip():
                del history[0]
        return history


def _up_to_last_question(record: DataRecord) -> list[Message]:
    """Return a record's messages, up to the user's last. Earlier ones in no known protocol are left out."""
    try:
        messages = messages_of(RESPONSES, {"input": record.chat})  # that protocol's items include the others' messages
    except (LookupError, TypeError, AttributeError):
        messages = []
    last = max((place for place, message in enumerate(messages) if message.role == "user"), default=0)
    return [*messages[:last], Message("user", [as_text(record.words)])]


def _with_holes(template: Template, names: list[str]) -> list[Message]:
    """Return the prompt's messages with a numbered hole for each variable, or none if it cannot be filled so."""
    try:
        return template.render({name: f"{_HOLE}{number}{_HOLE}" for number, name in enumerate(names)})
    except ProjectError:
        return []


def _matches(role: str, pattern: re.Pattern[str], messages: list[Message]) -> Iterator[re.Match[str]]:
    """Yield a match for each message of that role that fits. Its group `v2` is the text in hole 2."""
    for message in messages:
        if message.role == role:
            match = pattern.fullmatch(message.text.strip())
            if match:
                yield match


def _pattern(with_holes: str) -> re.Pattern[str]:
    pieces = []
    seen = set()
    for place, part in enumerate(with_holes.strip().split(_HOLE)):
        is_hole = place % 2 == 1 and part.isdigit()
        if not is_hole:
            pieces.append(re.escape(part))
        elif part in seen:
            pieces.append(f"(?P=v{part})")
        else:
            pieces.append(f"(?P<v{part}>.*?)")
            seen.add(part)
    return re.compile("".join(pieces), re.DOTALL)
