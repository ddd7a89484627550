"""Deleting instructions from what an app sends: sentences from its texts, and examples from its messages."""

import itertools
from collections.abc import Collection, Sequence
from typing import Any

from msgspec import structs

from promptreg.core.data import map_texts
from promptreg.core.message import Message
from promptreg.models import protocols


def example_text(question: Message, answer: Message) -> str:
    """Return the one text that stands for an example, which is a user's message and the answer to it."""
    return f"{question.role}: {question.text}\n{answer.role}: {answer.text}"


def messages_without(omitted: Collection[str], messages: Sequence[Message]) -> list[Message]:
    """Return messages without the omitted sentences and examples."""
    gone = _places_of_examples(omitted, messages)
    return [_message_without(omitted, message) for place, message in enumerate(messages) if place not in gone]


def body_without(omitted: Collection[str], protocol: str, body: dict[str, Any]) -> dict[str, Any]:
    """Return the body of a request without the omitted sentences and examples."""
    key = "input" if protocol == protocols.RESPONSES else "messages"
    items = body.get(key)
    if isinstance(items, list):
        gone = _places_of_examples(omitted, [_message_in(protocol, {key: [item]}) for item in items])
        body = body | {key: [item for place, item in enumerate(items) if place not in gone]}
    shortened: dict[str, Any] = map_texts(body, lambda text: _text_without(omitted, text))
    return shortened


def _message_in(protocol: str, body: dict[str, Any]) -> Message:
    """Return a body's first message, or an empty one. If the body is malformed, it is for the server to say so."""
    try:
        return protocols.messages_of(protocol, body)[0]
    except (LookupError, TypeError, AttributeError):
        return Message("", [])


def _places_of_examples(omitted: Collection[str], messages: Sequence[Message]) -> set[int]:
    places = set()
    for place, (question, answer) in enumerate(itertools.pairwise(messages)):
        if example_text(question, answer) in omitted:
            places |= {place, place + 1}
    return places


def _message_without(omitted: Collection[str], message: Message) -> Message:
    parts = [_text_without(omitted, part) if isinstance(part, str) else part for part in message.parts]
    return structs.replace(message, parts=parts)


def _text_without(omitted: Collection[str], text: str) -> str:
    """Return a text without the omitted sentences. It is never left empty, which servers refuse."""
    shortened = text
    for sentence in sorted(omitted, key=len, reverse=True):
        shortened = shortened.replace(sentence, "")
    return "." if text.strip() and not shortened.strip() else shortened
