"""Reading the parts that replies have in common."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from promptreg.core.trace import Answer
from promptreg.errors import EvaluationError, TransientError
from promptreg.redact import scrub
from promptreg.text import clip


@contextlib.contextmanager
def expecting(shape: str, reply: Any) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError):
        raise TransientError(f"the reply is not {shape}: {clip(scrub(json.dumps(reply)), 200)}") from None


def text_of(content: Any) -> str:
    """Content is text, null, or a list of blocks of which only the text ones are the answer."""
    if isinstance(content, list):
        return "".join(block["text"] for block in content if block.get("type") == "text")
    return "" + (content or "")


def answer_from(result: Any, source: str) -> Answer:
    """An application's result: text, a mapping with Answer's fields, or other data, which becomes JSON."""
    if isinstance(result, dict) and "output" in result:
        try:
            return msgspec.convert({**result, "output": answer_from(result["output"], source).output}, Answer)
        except msgspec.ValidationError as error:
            raise EvaluationError(f"{source} returned a bad answer: {error}.") from None
    return Answer(output=(result or "") if isinstance(result, str | None) else json.dumps(result, ensure_ascii=False))


def require_finished(reason: object) -> None:
    """What came before such an end is no answer, however whole it looks."""
    if re.search(
        r"(?i)abort|error|cancel|time_?d?_?out|interrupt|insufficient|overload|pause|fail|malformed", str(reason)
    ):
        raise TransientError(f"the answer broke off with the finish reason {clip(str(reason), 60)}.")
