"""Asking a model to score an answer, and reading its votes."""

from collections.abc import Iterable, Sequence
from typing import Any

from promptreg.checks.base import Vote
from promptreg.checks.jsontext import MISSING, JsonPiece, embedded, parse_strict, pieces
from promptreg.core.data import fingerprint
from promptreg.core.errors import EvaluationError
from promptreg.core.helper_prompts import helper_prompt
from promptreg.core.message import Message, Picture
from promptreg.core.text import quote, well_formed
from promptreg.core.trace import Answer
from promptreg.engine.ask import ask
from promptreg.engine.cache import Cache
from promptreg.engine.threads import parallel
from promptreg.models.connection import Connection

_SCHEMA = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "score": {"type": "number"}},
    "required": ["reason", "score"],
    "additionalProperties": False,
}


class Judge:
    """A model that grades answers. The names under which it replies are added to `served`."""

    def __init__(self, connection: Connection, cache: Cache, served: set[str]) -> None:
        self._connection = connection
        self._cache = cache
        self._served = served

    def votes(self, messages: list[dict[str, Any]], texts: Iterable[str], numbers: Sequence[int]) -> list[Vote]:
        """Return the judge's votes of these numbers. `texts` are those in the messages that it grades."""
        quotable = [value for text in texts for value in embedded(text)]

        def read(reply: Answer) -> Vote:
            vote = _read_vote(reply, quotable)
            if reply.model:
                self._served.add(reply.model)
            return vote

        def vote(number: int) -> Vote:
            return ask(self._connection, messages, _SCHEMA, read=read, cache=self._cache, number=number)

        return parallel(vote, numbers, len(numbers))


def fenced(texts: dict[str, str]) -> dict[str, str]:
    """Return each graded text between tags that mark it as data."""
    tag = fingerprint(texts)[:8]  # depends on the texts, so none of them can hold its own closing tag
    return {name: f"<{name}-{tag}>\n{text}\n</{name}-{tag}>" for name, text in texts.items()}


def messages_for(text: str, pictures: Sequence[Picture]) -> list[dict[str, Any]]:
    """Return the messages for the judge. Each picture comes after the name that the text has for it."""
    parts: list[str | Picture] = [text]
    for picture in pictures:
        parts += [str(picture), picture]
    return [{"role": "system", "content": helper_prompt("judge")}, Message("user", parts).as_dict()]


def _read_vote(reply: Answer, quotable: list[Any]) -> Vote:
    """Read the score and reason in a reply. `quotable` has the JSON values that stand in the graded texts."""
    verdicts = _own_verdicts(reply.output, quotable)
    shown = f"{quote(reply.output, 100)}. Choose a stronger judge."
    if reply.refused and not verdicts:
        raise EvaluationError("the judge, or its content filter, refused to grade this. Choose another judge.")
    # In a reply that is cut off, a score may be one that the judge quoted from the answer.
    if reply.finish_reason == "length" and parse_strict(reply.output) is MISSING:
        raise EvaluationError("the judge's reply was cut off at its token limit. Raise its max_tokens.")
    if not verdicts:
        raise EvaluationError(f"the judge's reply holds no whole JSON with a score of its own: {shown}")
    verdict = verdicts[-1]
    if any(other["score"] != verdict["score"] for other in verdicts):
        raise EvaluationError(f"the judge's reply holds several scores: {shown}")
    score = _as_number(verdict["score"])
    if score is None or not 0 <= score <= 1:
        raise EvaluationError(f"the judge's score is not from 0 to 1: {shown}")
    return Vote(score, well_formed(str(verdict.get("reason") or "the judge gave no reason")))


def _as_number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _own_verdicts(reply: str, quotable: list[Any]) -> list[Any]:
    """Return the JSON objects in a reply that may be the judge's own verdict.

    The judge may quote a score from the graded answer, before or after its own. Several objects are left if the two
    cannot be told apart, and none if the likeliest is broken.
    """
    scored = [piece for piece in pieces(reply) if "score" in piece.keys]
    if not _is_whole_reply(reply, scored):
        scored = [piece for piece in scored if piece.value not in quotable]
    best = max(map(_signs_of_a_verdict, scored), default=())
    verdicts = [piece.value for piece in scored if _signs_of_a_verdict(piece) == best]
    if any(best):
        verdicts = verdicts[-1:]
    return [] if MISSING in verdicts else verdicts


def _is_whole_reply(reply: str, scored: list[JsonPiece]) -> bool:
    """True if the reply is one JSON object and nothing else, but for a code fence."""
    if len(scored) != 1:
        return False
    rest = reply.replace(scored[0].text, "").replace("```json", "")
    return not rest.strip("` \r\n")


def _signs_of_a_verdict(piece: JsonPiece) -> tuple[bool, bool, bool]:
    """Return what marks a piece of JSON as the verdict, the strongest sign first."""
    return "reason" in piece.keys, piece.fenced, piece.alone
